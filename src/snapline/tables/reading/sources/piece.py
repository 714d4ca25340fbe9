"""What every source is turned into: a header, and pieces of rows not yet typed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVar

from snapline.data import budget
from snapline.tables.reading.table import numbered
from snapline.tables.reading.values.cells import Cells, Plan, fetch
from snapline.tables.reading.values.formats import readings_of
from snapline.tables.reading.workspace import Query, literal
from snapline.tables.words import quoted, tidy

T = TypeVar("T")
Fetched = tuple[int, dict[int, Cells], frozenset[str]]

MAX_COLUMNS = 10_000
HEAD_ROWS = 200  # enough to see a file's shape; kinds are decided from all rows
_STRING_BYTES = 100  # what Python spends on one, beside its letters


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
    first: int = 0  # the number of rows above it
    stamp: Stamp | None = None
    # Where this file has each of the first file's columns, if the order differs.
    order: Sequence[int] = ()
    # Cells that every row has after its own, from folders such as `year=2024`.
    constants: Sequence[str] = ()
    batch: int = MAX_COLUMNS  # how many columns to read at once

    @abstractmethod
    def _run(self, work: Callable[[Query], T]) -> T: ...

    def run(self, work: Callable[[Query], T]) -> T:
        """Return `work` of these rows. A fault in them is raised with its place."""
        try:
            return self._run(lambda query: work(self._arranged(query)))
        finally:  # a change is also the cause of whatever else went wrong
            self.check()

    def fetch(self, plans: Mapping[int, Plan]) -> Fetched:
        """Return the number of rows, the columns, and how the text was written."""

        def work(query: Query) -> Fetched:
            columns: dict[int, Cells] = {}
            items = [*plans.items()]
            for start in range(0, max(len(items), 1), self.batch):
                n_rows, some = fetch(query, dict(items[start : start + self.batch]))
                columns |= some
            return n_rows, columns, query.findings

        return self.run(work)

    def _arranged(self, query: Query) -> Query:
        if not (self.order or self.constants):
            return query
        cells = [f"c{i}" for i in range(len(query.types))]
        cells += [f"{literal(cell)}::VARCHAR" for cell in self.constants]
        types = query.types + ["varchar"] * len(self.constants)
        order = self.order or range(len(cells))
        columns = ", ".join(f"{cells[at]} AS c{i}" for i, at in enumerate(order))
        return query._replace(
            sql=f"SELECT {columns} FROM ({query.sql})",
            types=[types[at] for at in order],
            has_underscores=query.has_underscores or "_" in "".join(self.constants),
            zones={
                i: query.zones[at] for i, at in enumerate(order) if at in query.zones
            },
        )

    def check(self) -> None:
        if self.stamp:
            self.stamp.check()

    def where(self, row: int) -> str:
        """Name the place of one of this piece's rows."""
        return numbered(self.name, self.first, row)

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
    orders: dict[str, list[str]] = field(default_factory=dict)  # of labelled levels

    @classmethod
    def of(cls, name: str, names: list[str], query: Query) -> Self:
        """Describe a source whose columns have names and types."""
        texts = [
            i
            for i, kind in enumerate(query.types)
            if kind in ("varchar", "enum", "boolean")
        ]
        selected = "".join(f"c{i}::VARCHAR, " for i in texts)
        rows = query.workspace.rows(
            f"SELECT {selected} true {query.sql} LIMIT {HEAD_ROWS}"
        )
        head: list[Sequence[str]] = [()] * len(names)
        for i, cells in zip(texts, zip(*rows, strict=True), strict=False):
            head[i] = [tidy(cell or "") for cell in cells]
        return cls(name, column_names(names, name), head, query.types)

    def shows_dates(self, column: int) -> bool:
        """Whether its type is a date's, or its first cell can be nothing else."""
        readings = readings_of(next(filter(None, self.head[column]), ""))
        is_spelled = bool(readings) and not readings.keys() & {".", ","}
        return is_spelled or self.types[column].startswith(("date", "timestamp"))

    def rows_in_piece(self) -> int:
        """Return how many rows like the first ones fill a piece's share of memory."""
        size = 8 * len(self.names)
        for cells in (column[:40] for column in self.head if column):
            size += sum(map(len, cells)) // len(cells)
            is_varied = 2 * len(set(cells)) > len(cells)
            if is_varied and "." not in readings_of(max(cells)):
                size += _STRING_BYTES
        # A query takes time to plan for each column, however few the rows.
        least = min(2 * len(self.names), budget.limit() // 8 // size + 1)
        return max(least, budget.piece_bytes() // max(size, 64))


Opened = tuple[Header, list[Piece]]


def stretches(groups: list[int], size: int) -> Iterator[tuple[int, int]]:
    """Join small groups of rows and split large ones. Yield each start and length."""
    first = waiting = 0
    for group in groups:
        if waiting and waiting + group > size:
            yield first, waiting
            first, waiting = first + waiting, 0
        for left in range(round(group / size), 1, -1):
            yield first, (count := group // left)
            first, group = first + count, group - count
        waiting += group
    if waiting:
        yield first, waiting


def column_names(header: Sequence[str], source: str) -> list[str]:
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
