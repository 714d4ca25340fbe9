"""Parallel passes over the cells, which leave only the unusual ones to Python.

DuckDB converts the cells that are plainly numbers or timestamps. Whatever is left of a
column comes back as its distinct spellings, so that each is looked at only once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables.reading.cells import Cells, Workspace, explained
from snapline.tables.reading.numbers import parse_number
from snapline.tables.reading.shortcuts import Shortcut, find_shortcut
from snapline.tables.reading.table import Kind, ReadOptions
from snapline.tables.reading.words import is_missing, tidy

_BATCH = 1000  # columns in one query, whose planning time grows as their square
_LARGEST_ENUM = 30_000  # with more spellings, ranking is faster


@dataclass
class Scanned:
    """A column's converted `values`, and for other cells `codes` into `spellings`."""

    source_type: str  # DuckDB's name for it
    shortcut: Shortcut | None
    values: NDArray[Any] | None  # NaN or NaT where a cell was not converted
    codes: NDArray[np.int32]  # -1 where it was, or is null
    spellings: list[str]

    @cached_property
    def present(self) -> list[bool]:
        """Which spellings would not mean "no value" among numbers or dates."""
        return [not is_missing(spelling) for spelling in self.spellings]

    @cached_property
    def cells(self) -> list[str]:
        return list(compress(self.spellings, self.present))

    def blank(self, missing: Sequence[str], mark: str | None) -> None:
        """Empty the cells that the user calls missing, such as `unknown` or `-999`."""
        words = {tidy(word).casefold() for word in missing}
        self.spellings = ["" if s.casefold() in words else s for s in self.spellings]
        if self.values is not None and self.values.dtype.kind == "f":
            parsed = (parse_number(word, mark or ".") for word in words)
            self.values[np.isin(self.values, [p[0] for p in parsed if p])] = np.nan


def scan(
    cells: Cells, kinds: dict[int, Kind | None], options: ReadOptions
) -> tuple[int, dict[int, Scanned]]:
    """Count the rows, and read the columns at the given positions."""
    try:
        with explained(""):
            return _scan(cells, kinds, options)
    except ValueError:
        cells.repair()
        with explained(f"{cells.name} cannot be read"):
            return _scan(cells, kinds, options)


def _scan(
    cells: Cells, kinds: dict[int, Kind | None], options: ReadOptions
) -> tuple[int, dict[int, Scanned]]:
    workspace, types = cells.workspace, cells.types
    shortcuts = {
        i: shortcut
        for i, kind in kinds.items()
        if (shortcut := find_shortcut(types[i], kind, cells.sample(i), options))
    }
    converted = [
        f"{shortcut.sql(f'c{i}')} AS v{i}" for i, shortcut in shortcuts.items()
    ]
    arrays = workspace.arrays(
        f"SELECT {', '.join(['true AS seen', *converted])} FROM ({cells.query})"
    )
    n_rows = len(arrays["seen"])
    nothing = np.broadcast_to(np.int32(-1), n_rows)
    columns = {i: Scanned(types[i], shortcuts.get(i), None, nothing, []) for i in kinds}

    left = {i: f"c{i}::VARCHAR" for i in kinds if i not in shortcuts}
    for i, shortcut in shortcuts.items():
        values = columns[i].values = _filled(arrays.pop(f"v{i}"))
        if np.isinf(values).any() or (types[i] == "varchar" and np.isnan(values).any()):
            values[np.isinf(values)] = None
            left[i] = f"if(isfinite({shortcut.sql(f'c{i}')}), NULL, c{i}::VARCHAR)"

    positions = list(left)
    for start in range(0, len(positions), _BATCH):
        batch = positions[start : start + _BATCH]
        selected = ", ".join(f"{left[i]} AS c{i}" for i in batch)
        workspace.run(
            f"CREATE OR REPLACE TABLE spelt AS SELECT {selected} FROM ({cells.query})"
        )
        for i in batch:
            columns[i].codes, columns[i].spellings = _encode(workspace, f"c{i}", n_rows)
    workspace.run("DROP TABLE IF EXISTS spelt")
    for column in columns.values() if options.missing else ():
        column.blank(options.missing, options.decimal)
    return n_rows, columns


def _encode(
    workspace: Workspace, column: str, n_rows: int
) -> tuple[NDArray[np.int32], list[str]]:
    """Return a column of the table `spelt` as codes and spellings."""
    filled = f"FROM spelt WHERE {column} NOTNULL"
    distinct = f"SELECT DISTINCT {column} {filled} ORDER BY 1"
    spellings = workspace.arrays(distinct)[column].tolist()
    codes = np.full(n_rows, -1, np.int32)
    if len(spellings) > _LARGEST_ENUM:
        rank = f"dense_rank() OVER (ORDER BY {column}) - 1 AS code"
        ranked = workspace.arrays(f"SELECT rowid AS row, {rank} {filled}")
        codes[ranked["row"]] = ranked["code"]
    elif spellings:
        workspace.run(f"CREATE OR REPLACE TYPE levels AS ENUM ({distinct})")
        code = f"coalesce(enum_code({column}::levels)::INTEGER, -1) AS code"
        codes = workspace.arrays(f"SELECT {code} FROM spelt")["code"]
    return codes, list(map(tidy, spellings))


def _filled(values: NDArray[Any]) -> NDArray[Any]:
    absent = np.nan if values.dtype.kind == "f" else np.datetime64("NaT", "us")
    return np.ma.filled(values, absent)
