"""Least squares with more columns than rows, solved for one number to a row.

The optimum is `duals @ X`, where (X @ X.T + alpha / weights) @ duals + intercept = y,
and the duals add up to zero if there is an intercept. With A that matrix and r what is
left of y, the coefficients are within sqrt(r @ inv(A) @ r) of the optimum.

Dense rows factorise A, and sparse ones solve with it by conjugate gradients.
"""

import numpy as np
from numpy.typing import DTypeLike

from snapline.arrays import Array
from snapline.objective import Objective, Parameters
from snapline.objective.columns import ColumnBlocks
from snapline.solvers.conditioning.cholesky import Cholesky
from snapline.solvers.conjugate_gradients import Operator, descend
from snapline.solvers.solution import ALLOWED, RESIDUAL, Convergence, Solution, Status

_EPSILON, _MAX_ROUNDS, _MAX_STEPS = 2.2e-16, 6, 600
# Inner products in float32 need more passes, which only so many rows repay.
_FLOAT32_ROWS = 400
# The least eigenvalue that is clear of rounding; without a penalty, of repeated rows.
_SOUND32, _SOUND64, _SOUND_UNPENALISED = 1e-4, 1e-10, 1e-6
_NEAR = 3
# How far the first solve by conjugate gradients, and each later one, shrinks a square.
_FIRST, _LATER = 1e-22, 1e-4


def by_duals(objective: Objective) -> Solution | None:
    """Return None where the bound is not met, for a more careful method to try."""
    dual = _Dual(objective)
    if objective.is_sparse:
        return dual.refine(dual.by_products())
    if objective.n_rows > _FLOAT32_ROWS + 20 * objective.n_scores and (
        solution := dual.refine(dual.by_factor(np.float32, _SOUND32))
    ):
        return solution
    least = _SOUND64 if objective.penalty.l2 else _SOUND_UNPENALISED
    return dual.refine(dual.by_factor(np.float64, least))


class _Dual:
    def __init__(self, objective: Objective) -> None:
        self.columns = columns = ColumnBlocks(objective, _NEAR)
        self.coordinates = objective.coordinates
        self.has_intercept, y = objective.coordinates.has_intercept, columns.y
        weights = np.ones(len(y)) if columns.weights is None else columns.weights
        self.ridge = objective.penalty.l2 / weights
        self.shares = weights * (self.has_intercept / weights.sum())
        self.mean = self.shares @ y
        self.mean += self.shares @ (y - self.mean)  # so that a constant leaves nothing
        self.y = (y - self.mean).T

    def refine(self, solve: Operator | None) -> Solution | None:
        """Correct the duals from their true residuals, until the bound is met."""
        if solve is None:
            return None
        columns, duals, step, error = self.columns, 0.0 * self.y, solve(self.y), np.inf
        coef = np.zeros((len(step), columns.n_columns))
        for rounds in range(1, _MAX_ROUNDS):
            duals = duals + step
            left = self.y - columns.add_rows(coef, step) - self.ridge * duals
            intercept = left @ self.shares
            left -= intercept[:, None]
            step = solve(left)
            found = Parameters(coef, self.mean + intercept - coef @ columns.centre)
            bound = np.sqrt(np.abs(np.vecdot(step, left)))
            previous, error = error, self._error(bound, duals, found)
            if error <= ALLOWED:
                convergence = Convergence(Status.CONVERGED, rounds, RESIDUAL, error)
                return Solution(found, convergence)
            if not error < previous / 3:
                break
        return None

    def by_factor(self, dtype: DTypeLike, least: float) -> Operator | None:
        matrix = self.columns.products(None, dtype)
        if not 1e-20 < matrix.diagonal().max() < 1e30:  # squares may have left float32
            return None
        if self.has_intercept:  # centring may have emptied the constant direction
            matrix += matrix.trace() / matrix.size
        np.einsum("ii->i", matrix)[...] += self.ridge
        factor = Cholesky(matrix)
        is_ridged = (self.ridge > least * factor.diagonal).all()  # spares an estimate
        if factor.is_singular or not (
            is_ridged or factor.smallest_eigenvalue() >= least
        ):
            return None
        return self._adding_to_zero(factor.solve)

    def by_products(self) -> Operator | None:
        """The few frequent columns make all the large eigenvalues.

        The preconditioner has those exactly, by Woodbury's identity, and the diagonal
        of the rest.
        """
        columns = self.columns
        frequent, rest, gram = columns.frequent(self.ridge)
        factor = Cholesky(gram + np.eye(len(gram)))
        if factor.smallest_eigenvalue() < _SOUND64:
            return None
        transposed, inverse = frequent.T, 1 / rest

        def roughly(residuals: Array) -> Array:
            along = factor.solve((transposed @ (residuals * inverse).T).T)
            return (residuals - (frequent @ along.T).T) * inverse

        def multiply(duals: Array) -> Array:
            product = columns.inner_times(duals) + self.ridge * duals
            return product - (product @ self.shares)[:, None]

        precondition = self._adding_to_zero(roughly)

        def solve(residuals: Array) -> Array:
            shrink = _FIRST if residuals is self.y else _LATER

            def of_group(own: Array) -> Array:
                unit = np.abs(own).max(1, keepdims=True) + 1e-300
                step, steps = descend(
                    multiply, precondition, own / unit, shrink, _MAX_STEPS
                )
                return step * (unit if steps < _MAX_STEPS else np.nan)

            return columns.in_groups(of_group, residuals)

        return solve

    def _adding_to_zero(self, solve: Operator) -> Operator:
        """Let the intercept take its part of the residuals."""
        constant = solve(np.ones((1, len(self.ridge))))
        constant *= self.has_intercept / constant.sum()

        def constrained(residuals: Array) -> Array:
            step = solve(residuals)
            return step - step.sum(1, keepdims=True) * constant

        return constrained

    def _error(self, bound: Array, duals: Array, found: Parameters) -> float:
        """Return the worst relative error, from a bound on the coefficients' norm.

        No residual shows the rounding of `duals @ X`, where large duals cancel.
        """
        coordinates = self.coordinates
        entry = np.abs(coordinates.centre - self.columns.centre) + coordinates.spread
        rounding = 4 * _EPSILON * entry.max() * np.abs(duals).sum(1)
        return coordinates.relative_bound(bound + rounding, found)
