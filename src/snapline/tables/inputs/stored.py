"""Embeddings that were made elsewhere, and their labels, as a table."""

import csv
import os
import re
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.files import explaining
from snapline.tables import limits
from snapline.tables.columns import Embedded, is_gap, numbers_in, spelled
from snapline.tables.inputs.folders import LABEL
from snapline.tables.reading import Numbers, ReadOptions, Table, join, read_table
from snapline.tables.reading.delimited.text_files import read_text
from snapline.tables.reading.levels import ranked
from snapline.tables.reading.table import Kind, numbered
from snapline.tables.reading.values.numbers import is_number
from snapline.tables.reading.values.scan import Scanned
from snapline.tables.reading.values.shortcuts import Shortcut
from snapline.tables.reading.values.spelling import ColumnReader, decide_rules
from snapline.tables.reading.values.survey import Survey
from snapline.tables.words import counted, find

EMBEDDING = "embedding"
PLAIN_SUFFIXES = ("", ".txt", ".csv", ".tsv", ".labels")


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
            raise ValueError(
                f"{name} has {counted(len(X), 'row')}, but there are "
                f"{counted(n, 'label')}. Each row needs one, in the same order."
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
    values: list[str] | None = None
    notes: list[str] = []
    if _suffix(labels) in PLAIN_SUFFIXES:
        values, notes = _lines(Path(labels).expanduser(), target, reading, n_rows)
    elif is_stored(labels) or not (_suffix(labels) or hasattr(labels, "columns")):
        if (array := _array(labels)).shape[1:] not in ((), (1,)):
            raise ValueError(
                f"The labels have the shape {array.shape}, not one for each row."
            )
        array = array.astype(str) if array.dtype.kind == "S" else array
        given = array.ravel().tolist()
        if not any(isinstance(each, str) for each in given):  # which alone have marks
            reading = replace(reading, decimal=None)
        values = ["" if is_gap(each) else spelled(each) for each in given]
    if values is not None:
        return _column(target or LABEL, values, reading, notes)
    table = read_table(labels, reading)
    columns = dict(table.columns)
    if len(columns) == 1:
        columns = {target or LABEL: columns[table.names[0]]}
    elif target is not None:
        columns[target] = columns.pop(find(target, table.names))
    return columns, table.notes, table.n_rows


def _lines(
    path: Path, target: str | None, reading: ReadOptions, n_rows: int
) -> tuple[list[str] | None, list[str]]:
    """Read a label from each line, unless the file has several columns."""
    with explaining(f"Cannot read `{path}`"):
        text, notes = read_text(path, reading.encoding)
    if not text.strip():
        raise ValueError(f"{path.name} is empty, and should hold the labels.")
    lines = text.removeprefix("\ufeff").removesuffix("\n").split("\n")
    is_table = path.suffix.lower() in (".csv", ".tsv")
    if is_table and not target and re.fullmatch(r"[,;\t][^,;\t]+", lines[0]):
        rows = csv.reader(lines[1:], delimiter=lines[0][0])  # pandas's index is first
        return ["".join(row[1:]).strip() for row in rows if row], notes
    if (is_table or target) and any(
        len(next(csv.reader(lines[:1], delimiter=mark), [])) > 1
        for mark in {*",;\t"} - {reading.decimal}
    ):
        return None, []
    if is_table:
        lines = [",".join(row) for row in csv.reader(lines)]
    lines = [line.strip() for line in lines]
    while len(lines) > n_rows and not lines[-1]:
        lines.pop()
    # Only a name that is no other row's label, nor a number, can be a heading.
    first = lines[0]
    is_name = first and first not in lines[1:] and not numbers_in([first])
    has_heading = reading.header
    if has_heading is None and is_table and first == "0" and len(lines) == n_rows + 1:
        has_heading = True  # pandas's name for a column that has none
        notes = [*notes, f"The first line of {path.name}, `0`, is taken as a heading."]
    if has_heading is None:
        has_heading = bool(is_name) and (
            len(lines) == n_rows + 1 or first.lower() in (LABEL, "labels", target)
        )
    return lines[has_heading:], notes


def _column(
    name: str, cells: list[str], reading: ReadOptions, notes: list[str]
) -> tuple[dict[str, Any], list[str], int]:
    """Read labels as a table's cells are, except that one word makes them all text."""
    spellings, codes = ranked(cells)
    scanned = Scanned("varchar")
    scanned.spell(codes, spellings)
    scanned.blank(reading)
    written = [*compress(scanned.spellings, present := scanned.present)]
    long = {cell for cell in written if len(cell) > 15 and cell.isdecimal()}
    are_codes = len({*map(float, long)}) < len(long)  # which floats would merge
    is_plain = not (are_codes or reading.decimal == "," or "_" in "".join(written))
    if is_plain and (numbers := numbers_in(written)):  # many times quicker
        values = np.full(len(present), np.nan)
        values[present] = numbers
        column: Any = Numbers(values[codes])
    else:
        survey = Survey.of(scanned, len(cells))
        reader = ColumnReader(name, survey, partial(numbered, "the labels", 0), True)
        is_text = are_codes or not all(map(is_number, survey.present))
        kind: Kind = "text" if is_text else "number"
        rule = decide_rules([(reader, kind)], reading, None, None)[name]
        column, notes = rule.convert(scanned, len(cells)), notes + reader.notes
    if isinstance(column, Numbers):  # so that --missing -1 finds -1.000e+00
        Scanned("double", Shortcut("number", "@"), column.values).blank(reading)
    return join([{name: column}]), notes, len(cells)
