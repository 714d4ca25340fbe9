"""Fit wide data under a penalty so faint that rounding would drown it.

Of the many exact fits, the penalty still picks one. The optimum tends to that as the
penalty fades, and is there to six digits well before the penalty is lost from sight.
"""

from collections.abc import Callable

import numpy as np

from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty
from snapline.solvers.solution import Solution

# How many times the columns' pull exceeds the penalty's, in the fits that stand in.
_VISIBLE = 1e8, 1e10, 1e12, 1e14
# The change from one such fit to the next, of which a hundredth is then left.
_SETTLED = 3e-6


def is_vanishing(objective: Objective) -> bool:
    return _faintness(objective) > 2 * _VISIBLE[-1]


def limit_of_path(
    objective: Objective, solve: Callable[[Objective, Parameters | None], Solution]
) -> Solution | None:
    """Return the fit under a stronger penalty, if fading would change it no more."""
    (l2, l1, positive), faintness = objective.penalty, _faintness(objective)
    coordinates, before = objective.coordinates, None
    for factor in faintness / np.array(_VISIBLE):
        stronger = Penalty(factor * l2, factor * l1, positive)
        solution = solve(objective.replace(penalty=stronger), before)
        after = solution.parameters
        if before and solution.converged:
            change = Parameters(*map(np.subtract, after, before))
            theta, units = objective.start(after), objective.units
            # A column in small units may have yet to join.
            gradient = objective.evaluate(theta).gradient
            pulls = stronger.pulls(gradient)
            fit = objective.source.total_weight * np.abs(theta[0, :-1] * units[:-1])
            is_spent = (pulls <= 1e-10 * fit.sum() * units)[0, : coordinates.n_columns]
            if is_spent.all() and coordinates.relative_size(change, after) < _SETTLED:
                return solution
        before = after
    return None


def _faintness(objective: Objective) -> float:
    """Return the pull over the penalty, for the last column that an exact fit needs."""
    source, (l2, l1, _) = objective.source, objective.penalty
    is_wide = source.n_rows < objective.size
    if not (is_wide and objective.loss.is_quadratic and (l1 or l2)):
        return 0.0
    spread = np.sort(objective.coordinates.spread)[-source.n_rows]
    coef = source.sample(32).y.std() / spread
    return float(source.total_weight * spread**2 * coef / (l1 + l2 * coef))
