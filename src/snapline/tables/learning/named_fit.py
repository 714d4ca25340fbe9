"""Coefficients by name, which can start the fit of other rows."""

from dataclasses import dataclass

import numpy as np

from snapline.data import MemorySource, Rows
from snapline.models.fitting import fit
from snapline.objective import Objective, Parameters
from snapline.solvers import Solution
from snapline.tables.columns import Floats
from snapline.tables.learning.encoded import as_response
from snapline.tables.learning.training import TrainingRows


@dataclass(frozen=True)
class NamedFit:
    """A fit in the table's units, with a score for every class.

    Without a penalty it may not be unique, and is then only a stand-in.
    """

    names: list[str]
    parameters: Parameters
    alpha: float = 0.0
    is_unique: bool = True
    ancillary: tuple[float, ...] = ()

    @classmethod
    def of(
        cls, rows: TrainingRows, solution: Solution, alpha: float = 0.0
    ) -> "NamedFit":
        """Give a class that these rows lack the odds of less than one row."""
        coef, intercept = found = solution.parameters
        ancillary = solution.family.ancillary if solution.family else np.empty(0)
        if rows.family.has_thresholds and not rows.totals.all():
            thresholds = np.append(0, ancillary) - intercept
            return cls._at(rows, coef, _for_all_classes(thresholds, rows), alpha)
        if rows.family.is_relative and not rows.totals.all():
            unlikely = intercept.mean() - np.log(2 * rows.moments.n_rows)
            found = Parameters(
                np.tile(coef.mean(axis=0), (len(rows.totals), 1)),
                np.full(len(rows.totals), unlikely),
            )
            found.coef[rows.present], found.intercept[rows.present] = coef, intercept
        return cls(rows.names, found, alpha, ancillary=(*ancillary.tolist(),))

    @classmethod
    def constant(cls, rows: TrainingRows) -> "NamedFit":
        """Fit no column. A class or count that never occurs gets half a row."""
        sample, target = rows.sample, rows.sample.coder.target
        weights, offset = sample.examples.weights, sample.offset
        coef = np.zeros((target.n_scores, len(rows.names)))
        if (offset is not None or rows.family.has_units) and not rows.is_degenerate:
            y = as_response(target, sample.y, rows.present)
            alone = MemorySource.of(Rows(np.zeros((len(y), 1)), y, weights, offset))
            found = fit(alone, rows.family).solution
            return cls.of(
                rows,
                found._replace(parameters=Parameters(coef, found.parameters.intercept)),
            )
        half, shift = 0.5 * weights.mean(), 0 if offset is None else offset.mean()
        totals = np.where(rows.totals > 0, rows.totals, half)
        if target.family.has_thresholds:
            below = totals.cumsum()[:-1]
            return cls._at(rows, coef, np.log(below / (totals.sum() - below)) + shift)
        if target.classes:
            means = (totals / totals.sum())[-target.n_scores :]
        else:
            total = half if rows.is_degenerate else weights @ sample.y
            means = np.array([total / weights.sum()])
        return cls(rows.names, Parameters(coef, target.family.link(means) - shift))

    @classmethod
    def _at(
        cls, rows: TrainingRows, coef: Floats, thresholds: Floats, alpha: float = 0.0
    ) -> "NamedFit":
        cuts = (thresholds[1:] - thresholds[0]).tolist()
        return cls(rows.names, Parameters(coef, -thresholds[:1]), alpha, True, (*cuts,))

    def resumed(self, objective: Objective) -> Objective:
        """Return an objective whose ancillary parameters start from this fit's."""
        family = objective.family
        if not self.ancillary or len(self.ancillary) != family.n_ancillary:
            return objective
        return objective.replace(family=family.at(np.array(self.ancillary)))

    def start_for(self, rows: TrainingRows) -> Parameters:
        """Return it for other rows, whose terms and classes may differ a little."""
        coef, intercept = self.parameters
        if rows.names != self.names:
            position = {name: j for j, name in enumerate(self.names)}
            padded = np.pad(coef, [(0, 0), (0, 1)])
            coef = padded[:, [position.get(name, -1) for name in rows.names]]
        scores = rows.present if rows.family.is_relative else slice(None)
        return Parameters(coef[scores], intercept[scores])


def _for_all_classes(thresholds: Floats, rows: TrainingRows) -> Floats:
    """Give each ordered class that the rows lack a sliver, between its neighbours."""
    n_rows, is_present = rows.moments.n_rows, rows.totals > 0
    far = np.log(2 * n_rows)
    ends = np.concatenate([thresholds[:1] - far, thresholds, thresholds[-1:] + far])
    return (ends[is_present.cumsum()] + 2 * (~is_present).cumsum() / n_rows)[:-1]
