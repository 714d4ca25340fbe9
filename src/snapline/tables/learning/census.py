"""What is known of all the rows in use, whether they are held or only counted."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from snapline.tables.columns import Columns, is_missing
from snapline.tables.learning.examples import Examples, gap_notes
from snapline.tables.options import Options
from snapline.tables.reading import Table
from snapline.tables.terms.remarks import Count


@dataclass(frozen=True)
class Census:
    """Of a tall table, `columns` holds digests, and a row had a `chance` to be drawn.

    Of any other, both `columns` and the `sample` are the rows themselves.
    """

    columns: Columns
    missing: dict[str, int]
    n_rows: int
    total_weight: float
    has_fractional_weights: bool  # unless they are exposures
    notes: list[str]
    sample: Examples
    chance: float = 1.0
    anchors: Sequence[int] = ()  # the rows that every sample holds
    countless: Collection[str] = ()  # columns with more levels than the limit

    @classmethod
    def of(cls, rows: Examples, options: Options, notes: list[str]) -> "Census":
        rows, merges = rows.merged()
        return cls(
            columns=rows.columns,
            missing={k: int(is_missing(c).sum()) for k, c in rows.columns.items()},
            n_rows=len(rows.weights),
            total_weight=float(rows.weights.sum()),
            has_fractional_weights=has_fractional_weights(rows, options),
            notes=notes + merges,
            sample=rows,
        )

    @property
    def is_tall(self) -> bool:
        return self.chance < 1

    @property
    def weight_unit(self) -> float:
        """Weights with fractions do not count rows, so only their ratios matter."""
        return self.total_weight / self.n_rows if self.has_fractional_weights else 1.0


def has_fractional_weights(rows: Examples, options: Options) -> bool:
    may_be_ratios = options.weight is not None and not options.is_poisson
    return may_be_ratios and bool(np.any(rows.weights % 1))


def unused_notes(table: Table, options: Options, unused: Iterable[Count]) -> list[str]:
    notes = [str(each) for each in unused if each.count]
    return notes + gap_notes(table, str(options.target))
