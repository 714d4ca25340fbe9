"""Sources whose columns have types and names of their own: Parquet and dataframes."""

import glob
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from snapline.data import budget
from snapline.tables.reading.cells import (
    HEAD_ROWS,
    Header,
    Piece,
    Query,
    Stamp,
    T,
    column_names,
)
from snapline.tables.reading.words import tidy
from snapline.tables.reading.workspace import Workspace, literal, new_workspace

_BATCH = 100
_MOST_PIECES = 10**7
FRAME = "the dataframe"
TEXT_TYPES = ("varchar", "enum", "boolean")


@dataclass(frozen=True, kw_only=True)
class ParquetRows(Piece):
    stamp: Stamp
    width: int
    first: int
    count: int
    hides_row_numbers: bool  # behind a column of the same name as DuckDB's

    def _run(self, work: Callable[[Query], T]) -> T:
        with new_workspace(_damaged(self.name)) as workspace:
            query = _query(workspace, _parquet(self.stamp.path), self.width)
            last = self.first + self.count - 1
            rows = f" WHERE file_row_number BETWEEN {self.first} AND {last}"
            if self.hides_row_numbers:  # slower: it decodes the rows that it skips
                rows = f" LIMIT {self.count} OFFSET {self.first}"
            # DuckDB holds a page or two of every column that it is reading.
            batch = max(_BATCH, self.width // 32)
            return work(query._replace(sql=query.sql + rows, batch=batch))

    def where(self, row: int) -> str:
        return numbered(self.name, self.first, row)


@dataclass(frozen=True, kw_only=True)
class FrameRows(Piece):
    """A pandas or Polars dataframe, or some of one."""

    frame: Any

    def _run(self, work: Callable[[Query], T]) -> T:
        frame, width = self.frame, self.frame.shape[1]
        if hasattr(frame, "set_axis"):
            frame = frame.set_axis([f"c{i}" for i in range(width)], axis=1)
            plain = {name: _plain(series) for name, series in frame.items()}
            frame = frame.assign(**{k: v for k, v in plain.items() if v is not None})
            numbers, texts = partial(_pandas_numbers, frame), partial(_texts, frame)
        else:  # the bare stream, or DuckDB would ask for pyarrow
            numbers, texts = partial(_polars_numbers, frame), None
            frame = SimpleNamespace(__arrow_c_stream__=frame.__arrow_c_stream__)
        with new_workspace("The dataframe cannot be read") as workspace:
            query = _query(workspace, workspace.register(frame), width)
            return work(query._replace(numbers=numbers, texts=texts))


def _pandas_numbers(frame: Any, position: int) -> Any:
    return np.array(frame[f"c{position}"].to_numpy(float, na_value=np.nan))


def _texts(frame: Any, position: int) -> tuple[Any, list[str]]:
    codes, distinct = frame[f"c{position}"].factorize()
    return codes.astype(np.int32), distinct.tolist()


def _polars_numbers(frame: Any, position: int) -> Any:
    return frame.to_series(position).cast(float).to_numpy(writable=True)


def numbered(name: str, first: int, row: int) -> str:
    return f"row {first + row + 1} of {name}"


def open_parquet(path: Path, name: str) -> tuple[Header, list[Piece]]:
    stamp, pattern = Stamp.of(path), literal(glob.escape(str(path.absolute())))
    with new_workspace(_damaged(name)) as workspace:
        names = workspace.connection.sql(f"FROM {_parquet(path)}").columns
        # DuckDB renames `X` beside `x`. A flat schema lists the true names.
        schema = workspace.rows(f"SELECT name FROM parquet_schema({pattern})")[1:]
        names = [row[0] for row in schema] if len(schema) == len(names) else names
        header = _header(name, names, _query(workspace, _parquet(path), len(names)))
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
    stretches = _stretches(counts, size)
    return header, [
        ParquetRows(
            name=name,
            stamp=stamp,
            width=len(names),
            first=first,
            count=count,
            hides_row_numbers=hides,
        )
        for first, count in stretches
    ]


def open_frame(source: Any) -> tuple[Header, list[Piece]]:
    import narwhals as nw

    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise ValueError(
            "Give a table as a path, a glob or a pandas, Polars or Dask dataframe, "
            f"not as `{type(source).__name__}`."
        )
    if not (names := [str(name) for name in frame.columns]):
        raise ValueError("The dataframe has no columns.")
    if frame.implementation.is_polars():  # DuckDB cannot take its type for no values
        native = frame.to_native()
        nulls = {
            name: str for name, kind in native.schema.items() if str(kind) == "Null"
        }
        frame = nw.from_native(native.cast(nulls) if nulls else native, eager_only=True)
    top = frame_rows(frame[:HEAD_ROWS].to_native())
    header = top.run(lambda query: _header(FRAME, names, query))
    return header, [
        frame_rows(frame[first : first + count].to_native())
        for first, count in _stretches([len(frame)], header.rows_in_piece())
    ]


def frame_rows(frame: Any) -> Piece:
    return FrameRows(name=FRAME, frame=frame)


def _stretches(groups: list[int], size: int) -> Iterator[tuple[int, int]]:
    """Join small groups of rows and split large ones. Yield each start and length."""
    first = waiting = 0
    for group in groups:
        if waiting and waiting + group > size:
            yield first, waiting
            first, waiting = first + waiting, 0
        for left in range(round(group / size), 1, -1):
            yield first, (count := group // left)
            first, group = first + count, group - count
        waiting += group
    if waiting:
        yield first, waiting


def _damaged(name: str) -> str:
    return f"{name} is damaged or not a Parquet file"


def _parquet(path: Path) -> str:
    pattern = literal(glob.escape(str(path.absolute())))
    return f"read_parquet({pattern}, hive_partitioning=false)"


def _query(workspace: Workspace, table: str, width: int) -> Query:
    sql = f"FROM {table} AS source({', '.join(f'c{i}' for i in range(width))})"
    return Query(workspace, sql, workspace.types(sql))


def _header(name: str, names: list[str], query: Query) -> Header:
    names = column_names(names, name)
    texts = [
        f"c{i}::VARCHAR" if kind in TEXT_TYPES else "''"
        for i, kind in enumerate(query.types)
    ]
    head = query.workspace.rows(
        f"SELECT {', '.join(texts)} {query.sql} LIMIT {HEAD_ROWS}"
    )
    tidied = [[tidy(cell or "") for cell in row] for row in head]
    return Header(name, names, tidied, query.types)


def _plain(series: Any) -> Any:
    """Convert a pandas type that DuckDB refuses or guesses from a sample, or None."""
    dtype = str(series.dtype)
    if dtype == "category":
        return series.cat.rename_categories(str).cat.as_unordered()
    if dtype.startswith("period"):
        return series.dt.to_timestamp()
    if dtype.startswith(("Sparse[float", "Sparse[int", "float16")):
        return series.astype(object).astype("float64")
    if series.dtype.kind in "Oc" and not dtype.startswith("str"):
        return series.astype("string")
    return None
