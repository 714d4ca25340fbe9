"""A table in pieces that share one layout, and how pieces become a whole."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from snapline.data import budget
from snapline.data.parts import LocalParts, Parts
from snapline.tables.reading.levels import ranked, recoded
from snapline.tables.reading.sources.opening import Source
from snapline.tables.reading.table import Column, Table, Text


@dataclass(frozen=True)
class Where:
    """Name the place of a row of the whole, through the piece that holds it."""

    starts: Sequence[int]
    places: Sequence[Callable[[int], str]]

    def __call__(self, row: int) -> str:
        piece = bisect_right(self.starts, row) - 1
        return self.places[piece](int(row) - self.starts[piece])


@dataclass(frozen=True, eq=False, kw_only=True)
class TableParts(Table):
    """A table of any size. Its `columns` have no rows, which lie in its `parts`.

    Each piece of text has only the levels of its own rows.
    """

    unranked: Parts[Table] = field(repr=False)  # whose levels `join` has yet to sort
    source: Source = field(repr=False)

    @cached_property
    def parts(self) -> Parts[Table]:
        """The pieces, of which none is empty."""
        return self.unranked.map(_joined_tables)

    @property
    def is_large(self) -> bool:
        """Whether the table is on a cluster, or too large to be joined."""
        pieces = self.n_rows / self.source.header.rows_in_piece()  # text makes for more
        size = max(
            8 * self.n_rows * len(self.columns), pieces * budget.piece_bytes() / 2
        )
        return not isinstance(self.parts, LocalParts) or size > budget.held_bytes()

    def whole(self) -> Table:
        table = _joined_tables(*self.unranked)
        return replace(table, n_rows=self.n_rows, notes=self.notes, where=self.where)


def _joined_tables(*tables: Table) -> Table:
    return replace(tables[0], columns=join([table.columns for table in tables]))


def join(pieces: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Put columns one below another, and give each one sorted list of levels."""
    return {name: _joined([piece[name] for piece in pieces]) for name in pieces[0]}


def _joined(columns: list[Any]) -> Column:
    if not isinstance(first := columns[0], Text):
        if len(columns) == 1:
            return first
        return replace(first, values=np.concatenate([c.values for c in columns]))
    levels, places = ranked([*chain.from_iterable(c.levels for c in columns)])
    each = np.split(places, np.cumsum([len(column.levels) for column in columns]))
    codes = [recoded(c.codes, own) for c, own in zip(columns, each, strict=False)]
    return replace(first, codes=np.concatenate(codes), levels=levels)
