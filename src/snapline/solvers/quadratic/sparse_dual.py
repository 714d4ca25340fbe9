"""Ridge on sparse rows that the columns outnumber, by products with X @ X.T alone."""

import numpy as np
from scipy import linalg, sparse

from snapline import progress
from snapline.arrays import Array
from snapline.data import MemorySource, Rows, storage
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty
from snapline.solvers.conditioning.cholesky import Cholesky
from snapline.solvers.conjugate_steps import Operator, conjugate_steps, row_dots
from snapline.solvers.quadratic.conjugate_gradient import descend
from snapline.solvers.quadratic.dual import Dual
from snapline.solvers.solution import ALLOWED, RESIDUAL, Convergence, Solution, Status

_MAX_STEPS, _WEAKEST = 600, 1e-10
# The share of a squared residual below which only rounding is left.
_ROUNDING = 1e-28
# The preconditioner copies at most so many columns, and so many of their entries.
_FREQUENT, _COPIED_ENTRIES = 400, 2**20
_STANDS_OUT = 3
# A shared space keeps a vector of so many rows for each of so many steps: 32 MB.
_SHARED_ROWS, _SHARED_STEPS = 10_000, 400
# Where the rows' squared lengths differ by more, a preconditioner saves more steps.
_ALIKE = 10


def by_sparse_products(objective: Objective) -> Solution | None:
    """Find the duals by preconditioned conjugate gradients."""
    if not (source := _stored_rows(objective)):
        return None
    problem = _SparseDual(objective, source)
    if (built := _preconditioner(source, problem)) is None:
        return None
    precondition, least_share = built

    def multiply(duals: Array) -> Array:
        return problem.centred(problem.times(duals) + problem.slack * duals)

    def by_penalty(residuals: Array) -> Array:
        return precondition(residuals) / least_share

    def by_solving(residuals: Array) -> Array:
        step, steps, _ = descend(multiply, precondition, residuals, 1e-8, _MAX_STEPS)
        return step if steps < _MAX_STEPS else step * np.inf

    shrink = 1e-12
    estimates = conjugate_steps(multiply, precondition, problem.y, _MAX_STEPS, row_dots)
    for duals, steps, _, left, _ in estimates:
        progress.report(f"conjugate gradients, step {steps}")
        if (shrunk := left.max()) > shrink:
            continue
        found = problem.judge(duals, steps, by_penalty)
        if shrunk <= _ROUNDING and not found.converged:  # too faint to prove more
            found = problem.judge(duals, steps, by_solving)
        if found.converged or shrunk <= _ROUNDING:
            return found if found.converged else None
        wanted = shrunk * (0.7 * ALLOWED / found.convergence.evidence) ** 2
        shrink = max(_ROUNDING, wanted)
    return None


def by_shared_space(
    objective: Objective, penalties: list[Penalty]
) -> dict[Penalty, Solution]:
    """Return the optima that one run of Lanczos's method proves.

    A penalty shifts the eigenvalues and leaves the Krylov space as it is. That bars a
    preconditioner, but a basis that is kept orthogonal meets a large eigenvalue once.
    """
    source = _stored_rows(objective)
    if not source or source.n_rows > _SHARED_ROWS or objective.loss.n_scores > 1:
        return {}
    problem = _SparseDual(objective.replace(penalty=Penalty(1.0)), source)
    roots = problem.ridge**-0.5
    short, long = np.quantile(_squares(source)[0] * roots**2, [0.01, 0.9])
    penalties = [p for p in penalties if long + p.l2 < _ALIKE * (short + p.l2)]
    size = linalg.norm(start := problem.y[0] * roots, check_finite=False)
    if len(penalties) < 2 or not size:
        return {}

    alphas, left, pivots = np.array([p.l2 for p in penalties]), 1.0, np.inf
    basis, band = np.empty((_SHARED_STEPS + 2, len(roots))), [(0.0, 0.0)]
    basis[:2] = problem.shares**0.5, start / size  # the intercept's direction is first
    for steps in range(1, _SHARED_STEPS + 1):
        progress.report(f"Lanczos, step {steps}")
        last, beside = basis[steps], band[-1][1]
        bent = problem.centred(problem.times(last[None] * roots))[0] * roots
        bent -= (own := bent @ last) * last + beside * basis[steps - 1]
        bent -= basis[: steps + 1] @ bent @ basis[: steps + 1]
        band.append((own, length := np.sqrt(bent @ bent)))
        pivots = own + alphas - beside**2 / pivots
        left = left * length / pivots  # each penalty's residual, as a share of y
        if not np.max(left) > 10 * _ROUNDING**0.5:
            break
        basis[steps + 1] = bent / length

    found, (diagonal, beside) = {}, np.transpose(band[1:])
    if not np.isfinite(band).all():
        return {}
    values, vectors = linalg.eigh_tridiagonal(diagonal, beside[:-1])
    mixes = vectors[0] / (values + alphas[:, None]) @ vectors.T
    for penalty, duals in zip(penalties, mixes @ basis[1 : steps + 1], strict=True):
        problem = _SparseDual(objective.replace(penalty=penalty), source)
        found[penalty] = problem.judge(duals[None] * roots * size, steps)
    return {penalty: fit for penalty, fit in found.items() if fit.converged}


def _stored_rows(objective: Objective) -> MemorySource | None:
    """Return the source, if it is sparse, wide and in memory, and needs no centring."""
    source = objective.source
    is_wide = source.is_sparse and source.n_columns > source.n_rows
    is_plain = is_wide and objective.coordinates.is_centred
    return source if type(source) is MemorySource and is_plain else None


class _SparseDual(Dual):
    def __init__(self, objective: Objective, source: MemorySource) -> None:
        super().__init__(objective, source.y, source.weights)
        self.X, self.transposed = source.X, source.X.T

    def times(self, duals: Array) -> Array:
        return (self.X @ (self.transposed @ duals.T)).T

    def centred(self, values: Array) -> Array:
        return values - (values @ self.shares)[:, None]

    def judge(
        self, duals: Array, steps: int, above: Operator | None = None
    ) -> Solution:
        """Bound the error, by a matrix `above` the inverse of A, or by the penalty.

        A residual r moves the coefficients by |r| / sqrt(4 * alpha) at the most.
        """
        coef = (self.transposed @ duals.T).T
        left, intercept = self.residuals(duals, storage.times(coef, self.X))
        unit = np.abs(left).max(1) + 1e-300  # keeps squares within range
        left /= unit[:, None]
        squares = np.vecdot(left, above(left) if above else left / self.slack / 4)
        found = Parameters(coef, intercept)
        error = self.error(np.sqrt(np.abs(squares)) * unit, duals, found, 0.0)
        status = Status.CONVERGED if error <= ALLOWED else Status.STALLED
        return Solution(found, Convergence(status, steps, RESIDUAL, error))


def _squares(source: MemorySource) -> tuple[Array, Array, Array]:
    """Return the rows' and the columns' sums of squares, and the columns' counts."""
    ones = np.ones(source.n_columns)

    def visit(rows: Rows) -> tuple[list[Array], Array, Array]:
        X = storage.slice_rows(rows.X, 0, len(rows.y))
        X.data = X.data**2
        counts = np.bincount(X.indices, None, len(ones))
        return [X @ ones], np.bincount(X.indices, X.data, len(ones)), counts

    block_rows = storage.BLOCK_ENTRIES * source.n_rows // (source.n_stored + 1) + 1
    lengths, sizes, counts = source.reduce(visit, block_rows)
    return np.concatenate(lengths), sizes, counts


def _preconditioner(
    source: MemorySource, problem: Dual
) -> tuple[Operator, float] | None:
    """Return the inverse of M, and the largest share of M that A is known to exceed.

    The few frequent columns make all the large eigenvalues. M has those exactly, by
    Woodbury's identity, and the diagonal of the rest. The intercept is one more
    column, with no penalty, so every step adds up to zero.
    """
    X, n_rows = source.X, source.n_rows
    lengths, sizes, counts = _squares(source)
    count = min(_FREQUENT, int(0.6 * X.nnz**0.5), n_rows // 2) + 1
    largest = np.argpartition(-sizes, count)[:count]
    largest = largest[np.argsort(-sizes[largest])]
    # A column is worth taking if it stands well above the diagonal that would be left.
    typical = (sizes.sum() - sizes[largest].sum()) / n_rows + problem.ridge.mean()
    largest = largest[: 1 + (sizes[largest[1:]] > _STANDS_OUT * typical).sum()]
    frequent = X[:, largest[counts[largest].cumsum() <= _COPIED_ENTRIES]]
    rest = lengths - frequent**2 @ np.ones(frequent.shape[1])
    inverse = 1 / (np.maximum(rest, 1e-8 * lengths) + problem.ridge)

    ridge = np.ones(frequent.shape[1] + problem.has_intercept)
    if problem.has_intercept:
        constant = sparse.csr_array(np.ones((n_rows, 1)))
        frequent, ridge[-1] = sparse.hstack([frequent, constant], "csr"), 0
    core = np.diag(ridge) + MemorySource(frequent, source.y, inverse).reduce(
        lambda rows: storage.gram(rows.X, rows.weights), storage.BLOCK_ENTRIES // count
    )
    if not core.size or (factor := Cholesky(core)).weakest() < _WEAKEST:
        return None
    transposed = frequent.T.tocsr()
    frequent = transposed.T  # by columns, its products run along long rows

    def precondition(residuals: Array) -> Array:
        along = factor.solve((transposed @ (residuals * inverse).T).T)
        return (residuals - (frequent @ along.T).T) * inverse

    return precondition, float((problem.ridge * inverse).min())
