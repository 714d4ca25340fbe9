"""The fit with no penalty: whether it exists, and can be trusted to predict."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from snapline.errors import name_columns
from snapline.models import diagnosis
from snapline.objective import Objective, Parameters
from snapline.objective.margins import by_signs
from snapline.penalties import Penalty
from snapline.solvers import Convergence, Solution, Status, solve
from snapline.solvers.newton.firth import firth
from snapline.tables.learning.training import Training
from snapline.tables.words import counted

if TYPE_CHECKING:
    from snapline.models.inference.columns import Geometry

# A variance inflation factor: the others explain all but this part of a term.
FRAGILE_INFLATION = 1e5


class Unpenalised:
    def __init__(
        self,
        rows: Training,
        start: Parameters | None,
        may_be_separated: bool,
        is_firth: bool,
    ) -> None:
        self.rows, self.terms, self.target = rows, rows.terms, rows.target
        self.objective = Objective(rows.source(), rows.loss, Penalty())
        may_be_separated &= not self.target.is_least_squares
        if is_firth:
            self.solution = firth(self.objective)
        # One pass may find a level that lacks a class, which steps would chase in many.
        elif may_be_separated and (ray := by_signs(self.objective)):
            proof = Convergence(Status.SEPARATED, 0, "Newton decrement", 0)
            self.solution = Solution(ray, proof)
        else:
            self.solution = solve(self.objective, start)

    @property
    def is_separated(self) -> bool:
        return self.solution.convergence.status is Status.SEPARATED

    @cached_property
    def obstacle(self) -> str | None:
        """Say why there is no single unpenalised fit, if there is none."""
        objective, solution = self.objective, self.solution
        if self.is_separated:
            error = diagnosis.separation_error(objective, solution, self.target.names)
            return (
                f"{str(error).rpartition(', so no')[0]}, so no unpenalised fit exists."
            )
        if not solution.converged:
            return (
                "The unpenalised fit does not settle: its terms are nearly dependent."
            )
        if not (tied := tied_terms(solution)):
            return None
        if len(self.terms) >= (n_rows := self.rows.n_rows):
            return f"{n_rows:,} rows cannot tell {len(self.terms):,} terms apart."
        groups = [name_columns(group, self.terms) for group in tied[:2]]
        others = f" (and {counted(len(tied) - 2, 'more group')})" * (len(tied) > 2)
        return (
            "Without a penalty these terms cannot be told apart, since some follow "
            f"from the others: {'; '.join(groups)}{others}."
        )

    def fragility(self) -> str | None:
        """Name the terms that follow from each other but for rounding, if any do.

        Their unpenalised estimates are huge and cancel out, until a new row breaks the
        pattern.
        """
        inflation = np.nan_to_num(self.columns.inflation, posinf=0)
        if not (nearly := np.flatnonzero(inflation > FRAGILE_INFLATION).tolist()):
            return None
        return (
            f"{name_columns(nearly, self.terms)} all but follow from the other terms, "
            "which makes the unpenalised fit fragile."
        )

    @cached_property
    def columns(self) -> "Geometry":
        from snapline.models.inference.columns import Geometry

        with np.errstate(all="ignore"):
            return Geometry(self.objective)


def tied_terms(solution: Solution) -> list[tuple[int, ...]]:
    """List the groups of terms that follow from each other. A constant is harmless."""
    return [group for group in solution.redundant if len(group) > 1]
