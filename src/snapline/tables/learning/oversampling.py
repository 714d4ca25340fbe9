"""Draw more than their share of the rows that have a rare class or a rare term.

An even sample says next to nothing of those, and passes over the table would have to
find their coefficients from afar.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import Floats
from snapline.tables.learning.encoded import Encoded
from snapline.tables.rows.examples import Examples
from snapline.tables.rows.sampling import Drawn, Lottery
from snapline.tables.rows.statistics import ColumnStatistics
from snapline.tables.terms.features import Feature

MOST_ADDED = 0.25  # to the sample, by rare classes, and about as much by rare terms
ROWS_TO_A_TERM = 200
_UNSEEN = 0.1  # the rows that are counted for what an even sample lacks


@dataclass(frozen=True)
class Oversampling:
    """`boosts` holds, by a feature's position, its usual value and its marks' factors.

    Drawn rows are weighted as if each had had the chance `share`.
    """

    by_class: Floats
    boosts: dict[int, tuple[float, Floats]]
    share: float
    lottery: Lottery

    @classmethod
    def of(
        cls, features: list[Feature], class_rows: list[int], stats: ColumnStatistics
    ) -> "Oversampling | None":
        """Take the features of an even sample. Return None if that one will do."""
        chance, lottery = stats.chance, stats.lottery
        by_class, share = np.array([chance]), chance
        if class_rows:
            wanted = MOST_ADDED * chance * np.mean(class_rows)
            by_class = np.clip(wanted / np.array(class_rows), chance, 1)
        # Of two classes, the rarer holds nearly all the evidence, so its rows keep
        # their weight, and a penalty means the same to the sample as to the table.
        if len(class_rows) == 2:
            share = float(by_class.max())
        boosts = _boosts(features)
        is_needed = boosts or max(by_class) > chance
        return cls(by_class, boosts, share, lottery) if is_needed else None

    def draw(self, piece: Examples, encoded: Encoded) -> Drawn:
        features, y = encoded.features, encoded.y
        boost = np.ones(len(y))
        for position, (usual, factors) in self.boosts.items():
            boost = np.maximum(boost, factors[_marks(features[position], usual)])
        usually = self.by_class[y if len(self.by_class) > 1 else 0]
        chances = np.minimum(usually * boost, 1)
        weights = piece.weights * (self.share / chances)
        return self.lottery.draw(replace(piece, weights=weights), chances)


def _boosts(features: list[Feature]) -> dict[int, tuple[float, Floats]]:
    n_rows, counts = features[0].values.shape[0], {}
    for position, feature in enumerate(features):
        if feature.values.ndim == 1:
            some = np.sort(feature.values[:: n_rows // 100 + 1])
            usual = float(some[len(some) // 2])
            rows = np.bincount(_marks(feature, usual), None, feature.width + 1)
            if feature.is_single:  # where all values differ, the usual one is rare too
                rows[0] = n_rows
            counts[position] = usual, rows
    n_rare = sum(np.sum(rows < ROWS_TO_A_TERM) for _, rows in counts.values())
    wanted = min(ROWS_TO_A_TERM, MOST_ADDED * n_rows / max(n_rare, 1))
    return {
        position: (usual, np.maximum(wanted / (rows + _UNSEEN), 1))
        for position, (usual, rows) in counts.items()
        if rows.min() + _UNSEEN < wanted
    }


def _marks(feature: Feature, usual: float) -> NDArray[np.intp]:
    """Number each row's level or, for a single term, mark its unusual values."""
    if feature.slots is None:
        return (feature.values != usual).astype(np.intp)
    return feature.slots + 1
