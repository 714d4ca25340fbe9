"""Draw rows by their numbers in the table, so that any cutting draws the same ones."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from snapline.tables import limits
from snapline.tables.columns import Columns, Floats, take_all, without_unused_levels
from snapline.tables.reading import Table, Text, join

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


@dataclass(frozen=True)
class Batch:
    """Some of the rows in use, with their positions in the whole table."""

    columns: Columns
    weights: Floats
    positions: NDArray[np.intp]

    def take(self, rows: NDArray[np.intp]) -> "Batch":
        columns = take_all(self.columns, rows)
        return Batch(columns, self.weights[rows], self.positions[rows])

    @property
    def lots(self) -> Floats:
        """A number from 0 to 1 for each row, as if at random."""
        return (scrambled(self.positions) >> np.uint64(11)) * 2.0**-53

    def is_drawn(self, chance: float | Floats) -> NDArray[np.bool_]:
        """A row that one chance draws is drawn by any greater chance too."""
        return self.lots < chance

    def thinned(self, chance: float | Floats) -> "Batch":
        is_drawn = self.is_drawn(chance)
        return self if is_drawn.all() else self.take(np.flatnonzero(is_drawn))

    def draw(self, chance: float | Floats) -> "Drawn":
        """Return rows that hold on to nothing else of their piece."""
        drawn = self.take(np.flatnonzero(self.is_drawn(chance)))
        columns = {
            name: without_unused_levels(column) if isinstance(column, Text) else column
            for name, column in drawn.columns.items()
        }
        return Drawn([replace(drawn, columns=columns)])


@dataclass(frozen=True)
class Drawn:
    """The rows drawn from consecutive pieces."""

    batches: list[Batch]

    def __add__(self, later: "Drawn") -> "Drawn":
        both = Drawn(self.batches + later.batches)
        return Drawn([both.joined()]) if len(both.batches) > _LOOSE_PIECES else both

    def joined(self) -> Batch:
        tables = [
            Table("", len(each.weights), each.columns, [], [], str)  # type: ignore[arg-type]
            for each in self.batches
        ]
        return Batch(
            {**join(tables).columns},
            np.concatenate([each.weights for each in self.batches]),
            np.concatenate([each.positions for each in self.batches]),
        )
