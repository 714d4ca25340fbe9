"""Open the data that a model is to learn from."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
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
    is_files,
    is_table_folder,
    open_table,
)
from snapline.tables.reading.sources.converted import is_stream
from snapline.tables.terms.roles import Categories, names_subjects, names_times
from snapline.tables.words import listed, match_names


def training_table(data: Any, options: Options) -> tuple[Table, Options]:
    """Open the table, and spell the columns that the options name as it does."""
    index = None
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
        first = options.first_index
        first = libsvm.first_libsvm_index(data) if first is None else first
        table = libsvm.libsvm_table(data, first)
        options = replace(options, target=options.target or libsvm.TARGET)
    elif index := _time_index(data, options):
        table = _opened(data.assign(**{index: data.index}), options)
    else:
        table = _opened(data, options)
    # No option can work on a matrix, which only poses as a column.
    names = [n for n in table.names if not isinstance(table.columns.get(n), Vectors)]
    names = [name for name in names if name != index]
    if options.target is None:
        raise ValueError(
            f"Name the column to predict with --target: {listed(names, 20)}."
        )
    try:
        options = options.with_names_from(names)
    except ValueError as error:
        if not table.headerless or "There is no" not in str(error):
            raise
        raise ValueError(
            f"{error} {table.name} seems to have no header, so its columns are named "
            "by position. If it has one, add --header."
        ) from None
    return table, replace(options, drop=[*options.drop, *filter(None, [index])])


def _time_index(data: Any, options: Options) -> str | None:
    """Name a pandas index of dates, which predicts nothing but can order the rows."""
    kind = type(getattr(data, "index", None)).__name__
    if (
        kind not in ("DatetimeIndex", "PeriodIndex")
        or data.ndim != 2
        or _has_folds(options)
    ):
        return None
    name = str(data.index.name or "index")
    return None if match_names([name], [*map(str, data.columns)]) else name


def _opened(data: Any, options: Options) -> TableParts:
    text = [*options.categorical, *map(str, [*options.ordinal, *options.reference])]
    text += [*options.embed, *options.ngrams]
    ids = [str(name) for name in (options.group, *options.cluster) if name is not None]
    numeric = match_names(ids, [*options.keep, str(options.time)])
    text += [name for name in ids if name not in numeric]
    if options.task == "classification":
        text.append(str(options.target))
    needed = match_names(options.drop, _row_columns(options))
    unread = [name for name in options.drop if name not in needed]
    numbers = [*options.continuous, *options.discrete, str(options.target)]
    read = partial(open_table, data, options, amounts=numbers)
    # A dropped id or date predicts nothing, but still shows which rows are dependent.
    subjects = [name for name in unread if names_subjects(name)]
    telling = [*subjects, *filter(names_times, unread)]
    if unread and not (_has_folds(options) or _is_read_once(data)):
        with suppress(ValueError):  # it may have been dropped for being unreadable
            others = [name for name in unread if name not in telling]
            return read(text=text + subjects, dates_only=others)
    return read(text=text, drop=unread)


def _is_read_once(data: Any) -> bool:
    is_pipe = isinstance(data, str | os.PathLike) and Path(data).is_fifo()
    return is_pipe or type(data).__name__ == "RecordBatchReader"


def _has_folds(options: Options) -> bool:
    return options.shuffle or (options.group, options.time) != (None, None)


def _row_columns(options: Options) -> list[str]:
    return [str(n) for n in (*options.row_columns, options.time) if n is not None]


def _stored_table(data: Any, options: Options) -> tuple[Table, Options]:
    if options.labels is None:
        raise ValueError("Give the embeddings' labels with --labels, a row for a row.")
    for option in ("embed", "ngrams", "encoder", "keep", "exposure", "offset"):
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
    uses = [options.target, *_row_columns(options)]
    needed = {*match_names([*filter(None, uses)], table.names).values()}
    spare = [name for i, name in enumerate(table.names[:-1]) if i not in needed]
    return table, replace(options, drop=[*spare, *filter(None, [options.time])])


def declared_categories(data: Any, table: Table) -> dict[str, Categories]:
    """Return the levels of the columns whose order a dataframe or value labels fix."""
    if is_files(data) or is_stream(data) or stored.is_stored(data):
        orders = table.source.header.orders if isinstance(table, TableParts) else {}
        return {name: Categories(levels, False) for name, levels in orders.items()}
    import narwhals.stable.v2 as nw

    if is_dask(data):  # its `_meta` has the columns' types, and costs no computing
        data = data._meta
    if hasattr(data, "select_dtypes") and "category" not in map(str, data.dtypes):
        return {}
    frame = nw.from_native(data).lazy().head(1).collect()
    is_pandas = frame.implementation.is_pandas_like()  # which orders every one
    return {
        str(column.name): Categories(
            [spelled(level) for level in column.cat.get_categories()], is_ordered
        )
        for column in frame.iter_columns()
        if (is_ordered := nw.is_ordered_categorical(column))
        or (is_pandas and column.dtype == nw.Categorical)
    }
