"""A table in pieces that share one layout, and how pieces become a whole."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from snapline.data import budget
from snapline.data.parts import LocalParts, Parts, listed
from snapline.tables.reading.formats.sources import Cells
from snapline.tables.reading.levels import ranked, recoded
from snapline.tables.reading.table import Column, Layout, ReadOptions, Table, Text


@dataclass(frozen=True)
class Where:
    """Name the place of a row of the whole, through the piece that holds it."""

    starts: Sequence[int]
    places: Sequence[Callable[[int], str]]

    def __call__(self, row: int) -> str:
        piece = bisect_right(self.starts, row) - 1
        return self.places[piece](int(row) - self.starts[piece])


@dataclass(frozen=True, eq=False)
class TableParts:
    """A table of any size. Each piece of text has only the levels of its own rows."""

    empty: Table  # the whole, without its rows
    unranked: Parts[Table] = field(repr=False)  # whose levels `join` has yet to sort
    starts: list[int] = field(repr=False)
    n_rows: int
    cells: Cells = field(repr=False)

    @cached_property
    def parts(self) -> Parts[Table]:
        """The pieces, of which none is empty."""
        return self.unranked.map(listed).map(join)

    @property
    def is_large(self) -> bool:
        """Whether the table is on a cluster, or too large to be joined."""
        pieces = self.n_rows / self.cells.header.rows_in_piece()  # text makes for more
        size = max(
            8 * self.n_rows * len(self.columns), pieces * budget.piece_bytes() / 2
        )
        return not isinstance(self.parts, LocalParts) or size > budget.held_bytes()

    def whole(self) -> Table:
        columns = join(self.unranked.gather()).columns
        return replace(self.empty, n_rows=self.n_rows, columns=columns)

    @property
    def name(self) -> str:
        return self.empty.name

    @property
    def names(self) -> list[str]:
        return self.empty.names

    @property
    def columns(self) -> dict[str, Column]:
        """Each column's kind and spelling, with no rows."""
        return self.empty.columns

    @property
    def notes(self) -> list[str]:
        return self.empty.notes

    @property
    def headerless(self) -> bool:
        return self.empty.headerless

    @property
    def options(self) -> ReadOptions:
        return self.empty.options

    def where(self, row: int) -> str:
        return self.empty.where(row)

    def layout(self) -> Layout:
        return self.empty.layout()


def join(tables: Sequence[Table]) -> Table:
    """Put pieces one below another, and give them one sorted list of levels."""
    *starts, n_rows = np.cumsum([0, *(table.n_rows for table in tables)]).tolist()
    columns = {
        name: _joined([table.columns[name] for table in tables])
        for name in tables[0].columns
    }
    where = Where(starts, [table.where for table in tables])
    return replace(tables[0], n_rows=n_rows, columns=columns, where=where)


def _joined(columns: list[Any]) -> Column:
    if not isinstance(first := columns[0], Text):
        if len(columns) == 1:
            return first
        return replace(first, values=np.concatenate([c.values for c in columns]))
    levels, places = ranked([*chain.from_iterable(c.levels for c in columns)])
    each = np.split(places, np.cumsum([len(column.levels) for column in columns]))
    codes = [recoded(c.codes, own) for c, own in zip(columns, each, strict=False)]
    return replace(first, codes=np.concatenate(codes), levels=levels)
