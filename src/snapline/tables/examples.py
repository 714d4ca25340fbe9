"""From a file or a frame to the rows that a model learns from, or is scored on."""

import os
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from snapline.data.cluster import is_dask
from snapline.tables import folders, stored
from snapline.tables.columns import (
    Columns,
    Embedded,
    Floats,
    Rows,
    Vectors,
    as_numbers,
    is_missing,
    merge_spellings,
    spelled,
    take_all,
)
from snapline.tables.options import Options
from snapline.tables.reading import (
    Numbers,
    Table,
    TableParts,
    Text,
    first_libsvm_index,
    is_libsvm,
    is_table_folder,
    open_table,
    read_libsvm,
)
from snapline.tables.reading.words import match_names
from snapline.tables.words import counted, listed

LIBSVM_TARGET, LIBSVM_FEATURES = "label", "features"


def libsvm_table(path: Any, first: int, width: int | None = None) -> Table:
    """Read a LIBSVM file as two columns: the labels, and a vector for each row."""
    from scipy.sparse import csr_array

    X, labels = read_libsvm(path, width, first)
    columns: Any = {
        LIBSVM_TARGET: Numbers(labels),
        LIBSVM_FEATURES: Vectors(csr_array(X), first),
    }
    name = Path(path).name if isinstance(path, str | os.PathLike) else "the files"
    return Table(
        name, len(labels), columns, [*columns], [], lambda i: f"row {i + 1} of {name}"
    )


def training_table(data: Any, options: Options) -> tuple[Table | TableParts, Options]:
    """Open the table, and spell the columns that the options name as it does."""
    table: Table | TableParts
    if stored.is_stored(data):
        table, options = _stored_table(data, options)
    elif options.labels is not None:
        raise ValueError("--labels goes with a .npy file. For a table, give --target.")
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
    elif is_libsvm(data):
        table = libsvm_table(data, first_libsvm_index(data))
        options = replace(options, target=options.target or LIBSVM_TARGET)
    else:
        table = _opened(data, options)
    if options.target is None:
        raise ValueError(
            f"Name the column to predict with --target: {listed(table.names, 20)}."
        )
    try:
        return table, options.with_names_from(table.names)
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


@dataclass(frozen=True)
class Examples:
    """The rows of a table that have a target and a weight above zero."""

    columns: Columns
    weights: Floats
    kept: Rows  # their positions in the table
    notes: list[str]

    @classmethod
    def of(
        cls, table: Table, target: str, weight: str | None, are_exposures: bool = False
    ) -> "Examples":
        kept, weights, unused = usable_rows(table, target, weight)
        notes = unused_notes(unused, table.columns, target, weight)
        columns, merges = merge_all_spellings(take_all({**table.columns}, kept))
        if weight is not None and not are_exposures and np.any(weights % 1):
            weights = weights / weights.mean()  # they do not count rows
        return cls(columns, weights, kept, notes + merges)


@dataclass(frozen=True)
class Census:
    """What is known of all the rows in use, and the rows that validation works on.

    Of a tall table, `columns` holds digests, and each row had a `chance` to be in the
    `sample`. Of any other, both are the rows themselves.
    """

    columns: Columns
    missing: dict[str, int]
    n_rows: int
    total_weight: float  # as it is written
    has_fractional_weights: bool
    notes: list[str]
    sample: Examples
    chance: float = 1.0
    countless: Collection[str] = ()  # columns with more levels than the limit

    @property
    def is_tall(self) -> bool:
        return self.chance < 1

    @classmethod
    def of(cls, examples: Examples, weight: str | None) -> "Census":
        columns, weights = examples.columns, examples.weights
        written = weights if weight is None else as_numbers(columns[weight])
        return cls(
            columns=columns,
            missing={k: int(is_missing(each).sum()) for k, each in columns.items()},
            n_rows=len(weights),
            total_weight=float(written.sum()),
            has_fractional_weights=weight is not None and bool(np.any(written % 1)),
            notes=examples.notes,
            sample=examples,
        )


def usable_rows(
    table: Table, target: str, weight: str | None
) -> tuple[Rows, Floats, tuple[int, int]]:
    """Return the rows to use and their weights, and count those that lack either."""
    unlabelled = is_missing(table.columns[target])
    weights = (
        np.ones(table.n_rows) if weight is None else _weights(table, weight, target)
    )
    weightless = ~unlabelled & (weights == 0)
    unread = [is_missing(c) for c in table.columns.values() if isinstance(c, Embedded)]
    unused = np.any([unlabelled, weightless, *unread], axis=0)
    kept = np.flatnonzero(~unused) if unused.any() else slice(None)
    return kept, weights[kept], (int(unlabelled.sum()), int(weightless.sum()))


def unused_notes(
    counts: tuple[int, int], columns: Mapping[str, Any], target: str, weight: str | None
) -> list[str]:
    reasons = f"without a value of `{target}`", f"with a `{weight}` of 0"
    notes = [
        f"{counted(count, 'row')} {why} left out."
        for count, why in zip(counts, reasons, strict=True)
        if count
    ]
    return notes + [
        f"In `{target}`, `{word}` is read as no value. If it is a class, add "
        f"--not-missing {shlex.quote(word)}"
        for word in getattr(columns[target], "gaps", ())
    ]


def merge_all_spellings(columns: Columns) -> tuple[Columns, list[str]]:
    merged, notes = dict(columns), []
    for name, column in columns.items():
        if isinstance(column, Text):
            merged[name], respelt = merge_spellings(column)
            if respelt:
                notes.append(
                    f"In `{name}`, levels that differ only in case, spacing or a "
                    f"closing period are merged: {listed(respelt, 3)}."
                )
    return merged, notes


def require_times(
    table: Table | TableParts, columns: Columns, name: str, kept: Rows
) -> None:
    """Refuse a --time that is text, or is missing in one of the `kept` rows."""
    column = columns[name]
    if isinstance(column, Text) and column.levels:
        raise ValueError(
            f"--time needs dates or numbers, and `{name}` holds text, such as "
            f"`{column.levels[0]}`."
        )
    if (missing := is_missing(column)).any():
        row = int(np.arange(table.n_rows)[kept][missing.argmax()])
        raise ValueError(f"The time `{name}` is missing on {table.where(row)}.")


def _weights(table: Table, name: str, target: str) -> Floats:
    column = table.columns[name]
    if not isinstance(column, Numbers):
        raise ValueError(f"The weights in `{name}` must be numbers.")
    bad = ~(column.values >= 0) & ~is_missing(table.columns[target])
    if bad.any():
        row = int(bad.argmax())
        fault = "negative" if column.values[row] < 0 else "missing"
        raise ValueError(f"The weight `{name}` is {fault} on {table.where(row)}.")
    return column.values
