"""What is known of all the rows in use, whether they are held or only counted."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

from snapline.data import budget
from snapline.data.parts import Parts
from snapline.tables import spellings
from snapline.tables.columns import Columns, is_missing, take_all
from snapline.tables.options import Options
from snapline.tables.reading import Table, TableParts
from snapline.tables.rows.examples import Examples, Meaning
from snapline.tables.rows.sampling import thinned

_SMALLEST_CUT = 2**22  # bytes


@dataclass(frozen=True)
class ColumnStatistics:
    """Of a tall `table`, `columns` holds sketches, and `chance` drew the sample.

    Of any other, both `columns` and the `sample` are the rows themselves.
    """

    columns: Columns
    missing: dict[str, int]
    n_rows: int
    count: int  # of observations, which is more where a row stands for several
    total_weight: float
    case_sensitive: set[str]  # columns
    notes: list[str]
    sample: Examples
    meaning: Meaning
    table: TableParts | None = None
    chance: float = 1.0
    countless: Collection[str] = ()  # columns with more levels than the limit

    @classmethod
    def of(
        cls, rows: Examples, options: Options, notes: list[str]
    ) -> "ColumnStatistics":
        sensitive = spellings.case_sensitive(rows.columns, options)
        columns, merges = spellings.merge_all(rows.columns, sensitive)
        return cls(
            columns=columns,
            missing={k: int(is_missing(c).sum()) for k, c in columns.items()},
            n_rows=len(rows.weights),
            count=rows.count(options.frequency),
            total_weight=float(rows.weights.sum()),
            case_sensitive=sensitive,
            notes=notes + merges,
            sample=replace(rows, columns=columns),
            meaning=Meaning.of(options),
        )

    @property
    def is_tall(self) -> bool:
        return self.table is not None

    @property
    def weight_unit(self) -> float:
        """Only the ratios of sampling weights matter, so their mean is made 1."""
        return self.total_weight / self.count

    def thinned(self, n_rows: int) -> "ColumnStatistics":
        """Shrink a tall table's sample to about so many rows, if it has more."""
        if not self.is_tall or (chance := n_rows / self.n_rows) >= self.chance:
            return self
        return replace(self, sample=thinned(self.sample, chance), chance=chance)

    def pieces(self, row_bytes: int) -> Parts[Examples]:
        """Return a tall table's rows in use, with weights whose mean is 1.

        Pieces are cut finer where encoding, at `row_bytes` a row, would swell them.
        """
        table = self.table
        assert table is not None
        most = 2 * max(budget.piece_bytes(), _SMALLEST_CUT) // row_bytes + 1
        positions, starts, cuts = [], [], []
        for i, (start, stop) in enumerate(pairwise([*table.starts, table.n_rows])):
            count = -((start - stop) // most)
            positions += [i] * count
            starts += [start] * count
            cuts += [*pairwise((stop - start) * j // count for j in range(count + 1))]
        cut = partial(_cut, self.meaning, self.weight_unit)
        return table.parts.pick(positions).map(cut, starts, cuts)


def _cut(
    meaning: Meaning, unit: float, piece: Table, start: int, span: tuple[int, int]
) -> Examples:
    columns: Any = take_all({**piece.columns}, slice(*span))
    piece = replace(piece, columns=columns, n_rows=span[1] - span[0])
    rows = Examples.of(meaning, piece, start + span[0])[0]
    return replace(rows, weights=rows.weights / unit)
