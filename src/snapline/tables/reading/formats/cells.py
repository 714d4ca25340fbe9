"""What every format is turned into: a header, and pieces of rows not yet typed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse, islice
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from snapline.data import budget
from snapline.tables.reading.values.gaps import is_missing
from snapline.tables.reading.values.numbers import is_number
from snapline.tables.reading.workspace import Workspace, literal
from snapline.tables.words import quoted, tidy

T = TypeVar("T")

MAX_COLUMNS = 10_000
HEAD_ROWS = 200  # enough to see a file's shape; kinds are decided from all rows
_STRING_BYTES = 100  # what Python spends on one, beside its letters


class Query(NamedTuple):
    """SQL for a piece's rows, whose columns are c0, c1, ..."""

    workspace: Workspace
    sql: str
    types: list[str]
    # How a text file turned out to be written, in the words of `Piece.settled`.
    findings: frozenset[str] = frozenset()
    batch: int = MAX_COLUMNS  # how many columns to read at once
    has_underscores: bool = True  # false if no cell has one
    # A dataframe's own ways to give a column's numbers, or its codes and texts.
    numbers: Callable[[int], NDArray[np.float64]] | None = None
    texts: Callable[[int], tuple[NDArray[np.int32], list[str]]] | None = None


@dataclass(frozen=True)
class Stamp:
    """What changes when a file is written."""

    path: Path
    size: int
    time: int

    @classmethod
    def of(cls, path: Path) -> Self:
        status = path.stat()
        return cls(path.absolute(), status.st_size, status.st_mtime_ns)

    def check(self) -> None:
        if not self.path.exists():
            raise FileNotFoundError(
                f"`{self.path}` is gone since it was opened, or a worker cannot see it."
            )
        if self.of(self.path) != self:
            raise ValueError(f"{self.path.name} has changed since it was opened.")


@dataclass(frozen=True, kw_only=True)
class Piece(ABC):
    """Some rows of one file or dataframe, which any thread or worker can read."""

    name: str
    stamp: Stamp | None = None
    # Where this file has each of the first file's columns, if the order differs.
    order: Sequence[int] = ()
    # Cells that every row has after its own, from folders such as `year=2024`.
    constants: Sequence[str] = ()

    @abstractmethod
    def _run(self, work: Callable[[Query], T]) -> T: ...

    def run(self, work: Callable[[Query], T]) -> T:
        """Return `work` of these rows. A fault in them is raised with its place."""
        try:
            return self._run(lambda query: work(self._arranged(query)))
        finally:  # a change is also the cause of whatever else went wrong
            self.check()

    def _arranged(self, query: Query) -> Query:
        if not (self.order or self.constants):
            return query
        cells = [f"c{i}" for i in range(len(query.types))]
        cells += [f"{literal(cell)}::VARCHAR" for cell in self.constants]
        types = query.types + ["varchar"] * len(self.constants)
        order = self.order or range(len(cells))
        columns = ", ".join(f"{cells[at]} AS c{i}" for i, at in enumerate(order))
        sql = f"SELECT {columns} FROM ({query.sql})"
        marked = query.has_underscores or "_" in "".join(self.constants)
        types = [types[at] for at in order]
        return query._replace(sql=sql, types=types, has_underscores=marked)

    def check(self) -> None:
        if self.stamp:
            self.stamp.check()

    def where(self, row: int) -> str:
        """Name the place of one of this piece's rows."""
        raise NotImplementedError

    def plain_lines(self, separator: str) -> bytes | None:
        """Return the rows as they lie, if they are lines of strict CSV."""
        return None

    def settled(self, findings: set[str]) -> Self:
        """Return the piece as it must be read, given what all of its file shows."""
        return self


@dataclass
class Header:
    """What the top of a source shows."""

    name: str
    names: list[str]
    head: list[Sequence[str]]  # each column's first cells, if they are text
    types: list[str]  # DuckDB's names for them
    notes: list[str] = field(default_factory=list)
    headerless: bool = False
    separator: str | None = None
    unnamed: list[int] = field(default_factory=list)

    def sample(self, position: int) -> list[str]:
        """Return the first values of a column of text."""
        return list(islice(filterfalse(is_missing, self.head[position]), 30))

    def rows_in_piece(self) -> int:
        """Return how many rows like the first ones fill a piece's share of memory."""
        size = 8 * len(self.names)
        for cells in (column[:40] for column in self.head if column):
            size += sum(map(len, cells)) // len(cells)
            if 2 * len(set(cells)) > len(cells) and not is_number(max(cells)):
                size += _STRING_BYTES
        # A query takes time to plan for each column, however few the rows.
        least = min(2 * len(self.names), budget.limit() // 8 // size + 1)
        return max(least, budget.piece_bytes() // max(size, 64))


def column_names(header: list[str], source: str) -> list[str]:
    """Tidy a header, name its blanks by position, and refuse repeats."""
    check_width(len(header), source)
    positions: dict[str, int] = {}
    for position, cell in enumerate(header, 1):
        name = " ".join(tidy(cell).split()) or f"column {position}"
        if positions.setdefault(name, position) != position:
            raise ValueError(
                f"Columns {positions[name]} and {position} of {source} are both named "
                f"{quoted(name)}. Rename one, or pass --no-header if the row is data."
            )
    return list(positions)


def check_width(width: int, source: str) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(
            f"{source} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "For wider data, use a LIBSVM file or give an array to an estimator."
        )
