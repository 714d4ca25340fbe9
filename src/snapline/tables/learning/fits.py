"""Fit some training rows at steps of the grid, and give the answers in table units.

This goes past the estimators, since importing scikit-learn takes longer than most
tables take to fit.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from snapline.data.threads import unlocked_property
from snapline.families.robust import spread_of
from snapline.models.fitting import Fit
from snapline.models.selection.grid import largest_l1
from snapline.models.selection.paths import Restore, narrowed, solve_path
from snapline.objective import Objective, Parameters
from snapline.objective.sums import summed
from snapline.penalties import Penalty
from snapline.solvers import Solution, Status, solve
from snapline.tables.learning.grid import L1_SHARE, PenaltyGrid
from snapline.tables.learning.named_fit import NamedFit
from snapline.tables.learning.training import TrainingRows
from snapline.tables.learning.unpenalised import solve_unpenalised, tied_terms

# Stands in for no penalty where the classes are separated.
SLIGHT_RIDGE = 0.01
# Close enough to the optimum to rank penalties. The model itself is fitted in full.
RANKING_GAP = 1e-4


@dataclass(frozen=True)
class FitSettings:
    """What all the fits of one table share.

    A row has a `mean_weight`, and the rows that choose the step have a `total_weight`.
    With `firth`, that correction takes the place of no penalty.
    """

    grid: PenaltyGrid
    mean_weight: float
    total_weight: float
    firth: bool


class Fitter:
    """The fits of some rows. A `guess`, from other rows, only saves time."""

    def __init__(
        self, rows: TrainingRows, settings: FitSettings, guess: NamedFit | None = None
    ) -> None:
        self.rows, self.settings, self.guess = rows, settings, guess
        self._found: dict[float, NamedFit] = {}
        self._solved: dict[float, Solution] = {}  # of the narrowed objective

    def estimates(self, steps: list[float]) -> list[NamedFit]:
        """Return fits that are good enough to validate."""
        while new := [step for step in steps if step not in self._found]:
            batch = new[: self.settings.grid.batch]
            self._found |= zip(batch, self._fit(batch), strict=True)
        return [self._found[step] for step in steps]

    def estimate(self, step: float) -> NamedFit:
        return self.estimates([step])[0]

    def exact(self, step: float) -> NamedFit:
        """Return the optimum under a penalty."""
        penalty, rows = self.penalty(step), self.rows
        objective = self._objective.under(penalty)
        objective = self.guess.resumed(objective) if self.guess else objective
        found = Fit(objective, solve(objective, self._scaled(self.guess)))
        warn_of_stall(found)
        coef, intercept = found.parameters
        if not penalty.l2:
            # Pick the same of a lasso's optima, whichever the solver came to. The first
            # of equal terms takes their whole weight. An even number of classes can
            # shift together, and is measured from the lower of the middle two.
            copies, coef = rows.moments.first_copies()[:-1], np.zeros_like(coef)
            np.add.at(coef.T, copies, found.parameters.coef.T)
            if len(coef) > 1:
                coef -= np.sort(coef, axis=0)[(len(coef) - 1) // 2]
                intercept = intercept - intercept.mean()
        return self._in_table_units(
            found.solution._replace(parameters=Parameters(coef, intercept)), step
        )

    def penalty(self, step: float) -> Penalty:
        if not (share := L1_SHARE[self.settings.grid.kind]):
            return Penalty(l2=step * self._unit)
        # As in glmnet, the mix of the two does not depend on the target's units.
        spread = self.rows.family.is_quadratic and self.rows.moments.variance[-1] ** 0.5
        spread, l1 = spread or self._spread, step * self._unit
        return Penalty(l2=l1 * (1 - share) / share / spread, l1=l1)

    def alpha(self, step: float) -> float:
        penalty = self.penalty(step)
        return float(penalty.l1 or penalty.l2)

    @property
    def _spread(self) -> float:
        """The targets', if a loss that grows linearly has their units."""
        return spread_of(self.rows.sample.y) if self.rows.family.has_units else 1.0

    @unlocked_property
    def _unit(self) -> float:
        rows, settings = self.rows, self.settings
        if settings.grid.kind != "ridge":
            # The largest penalty grows with the rows, and noise only with their root.
            share = settings.total_weight / rows.totals.sum()
            return (largest_l1(self._objective) or 1.0) * share**0.5
        if rows.present is not None:
            return settings.mean_weight
        if rows.family.has_units:
            return settings.mean_weight / self._spread
        mean = rows.moments.mean[-1:]
        curvature = rows.family.curvature(rows.family.link(mean), mean, 0 * mean)
        return settings.mean_weight * curvature.item()

    @unlocked_property
    def _objective(self) -> Objective:
        source = self.rows.source(scaled=True)
        objective = Objective(
            source, self.rows.family, Penalty(), self.rows.has_intercept
        )
        is_narrow = source.n_columns <= source.n_rows and objective.fits_in_a_matrix
        if self.settings.grid.batch > 1 and is_narrow:
            return summed(objective)  # least squares then reads its rows only once
        return objective

    @unlocked_property
    def _narrowed(self) -> tuple[Objective, Restore]:
        return narrowed(self._objective.under(self.penalty(1.0)))

    def _scaled(self, guess: NamedFit | None) -> Parameters | None:
        return self.rows.units.from_table(guess.start_for(self.rows)) if guess else None

    def _fit(self, steps: list[float]) -> list[NamedFit]:
        rows = self.rows
        if not rows.names or rows.is_degenerate:
            return [NamedFit.constant(rows)] * len(steps)
        if steps == [0]:
            return [self._without_penalty()]
        objective, restore = self._narrowed
        penalties = [*map(self.penalty, steps)]
        is_narrowed = objective.n_columns < len(rows.names)
        start = None if is_narrowed else self._scaled(self.guess)
        objective = self.guess.resumed(objective) if self.guess else objective
        if self._solved:
            nearest = min(self._solved, key=lambda step: abs(np.log(step / steps[0])))
            start = self._solved[nearest].parameters
            objective = self._found[nearest].resumed(objective)
        if len(steps) > 1:
            solutions = solve_path(objective, penalties, RANKING_GAP, start)
        else:
            solutions = [solve(objective.under(penalties[0]), start, RANKING_GAP)]
        solutions = [each._replace(preconditioner=None) for each in solutions]
        self._solved |= zip(steps, solutions, strict=True)
        pairs = zip(restore(solutions), steps, strict=True)
        return [self._in_table_units(solution, step) for solution, step in pairs]

    def _without_penalty(self) -> NamedFit:
        guess = self._found[min(self._found)] if self._found else self.guess
        found = solve_unpenalised(
            self._objective, self.settings.firth, self._scaled(guess), guess
        )
        if found.convergence.status is Status.SEPARATED:
            return replace(self.estimate(SLIGHT_RIDGE), is_unique=False)
        is_unique = found.converged and not tied_terms(found)
        return replace(self._in_table_units(found, 0.0), is_unique=is_unique)

    def _in_table_units(self, found: Solution, step: float) -> NamedFit:
        found = found._replace(parameters=self.rows.units.to_table(found.parameters))
        return NamedFit.of(self.rows, found, self.alpha(step))


def warn_of_stall(found: Fit) -> None:
    if found.stall:
        warnings.warn(found.stall, stacklevel=6)
