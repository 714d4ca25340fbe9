"""Open a Parquet file, in pieces of about a row group."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from snapline.data import budget
from snapline.tables.reading.formats.arrow_schema import ticks_in_a_day
from snapline.tables.reading.formats.cells import (
    HEAD_ROWS,
    Header,
    Piece,
    Query,
    Stamp,
    T,
)
from snapline.tables.reading.formats.typed import stretches, typed_header, typed_query
from snapline.tables.reading.table import Layout, numbered
from snapline.tables.reading.values.shortcuts import DAYS_TYPE
from snapline.tables.reading.workspace import Workspace, new_workspace, path_literal
from snapline.tables.words import match_names

_BATCH = 100
_MOST_PIECES = 10**7


@dataclass(frozen=True, kw_only=True)
class ParquetRows(Piece):
    stamp: Stamp
    width: int
    first: int
    count: int
    batch: int  # how many columns to read at once
    hides_row_numbers: bool  # behind a column of the same name as DuckDB's
    durations: dict[int, int]  # the ticks in a day, by position

    def _run(self, work: Callable[[Query], T]) -> T:
        with new_workspace(_damaged(self.name)) as workspace:
            query = typed_query(workspace, _parquet(self.stamp.path), self.width)
            last = self.first + self.count - 1
            rows = f" WHERE file_row_number BETWEEN {self.first} AND {last}"
            if self.hides_row_numbers:  # slower: it decodes the rows that it skips
                rows = f" LIMIT {self.count} OFFSET {self.first}"
            query = query._replace(sql=query.sql + rows, batch=self.batch)
            return work(self._in_days(query) if self.durations else query)

    def _in_days(self, query: Query) -> Query:
        """Not as intervals: Polars cannot open predictions that hold Parquet's."""
        days = ", ".join(f"c{i} / {n} AS c{i}" for i, n in self.durations.items())
        types = [
            DAYS_TYPE if i in self.durations else kind
            for i, kind in enumerate(query.types)
        ]
        sql = f"SELECT * REPLACE ({days}) FROM ({query.sql})"
        return query._replace(sql=sql, types=types)

    def where(self, row: int) -> str:
        return numbered(self.name, self.first, row)


def open_parquet(
    path: Path, name: str, like: Layout | None
) -> tuple[Header, list[Piece]]:
    stamp, pattern = Stamp.of(path), path_literal(path)
    with new_workspace(_damaged(name)) as workspace:
        names = workspace.connection.sql(f"FROM {_parquet(path)}").columns
        # DuckDB renames `X` beside `x`. A flat schema lists the true names.
        schema = workspace.rows(f"SELECT name FROM parquet_schema({pattern})")[1:]
        names = [row[0] for row in schema] if len(schema) == len(names) else names
        header = typed_header(
            name, names, typed_query(workspace, _parquet(path), len(names))
        )
        durations = _durations(workspace, path, header, like)
        groups = workspace.rows(
            f"SELECT row_group_num_rows, row_group_bytes "
            f"FROM parquet_metadata({pattern}) "
            "WHERE column_id = 0 AND row_group_num_rows > 0 ORDER BY row_group_id"
        )
    hides = "file_row_number" in map(str.lower, names)
    # Later rows may be much longer than the first ones.
    fitting = (2 * budget.piece_bytes() * rows // max(size, 1) for rows, size in groups)
    size = min(
        header.rows_in_piece(), max(min(fitting, default=0), HEAD_ROWS, len(names))
    )
    counts = [rows for rows, _ in groups]
    if sum(counts) > _MOST_PIECES * size:
        raise ValueError(f"{_damaged(name)}: it claims {sum(counts):,} rows.")
    # DuckDB holds a page or two of every column that it is reading, and no page is
    # longer than its group.
    batch = max(
        _BATCH, len(names) // 32, budget.piece_bytes() // max([1, *counts]) // 8
    )
    return header, [
        ParquetRows(
            name=name,
            stamp=stamp,
            width=len(names),
            first=first,
            count=count,
            batch=batch,
            hides_row_numbers=hides,
            durations=durations,
        )
        for first, count in stretches(counts, size)
    ]


def _durations(
    workspace: Workspace, path: Path, header: Header, like: Layout | None
) -> dict[int, int]:
    """Find the columns of durations, but for those that a model takes in `ticks`."""
    schemas = workspace.rows(
        f"SELECT value FROM parquet_kv_metadata({path_literal(path)}) "
        "WHERE key = 'ARROW:schema'"
    )
    try:
        found = ticks_in_a_day(schemas[0][0]) if schemas else {}
    except (ValueError, IndexError, struct.error):
        raise ValueError(
            f"{_damaged(header.name)}: its Arrow schema cannot be read."
        ) from None
    learnt = like["columns"] if like else {}
    in_ticks = [name for name, how in learnt.items() if how.get("ticks")]
    as_stored = match_names(in_ticks, header.names).values()
    return {
        i: found[i]
        for i, kind in enumerate(header.types)
        if i in found and kind == "bigint" and i not in as_stored
    }


def _damaged(name: str) -> str:
    return f"{name} is damaged or not a Parquet file"


def _parquet(path: Path) -> str:
    return f"read_parquet({path_literal(path)}, hive_partitioning=false)"
