"""Take records as a table: a dict, a pandas Series, or a list of them."""

from collections.abc import Mapping, Sequence
from datetime import time, timedelta
from typing import Any

import numpy as np

from snapline.export.runtime import matched, written
from snapline.tables.fitted import FittedTable
from snapline.tables.reading.sources.grid import Cell, as_cell, open_columns
from snapline.tables.reading.sources.opening import Source
from snapline.tables.terms.vector_encoders import EmbeddingEncoder, NgramEncoder
from snapline.tables.words import match_names

Record = Mapping[Any, Any]


def as_records(model: FittedTable, data: Any) -> Sequence[Record] | None:
    """Return the records that `data` is, or None if it is something else."""
    if isinstance(data, Mapping):
        return [data]
    if _is_series(data):
        return None if _holds_texts(model, data) else [_of_series(data)]
    if isinstance(data, list | tuple) and not data:
        raise ValueError("There are no records, texts or files in the list.")
    if not (isinstance(data, list | tuple) and _is_record(data[0])):
        return None
    for place, each in enumerate(data, 1):
        if not _is_record(each):
            raise ValueError(
                f"Record {place} is of type `{type(each).__name__}`, not a dict."
            )
    return [each if isinstance(each, Mapping) else _of_series(each) for each in data]


def open_records(
    model: FittedTable,
    records: Sequence[Record],
    needed: list[str],
    optional: list[str],
    copies: bool,
) -> Source:
    """Every record must have each `needed` key. The first says what else is read."""
    keys, trained = [*map(str, records[0])], model.layout["columns"]
    texts = {name for name in trained if trained[name]["kind"] == "text"}
    names = [*dict.fromkeys([*needed, *match_names(optional, keys)])]
    used = {*match_names(names, keys).values()}
    others = [
        key for place, key in enumerate(records[0]) if copies and place not in used
    ]
    columns: dict[str, list[Cell]] = {name: [] for name in [*names, *map(str, others)]}
    for place, record in enumerate(records, 1):
        try:
            own = matched(record, names)
            for name in names:
                columns[name].append(_cell(own[name], name, name in texts))
        except ValueError as error:
            raise ValueError(
                f"In record {place}: " * bool(records[1:]) + str(error)
            ) from None
        for key in others:  # which are only ever copied
            columns[str(key)].append(as_cell(record.get(key)))
    columns = columns or {"row": [0.0] * len(records)}  # y ~ 1 reads nothing
    return Source.of(*open_columns("the record" + "s" * bool(records[1:]), columns))


def _cell(value: Any, key: str, is_text: bool) -> Cell:
    if isinstance(value, np.timedelta64):
        value = value.astype("m8[us]").item()
    elif isinstance(value, np.number) and not is_text:  # a float32's level is 0.1
        value = value.item()
    is_plain = isinstance(value, str | float | int | time | timedelta)
    return as_cell(value if is_plain else written(value, key))


def _is_record(data: Any) -> bool:
    return isinstance(data, Mapping) or _is_series(data)


def _is_series(data: Any) -> bool:
    return type(data).__name__ == "Series" and type(data).__module__.startswith(
        "pandas"
    )


def _of_series(series: Any) -> Record:
    record = dict(zip(series.index.tolist(), series.tolist(), strict=True))
    if len(record) < len(series):
        raise ValueError("A Series is one record, so its index must not repeat a key.")
    return record


def _holds_texts(model: FittedTable, series: Any) -> bool:
    """A model of one column of text also takes that column."""
    match model.encoding.columns:
        case [EmbeddingEncoder(name) | NgramEncoder(name)]:
            return name not in series.index
    return False
