"""The fit with no penalty: whether it exists, and can be trusted to predict."""

from functools import cached_property

import numpy as np

from snapline.errors import SeparationError, name_columns
from snapline.families import Separable
from snapline.models.fitting import as_fit
from snapline.models.inference.columns import Geometry
from snapline.objective import Objective, Parameters
from snapline.objective.margins import by_signs
from snapline.penalties import Penalty
from snapline.solvers import Convergence, Solution, Status, solve
from snapline.solvers.newton.firth import firth
from snapline.tables.learning.named_fit import NamedFit
from snapline.tables.learning.training import TrainingRows
from snapline.tables.words import counted

# A variance inflation factor: the others explain all but this part of a term.
FRAGILE_INFLATION = 1e5


def solve_unpenalised(
    objective: Objective,
    is_firth: bool,
    start: Parameters | None,
    guess: NamedFit | None,
) -> Solution:
    """A unique, unpenalised `guess` from other rows makes separation unlikely."""
    if is_firth:
        return firth(objective)
    # One pass may find a level that lacks a class, which steps would chase in many.
    is_in_doubt = guess is None or guess.alpha or not guess.is_unique
    if (
        is_in_doubt
        and isinstance(objective.family, Separable)
        and (ray := by_signs(objective))
    ):
        return Solution(ray, Convergence(Status.SEPARATED, 0, "Newton decrement", 0))
    return solve(guess.resumed(objective) if guess else objective, start)


def tied_terms(solution: Solution) -> list[tuple[int, ...]]:
    """List the groups of terms that follow from each other. A constant is harmless."""
    return [group for group in solution.redundant if len(group) > 1]


class Unpenalised:
    """A `guess`, from other rows, only saves time."""

    def __init__(
        self, rows: TrainingRows, is_firth: bool, guess: NamedFit | None = None
    ) -> None:
        self.rows, self.is_firth, self.guess = rows, is_firth, guess

    @cached_property
    def objective(self) -> Objective:
        rows = self.rows
        return Objective(rows.source(), rows.family, Penalty(), rows.has_intercept)

    @cached_property
    def solution(self) -> Solution:
        start = self.guess.start_for(self.rows) if self.guess else None
        return solve_unpenalised(self.objective, self.is_firth, start, self.guess)

    @property
    def is_separated(self) -> bool:
        return self.solution.convergence.status is Status.SEPARATED

    @cached_property
    def obstacle(self) -> str | None:
        """Say why there is no single unpenalised fit, if there is none."""
        names, n_rows = self.rows.names, self.rows.moments.n_rows
        try:
            as_fit(self.objective, self.solution, self.rows.sample.coder.target.names)
        except SeparationError as error:
            finding = str(error).rpartition(", so no")[0]
            return f"{finding}, so no unpenalised fit exists."
        if not self.solution.converged:
            return (
                "The unpenalised fit does not settle: its terms are nearly dependent."
            )
        if not (tied := tied_terms(self.solution)):
            return None
        if len(names) >= n_rows:
            return f"{n_rows:,} rows cannot tell {len(names):,} terms apart."
        groups = [name_columns(group, names) for group in tied[:2]]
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
            f"{name_columns(nearly, self.rows.names)} all but follow from the other "
            "terms, which makes the unpenalised fit fragile."
        )

    @cached_property
    @np.errstate(all="ignore")
    def columns(self) -> Geometry:
        return Geometry(self.objective)
