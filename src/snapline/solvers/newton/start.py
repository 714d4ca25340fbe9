"""Find a start that saves passes."""

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective
from snapline.objective.curvature import class_sums
from snapline.objective.extremes import is_wild
from snapline.solvers.newton.loop import newton
from snapline.solvers.newton.schedule import Schedule
from snapline.solvers.newton.steps import LbfgsSteps
from snapline.solvers.preconditioners import Axes

_ROWS_PER_PARAMETER = 200
# Entries in a sample of streamed rows: as a rule, and at most.
_STREAMED_SAMPLE, _LARGEST_SAMPLE = 2**20, 2**22
# The share of a class's weight that its curvature is taken to be, for the first guess.
_CURVATURE = 0.1


def sample_rows(objective: Objective) -> int:
    """Return how many rows the first, rough steps should use, or 0 for all."""
    fewest = 20 * objective.size + 1000
    n_rows = min(_ROWS_PER_PARAMETER * objective.size + 2000, objective.n_rows // 12)
    if objective.is_streamed:  # a pass saved is worth a larger sample
        n_rows = max(_STREAMED_SAMPLE // objective.width, fewest)
        n_rows = min(n_rows, _LARGEST_SAMPLE // objective.width, objective.n_rows // 2)
    elif objective.has_cross_tabs:  # fewer rows would say little of the rare levels
        fewest = _ROWS_PER_PARAMETER * objective.size
    return n_rows if n_rows >= fewest else 0


def fit_to_sample(objective: Objective, theta: Array) -> Array | None:
    """Do the first, rough steps on a small share of the rows, if they are many."""
    if not (n_rows := sample_rows(objective)):
        return None
    sample, gap = objective.miniature(n_rows), 1e-3
    steps = LbfgsSteps(sample, Schedule(sample, np.inf, evenly=True), 30, gap)
    found = newton(sample, theta, steps, gap).theta
    return None if is_wild(objective, found) else found


def discriminant(objective: Objective, axes: Axes) -> Array:
    """Guess a softmax model with an intercept, by linear discriminant analysis.

    That is the optimum for Gaussian classes. Real ones want it less sure of itself, so
    it is scaled to suit a sample of the rows.
    """
    sums = class_sums(objective, objective.rough_dtype)
    counts, mean = sums[:, -1:] + 1e-300, sums.sum(0) / sums[:, -1].sum()
    weights = (sums / counts - mean) @ axes.directions
    weights /= axes.variances + axes.ridge / (_CURVATURE * counts)
    lean = weights @ axes.directions.T
    lean[:, -1] = 0
    lean[:, -1] = -(lean * (sums / counts + mean) / 2).sum(1)
    constant = np.zeros_like(lean)
    constant[:, -1:] = np.log(np.maximum(counts / counts.max(), 1e-10))
    constant, lean = objective.balance(constant), objective.balance(lean)

    # Bisect for the multiple of `lean` at which the objective stops falling.
    slope, length = objective.slope_along(constant, lean), 0.25
    for halvings in range(6):
        length *= 8.0 ** ((1 if slope(length) < 0 else -1) / 2**halvings)
    return constant + length * lean if length > 0.01 else constant  # as for an outlier
