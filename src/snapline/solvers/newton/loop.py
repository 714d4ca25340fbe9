"""Newton's method: find a step, measure its decrement, and backtrack along it."""

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.objective.margins import may_separate
from snapline.solvers.line_search import backtrack, exact_search
from snapline.solvers.newton import separation
from snapline.solvers.newton.steps import Steps
from snapline.solvers.newton.stopping import Stopping, is_gentle
from snapline.solvers.solution import Convergence, Solution, Status, leading_columns


def newton(
    objective: Objective, theta: Array, steps: Steps, gap: float | None = None
) -> Solution:
    """Stop at a relative objective `gap` or, if None, when all parameters settle."""
    stopping = Stopping(objective, gap, steps.window)

    def finish(status: Status, theta: Array) -> Solution:
        theta = objective.balance(theta)
        convergence = Convergence(status, len(stopping.values), *stopping.evidence())
        unsettled: tuple[int, ...] = ()
        if status is Status.STALLED:
            moving = leading_columns(objective, objective.to_user(step))
            unsettled = steps.blind_to or moving
        return Solution(objective.to_user(theta), convergence, (), unsettled, theta)

    point = steps.evaluate(objective.balance(theta))
    if not np.isfinite(point.gradient).all():
        raise FloatingPointError
    for count in range(1, steps.limit + 1):
        step = steps.step_from(point, stopping)
        decrement = abs(float(np.vdot(point.gradient, step)))
        is_settled = stopping.is_settled(point, step, decrement, steps.inexactness)
        progress.report(f"step {count}, relative gap {stopping.decrements[-1]:.0e}")
        if (ray := _ray(objective, point, step, steps, stopping)) is not None:
            return finish(Status.SEPARATED, ray)
        if is_settled and steps.confirms(point, step, decrement):
            if steps.blind_to:  # however short, a step may overshoot
                return finish(Status.CONVERGED, point.theta)
            if is_gentle(objective, -step, point.theta):
                return finish(Status.CONVERGED, point.theta - step)
        if stopping.is_stuck or steps.has_failed:
            break
        best = exact_search(objective, point.theta, -step, decrement)
        lower = backtrack(steps.evaluate, point, step, decrement, steps.noise, best)
        if lower is None:
            break
        steps.learn(point, lower, is_settled)
        point = lower

    if not steps.is_exact:
        return finish(Status.STALLED, point.theta)
    ray = separation.ray_by_programme(objective) if may_separate(objective) else None
    if ray is not None:
        return finish(Status.SEPARATED, ray)
    is_close = stopping.is_close and is_gentle(objective, -step, point.theta)
    is_sound = is_close and not steps.is_flat
    return finish(Status.CONVERGED if is_sound else Status.STALLED, point.theta)


def _ray(
    objective: Objective, point: Point, step: Array, steps: Steps, stopping: Stopping
) -> Array | None:
    """Look for separation, where the steps show signs of it.

    Near an optimum the decrement collapses. Under separation it only halves, until the
    separated rows' curvature vanishes and leaves the Hessian flat.
    """
    count = len(stopping.values)
    is_slow = count > 4 and stopping.rate > 0.01
    # A look costs two passes, which is much beside a cheap step.
    is_due = steps.is_exact or (count > 8 and count.bit_count() == 1)
    if not (is_due and (is_slow or steps.is_flat) and may_separate(objective)):
        return None
    is_flat = steps.is_exact and steps.is_flat
    return separation.ray_from_steps(objective, point, step, is_flat)
