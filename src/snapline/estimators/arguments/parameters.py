"""Check an estimator's arguments. scikit-learn's own check outlasts a small fit."""

from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np


class ParameterError(ValueError, TypeError):
    """A bad argument. Scripts catch scikit-learn's as either kind."""


def number(model: Any, name: str, low: float = 0.0, high: float = np.inf) -> float:
    """Return an argument that must lie between `low` and `high`, both included."""
    value = getattr(model, name)
    is_number = type(value) is float or isinstance(value, Real)
    if not (is_number and low <= value <= high):
        span = f"of {low:g} or more" if high == np.inf else f"from {low:g} to {high:g}"
        raise invalid(model, name, f"a number {span}")
    return float(value)


def strength(model: Any, name: str) -> float:
    """Return an argument that must be finite, and 0 or more."""
    if (value := number(model, name)) == np.inf:
        raise invalid(model, name, "a finite number of 0 or more")
    return value


def flag(model: Any, name: str) -> bool:
    value = getattr(model, name)
    if not isinstance(value, bool | np.bool_):
        raise invalid(model, name, "True or False")
    return bool(value)


def choice(model: Any, name: str, options: Collection[str | None]) -> Any:
    value = getattr(model, name)
    if not ((value is None or isinstance(value, str)) and value in options):
        raise invalid(model, name, f"one of {', '.join(map(repr, options))}")
    return value


def invalid(model: Any, name: str, expected: str) -> ParameterError:
    return ParameterError(
        f"The '{name}' parameter of {type(model).__name__} must be {expected}. "
        f"Got {getattr(model, name)!r} instead."
    )
