"""Proximal Newton: minimise a quadratic model plus the L1 term, and backtrack."""

import math

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.penalties import L1Term
from snapline.solvers.line_search import armijo, exact_search
from snapline.solvers.newton.stopping import is_gentle
from snapline.solvers.proximal.coordinate_descent import CoordinateDescent
from snapline.solvers.proximal.working_set import WorkingSet
from snapline.solvers.solution import (
    ALLOWED,
    GAP,
    Convergence,
    Solution,
    Status,
    leading_columns,
)

_MAX_STEPS, _PATIENCE = 500, 5
# The Hessian is renewed once a step leaves more than this share of the one before,
# unless the end is near.
_SLOW = 0.1
_CHEAP_HESSIAN = 1e5  # multiplications, which take less time than a step's overhead
# The share of a step that the inner solver may leave.
_LOOSEST, _TIGHTEST, _FINAL = 0.2, 0.05, 1e-3
_LEFT = ALLOWED / 2  # the estimated error at which a fit ends
_NOISE, _LEVEL = 1e-11, 1e-9  # shares of a value


def proximal_newton(
    objective: Objective, point: Point, working: WorkingSet, gap: float | None = None
) -> tuple[Solution, Point]:
    """Stop at a relative objective `gap` or, if None, when all parameters settle."""
    term, family = objective.l1_term, objective.family
    size, least, idle, fall, status = math.inf, math.inf, 0, 1.0, Status.STALLED
    for count in range(1, _MAX_STEPS + 1):
        is_complete = working.prepare(objective, point, term, count == 1)
        is_last = family.is_quadratic and is_complete
        accuracy = _FINAL if is_last else min(_LOOSEST, max(fall**0.25, _TIGHTEST))
        step = working.step_from(objective, point, term, accuracy)
        if family.is_relative:
            step = objective.least_penalised(point.theta + step) - point.theta
        x, gradient = point.theta.ravel(), point.gradient.ravel()
        decrement = -term.change(x, gradient, step.ravel())
        fall = abs(decrement) / (point.value + term.value(x) + 1e-300)
        progress.report(f"step {count}, relative gap {fall:.0e}")

        inexactness = working.model.inexactness
        # With a Hessian that is formed, six digits are only a step or two further.
        is_by_gap = gap and (gap > GAP or isinstance(working.model, CoordinateDescent))
        if objective.sums is not None:  # the model is the objective
            point, status = working.after(point, step), Status.CONVERGED
            break
        before, size = size, objective.relative_size(step, point.theta + step)
        shrink = size / before if 0 < before < math.inf else 1.0
        if gap and is_by_gap:
            is_settled = fall <= gap and inexactness < 0.5
        else:
            is_settled = size * min(max(3 * shrink, 10 * inexactness, 0.01), 3) <= _LEFT
        is_settled &= is_complete and not working.is_damped
        if is_settled and (is_last or is_gentle(objective, step, point.theta)):
            status = Status.CONVERGED
            if family.is_relative:  # a shift may have left the working set
                point = objective.evaluate(point.theta + step)
            else:
                point = working.after(point, step)
            break

        # Rounding has the last word once steps stop shrinking, and gain nothing.
        has_gained = size < least / 2 or fall > 1e-14
        idle, least = (0, size) if has_gained else (idle + 1, least)
        lower = _backtrack(objective, term, point, step, decrement)
        if lower is None and count == 1 and not is_complete:
            continue  # the last penalty's working set had nothing to give
        # Where most rows have lost their curvature, rounding can make a step wild.
        was_damped, is_wild = working.is_damped, lower is None and fall > _LEVEL
        working.is_damped = is_wild and not (was_damped or family.is_quadratic)
        working.is_stale |= was_damped or working.is_damped
        if working.is_damped:
            continue
        if idle > _PATIENCE or lower is None:
            break
        if fall < _LEVEL:
            lower = _run_on(objective, term, lower, step, decrement)
        point, is_old = lower, count > 1 and working.age > 0
        is_slow = is_old and shrink > _SLOW and size * shrink**3 > ALLOWED
        is_cheap = objective.n_rows * len(working.entries) ** 2 < _CHEAP_HESSIAN
        if not family.is_quadratic and (is_slow or is_cheap or inexactness):
            working.is_stale = True

    measure = "relative objective gap" if is_by_gap else "Newton decrement"
    moving: tuple[int, ...] = ()
    if status is Status.STALLED:
        moving = leading_columns(objective, objective.to_user(step))
    convergence, theta = Convergence(status, count, measure, fall), point.theta
    return Solution(objective.to_user(theta), convergence, (), moving, theta), point


def _backtrack(
    objective: Objective, term: L1Term, point: Point, step: Array, decrement: float
) -> Point | None:
    x = point.theta.ravel()
    value = point.value + term.value(x)

    def attempt(length: float) -> tuple[Point, float]:
        trial = objective.evaluate(point.theta + length * step)
        fall = value - trial.value - term.value(trial.theta.ravel())
        # The mean gradient gives a quadratic's fall, and any that rounding hides.
        if abs(fall) <= _NOISE * point.value or objective.family.is_quadratic:
            middle = (point.gradient + trial.gradient).ravel() / 2
            fall = -term.change(x, middle, length * step.ravel())
        return trial, fall

    if not decrement > 0:
        return None
    best = exact_search(objective, point.theta, step, decrement)
    return armijo(attempt, decrement, max_trials=30, best=best)


def _run_on(
    objective: Objective, term: L1Term, point: Point, step: Array, decrement: float
) -> Point:
    """Follow a step on to the first zero, if it is downhill all the way there.

    Where a row is fitted badly, its slope can all but cancel a threshold. The objective
    is then an exponential tail, along which Newton's steps only crawl.
    """
    x, step = point.theta.ravel(), step.ravel()
    of_l1, falling = term.thresholds * np.sign(x), (x * step < 0) & ~term.free
    if not falling.any() or (point.gradient.ravel() + of_l1) @ step > -decrement / 4:
        return point
    reach = np.where(falling, -x / step, np.inf)
    further = x + reach.min() * step
    further[reach.argmin()] = 0
    trial = objective.evaluate(further.reshape(point.theta.shape))
    slope = (trial.gradient.ravel() + of_l1) @ step
    return trial if slope * reach.min() <= decrement / 100 else point
