"""Least squares with more columns than rows, solved for one number to a row.

The optimum is `duals @ X`, where (X @ X.T + alpha / weights) @ duals + intercept = y,
and the duals add up to zero if there is an intercept. With A that matrix and r what is
left of y, the coefficients are within sqrt(r @ inv(A) @ r) of the optimum.

Each method returns None where that bound is not met, for a more careful one to try.
"""

import numpy as np
from numpy.typing import DTypeLike

from snapline.arrays import Array
from snapline.objective import Objective, Parameters
from snapline.objective.columns import Columns
from snapline.solvers.conditioning.cholesky import for_targets
from snapline.solvers.solution import ALLOWED, RESIDUAL, Convergence, Solution, Status

_EPSILON, _MAX_ROUNDS = 2.2e-16, 6
# Inner products in float32 need more passes, which only so many rows repay.
_FLOAT32_ROWS = 400
# The least eigenvalue that is clear of rounding; without a penalty, of repeated rows.
_WEAKEST32, _WEAKEST64, _WEAKEST_UNPENALISED = 1e-4, 1e-10, 1e-6
_NEAR = 3


def by_inner_products(objective: Objective) -> Solution | None:
    """Factorise the rows' inner products, and refine the duals."""
    columns = Columns(objective, _NEAR)
    if columns.n_rows > _FLOAT32_ROWS + 20 * objective.loss.n_scores and (
        solution := _refine(objective, columns, np.float32, _WEAKEST32)
    ):
        return solution
    weakest = _WEAKEST64 if objective.penalty.l2 else _WEAKEST_UNPENALISED
    return _refine(objective, columns, np.float64, weakest)


def _refine(
    objective: Objective, columns: Columns, dtype: DTypeLike, weakest: float
) -> Solution | None:
    problem = Dual(objective, columns.y, columns.weights)
    matrix = columns.products(None, dtype)
    largest = matrix.diagonal().max()
    if not 1e-20 < largest < 1e30:  # squares may have left the range of float32
        return None
    if problem.has_intercept:  # centring may have emptied the constant direction
        matrix += matrix.trace() / matrix.size
    np.einsum("ii->i", matrix)[...] += problem.ridge
    factor = for_targets(matrix, problem.ridge, objective.strengths)
    is_ridged = (problem.ridge > weakest * factor.diagonal).all()  # spares an estimate
    if factor.is_singular or not (is_ridged or factor.weakest() >= weakest):
        return None
    constant = factor.solve(np.ones_like(problem.slack))
    constant *= problem.has_intercept / constant.sum(1, keepdims=True)

    def solve(residuals: Array) -> Array:
        step = factor.solve(residuals)
        return step - step.sum(1, keepdims=True) * constant

    def visit(block: Array, at: slice) -> Array:
        coef[:, at] += step @ block.T
        return coef[:, at] @ block

    duals, step, error = 0.0 * problem.y, solve(problem.y), np.inf
    coef = np.zeros((len(step), columns.n_columns))
    for rounds in range(1, _MAX_ROUNDS):
        scores, duals = columns.reduce(visit), duals + step
        residuals, intercept = problem.residuals(duals, scores)
        step = solve(residuals)
        found = Parameters(coef, intercept - coef @ columns.centre)
        bound = np.sqrt(np.abs(np.vecdot(step, residuals)))
        previous, error = error, problem.error(bound, duals, found, columns.centre)
        if error <= ALLOWED:
            convergence = Convergence(Status.CONVERGED, rounds, RESIDUAL, error)
            return Solution(found, convergence)
        if not error < previous / 3:
            break
    return None


class Dual:
    """What every method needs: the centred targets, residuals, and an error bound."""

    def __init__(self, objective: Objective, y: Array, weights: Array | None) -> None:
        self.coordinates = coordinates = objective.coordinates
        self.has_intercept = coordinates.has_intercept
        weights = np.ones(len(y)) if weights is None else weights
        self.ridge, strengths = objective.penalty.l2 / weights, objective.strengths
        self.slack = self.ridge[None] * (1.0 if strengths is None else strengths)
        self.shares = weights * (self.has_intercept / weights.sum())
        self.mean = self.shares @ y
        self.mean += self.shares @ (y - self.mean)  # so that a constant leaves nothing
        self.y = (y - self.mean).T

    def residuals(self, duals: Array, scores: Array) -> tuple[Array, Array]:
        """Return what is left of y, and the intercept that centres it."""
        left = self.y - scores - self.slack * duals
        intercept = left @ self.shares
        return left - intercept[:, None], self.mean + intercept

    def error(
        self, bound: Array, duals: Array, found: Parameters, shift: Array | float
    ) -> float:
        """Return the worst relative error, from a bound on the coefficients' norm.

        No residual shows the rounding of `duals @ X`, where large duals cancel.
        """
        coordinates = self.coordinates
        entry = (np.abs(coordinates.centre - shift) + coordinates.spread).max()
        rounding = 4 * _EPSILON * entry * np.abs(duals).sum(1)
        return coordinates.relative_bound(bound + rounding, found)
