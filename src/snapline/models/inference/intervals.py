"""Intervals around predictions: for a row's mean, or for a new observation."""

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import storage
from snapline.data.threads import sum_over_ranges
from snapline.families import Family
from snapline.models.inference.estimates import Estimates, quantile
from snapline.models.inference.likelihood import block_rows


def require_intervals(
    estimates: Estimates, family: Family, mean: bool, remedy: str = "pass mean=True"
) -> None:
    """Refuse an interval that would not hold. `remedy` asks for that of the mean."""
    if len(estimates.theta) > 1:
        raise ValueError("There are no intervals for three or more classes.")
    if mean or estimates.noise is not None:
        return
    reason = "a least-squares fit"
    if family.is_quadratic:
        reason = "classical standard errors, under which all rows vary alike"
    raise ValueError(
        f"The interval of a new observation needs {reason}. For that of the mean, "
        f"{remedy}."
    )


@np.errstate(all="ignore")
def observation_noise(estimates: Estimates, weights: Array | float) -> Array:
    """Return the deviation of new observations, whose weights are inverse variances."""
    assert estimates.noise is not None
    return estimates.noise / np.sqrt(weights)


@np.errstate(all="ignore")
def score_interval(
    estimates: Estimates, X: Matrix, level: float, noise: Array | float
) -> Array:
    """Return the lower and the upper end for each row's score, without any offset.

    `noise` is a deviation to add, such as a new observation's. A row for which the fit
    has no error, as one that breaks a redundancy, gets infinite ends.
    """
    middle, errors = np.empty((2, X.shape[0]))

    def fill(start: int, stop: int) -> int:
        gradients = np.ones((stop - start, estimates.theta.size))
        block = storage.to_dense(storage.slice_rows(X, start, stop))
        np.subtract(block, estimates.centre, out=gradients[:, 1:])
        middle[start:stop] = gradients @ estimates.theta[0]
        errors[start:stop] = estimates.errors_of(gradients)
        return 0

    sum_over_ranges(fill, len(middle), block_rows(2 * estimates.theta.size))
    margin = quantile(level, estimates.freedom) * np.hypot(errors, noise)
    return middle + np.outer([-1, 1], np.where(np.isnan(margin), np.inf, margin))
