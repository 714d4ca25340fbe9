"""Least squares with too many columns for a Gram matrix."""

from collections.abc import Callable

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.objective import Objective
from snapline.solvers.preconditioners import Diagonal
from snapline.solvers.solution import TOLERANCE, Convergence, Solution, Status

_MAX_STEPS = 20_000
_PATIENCE = 2000
_WINDOW = 5


def conjugate_gradient(objective: Objective) -> Solution:
    """Minimise a quadratic objective by preconditioned conjugate gradients."""
    theta = objective.start()
    diagonal = Diagonal(objective, theta)
    steps = 0
    if not objective.penalty.l2:
        # Steps that ignore the columns' scales stay among combinations of the rows,
        # so they end at the shortest optimum.
        theta, steps, error = _iterate(
            objective, theta, diagonal.uniform().solve, _PATIENCE
        )
    theta, more, error = _iterate(objective, theta, diagonal.solve, _MAX_STEPS)
    status = Status.CONVERGED if error <= TOLERANCE else Status.STALLED
    convergence = Convergence(status, steps + more, "refinement residual", error)
    return Solution(objective.to_user(theta), convergence)


def _iterate(
    objective: Objective,
    theta: Array,
    precondition: Callable[[Array], Array],
    limit: int,
) -> tuple[Array, int, float]:
    """Return theta, the steps taken, and the relative error that is left."""
    residual = -objective.evaluate(theta).gradient
    if not np.isfinite(residual).all():
        raise FloatingPointError
    direction = precondition(residual)
    size = _dots(residual, direction)
    rounding = 1e-29 * np.abs(_dots(theta, objective.gram_times(theta)))
    earlier, moved, error = theta, np.inf, np.inf
    for steps in range(1, limit + 1):
        if (size <= rounding).all():
            return theta, steps, 0.0
        bent = objective.gram_times(direction)
        curvature = _dots(direction, bent)
        length = np.where((size > rounding) & (curvature > 0), size / curvature, 0)
        theta = theta + length * direction
        residual -= length * bent
        rounding = np.maximum(rounding, 1e-29 * length * size)
        steered = precondition(residual)
        previous, size = size, _dots(residual, steered)
        direction = steered + np.where(previous > 0, size / previous, 0) * direction
        if steps % _WINDOW == 0:
            # The moves of successive windows form a roughly geometric series.
            before, moved = moved, objective.relative_size(theta - earlier, theta)
            rate = (
                min(max(moved / before, 1 - 10 / (steps + 10)), 0.999) if before else 0
            )
            earlier, error = theta, moved * rate / (1 - rate)
            progress.report(f"step {steps}, error {error:.0e}")
            if error <= TOLERANCE:
                break
    return theta, steps, float(error)


def _dots(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->i", left, right)[:, None]
