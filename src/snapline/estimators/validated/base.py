"""What the cross-validated estimators share."""

import warnings
from dataclasses import dataclass
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from snapline.arrays import Array
from snapline.estimators.arguments import parameters
from snapline.models.selection.folds import one_standard_error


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


def choose(model: Any, errors: Array, alphas: Array) -> int:
    """Return the position of the best penalty, by the model's rule.

    `errors` has a row for each, and a column for each fold.
    """
    best = int(errors.mean(1).argmin())
    is_cautious = parameters.flag(model, "one_standard_error")
    return one_standard_error(errors, best, alphas) if is_cautious else best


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
