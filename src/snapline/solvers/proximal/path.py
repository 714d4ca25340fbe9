"""Fit a falling series of L1 penalties. One fit is a short path."""

from collections.abc import Sequence

from snapline.arrays import Array
from snapline.objective import Objective, Parameters
from snapline.objective.sums import summed
from snapline.penalties import Penalty
from snapline.solvers.proximal.continuation import in_turn
from snapline.solvers.proximal.screening import BATCH, SPARE_COLUMNS, screened
from snapline.solvers.solution import Solution

# Least squares sums up to so many columns at once: for one fit, and for a path.
_SUMMED, _SUMMED_FOR_PATH = 200, 2000


def l1_path(
    objective: Objective,
    penalties: Sequence[Penalty],
    start: Parameters | None = None,
    gap: float | None = None,
) -> list[Solution]:
    """Return each penalty's optimum, for one target. Strongest first is fastest."""
    objective = objective.under(penalties[0])
    if level := objective.far_level():
        return [s.raised(level) for s in l1_path(objective.less(level), penalties)]
    theta, count = _start(objective, start), objective.n_columns
    is_tall = count <= max(objective.n_rows, _SUMMED)
    most = _SUMMED_FOR_PATH if len(penalties) > BATCH else _SUMMED
    if objective.family.is_quadratic and is_tall and count <= most:
        objective = summed(objective)
    can_copy = objective.is_held and not objective.is_sparse and objective.sums is None
    if can_copy and count > 2 * SPARE_COLUMNS and (len(penalties) > 1 or not is_tall):
        return list(screened(objective, penalties, theta, gap, start is None))
    return list(in_turn(objective, penalties, theta, gap))


def _start(objective: Objective, start: Parameters | None) -> Array:
    """Return theta for the start, unless a constant is better."""
    if start is None:
        return objective.start()
    coef = start.coef.clip(0) if objective.penalty.positive else start.coef
    thetas = objective.start(start._replace(coef=coef)), objective.start()
    term = objective.l1_term
    warm, cold = (objective.evaluate(t).value + term.value(t.ravel()) for t in thetas)
    return thetas[0 if warm < cold else 1]
