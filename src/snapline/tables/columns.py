"""Small operations on a table's columns."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from snapline.tables.embedding.pretrained import Identity, Kind
from snapline.tables.reading import Dates, Numbers, Text
from snapline.tables.reading.levels import ranked

Rows = NDArray[np.intp] | slice
Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Vectors:
    """A column that holds a row of a matrix in each cell, as a LIBSVM file does."""

    kind: ClassVar[str] = "vectors"
    values: Any
    first: int = 1  # the number of the matrix's first column


@dataclass(frozen=True, eq=False)
class Embedded(Vectors):
    """Dense vectors. The row of a picture that could not be read is NaN."""

    of: Kind | None = None
    encoder: Identity | None = None


@dataclass(frozen=True, eq=False)
class Ngrams(Vectors):
    """Sparse counts, with each n-gram's position in a row."""

    positions: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Extent:
    """What some numbers or dates, none missing, hold. Those of two stretches add up."""

    count: int = 0
    low: Any = None
    high: Any = None
    first: Any = None
    last: Any = None
    are_whole: bool = True
    rises: int = 0  # whole numbers that are one more than the one before

    @classmethod
    def of(cls, values: NDArray) -> Self:
        if not len(values):
            return cls()
        are_whole = values.dtype.kind == "f" and all(
            np.array_equal(part, np.rint(part)) for part in (values[:50], values)
        )
        rises = int(np.count_nonzero(np.diff(values) == 1)) if are_whole else 0
        ends = values.min(), values.max(), values[0], values[-1]
        return cls(len(values), *ends, are_whole, rises)

    def __add__(self, later: "Extent") -> "Extent":
        if not (self.count and later.count):
            return self if self.count else later
        are_whole = self.are_whole and later.are_whole
        return Extent(
            self.count + later.count,
            min(self.low, later.low),
            max(self.high, later.high),
            self.first,
            later.last,
            are_whole,
            self.rises + later.rises + int(are_whole and later.first - self.last == 1),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Tally(Text):
    """A tall column of text in brief: each code stands for `repeats` rows."""

    repeats: NDArray[np.intp]


@dataclass(frozen=True, eq=False, kw_only=True)
class NumberSketch(Numbers):
    """A tall column of numbers in brief: a sample, with both extremes and any NaN."""

    extent: Extent
    tally: Tally | None  # where the numbers may be levels


Column = Numbers | Dates | Text | Vectors
Columns = dict[str, Column]


def take(column: Column, rows: Rows) -> Column:
    if isinstance(column, Text):
        return replace(column, codes=column.codes[rows])
    values: Any = column.values[rows]
    return replace(column, values=values)


def take_all(columns: Columns, rows: Rows) -> Columns:
    return {name: take(column, rows) for name, column in columns.items()}


def excerpt_of(columns: Columns, rows: NDArray[np.intp]) -> Columns:
    """Take some rows, and hold on to no level that they lack."""
    return {
        name: without_unused_levels(column) if isinstance(column, Text) else column
        for name, column in take_all(columns, rows).items()
    }


def is_missing(column: Column) -> NDArray[np.bool_]:
    if isinstance(column, Embedded):
        return np.isnan(column.values[:, 0])
    if isinstance(column, Vectors):
        return np.zeros(column.values.shape[0], bool)
    return column.codes < 0 if isinstance(column, Text) else np.isnan(column.values)


def as_numbers(column: Column) -> Floats:
    """Return numbers as they are, and dates as days since 1970."""
    if isinstance(column, Dates):
        return (column.values - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    assert isinstance(column, Numbers)
    return column.values


def as_text(column: Column) -> Text:
    """Return the column with each distinct value as a level."""
    if isinstance(column, Text):
        return column
    if isinstance(column, NumberSketch) and column.tally:
        return column.tally
    present = ~is_missing(column)
    distinct, positions = np.unique(column.values[present], return_inverse=True)
    codes = np.full(len(present), -1, np.int32)
    codes[present] = positions
    return Text(codes, [spelled(value) for value in distinct.tolist()])


def extent_of(column: Numbers) -> Extent:
    if isinstance(column, NumberSketch):
        return column.extent
    return Extent.of(column.values[~is_missing(column)])


def distinct_share(column: Numbers) -> float:
    """Return the number of distinct values, as a share of the rows that have one."""
    if isinstance(column, NumberSketch) and column.tally:
        return len(column.tally.levels) / column.extent.count
    values = column.values[~is_missing(column)]
    return len(np.unique(values)) / len(values)


def text_column(values: list[str]) -> Text:
    """Return the values as a column, in which an empty one is missing."""
    levels, codes = ranked(["", *values])
    return Text(codes[1:] - 1, levels[1:])


def spelled(value: object) -> str:
    """Spell a value as a file would.

    >>> spelled(2.0), spelled(2.5), spelled(True)
    ('2', '2.5', 'true')
    """
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def level_counts(column: Text) -> NDArray[np.intp]:
    """Count the rows of each level, and last those that are missing."""
    repeats = column.repeats if isinstance(column, Tally) else None
    counts = np.bincount(column.codes + 1, repeats, len(column.levels) + 1)
    return np.roll(counts.astype(np.intp, copy=False), -1)


def without_unused_levels(column: Text) -> Text:
    used, codes = np.unique(np.append(-1, column.codes), return_inverse=True)
    levels = [column.levels[code] for code in used[1:].tolist()]
    return replace(column, codes=codes[1:].astype(np.int32) - 1, levels=levels)


def numbers_in(levels: list[str]) -> list[float] | None:
    """Return the levels' values, if they are all finite numbers."""
    try:
        values = [float(level) for level in levels]
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None
