"""Under an L1 penalty few columns are used, so solve on those, and check the others."""

import numpy as np

from snapline.objective import Objective
from snapline.objective.band import gradient_with
from snapline.solvers.quantile.bands import by_bands
from snapline.solvers.solution import Solution, widened

_LEAST_GROWTH = 100
_ROUNDING, _FAR_FROM_USE = 1e-9, 0.8  # gradients, as shares of their thresholds


def by_working_set(objective: Objective) -> Solution:
    """Add the columns that most violate their KKT conditions, until none does."""
    if objective.penalty.positive:
        raise ValueError("Quantile regression cannot hold coefficients above zero.")
    count = objective.n_columns
    if count <= _LEAST_GROWTH:
        return by_bands(objective).solution
    term, steps = objective.l1_term, 0
    thresholds, is_chosen = term.thresholds[:count], term.free[:count].copy()
    gradient = objective.evaluate(objective.start()).gradient[0]
    if not np.isfinite(gradient).all():
        raise FloatingPointError
    excess = np.abs(gradient[:count]) / (thresholds + 1e-300)
    wanted, may_leave = np.flatnonzero(~is_chosen), ~is_chosen
    while True:
        growth = max(_LEAST_GROWTH, int(is_chosen.sum()) // 2)
        is_chosen[wanted[np.argsort(-excess[wanted], kind="stable")[:growth]]] = True
        columns = np.flatnonzero(is_chosen)
        part, positions, slopes = by_bands(objective.select(columns))
        found, steps = (
            widened(part, columns, count),
            steps + part.convergence.iterations,
        )
        theta = objective.start(found.parameters)
        gradient = gradient_with(objective, theta, positions, slopes)
        excess = np.abs(gradient[:count]) / (thresholds + 1e-300)
        wanted = np.flatnonzero((excess > 1 + _ROUNDING) & ~is_chosen)
        if not wanted.size:
            convergence = found.convergence._replace(iterations=steps)
            return found._replace(convergence=convergence)
        # A column may leave only once, so that the set cannot cycle.
        leaves = is_chosen & may_leave & (excess < _FAR_FROM_USE)
        is_chosen[leaves] = may_leave[leaves] = False
