"""The rows of a table that a model learns from, or is scored on."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from snapline.families import Family, family_for
from snapline.tables.columns import (
    Columns,
    Embedded,
    Floats,
    is_missing,
    spelled,
    take_all,
)
from snapline.tables.options import Options
from snapline.tables.reading import Numbers, Table, Text
from snapline.tables.terms.remarks import Count

_LARGEST_COUNT = 2**53  # that float64 holds exactly


class Meaning(NamedTuple):
    """The columns that say what each row means. The options have the same names."""

    target: str
    weight: str | None = None
    frequency: str | None = None
    exposure: str | None = None
    offset: str | None = None
    cluster: Sequence[str] = ()
    time: str | None = None
    family: Family | None = None  # which may not take every number
    complete: Sequence[str] = ()  # a row that lacks one of these is left out
    required: Sequence[str] = ()  # as above, and such rows are counted

    @classmethod
    def of(cls, options: Options) -> "Meaning":
        return cls(*(getattr(options, field) for field in cls._fields[:-2]))


@dataclass(frozen=True)
class Examples:
    """Rows that have a target and count for something.

    A row's weight is its sampling weight times its frequency.
    """

    columns: Columns
    weights: Floats
    positions: NDArray[np.intp]  # in the whole table

    @classmethod
    def of(
        cls, meaning: Meaning, table: Table, start: int = 0
    ) -> tuple["Examples", tuple[Count, ...]]:
        """Take them from a table, or its piece at `start`, and count the others."""
        columns: Columns = dict(table.columns)
        n = table.n_rows
        reasons, used, weights = {}, np.ones(n, bool), np.ones(n)
        for name in dict.fromkeys([*meaning.required, meaning.target]):
            lacking = used & is_missing(columns[name])
            reasons[f"without a value of `{name}`"], used = lacking, used ^ lacking
        for role in ("frequency", "weight", "exposure", "offset"):
            if (name := getattr(meaning, role)) is None:
                continue
            values = checked_numbers(table, name, role, used)
            if role == "exposure":
                _refuse_events(table, name, meaning.target, used & (values == 0))
            if role != "offset":
                reasons[f"with a `{name}` of 0"] = used & (values == 0)
                used = used & (values != 0)
            if role in ("frequency", "weight"):
                weights = weights * values
        if meaning.family:
            _require_range(table, meaning.target, meaning.family, used)
        for name in meaning.cluster:
            if (absent := used & is_missing(columns[name])).any():
                where = table.where(int(absent.argmax()))
                raise ValueError(f"The cluster id `{name}` is missing on {where}.")
        if meaning.time is not None:
            _require_times(table, meaning.time, used)
        embedded = [name for name, c in columns.items() if isinstance(c, Embedded)]
        rows = cls(columns, weights, np.arange(start, start + n)).where(used)
        return rows.complete([*embedded, *meaning.complete]), tuple(
            Count("", int(np.count_nonzero(them)), "row", f" {why} left out")
            for why, them in reasons.items()
        )

    def take(self, rows: slice | NDArray[np.intp]) -> "Examples":
        columns = take_all(self.columns, rows)
        return Examples(columns, self.weights[rows], self.positions[rows])

    def where(self, is_wanted: NDArray[np.bool_]) -> "Examples":
        return self if is_wanted.all() else self.take(np.flatnonzero(is_wanted))

    def complete(self, names: Sequence[str]) -> "Examples":
        """Return the rows that have a value in each of these columns."""
        missing = [is_missing(self.columns[name]) for name in names]
        return self.where(~np.any(missing, axis=0)) if names else self

    def frequencies(self, name: str | None) -> Floats | None:
        column = None if name is None else self.columns[name]
        return column.values if isinstance(column, Numbers) else None

    def count(self, frequency: str | None) -> int:
        """Return how many observations these rows stand for."""
        counts = self.frequencies(frequency)
        return len(self.weights) if counts is None else int(counts.sum())


def checked_numbers(
    table: Table, name: str, role: str, used: NDArray[np.bool_] | bool = True
) -> Floats:
    """Return a column of weights, frequencies, exposures or offsets."""
    column = table.columns[name]
    if not isinstance(column, Numbers):
        raise ValueError(f"The {role} `{name}` must be numbers.")
    values = column.values
    faults = {
        "missing": np.isnan(values),
        "negative": (values < 0) & (role != "offset"),
    }
    if role == "frequency":
        faults["not a whole number"] = (values % 1 > 0) | (values > _LARGEST_COUNT)
    for fault, rows in faults.items():
        if (rows := rows & used).any():
            hint = " For sampling weights, use --weight." * fault.startswith("not")
            where = table.where(int(rows.argmax()))
            raise ValueError(f"The {role} `{name}` is {fault} on {where}.{hint}")
    return values


def _require_range(
    table: Table, target: str, family: Family, used: NDArray[np.bool_]
) -> None:
    if not isinstance(column := table.columns[target], Numbers):
        return
    if (rows := used & ~family.is_valid(column.values)).any():
        row, other = int(rows.argmax()), family_for(column.values[used])
        value = spelled(column.values[row].item())
        raise ValueError(
            f"`{target}` is {value} on {table.where(row)}, and a {family.title} model "
            f"needs {family.domain}. --loss {other} takes it."
        )


def _refuse_events(
    table: Table, exposure: str, target: str, unexposed: NDArray[np.bool_]
) -> None:
    counts = table.columns[target]
    if isinstance(counts, Numbers) and (rows := unexposed & (counts.values > 0)).any():
        row = int(rows.argmax())
        raise ValueError(
            f"The exposure `{exposure}` is 0 on {table.where(row)}, where `{target}` "
            f"is {spelled(counts.values[row].item())}. A count needs some exposure."
        )


def missing_class_notes(table: Table, target: str) -> list[str]:
    return [
        f"In `{target}`, `{word}` is read as no value. If it is a class, add "
        f"--not-missing {shlex.quote(word)}"
        for word in getattr(table.columns[target], "missing_words", ())
    ]


def _require_times(table: Table, name: str, used: NDArray[np.bool_]) -> None:
    if isinstance(column := table.columns[name], Text) and column.levels:
        raise ValueError(
            f"--time needs dates or numbers, and `{name}` holds text, such as "
            f"`{column.levels[0]}`."
        )
    if (missing := used & is_missing(column)).any():
        where = table.where(int(missing.argmax()))
        raise ValueError(f"The time `{name}` is missing on {where}.")
