"""Hand encoded rows to the solvers, and bring their answers back to original units.

This goes past the estimators, since importing scikit-learn takes longer than most
tables take to fit.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from snapline.errors import SeparationError
from snapline.models import diagnosis
from snapline.models.selection import solve_path
from snapline.models.selection.paths import Restore, narrowed
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty
from snapline.solvers import Solution, Status, solve
from snapline.solvers.newton.firth import firth
from snapline.tables.columns import Floats
from snapline.tables.learning.training import Training
from snapline.tables.learning.unpenalised import Unpenalised, tied_terms
from snapline.tables.validating.penalties import Penalties

# Stands in for no penalty in a fold whose classes are separated.
SLIGHT_RIDGE = 0.01
# Close enough to the optimum to rank penalties. The model itself is fitted in full.
RANKING_GAP = 1e-4


@dataclass(frozen=True)
class Line:
    """A fit in original units. An unpenalised one may not exist, or not be unique."""

    coef: Floats
    intercept: Floats
    strength: float
    is_unique: bool = True


class Fitter:
    """Some training rows, encoded, and the fits that they give."""

    def __init__(self, rows: Training, firth: bool = False) -> None:
        self.firth = firth  # whose fit then stands for the unpenalised one
        self.rows, self.terms, self.target = rows, rows.terms, rows.target
        self.present = rows.present
        self.guess: Line | None = None  # a fit of other rows, which only saves steps
        self._narrowed: tuple[Objective, Restore] | None = None

    @staticmethod
    def walk(design: Callable[[], "Fitter"], penalties: Penalties) -> Iterator[Line]:
        """Fit the steps for validation, if need be one at a time as they are wanted.

        It holds no rows between steps, and asks `design` for the same ones each time.
        """
        if not penalties.stops_early or design()._is_trivial:
            yield from design().path(penalties)
            return
        start = design()._start(is_standardised=True)
        for step in filter(None, penalties.steps):
            line, start, whole = design()._step(penalties, step, start)
            yield line
        if penalties.tries_none:
            solution = solve(design()._standardised[0], whole)
            if solution.convergence.status is Status.SEPARATED:
                yield replace(line, is_unique=False)
            else:
                yield design()._line(solution, Penalty())

    def _step(
        self, penalties: Penalties, step: float, start: Parameters | None
    ) -> tuple[Line, Parameters, Parameters]:
        """Return the line, and the optimum of the narrowed and the whole problem."""
        if self._narrowed is None:
            first = self._penalty(penalties, penalties.steps[0])
            self._narrowed = narrowed(self._standardised[0].replace(penalty=first))
        (objective, restore), penalty = self._narrowed, self._penalty(penalties, step)
        solution = solve(objective.replace(penalty=penalty), start, RANKING_GAP)
        (whole,) = restore([solution])
        return self._line(whole, penalty), solution.parameters, whole.parameters

    @property
    def _is_trivial(self) -> bool:
        if self.present is not None:
            return not self.terms or len(self.present) == 1
        return not self.terms or (self.target.is_count and not self.rows.mean)

    def path(self, penalties: Penalties) -> list[Line]:
        """Fit every step, for validation."""
        if self._is_trivial:
            return [self._constant()] * len(penalties.steps)
        objective = self._standardised[0]
        if self.firth:
            return [self._line(firth(objective), Penalty())]
        ladder = [self._penalty(penalties, step) for step in penalties.steps]
        lines = []
        for penalty, solution in zip(
            ladder, solve_path(objective, ladder), strict=True
        ):
            if solution.convergence.status is not Status.SEPARATED:
                lines.append(self._line(solution, penalty))
            elif lines:
                lines.append(replace(lines[-1], is_unique=False))
            else:
                lines.append(replace(self.slightly_ridged(), is_unique=False))
        return lines

    def slightly_ridged(self) -> Line:
        return self.fit(Penalties("ridge", [SLIGHT_RIDGE]), 0)

    def fit(self, penalties: Penalties, step: int) -> Line:
        """Fit one step. Without a penalty, separated classes raise SeparationError."""
        penalty = self._penalty(penalties, penalties.steps[step])
        if penalty.is_bounding:
            objective = self._standardised[0].replace(penalty=penalty)
            solution = solve(objective, self._start(is_standardised=True))
            line = self._line(self._of_equal_optima(solution, penalty), penalty)
        else:
            objective, solution = self.unpenalised.objective, self.unpenalised.solution
            if self.unpenalised.is_separated:
                remedy = (
                    "Leave out --penalty none"
                    + ", or add --firth" * self.target.is_binary
                )
                raise SeparationError(f"{self.unpenalised.obstacle} {remedy}.")
            line = Line(*solution.parameters, 0.0)
        if not solution.converged:
            warnings.warn(diagnosis.stall_message(objective, solution), stacklevel=3)
        return line

    def strengths(self, penalties: Penalties) -> list[float]:
        return [_strength(self._penalty(penalties, step)) for step in penalties.steps]

    def _start(self, is_standardised: bool) -> Parameters | None:
        if self.guess is None:
            return None
        scores = self.present if len(self.guess.coef) > 1 else slice(None)
        coef, intercept = self.guess.coef[scores], self.guess.intercept[scores]
        if not is_standardised:
            return Parameters(coef, intercept)
        _, centre, scale = self._standardised
        return Parameters(coef * scale, intercept + coef @ centre)

    @cached_property
    def unpenalised(self) -> Unpenalised:
        may_be_separated = self.guess is None or not self.guess.is_unique
        start = self._start(is_standardised=False)
        return Unpenalised(self.rows, start, may_be_separated, self.firth)

    @cached_property
    def _standardised(self) -> tuple[Objective, Floats, Floats]:
        source, centre, scale = self.rows.standardised()
        return Objective(source, self.rows.loss, Penalty()), centre, scale

    @cached_property
    def _largest_l1(self) -> float:
        from snapline.models.selection.grid import largest_l1

        return largest_l1(self._standardised[0]) or 1.0

    def _penalty(self, penalties: Penalties, step: float) -> Penalty:
        if not (share := penalties.l1_share):
            return Penalty(l2=step * self.rows.ridge_unit)
        # The largest penalty grows with the rows, and the noise only with their root.
        l1 = step * self._largest_l1 * self.rows.share_that_chose**0.5
        # As in glmnet, the mix of the two does not depend on the target's units.
        unit = (self.target.is_least_squares and self.rows.target_spread) or 1.0
        return Penalty(l2=l1 * (1 - share) / share / unit, l1=l1)

    def _line(self, solution: Solution, penalty: Penalty) -> Line:
        _, centre, scale = self._standardised
        coef = solution.parameters.coef / scale
        intercept = solution.parameters.intercept - coef @ centre
        if len(coef) > 1:
            coef, intercept = self._with_absent_classes(coef, intercept)
        is_unique = penalty.is_bounding or (
            solution.converged and not tied_terms(solution)
        )
        return Line(coef, intercept, _strength(penalty), is_unique)

    def _of_equal_optima(self, solution: Solution, penalty: Penalty) -> Solution:
        """Pick the same one of a lasso's optima, whichever the solver came to.

        The first of equal terms takes their whole weight. An even number of classes
        can shift together, and is measured from the lower of the middle two.
        """
        if penalty.l2 or self.rows.first_copies is None:
            return solution
        coef, intercept = solution.parameters
        joined = np.zeros_like(coef)
        np.add.at(joined.T, self.rows.first_copies, coef.T)
        if len(coef) > 1:
            joined -= np.sort(joined, axis=0)[(len(coef) - 1) // 2]
            intercept = intercept - intercept.mean()
        return solution._replace(parameters=Parameters(joined, intercept))

    def _constant(self) -> Line:
        """The fit of a fold that has one class, only zeros, or no term."""
        if self.present is None:
            score = self.rows.mean
            if self.target.is_count:  # as for a class, none counts as half of one
                score = np.log(score or 0.5 / self.rows.totals[0])
            score -= self.rows.mean_offset
            return Line(np.zeros((1, len(self.terms))), np.array([score]), 0.0)
        totals = self.rows.totals[self.present]
        zeros = np.zeros((len(totals), len(self.terms)))
        coef, intercept = self._with_absent_classes(zeros, np.log(totals))
        if self.target.is_binary:
            coef, intercept = coef[:1], np.diff(intercept) - self.rows.mean_offset
        return Line(coef, intercept, 0.0)

    def _with_absent_classes(
        self, coef: Floats, intercept: Floats
    ) -> tuple[Floats, Floats]:
        """Give a class that these rows lack the odds of less than one row."""
        n_classes = len(self.target.classes)
        all_coef = np.tile(coef.mean(axis=0), (n_classes, 1))
        unlikely = intercept.mean() - np.log(2 * self.rows.n_rows)
        all_intercept = np.full(n_classes, unlikely)
        all_coef[self.present], all_intercept[self.present] = coef, intercept
        return all_coef, all_intercept


def _strength(penalty: Penalty) -> float:
    return float(penalty.l1 or penalty.l2)
