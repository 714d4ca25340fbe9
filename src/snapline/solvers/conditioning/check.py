"""One check for any fit to nearly dependent columns: does it have its six digits?

A QR factor of the suspect columns shows what a Gram matrix cannot: how far the
gradient that is left, and the rounding in it, can move each coefficient. Where that is
beyond six digits, the fit counts as stalled, and those columns are named.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from snapline.arrays import Array
from snapline.objective import Objective
from snapline.objective.rounding import Rounding, rounding_at
from snapline.solvers.conditioning.cholesky import Cholesky
from snapline.solvers.conditioning.whitening import allowed_weights, gram_root
from snapline.solvers.solution import ALLOWED, ROUNDING, Convergence, Solution, Status

# With no smaller eigenvalue than this, rounding moves nothing that matters.
SOUND = 1e-8
_MOST_SUSPECTS = 1000


def checked(
    objective: Objective,
    solution: Solution,
    suspects: Array,
    was_blind: bool = False,
    gap: float | None = None,
) -> Solution:
    """Return the solution, as stalled if the `suspects` deny it six digits.

    They are a mask on theta. A solver that `was_blind` may have missed a direction, so
    the gradient that it left counts too. A fit that stopped at a `gap` need only be as
    close as that.
    """
    objective = objective.replace(basis=None, sums=None)
    count = objective.n_columns
    suspects = suspects[:, :count] & objective.coordinates.varying
    columns = np.flatnonzero(suspects.any(0))
    largest = np.argsort(-objective.units[columns], kind="stable")[:_MOST_SUSPECTS]
    columns = np.sort(columns[largest])
    if not (columns.size and solution.converged):
        return solution
    part = objective.select(columns)
    if Cholesky(part.with_ridge(part.gram())).smallest_eigenvalue() >= SOUND:
        return solution

    theta = objective.start(solution.parameters)
    point, rounding = objective.evaluate(theta), rounding_at(objective, theta)
    signs = np.sign(np.where(theta, theta, -point.gradient))
    of_l1 = objective.l1_term.thresholds.reshape(theta.shape) * signs
    slopes = (point.gradient + of_l1) * was_blind
    of_penalty = (objective.shrinkage(theta) + of_l1) * was_blind

    root, errors, fall = gram_root(part), np.zeros_like(theta), 0.0
    intercept = np.arange(count, objective.width)
    for k, is_own in enumerate(suspects[:, columns]):
        if is_own.any():
            own = objective.select(columns[is_own])
            at = np.append(columns[is_own], intercept)
            factor = root[:, np.append(is_own, intercept >= 0)]
            local = rounding._replace(of_gradient=rounding.of_gradient[at])
            errors[k, at], more = _errors(
                own, factor, local, slopes[k, at], of_penalty[k, at]
            )
            fall += more
    if gap and fall <= 10 * gap * point.value:
        return solution

    change = objective.to_user(errors)
    shares = objective.coordinates.relative_sizes(change, solution.parameters)[0].max(0)
    allowed = 2 * ALLOWED * (10 if objective.is_float32 else 1)
    doubtful = np.argsort(-shares, kind="stable")[: np.sum(shares > allowed)]
    if not doubtful.size:
        return solution
    steps, worst = solution.convergence.iterations, min(float(shares.max()), 1.0)
    return solution._replace(
        convergence=Convergence(Status.STALLED, steps, ROUNDING, worst),
        unsettled=tuple(doubtful.tolist()),
    )


def _errors(
    objective: Objective,
    root: Array,
    rounding: Rounding,
    slopes: Array,
    of_penalty: Array,
) -> tuple[Array, float]:
    """Return the error in each entry of one score, and the fall that is left."""
    count, ridge = objective.n_columns, objective.ridge
    uniform = objective.replace(penalty=replace(objective.penalty, factors=None))
    allowed = allowed_weights(uniform, root)[0]
    basis = linalg.block_diag(allowed, np.eye(objective.width - count))
    stacked = np.vstack([rounding.curvature**0.5 * root, np.diag(ridge**0.5)]) @ basis
    # The inverse Hessian is half.T @ half.
    half = linalg.solve_triangular(np.linalg.qr(stacked, mode="r"), basis.T, trans="T")
    whitened = half @ slopes
    errors = np.abs(whitened @ half)
    errors += np.linalg.norm(half.T @ (half * rounding.of_gradient), axis=1)
    errors += rounding.of_scores * np.linalg.norm(half, axis=0)

    # Along an exact dependency the loss is flat, so the penalty must be level too.
    scale = objective.coordinates.scaled(np.ones(count))
    span, slope = allowed * scale[:, None], of_penalty[:count] / scale
    tilt = np.abs(slope - span @ (slope @ span))
    tilt[tilt <= 1e-12 * np.abs(span) @ (np.abs(slope) @ np.abs(span))] = 0
    errors[:count] += tilt * scale / (ridge[:count] + 1e-100)
    return errors, float(whitened @ whitened) / 2
