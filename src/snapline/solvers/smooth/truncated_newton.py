"""Newton's method for many classes, by conjugate gradients on a sparse Hessian.

It takes a fraction of the passes of L-BFGS, and the work between them is cheap.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.data import MemorySource
from snapline.losses import Softmax
from snapline.objective import Objective, Point
from snapline.solvers.conjugate_steps import conjugate_steps
from snapline.solvers.line_search import backtrack
from snapline.solvers.smooth.axes import Axes
from snapline.solvers.smooth.sparse_hessian import (
    FREE_ENTRIES,
    SparseHessian,
    drawing_rates,
    evaluate_and_draw,
)
from snapline.solvers.smooth.stopping import Stopping, is_gentle, precision
from snapline.solvers.solution import Convergence, Solution, Status

_MANY_CLASSES = 15
# Multiplications, in passes, that take about as long as loading Numba.
_LOADING = 5e9
_FEW_PASSES, _CRAWLING = 30, 1000
_MAX_STEPS = 100
# The probability that the first Hessians move to each row's own class.
_CAUTION = 0.3
_USUAL_STEPS = 15
_COPIED_BYTES = 2**25


def suits(objective: Objective) -> bool:
    """Whether this is a penalised softmax, on rows that a kernel can read."""
    source, loss, coordinates = objective.source, objective.loss, objective.coordinates
    return (
        isinstance(loss, Softmax)
        and objective.penalty.l2 > 0
        and type(source) is MemorySource
        and not (source.is_sparse or source.is_streamed)
        and objective.basis is None
        # Products are centred afterwards. They only steer, so four digits will do.
        and coordinates.offset * np.finfo(np.result_type(source.dtype, "f")).eps < 1e-4
    )


def passes_to_wait(objective: Objective) -> int:
    """Return how many quasi-Newton steps to try first, which need no compiled code."""
    if objective.loss.n_scores < _MANY_CLASSES:  # only nearly separated ones gain
        return _CRAWLING
    work = objective.source.n_stored * objective.loss.n_scores
    passes = int(_LOADING / (work + 2e7))
    if objective.loss.n_scores < 2 * _MANY_CLASSES:  # L-BFGS is only twice as slow
        return max(passes, 2 * _FEW_PASSES) if passes > _FEW_PASSES / 3 else 0
    return passes if passes > _FEW_PASSES else 0


def truncated_newton(
    objective: Objective, theta: Array, gap: float, axes: Axes
) -> Solution:
    """Minimise until the relative objective gap is below `gap`."""
    objective = _contiguous(objective)
    dtype, noise = precision(objective, gap)
    stopping = Stopping(objective, gap, window=2)
    tuning, status = _Tuning(), Status.STALLED
    rates = drawing_rates(objective, axes, _curvatures(objective, theta))
    point = evaluate_and_draw(objective, theta, dtype, rates, _CAUTION, 0)
    if not np.isfinite(point.gradient).all():
        raise FloatingPointError
    for steps in range(1, _MAX_STEPS + 1):
        hessian = SparseHessian(objective, point.hessian, axes, tuning.stiffness)
        step = _conjugate_gradients(hessian, point.gradient)
        decrement = abs(float(np.vdot(point.gradient, step)))
        relative = decrement / point.value
        progress.report(f"Newton step {steps}, relative gap {relative:.0e}")
        # A fit is slow where the drawn Hessian is poor, and then so is its decrement.
        stopping.gap = gap * min(_USUAL_STEPS / steps, 1) ** 2
        # Stiffening the penalty hides at most that factor of the decrement.
        settled = stopping.is_settled(point, step, decrement * tuning.stiffness)
        if settled and is_gentle(objective, step, point.theta):
            point, status = point._replace(theta=point.theta - step), Status.CONVERGED
            break

        evaluate = partial(
            evaluate_and_draw,
            objective,
            dtype=dtype,
            rates=drawing_rates(objective, axes, hessian.curvatures) * tuning.density,
            caution=_CAUTION * min(relative, 1),
            seed=steps,
        )
        if not (lower := backtrack(evaluate, point, step, decrement, noise)):
            break
        tuning.learn(point, lower, decrement)
        point = lower
    convergence = Convergence(status, steps, *stopping.evidence())
    return Solution(objective.to_user(point.theta), convergence, theta=point.theta)


@dataclass
class _Tuning:
    """Answers a step that overshoots with more entries and a stiffer penalty."""

    density: float = 1.0
    stiffness: float = 1.0

    def learn(self, before: Point, after: Point, decrement: float) -> None:
        move = before.theta - after.theta
        length = float(np.vdot(before.gradient, move)) / decrement
        # From the slopes, since the values' digits run out. An exact step gives 0.5.
        fall = float(np.vdot(before.gradient + after.gradient, move)) / 2 / decrement
        growth = 1
        if length < 0.99:
            growth = 4
            self.stiffness *= min(2 / length, 100)
        elif fall > 0.35:
            self.stiffness = max(self.stiffness / 3, 1)
        elif decrement < 1e-2 * before.value:  # too near to blame the loss's bends
            growth = 2
        # Memory stays in proportion to the model.
        if len(after.hessian.classes) < FREE_ENTRIES + 2 * move.size:
            self.density = min(growth * self.density, 1e4)


def _conjugate_gradients(hessian: SparseHessian, gradient: Array) -> Array:
    """Solve for the step until a product adds little to its fall (Nash and Sofer)."""
    step, before = np.zeros_like(gradient), 0.0
    for found in conjugate_steps(hessian.times, hessian.solve, gradient):
        step, gain, before = found.step, found.decrement - before, found.decrement
        if found.products * gain < 0.3 * found.decrement:
            break
    return step


def _curvatures(objective: Objective, theta: Array) -> Array:
    """Estimate each class's total curvature, from a sample of the rows."""
    source, loss = objective.source, objective.loss
    X, y, weights, *_ = source.sample(1024)
    coef, intercept = objective.to_user(theta)
    scores = coef.astype(X.dtype) @ X.T + intercept[:, None].astype(X.dtype)
    curvature = loss.curvature(scores, loss.evaluate(scores, y)[1])
    totals = np.average(curvature, 1, weights) * source.total_weight
    return np.maximum(totals, totals.mean() / 2)  # the sample misses some classes


def _contiguous(objective: Objective) -> Objective:
    """Gather the rows of a small fold or dataframe once, and not for each product."""
    source = objective.source
    if source.n_stored * source.dtype.itemsize > _COPIED_BYTES:
        return objective
    X, y, weights, *_ = source.sample(source.n_rows)
    return objective.replace(source=MemorySource(np.ascontiguousarray(X), y, weights))
