"""A source for data that is already in memory."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import checks, storage
from snapline.data.cross_tabs import formed
from snapline.data.source import ChosenNames, Rows, Source, T, spread_rows
from snapline.data.threads import sum_over_ranges


class MemorySource(Source):
    """Rows of a matrix, visited on several threads and never copied whole."""

    def __init__(
        self,
        X: Matrix,
        y: Array,
        weights: Array | None = None,
        names: Sequence[str] | None = None,
        *others: Array | None,
    ) -> None:
        """`others` are the further arrays of `Rows`, from the offset on."""
        rows = Rows(X, y, weights, *others)  # type: ignore[arg-type]
        self._kept: slice | Array = slice(None)
        if weights is not None and not weights.all():
            self._kept = kept = np.flatnonzero(weights)
            rows = rows.pick(storage.take_rows(X, kept), kept)
        self.held, self.names = rows, names
        self.X, self.y, self.weights = X, y, weights = rows[:3]
        self.n_rows, self.n_columns = X.shape
        self.total_weight = self.n_rows if weights is None else float(weights.sum())
        self.is_weighted, self.has_offset = weights is not None, rows.offset is not None
        self.is_sparse, self.dtype = storage.is_sparse(X), X.dtype
        self.is_coded = isinstance(X, storage.Structured)
        self.n_stored = X.nnz if self.is_sparse else self.n_rows * self.n_columns
        self._whole = None if isinstance(X, storage.View) else rows

    @classmethod
    def of(cls, rows: Rows, names: Sequence[str] | None = None) -> Self:
        return cls(*rows[:3], names, *rows[3:-1])

    @classmethod
    def dense_copy(cls, source: Source) -> Self:
        """Return all of a sparse source's rows in one array."""
        rows = source.sample(source.n_rows)
        return cls.of(rows._replace(X=storage.to_dense(rows.X)))

    def rows(self, start: int, stop: int) -> Rows:
        """Return the rows from `start` up to `stop`."""
        X = storage.slice_rows(self.X, start, stop)
        return self.held.pick(X, slice(start, stop), start)

    def reduce(self, visit: Callable[[Rows], T], block_rows: int) -> T:
        if self.n_rows <= block_rows and self._whole:
            total = visit(self._whole)
        else:
            total = sum_over_ranges(
                lambda *span: visit(self.rows(*span)), self.n_rows, block_rows
            )
        return formed(total) if self.is_coded else total

    def sample(self, n_rows: int) -> Rows:
        if n_rows >= self.n_rows:
            return self._whole or self.rows(0, self.n_rows)
        return self.take(spread_rows(self.n_rows, n_rows)).rows(0, n_rows)

    def take(self, rows: Array, boost: Array | None = None) -> Self:
        taken = self.held.pick(storage.take_rows(self.X, rows), rows)
        if boost is not None:
            weights = boost if taken.weights is None else taken.weights * boost
            taken = taken._replace(weights=weights)
        return self.of(taken, self.names)

    def select(self, columns: slice | Array) -> Self:
        names = ChosenNames(self.names, np.arange(self.n_columns)[columns])
        X = storage.take_columns(self.X, columns)
        return self.of(self.held._replace(X=X), names)

    def map_rows(self, change: Callable[[Rows], Rows]) -> Self:
        source = self.of(change(self.held), self.names)
        source.origin, source.dtype = self.origin, self.dtype
        return source

    def beside(self, **arrays: Array | None) -> Self:
        kept: dict[str, Any] = {
            name: values[self._kept]
            for name, values in arrays.items()
            if values is not None
        }
        source = self.of(self.held._replace(**kept), self.names)
        source._kept = self._kept
        return source

    def require_finite(self) -> None:
        checks.require_finite(self.X, self.names)
