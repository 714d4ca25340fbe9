"""Read a source into a typed table."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables.reading.cells import Cells
from snapline.tables.reading.columns import Ambiguous, ColumnReader
from snapline.tables.reading.numbers import is_number, marks_shown
from snapline.tables.reading.scan import scan
from snapline.tables.reading.sources import open_source
from snapline.tables.reading.table import (
    Column,
    Kind,
    Layout,
    Numbers,
    ReadOptions,
    Table,
    Text,
)
from snapline.tables.reading.words import is_missing, match_names

_DEFAULTS = ReadOptions()


def read_table(
    source: Any,
    options: ReadOptions = _DEFAULTS,
    *,
    text: Iterable[str] = (),
    drop: Iterable[str] = (),
    like: Layout | None = None,
) -> Table:
    """Read a file, a glob, a list of files, or a pandas or Polars dataframe.

    Columns in `text` are text whatever they look like, and those in `drop` are not
    read. Given `like`, another table's `layout()`, only that table's columns are read,
    each as the kind that it was there.

    >>> import polars as pl
    >>> frame = pl.DataFrame({"rent": ["$1,200.50", "n/a"], "pet": ["cat", ""]})
    >>> table = read_table(frame)
    >>> table.columns["rent"].values.tolist(), table.columns["pet"].codes.tolist()
    ([1200.5, nan], [0, -1])
    """
    if like:
        missing = [*like.get("missing", []), *options.missing]
        options = replace(options, missing=missing)
    cells = open_source(source, options, like)
    positions, kinds = _choose_columns(cells, list(text), list(drop), like)
    mark = options.decimal or _file_mark(cells, kinds)
    n_rows, scanned = scan(cells, kinds, mark)
    if not n_rows:
        raise ValueError(f"There are no rows of data in {cells.name}.")

    readers = {}
    for name, at in positions.items():
        reader = ColumnReader(name, scanned[at], cells.where, options.missing, not like)
        kinds[at] = kinds[at] or reader.kind()
        readers[name] = reader
    # Some columns began like numbers and turned out not to be.
    if again := {i: k for i, k in kinds.items() if not scanned[i].suits(k)}:
        for at, column in scan(cells, again, mark)[1].items():
            name = cells.names[at]
            readers[name] = replace(readers[name], scanned=column)

    by_name = {name: kinds[at] for name, at in positions.items()}
    known = {"decimal": mark, "date_order": options.date_order}
    columns = _finish(readers, by_name, known, cells, like)
    names = list(cells.names)
    for name in (cells.names[at] for at in cells.unnamed):
        if (
            isinstance(spare := columns.get(name), Numbers)
            and np.isnan(spare.values).all()
        ):
            del columns[name]
            names.remove(name)
    notes = cells.notes + [note for reader in readers.values() for note in reader.notes]
    if any(getattr(column, "decimal", None) == "," for column in columns.values()):
        notes.append("Numbers have a decimal comma.")
    table = Table(
        cells.name,
        n_rows,
        columns,
        names,
        notes,
        cells.where,
        cells.headerless,
        options,
        cells,
    )
    if not like:
        _refuse_totals(table)
    return table


def _choose_columns(
    cells: Cells, text: list[str], drop: list[str], like: Layout | None
) -> tuple[dict[str, int], dict[int, Kind | None]]:
    """Find the position of each column to read, and its kind where that is given."""
    if like:
        _check_positions(cells, like)
        found = match_names(like["names"], cells.names)
        positions = {name: found[name] for name in like["columns"] if name in found}
        return positions, {i: like["columns"][n]["kind"] for n, i in positions.items()}
    dropped = set(match_names(drop, cells.names).values())
    texts = set(match_names(text, cells.names).values())
    texts |= {i for i, kind in enumerate(cells.types()) if kind == "enum"}
    positions = {name: i for i, name in enumerate(cells.names) if i not in dropped}
    return positions, {i: "text" if i in texts else None for i in positions.values()}


def _check_positions(cells: Cells, like: Layout) -> None:
    if (
        cells.headerless
        and like["headerless"]
        and len(cells.names) > len(like["names"])
    ):
        raise ValueError(
            f"{cells.name} has {len(cells.names)} columns and no header, and the model "
            f"was fitted on {len(like['names'])}, so their positions cannot match."
        )


def _file_mark(cells: Cells, kinds: dict[int, Kind | None]) -> str | None:
    """Return the decimal mark, if the numbers in the first rows agree on one."""
    marks = set()
    for position, kind in kinds.items():
        head = {row[position] for row in cells.head[:50]}
        shown = marks_shown(head) if kind in (None, "number") else []
        if shown and 2 * sum(is_number(c) or is_missing(c) for c in head) > len(head):
            marks.update(shown)
    return marks.pop() if len(marks) == 1 else None


def _finish(
    readers: dict[str, ColumnReader],
    kinds: dict[str, Kind | None],
    known: dict[str, str | None],
    cells: Cells,
    like: Layout | None,
) -> dict[str, Column]:
    """Convert each column. One that is ambiguous follows the others, or the model."""
    trained = like["columns"] if like else {}
    columns: dict[str, Column] = {}

    def likely(name: str, spelling: str) -> str | None:
        others = {getattr(column, spelling, None) for column in columns.values()} - {
            None
        }
        if others:
            return others.pop() if len(others) == 1 else None
        if like and like.get("separator") == cells.separator:
            return trained[name].get(spelling)
        return None

    def convert(name: str, settle: bool) -> Column:
        reader = readers[name]
        if kinds[name] == "text":
            numeric = trained[name].get("numeric", False) if like else None
            return reader.as_text(numeric)
        if kinds[name] == "date":
            order = likely(name, "date_order") if settle else None
            return reader.as_dates(known["date_order"], order)
        mark = (
            likely(name, "decimal") or reader.usual_mark(cells.separator)
            if settle
            else None
        )
        return reader.as_numbers(known["decimal"], mark)

    for name in readers:
        with suppress(Ambiguous):
            columns[name] = convert(name, settle=False)
    return {name: columns.get(name) or convert(name, settle=True) for name in readers}


def _refuse_totals(table: Table) -> None:
    """A last row of sums would be fitted as one enormous case."""
    columns = table.columns.values()
    sums = sum(_ends_in_sum(c.values) for c in columns if isinstance(c, Numbers))
    labelled = any(
        re.search(r"(?i)\b(totals?|sum|summe)\b", column.levels[column.codes[-1]])
        for column in columns
        if isinstance(column, Text) and column.codes[-1] >= 0
    )
    if sums + labelled >= 2:
        raise ValueError(
            f"The last row, {table.where(table.n_rows - 1)}, holds the totals of the "
            "rows above it. Delete it."
        )


def _ends_in_sum(values: NDArray[np.float64]) -> bool:
    above, last = values[:-1], values[-1]
    if not abs(last) > np.fmax.reduce(abs(above[:1000]), initial=0):
        return False
    above = np.nan_to_num(above)
    return bool(np.count_nonzero(above) >= 5 and abs(above.sum() / last - 1) < 1e-4)
