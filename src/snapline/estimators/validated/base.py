"""What the cross-validated estimators share."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from snapline.arrays import Array
from snapline.estimators.arguments import parameters

SMALLEST, LARGEST = float(np.finfo(float).tiny), float(np.finfo(float).max)


@dataclass(frozen=True, eq=False)
class PenaltyPath:
    """What cross-validation tried.

    For each of the `values` of the `parameter`, `coefs` holds the fit to all rows and
    `errors` the held-out error in each fold. Lower is better.
    """

    parameter: str
    values: Array
    coefs: Array
    errors: Array
    error_name: str
    best: float


def listed(
    model: Any, name: str, expected: str, low: float = 0.0, high: float = np.inf
) -> Array:
    """Return an argument that holds one or more numbers from `low` to `high`."""
    values = np.atleast_1d(getattr(model, name))
    if values.dtype.kind not in "iuf" or values.ndim != 1 or not values.size:
        raise parameters.invalid(model, name, f"a list of {expected}")
    if not (valid := (values >= low) & (values <= high)).all():
        position = valid.argmin()
        raise ValueError(
            f"The '{name}' parameter of {type(model).__name__} must hold {expected}. "
            f"Got {name}[{position}] == {values[position]} instead."
        )
    return values.astype(float)


def holding(model: Any, coef: Array, intercept: Any, **fitted: Any) -> Any:
    """Return the estimator as a fit would have left it, for a scorer to call."""
    vars(model).update(
        fitted, coef_=coef, intercept_=intercept, n_features_in_=coef.shape[-1]
    )
    return model


def warn_of_stalls(count: int) -> None:
    if count:
        warnings.warn(
            f"{count:,} of the fits in cross-validation did not reach their optimum, "
            "so their errors are approximate. Leave out the weakest penalties, or drop "
            "columns that nearly repeat others.",
            ConvergenceWarning,
            stacklevel=4,
        )
