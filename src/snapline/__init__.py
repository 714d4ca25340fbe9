"""Linear models that reach the true optimum, fast, and show their work.

Names are imported on first use, so that a program pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sklearn.preprocessing import PolynomialFeatures as PolynomialFeatures

    from snapline import datasets as datasets
    from snapline import plot as plot
    from snapline.errors import RedundantColumnsWarning as RedundantColumnsWarning
    from snapline.errors import SeparationError as SeparationError
    from snapline.estimators.logistic import LogisticRegression as LogisticRegression
    from snapline.estimators.regression import LinearRegression as LinearRegression
    from snapline.estimators.regression import Ridge as Ridge

__version__ = "0.1.0"

_SUBMODULES = ("datasets", "plot")
_HOMES = {
    "LinearRegression": "snapline.estimators.regression",
    "LogisticRegression": "snapline.estimators.logistic",
    "PolynomialFeatures": "sklearn.preprocessing",
    "RedundantColumnsWarning": "snapline.errors",
    "Ridge": "snapline.estimators.regression",
    "SeparationError": "snapline.errors",
}

__all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"snapline.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'snapline' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
