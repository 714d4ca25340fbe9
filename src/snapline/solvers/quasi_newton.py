"""L-BFGS on exact gradients, started from an approximate Hessian.

For problems where an exact Hessian at every step would cost many passes.
"""

from collections import deque
from functools import partial

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.solvers import separation
from snapline.solvers.curvature import Curvature
from snapline.solvers.line_search import backtrack
from snapline.solvers.newton import CLOSE
from snapline.solvers.solution import TOLERANCE, Convergence, Solution, Status

_MEMORY = 10


class InverseHessian:
    """An approximate Hessian, corrected by the latest steps (Nocedal's two loops)."""

    def __init__(self, curvature: Curvature) -> None:
        self.curvature = curvature
        self.pairs: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
        self.scale = 1.0

    def learn(self, before: Point, after: Point) -> None:
        move, change = after.theta - before.theta, after.gradient - before.gradient
        if (product := float(np.vdot(move, change))) > 0:
            self.pairs.append((move, change, product))
            if not self.curvature.is_whole:
                self.scale = product / np.vdot(change, self.curvature.solve(change))

    def solve(self, gradient: Array) -> Array:
        shares = []
        for move, change, product in reversed(self.pairs):
            shares.append(np.vdot(move, gradient) / product)
            gradient = gradient - shares[-1] * change
        step = self.scale * self.curvature.solve(gradient)
        for move, change, product in self.pairs:
            step += (shares.pop() - np.vdot(change, step) / product) * move
        return step


def quasi_newton(
    objective: Objective, theta: Array, gap: float | None, max_steps: int
) -> Solution:
    """Stop at a relative objective `gap` or, if None, when all parameters settle."""
    rough = gap is not None and gap >= 1e-8
    dtype = objective.rough_dtype if rough else np.float64
    evaluate = partial(objective.evaluate, dtype=dtype)
    noise = 1e-6 if dtype == np.float32 else 1e-11
    may_separate = separation.is_possible(objective)

    point = evaluate(theta)
    if not np.isfinite(point.gradient).all():
        raise FloatingPointError
    curvature = Curvature(objective)
    decrements: list[float] = []
    status, age, rebuild = Status.STALLED, 0, True
    for steps in range(1, max_steps + 1):
        if rebuild:
            if (
                may_separate
                and steps > 1
                and separation.separates(objective, point.theta)
            ):
                status = Status.SEPARATED
                break
            curvature.build(point.theta, point.value)
            inverse, age = InverseHessian(curvature), 0
        step = inverse.solve(point.gradient)
        decrements.append(abs(float(np.vdot(point.gradient, step))) / point.value)
        rate = _rate(decrements, 2 if curvature.is_whole else 8)
        progress.report(f"step {steps}, relative gap {decrements[-1]:.0e}")

        if gap is not None:
            settled = _gap_left(decrements, rate) <= gap
        else:
            settled = (
                decrements[-1] <= CLOSE
                and _error_left(objective, point, step, rate) <= TOLERANCE
            )
        # An old Hessian may overstate the curvature, and so hide a long way to go.
        trusted = curvature.is_current(point.theta) or (
            gap is not None and not may_separate
        )
        if settled and trusted:
            flat = may_separate and curvature.is_whole and curvature.weakest < 1e-12
            status = Status.STALLED if flat else Status.CONVERGED
            point = point._replace(theta=point.theta - step)
            break

        decrement = decrements[-1] * point.value
        if not (lower := backtrack(evaluate, point, step, decrement, noise)):
            break
        inverse.learn(point, lower)
        point, age = lower, age + 1
        rebuild = settled or _worth_rebuilding(
            curvature, point, decrements[-1] / (gap or 1e-18), rate, age
        )

    measure = "Newton decrement" if gap is None else "relative objective gap"
    evidence = decrements[-1] if gap is None else _gap_left(decrements, rate)
    moving = (
        []
        if status is not Status.STALLED
        else separation.leading_columns(objective, objective.to_user(step), 0.1)
    )
    convergence = Convergence(status, steps, measure, evidence)
    return Solution(
        objective.to_user(point.theta), convergence, (), tuple(moving), point.theta
    )


def _rate(decrements: list[float], window: int) -> float:
    """Return the factor by which the decrement has lately shrunk in a step."""
    window = min(window, len(decrements) // 2)
    before = sum(decrements[-2 * window : -window]) if window else 0
    return (
        min((sum(decrements[-window:]) / before) ** (1 / window), 0.999)
        if before
        else 0.999
    )


def _gap_left(decrements: list[float], rate: float) -> float:
    """Add up the falls to come, as a geometric series, with a margin of two."""
    latest = max(d * rate**ago for ago, d in enumerate(decrements[:-4:-1]))
    return latest / (1 - rate)


def _error_left(objective: Objective, point: Point, step: Array, rate: float) -> float:
    """Estimate the largest relative error in a parameter after this step."""
    shrink = rate**0.5
    return objective.relative_size(step, point.theta) * min(
        2 * shrink / (1 - shrink), 30
    )


def _worth_rebuilding(
    curvature: Curvature, point: Point, distance: float, rate: float, age: int
) -> bool:
    """Whether a new Hessian should save more passes than it costs."""
    steps_left = np.log(max(distance, 1)) / -np.log(max(rate, 1e-16))
    if age < max(2, curvature.cost / 2) or steps_left < curvature.cost + 4:
        return False
    if not curvature.is_whole:
        return point.value < 0.9 * curvature.value or age > 20 * curvature.builds
    if not curvature.is_current(point.theta):
        return True
    if curvature.is_complete or steps_left < 4 * curvature.cost + 4:
        return age > 20
    curvature.n_rows *= 4  # it is the sample, not its age, that holds the fit back
    return True
