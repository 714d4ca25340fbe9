"""Read the rows that a fitted model is to predict, or be scored on."""

import os
from typing import TYPE_CHECKING, Any

from snapline.tables.columns import text_column
from snapline.tables.inputs import folders, stored
from snapline.tables.inputs.libsvm import is_libsvm, libsvm_table
from snapline.tables.inputs.truths import synonyms, trained_values
from snapline.tables.reading import (
    ReadOptions,
    Table,
    TableParts,
    Text,
    is_table_folder,
    open_table,
)
from snapline.tables.terms.encoders import VectorEncoder
from snapline.tables.terms.vector_encoders import EmbeddingEncoder, NgramEncoder
from snapline.tables.words import listed

if TYPE_CHECKING:
    from snapline.tables.model import TableModel

GAPS = ("None", "nan", "<NA>")


def read_rows(
    model: "TableModel",
    data: Any,
    reading: ReadOptions,
    labelled: bool = False,
    labels: Any = None,
) -> Table | TableParts:
    """Return the model's columns of `data`: in pieces, if it is a table."""
    target = model.target.column if labelled else None
    needed = [encoder.column for encoder in model.encoding.columns]
    table: Table | TableParts | None = _of_another_kind(
        model, data, reading, target, labels
    )
    if table is None:
        wanted = {*needed, target, model.weight if labelled else None}
        levels = {each.column: trained_values(each) for each in model.encoding.columns}
        levels[model.target.column] = model.target.names
        columns = {
            name: spelling | {"synonyms": synonyms(levels.get(name, []))}
            for name, spelling in model.layout["columns"].items()
            if name in wanted
        }
        like = model.layout | {"columns": columns}
        table = open_table(data, reading, like=like)
    needed += [model.target.column] * labelled
    if absent := [name for name in needed if name not in table.columns]:
        raise ValueError(
            f"The model needs {listed(absent, 10)}, which {table.name} lacks. "
            f"Its columns are {listed(table.names, 20)}."
        )
    return table


def _of_another_kind(
    model: "TableModel",
    data: Any,
    reading: ReadOptions,
    target: str | None,
    labels: Any,
) -> Table | None:
    """Read LIBSVM files, embeddings, pictures or bare texts. A table gives None."""
    first, *others = model.encoding.columns
    kind = first.kind if isinstance(first, EmbeddingEncoder) else "other"
    if kind is None:
        if not stored.is_stored(data):
            raise ValueError("This model was fitted to a .npy file, and needs one.")
        if target is not None and labels is None:
            raise ValueError("Give the embeddings' labels with --labels.")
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
        return libsvm_table(data, first.first, first.width)
    if others:
        return None
    if kind == "picture" and folders.is_picture_folder(data):
        return folders.folder_table(data, first.column, target)
    if kind == "picture" and folders.are_picture_files(data):
        return folders.files_table(data, first.column)
    if (
        kind == "picture"
        and isinstance(data, str | os.PathLike)
        and os.path.isdir(data)
        and not is_table_folder(data)
    ):
        raise ValueError(f"There is no picture in `{data}`.")
    if takes_text and _are_texts(data):
        texts = [each.strip() if isinstance(each, str) else "" for each in data]
        column = {first.column: text_column(texts)}
        return Table(
            "the texts", len(data), {**column}, [*column], [], lambda i: f"item {i}"
        )
    return None


def _are_texts(data: Any) -> bool:
    """Tell a list of texts from a list of files."""
    return (
        isinstance(data, list | tuple)
        and all(isinstance(each, str) or str(each) in GAPS for each in data)
        and not all(isinstance(each, str) and os.path.isfile(each) for each in data)
    )
