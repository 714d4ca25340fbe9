"""Start and finish a fit whose penalty has a kink at zero: L1, or `positive`."""

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Parameters, Point
from snapline.penalties import Kink
from snapline.solvers.kinked.approach import approach
from snapline.solvers.kinked.direct import direct_newton, is_small
from snapline.solvers.kinked.polish import can_afford_every_digit
from snapline.solvers.kinked.proximal_newton import kink_of, proximal_newton
from snapline.solvers.kinked.vanishing import is_vanishing, limit_of_path
from snapline.solvers.kinked.working_set import LEAST_GROWTH, WorkingSet
from snapline.solvers.smooth.stopping import has_many_coefficients
from snapline.solvers.solution import Solution

_SAMPLE_SHARE, _ROWS_PER_PARAMETER, _ROUGH_GAP = 16, 30, 1e-2
_WORTH_SAMPLING, _FEW_ROWS = 10**6, 32
_STAGE_RATIO = 4.0


def minimise_directly(
    objective: Objective, start: Parameters | None
) -> Solution | None:
    """Return the only optimum, if the problem is small and leaves no doubt of it."""
    if not is_small(objective) or can_afford_every_digit(objective):
        return None
    kink = kink_of(objective)
    found = direct_newton(objective, _theta_of(objective, start), kink)
    return found and with_duality_gap(objective, *found, kink)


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
    if not (point.theta[:, : objective.source.n_columns].any() or working.chosen.size):
        point = approach(objective, point, kink_of(objective))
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
    theta = _fit_to_sample(objective) if start is None else _theta_of(objective, start)
    point = objective.evaluate(theta)
    limit = np.inf if objective.loss.is_quadratic else 1.01 * _blind_value(objective)
    return point if point.value < limit else objective.evaluate(objective.start())


def _theta_of(objective: Objective, start: Parameters | None) -> Array:
    if start and objective.penalty.positive:
        start = start._replace(coef=start.coef.clip(0))
    return objective.start(start)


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
    objective: Objective, solution: Solution, point: Point, kink: Kink | None = None
) -> Solution:
    """Give a lasso the duality gap as evidence. It ended at `point`, or below it."""
    if not (objective.loss.is_quadratic and objective.penalty.l1):
        return solution
    convergence = solution.convergence._replace(
        measure="duality gap", evidence=duality_gap(objective, point, kink)
    )
    return solution._replace(convergence=convergence)


def duality_gap(objective: Objective, point: Point, kink: Kink | None = None) -> float:
    """Return a bound on how far a least-squares objective is above its least value.

    The residuals, shrunk until no column pulls harder than the L1 penalty, solve the
    dual problem. With no penalty there is no bound: this is then the fall in the
    objective that the columns' slopes promise, each taken alone.
    """
    kink = kink or kink_of(objective)
    x, gradient = point.theta.ravel(), point.gradient.ravel()
    total = objective.source.total_weight
    if not objective.penalty.l1:
        slopes = kink.misses(x, gradient)
        ridge, alone = objective.ridge, total * objective.units**2
        curvature = np.where(ridge > 0, ridge, alone)
        return float((slopes.reshape(point.theta.shape) ** 2 / curvature).sum() / 2)
    penalised = kink.strength > 0
    overshoot = kink.excess(gradient)[penalised] / kink.strength[penalised]
    shrink = 1 / (1 + overshoot.max(initial=0.0))
    gap = (1 - shrink) ** 2 * point.value + kink.value(x)
    gap += shrink * (gradient @ (x * penalised))
    return max(float(gap + (gradient**2 @ kink.free) / (2 * total)), 0.0)
