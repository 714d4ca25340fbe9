"""Finish a fit whose only non-smooth part is that no coefficient is negative.

On the columns that it uses, it is least squares. That solver corrects rounding, names
redundant columns and takes the shortest of several optima.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.solvers.proximal.path import l1_path
from snapline.solvers.solution import Solution, widened

# A gradient below this share of its column's norm times the targets' may be zero.
_TIED = 1e-9
_FAINT = 1e-8  # a ridge, beside a typical column's square
_MOST_TIED = 2000


def refitted(
    objective: Objective, found: Solution, solve: Callable[[Objective], Solution]
) -> Solution:
    """Return the first refit that is positive and as good, or else what was found."""
    point = objective.evaluate(objective.start(found.parameters))
    total = objective.evaluate(objective.start()).value
    smooth = objective.replace(penalty=replace(objective.penalty, positive=False))
    redundant = None
    for columns in _supports(objective, point, total):
        if not 0 < len(columns) <= _MOST_TIED:
            continue
        fit = widened(solve(smooth.select(columns)), columns, objective.n_columns)
        redundant = fit.redundant if redundant is None else redundant
        if fit.converged and fit.parameters.coef.min() >= 0:
            value = objective.evaluate(objective.start(fit.parameters)).value
            if value <= point.value + 1e-12 * total:
                return fit._replace(redundant=redundant, rank=None)
    return found._replace(redundant=redundant or ())


def _supports(objective: Objective, point: Point, total: float) -> Iterator[Array]:
    """Yield the columns that some optimum may use, and then likely subsets of them."""
    count, weight = objective.n_columns, objective.total_weight
    is_used, units = point.theta[0, :count] > 0, objective.units[:count]
    is_level = point.gradient[0, :count] <= _TIED * units * np.sqrt(weight * total)
    yield (tied := np.flatnonzero(is_used | (is_level & (units > 0))))
    if is_used.sum() < len(tied) <= _MOST_TIED and not objective.penalty.l2:
        # The shortest optimum is the limit of a vanishing ridge.
        l2 = _FAINT * weight * float(np.median(units[tied])) ** 2
        penalty = replace(objective.penalty, l2=l2)
        faint = l1_path(objective.select(tied), [penalty])[0]
        yield tied[faint.parameters.coef[0] > 0]
    yield np.flatnonzero(is_used)
