"""What a solver returns."""

from enum import StrEnum
from typing import Any, NamedTuple

from snapline.objective import Parameters

# The estimated relative error at which a parameter is settled: six digits, and a
# margin for the error of the estimate.
TOLERANCE = 5e-8
# The same where the error is bounded, and so needs no margin.
ALLOWED = 10 * TOLERANCE
# The relative objective gap at which a classifier with many coefficients stops.
GAP = 1e-7
# The measure of a least-squares fit that its true gradient confirms.
RESIDUAL = "refinement residual"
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
    rank: int | None = None

    @property
    def converged(self) -> bool:
        return self.convergence.status is Status.CONVERGED
