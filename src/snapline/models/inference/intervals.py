"""Intervals around predictions: for a row's mean, or for a new observation."""

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import storage
from snapline.data.threads import sum_over_ranges
from snapline.families import Family
from snapline.models.inference.ancillary import in_thresholds
from snapline.models.inference.estimates import Estimates, quantile
from snapline.models.inference.likelihood import block_rows


def require_intervals(
    estimates: Estimates, family: Family, mean: bool, remedy: str = "pass mean=True"
) -> None:
    """Refuse an interval that would not hold. `remedy` asks for that of the mean."""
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


def prediction_ends(
    estimates: Estimates,
    family: Family,
    X: Matrix,
    level: float,
    offset: Array | None = None,
    noise: Array | float = 0.0,
) -> Array:
    """Return the lower and the upper ends, with a column for each mean of a row.

    They are by the delta method, on the family's `linked` scale. `noise` is a deviation
    to add there, such as a new observation's. A row for which the fit has no error, as
    one that breaks a redundancy, gets the whole range.
    """
    theta, n_rows = estimates.theta, X.shape[0]
    width, deviations = (
        quantile(level, estimates.freedom),
        np.broadcast_to(noise, n_rows),
    )

    @np.errstate(all="ignore")
    def visit(start: int, stop: int) -> list[Array]:
        rows = np.ones((stop - start, theta.shape[1]))
        block = storage.to_dense(storage.slice_rows(X, start, stop))
        np.subtract(block, estimates.centre, out=rows[:, 1:])
        scores = theta @ rows.T + (0 if offset is None else offset[start:stop].T)
        middle, slopes = family.linked(scores)
        gradients = (own.T[:, :, None] * rows[:, None] for own in slopes)
        gradients = (each.reshape(len(rows), -1) for each in gradients)
        if family.has_thresholds:
            more = in_thresholds(family, lambda own: own.linked(scores)[0])
            gradients = (np.hstack(pair) for pair in zip(gradients, more, strict=True))
        errors = [*map(estimates.errors_of, gradients)]
        margin = width * np.hypot(errors, deviations[start:stop])
        margin[np.isnan(margin)] = np.inf
        ends = family.unlinked(middle - margin), family.unlinked(middle + margin)
        return [np.array([np.minimum(*ends).T, np.maximum(*ends).T])]  # a link may fall

    size = block_rows(2 * theta.size + len(theta) ** 2)
    return np.concatenate(sum_over_ranges(visit, n_rows, size), axis=1)
