"""L-BFGS on exact gradients, started from an approximate Hessian.

For problems where an exact Hessian at every step would cost many passes.
"""

from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg.blas import daxpy

from snapline import progress
from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.solvers.line_search import backtrack
from snapline.solvers.smooth import separation
from snapline.solvers.smooth.curvature import Curvature
from snapline.solvers.smooth.stopping import (
    Stopping,
    is_gentle,
    precision,
    unsettled_columns,
)
from snapline.solvers.solution import Convergence, Solution, Status

_MEMORY = 10
_ROUGH_STEPS = 3


class Secants:
    """The latest moves, and how each changed the gradient."""

    def __init__(self, memory: int) -> None:
        self.pairs: deque[tuple[Array, Array, float]] = deque(maxlen=memory)

    def learn(self, before: Point, after: Point) -> bool:
        """Keep a move if the objective curves upwards along it, and say so."""
        move, change = after.theta - before.theta, after.gradient - before.gradient
        if (product := float(np.vdot(move, change))) > 0:
            self.pairs.append((move.ravel(), change.ravel(), product))
        return product > 0

    def correct(self, solve: Callable[[Array], Array], gradient: Array) -> Array:
        """Correct an approximate Hessian's step by BFGS (Nocedal's two loops)."""
        rest, shares = gradient.flatten(), []
        for move, change, product in reversed(self.pairs):
            shares.append(move @ rest / product)
            daxpy(change, rest, a=-shares[-1])
        step = solve(rest.reshape(gradient.shape)).ravel()
        for move, change, product in self.pairs:
            daxpy(move, step, a=shares.pop() - change @ step / product)
        return step.reshape(gradient.shape)


class InverseHessian:
    """An approximate Hessian, corrected by the latest steps."""

    def __init__(self, curvature: Curvature) -> None:
        self.curvature, self.secants = curvature, Secants(_MEMORY)
        # A partial Hessian misses how weights move together, so its steps overshoot.
        self.scale, self.age = 1.0 if curvature.is_whole else 0.3, 0

    def renew(self, point: Point) -> None:
        self.curvature.build(point)
        self.age = 0
        # A whole Hessian knows better than old steps. A partial one still needs them.
        if self.curvature.is_whole:
            self.secants.pairs.clear()

    def learn(self, before: Point, after: Point) -> None:
        is_due = not self.curvature.is_whole and self.age % 3 == 0
        if self.secants.learn(before, after) and is_due:
            _, change, product = self.secants.pairs[-1]
            change = change.reshape(after.gradient.shape)
            self.scale = product / np.vdot(change, self.curvature.solve(change))
        self.age += 1

    def solve(self, gradient: Array) -> Array:
        solve = self.curvature.solve
        return self.secants.correct(lambda rest: self.scale * solve(rest), gradient)


def quasi_newton(
    objective: Objective,
    theta: Array,
    gap: float | None,
    max_steps: int,
    curvature: Curvature,
) -> Solution:
    """Stop at a relative objective `gap` or, if None, when all parameters settle."""
    may_separate = separation.is_possible(objective)
    stopping = Stopping(objective, gap, window=2 if curvature.is_whole else 8)

    # A fit to a sample is wrong by far more than float32 is, for a few steps yet.
    is_rough = curvature.evenly and not gap and objective.rough_dtype == np.float32
    rough_steps = _ROUGH_STEPS if is_rough else 0

    def finish(status: Status, theta: Array) -> Solution:
        convergence = Convergence(status, steps, *stopping.evidence())
        moving: tuple[int, ...] = ()
        if status is Status.STALLED:
            moving = curvature.blind_to or unsettled_columns(objective, step)
        theta = objective.balance(theta)  # the secants can magnify a drift
        return Solution(objective.to_user(theta), convergence, (), moving, theta)

    def precision_after(steps: int) -> tuple[DTypeLike, float]:
        if steps < rough_steps:
            return precision(objective, 1.0)
        needs_proof = curvature.blind_to or not curvature.has_matrix
        return precision(objective, None if needs_proof else gap)

    point = objective.evaluate(theta, precision_after(0)[0])
    if not np.isfinite(point.gradient).all():
        raise FloatingPointError
    inverse = InverseHessian(curvature)
    inverse.renew(point)
    for steps in range(1, max_steps + 1):
        step = inverse.solve(point.gradient)
        decrement = abs(float(np.vdot(point.gradient, step)))
        settled = stopping.is_settled(point, step, decrement)
        progress.report(f"step {steps}, relative gap {decrement / point.value:.0e}")
        settled = settled and steps > rough_steps
        if settled and gap:
            settled = curvature.is_within(gap, point)
            if settled and curvature.blind_to:  # however short, a step may overshoot
                return finish(Status.CONVERGED, point.theta)
        settled = settled and is_gentle(objective, step, point.theta)
        # An old Hessian may overstate the curvature, and so hide a long way to go.
        if settled and (gap or curvature.confirms(point, step, decrement)):
            flat = may_separate and curvature.is_flat
            return finish(
                Status.STALLED if flat else Status.CONVERGED, point.theta - step
            )

        dtype, noise = precision_after(steps)
        evaluate = partial(objective.evaluate, dtype=dtype)
        if not (lower := backtrack(evaluate, point, step, decrement, noise)):
            break
        inverse.learn(point, lower)
        point = lower
        if settled or curvature.is_stale(point, inverse.age, stopping.steps_left()):
            if may_separate and separation.separates(objective, point.theta):
                return finish(Status.SEPARATED, point.theta)
            inverse.renew(point)
    return finish(Status.STALLED, point.theta)
