"""Of the non-negative coefficients that fit equally well, find the shortest."""

from collections.abc import Callable

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty
from snapline.solvers.solution import Solution

MAX_TIED = 2000
_SLACK = 1e-9


def shortest_positive(
    objective: Objective,
    solution: Solution,
    has_repeats: bool,
    solve: Callable[[Objective], Solution],
) -> Solution:
    """Shorten an unpenalised optimum for one target, and name the redundant columns.

    `has_repeats` says that the columns in use are known to be dependent.
    Only columns with no gradient can carry weight. A vanishing ridge penalty shows
    which of them do, and on those the constraint no longer matters.
    """
    coordinates, theta = objective.coordinates, objective.start(solution.parameters)
    point, total = objective.evaluate(theta), objective.source.total_weight
    fit = np.abs(theta[0]) @ objective.units
    scale = total * fit + np.sqrt(2 * point.value * total)
    level = np.abs(point.gradient[0]) <= _SLACK * scale * objective.units
    in_use = solution.parameters.coef[0] > 0
    tied = (level[: coordinates.n_columns] | in_use).nonzero()[0]
    if not solution.converged or not (has_repeats or len(tied) > in_use.sum()):
        return solution
    if len(tied) > MAX_TIED:
        return solution

    def unconstrained(columns: Array) -> tuple[Solution, Parameters | None]:
        """Return the shortest fit on these columns, and it in full if it is optimal."""
        found = solve(objective.select(columns).replace(penalty=Penalty()))
        coef = np.zeros((1, coordinates.n_columns))
        coef[:, columns] = found.parameters.coef
        coef[np.abs(coef) * coordinates.spread < 1e-14 * fit] = 0
        parameters = Parameters(coef, found.parameters.intercept)
        value = objective.evaluate(objective.start(parameters)).value
        as_good = np.sqrt(value) <= np.sqrt(point.value) + 1e-12 * scale / np.sqrt(
            total
        )
        return found, parameters if as_good and coef.min() >= 0 else None

    found, shortest = unconstrained(tied)
    redundant = tuple(tuple(tied[list(group)].tolist()) for group in found.redundant)
    if not redundant:
        return solution
    # The ridge must be faint beside the smallest column, yet show beside the largest.
    squares = total * coordinates.spread[tied] ** 2
    strengths = np.maximum(
        np.array([1e-11, 1e-7]) * squares.min(), 1e-19 * squares.max()
    )
    for l2 in np.unique(strengths)[::-1]:
        if shortest is None and in_use.any():
            vanishing = Penalty(l2=l2, positive=True)
            ridge = solve(objective.select(tied).replace(penalty=vanishing))
            shortest = unconstrained(tied[ridge.parameters.coef[0] > 0])[1]
    return solution._replace(
        parameters=shortest or solution.parameters, redundant=redundant
    )
