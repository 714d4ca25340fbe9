"""Open a Parquet file, in pieces of about a row group."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from snapline.data import budget
from snapline.tables.reading.formats.cells import (
    HEAD_ROWS,
    Header,
    Piece,
    Query,
    Stamp,
    T,
)
from snapline.tables.reading.formats.typed import stretches, typed_header, typed_query
from snapline.tables.reading.table import numbered
from snapline.tables.reading.workspace import new_workspace, path_literal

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

    def _run(self, work: Callable[[Query], T]) -> T:
        with new_workspace(_damaged(self.name)) as workspace:
            query = typed_query(workspace, _parquet(self.stamp.path), self.width)
            last = self.first + self.count - 1
            rows = f" WHERE file_row_number BETWEEN {self.first} AND {last}"
            if self.hides_row_numbers:  # slower: it decodes the rows that it skips
                rows = f" LIMIT {self.count} OFFSET {self.first}"
            return work(query._replace(sql=query.sql + rows, batch=self.batch))

    def where(self, row: int) -> str:
        return numbered(self.name, self.first, row)


def open_parquet(path: Path, name: str) -> tuple[Header, list[Piece]]:
    stamp, pattern = Stamp.of(path), path_literal(path)
    with new_workspace(_damaged(name)) as workspace:
        names = workspace.connection.sql(f"FROM {_parquet(path)}").columns
        # DuckDB renames `X` beside `x`. A flat schema lists the true names.
        schema = workspace.rows(f"SELECT name FROM parquet_schema({pattern})")[1:]
        names = [row[0] for row in schema] if len(schema) == len(names) else names
        header = typed_header(
            name, names, typed_query(workspace, _parquet(path), len(names))
        )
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
        )
        for first, count in stretches(counts, size)
    ]


def _damaged(name: str) -> str:
    return f"{name} is damaged or not a Parquet file"


def _parquet(path: Path) -> str:
    return f"read_parquet({path_literal(path)}, hive_partitioning=false)"
