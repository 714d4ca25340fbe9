"""Check weights that the user sets by hand."""

from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.objective import Parameters


def as_parameters(coef: Any, intercept: Any) -> Parameters:
    """Return copies, with a row of `coef` and an intercept for each score."""
    coef = np.atleast_2d(_numbers(coef, "coef"))
    if coef.ndim > 2 or not coef.size:
        raise ValueError(
            "coef needs a weight for each input, or a row of them for each class or "
            f"target, but its shape is {coef.shape}."
        )
    intercept = _numbers(intercept, "intercept")
    if intercept.ndim > 1 or intercept.size not in (1, len(coef)):
        each = f" or {len(coef)}, one for each row of coef" if len(coef) > 1 else ""
        raise ValueError(
            f"intercept must be one number{each}, but its shape is {intercept.shape}."
        )
    return Parameters(coef, np.full(len(coef), intercept))


def as_distinct(values: Any, count: int, name: str, one_for: str) -> Array:
    """Return `count` different labels."""
    labels = np.array(values)
    if labels.shape != (count,) or len(set(labels.tolist())) != count:
        raise ValueError(
            f"{name} must list {count} different labels, {one_for}, not {values!r}."
        )
    if labels.dtype.kind == "U" and not all(isinstance(each, str) for each in values):
        raise ValueError(f"{name} mixes text and numbers: {values!r}. Use one type.")
    return labels


def _numbers(values: Any, name: str) -> Array:
    try:
        numbers = np.array(values, float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers, in rows of one length.") from None
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return numbers
