"""Check an estimator's arguments. scikit-learn's own check outlasts a small fit."""

from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

SMALLEST, LARGEST = float(np.finfo(float).tiny), float(np.finfo(float).max)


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


def alpha(model: Any, name: str) -> float:
    """Return an argument that must be finite, and 0 or more."""
    if (value := number(model, name)) == np.inf:
        raise invalid(model, name, "a finite number of 0 or more")
    return value


def listed(
    model: Any, name: str, expected: str, low: float = 0.0, high: float = np.inf
) -> np.ndarray:
    """Return an argument that holds one or more numbers from `low` to `high`."""
    values = np.atleast_1d(getattr(model, name))
    if values.dtype.kind not in "iuf" or values.ndim != 1 or not values.size:
        raise invalid(model, name, f"a list of {expected}")
    if not (valid := (values >= low) & (values <= high)).all():
        position = valid.argmin()
        raise ValueError(
            f"The '{name}' parameter of {type(model).__name__} must hold {expected}. "
            f"Got {name}[{position}] == {values[position]} instead."
        )
    return values.astype(float)


def factors(model: Any, n_columns: int) -> np.ndarray:
    """Return `penalty_factor`: a finite number of 0 or more for each column."""
    values = np.asarray(model.penalty_factor)
    name = f"The 'penalty_factor' parameter of {type(model).__name__}"
    if values.dtype.kind not in "biuf" or values.shape != (n_columns,):
        raise ParameterError(
            f"{name} must hold {n_columns:,} numbers, one for each column. Got "
            f"{values.dtype} of shape {values.shape} instead."
        )
    if not (is_valid := (values >= 0) & (values < np.inf)).all():
        position = is_valid.argmin()
        raise ParameterError(
            f"{name} must hold finite numbers of 0 or more. Got "
            f"penalty_factor[{position}] == {values[position]} instead."
        )
    return values.astype(float)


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
