"""Open whatever holds a table: a file, several like files, or a dataframe."""

import glob
import os
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from snapline.tables.reading import workbook
from snapline.tables.reading.cells import (
    HEAD_ROWS,
    Cells,
    Workspace,
    column_names,
    explained,
    literal,
    stamp,
)
from snapline.tables.reading.delimited import open_delimited
from snapline.tables.reading.table import Layout, ReadOptions
from snapline.tables.reading.text_files import read_text
from snapline.tables.reading.words import match_names, quoted, tidy

PARQUET_SUFFIXES = (".parquet", ".pq")


def open_source(source: Any, options: ReadOptions, like: Layout | None) -> Cells:
    workspace = Workspace()
    if not is_files(source):
        return _open_frame(source, workspace)
    files = find_files(source)
    distinct = len({path.name for path in files}) == len(files)
    parts = [
        _open_file(path, path.name if distinct else str(path), workspace, options, like)
        for path in files
    ]
    return parts[0] if len(parts) == 1 else _stack(parts)


def is_files(source: Any) -> bool:
    paths = source if isinstance(source, list | tuple) else [source]
    return bool(paths) and all(isinstance(path, str | os.PathLike) for path in paths)


def find_files(source: Any) -> list[Path]:
    """List the files of a path, a glob or a list of them. A real name is no glob."""
    if isinstance(source, list | tuple):
        return [path for item in source for path in find_files(item)]
    path = Path(source).expanduser()
    if path.is_dir():
        raise ValueError(f'`{source}` is a folder. Name its files: "{path / "*.csv"}".')
    if path.exists():
        return [path]
    matches = map(
        Path, sorted(glob.glob(str(path), recursive=True), key=_natural_order)
    )
    if files := [match for match in matches if match.is_file()]:
        return files
    raise FileNotFoundError(f"There is no file `{source}`.")


def _natural_order(name: str) -> list[Any]:
    """Put part2 before part10."""
    return [
        int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)
    ]


def _open_file(
    path: Path,
    name: str,
    workspace: Workspace,
    options: ReadOptions,
    like: Layout | None,
) -> Cells:
    suffix = path.suffix.lower()
    if suffix in workbook.SUFFIXES:
        return workbook.open_workbook(path, name, workspace, options, like)
    if options.sheet is not None:
        raise ValueError(f"--sheet is for workbooks, and {name} is not one.")
    if suffix in PARQUET_SUFFIXES:
        pattern = literal(glob.escape(str(path.absolute())))
        with explained(f"{name} is damaged or not a Parquet file"):
            table = f"read_parquet({pattern}, hive_partitioning=false)"
            names = workspace.database.sql(f"FROM {table}").columns
            # DuckDB renames `X` beside `x`. A flat schema lists the true names.
            schema = workspace.rows(f"SELECT name FROM parquet_schema({pattern})")[1:]
            names = [row[0] for row in schema] if len(schema) == len(names) else names
            cells = _open_typed(name, table, names, workspace)
        cells.stamps[path.absolute()] = stamp(path)
        return cells
    text, notes = read_text(path, options.encoding)
    cells = open_delimited(text, name, workspace, options, like)
    cells.notes += notes
    return cells


def _open_frame(source: Any, workspace: Workspace) -> Cells:
    import narwhals as nw

    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise ValueError(
            "Give a table as a path, a glob or a pandas or Polars dataframe, "
            f"not as `{type(source).__name__}`."
        )
    names = [str(name) for name in frame.columns]
    if not names:
        raise ValueError("The dataframe has no columns.")
    native = frame.to_native()
    if frame.implementation.is_pandas():
        native = native.set_axis([f"c{i}" for i in range(len(names))], axis=1)
        native = native.assign(**{name: _plain(native[name]) for name in native})
    else:  # the bare stream, or DuckDB would ask for pyarrow
        native = SimpleNamespace(__arrow_c_stream__=native.__arrow_c_stream__)
    with explained("The dataframe cannot be read"):
        return _open_typed(
            "the dataframe", workspace.register(native), names, workspace
        )


def _plain(series: Any) -> Any:
    """Convert the pandas types that DuckDB refuses or guesses from a sample."""
    dtype = str(series.dtype)
    if dtype == "category":
        return series.cat.rename_categories(str).cat.as_unordered()
    if dtype.startswith("period"):
        return series.dt.to_timestamp()
    if dtype.startswith(("Sparse[float", "Sparse[int", "float16")):
        return series.astype(object).astype("float64")
    if series.dtype.kind in "Oc" and not dtype.startswith("str"):
        return series.astype("string")
    return series


def _open_typed(name: str, table: str, names: list[str], workspace: Workspace) -> Cells:
    """Open a source whose columns have types and names of their own."""
    tidy_names = column_names(names, name)
    query = f"FROM {table} AS source({', '.join(f'c{i}' for i in range(len(names)))})"
    kinds = workspace.database.sql(query).types
    texts = [f"c{i}" if kind.id == "varchar" else "''" for i, kind in enumerate(kinds)]
    head = workspace.rows(f"SELECT {', '.join(texts)} {query} LIMIT {HEAD_ROWS}")
    return Cells(
        name=name,
        workspace=workspace,
        query=query,
        names=tidy_names,
        where=lambda row: f"row {row + 1} of {name}",
        head=[[tidy(cell or "") for cell in row] for row in head],
    )


def _stack(parts: list[Cells]) -> Cells:
    """Put files one below another, matching their columns by name."""
    first = parts[0]
    queries = []
    for part in parts:
        found = match_names(first.names, part.names)
        odd = [name for name in first.names if name not in found]
        odd += [n for i, n in enumerate(part.names) if i not in set(found.values())]
        if odd:
            raise ValueError(
                f"{first.name} and {part.name} have different columns: only one of "
                f"them has {quoted(odd[0])}."
            )
        columns = ", ".join(f"c{at} AS c{i}" for i, at in enumerate(found.values()))
        queries.append(f"SELECT {columns} FROM ({part.query})")

    def where(row: int) -> str:
        for part in parts:
            [(count,)] = part.workspace.rows(f"SELECT count(*) FROM ({part.query})")
            if row < count:
                return part.where(row)
            row -= count
        raise IndexError(row)

    def repair() -> None:
        for part in parts:
            part.repair()
            with explained(f"{part.name} cannot be read"):
                part.workspace.rows(f"SELECT count(COLUMNS(*)) FROM ({part.query})")

    while len(queries) > 1:  # in pairs, since DuckDB limits the depth of a query
        pairs = (queries[i : i + 2] for i in range(0, len(queries), 2))
        queries = [f"({') UNION ALL ('.join(pair)})" for pair in pairs]
    notes = [note for part in parts for note in part.notes]
    return replace(
        first,
        name=f"{first.name} and {len(parts) - 1} more",
        query=queries[0],
        where=where,
        repair=repair,
        stamps={path: at for part in parts for path, at in part.stamps.items()},
        head=first.head if _spelt_alike(parts) else [],
        notes=[f"Read {len(parts)} files as one table.", *dict.fromkeys(notes)],
    )


def _spelt_alike(parts: list[Cells]) -> bool:
    return len({part.separator for part in parts}) == 1
