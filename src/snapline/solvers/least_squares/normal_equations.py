"""Least squares by the normal equations, refined until the error is negligible.

The Gram matrix only steers, so it may be rough. Exact gradients correct its errors,
and the size of the last correction is the evidence that the optimum was reached.
"""

import math

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.objective import Objective, Parameters, Point
from snapline.objective.compensated import Compensated, precise_gradient
from snapline.objective.sums import NEAR32, normal_equations
from snapline.solvers.conditioning.cholesky import (
    Cholesky,
    require_conditioned,
)
from snapline.solvers.solution import (
    ALLOWED,
    RESIDUAL,
    TOLERANCE,
    Convergence,
    Solution,
    Status,
)

_MAX_STEPS = 12
_EPSILON = 2.2e-16
# The relative error of an entry of the Gram matrix, with a margin.
_GRAM32_ERROR, _GRAM64_ERROR = 3e-7, 2e-14
# A float32 Gram matrix needs a second pass, which only wide, large data repay.
# Columns far from zero must also be centred first. On a GPU, float64 is dearer still.
_FLOAT32_WIDTH, _UNCENTRED_WIDTH, _FLOAT32_ENTRIES = 40, 80, 2**20
# On so few numbers, an unpenalised fit can afford every digit.
_FEW_ENTRIES, _EVERY_DIGIT = 2000, 1e-13


def by_normal_equations(objective: Objective) -> Solution:
    """Minimise a quadratic objective, in no more precision than it needs."""
    if objective.basis is None and objective.sums is None and _suits_float32(objective):
        point, loss = normal_equations(objective, np.float32)
        factor = Cholesky(point.hessian)
        if factor.smallest_eigenvalue() > 30 * _GRAM32_ERROR * loss:
            solution = _refine(objective, factor, point, _GRAM32_ERROR * loss)
            if solution.converged:
                return solution

    return from_normal_equations(objective, *normal_equations(objective))


def from_normal_equations(
    objective: Objective, point: Point, loss: float = 1.0
) -> Solution:
    """Go on from float64 sums at the start, whose errors are `loss` times the usual."""
    factor, gram_error = Cholesky(point.hessian), _GRAM64_ERROR * loss
    require_conditioned(objective, factor)
    if objective.basis is None:
        solution = _at_once(objective, factor, point, gram_error)
        if solution.converged:
            return solution
    return _refine(objective.replace(sums=None), factor, point, gram_error)


def _suits_float32(objective: Objective) -> bool:
    if objective.is_sparse or objective.n_stored <= _FLOAT32_ENTRIES:
        return False
    is_ready = objective.coordinates.offset <= NEAR32 or objective.is_on_device
    least = _FLOAT32_WIDTH if is_ready else _UNCENTRED_WIDTH
    return objective.width > least + 4 * objective.family.n_scores


def _at_once(
    objective: Objective, factor: Cholesky, point: Point, gram_error: float
) -> Solution:
    """Take one Newton step, and bound its error by the condition of the Gram matrix."""
    theta = point.theta - factor.solve(point.gradient)
    parameters = objective.to_user(theta)
    size = _size_of_fit(objective, theta) + _size_of_residuals(objective, point)
    errors = gram_error * size[:, None] / factor.smallest_eigenvalue()
    error = _relative(objective, errors, parameters)
    status = Status.CONVERGED if error <= _allowed(objective) else Status.STALLED
    return Solution(parameters, Convergence(status, 1, "rounding error bound", error))


def _refine(
    objective: Objective, factor: Cholesky, point: Point, gram_error: float
) -> Solution:
    """Take Newton steps until the error left is negligible or stops shrinking."""
    eigenvalue, diagonal = factor.smallest_eigenvalue(), point.hessian.diagonal()
    step = factor.solve(point.gradient)
    theta, decrement = point.theta - step, np.vdot(step, point.gradient)
    for steps in range(2, _MAX_STEPS):
        progress.report(f"refining, step {steps}")
        point = objective.evaluate(theta)
        step = factor.solve(point.gradient)
        theta = theta - step
        previous, decrement = decrement, np.vdot(step, point.gradient)
        rate = math.sqrt(decrement / previous) if previous > decrement > 0 else 1.0
        share_left = min(max(10 * rate, gram_error / eigenvalue), 1)
        error = objective.relative_size(step, theta) * share_left
        if error <= _allowed(objective) or rate > 0.3:
            break

    # What float64 gradients cannot see: the fit's rounding times the condition
    # number, and the residuals' rounding times its square.
    parameters = objective.to_user(theta)
    if objective.basis is not None:
        return _refine_precisely(objective, factor, parameters, steps)
    residuals = _size_of_residuals(objective, point) / objective.n_rows**0.5
    unseen = _size_of_fit(objective, theta) + residuals / eigenvalue**0.5
    # A column whose ridge is a larger share of its curvature is that much steadier.
    shares = (objective.ridge / diagonal)[: objective.coordinates.n_columns]
    unseen = _EPSILON * unseen[:, None] / np.sqrt(np.fmax(shares, eigenvalue))
    if error + _relative(objective, unseen, parameters) <= _allowed(objective):
        convergence = Convergence(Status.CONVERGED, steps, RESIDUAL, error)
        return Solution(parameters, convergence)
    return _refine_precisely(objective, factor, parameters, steps)


def _refine_precisely(
    objective: Objective, factor: Cholesky, parameters: Parameters, taken: int
) -> Solution:
    """Go on with compensated gradients, in the user's units."""
    total, decrement = Compensated(np.column_stack(parameters)), math.inf
    for steps in range(taken + 1, taken + _MAX_STEPS):
        progress.report(f"refining with compensated sums, step {steps}")
        gradient = precise_gradient(objective, parameters, total.low)
        step = factor.solve(gradient)
        change = objective.to_user(step)
        total = (total + Compensated(-np.column_stack(change))).normalised()
        parameters = Parameters(total.high[:, :-1], total.high[:, -1])
        error = objective.coordinates.relative_size(change, parameters)
        previous, decrement = decrement, float(np.vdot(step, gradient))
        if not (error > _allowed(objective) and decrement < previous):
            break
    if not math.isfinite(error):
        raise FloatingPointError
    status = Status.CONVERGED if error <= ALLOWED else Status.STALLED
    return Solution(parameters, Convergence(status, steps, RESIDUAL, error))


def _allowed(objective: Objective) -> float:
    few = objective.n_stored <= _FEW_ENTRIES and not objective.penalty.l2
    return _EVERY_DIGIT if few else TOLERANCE


def _size_of_fit(objective: Objective, theta: Array) -> Array:
    return np.abs(theta) @ objective.units


def _size_of_residuals(objective: Objective, point: Point) -> float:
    return math.sqrt(2 * abs(point.value) / objective.total_weight)


def _relative(objective: Objective, errors: Array, parameters: Parameters) -> float:
    """Return the worst relative error, if each column's effect is off by `errors`."""
    coordinates = objective.coordinates
    coef = errors * (coordinates.varying / coordinates.spread)
    intercept = errors.max(1) + coef @ np.abs(coordinates.centre)
    intercept *= coordinates.has_intercept
    return coordinates.relative_size(Parameters(coef, intercept), parameters)
