"""Least squares by iterative refinement.

An approximate Hessian only steers. Exact gradients correct its errors, and the size
of the last correction is the evidence that the optimum was reached.
"""

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.objective import Objective, Parameters, Point
from snapline.objective.compensated import precise_gradient
from snapline.solvers.cholesky import Cholesky, require_conditioned
from snapline.solvers.solution import TOLERANCE, Convergence, Solution, Status

_MEASURE = "refinement residual"
_MAX_STEPS = 12
_FLOAT32_ERROR, _FLOAT64_ERROR = 3e-7, 2.2e-16
# Below this many multiplications, a float32 Gram matrix saves nothing.
_FLOAT32_WORK = 5e7
# On so few numbers, an unpenalised fit can afford every digit.
_FEW_ENTRIES, _EVERY_DIGIT = 2000, 1e-13


def least_squares(objective: Objective) -> Solution:
    """Minimise a quadratic objective, in no more precision than it needs."""
    start = objective.start()
    work = objective.source.n_stored * objective.width
    if work > _FLOAT32_WORK and objective.basis is None:
        point = objective.expand(start, np.float32)
        factor = Cholesky(point.hessian)
        if (weakest := factor.weakest()) > 30 * _FLOAT32_ERROR:
            solution, point = _refine(
                objective, factor, point, _FLOAT32_ERROR / weakest
            )
            if solution.converged:
                return _polished(objective, factor, point, solution)

    point = objective.expand(start)
    factor = Cholesky(point.hessian)
    require_conditioned(objective, factor)
    solution, point = _refine(objective, factor, point, 0.0)
    return _polished(objective, factor, point, solution)


def _refine(
    objective: Objective, factor: Cholesky, point: Point, least_rate: float
) -> tuple[Solution, Point]:
    """Take Newton steps until the error left is negligible or stops shrinking."""
    step = factor.solve(point.gradient)
    theta, decrement = point.theta - step, np.vdot(step, point.gradient)
    status = Status.STALLED
    for steps in range(2, _MAX_STEPS):
        progress.report(f"refining, step {steps}")
        point = objective.evaluate(theta)
        step = factor.solve(point.gradient)
        theta = theta - step
        previous, decrement = decrement, np.vdot(step, point.gradient)
        rate = np.sqrt(decrement / previous) if previous > decrement > 0 else 1.0
        error = objective.relative_size(step, theta) * min(
            10 * max(rate, least_rate), 1
        )
        if error <= TOLERANCE:
            status = Status.CONVERGED
        if error <= TOLERANCE or rate > 0.3:
            break
    convergence = Convergence(status, steps, _MEASURE, float(error))
    return Solution(objective.to_user(theta), convergence), point


def _polished(
    objective: Objective, factor: Cholesky, point: Point, solution: Solution
) -> Solution:
    """Go on with compensated gradients, if rounding in plain ones could matter."""
    few = objective.source.n_stored <= _FEW_ENTRIES and not objective.penalty.l2
    allowed = _EVERY_DIGIT if few else TOLERANCE
    parameters, coordinates = solution.parameters, objective.coordinates
    if solution.converged and objective.basis is None:
        rounding = _rounding_error(objective, factor, point)
        if coordinates.relative_size(rounding, parameters) <= allowed:
            return solution

    error = np.inf
    for steps in range(1, _MAX_STEPS):
        progress.report(f"refining with compensated sums, step {steps}")
        step = objective.to_user(factor.solve(precise_gradient(objective, parameters)))
        parameters = Parameters(*map(np.subtract, parameters, step))
        previous, error = error, coordinates.relative_size(step, parameters)
        if not 1e3 * _FLOAT64_ERROR < error < previous / 2:
            break
    status = Status.CONVERGED if error <= 10 * TOLERANCE else Status.STALLED
    steps += solution.convergence.iterations
    return Solution(parameters, Convergence(status, steps, _MEASURE, float(error)))


def _rounding_error(objective: Objective, factor: Cholesky, point: Point) -> Parameters:
    """Estimate the error that float64 gradients leave in each parameter.

    It is eps * (size of the fit * condition + size of the residuals * condition**2).
    """
    coordinates, source = objective.coordinates, objective.source
    weakest = factor.weakest()
    fit: Array = np.abs(point.theta) @ objective.units
    residuals = np.sqrt(2 * point.value / source.total_weight / source.n_rows)
    error = _FLOAT64_ERROR * (fit / np.sqrt(weakest) + residuals / weakest)
    coef = error[:, None] * (coordinates.varying / coordinates.spread)
    return Parameters(coef, error + coef @ np.abs(coordinates.centre))
