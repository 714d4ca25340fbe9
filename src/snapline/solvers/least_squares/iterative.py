"""Least squares with too many columns for a Gram matrix.

Conjugate gradients stand in for the factorisation in iterative refinement, so the
evidence is the same: the size of a correction computed from the true gradient.
"""

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Parameters
from snapline.solvers.conditioning.check import SOUND, checked
from snapline.solvers.conjugate_gradients import descend, row_dots
from snapline.solvers.preconditioners import Diagonal
from snapline.solvers.solution import (
    ALLOWED,
    RESIDUAL,
    Convergence,
    Solution,
    Status,
    leading_columns,
)

_MAX_STEPS, _UNIFORM_STEPS, _MAX_ROUNDS = 20_000, 2000, 8
# By how much the first round, and each later one, shrinks the squared residual.
_FIRST, _LATER = 1e-22, 1e-8
# Without a penalty the matrix may be singular, and chasing a residual below this
# share of the first would only pile up rounding errors in its null space.
_ROUNDING = 1e-26


def by_conjugate_gradients(objective: Objective, guess: Parameters | None) -> Solution:
    """Minimise a quadratic objective by preconditioned conjugate gradients."""
    if objective.n_scores == 1 and (level := objective.far_level()):
        return by_conjugate_gradients(objective.less(level), None).raised(level)
    start, multiply = objective.start(), objective.gram_times
    one = objective.for_targets([0]) if objective.n_scores > 1 else objective
    diagonal = Diagonal(one, start[:1])
    steer = diagonal.solve
    # Work on the move from the start, in units that keep squares within range.
    residual = -objective.gradient_after(start, np.zeros_like(start))
    if not np.isfinite(residual).all():
        raise FloatingPointError
    unit = np.abs(residual).max(1, keepdims=True) + 1e-300
    residual /= unit
    first = row_dots(residual, steer(residual))
    floor = first * (0 if objective.penalty.l2 else _ROUNDING)

    if objective.penalty.l2:
        move = objective.start(guess) - start
        left = -objective.gradient_after(start, move) / unit if guess else residual
        size = row_dots(left, steer(left))
        is_nearer = size < first  # than no guess at all
        left, size = np.where(is_nearer, left, residual), np.minimum(size, first)
        shrink = _FIRST * first / (size + 1e-300)
        step, steps = descend(multiply, steer, left, shrink, _MAX_STEPS)
        move = np.where(is_nearer, move / unit, 0) + step
    else:
        # Steps that ignore the columns' scales stay among combinations of the rows,
        # so they end at the shortest optimum.
        uniform = diagonal.uniform().solve
        move, steps = descend(multiply, uniform, residual, _ROUNDING, _UNIFORM_STEPS)

    for later in range(_MAX_ROUNDS):
        residual = -objective.gradient_after(start, move * unit) / unit
        size, theta = row_dots(residual, steer(residual)), start + move * unit
        bound = _error_bound(objective, diagonal, residual, unit, theta)
        if bound <= ALLOWED:
            convergence = Convergence(Status.CONVERGED, steps, RESIDUAL, bound)
            return Solution(objective.to_user(theta), convergence)
        # A shorter round will do if it can bring the bound within reach.
        short = max(_LATER, 0 if later else (0.3 * ALLOWED / bound) ** 2)
        shrink = np.maximum(short, floor / (size + 1e-300))
        step, more = descend(multiply, steer, residual, shrink, _MAX_STEPS)
        move, steps = move + step, steps + more
        theta = start + move * unit
        error = objective.relative_size(step * unit, theta)
        # A weak direction may show only once a round has cleared the strong ones.
        if (later and error <= ALLOWED) or more == _MAX_STEPS:
            break
    settled = error <= ALLOWED and more < _MAX_STEPS and (size <= first).all()
    status = Status.CONVERGED if settled else Status.STALLED
    moving = () if settled else leading_columns(objective, objective.to_user(step))
    convergence = Convergence(status, steps, RESIDUAL, error)
    solution = Solution(objective.to_user(theta), convergence, (), moving)
    # Only columns that dwarf their ridge can hide a direction from these steps.
    is_large = (objective.ridge * diagonal.inverse < SOUND) & (objective.ridge > 0)
    return checked(objective, solution, is_large.repeat(objective.n_scores, 0), True)


def _error_bound(
    objective: Objective, diagonal: Diagonal, residual: Array, unit: Array, theta: Array
) -> float:
    """Bound the relative error by the curvature of the penalty alone, if it has any.

    `residual * unit` is minus the gradient at `theta`. Its intercept changes in place.
    """
    coordinates = objective.coordinates
    least = objective.ridge[: objective.n_columns].min()
    if not least or coordinates.factor is not None:
        return np.inf
    if coordinates.has_intercept:  # which has no penalty, so it is made exact
        theta[:, -1:] += residual[:, -1:] * diagonal.inverse[:, -1:] * unit
    centred = (residual - diagonal.means * residual[:, -1:])[:, : objective.n_columns]
    norms = np.linalg.norm(centred, axis=1) / least
    return coordinates.relative_bound(norms * unit[:, 0], objective.to_user(theta))
