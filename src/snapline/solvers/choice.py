"""Choose the solver that reaches the optimum, and run it.

| Objective                                   | Solver                               |
|---------------------------------------------|--------------------------------------|
| The pinball loss, which has no curvature    | Interior point, on a band of rows    |
| An L1 term, or positive coefficients        | Proximal Newton                      |
| Smooth, and not quadratic                   | Newton                               |
| Quadratic, with more columns than rows      | Least squares, by the duals          |
| Quadratic, and a Gram matrix is affordable  | Least squares, by normal equations   |
| Quadratic, otherwise                        | Least squares, by conjugate gradients|

A smooth problem is first made square if it is dense and wide, and is whitened if its
columns prove nearly dependent. A family's ancillary parameters are estimated around
any of these, by their profile.
"""

from functools import partial
from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Parameters
from snapline.objective.objective import MAX_WIDTH
from snapline.penalties import Penalty
from snapline.solvers.conditioning.check import checked
from snapline.solvers.conditioning.cholesky import IllConditioned
from snapline.solvers.conditioning.row_space import to_row_space
from snapline.solvers.conditioning.whitening import whiten
from snapline.solvers.least_squares.dual import by_duals
from snapline.solvers.least_squares.iterative import by_conjugate_gradients
from snapline.solvers.least_squares.normal_equations import by_normal_equations
from snapline.solvers.newton.minimise import minimise_smooth
from snapline.solvers.profile import profiled
from snapline.solvers.proximal.path import l1_path
from snapline.solvers.proximal.positive import refitted
from snapline.solvers.quantile.bands import by_bands
from snapline.solvers.quantile.working_set import by_working_set
from snapline.solvers.solution import (
    GAP,
    Convergence,
    Solution,
    Status,
    join_targets,
    widened,
)

# With fewer columns than this, a wide problem is quick enough as it is.
WIDE = 100
# A dense copy of this size costs less than conjugate gradients that crawl.
_DENSE_ENTRIES = 2**22


@np.errstate(all="ignore")
def solve(
    objective: Objective,
    start: Parameters | None = None,
    gap: float = GAP,
    lender: Any = None,
) -> Solution:
    """Return the optimum; of several, the one with the shortest coefficients.

    Under an L1 penalty, columns that repeat each other may share their weight in any
    way. `start` only saves time, as does the `lender`: the `preconditioner` of a like
    fit. `gap` applies to very large classifiers, and a looser one than usual to
    ancillary parameters too.
    """
    if not objective.family.has_ancillary:
        return _solve(objective, start, gap, lender)
    with objective.threads():
        at_fixed = partial(_solve, gap=gap, lender=lender)
        stop = gap if gap > GAP else stopping_gap(objective, gap)
        return profiled(objective, at_fixed, start, stop)


def _solve(
    objective: Objective,
    start: Parameters | None = None,
    gap: float = GAP,
    lender: Any = None,
    rough: float | None = None,
) -> Solution:
    """Solve at a fixed family. Any fit may stop at a `rough` gap."""
    if (used := columns_in_use(objective)) is not None:
        start = start and start._replace(coef=start.coef[:, used])
        found = _solve(objective.select(used), start, gap, None, rough)
        return widened(found, used, objective.n_columns)
    with objective.threads():
        free = unpenalised_part(objective)
        if free and free.convergence.status is Status.SEPARATED:
            return free
        stop = rough or stopping_gap(objective, gap)
        if objective.penalty.is_smooth:
            found = _solve_smooth(objective, start, stop, lender)
        else:
            found = _solve_non_smooth(objective, start, stop)
    return found._replace(redundant=free.redundant) if free else found


def columns_in_use(objective: Objective) -> Array | None:
    """Return the sparse columns that are not empty, if that is a small share of them.

    Under a penalty the others have coefficients of zero.
    """
    is_thin = objective.is_sparse and objective.n_stored < 10 * objective.n_columns
    if not (is_thin and objective.penalty.is_bounding and objective.n_columns > WIDE):
        return None
    used = objective.used_columns()
    return used if 4 * len(used) < 3 * objective.n_columns else None


def stopping_gap(objective: Objective, gap: float) -> float | None:
    """Return the gap if it applies. It is no evidence where no optimum may exist."""
    is_large = objective.family.may_stop_at_gap and objective.has_many_coefficients
    return gap if is_large and objective.penalty.is_bounding else None


def unpenalised_part(objective: Objective) -> Solution | None:
    """Fit the columns that a penalty leaves free, which alone can lack an optimum."""
    if objective.penalty.is_uniform:
        return None
    free = np.flatnonzero(objective.penalty.weights(objective.n_columns) == 0)
    if not free.size:
        return None
    unpenalised = Penalty(positive=objective.penalty.positive)
    part = objective.select(free).replace(penalty=unpenalised)
    return widened(_solve(part), free, objective.n_columns)


def _solve_non_smooth(
    objective: Objective, start: Parameters | None, gap: float | None
) -> Solution:
    """An L1 term gives each of several targets zeros of its own."""
    if not objective.family.is_smooth:
        return by_working_set(objective)
    if objective.family.is_quadratic and objective.n_scores > 1:
        each = []
        for k in range(objective.n_scores):
            first = start and Parameters(start.coef[[k]], start.intercept[[k]])
            each.append(_solve_non_smooth(objective.for_targets([k]), first, gap))
        return join_targets(each)
    found = l1_path(objective, [objective.penalty], start, gap)[0]
    if not objective.penalty.l1 and not (objective.penalty.l2 and found.converged):
        found = refitted(objective, found, _solve)
    return _with_constants(objective, found)


def _solve_smooth(
    objective: Objective, start: Parameters | None, gap: float | None, lender: Any
) -> Solution:
    n_rows, n_columns, l2 = objective.n_rows, objective.n_columns, objective.penalty.l2
    is_wide = n_columns > max(n_rows, WIDE) and objective.penalty.is_uniform
    if is_wide and not objective.is_sparse and n_rows <= MAX_WIDTH:
        return _by_rows(objective, gap)
    if is_wide and objective.is_sparse and objective.family.is_quadratic and l2:
        if objective.is_held and (found := by_duals(objective)):
            return found
        if n_rows * n_columns <= _DENSE_ENTRIES and not objective.fits_in_a_matrix:
            return _by_rows(objective.densified().remeasured(), gap)
    found = _by_columns(objective, start, gap, lender)
    if l2 or not objective.fits_in_a_matrix:
        return found
    return found._replace(rank=n_columns - len(found.redundant))


def _by_rows(objective: Objective, gap: float | None) -> Solution:
    """Solve a dense problem with more columns than rows, in the span of its rows."""
    rank: int | None = objective.n_rows - objective.coordinates.has_intercept
    if not (objective.family.is_quadratic and (found := by_duals(objective))):
        square, restore = to_row_space(objective)
        found = _solve(square, None, gap or GAP)
        found, rank = Solution(restore(found.parameters), found.convergence), found.rank
    if objective.penalty.l2:
        return found
    return found._replace(redundant=(tuple(range(objective.n_columns)),), rank=rank)


def _by_columns(
    objective: Objective, start: Parameters | None, gap: float | None, lender: Any
) -> Solution:
    """Solve as the columns stand or, where they are nearly dependent, whitened."""
    try:
        return _with_constants(objective, _minimise(objective, start, gap, lender))
    except IllConditioned:
        basis, redundant = whiten(objective)
    whitened = objective.replace(basis=basis)
    if not basis.size:  # every column is zero, and there is no intercept
        nothing = Convergence(Status.CONVERGED, 0, "Newton decrement", 0.0)
        return Solution(whitened.to_user(whitened.start()), nothing, redundant)
    found = _minimise(whitened, None, gap, None)._replace(redundant=redundant)
    # Least squares has corrected its rounding, and a gap promises no digits.
    if objective.family.is_smooth and not (objective.family.is_quadratic or gap):
        everything = np.ones((objective.n_scores, objective.width), bool)
        found = checked(whitened, found, everything)
    return found._replace(preconditioner=None)


def _with_constants(objective: Objective, solution: Solution) -> Solution:
    """Count the constant columns as redundant, unless a penalty settles them."""
    if objective.coordinates.factor is None or objective.penalty.is_bounding:
        return solution
    constant = np.flatnonzero(objective.coordinates.factor == 0)
    groups = {*solution.redundant, *((j,) for j in constant.tolist())}
    return solution._replace(redundant=tuple(sorted(groups)))


def _minimise(
    objective: Objective, start: Parameters | None, gap: float | None, lender: Any
) -> Solution:
    if not objective.family.is_smooth:
        return by_bands(objective).solution
    if not objective.family.is_quadratic:
        return minimise_smooth(objective, start, gap, lender)
    if objective.fits_in_a_matrix:
        return by_normal_equations(objective)
    return by_conjugate_gradients(objective, start)
