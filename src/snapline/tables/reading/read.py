"""Read a source into a typed table."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables.reading.cells import Cells
from snapline.tables.reading.columns import Ambiguous, ColumnReader
from snapline.tables.reading.kinds import find_kind
from snapline.tables.reading.numbers import is_number, marks_shown
from snapline.tables.reading.scan import Scanned, scan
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
from snapline.tables.reading.words import match_names, quoted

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
    each as the kind that it was there, and with any `synonyms` of its cells replaced.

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
    spelt = replace(options, decimal=options.decimal or _file_mark(cells, kinds))
    n_rows, scanned = scan(cells, kinds, spelt)
    if not n_rows:
        raise ValueError(f"There are no rows of data in {cells.name}.")
    kinds = {i: kind or _kind(cells, i, scanned[i]) for i, kind in kinds.items()}
    # A column may begin like numbers and turn out not to be.
    if again := {
        i: kind
        for i, kind in kinds.items()
        if (shortcut := scanned[i].shortcut) and shortcut.kind != kind
    }:
        scanned |= scan(cells, again, spelt)[1]
    for name, i in positions.items():
        if like and (synonyms := like["columns"][name].get("synonyms")):
            spellings = scanned[i].spellings
            scanned[i].spellings = [synonyms.get(s.casefold(), s) for s in spellings]

    spare = {i for i in cells.unnamed if i in scanned and _is_empty(scanned[i])}
    readers = [
        (ColumnReader(name, scanned[i], cells.where, can_be_text=not like), kinds[i])
        for name, i in positions.items()
        if like or i not in spare
    ]
    columns = _convert(readers, spelt, cells.separator, like)
    notes = cells.notes + [note for reader, _ in readers for note in reader.notes]
    if any(getattr(column, "decimal", None) == "," for column in columns.values()):
        notes.append("Numbers have a decimal comma.")
    table = Table(
        name=cells.name,
        n_rows=n_rows,
        columns=columns,
        names=[name for i, name in enumerate(cells.names) if i not in spare],
        notes=notes,
        where=cells.where,
        headerless=cells.headerless,
        options=options,
        cells=cells,
    )
    if like:
        _refuse_other_units(table, like)
    else:
        _refuse_totals(table)
    return table


def _kind(cells: Cells, position: int, column: Scanned) -> Kind:
    """Long codes are text if, as floating-point numbers, some would become equal."""
    kind = find_kind(column)
    if kind != "number" or column.values is None:
        return kind
    if not np.fmax.reduce(column.values) >= 2**53:
        return kind
    whole = f"try_cast(c{position} AS HUGEINT)"
    [(merges,)] = cells.workspace.rows(
        f"SELECT count(DISTINCT {whole}) > count(DISTINCT {whole}::DOUBLE) "
        f"FROM ({cells.query})"
    )
    return "text" if merges else kind


def _is_empty(column: Scanned) -> bool:
    return column.values is None and not any(column.spellings)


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
    texts |= {i for i, kind in enumerate(cells.types) if kind == "enum"}
    positions = {name: i for i, name in enumerate(cells.names) if i not in dropped}
    for name, i in positions.items():
        if cells.types[i] in ("list", "array", "struct", "map") and i not in texts:
            raise ValueError(
                f"Column {quoted(name)} of {cells.name} holds lists or records. Give "
                "each part a column, or leave it out with --drop."
            )
    return positions, {i: "text" if i in texts else None for i in positions.values()}


def _check_positions(cells: Cells, like: Layout) -> None:
    width = len(cells.names) - len(cells.unnamed)
    if cells.headerless and like["headerless"] and width > len(like["names"]):
        raise ValueError(
            f"{cells.name} has {width} columns and no header, and the model "
            f"was fitted on {len(like['names'])}, so their positions cannot match."
        )


def _file_mark(cells: Cells, kinds: dict[int, Kind | None]) -> str | None:
    """Return the decimal mark, if the numbers in the first rows agree on one."""
    marks = set()
    for position, kind in kinds.items():
        sample = cells.sample(position) if kind in (None, "number") else []
        shown = marks_shown(sample)
        if shown and 2 * sum(map(is_number, sample)) > len(sample):
            marks.update(shown)
    return marks.pop() if len(marks) == 1 else None


def _convert(
    readers: list[tuple[ColumnReader, Kind | None]],
    options: ReadOptions,
    separator: str | None,
    like: Layout | None,
) -> dict[str, Column]:
    """Convert each column. One that is ambiguous follows the others, or the model."""
    columns: dict[str, Column] = {}
    unsure = []
    for reader, kind in readers:
        try:
            if kind == "number":
                columns[reader.name] = reader.as_numbers(options.decimal)
            elif kind == "date":
                columns[reader.name] = reader.as_dates(options.date_order)
            else:
                trained = like["columns"][reader.name] if like else {}
                columns[reader.name] = reader.as_text(
                    "numeric" in trained if like else None,
                    [*options.not_missing, *trained.get("not_missing", [])],
                )
        except Ambiguous:
            unsure.append((reader, kind))

    def likely(name: str, spelling: str) -> str | None:
        if shown := {getattr(c, spelling, None) for c in columns.values()} - {None}:
            return shown.pop() if len(shown) == 1 else None
        # Another separator suggests another country's spreadsheet.
        alike = like and (like.get("separator") == separator or separator is None)
        return like["columns"][name].get(spelling) if like and alike else None

    for reader, kind in unsure:
        if kind == "date":
            order = likely(reader.name, "date_order")
            columns[reader.name] = reader.as_dates(None, order)
        else:
            mark = likely(reader.name, "decimal") or reader.usual_mark(separator)
            columns[reader.name] = reader.as_numbers(None, mark)
    return {reader.name: columns[reader.name] for reader, _ in readers}


def _refuse_other_units(table: Table, like: Layout) -> None:
    for name, column in table.columns.items():
        unit, trained = getattr(column, "unit", ""), like["columns"][name].get("unit")
        if unit and trained and unit != trained:
            raise ValueError(
                f"Column `{name}` of {table.name} is in `{unit}`, and the model was "
                f"fitted on `{trained}`."
            )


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
