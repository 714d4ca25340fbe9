"""One parallel pass over the cells, which leaves only the unusual ones to Python.

DuckDB converts the cells that are plainly numbers or timestamps. Whatever is left of a
column comes back as its distinct spellings, so that each is looked at only once.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables.reading.cells import Cells, explained
from snapline.tables.reading.numbers import is_number
from snapline.tables.reading.table import Kind
from snapline.tables.reading.words import tidy

NUMBER_TYPE = re.compile(r"u?(tiny|small|big|huge)?int(eger)?|float|double|decimal")
_TIMESTAMP = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d+)?)?Z?"
_AS_NUMBER = {
    None: "if(contains({0}, '.'), NULL, try_cast({0} AS DOUBLE))",
    ".": "try_cast({0} AS DOUBLE)",
    ",": "if(contains({0}, '.'), NULL, try_cast(replace({0}, ',', '.') AS DOUBLE))",
}


@dataclass
class Scanned:
    """A column's converted `values`, and for other cells `codes` into `spellings`."""

    values: NDArray[Any] | None  # NaN or NaT where a cell was not converted
    codes: NDArray[np.int32]  # -1 where it was, or is null
    spellings: list[str]
    source_type: str  # DuckDB's name for it

    def suits(self, kind: Kind | None) -> bool:
        if self.values is None:
            return True
        return kind == ("date" if self.values.dtype.kind == "M" else "number")


def scan(
    cells: Cells, kinds: dict[int, Kind | None], mark: str | None
) -> tuple[int, dict[int, Scanned]]:
    """Read the columns at the given positions, and count the rows."""
    types = cells.types()
    values = {
        i: value
        for i, kind in kinds.items()
        if (value := _conversion(f"c{i}", types[i], kind, _head(cells, i), mark))
    }
    converted = "".join(f", {value} AS v{i}" for i, value in values.items())
    kept = ", ".join(
        f"if(isfinite(v{i}), v{i}, NULL) AS v{i}, "
        f"if(isfinite(v{i}), NULL, c{i}::VARCHAR) AS s{i}"
        if i in values
        else f"c{i}::VARCHAR AS s{i}"
        for i in kinds
    )
    statement = f"""CREATE OR REPLACE TABLE scanned AS SELECT {kept or 1}
        FROM (SELECT *{converted} FROM ({cells.query}))"""
    database = cells.workspace.database
    try:
        with explained(""):
            database.execute(statement)
    except ValueError:
        cells.repair()
        with explained(f"{cells.name} cannot be read"):
            database.execute(statement)

    counts = "".join(f", count(s{i})" for i in kinds)
    [(n_rows, *left)] = cells.workspace.rows(f"SELECT count(*){counts} FROM scanned")
    spelt = [i for i, count in zip(kinds, left, strict=True) if count]
    spellings, arrays = _fetch(cells, [f"v{i}" for i in values], spelt)
    database.execute("DROP TABLE scanned")
    nothing = np.broadcast_to(np.int32(-1), n_rows)
    return n_rows, {
        i: Scanned(
            _filled(arrays[f"v{i}"]) if i in values else None,
            arrays.get(f"s{i}", nothing),
            [tidy(spelling) for spelling in spellings.get(i, [])],
            types[i],
        )
        for i in kinds
    }


def _head(cells: Cells, position: int) -> list[str]:
    return [row[position] for row in cells.head[:30] if row[position]]


def _conversion(
    column: str, sql_type: str, kind: Kind | None, head: list[str], mark: str | None
) -> str | None:
    """Choose SQL that should convert most of a column. It affects only the speed."""
    if kind in (None, "number"):
        if NUMBER_TYPE.fullmatch(sql_type):
            return f"{column}::DOUBLE"
        if sql_type == "varchar" and (
            kind or 2 * sum(map(is_number, head)) > len(head)
        ):
            return _AS_NUMBER[mark].format(column)
    if kind in (None, "date"):
        if sql_type == "timestamp with time zone":
            return f"make_timestamp(epoch_us({column}))"
        if sql_type.startswith(("date", "timestamp")):
            return f"try_cast({column} AS TIMESTAMP)"
        if sql_type == "varchar" and head and re.fullmatch(_TIMESTAMP, head[0]):
            plain = f"regexp_full_match({column}, '{_TIMESTAMP}')"
            return f"if({plain}, try_cast({column} AS TIMESTAMP), NULL)"
    return None


def _fetch(
    cells: Cells, columns: list[str], spelt: list[int]
) -> tuple[dict[int, list[str]], dict[str, NDArray[Any]]]:
    """Fetch the converted columns, and the `spelt` ones as codes and spellings."""
    database = cells.workspace.database
    spellings: dict[int, Any] = {}
    for i in spelt:
        database.execute(f"""CREATE OR REPLACE TYPE e{i} AS ENUM
            (SELECT DISTINCT s{i} FROM scanned WHERE s{i} NOTNULL ORDER BY 1)""")
        spellings[i] = database.type(f"e{i}").children[0][1]
        columns.append(f"coalesce(enum_code(s{i}::e{i})::INTEGER, -1) AS s{i}")
    query = f"SELECT {', '.join(columns) or 1} FROM scanned"
    return spellings, database.sql(query).fetchnumpy()


def _filled(values: NDArray[Any]) -> NDArray[Any]:
    return np.ma.filled(
        values, np.nan if values.dtype.kind == "f" else np.datetime64("NaT")
    )
