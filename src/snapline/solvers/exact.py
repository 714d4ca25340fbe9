"""The default solver: choose a method that reaches the optimum, and run it."""

from collections.abc import Callable

import numpy as np

from snapline.data import MemorySource, Source
from snapline.losses import Loss
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty
from snapline.solvers.conditioning.cholesky import IllConditioned
from snapline.solvers.conditioning.row_space import to_row_space
from snapline.solvers.conditioning.whitening import whiten
from snapline.solvers.kinked.plain.choice import solve_plainly
from snapline.solvers.kinked.targets import solve_each_target
from snapline.solvers.quadratic import dual
from snapline.solvers.quadratic.conjugate_gradient import (
    affordable_steps,
    conjugate_gradient,
)
from snapline.solvers.quadratic.least_squares import least_squares
from snapline.solvers.quadratic.probing import by_probing
from snapline.solvers.quadratic.sparse_dual import by_sparse_products
from snapline.solvers.smooth.curvature import MAX_WIDTH, fits_in_a_matrix
from snapline.solvers.smooth.minimise import minimise_smooth
from snapline.solvers.solution import GAP, Convergence, Solution, Status

# With fewer columns than this, a wide problem is quick enough as it is.
_WIDE = 100
# A dense copy of this size costs less than conjugate gradients that crawl.
_DENSE_ENTRIES = 2**22
# Conjugate gradients seldom prove six digits in fewer steps.
_FEW_STEPS = 22


@np.errstate(all="ignore")
def solve(
    objective: Objective, start: Parameters | None = None, gap: float = GAP
) -> Solution:
    """Return the optimum; of several, the one with the shortest coefficients.

    With an L1 penalty, columns that repeat each other may share their weight in any
    way. `start` only saves time. `gap` applies to classifiers with many coefficients.
    """
    with objective.threads():
        return _solve(objective, start, gap)


def solve_rows(
    source: Source,
    loss: Loss,
    penalty: Penalty,
    has_intercept: bool,
    start: Parameters | None,
    gap: float,
    method: Callable[[Objective, Parameters | None, float], Solution],
) -> tuple[Solution, Objective | None]:
    """Return the optimum, and the objective if `method` was needed to find it."""
    found: Solution | Parameters | None = start
    if not penalty.is_smooth:  # most such fits end sooner than an objective is set up
        found = solve_plainly(source, loss, penalty, has_intercept, start, gap)
    if isinstance(found, Solution):
        return found, None
    objective = Objective(source, loss, penalty, has_intercept)
    return method(objective, found, gap), objective


def _solve(objective: Objective, start: Parameters | None, gap: float) -> Solution:
    if not objective.penalty.is_smooth:
        return solve_each_target(objective, start, gap, solve)
    source, is_quadratic = objective.source, objective.loss.is_quadratic
    wide = source.n_columns > max(source.n_rows, _WIDE)
    if wide and source.n_rows <= MAX_WIDTH and not source.is_sparse:
        return _by_rows(objective, gap)
    is_sparse_ridge = is_quadratic and source.is_sparse and objective.penalty.l2
    if wide and is_sparse_ridge and (found := by_sparse_products(objective)):
        return found
    is_small = source.n_rows * source.n_columns <= _DENSE_ENTRIES
    if wide and is_sparse_ridge and is_small and not fits_in_a_matrix(objective):
        return _by_rows(_made_dense(objective), gap)
    found = _by_columns(objective, start, gap)
    if objective.penalty.l2 or not fits_in_a_matrix(objective):
        return found
    return found._replace(rank=source.n_columns - len(found.redundant))


def _made_dense(objective: Objective) -> Objective:
    rows = MemorySource.dense_copy(objective.source)
    has_intercept = objective.coordinates.has_intercept
    dense = Objective(rows, objective.loss, objective.penalty, has_intercept)
    return dense.replace(strengths=objective.strengths)


def _by_rows(objective: Objective, gap: float) -> Solution:
    """Solve a dense problem with more columns than rows, in the span of its rows."""
    source, rank = objective.source, None
    if objective.loss.is_quadratic and (found := dual.by_inner_products(objective)):
        rank = source.n_rows - objective.coordinates.has_intercept
    else:
        square, restore = to_row_space(objective)
        found = solve(square, None, gap)
        found, rank = Solution(restore(found.parameters), found.convergence), found.rank
    if objective.penalty.l2:
        return found
    return found._replace(redundant=(tuple(range(source.n_columns)),), rank=rank)


def _by_columns(objective: Objective, start: Parameters | None, gap: float) -> Solution:
    """Solve as the columns stand or, where they are nearly dependent, whitened."""
    try:
        solution = _minimise(objective, start, gap)
        if objective.coordinates.factor is None or objective.penalty.l2:
            return solution
        constant = np.flatnonzero(objective.coordinates.factor == 0)
        groups = {*solution.redundant, *((j,) for j in constant.tolist())}
        return solution._replace(redundant=tuple(sorted(groups)))
    except IllConditioned:
        basis, redundant = whiten(objective)
    whitened = objective.replace(basis=basis)
    if not basis.size:  # every column is zero, and there is no intercept
        nothing = Convergence(Status.CONVERGED, 0, "Newton decrement", 0.0)
        return Solution(whitened.to_user(whitened.start()), nothing, redundant)
    return _minimise(whitened, None, gap)._replace(redundant=redundant)


def _minimise(objective: Objective, start: Parameters | None, gap: float) -> Solution:
    if not objective.loss.is_quadratic:
        return minimise_smooth(objective, start, gap)
    if not objective.penalty.l2 and (found := by_probing(objective)):
        return found
    if not fits_in_a_matrix(objective):
        return conjugate_gradient(objective, start)
    budget = 2 * affordable_steps(objective) // 3  # which is lost if they fall short
    if objective.penalty.l2 and budget >= _FEW_STEPS:
        found = conjugate_gradient(objective, start, budget)
        if found.converged:
            return found
    return least_squares(objective)
