"""Least squares with too many columns for a Gram matrix.

Conjugate gradients stand in for the factorisation in iterative refinement, so the
evidence is the same: the size of a correction computed from the true gradient.
"""

from collections.abc import Callable

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.data import Rows
from snapline.objective import Objective, Parameters
from snapline.solvers.smooth.preconditioners import Diagonal
from snapline.solvers.smooth.stopping import unsettled_columns
from snapline.solvers.solution import TOLERANCE, Convergence, Solution, Status

_MEASURE, _ALLOWED = "refinement residual", 10 * TOLERANCE
_MAX_STEPS, _UNIFORM_STEPS, _MAX_ROUNDS = 20_000, 2000, 8
# By how much the first round, and each later one, shrinks the squared residual.
_FIRST, _LATER = 1e-22, 1e-8
# Without a penalty the matrix may be singular, and chasing a residual below this
# share of the first would only pile up rounding errors in its null space.
_ROUNDING = 1e-26


def conjugate_gradient(
    objective: Objective, guess: Parameters | None = None
) -> Solution:
    """Minimise a quadratic objective by preconditioned conjugate gradients."""
    start = objective.start()
    diagonal = Diagonal(objective, start)
    # Work on the move from the start, in units that keep squares within range.
    pull = _pull(objective, start, np.zeros_like(start))
    if not np.isfinite(pull).all():
        raise FloatingPointError
    unit = np.abs(pull).max(1, keepdims=True) + 1e-300
    pull /= unit
    first = _dots(pull, diagonal.solve(pull))
    floor = first * (0 if objective.penalty.l2 else _ROUNDING)

    if objective.penalty.l2 and guess is not None:
        move = objective.start(guess) - start
        left = _pull(objective, start, move) / unit
        size = _dots(left, diagonal.solve(left))
        is_nearer = size < first  # than no guess at all
        left, size = np.where(is_nearer, left, pull), np.where(is_nearer, size, first)
        shrink = _FIRST * first / (size + 1e-300)
        step, steps = _solve(objective, left, diagonal.solve, shrink, _MAX_STEPS)
        move = np.where(is_nearer, move / unit, 0) + step
    elif objective.penalty.l2:
        move, steps = _solve(objective, pull, diagonal.solve, _FIRST, _MAX_STEPS)
    else:
        # Steps that ignore the columns' scales stay among combinations of the rows,
        # so they end at the shortest optimum.
        uniform = diagonal.uniform().solve
        move, steps = _solve(objective, pull, uniform, _ROUNDING, _UNIFORM_STEPS)

    for later in range(_MAX_ROUNDS):
        residual = _pull(objective, start, move * unit) / unit
        size = _dots(residual, diagonal.solve(residual))
        theta = start + move * unit
        if (
            bound := _error_bound(objective, diagonal, residual, unit, theta)
        ) <= _ALLOWED:
            convergence = Convergence(Status.CONVERGED, steps, _MEASURE, bound)
            return Solution(objective.to_user(theta), convergence)
        # A shorter round will do if it can bring the bound within reach.
        short = max(_LATER, 0 if later else (0.3 * _ALLOWED / bound) ** 2)
        shrink = np.maximum(short, floor / (size + 1e-300))
        step, more = _solve(objective, residual, diagonal.solve, shrink, _MAX_STEPS)
        move, steps = move + step, steps + more
        theta = start + move * unit
        error = objective.relative_size(step * unit, theta)
        # A weak direction may show only once a round has cleared the strong ones.
        if (later and error <= _ALLOWED) or more == _MAX_STEPS:
            break
    settled = error <= _ALLOWED and more < _MAX_STEPS and (size <= first).all()
    status = Status.CONVERGED if settled else Status.STALLED
    moving = () if settled else unsettled_columns(objective, step)
    convergence = Convergence(status, steps, _MEASURE, error)
    return Solution(objective.to_user(theta), convergence, (), moving)


def _error_bound(
    objective: Objective, diagonal: Diagonal, pull: Array, unit: Array, theta: Array
) -> float:
    """Bound the relative error by the curvature of the penalty alone, if it has any.

    `pull * unit` is minus the gradient at `theta`, whose intercept is changed in place.
    """
    coordinates = objective.coordinates
    if not objective.penalty.l2 or coordinates.factor is not None:
        return np.inf
    if coordinates.has_intercept:  # which has no penalty, so it is made exact
        theta[:, -1:] += pull[:, -1:] * diagonal.inverse[:, -1:] * unit
    centred = (pull - diagonal.means * pull[:, -1:])[:, : coordinates.n_columns]
    norms = np.linalg.norm(centred, axis=1) / objective.penalty.l2
    return coordinates.relative_bound(norms * unit[:, 0], objective.to_user(theta))


def _pull(objective: Objective, start: Array, move: Array) -> Array:
    """Return minus the gradient at `start + move`, where `start` is a constant model.

    Taking the constant from the targets first keeps the digits of large targets.
    """
    constant = objective.to_user(start).intercept

    def visit(scores: Array, rows: Rows) -> tuple[float, Array]:
        slopes = objective.loss.evaluate(scores, rows.y - constant)[1]
        return 0.0, slopes if rows.weights is None else slopes * rows.weights

    return -(objective.sweep(move, visit)[1] + objective.shrinkage(move))


def _solve(
    objective: Objective,
    residual: Array,
    precondition: Callable[[Array], Array],
    shrink: float | Array,
    max_steps: int,
) -> tuple[Array, int]:
    """Solve `step @ hessian = residual` for each target, until it shrinks so much."""
    step, direction = np.zeros_like(residual), precondition(residual)
    size = _dots(residual, direction)
    enough = shrink * size
    for steps in range(max_steps):
        if not (active := size > enough).any():
            return step, steps
        progress.report(f"conjugate gradients, step {steps}")
        bent = objective.gram_times(direction)
        curvature = _dots(direction, bent)
        length = np.where(active & (curvature > 0), size / curvature, 0)
        step += length * direction
        residual = residual - length * bent
        steered = precondition(residual)
        previous, size = size, _dots(residual, steered)
        direction = steered + np.where(active, size / previous, 0) * direction
    return step, max_steps


def _dots(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->i", left, right)[:, None]
