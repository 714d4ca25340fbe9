"""Firth's logistic regression: minimise the loss - log(det(Hessian)) / 2.

The extra term is Jeffreys' prior. It removes the leading bias of maximum likelihood,
and keeps the estimates finite when the classes are separated (Firth, 1993).
"""

from functools import partial

import numpy as np
from scipy import linalg

from snapline import progress
from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.objective.curvature import jeffreys
from snapline.objective.objective import MAX_WIDTH
from snapline.solvers.conditioning.cholesky import Cholesky, least_sound_eigenvalue
from snapline.solvers.conditioning.whitening import whiten
from snapline.solvers.line_search import backtrack
from snapline.solvers.newton.steps import Secants
from snapline.solvers.solution import (
    TOLERANCE,
    Convergence,
    Solution,
    Status,
    leading_columns,
)

_MAX_STEPS = 500
_MEMORY = 6
# Separation shrinks the Hessian's eigenvalues further, so this leaves room.
_WELL_CONDITIONED = 1e-4
# A step that moves the scores less than this is rounding.
_STILL = 1e-13


@np.errstate(all="ignore")
def firth(objective: Objective) -> Solution:
    """Return Firth's estimate for an unpenalised two-class objective.

    The objective need not be convex, so a fixed start is what makes the estimate a
    function of the data alone.
    """
    if objective.family.n_scores > 1:
        raise ValueError(
            f"firth=True needs two classes, but y has {objective.family.n_scores}. Use "
            "a finite C instead."
        )
    if objective.n_columns > MAX_WIDTH:
        raise ValueError(
            f"firth=True takes up to {MAX_WIDTH:,} columns, but X has "
            f"{objective.n_columns:,}. Use a finite C instead."
        )
    with objective.threads():
        return _minimise(objective)


def _minimise(objective: Objective) -> Solution:
    redundant: tuple[tuple[int, ...], ...] = ()
    least = max(_WELL_CONDITIONED, least_sound_eigenvalue(objective))
    if Cholesky(objective.gram()).smallest_eigenvalue() < least:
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

    relative = abs(decrement) / objective.total_weight
    convergence = Convergence(status, steps, "Newton decrement", relative)
    if status is Status.CONVERGED:
        return Solution(objective.to_user(point.theta - step), convergence, redundant)
    moving = leading_columns(objective, objective.to_user(step))
    return Solution(objective.to_user(point.theta), convergence, redundant, moving)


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
