"""Solve one problem for many penalties, sharing the work between them."""

from collections.abc import Callable, Sequence

import numpy as np

from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty
from snapline.selection.held_out import stack, unstack
from snapline.selection.spectrum import Spectrum, bands
from snapline.solvers import Solution, solve
from snapline.solvers.conditioning.row_space import to_row_space
from snapline.solvers.l1_path import l1_path
from snapline.solvers.quadratic.sparse_dual import by_shared_space
from snapline.solvers.smooth.curvature import MAX_WIDTH, fits_in_a_matrix
from snapline.solvers.solution import GAP

Restore = Callable[[list[Parameters]], list[Parameters]]


@np.errstate(all="ignore")
def solve_path(
    objective: Objective, penalties: Sequence[Penalty], gap: float = GAP
) -> list[Solution]:
    """Return what `solve` would for each penalty, in place of the objective's own.

    >>> from snapline.data import MemorySource
    >>> from snapline.losses import Squared
    >>> rows = MemorySource(np.array([[-1.0], [1.0]]), np.array([[-3.0], [3.0]]))
    >>> objective = Objective(rows, Squared(), Penalty())
    >>> path = solve_path(objective, [Penalty(4.0), Penalty(1.0), Penalty()])
    >>> [solution.parameters.coef.round(9).item() for solution in path]
    [1.0, 2.0, 3.0]
    """
    found: dict[Penalty, Solution] = {}
    ridges = [p for p in penalties if p.is_smooth and p.l2]
    kinked = strongest_first([p for p in penalties if p.l1])
    with objective.threads():
        if ridges:
            found |= zip(ridges, _smooth_path(objective, ridges, gap), strict=True)
        if kinked and not (objective.loss.is_quadratic and objective.loss.n_scores > 1):
            found |= zip(kinked, l1_path(objective, kinked, gap), strict=True)
        return _follow(objective, penalties, gap, found)


def narrowed(objective: Objective) -> tuple[Objective, Restore]:
    """Return a wide problem with a smooth penalty as a square one, and the way back.

    That has the same rows, and serves any subset of them under any smooth penalty.
    Other problems are returned as they are.
    """
    source = objective.source
    is_wide = source.n_rows < min(source.n_columns, MAX_WIDTH)
    if source.is_sparse or not (is_wide and objective.penalty.is_smooth):
        return objective, lambda models: models
    square, restore = to_row_space(objective)
    return square, lambda models: unstack(restore(stack(models)), len(models))


def strongest_first(penalties: Sequence[Penalty]) -> list[Penalty]:
    return sorted(set(penalties), key=lambda p: (p.l1 + p.l2, p), reverse=True)


def _smooth_path(
    objective: Objective, penalties: list[Penalty], gap: float
) -> list[Solution]:
    objective, restore = narrowed(objective.replace(penalty=penalties[0]))
    found: dict[Penalty, Solution] = {}
    if objective.loss.is_quadratic and fits_in_a_matrix(objective):
        alphas = np.array([penalty.l2 for penalty in penalties])
        for band in bands(alphas):
            spectrum, own = Spectrum.of(objective, alphas[band[0]]), alphas[band]
            fits = spectrum.confirmed(spectrum.optima(own), own)
            found |= {penalties[k]: f for k, f in zip(band, fits, strict=True) if f}
    elif objective.loss.is_quadratic:
        found = by_shared_space(objective, penalties)
    solutions = _follow(objective, penalties, gap, found)
    models = restore([solution.parameters for solution in solutions])
    return [
        Solution(model, solution.convergence)
        for model, solution in zip(models, solutions, strict=True)
    ]


def _follow(
    objective: Objective,
    penalties: Sequence[Penalty],
    gap: float,
    found: dict[Penalty, Solution],
) -> list[Solution]:
    """Solve for the penalties not yet `found`, each from the one before."""
    start = None
    for penalty in strongest_first(penalties):
        if penalty not in found:
            found[penalty] = solve(objective.replace(penalty=penalty), start, gap)
        start = found[penalty].parameters if found[penalty].converged else None
    return [found[penalty] for penalty in penalties]
