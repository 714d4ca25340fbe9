"""Get near the optimum by gradient steps, which need no Gram matrix.

On nearly independent columns a few such steps show which are in use, so that one
Hessian of just those will do. The steps are proximal ones, of Barzilai and Borwein's
length.
"""

import numpy as np

from snapline.arrays import Array
from snapline.data import storage
from snapline.objective import Objective, Point
from snapline.penalties import Kink
from snapline.solvers.kinked.working_set import LEAST_GROWTH

_MAX_STEPS, _SAMPLE_ROWS, _FEW_COLUMNS = 12, 64, 64
# The most curvature along the first step, beside that of independent columns, and the
# relative fall in the objective at which the columns in use have nearly settled.
_MOST_BEND, _SETTLED = 2.0, 1e-3


def approach(objective: Objective, start: Point, kink: Kink) -> Point:
    """Return a point near the optimum, or `start` if these steps do not suit."""
    source, is_quadratic = objective.source, objective.loss.is_quadratic
    is_tall = _FEW_COLUMNS < objective.size < source.n_rows
    if not is_tall or source.is_sparse or source.is_streamed or len(start.theta) > 1:
        return start
    pulls = kink.excess(start.gradient[0]).clip(0)
    if is_quadratic and np.count_nonzero(pulls) <= max(LEAST_GROWTH, len(pulls) / 2):
        return start  # a few small Gram matrices cost less than these passes
    # No two-class loss curves by more than a quarter.
    diagonal = source.total_weight * objective.units**2 / (1 if is_quadratic else 4)
    diagonal += objective.ridge
    if not _are_independent(objective, pulls * np.sign(start.gradient[0]) / diagonal):
        return start

    means = _means(objective)
    point, value, bend = start, start.value + kink.value(start.theta[0]), 1.0
    for _ in range(_MAX_STEPS):
        x, gradient = point.theta[0], point.gradient[0]
        curvature = bend * diagonal
        theta = kink.shrink(
            x - (gradient - means * gradient[-1]) / curvature, curvature
        )
        length = (theta - x) ** 2 @ diagonal
        theta[-1] -= means @ (theta - x)
        trial = objective.evaluate(theta[None])
        bend = (trial.gradient[0] - gradient) @ (theta - x) / length
        if (fall := value - trial.value - kink.value(theta)) > 0:
            point, value = trial, value - fall
        if 0 < fall < _SETTLED * value:
            return point
        if not bend > 0:
            break
    return start  # with far too many columns in use, it would be the worse start


def _are_independent(objective: Objective, direction: Array) -> bool:
    """Whether the columns' effects along a direction add up as independent ones do."""
    Z = objective.coordinates.standardise(objective.source.sample(_SAMPLE_ROWS).X)
    alone = np.square(direction * objective.units).sum()
    return bool(storage.times(direction[None], Z).var() < _MOST_BEND * alone)


def _means(objective: Objective) -> Array:
    """Return what the intercept must make up for, as each entry moves by one.

    The centres come from a sample. Over many columns, their errors add up to a
    direction of great curvature.
    """
    ones = np.zeros((1, objective.width))
    if objective.ends_in_intercept and objective.width > 3 * LEAST_GROWTH:
        ones[0, -1] = 1
        return objective.gram_times(ones)[0] / objective.source.total_weight - ones[0]
    return ones[0]
