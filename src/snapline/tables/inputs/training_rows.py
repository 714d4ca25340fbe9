"""Open the data that a model is to learn from."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from snapline.data.cluster import is_dask
from snapline.tables.columns import Vectors, is_missing, spelled
from snapline.tables.inputs import folders, libsvm, stored
from snapline.tables.options import Options
from snapline.tables.reading import (
    Numbers,
    Table,
    TableParts,
    is_table_folder,
    open_table,
)
from snapline.tables.words import listed, match_names


def training_table(data: Any, options: Options) -> tuple[Table, Options]:
    """Open the table, and spell the columns that the options name as it does."""
    if stored.is_stored(data):
        table, options = _stored_table(data, options)
    elif options.labels is not None:
        raise ValueError(
            "--labels goes with a .npy file or NumPy array. For a table, give --target."
        )
    elif is_table_folder(data):
        table = _opened(data, options)
    elif folders.is_picture_folder(data):
        label = options.target or folders.LABEL
        table = folders.folder_table(data, label=label)
        options = replace(options, target=label, embed=[folders.FILE])
    elif isinstance(data, str | os.PathLike) and os.path.isdir(data):
        raise ValueError(
            f"`{data}` is a folder, and holds no Parquet or CSV table, and no PNG, "
            "JPEG, WebP, GIF, BMP, TIFF or AVIF picture."
        )
    elif libsvm.is_libsvm(data):
        table = libsvm.libsvm_table(data, libsvm.first_libsvm_index(data))
        options = replace(options, target=options.target or libsvm.TARGET)
    else:
        table = _opened(data, options)
    # No option can work on a matrix, which only poses as a column.
    names = [n for n in table.names if not isinstance(table.columns.get(n), Vectors)]
    if options.target is None:
        raise ValueError(
            f"Name the column to predict with --target: {listed(names, 20)}."
        )
    try:
        return table, options.with_names_from(names)
    except ValueError as error:
        if not table.headerless or "There is no" not in str(error):
            raise
        raise ValueError(
            f"{error} {table.name} seems to have no header, so its columns are named "
            "by position. If it has one, add --header."
        ) from None


def _opened(data: Any, options: Options) -> TableParts:
    text = [*options.categorical, *map(str, options.ordinal)]
    text += [*options.embed, *options.ngrams]
    if options.group is not None and not match_names(
        [str(options.group)], options.keep
    ):
        text.append(str(options.group))
    if options.task == "classification":
        text.append(str(options.target))
    others = (options.weight, options.group, options.time)
    needed = match_names(options.drop, [str(n) for n in others if n is not None])
    unread = [name for name in options.drop if name not in needed]
    return open_table(data, options, text=text, drop=unread)


def _stored_table(data: Any, options: Options) -> tuple[Table, Options]:
    if options.labels is None:
        raise ValueError("Give the embeddings' labels with --labels, a row for a row.")
    for option in ("embed", "ngrams", "encoder", "keep"):
        if getattr(options, option):
            raise ValueError(f"Stored embeddings are used alone, without --{option}.")
    table = stored.stored_table(data, options.labels, options.target, options)
    if options.target is None and len(table.names) == 2:
        options = replace(options, target=folders.LABEL)
    labels = table.columns.get(str(options.target))
    if isinstance(labels, Numbers) and options.task is None:
        known = labels.values[~is_missing(labels)]
        if not np.any(known % 1) and 2 * len(np.unique(known)) <= len(known):
            options = replace(options, task="classification")
    # New embeddings come without the labels' table, so its columns predict nothing.
    uses = [options.target, options.weight, options.group, options.time]
    needed = {*match_names([*filter(None, uses)], table.names).values()}
    spare = [name for i, name in enumerate(table.names[:-1]) if i not in needed]
    return table, replace(options, drop=[*spare, *filter(None, [options.time])])


def declared_orders(data: Any) -> dict[str, list[str]]:
    """Return the levels of a dataframe's ordered categorical columns."""
    if isinstance(data, str | os.PathLike | list | tuple | np.ndarray):
        return {}
    import narwhals.stable.v2 as nw

    if is_dask(data):  # its `_meta` has the columns' types, and costs no computing
        data = data._meta
    return {
        str(column.name): [spelled(level) for level in column.cat.get_categories()]
        for column in nw.from_native(data).lazy().head(1).collect().iter_columns()
        if nw.is_ordered_categorical(column)
    }
