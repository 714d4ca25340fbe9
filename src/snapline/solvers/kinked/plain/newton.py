"""Proximal Newton's method on X as it lies, for well-conditioned problems.

Each step minimises a quadratic model of the loss, plus the penalty, on the columns in
use and those about to join. Whatever is in doubt is left to `proximal_newton`.
"""

from contextlib import suppress

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.objective import Parameters
from snapline.solvers.kinked.duality import duality_gap
from snapline.solvers.kinked.plain.block import Block, Fit, InDoubt, Problem
from snapline.solvers.kinked.plain.model import (
    MARGIN,
    MAX_SIDE,
    Experience,
    Model,
    Step,
    gram_work,
)
from snapline.solvers.kinked.plain.screen import Screen
from snapline.solvers.line_search import armijo
from snapline.solvers.solution import Convergence, Solution, Status

_MAX_STEPS, _MAX_TRIALS, _PATIENCE = 40, 8, 2
# So few multiplications that all the columns may as well take part.
_LITTLE_WORK = 2e7
# Relative decrements: worth a look at each parameter, and of a fit still far off.
_CLOSE, _FAR = 1e-6, 1e-2


def plain_newton(
    problem: Problem, start: Parameters | None, gap: float
) -> Solution | Parameters | None:
    """Return the optimum, or else a start for the general method if there is one.

    A relative objective `gap` may end the fit before the parameters settle.
    """
    newton = _Newton(problem, start)
    with suppress(InDoubt, FloatingPointError):
        return newton.run(gap)
    reached = newton.start
    if newton.model:
        reached = newton.block.to_user(newton.fit.x, newton.fit.level)
    return reached if reached and reached.coef.any() else None


class _Newton:
    """A fit in progress. `previous` is the size of the latest step on this block."""

    block: Block
    fit: Fit
    previous: float

    def __init__(self, problem: Problem, start: Parameters | None) -> None:
        self.problem, self.start = problem, start
        self.model: Model | None = None
        self.known = Experience()
        self.screen = None if is_small(problem) else Screen(problem)

    def run(self, gap: float) -> Solution:
        source, loss, _, has_intercept = self.problem
        level = loss.baseline(source.y, source.weights) * has_intercept
        start = self.start or Parameters(np.zeros((1, source.n_columns)), level)
        is_chosen = start.coef[0] if self.screen else np.ones(source.n_columns)
        self._move_to(self.problem, is_chosen.nonzero()[0], start)
        idle = 0
        for steps in range(1, _MAX_STEPS + 1):
            if self.screen and (wider := self.screen.wider(self.block, self.fit)):
                progress.report(f"step {steps}, {len(wider[1]):,} columns")
                self._move_to(*wider)
                self.known.weakest *= not self.screen.are_alike
            step = self._step()
            is_close = step.decrement < _CLOSE * self.fit.value
            is_exact = loss.is_quadratic and self.block.is_whole
            if self.block.Z.dtype != float and step.decrement < _FAR * self.fit.value:
                self.fit = self.fit._replace(x=step.x, level=step.level)
                break
            if (is_close or is_exact) and self._is_last(step, gap):
                found = self.block.to_user(step.x, step.level)
                return Solution(
                    found, Convergence(Status.CONVERGED, steps, *self._evidence(step))
                )
            idle += is_close and step.size >= self.previous / 2
            if idle > _PATIENCE:
                break
            self.fit, self.previous = self._search(step), step.size
        raise InDoubt

    def _move_to(self, problem: Problem, chosen: Array, start: Parameters) -> None:
        self.start, self.model, self.previous = start, None, np.inf
        vars(self).pop("block", None)  # frees its memory
        self.block = Block(problem, chosen)
        self.fit = self.block.at(start.coef[0], start.intercept[0])
        if not 1e-200 < self.fit.value < 1e200:
            self.start = None
            raise InDoubt

    def _step(self) -> Step:
        model, distance = self.model, self.previous / self.fit.value**0.5
        if self.problem.loss.is_quadratic:
            # The columns may yet change after a first step, so that can be rough.
            accuracy = 1e-6 if model else 1e-3
        else:
            accuracy = min(max(distance / 10, 1e-4), 0.1)
            # After a short step, a large Hessian is not worth renewing.
            model = model if model and model.is_costly and distance < 0.03 else None
        self.model = model = model or Model(self.block, self.fit, self.known)
        return model.step(self.fit, accuracy)

    def _is_last(self, step: Step, gap: float) -> bool:
        model, fit = self.model, self.fit
        if not model or self.block.problem is not self.problem:
            return False
        self.error = error = model.error(step)
        is_near = step.decrement + error**2 < gap / 10 * fit.value
        if not self.problem.loss.is_quadratic:  # each step squares the error
            error += step.size * (min(10 * step.size / self.previous, 1.0) or 1.0)
        if not (is_near or error <= model.tolerance(step.x, step.level)):
            return False
        if not self.screen:
            return True
        reach = step.decrement**0.5 + MARGIN * model.scale(step.x)
        return self.screen.holds(self.block, reach * fit.total**0.5)

    def _evidence(self, step: Step) -> tuple[str, float]:
        (_, l1, positive), value = self.problem.penalty, self.fit.value
        if not self.problem.loss.is_quadratic:
            return "Newton decrement", float(step.decrement / value)
        if not l1:
            return "Newton decrement", float(self.error**2 / value)
        # No column outside the block pulls as hard as the penalty.
        gap = duality_gap(step.x, step.gradient, value, l1, positive)
        return "duality gap", float(gap)

    def _search(self, step: Step) -> Fit:
        """Return the first point along the step that is no higher."""
        fit, is_far = self.fit, step.decrement > _FAR * self.fit.value

        def attempt(length: float) -> tuple[Fit, float]:
            x, level = step.x, step.level
            if back := 1 - length:
                x, level = x + back * (fit.x - x), level + back * (fit.level - level)
            trial = self.block.evaluate(x, level, is_far)
            return trial, fit.value * (1 + 1e-12) - trial.value

        lower = armijo(attempt, step.decrement, 0.0, least=0.5, max_trials=_MAX_TRIALS)
        if not (lower and lower.value > 0):
            raise InDoubt
        return lower


def is_small(problem: Problem) -> bool:
    """Whether all the columns should take part from the start."""
    n_rows, side = problem.source.X.shape
    if not problem.penalty.is_bounding and n_rows < side:  # about half are used
        return side <= MAX_SIDE
    return gram_work(n_rows + 7 * side, side, problem.loss.is_quadratic) <= _LITTLE_WORK
