"""Firth's logistic regression: minimise the loss - log(det(Hessian)) / 2.

The extra term is Jeffreys' prior. It removes the leading bias of maximum likelihood,
and keeps the estimates finite when the classes are separated (Firth, 1993).
"""

from functools import partial

import numpy as np
from scipy import linalg

from snapline import progress
from snapline.arrays import Array, Matrix
from snapline.data import Rows, storage
from snapline.objective import Objective, Parameters, Point
from snapline.solvers.conditioning.cholesky import Cholesky, weakest_allowed
from snapline.solvers.conditioning.whitening import whiten
from snapline.solvers.line_search import backtrack
from snapline.solvers.smooth.curvature import MAX_WIDTH
from snapline.solvers.smooth.quasi_newton import Secants
from snapline.solvers.smooth.stopping import unsettled_columns
from snapline.solvers.solution import TOLERANCE, Convergence, Solution, Status

_MAX_STEPS = 500
_MEMORY = 6
# Separation shrinks the Hessian's eigenvalues further, so this leaves room.
_WELL_CONDITIONED = 1e-4
# A step that moves the scores less than this is rounding.
_STILL = 1e-13


@np.errstate(all="ignore")
def firth(
    objective: Objective, start: Parameters | None = None, gap: float = 0.0
) -> Solution:
    """Return Firth's estimate for an unpenalised two-class objective.

    `start` and `gap` have no effect. The objective need not be convex, so a fixed
    start is what makes the estimate a function of the data alone.
    """
    if objective.loss.n_scores > 1:
        raise ValueError(
            f"firth=True needs two classes, but y has {objective.loss.n_scores}. Use "
            "a finite C instead."
        )
    if objective.source.n_columns > MAX_WIDTH:
        raise ValueError(
            f"firth=True takes up to {MAX_WIDTH:,} columns, but X has "
            f"{objective.source.n_columns:,}. Use a finite C instead."
        )
    with objective.threads():
        return _minimise(objective)


def _minimise(objective: Objective) -> Solution:
    redundant: tuple[tuple[int, ...], ...] = ()
    least = max(_WELL_CONDITIONED, weakest_allowed(objective))
    if Cholesky(objective.gram()).weakest() < least:
        # The determinant must leave out the directions that the columns do not span.
        basis, redundant = whiten(objective)
        objective = objective.replace(basis=basis)
    if not objective.width:
        nothing = Convergence(Status.CONVERGED, 0, "Newton decrement", 0.0)
        return Solution(objective.to_user(objective.start()), nothing, redundant)

    evaluate = partial(_evaluate, objective)
    point, status = evaluate(objective.start()), Status.STALLED
    # These supply the part of the Hessian that would cost a pass for each column.
    secants = Secants(_MEMORY)
    for steps in range(1, _MAX_STEPS + 1):
        progress.report(f"Firth step {steps}")
        step = secants.correct(Cholesky(point.hessian).solve, point.gradient)
        decrement = float(np.vdot(step, point.gradient))
        error = objective.relative_size(step, point.theta)
        if error <= TOLERANCE / 10 or np.abs(step * objective.units).max() <= _STILL:
            status = Status.CONVERGED
            break
        if not (lower := backtrack(evaluate, point, step, decrement)):
            status = Status.CONVERGED if error <= 10 * TOLERANCE else status
            break
        if not secants.learn(point, lower):  # the prior need not be convex
            secants.pairs.clear()
        point = lower

    relative = abs(decrement) / objective.source.total_weight
    convergence = Convergence(status, steps, "Newton decrement", relative)
    if status is Status.CONVERGED:
        return Solution(objective.to_user(point.theta - step), convergence, redundant)
    moving = unsettled_columns(objective, step)
    return Solution(objective.to_user(point.theta), convergence, redundant, moving)


def jeffreys(objective: Objective, theta: Array, root: Array) -> tuple[Array, Array]:
    """Return the prior's gradient, and a part of its Hessian that is never negative.

    `root @ root.T` is the inverse of the loss's Hessian. The prior acts as if each
    row came again in both classes, with half its leverage as the weight.
    """
    loss = objective.loss

    def visit(Z: Matrix, rows: Rows) -> tuple[Array, Array]:
        scores = rows.with_offset(storage.times(theta, Z))
        curvature = loss.curvature(scores, loss.evaluate(scores, rows.y)[1])[0]
        U = Z @ root
        leverage = curvature * np.einsum("ij,ij->i", U, U)
        if rows.weights is not None:
            leverage *= rows.weights
        slopes = leverage * np.tanh(scores / 2) / 2  # tanh / 2 is p - 1/2
        return storage.weighted_sums(slopes, Z), storage.gram(Z, leverage * curvature)

    block_rows = max(storage.BLOCK_ENTRIES // (2 * objective.width + 8), 512)
    return objective.reduce_matrix(visit, block_rows)


def _evaluate(objective: Objective, theta: Array) -> Point:
    _, value, gradient, information = objective.expand(theta)
    factor = Cholesky(information)
    if factor.is_singular:
        return Point(theta, np.inf, gradient, information)
    identity = np.eye(objective.width)
    root = linalg.solve_triangular(factor.lower, identity, lower=True).T
    slope, curvature = jeffreys(objective, theta, root)
    value -= np.log(factor.lower.diagonal()).sum()
    return Point(theta, value, gradient + slope, information + curvature)
