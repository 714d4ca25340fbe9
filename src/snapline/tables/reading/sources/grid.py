"""Cells that Python holds, as those of a sheet or of a statistics package's file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from math import isfinite, isnan
from typing import Any

import numpy as np

from snapline.tables.reading.levels import numbered_by_first
from snapline.tables.reading.sources.piece import (
    HEAD_ROWS,
    Fetched,
    Header,
    Opened,
    Piece,
    T,
    column_names,
    stretches,
)
from snapline.tables.reading.values.cells import EXACT, Cast, Cells, Plan
from snapline.tables.reading.values.formats import DAYS
from snapline.tables.reading.workspace import Query, new_workspace

Cell = float | str  # an empty one is ""


class Days(float):
    """A duration, or a time of day."""


def as_cell(value: Any) -> Cell:
    """Keep a number, and spell anything else as a text file would.

    >>> [as_cell(each) for each in (2, True, None, timedelta(hours=30))]
    [2.0, 'true', '', 1.25]
    """
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, time):
        value = datetime.combine(datetime.min, value) - datetime.min
    if isinstance(value, timedelta):
        return Days(value / timedelta(days=1))
    if isinstance(value, float) and not isfinite(value):
        return "" if isnan(value) else str(value)
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < EXACT):
        return float(value)
    return "" if value is None else str(value)


def spelling(cell: Cell) -> str:
    return cell if isinstance(cell, str) else repr(cell).removesuffix(".0")


@dataclass(frozen=True, kw_only=True)
class Grid(Piece):
    columns: Sequence[Sequence[Cell]]
    numbers: Sequence[int]  # of the rows, as a sheet shows them

    def fetch(self, plans: Mapping[int, Plan]) -> Fetched:
        order = self.order or range(len(self.columns))
        columns = {i: _cells(self.columns[order[i]], plans[i]) for i in plans}
        return len(self.columns[0]), columns, frozenset()

    def _run(self, work: Callable[[Query], T]) -> T:
        arrays = {
            f"c{i}": np.array([*map(spelling, cells)], object)
            for i, cells in enumerate(self.columns)
        }
        with new_workspace(f"{self.name} cannot be read") as workspace:
            return work(Query.of(workspace, workspace.register(arrays), len(arrays)))

    def where(self, row: int) -> str:
        return f"row {self.numbers[row]} of {self.name}"


def open_columns(name: str, columns: Mapping[str, Sequence[Cell]]) -> Opened:
    head: list[Sequence[str]] = [
        [*map(spelling, cells[:HEAD_ROWS])] for cells in columns.values()
    ]
    header = Header(name, column_names([*columns], name), head, ["varchar"] * len(head))
    n_rows = max(map(len, columns.values()), default=0)
    return header, in_pieces(header, [*columns.values()], range(1, n_rows + 1))


def in_pieces(
    header: Header, columns: Sequence[Sequence[Cell]], numbers: Sequence[int]
) -> list[Piece]:
    """Rows that share one long text each get a copy when they are written out."""
    spans = stretches([len(numbers)], header.rows_in_piece())
    return [
        Grid(
            name=header.name,
            columns=[cells[first : first + count] for cells in columns],
            numbers=numbers[first : first + count],
        )
        for first, count in spans
    ]


def _cells(column: Sequence[Cell], plan: Plan) -> Cells:
    cells, found = np.array(column, object), Cells("varchar")
    is_spelled = np.ones(len(cells), bool)
    if plan.kind != "text" and (types := {*map(type, column)} - {str}):
        is_spelled = np.array([type(cell) is str for cell in column])
        values = np.where(is_spelled, np.nan, cells).astype(float)
        found = Cells("double", values, Cast("", unit=DAYS * (Days in types)))
    distinct, places = numbered_by_first(cells[is_spelled].tolist())
    codes = np.full(len(cells), -1, np.int32)
    codes[is_spelled] = places
    return found.spelled([*map(spelling, distinct)], codes)
