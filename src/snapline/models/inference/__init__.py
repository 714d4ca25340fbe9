"""How far to believe a fitted model: standard errors, tests and summaries.

`infer` is the arithmetic, on an objective and its optimum. It needs no estimator, and
gives `Estimates`, from which come `hypotheses`, `marginal` effects and `intervals`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from snapline.models.inference.sampling import Sampling

if TYPE_CHECKING:
    from snapline.models.inference.uncertainty import Inference, infer

__all__ = ["Inference", "Sampling", "infer"]


def __getattr__(name: str) -> Any:
    """Import SciPy and the solvers on first use: loading a model needs neither."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.uncertainty"), name)
