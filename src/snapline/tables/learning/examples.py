"""The rows of a table that a model learns from, or is scored on."""

import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from snapline.tables.columns import (
    Columns,
    Embedded,
    Floats,
    Rows,
    as_numbers,
    is_missing,
    merge_spellings,
    take_all,
)
from snapline.tables.reading import Numbers, Table, TableParts, Text
from snapline.tables.words import counted, listed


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
