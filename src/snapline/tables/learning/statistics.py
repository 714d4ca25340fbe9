"""What is known of all the rows in use, whether they are held or only counted."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from snapline.tables import spellings
from snapline.tables.columns import Columns, is_missing
from snapline.tables.learning.examples import Examples, gap_notes
from snapline.tables.options import Options
from snapline.tables.reading import Table
from snapline.tables.terms.remarks import Count


@dataclass(frozen=True)
class ColumnStatistics:
    """Of a tall table, `columns` holds digests, and a row had a `chance` to be drawn.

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
    chance: float = 1.0
    anchors: Sequence[int] = ()  # the rows that every sample holds
    countless: Collection[str] = ()  # columns with more levels than the limit

    @classmethod
    def of(
        cls, rows: Examples, options: Options, notes: list[str]
    ) -> "ColumnStatistics":
        sensitive = spellings.case_sensitive(rows.columns, options)
        columns, merges = spellings.merge_all(rows.columns, sensitive)
        rows = replace(rows, columns=columns)
        return cls(
            columns=rows.columns,
            missing={k: int(is_missing(c).sum()) for k, c in rows.columns.items()},
            n_rows=len(rows.weights),
            count=rows.count(options.frequency),
            total_weight=float(rows.weights.sum()),
            case_sensitive=sensitive,
            notes=notes + merges,
            sample=rows,
        )

    @property
    def is_tall(self) -> bool:
        return self.chance < 1

    @property
    def weight_unit(self) -> float:
        """Only the ratios of sampling weights matter, so their mean is made 1."""
        return self.total_weight / self.count


def unused_notes(table: Table, options: Options, unused: Iterable[Count]) -> list[str]:
    notes = [str(each) for each in unused if each.count]
    return notes + gap_notes(table, str(options.target))
