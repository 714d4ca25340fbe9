"""Bound how far a least-squares objective with a kink is above its least value."""

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.penalties import Kink


def duality_gap(
    x: Array, gradient: Array, value: Array | float, l1: Array | float, positive: bool
) -> Array:
    """Return the bound for each row of x, given the smooth part's value and gradient.

    The residuals, shrunk until no column pulls harder than the L1 penalty, solve the
    dual problem.

    >>> duality_gap(np.array([1.0]), np.array([-2.0]), 2.0, 2.0, False).item()
    0.0
    """
    pulls = (-gradient if positive else np.abs(gradient)) / l1
    shrink = 1 / np.maximum.reduce(pulls, -1, initial=1.0)
    gap = np.vecdot(l1 * np.sign(x) + shrink[..., None] * gradient, x)
    return np.maximum(gap + (1 - shrink) ** 2 * value, 0.0)


def gap_at(objective: Objective, point: Point, kink: Kink) -> float:
    """Return the duality gap at a point.

    With no L1 penalty there is no bound: this is then the fall in the objective that
    the columns' slopes promise, each taken alone.
    """
    x, gradient = point.theta.ravel(), point.gradient.ravel()
    total = objective.source.total_weight
    if not objective.penalty.l1:
        slopes = kink.misses(x, gradient)
        ridge, alone = objective.ridge, total * objective.units**2
        curvature = np.where(ridge > 0, ridge, alone)
        return float((slopes.reshape(point.theta.shape) ** 2 / curvature).sum() / 2)
    held = kink.strength > 0
    gap = duality_gap(
        x[held], gradient[held], point.value, kink.strength[held], kink.positive
    )
    return float(gap + gradient**2 @ kink.free / (2 * total))
