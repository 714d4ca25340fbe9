"""A matrix with equally many entries in each row, as splines and levels make."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from scipy import sparse

from snapline.arrays import Array
from snapline.compiled import Kernel, compiled_as
from snapline.data.threads import unlocked_property

_CACHED_ROWS = 2**13


class Entries:
    """Row i holds each of `values[:, i]` in a column of its own, `columns[:, i]`.

    >>> X = Entries(np.array([[0, 1], [1, 2]]), np.array([[1.0, 2], [3, 4]]), 3)
    >>> X.gram(np.ones(2)).tolist()
    [[1.0, 3.0, 0.0], [3.0, 13.0, 8.0], [0.0, 8.0, 16.0]]
    """

    def __init__(self, columns: Array, values: Array, width: int) -> None:
        self.columns, self.values = columns.astype(np.int32, copy=False), values
        self.width = width

    @classmethod
    def beside(cls, parts: Sequence["Entries"]) -> "Entries":
        *starts, width = accumulate((part.width for part in parts), initial=0)
        columns = [p.columns + start for p, start in zip(parts, starts, strict=True)]
        return cls(np.vstack(columns), np.vstack([p.values for p in parts]), width)

    def times(self, other: "Entries") -> "Entries":
        """Multiply each column by each of the other's, which vary fastest."""
        shape = len(self.values) * len(other.values), self.values.shape[1]
        columns = self.columns[:, None] * other.width + other.columns
        values = self.values[:, None] * other.values
        width = self.width * other.width
        return Entries(columns.reshape(shape), values.reshape(shape), width)

    @unlocked_property
    def matrix(self) -> Any:
        depth, n_rows = self.values.shape
        rows = np.tile(np.arange(n_rows, dtype=np.int32), depth)
        places = rows, self.columns.ravel()
        return sparse.coo_array((self.values.ravel(), places), (n_rows, self.width))

    def scores(self, coef: Array) -> Array:
        return np.array([np.atleast_1d(self.matrix @ each) for each in coef])

    def sums(self, weights: Array) -> Array:
        """Return weights @ X, for rows of weights."""
        found = [self._transposed @ each for each in weights]
        return np.reshape(found, (len(weights), self.width))

    @unlocked_property
    def _transposed(self) -> Any:
        return self.matrix.T

    def gram(self, weights: Array) -> Array:
        half, (depth, n_rows) = np.zeros((self.width,) * 2), self.values.shape
        lines = depth * (depth + 1) * (n_rows + 1000) / 50
        _cross_tabs.in_order(lines, half, self.columns, self.values, weights)
        gram = half + half.T
        np.fill_diagonal(gram, half.diagonal())
        return gram


def _tabulate_in_turn(table: Any, rows: Any, columns: Any, a: Any, b: Any) -> None:
    cells, width = table.ravel(), len(table)
    for i in range(len(a)):
        cells[np.uint32(rows[i] * width + columns[i])] += a[i] * b[i]


@compiled_as(_tabulate_in_turn)
def _tabulate(table: Array, rows: Array, columns: Array, a: Array, b: Array) -> None:
    np.add.at(table.ravel(), rows * len(table) + columns, a * b)


@Kernel
def _cross_tabs(half: Array, columns: Array, values: Array, weights: Array) -> None:
    """Go by pair of entries, which touches only a small part of the table at a time."""
    for start in range(0, len(weights), _CACHED_ROWS):
        own = slice(start, start + _CACHED_ROWS)
        for a in range(len(values)):
            weighted = values[a][own] * weights[own]
            for b in range(a + 1):
                first, second = columns[a][own], columns[b][own]
                _tabulate(half, first, second, weighted, values[b][own])
