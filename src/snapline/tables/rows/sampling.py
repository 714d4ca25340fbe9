"""Draw rows by their numbers in the table, so that any cutting draws the same ones."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snapline.tables import limits
from snapline.tables.columns import Floats, excerpt_of
from snapline.tables.reading import join
from snapline.tables.rows.examples import Examples

_LOOSE_PIECES = 64  # so that many small pieces do not cost more than their rows


def sample_size(n_columns: int) -> int:
    fewest, most = limits.SAMPLE_ROWS
    return min(max(limits.SAMPLE_CELLS // max(n_columns, 1), fewest), most)


def is_tall(n_rows: int, n_columns: int) -> bool:
    return n_rows > max(sample_size(n_columns), 2 * limits.SAMPLE_ROWS[0])


def scrambled(keys: NDArray, salt: int = 0) -> NDArray[np.uint64]:
    """Hash whole numbers with SplitMix64's mixing function."""
    bits = keys.astype(np.uint64)
    bits += np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def lots(rows: Examples) -> Floats:
    """Return a number from 0 to 1 for each row, as if at random."""
    return (scrambled(rows.positions) >> np.uint64(11)) * 2.0**-53


def thinned(rows: Examples, chance: float) -> Examples:
    """A row that one chance draws is drawn by any greater one."""
    return rows.where(lots(rows) < chance)


@dataclass(frozen=True)
class Drawn:
    """The rows drawn from consecutive pieces."""

    batches: list[Examples]

    @classmethod
    def of(cls, rows: Examples, chance: float | Floats) -> "Drawn":
        """Draw rows that hold on to nothing else of their piece."""
        won = np.flatnonzero(lots(rows) < chance)
        columns = excerpt_of(rows.columns, won)
        return cls([Examples(columns, rows.weights[won], rows.positions[won])])

    def __add__(self, later: "Drawn") -> "Drawn":
        both = Drawn(self.batches + later.batches)
        return Drawn([both.joined()]) if len(both.batches) > _LOOSE_PIECES else both

    def joined(self) -> Examples:
        return Examples(
            join([each.columns for each in self.batches]),
            np.concatenate([each.weights for each in self.batches]),
            np.concatenate([each.positions for each in self.batches]),
        )
