"""The rows of a table that a model learns from, or is scored on."""

import shlex
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import (
    Columns,
    Embedded,
    Floats,
    is_missing,
    merge_spellings,
    take_all,
)
from snapline.tables.reading import Numbers, Table, Text
from snapline.tables.terms.remarks import Count
from snapline.tables.words import listed


@dataclass(frozen=True)
class Examples:
    """Rows that have a target and a weight above zero."""

    columns: Columns
    weights: Floats
    positions: NDArray[np.intp]  # in the whole table

    @classmethod
    def of(
        cls, table: Table, target: str, weight: str | None, start: int = 0
    ) -> tuple["Examples", tuple[Count, ...]]:
        """Take them from a table, or its piece at `start`, and count the others."""
        columns: Columns = dict(table.columns)
        n, unlabelled = table.n_rows, is_missing(columns[target])
        weights = np.ones(n) if weight is None else _weights(table, weight, target)
        reasons = {
            f"without a value of `{target}`": unlabelled,
            f"with a `{weight}` of 0": ~unlabelled & (weights == 0),
        }
        unread = [is_missing(c) for c in columns.values() if isinstance(c, Embedded)]
        unused = np.any([*reasons.values(), *unread], axis=0)
        rows = cls(columns, weights, np.arange(start, start + n))
        return rows.where(~unused), tuple(
            Count("", int(them.sum()), "row", f" {why} left out")
            for why, them in reasons.items()
        )

    def take(self, rows: NDArray[np.intp]) -> "Examples":
        columns = take_all(self.columns, rows)
        return Examples(columns, self.weights[rows], self.positions[rows])

    def where(self, is_wanted: NDArray[np.bool_]) -> "Examples":
        return self if is_wanted.all() else self.take(np.flatnonzero(is_wanted))

    def merged(self) -> tuple["Examples", list[str]]:
        """Return the rows with each level spelt in one way, and notes on that."""
        columns, notes = merge_all_spellings(self.columns)
        return replace(self, columns=columns), notes


def gap_notes(table: Table, target: str) -> list[str]:
    return [
        f"In `{target}`, `{word}` is read as no value. If it is a class, add "
        f"--not-missing {shlex.quote(word)}"
        for word in getattr(table.columns[target], "gaps", ())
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


def require_times(table: Table, rows: Examples, name: str, start: int = 0) -> None:
    """Refuse a --time that is text, or is missing in one of the rows."""
    column = rows.columns[name]
    if isinstance(column, Text) and column.levels:
        raise ValueError(
            f"--time needs dates or numbers, and `{name}` holds text, such as "
            f"`{column.levels[0]}`."
        )
    if (missing := is_missing(column)).any():
        row = int(rows.positions[missing.argmax()]) - start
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
