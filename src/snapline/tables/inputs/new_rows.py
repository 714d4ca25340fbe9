"""Read the rows that a fitted model is to predict, or be scored on."""

import os
import re
import warnings
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from snapline.tables.columns import Embedded, as_numbers, text_column
from snapline.tables.embedding.pretrained import find_again
from snapline.tables.fitted import FittedTable
from snapline.tables.inputs import folders, stored
from snapline.tables.inputs.contents import unreadable_note
from snapline.tables.inputs.libsvm import is_libsvm, libsvm_table, new_libsvm_table
from snapline.tables.inputs.records import as_records, open_records
from snapline.tables.inputs.truths import synonyms, trained_values
from snapline.tables.reading import (
    ReadOptions,
    Table,
    Text,
    is_table_folder,
    open_table,
)
from snapline.tables.reading.sums import without_sums
from snapline.tables.reading.table import Layout
from snapline.tables.reading.values.formats import DAYS
from snapline.tables.terms.encoders import NumberEncoder
from snapline.tables.terms.expressions import Amount
from snapline.tables.terms.vector_encoders import (
    EmbeddingEncoder,
    NgramEncoder,
    VectorEncoder,
)
from snapline.tables.words import is_null, listed, quoted

_PARQUET_SOURCE = re.compile(r"(?i)\.(parquet|pq)( and \d+ more)?$")
_LOST_ROWS = re.compile(r"Left out |Skipped \S+ \w+ below ")


def read_rows(
    model: FittedTable,
    data: Any,
    reading: ReadOptions,
    labelled: bool = False,
    labels: Any = None,
    also: Sequence[str] = (),
    copies: bool = False,
) -> Table:
    """Return the model's columns of `data`, and any of `also`: in pieces, if it can.

    If the caller `copies` the rows, records keep their other keys.
    """
    target = model.target.column if labelled else None
    needed = model.needed_columns + model.sources([model.target.column]) * labelled
    optional = [*also, *filter(None, [model.weight, model.frequency] * labelled)]
    if records := as_records(model, data):
        data = open_records(model, records, needed, optional, copies)
    table = _of_another_kind(model, data, reading, target, labels)
    if table is None:
        wanted = {*needed, *optional}
        table = open_table(data, reading, like=layout_for(model, wanted))
        if labelled:  # a row of totals would be scored as one enormous case
            table = without_sums(table)
        doubts = [_doubt_of_unit(model, table, name) for name in table.columns]
        for note in filter(None, [*doubts, *filter(_LOST_ROWS.match, table.notes)]):
            warnings.warn(note, stacklevel=4)
    require_columns(needed, table.columns, table.name, table.names)
    return table


def layout_for(model: FittedTable, wanted: Container[str | None]) -> Layout:
    """Say how the wanted columns were read, and how else they may be spelt."""
    levels = {each.column: trained_values(each) for each in model.encoding.columns}
    for each in model.absorbed:
        levels = each.pairs | levels
    levels[target := model.target.column] = model.target.names
    if model.formula and model.formula.derived.get(target) == Amount(target):
        levels[target] = ["0", "1"]  # it was true and false
    columns = {
        name: dict(
            spelling,
            synonyms=synonyms(levels.get(name, [])),
            ticks=_may_be_ticks(model, name),
        )
        for name, spelling in model.layout["columns"].items()
        if name in wanted
    }
    return model.layout | {"columns": columns}


def require_columns(
    needed: list[str], found: Container[str], source: str, names: list[str]
) -> None:
    if absent := [name for name in needed if name not in found]:
        raise ValueError(
            f"The model needs {listed(absent, 10)}, not found in {source}. "
            f"The columns there are {listed(names, 20) or 'unnamed'}."
        )


def _may_be_ticks(model: FittedTable, name: str) -> bool:
    """Whether a model may have learnt a Parquet duration as its stored integers.

    Older model files did, and record no unit for it.
    """
    spelling = model.layout["columns"][name]
    if not _PARQUET_SOURCE.search(model.record.source) or "unit" in spelling:
        return False
    if spelling["kind"] == "number":
        return all(end % 1 == 0 for end in _range(model, name))
    return "numeric" in spelling


def _range(model: FittedTable, name: str) -> tuple[float, ...]:
    """Return the least and the greatest number in training, if the model has them."""
    for encoder in model.encoding.columns:
        if encoder.column == name and isinstance(encoder, NumberEncoder):
            return encoder.low, encoder.high
    return ()


def _doubt_of_unit(model: FittedTable, table: Table, name: str) -> str | None:
    """Say where a unit that only one side has could change the scale of a column."""
    unit = getattr(table.columns[name], "unit", "")
    trained = model.layout["columns"][name]
    column = f"Column {quoted(name)} of {table.name}"
    if unit == DAYS and _may_be_ticks(model, name):
        return (
            f"{column} holds durations, which are read as days, and the model was "
            "fitted on plain numbers. If those were not days, fit it again."
        )
    if {unit, trained.get("unit", "")} != {"%", ""}:
        return None
    largest = max(table.parts.map(partial(_largest, name)))
    size = max(map(abs, _range(model, name)), default=1.0)
    # The readings are a factor of 100 apart, so past 10 the other one is the nearer.
    if unit:
        is_wrong, is_doubtful = size > max(1, 10 * largest), True
        doubt = (
            f"{column} has percent signs, and the model was fitted without them, so "
            "`12%` could be 0.12 or 12. Write the column as in training."
        )
    else:
        is_wrong, is_doubtful = largest > 10 * size, largest > min(1, size)
        doubt = (
            f"{column} has plain numbers as large as {largest:g}, and the model was "
            "fitted on percentages, where `12%` is 0.12. Add the percent signs, or "
            "write fractions."
        )
    if is_wrong:
        raise ValueError(doubt)
    return f"{doubt} The cells are read as fractions." if is_doubtful else None


def _largest(name: str, piece: Table) -> float:
    return float(np.fmax.reduce(np.abs(as_numbers(piece.columns[name])), initial=0))


def _of_another_kind(
    model: FittedTable,
    data: Any,
    reading: ReadOptions,
    target: str | None,
    labels: Any,
) -> Table | None:
    """Read LIBSVM files, embeddings, pictures or bare texts. A table gives None."""
    first, others = next(iter(model.encoding.columns), None), model.encoding.columns[1:]
    kind = first.kind if isinstance(first, EmbeddingEncoder) else "other"
    if kind is None:
        if not stored.is_stored(data):
            raise ValueError("This model was fitted to a .npy file, and needs one.")
        if target is not None and labels is None:
            raise ValueError("Give the embeddings' labels with --labels.")
        missing = [*model.layout["missing"], *reading.missing]
        reading = replace(reading, missing=missing, not_missing=model.target.names)
        table = stored.stored_table(data, labels, target, reading)
        if not model.classes and isinstance(table.columns.get(target or ""), Text):
            raise ValueError("This model predicts a number, and the labels are text.")
        return table
    takes_text = not others and (kind == "text" or isinstance(first, NgramEncoder))
    if takes_text and len(getattr(data, "shape", ())) == 1:  # a Series or an array
        data = list(data)
    if labels is not None or stored.is_stored(data):
        raise ValueError(
            "A .npy file or an array, and --labels, are for a model that was fitted "
            "to stored embeddings. This one takes the kind of data that it was given."
        )
    if isinstance(first, VectorEncoder):
        if not is_libsvm(data):
            raise ValueError("This model was fitted to a LIBSVM file, and needs one.")
        if reading.first_index is None:
            return new_libsvm_table(data, first.first, first.width)
        return libsvm_table(data, reading.first_index, first.width)
    if isinstance(first, EmbeddingEncoder) and kind == "picture" and not others:
        return _pictures(first, data, target)
    if first and takes_text and _are_texts(data):
        texts = [each.strip() if isinstance(each, str) else "" for each in data]
        columns = {first.column: text_column(texts)}
        return Table.of("the texts", len(data), columns, where=_item)
    return None


def _pictures(encoder: EmbeddingEncoder, data: Any, target: str | None) -> Table | None:
    """Read a folder of pictures, their files, or Pillow images. A table gives None."""
    from PIL.Image import Image

    items = data if isinstance(data, list | tuple) else [data]
    if any(isinstance(item, Image) for item in items):
        from snapline.tables.embedding.batches import embed
        from snapline.tables.embedding.pictures import as_picture

        assert encoder.encoder
        pictures = [as_picture(item, row) for row, item in enumerate(items)]
        X, faults = embed(pictures, "picture", find_again(encoder.encoder))
        note = unreadable_note(f"{_item(row)} ({why})" for row, why in faults.items())
        columns = {encoder.column: Embedded(X)}
        return Table.of("the pictures", len(X), columns, [note] * bool(faults), _item)
    if folders.is_picture_folder(data):
        return folders.folder_table(data, encoder.column, target)
    if folders.are_picture_files(data):
        return folders.files_table(data, encoder.column)
    is_folder = isinstance(data, str | os.PathLike) and os.path.isdir(data)
    if is_folder and not is_table_folder(data):
        raise ValueError(f"There is no picture in `{data}`.")
    return None


def _item(row: int) -> str:
    return f"item {row}"


def _are_texts(data: Any) -> bool:
    """Tell a list of texts from a list of files."""
    return (
        isinstance(data, list | tuple)
        and all(isinstance(each, str) or is_null(each) for each in data)
        and not all(isinstance(each, str) and os.path.isfile(each) for each in data)
    )
