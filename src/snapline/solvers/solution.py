"""What a solver returns."""

from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from snapline.arrays import Array
from snapline.families import Family
from snapline.objective import Objective, Parameters

# The estimated relative error at which a parameter is settled: six digits, and a
# margin for the error of the estimate.
TOLERANCE = 5e-8
# The same where the error is bounded, and so needs no margin.
ALLOWED = 10 * TOLERANCE
# The relative objective gap at which a classifier with many coefficients stops.
GAP = 1e-7
# The measure of a least-squares fit that its true gradient confirms.
RESIDUAL = "refinement residual"
# The measure of a fit whose columns are so nearly dependent that it lacks six digits.
ROUNDING = "error from rounding"
# The measure of a fit in which only a penalty that rounding hides holds some columns.
FAINT = "error from a faint penalty"
# The measure of a `partial_fit` whose merged chunks leave fewer than six digits.
CHUNK_ROUNDING = "effect of rounding the chunks"


class Status(StrEnum):
    CONVERGED = "converged"
    STALLED = "stalled"
    SEPARATED = "separated"


class Convergence(NamedTuple):
    """How a fit ended, with the `evidence` for it: a named `measure` of the error."""

    status: Status
    iterations: int
    measure: str
    evidence: float


class Solution(NamedTuple):
    """The parameters found. Under separation, the direction that separates.

    `redundant` lists groups of columns with a constant weighted sum, and
    `unsettled` the columns that were still moving when a fit stalled. `rank` counts
    the independent columns, where an unpenalised fit found that out.
    """

    parameters: Parameters
    convergence: Convergence
    redundant: tuple[tuple[int, ...], ...] = ()
    unsettled: tuple[int, ...] = ()
    # The parameters in working coordinates, for a solver that carries on from here.
    theta: Any = None
    # What a like fit, on other rows or under another penalty, may start with.
    preconditioner: Any = None
    rank: int | None = None
    # The family at its estimated ancillary parameters, if it has any.
    family: Family | None = None

    @property
    def converged(self) -> bool:
        return self.convergence.status is Status.CONVERGED

    def raised(self, level: float) -> "Solution":
        """Return the solution for targets that are higher by a constant."""
        coef, intercept = self.parameters
        return self._replace(parameters=Parameters(coef, intercept + level))


def leading_columns(
    objective: Objective, direction: Parameters, share: float = 0.1
) -> tuple[int, ...]:
    """Return, largest first, the columns with over `share` of the largest effect."""
    effects = np.abs(direction.coef).max(0) * objective.coordinates.spread
    order = np.argsort(-effects, kind="stable")
    return tuple(order[effects[order] > share * effects.max()].tolist())


def widened(found: Solution, columns: Array, n_columns: int) -> Solution:
    """Return a solution for some columns as one for all, the others being zero."""
    coef = np.zeros((len(found.parameters.coef), n_columns))
    coef[:, columns] = found.parameters.coef
    return Solution(
        Parameters(coef, found.parameters.intercept),
        found.convergence,
        tuple(tuple(columns[list(group)].tolist()) for group in found.redundant),
        tuple(columns[list(found.unsettled)].tolist()),
        rank=found.rank,
        family=found.family,
    )


def join_targets(solutions: list[Solution]) -> Solution:
    """Stack solutions for separate targets, with the weakest evidence among them."""
    if len(solutions) == 1:
        return solutions[0]
    worst = max(solutions, key=lambda s: (not s.converged, s.convergence.evidence))
    parts = zip(*(solution.parameters for solution in solutions), strict=True)
    groups = {group for solution in solutions for group in solution.redundant}
    return worst._replace(
        parameters=Parameters(*map(np.concatenate, parts)),
        redundant=tuple(sorted(groups)),
    )
