"""Embeddings that were made elsewhere, and their labels, as a table."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables import limits
from snapline.tables.columns import Embedded
from snapline.tables.inputs.folders import LABEL
from snapline.tables.inputs.labels import (
    SUFFIXES,
    TITLE_LINES,
    label_cells,
    label_table,
)
from snapline.tables.reading import ReadOptions, Table, read_table
from snapline.tables.reading.sources import workbook
from snapline.tables.reading.sources.grid import Cell, as_cell
from snapline.tables.words import counted, find

EMBEDDING = "embedding"


def is_stored(data: Any) -> bool:
    return isinstance(data, np.ndarray) or _suffix(data) == ".npy"


def stored_table(
    data: Any,
    labels: Any = None,
    target: str | None = None,
    reading: ReadOptions = ReadOptions(),  # noqa: B008
) -> Table:
    """Read a matrix with a row for each example, and its labels if they are given.

    The labels are an array, a .npy file, a file with one on each line, or the column
    `target` of a table. Such a table's other columns come too.
    """
    name = Path(data).name if _suffix(data) else "the array"
    X = _matrix(_array(data), name)
    columns: dict[str, Any] = {}
    notes: list[str] = []
    if labels is not None:
        columns, notes, n = _labels(labels, target, reading, len(X))
        if n != len(X):
            may_have_title = (
                0 < n - len(X) < TITLE_LINES and _suffix(labels) in SUFFIXES
            )
            may_end_blank = n < len(X) and _suffix(labels) in workbook.SUFFIXES
            raise ValueError(
                f"{name} has {counted(len(X), 'row')}, but there are "
                f"{counted(n, 'label')}. Each row needs one, in the same order."
                + " Below a title, name their heading with --target." * may_have_title
                + " If the last cells are blank, write NA in them." * may_end_blank
            )
    columns[EMBEDDING] = Embedded(X)
    return replace(Table.of(name, len(X), columns, notes), options=reading)


def _suffix(data: Any) -> str | None:
    return Path(data).suffix.lower() if isinstance(data, str | os.PathLike) else None


def _array(data: Any) -> NDArray:
    if _suffix(data) is None:
        return np.asarray(data)
    try:
        with Path(data).expanduser().open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        reason = f"it is not a whole .npy file ({error})"
        if "allow_pickle" in str(error):
            reason = (
                "it holds pickled objects, which can run code. Save it as numbers, or "
                "after .astype(str)"
            )
        raise ValueError(f"Cannot read `{data}`: {reason}.") from None


def _matrix(X: NDArray, name: str) -> NDArray:
    if X.ndim != 2 or not X.size or X.dtype.kind not in "fiub":
        raise ValueError(
            f"Embeddings are numbers with a row for each example, and {name} is "
            f"{X.dtype} of shape {X.shape}."
        )
    X = np.ascontiguousarray(X, np.float32 if X.itemsize <= 4 else np.float64)
    largest = np.maximum(X.max(axis=1), -X.min(axis=1))
    if (bad := ~(largest < limits.EMBEDDING_MAGNITUDE)).any():
        raise ValueError(
            f"Row {bad.argmax() + 1:,} of {name} holds {largest[bad.argmax()]}, and an "
            f"embedding needs finite numbers below {limits.EMBEDDING_MAGNITUDE:.0e}."
        )
    return X


def _labels(
    labels: Any, target: str | None, reading: ReadOptions, n_rows: int
) -> tuple[dict[str, Any], list[str], int]:
    """Return the columns, notes on reading them, and their length."""
    cells: Sequence[Cell] | None = None
    notes: list[str] = []
    if _suffix(labels) in SUFFIXES:
        cells, notes = label_cells(Path(labels).expanduser(), target, reading, n_rows)
    elif is_stored(labels) or not (_suffix(labels) or hasattr(labels, "columns")):
        if (array := _array(labels)).shape[1:] not in ((), (1,)):
            raise ValueError(
                f"The labels have the shape {array.shape}, not one for each row."
            )
        array = array.astype(str) if array.dtype.kind == "S" else array
        cells = [*map(as_cell, array.ravel().tolist())]
    if cells is not None:
        if not cells:
            return {}, notes, 0
        table = label_table(target or LABEL, cells, reading)
        [column] = table.columns.values()
        return {target or LABEL: column}, notes + table.notes, table.n_rows
    table = read_table(labels, reading)
    if table.n_rows < n_rows:  # read as new rows, the empty ones keep their places
        table = read_table(labels, reading, like=table.layout())
    columns = dict(table.columns)
    if len(columns) == 1:
        columns = {target or LABEL: next(iter(columns.values()))}
    elif target is not None:
        columns[target] = columns.pop(find(target, table.names))
    return columns, table.notes, table.n_rows
