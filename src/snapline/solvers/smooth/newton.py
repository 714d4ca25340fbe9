"""Newton's method with a line search: the exact Hessian at every step."""

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.solvers.conditioning.cholesky import Cholesky, require_conditioned
from snapline.solvers.line_search import backtrack
from snapline.solvers.smooth import separation
from snapline.solvers.smooth.linear_programme import separating_ray
from snapline.solvers.smooth.stopping import (
    CLOSE,
    is_gentle,
    share_left,
    unsettled_columns,
)
from snapline.solvers.solution import TOLERANCE, Convergence, Solution, Status

_MAX_STEPS = 500
# Steps without progress after which rounding is taken to have the last word.
_PATIENCE = 5
_FLAT = 1e-13
_LEVEL = 1e-14  # a relative fall that is only rounding


def newton(objective: Objective, theta: Array) -> Solution:
    """Minimise a smooth objective from `theta`."""
    referee = _Referee(objective)
    point = objective.expand(objective.balance(theta))  # no step would undo a drift
    for _ in range(_MAX_STEPS):
        hessian = Cholesky(point.hessian)
        step = objective.balance(hessian.solve(point.gradient))
        decrement = abs(float(np.vdot(point.gradient, step)))
        if solution := referee.verdict(point, hessian, step, decrement):
            return solution
        if not (lower := backtrack(objective.expand, point, step, decrement)):
            break
        point = lower
    return referee.last_word(point, step)


class _Referee:
    """Tells from Newton's steps whether the optimum is reached, absent or elusive."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.may_separate = separation.is_possible(objective)
        self.steps, self.idle_steps, self.decrement = 0, 0, np.inf
        self.value = np.inf

    def verdict(
        self, point: Point, hessian: Cholesky, step: Array, decrement: float
    ) -> Solution | None:
        """Return the solution, if the fit should end with this step."""
        objective, previous = self.objective, self.decrement
        if not self.steps:
            require_conditioned(objective, hessian)
        self.steps, self.decrement = self.steps + 1, decrement
        progress.report(f"Newton step {self.steps}")

        # Near an optimum the decrement collapses. Under separation it only halves,
        # until the separated rows' curvature vanishes and leaves the Hessian flat.
        self.is_flat = self.may_separate and hessian.weakest() < _FLAT
        slow = self.steps > 4 and decrement > 0.01 * previous
        if self.is_flat or (self.may_separate and slow):
            ray = separation.find(objective, point, step, self.is_flat)
            if ray is not None:
                return self._solution(Status.SEPARATED, point, ray)

        close = decrement <= CLOSE * point.value
        if close and not self.is_flat:
            rate = (decrement / previous) ** 0.5 if 0 < previous < np.inf else 1.0
            error = objective.relative_size(step, point.theta) * share_left(rate)
            if error <= TOLERANCE and is_gentle(objective, step, point.theta):
                return self._solution(Status.CONVERGED, point, point.theta - step)
        is_level, self.value = point.value > (1 - _LEVEL) * self.value, point.value
        is_stuck = (close and decrement >= previous) or (is_level and not close)
        self.idle_steps += self.is_flat or is_stuck
        return self.last_word(point, step) if self.idle_steps > _PATIENCE else None

    def last_word(self, point: Point, step: Array) -> Solution:
        """Judge a fit that can go no further."""
        objective = self.objective
        if self.may_separate and (ray := separating_ray(objective)) is not None:
            return self._solution(Status.SEPARATED, point, ray)
        error = objective.relative_size(step, point.theta)
        settled = error <= 10 * TOLERANCE and is_gentle(objective, step, point.theta)
        if settled and not self.is_flat:
            return self._solution(Status.CONVERGED, point, point.theta)
        stalled = self._solution(Status.STALLED, point, point.theta)
        return stalled._replace(unsettled=unsettled_columns(objective, step))

    def _solution(self, status: Status, point: Point, theta: Array) -> Solution:
        relative = self.decrement / point.value if point.value else 0.0
        convergence = Convergence(status, self.steps, "Newton decrement", relative)
        return Solution(self.objective.to_user(theta), convergence, theta=theta)
