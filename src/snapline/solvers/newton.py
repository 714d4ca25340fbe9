"""Newton's method with a line search: the exact Hessian at every step."""

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.objective import Objective
from snapline.solvers import separation
from snapline.solvers.cholesky import Cholesky, require_conditioned
from snapline.solvers.line_search import backtrack
from snapline.solvers.linear_programme import separating_ray
from snapline.solvers.solution import TOLERANCE, Convergence, Solution, Status
from snapline.solvers.stopping import CLOSE, unsettled_columns

_MAX_STEPS = 500
_FLAT = 1e-13


def newton(objective: Objective, theta: Array) -> Solution:
    """Minimise a smooth objective from `theta`."""
    may_separate = separation.is_possible(objective)
    point = objective.expand(theta)
    decrement, stuck = np.inf, 0

    def finish(status: Status, theta: Array) -> Solution:
        relative = decrement / point.value if point.value else 0.0
        convergence = Convergence(status, steps, "Newton decrement", relative)
        return Solution(objective.to_user(theta), convergence, theta=theta)

    for steps in range(1, _MAX_STEPS + 1):
        factor = Cholesky(point.hessian)
        if steps == 1:
            require_conditioned(objective, factor)
        step = factor.solve(point.gradient)
        previous, decrement = decrement, abs(float(np.vdot(point.gradient, step)))
        progress.report(f"Newton step {steps}")

        # Near an optimum the decrement collapses. Under separation it only halves.
        slow = decrement > 0.01 * previous
        flat = may_separate and factor.weakest() < _FLAT
        if flat or (may_separate and slow and steps > 4):
            ray = separation.find(objective, point, step, flat)
            if ray is not None:
                return finish(Status.SEPARATED, ray)

        if decrement <= CLOSE * point.value:
            rate = (decrement / previous) ** 0.5 if 0 < previous < np.inf else 1.0
            error = objective.relative_size(step, point.theta) * min(10 * rate, 1)
            if error <= TOLERANCE and not flat:
                return finish(Status.CONVERGED, point.theta - step)
            stuck += decrement >= previous  # rounding has the last word
        stuck += flat
        if stuck > 5:
            break
        if not (lower := backtrack(objective.expand, point, step, decrement)):
            break
        point = lower

    if may_separate and (ray := separating_ray(objective)) is not None:
        return finish(Status.SEPARATED, ray)
    if objective.relative_size(step, point.theta) <= 10 * TOLERANCE and not flat:
        return finish(Status.CONVERGED, point.theta)
    moving = unsettled_columns(objective, step)
    return finish(Status.STALLED, point.theta)._replace(unsettled=moving)
