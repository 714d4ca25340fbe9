"""Least squares with more columns than rows, solved for one number to a row.

The optimum is `duals @ X`, where (X @ X.T + alpha / weights) @ duals + intercept = y,
and the duals add up to zero if there is an intercept. With A that matrix and r what is
left of y, the coefficients are within sqrt(r @ inv(A) @ r) of the optimum.

Each method returns None where that bound is not met, for a more careful one to try.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from snapline import progress
from snapline.arrays import Array, Matrix
from snapline.data import MemorySource, storage
from snapline.objective import Objective, Parameters
from snapline.objective.columns import Columns
from snapline.solvers.conditioning.cholesky import Cholesky, for_targets
from snapline.solvers.conjugate_steps import conjugate_steps, row_dots
from snapline.solvers.solution import ALLOWED, RESIDUAL, Convergence, Solution, Status

_EPSILON, _PRODUCT_ERROR = 2.2e-16, 4e-15
_FEW_TARGETS = 8
_MAX_ROUNDS, _MAX_STEPS = 6, 600
# Inner products in float32 need more passes, which only so many rows repay.
_FLOAT32_ROWS = 400
# The least eigenvalue that is clear of rounding; without a penalty, of repeated rows.
_WEAKEST32, _WEAKEST64, _WEAKEST_UNPENALISED = 1e-4, 1e-10, 1e-6
_NEAR = 3
# The preconditioner copies at most so many columns, and so many of their entries.
_FREQUENT, _COPIED_ENTRIES = 400, 2**20
_STANDS_OUT = 3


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
    problem = _Dual(objective, columns.y, columns.weights)
    matrix = columns.products(None, dtype)
    largest = matrix.diagonal().max()
    if not 1e-20 < largest < 1e30:  # squares may have left the range of float32
        return None
    if problem.has_intercept:  # centring may have emptied the constant direction
        matrix += matrix.trace() / matrix.size
    np.einsum("ii->i", matrix)[...] += problem.ridge
    factor = for_targets(matrix, problem.ridge, objective.strengths)
    if factor.weakest() < weakest:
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
    if dtype is np.float64 and len(step) > _FEW_TARGETS:  # try to spare the residuals
        coef, means = np.split(columns.combine(np.vstack([step, problem.shares])), [-1])
        found = Parameters(coef, problem.mean - coef @ (means[0] + columns.centre))
        sizes = factor.diagonal
        growth = np.sqrt(sizes.sum() * sizes.max() / sizes.min() / factor.weakest())
        bound = _PRODUCT_ERROR * growth * np.linalg.norm(step, axis=1)
        if (rounding := problem.error(bound, step, found, columns.centre)) <= ALLOWED:
            evidence = "rounding error bound", rounding
            return Solution(found, Convergence(Status.CONVERGED, 1, *evidence))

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


def by_sparse_products(objective: Objective) -> Solution | None:
    """Find the duals of a sparse ridge by conjugate gradients."""
    source = objective.source
    if not (type(source) is MemorySource and objective.coordinates.is_centred):
        return None
    X, transposed = source.X, source.X.T
    problem = _Dual(objective, source.y, source.weights)
    if (built := _preconditioner(X, problem)) is None:
        return None
    precondition, least_share = built

    def multiply(duals: Array) -> Array:
        bent = (X @ (transposed @ duals.T)).T + problem.slack * duals
        return bent - (bent @ problem.shares)[:, None]

    def judge(duals: Array) -> tuple[Parameters, float]:
        coef = (transposed @ duals.T).T
        left, intercept = problem.residuals(duals, storage.times(coef, X))
        bound = np.sqrt(np.abs(np.vecdot(left, precondition(left))) / least_share)
        found = Parameters(coef, intercept)
        return found, problem.error(bound, duals, found, 0.0)

    shrink, error = 1e-12, np.inf
    estimates = conjugate_steps(multiply, precondition, problem.y, _MAX_STEPS, row_dots)
    for duals, steps, _, left, _ in estimates:
        progress.report(f"conjugate gradients, step {steps}")
        if (shrunk := left.max()) > shrink:
            continue
        before, (found, error) = error, judge(duals)
        if error <= ALLOWED:
            convergence = Convergence(Status.CONVERGED, steps, RESIDUAL, error)
            return Solution(found, convergence)
        if not error < 0.9 * before:
            break
        shrink = shrunk * (0.7 * ALLOWED / error) ** 2
    return None


def _preconditioner(
    X: Matrix, problem: "_Dual"
) -> tuple[Callable[[Array], Array], float] | None:
    """Return the inverse of M, and the largest share of M that A is known to exceed.

    The few frequent columns make all the large eigenvalues. M has those exactly, by
    Woodbury's identity, and the diagonal of the rest. The intercept is one more
    column, with no penalty, so every step adds up to zero.
    """
    n_rows, n_columns = X.shape
    ones, sizes, counts = np.ones(n_columns), np.zeros(n_columns), np.zeros(n_columns)
    block_rows = storage.BLOCK_ENTRIES * n_rows // (X.nnz + 1) + 1
    lengths = np.empty(n_rows)
    for start in range(0, n_rows, block_rows):
        block = storage.slice_rows(X, start, min(start + block_rows, n_rows))
        block.data = block.data**2
        sizes += np.bincount(block.indices, block.data, n_columns)
        counts += np.bincount(block.indices, None, n_columns)
        lengths[start : start + block_rows] = block @ ones
    count = min(_FREQUENT, int(0.6 * X.nnz**0.5), n_rows // 2) + 1
    largest = np.argpartition(-sizes, count)[:count]
    largest = largest[np.argsort(-sizes[largest])]
    # A column is worth taking if it stands well above the diagonal that would be left.
    typical = (sizes.sum() - sizes[largest].sum()) / n_rows + problem.ridge.mean()
    largest = largest[: 1 + (sizes[largest[1:]] > _STANDS_OUT * typical).sum()]
    frequent = X[:, largest[counts[largest].cumsum() <= _COPIED_ENTRIES]]
    rest = lengths - frequent**2 @ ones[: frequent.shape[1]]
    inverse = 1 / (np.maximum(rest, 1e-8 * lengths) + problem.ridge)

    ridge = np.ones(frequent.shape[1] + problem.has_intercept)
    if problem.has_intercept:
        constant = sparse.csr_array(np.ones((n_rows, 1)))
        frequent, ridge[-1] = sparse.hstack([frequent, constant], "csr"), 0
    core = np.diag(ridge)
    for start in range(0, n_rows, block_rows := storage.BLOCK_ENTRIES // count):
        stop = min(start + block_rows, n_rows)
        core += storage.gram(
            storage.slice_rows(frequent, start, stop), inverse[start:stop]
        )
    if not core.size or (factor := Cholesky(core)).weakest() < _WEAKEST64:
        return None
    transposed = frequent.T.tocsr()
    frequent = transposed.T  # by columns, its products run along long rows

    def precondition(residuals: Array) -> Array:
        along = factor.solve((transposed @ (residuals * inverse).T).T)
        return (residuals - (frequent @ along.T).T) * inverse

    return precondition, float((problem.ridge * inverse).min())


class _Dual:
    """What both methods need: the centred targets, residuals, and an error bound."""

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
