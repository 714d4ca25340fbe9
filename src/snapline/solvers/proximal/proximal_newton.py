"""Proximal Newton: minimise a quadratic model plus the L1 term, and backtrack."""

import math

from snapline import progress
from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.penalties import L1Term
from snapline.solvers.line_search import armijo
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
_SLOW = 0.05
_LOOSEST, _TIGHTEST = 0.2, 0.05  # the share of a step that may be left
_NOISE = 1e-11  # of a value


def proximal_newton(
    objective: Objective, point: Point, working: WorkingSet, gap: float | None = None
) -> tuple[Solution, Point]:
    """Stop at a relative objective `gap` or, if None, when all parameters settle."""
    term, is_quadratic = objective.l1_term, objective.family.is_quadratic
    size, least, idle, fall, status = math.inf, math.inf, 0, 1.0, Status.STALLED
    for count in range(1, _MAX_STEPS + 1):
        is_complete = working.prepare(objective, point, term, count == 1)
        accuracy = (
            1e-3
            if is_quadratic and is_complete
            else min(_LOOSEST, max(fall**0.25, _TIGHTEST))
        )
        step = working.step_from(objective, point, term, accuracy)
        if objective.family.is_relative:
            step = objective.least_penalised(point.theta + step) - point.theta
        x, gradient = point.theta.ravel(), point.gradient.ravel()
        decrement = -term.change(x, gradient, step.ravel())
        fall = abs(decrement) / (point.value + term.value(x) + 1e-300)
        progress.report(f"step {count}, relative gap {fall:.0e}")

        is_exact = not working.model.inexactness
        # With a Hessian that is formed, six digits are only a step or two further.
        is_by_gap = gap and (gap > GAP or isinstance(working.model, CoordinateDescent))
        before, size = size, objective.relative_size(step, point.theta + step)
        shrink = size / before if 0 < before < math.inf else 1.0
        if is_exact and objective.sums is not None:  # the model is the objective
            is_settled = True
        elif is_by_gap:
            is_settled = fall <= (gap or 0) and working.model.inexactness < 0.5
        else:
            left = min(max(3 * shrink, 10 * working.model.inexactness, 0.01), 3)
            is_settled = size * left <= ALLOWED / 2
        if (
            is_settled
            and is_complete
            and (is_quadratic or is_gentle(objective, step, point.theta))
        ):
            is_known = not objective.family.is_relative  # a shift may leave the set
            point = (
                working.after(point, step)
                if is_known
                else objective.evaluate(point.theta + step)
            )
            status = Status.CONVERGED
            break
        # Rounding has the last word once steps stop shrinking, and gain nothing.
        idle, least = (
            (0, size) if size < least / 2 or fall > 1e-14 else (idle + 1, least)
        )
        if idle > _PATIENCE or not (
            lower := _backtrack(objective, term, point, step, decrement)
        ):
            break
        point = lower
        is_slow = (
            count > 1
            and working.age > 0
            and shrink > _SLOW
            and size * shrink**3 > ALLOWED
        )
        working.is_stale |= not is_quadratic and (is_slow or not is_exact)

    convergence = Convergence(status, count, "Newton decrement", fall)
    if is_by_gap:
        convergence = convergence._replace(measure="relative objective gap")
    moving = (
        ()
        if status is Status.CONVERGED
        else leading_columns(objective, objective.to_user(step))
    )
    parameters = objective.to_user(point.theta)
    return Solution(parameters, convergence, (), moving, point.theta), point


def _backtrack(
    objective: Objective, term: L1Term, point: Point, step: Array, decrement: float
) -> Point | None:
    x = point.theta.ravel()

    def attempt(length: float) -> tuple[Point, float]:
        trial = objective.evaluate(point.theta + length * step)
        fall = (
            point.value + term.value(x) - trial.value - term.value(trial.theta.ravel())
        )
        if abs(fall) <= _NOISE * point.value or (
            objective.family.is_quadratic and length == 1
        ):
            middle = (point.gradient + trial.gradient).ravel() / 2
            fall = -term.change(x, middle, length * step.ravel())
        return trial, fall

    return armijo(attempt, decrement, max_trials=30) if decrement > 0 else None
