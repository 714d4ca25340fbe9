"""The typed table that reading gives, and the options that steer it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

Kind = Literal["number", "date", "text"]


@dataclass(frozen=True)
class ReadOptions:
    """What a file may leave open. Whatever is None is worked out from the file."""

    sheet: str | None = None
    header: bool | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy", "mdy" or "ymd"


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column of finite float64 values, NaN where missing."""

    kind: ClassVar[Kind] = "number"
    values: NDArray[np.float64]
    decimal: str | None = None  # the decimal mark, where the file showed one


@dataclass(frozen=True, eq=False)
class Dates:
    """A column of datetime64[us] values, NaT where missing."""

    kind: ClassVar[Kind] = "date"
    values: NDArray[np.datetime64]
    date_order: str | None = None  # of day, month and year, where the file showed one


@dataclass(frozen=True, eq=False)
class Text:
    """A column of positions in the sorted, distinct `levels`, -1 where missing."""

    kind: ClassVar[Kind] = "text"
    codes: NDArray[np.int32]
    levels: list[str]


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
    cells: Any = field(default=None, repr=False)  # the source, for `write_table`

    def layout(self) -> dict[str, Any]:
        """Say, in JSON's types, how to read another file the way this one was read."""
        columns = {}
        for name, column in self.columns.items():
            spelling = {k: getattr(column, k, None) for k in ("decimal", "date_order")}
            columns[name] = {"kind": column.kind} | {
                key: value for key, value in spelling.items() if value
            }
        return {"names": self.names, "headerless": self.headerless, "columns": columns}
