"""Coefficients by name, which can start the fit of other rows."""

from dataclasses import dataclass

import numpy as np

from snapline.objective import Parameters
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

    @classmethod
    def of(
        cls, rows: TrainingRows, found: Parameters, alpha: float = 0.0
    ) -> "NamedFit":
        """Give a class that these rows lack the odds of less than one row."""
        coef, intercept = found
        if rows.family.is_relative and not rows.totals.all():
            unlikely = intercept.mean() - np.log(2 * rows.moments.n_rows)
            found = Parameters(
                np.tile(coef.mean(axis=0), (len(rows.totals), 1)),
                np.full(len(rows.totals), unlikely),
            )
            found.coef[rows.present], found.intercept[rows.present] = coef, intercept
        return cls(rows.names, found, alpha)

    def start_for(self, rows: TrainingRows) -> Parameters:
        """Return it for other rows, whose terms and classes may differ a little."""
        coef, intercept = self.parameters
        if rows.names != self.names:
            position = {name: j for j, name in enumerate(self.names)}
            padded = np.pad(coef, [(0, 0), (0, 1)])
            coef = padded[:, [position.get(name, -1) for name in rows.names]]
        scores = rows.present if rows.family.is_relative else slice(None)
        return Parameters(coef[scores], intercept[scores])
