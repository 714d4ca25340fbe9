"""Start and finish a fit whose penalty has a kink at zero: L1, or `positive`."""

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Parameters, Point
from snapline.solvers.kinked.duality import gap_at
from snapline.solvers.kinked.proximal_newton import kink_of, proximal_newton
from snapline.solvers.kinked.vanishing import is_vanishing, limit_of_path
from snapline.solvers.kinked.working_set import LEAST_GROWTH, WorkingSet
from snapline.solvers.smooth.stopping import has_many_coefficients
from snapline.solvers.solution import Solution

_SAMPLE_SHARE, _ROWS_PER_PARAMETER, _ROUGH_GAP = 16, 30, 1e-2
_WORTH_SAMPLING, _FEW_ROWS = 10**6, 32
_STAGE_RATIO = 4.0


def minimise_kinked(
    objective: Objective, start: Parameters | None, gap: float, working: WorkingSet
) -> Solution:
    """Minimise for a loss whose scores cannot be fitted apart."""
    if is_vanishing(objective) and (
        limit := limit_of_path(
            objective, lambda stage, at: minimise_kinked(stage, at, gap, WorkingSet())
        )
    ):
        point = objective.evaluate(objective.start(limit.parameters))
        return with_duality_gap(objective, limit, point)
    point = first_point(objective, start)
    for l1 in _stages(objective, point):
        stage = objective.replace(penalty=objective.penalty._replace(l1=l1))
        point = proximal_newton(stage, point, working, _ROUGH_GAP)[1]
    stop_at = stopping_gap(objective, gap)
    return with_duality_gap(
        objective, *proximal_newton(objective, point, working, stop_at)
    )


def _stages(objective: Objective, point: Point) -> Array:
    """Return stronger L1 penalties to fit first, for a dense, wide lasso.

    A weak one alone lets in far more columns than can stay, which is slow to undo.
    """
    source, (l2, l1, _) = objective.source, objective.penalty
    is_lasso = objective.loss.is_quadratic and l1 and not l2
    wide = LEAST_GROWTH < source.n_rows < objective.size and not source.is_sparse
    if not (is_lasso and wide):
        return np.empty(0)
    # In mixed units the hardest pulls say little, so look further down the list.
    kink = kink_of(objective)
    pulls = (kink.excess(point.gradient.ravel()) / kink.strength)[kink.strength > 0]
    ratio = np.sort(pulls)[-LEAST_GROWTH:].min(initial=1e12)
    count = np.log(max(ratio, 1)) // np.log(_STAGE_RATIO)
    return l1 * _STAGE_RATIO ** np.arange(count, 0, -1)


def stopping_gap(objective: Objective, gap: float) -> float | None:
    """Return the gap if it applies, as it does to classifiers of many coefficients."""
    applies = has_many_coefficients(objective) and not objective.loss.is_quadratic
    return gap if applies else None


def first_point(objective: Objective, start: Parameters | None) -> Point:
    """Evaluate the start, unless it would be worse than none."""
    if start and objective.penalty.positive:
        start = start._replace(coef=start.coef.clip(0))
    theta = objective.start(start) if start else _fit_to_sample(objective)
    point = objective.evaluate(theta)
    limit = np.inf if objective.loss.is_quadratic else 1.01 * _blind_value(objective)
    return point if point.value < limit else objective.evaluate(objective.start())


def _blind_value(objective: Objective) -> float:
    """Estimate the objective where every score is zero."""
    source, loss = objective.source, objective.loss
    y = source.sample(_FEW_ROWS).y
    losses = loss.evaluate(np.zeros((loss.n_scores, len(y))), y)[0]
    return source.total_weight * float(losses.sum()) / len(y)


def _fit_to_sample(objective: Objective) -> Array:
    """Find the likely columns, and their rough weights, on a few of the rows."""
    source, theta = objective.source, objective.start()
    n_rows = min(source.n_rows // _SAMPLE_SHARE, 200 * objective.size)
    if (
        source.n_stored < _WORTH_SAMPLING
        or n_rows < _ROWS_PER_PARAMETER * objective.size
        or (objective.loss.is_quadratic and objective.size <= 1.5 * LEAST_GROWTH)
    ):
        return theta
    rows = objective.sample_source(n_rows)
    penalty, share = objective.penalty, rows.total_weight / source.total_weight
    penalty = penalty._replace(l1=share * penalty.l1, l2=share * penalty.l2)
    sample = objective.replace(source=rows, penalty=penalty)
    point = sample.evaluate(theta)
    return proximal_newton(sample, point, WorkingSet(), _ROUGH_GAP)[0].theta


def with_duality_gap(
    objective: Objective, solution: Solution, point: Point
) -> Solution:
    """Give a lasso the duality gap as evidence. It ended at `point`, or below it."""
    if not (objective.loss.is_quadratic and objective.penalty.l1):
        return solution
    gap = gap_at(objective, point, kink_of(objective))
    convergence = solution.convergence._replace(measure="duality gap", evidence=gap)
    return solution._replace(convergence=convergence)
