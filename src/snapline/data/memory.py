"""A source for data that is already in memory."""

from collections.abc import Callable, Sequence

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import checks, storage
from snapline.data.source import Rows, Source, T, spread_rows
from snapline.data.threads import sum_over_ranges


class MemorySource(Source):
    """Rows of a matrix, visited on several threads and never copied whole."""

    def __init__(
        self,
        X: Matrix,
        y: Array,
        weights: Array | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        if weights is not None and not weights.all():
            kept = np.flatnonzero(weights)
            X, y, weights = storage.take_rows(X, kept), y[kept], weights[kept]
        self.X, self.y, self.weights, self.names = X, y, weights, names
        self.n_rows, self.n_columns = X.shape
        self.total_weight = self.n_rows if weights is None else float(weights.sum())
        self.is_weighted = weights is not None
        self.is_sparse, self.dtype = storage.is_sparse(X), X.dtype
        self.n_stored = X.nnz if self.is_sparse else self.n_rows * self.n_columns
        self._whole = None if isinstance(X, storage.View) else Rows(X, y, weights)

    @classmethod
    def dense_copy(cls, source: Source) -> "MemorySource":
        """Return all of a sparse source's rows in one array."""
        X, y, weights, _ = source.sample(source.n_rows)
        return cls(storage.to_dense(X), y, weights)

    def rows(self, start: int, stop: int) -> Rows:
        """Return the rows from `start` up to `stop`."""
        weights = None if self.weights is None else self.weights[start:stop]
        X = storage.slice_rows(self.X, start, stop)
        return Rows(X, self.y[start:stop], weights, start)

    def reduce(self, visit: Callable[[Rows], T], block_rows: int) -> T:
        if self.n_rows <= block_rows and self._whole:
            return visit(self._whole)
        return sum_over_ranges(
            lambda start, stop: visit(self.rows(start, stop)), self.n_rows, block_rows
        )

    def sample(self, n_rows: int) -> Rows:
        if n_rows >= self.n_rows:
            return self._whole or self.rows(0, self.n_rows)
        return self.take(spread_rows(self.n_rows, n_rows)).rows(0, n_rows)

    def take(self, rows: Array, boost: Array | None = None) -> "MemorySource":
        weights = boost
        if self.weights is not None:
            weights = self.weights[rows] * (1 if boost is None else boost)
        X = storage.take_rows(self.X, rows)
        return MemorySource(X, self.y[rows], weights, self.names)

    def select(self, columns: slice | Array) -> "MemorySource":
        kept = range(self.n_columns)[columns] if isinstance(columns, slice) else columns
        names = [f"x{j}" if self.names is None else self.names[j] for j in kept]
        X = storage.take_columns(self.X, columns)
        return MemorySource(X, self.y, self.weights, names)

    def require_finite(self) -> None:
        checks.require_finite(self.X, self.names)
