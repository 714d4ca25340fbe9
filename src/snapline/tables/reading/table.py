"""The typed table that reading gives, and the options that steer it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from snapline.data.parts import LocalParts, Parts, same

Kind = Literal["number", "date", "text"]
Layout = dict[str, Any]

MISSING = frozenset(
    ["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT"]
) | {"NULL", "null", r"\N"}
SPELLINGS = (
    "decimal",
    "date_order",
    "numeric",
    "unit",
    "not_missing",
    "missing",
    "local",
)
SEPARATORS = "\t;|, :"


@dataclass(frozen=True)
class ReadOptions:
    """What a file may leave open. Whatever is None is worked out from the file."""

    sheet: str | None = None
    header: bool | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    missing: Sequence[str] = ()  # words for a missing value, beside the usual ones
    not_missing: Sequence[str] = ()  # usual ones that are levels in columns of text
    keep_totals: bool = False  # rows that look like sums of others are cases
    first_index: int | None = None  # of a LIBSVM file's features: 0 or 1

    @property
    def text_remedy(self) -> str:
        return "--categorical reads a column as text, and --drop leaves it out."

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal is `.` or `,`, not `{self.decimal}`.")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise ValueError(
                f"--date-order is dmy, mdy or ymd, not `{self.date_order}`."
            )
        if self.first_index not in (None, 0, 1):
            raise ValueError(f"--first-index is 0 or 1, not {self.first_index!r}.")
        if self.separator in ("tab", r"\t"):  # a real tab is hard to type in a shell
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and self.separator not in set(SEPARATORS):
            raise ValueError(
                f"--separator is one of `,` `;` `|` `:` `tab` or a space, "
                f"not `{self.separator}`."
            )
        for option in ("missing", "not_missing"):
            if isinstance(word := getattr(self, option), str):
                object.__setattr__(self, option, [word])


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column of finite float64 values, NaN where missing."""

    kind: ClassVar[Kind] = "number"
    values: NDArray[np.float64]
    decimal: str | None = None  # the decimal mark, where the file showed one
    unit: str = ""  # written beside the numbers, such as $ or kg
    missing: Sequence[str] = ()  # the sentinels, such as -999, that were read as NaN


@dataclass(frozen=True, eq=False)
class Dates:
    """A column of datetime64[us] values, NaT where missing."""

    kind: ClassVar[Kind] = "date"
    values: NDArray[np.datetime64]
    date_order: str | None = None  # of day, month and year, where the file showed one
    local: bool = True  # times are those on the clock, and not converted to UTC
    missing: Sequence[str] = ()  # the sentinels, such as 9999-12-31, read as NaT


@dataclass(frozen=True, eq=False)
class Text:
    """A column of positions in the sorted, distinct `levels`, -1 where missing."""

    kind: ClassVar[Kind] = "text"
    codes: NDArray[np.int32]
    levels: list[str]
    numeric: bool = False  # the levels are numbers, so `1.0` was read as `1`
    missing_words: Sequence[str] = ()  # the words that were read as missing

    @property
    def not_missing(self) -> list[str]:
        """The levels that would be missing values in another column."""
        return sorted(MISSING.intersection(self.levels))


Column = Numbers | Dates | Text


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of equal length, with a note on each decision that reading took."""

    name: str
    n_rows: int
    columns: dict[str, Column]
    names: list[str]  # every column of the source, read or not
    notes: list[str]
    where: Callable[[int], str] = field(repr=False)  # row 10 -> "line 12 of loans.csv"
    headerless: bool = False
    options: ReadOptions = field(default=ReadOptions(), repr=False)
    separator: str | None = None
    # The names over all of a file's or frame's cells. Pictures and arrays have none.
    cells: list[str] | None = field(default=None, repr=False)
    starts: Sequence[int] = field(default=(0,), repr=False)  # of each of `parts`

    @classmethod
    def of(
        cls,
        name: str,
        n_rows: int,
        columns: dict[str, Any],
        notes: Sequence[str] = (),
        where: Callable[[int], str] | None = None,
    ) -> "Table":
        """Make a table of columns that no reader gave."""
        where = where or partial(numbered, name, 0)
        return cls(name, n_rows, columns, [*columns], [*notes], where)

    @property
    def parts(self) -> "Parts[Table]":
        return LocalParts([partial(same, self)])

    def whole(self) -> "Table":
        return self

    def layout(self) -> Layout:
        """Say, in JSON's types, how to read another file the way this one was read."""
        columns = {
            name: {"kind": column.kind}
            | {
                key: getattr(column, key)
                for key in SPELLINGS
                if getattr(column, key, 0)
            }
            for name, column in self.columns.items()
        }
        return {
            "names": self.names,
            "headerless": self.headerless,
            "separator": self.separator,
            "missing": list(self.options.missing),
            "columns": columns,
        }


def numbered(name: str, first: int, row: int) -> str:
    return f"row {first + row + 1} of {name}"
