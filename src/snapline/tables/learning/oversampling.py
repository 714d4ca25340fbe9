"""Draw more than their share of a rare class's rows, and weight them back.

An even sample of a tall table would say next to nothing of that class.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import Floats
from snapline.tables.rows.examples import Examples
from snapline.tables.rows.sampling import Drawn
from snapline.tables.rows.statistics import ColumnStatistics
from snapline.tables.terms.target import Target

MOST_ADDED = 0.25  # to the sample


@dataclass(frozen=True)
class Oversampling:
    """Each class has its own chance. Rows are weighted as if all had had `share`."""

    chances: Floats
    share: float

    @classmethod
    def of(cls, stats: ColumnStatistics, target: Target) -> "Oversampling | None":
        """Return None if the even sample will do."""
        if not (class_rows := target.class_rows(stats.columns[target.column])):
            return None
        wanted = MOST_ADDED * stats.chance * np.mean(class_rows)
        chances = np.clip(wanted / np.array(class_rows), stats.chance, 1)
        if chances.max() == stats.chance:
            return None
        # Of two classes, the rarer holds nearly all the evidence, so its rows keep
        # their weight, and a penalty means the same to the sample as to the table.
        share = float(chances.max()) if target.is_binary else stats.chance
        return cls(chances, share)

    def draw(self, piece: Examples, y: NDArray) -> Drawn:
        weights = piece.weights * (self.share / self.chances[y])
        return Drawn.of(replace(piece, weights=weights), self.chances[y])
