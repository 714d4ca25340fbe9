"""Three ways to find a Newton step: by Cholesky, conjugate gradients or L-BFGS."""

import math
from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg.blas import daxpy

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.objective.margins import may_separate
from snapline.objective.products import HessianProducts
from snapline.solvers.conditioning.cholesky import Cholesky, require_conditioned
from snapline.solvers.conjugate_gradients import conjugate_steps
from snapline.solvers.newton.schedule import FLAT, Schedule
from snapline.solvers.newton.stopping import Stopping, penalty_bound

# A value's relative noise, from products in float64 and in float32.
_NOISE, _ROUGH_NOISE = 1e-11, 1e-6


class Steps:
    """What the loop asks of a kind of step."""

    limit: int
    window = 1  # the steps over which a rate of progress shows
    is_exact = False
    noise = _NOISE
    # The share of the true Newton step that the last one is known to miss.
    inexactness = 0.0
    # Whether the Hessian has lost a direction, as it does under separation.
    is_flat = False
    # Whether a surer kind of step should take over.
    has_failed = False
    # The columns along which these steps can hide any distance from the optimum.
    blind_to: tuple[int, ...] = ()

    def evaluate(self, theta: Array) -> Point:
        raise NotImplementedError

    def step_from(self, point: Point, stopping: Stopping) -> Array:
        raise NotImplementedError

    def confirms(self, point: Point, step: Array, decrement: float) -> bool:
        """Whether so short a step can be believed."""
        return not self.is_flat

    def learn(self, before: Point, after: Point, was_doubted: bool) -> None:
        """Take note of a step that was taken."""


class CholeskySteps(Steps):
    """The exact Hessian at every point."""

    limit, is_exact = 500, True

    def __init__(self, objective: Objective) -> None:
        self.objective = objective

    def evaluate(self, theta: Array) -> Point:
        return self.objective.expand(theta)

    def step_from(self, point: Point, stopping: Stopping) -> Array:
        objective, factor = self.objective, Cholesky(point.hessian)
        if not stopping.values:
            require_conditioned(objective, factor)
        self.is_flat = may_separate(objective) and factor.smallest_eigenvalue() < FLAT
        return objective.balance(factor.solve(point.gradient))


class ConjugateSteps(Steps):
    """Conjugate gradients, where forming the Hessian would outlast all its products.

    They can miss a flat direction, but none is flatter than the penalty.
    """

    limit = 40
    # Down to this relative decrement, float32 gradients will do.
    _ROUGH = 1e-4
    # Each step leaves a share of the squared residual that lies between these.
    _TIGHTEST, _LOOSEST = 1e-8, 0.03
    # The penalty's bounds are loose, so they may exceed what is wanted by this factor.
    _SLACK = 10
    # The products in a step that not even the whole Hessian, as it ages, would save.
    _USUAL = 6

    def __init__(self, objective: Objective, schedule: Schedule, is_near: bool) -> None:
        self.objective, self.products = objective, HessianProducts(objective)
        self.schedule, self.is_precise, self.was_precise = schedule, is_near, is_near
        self.spent, self.goal = 0, math.inf

    def evaluate(self, theta: Array) -> Point:
        self.was_precise = self.is_precise
        return self.products.evaluate(theta, self.is_precise)

    def step_from(self, point: Point, stopping: Stopping) -> Array:
        """Solve as closely as Newton's own error deserves, and the goal needs."""
        self.schedule.prepare(self.products.rough, point)
        self.gap, goal = stopping.gap, min(self.goal, stopping.goal / 10)
        multiply, step = partial(self.products.times, point), 0 * point.gradient
        relative, left, count = 0.0, 0.0, 0
        for found in conjugate_steps(multiply, self.schedule.solve, point.gradient):
            step, left, count = found.step, abs(float(found.left)), found.products
            relative = float(found.decrement) / point.value
            wanted = max(relative, goal / relative, self._TIGHTEST)
            if left <= min(wanted, self._LOOSEST):
                break
        self.schedule.spend(max(count - self._USUAL, 0))
        self.spent += count
        self.has_failed = self.spent > 100 + self.objective.size or not count
        self.inexactness = math.sqrt(left) if count else 1.0
        self.noise = _NOISE if self.is_precise else _ROUGH_NOISE
        self.is_precise |= relative < self._ROUGH
        return step

    def confirms(self, point: Point, step: Array, decrement: float) -> bool:
        if not self.was_precise:
            return False
        if not point.gradient.any():
            return True
        objective, fall = self.objective, penalty_bound(self.objective, point.gradient)
        if self.gap:
            doubt = fall / (self._SLACK * self.gap * point.value)
        else:
            coef = objective.to_user(point.theta).coef
            spread = objective.coordinates.spread
            allowed = self._SLACK * 1e-6 * np.abs(coef * spread).max() / spread.max()
            doubt = 2 * fall / objective.penalty.l2 / allowed**2
        self.goal = min(self.goal, decrement / point.value / (doubt + 1e-300) / 10)
        self.has_failed |= not doubt < 1 / self._TIGHTEST
        return bool(doubt <= 1)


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


class LbfgsSteps(Steps):
    """A preconditioner that is corrected by the latest steps, each of one pass.

    The first `rough_steps`, and all of a fit that stops at a wide `gap`, may be in
    float32.
    """

    def __init__(
        self,
        objective: Objective,
        schedule: Schedule,
        limit: int,
        gap: float | None = None,
        rough_steps: int = 0,
    ) -> None:
        self.objective, self.schedule, self.limit = objective, schedule, limit
        self.secants, self.gap = Secants(10), gap
        self.window = 2 if schedule.is_whole else 8
        # A partial Hessian misses how weights move together, so its steps overshoot.
        self.scale = 1.0 if schedule.is_whole else 0.3
        self.count = 0
        self.was_doubted = False
        self.blind_to = schedule.blind_to(objective) if gap else ()
        if gap and gap >= 1e-8 and objective.fits_in_a_matrix and not self.blind_to:
            rough_steps = limit + 1
        self.rough_steps = rough_steps * (objective.rough_dtype == np.float32)

    def evaluate(self, theta: Array) -> Point:
        is_rough = self.count < self.rough_steps
        return self.objective.evaluate(theta, np.float32 if is_rough else np.float64)

    def step_from(self, point: Point, stopping: Stopping) -> Array:
        objective, schedule = self.objective, self.schedule
        steps_left = stopping.steps_left() if self.count else math.inf
        if schedule.prepare(objective, point, steps_left, self.was_doubted):
            self.is_flat = schedule.is_flat and may_separate(objective)
            if schedule.is_whole:  # which knows better than old steps
                self.secants.pairs.clear()
                self.scale = 1.0
        self.noise = _ROUGH_NOISE if self.count < self.rough_steps else _NOISE
        self.count += 1
        schedule.spend(1)
        return self.secants.correct(
            lambda g: self.scale * schedule.solve(g), point.gradient
        )

    def confirms(self, point: Point, step: Array, decrement: float) -> bool:
        if self.gap:
            bound = self.schedule.bound(point, bool(self.blind_to))
            return bound <= self.gap * point.value
        self.has_failed = self.is_flat
        is_sound = self.count > self.rough_steps and not self.is_flat
        return is_sound and self.schedule.agrees(point, step, decrement)

    def learn(self, before: Point, after: Point, was_doubted: bool) -> None:
        was_doubted = was_doubted and self.count > self.rough_steps
        self.was_doubted = not self.gap and (
            was_doubted or self.schedule.is_left_behind(before, after)
        )
        is_due = not self.schedule.is_whole and self.count % 3 == 1
        if self.secants.learn(before, after) and is_due:
            _, change, product = self.secants.pairs[-1]
            change = change.reshape(after.gradient.shape)
            self.scale = product / np.vdot(change, self.schedule.solve(change))
