"""Open a Parquet file, in pieces of about a row group."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from snapline.data import budget
from snapline.tables.reading.sources.arrow_schema import times_in
from snapline.tables.reading.sources.piece import (
    HEAD_ROWS,
    Header,
    Opened,
    Piece,
    Stamp,
    T,
    stretches,
)
from snapline.tables.reading.table import Layout, ReadOptions
from snapline.tables.reading.values.formats import DAYS
from snapline.tables.reading.workspace import (
    Query,
    Temporary,
    Workspace,
    new_workspace,
    path_literal,
)
from snapline.tables.words import match_names

_PAGE_BYTES = 2**22  # what DuckDB may hold of each column that it is reading
_MOST_PIECES = 10**7


@dataclass(frozen=True, kw_only=True)
class ParquetRows(Piece):
    path: Path
    width: int
    count: int
    hides_row_numbers: bool  # behind a column of the same name as DuckDB's
    durations: dict[int, int]  # the ticks in a day, by position
    zones: dict[int, str]
    copy: Temporary | None = None  # the file, if it is not the user's

    def _run(self, work: Callable[[Query], T]) -> T:
        with new_workspace(_damaged(self.name)) as workspace:
            query = Query.of(workspace, _parquet(self.path), self.width)
            last = self.first + self.count - 1
            rows = f" WHERE file_row_number BETWEEN {self.first} AND {last}"
            if self.hides_row_numbers:  # slower: it decodes the rows that it skips
                rows = f" LIMIT {self.count} OFFSET {self.first}"
            query = query._replace(sql=query.sql + rows, zones=self.zones)
            return work(self._in_days(query) if self.durations else query)

    def _in_days(self, query: Query) -> Query:
        """Not as intervals: Polars cannot open predictions that hold Parquet's."""
        days = ", ".join(f"c{i} / {n} AS c{i}" for i, n in self.durations.items())
        types = [
            DAYS if i in self.durations else kind for i, kind in enumerate(query.types)
        ]
        sql = f"SELECT * REPLACE ({days}) FROM ({query.sql})"
        return query._replace(sql=sql, types=types)


def open_parquet(
    path: Path, name: str, options: ReadOptions, like: Layout | None
) -> Opened:
    stamp, pattern = Stamp.of(path), path_literal(path)
    with new_workspace(_damaged(name)) as workspace:
        names = workspace.connection.sql(f"FROM {_parquet(path)}").columns
        # DuckDB renames `X` beside `x`. A flat schema lists the true names.
        schema = workspace.rows(f"SELECT name FROM parquet_schema({pattern})")[1:]
        names = [row[0] for row in schema] if len(schema) == len(names) else names
        header = Header.of(name, names, Query.of(workspace, _parquet(path), len(names)))
        durations, zones = _times(workspace, path, header, like)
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
    page = min(_PAGE_BYTES, 8 * max([1, *counts]))  # none is longer than its group
    batch = max(4, len(names) // 32, 2 * budget.piece_bytes() // page)
    return header, [
        ParquetRows(
            name=name,
            stamp=stamp,
            path=stamp.path,
            width=len(names),
            first=first,
            count=count,
            batch=batch,
            hides_row_numbers=hides,
            durations=durations,
            zones=zones,
        )
        for first, count in stretches(counts, size)
    ]


def _times(
    workspace: Workspace, path: Path, header: Header, like: Layout | None
) -> tuple[dict[int, int], dict[int, str]]:
    """Find the time zones, and the durations that no model takes in `ticks`."""
    schemas = workspace.rows(
        f"SELECT value FROM parquet_kv_metadata({path_literal(path)}) "
        "WHERE key = 'ARROW:schema'"
    )
    try:
        found, zones = times_in(schemas[0][0]) if schemas else ({}, {})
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
    }, zones


def _damaged(name: str) -> str:
    return f"{name} is damaged or not a Parquet file"


def _parquet(path: Path) -> str:
    return f"read_parquet({path_literal(path)}, hive_partitioning=false)"
