"""Solve one problem for many penalties, sharing the work between them."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from snapline.arrays import Array
from snapline.models.selection.held_out import stack, unstack
from snapline.models.selection.spectrum import Spectrum, bands
from snapline.objective import Objective, Parameters
from snapline.objective.objective import MAX_WIDTH
from snapline.penalties import Penalty
from snapline.solvers import Solution, Status, solve
from snapline.solvers.choice import WIDE, columns_in_use, stopping_gap, unpenalised_part
from snapline.solvers.conditioning.row_space import to_row_space
from snapline.solvers.proximal.path import l1_path
from snapline.solvers.solution import GAP, widened

Restore = Callable[[list[Solution]], list[Solution]]


@np.errstate(all="ignore")
def solve_path(
    objective: Objective,
    penalties: Sequence[Penalty],
    gap: float = GAP,
    start: Parameters | None = None,
) -> list[Solution]:
    """Return what `solve` would under each penalty, with the objective's own factors.

    >>> from snapline.data import MemorySource
    >>> from snapline.families import Gaussian
    >>> rows = MemorySource(np.array([[-1.0], [1.0]]), np.array([[-3.0], [3.0]]))
    >>> objective = Objective(rows, Gaussian(), Penalty())
    >>> path = solve_path(objective, [Penalty(4.0), Penalty(1.0), Penalty()])
    >>> [solution.parameters.coef.round(9).item() for solution in path]
    [1.0, 2.0, 3.0]
    """
    found: dict[Penalty, Solution] = {}
    ordered = strongest_first(penalties)
    ridges = [p for p in ordered if p.is_smooth and p.l2]
    lassos = [p for p in ordered if p.l1]
    has_targets = objective.family.is_quadratic and objective.n_scores > 1
    with objective.threads():
        free = unpenalised_part(objective.under(ordered[0]))
        if free and free.convergence.status is Status.SEPARATED:
            return [free] * len(penalties)
        if ridges:
            small, restore = narrowed(objective.under(ridges[0]))
            found |= zip(ridges, restore(_ridge_path(small, ridges, gap)), strict=True)
        is_plain = objective.family.is_smooth and not objective.family.has_ancillary
        if lassos and is_plain and not has_targets:
            small, restore = narrowed(objective.under(lassos[0]))
            first = start if small.n_columns == objective.n_columns else None
            path = l1_path(small, lassos, first, stopping_gap(small, gap))
            found |= zip(lassos, restore(path), strict=True)
        return _follow(objective, penalties, gap, found)


def narrowed(objective: Objective) -> tuple[Objective, Restore]:
    """Return a wide problem as one with fewer columns, and the way back.

    Empty columns go, and dense rows under a ridge are made square. The result has the
    same rows, and serves any subset of them under any penalty of the same kind.
    """
    if (used := columns_in_use(objective)) is not None:
        return objective.select(used), partial(_widen, used, objective.n_columns)
    penalty = objective.penalty
    n_rows, is_ridge = objective.n_rows, penalty.is_smooth and penalty.factors is None
    is_wide = max(n_rows, WIDE) < objective.n_columns and n_rows < MAX_WIDTH
    if objective.is_sparse or not (is_wide and is_ridge):
        return objective, lambda solutions: solutions
    square, lift = to_row_space(objective)

    def restore(solutions: list[Solution]) -> list[Solution]:
        models = unstack(lift(stack([s.parameters for s in solutions])), len(solutions))
        pairs = zip(models, solutions, strict=True)
        return [Solution(own, s.convergence, family=s.family) for own, s in pairs]

    return square, restore


def strongest_first(penalties: Sequence[Penalty]) -> list[Penalty]:
    return sorted(set(penalties), key=lambda p: (p.l1 + p.l2, p.l1), reverse=True)


def _widen(columns: Array, count: int, solutions: list[Solution]) -> list[Solution]:
    return [widened(solution, columns, count) for solution in solutions]


def _ridge_path(
    objective: Objective, penalties: list[Penalty], gap: float
) -> list[Solution]:
    found: dict[Penalty, Solution] = {}
    if objective.family.is_quadratic and objective.fits_in_a_matrix:
        alphas = np.array([penalty.l2 for penalty in penalties])
        for band in bands(alphas):
            spectrum, own = Spectrum.of(objective, alphas[band[0]]), alphas[band]
            fits = spectrum.confirmed(spectrum.optima(own), own)
            found |= {penalties[k]: f for k, f in zip(band, fits, strict=True) if f}
    return _follow(objective, penalties, gap, found)


def _follow(
    objective: Objective,
    penalties: Sequence[Penalty],
    gap: float,
    found: dict[Penalty, Solution],
) -> list[Solution]:
    """Solve for the penalties not yet `found`, each from the one before."""
    start, lender = None, None
    for penalty in strongest_first(penalties):
        if penalty not in found:
            solution = solve(objective.under(penalty), start, gap, lender)
            found[penalty] = solution._replace(preconditioner=None)
            lender = solution.preconditioner if penalty.l2 else None
        start = found[penalty].parameters if found[penalty].converged else None
        if start and (family := found[penalty].family):
            objective = objective.replace(family=family)
    return [found[penalty] for penalty in penalties]
