"""Passes over wide data, which go by blocks of whole columns."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from snapline.arrays import Array, Matrix
from snapline.data import MemorySource, storage
from snapline.data.source import T
from snapline.data.threads import sum_over_ranges
from snapline.objective.objective import Objective

# At most so many columns count as frequent, each so far above a typical row's square.
_FREQUENT, _STANDS_OUT = 400, 3
_TOGETHER = 16  # mixes that share their products, and still fit in the cache


class ColumnBlocks:
    """The columns of X less `centre`, with all the targets and weights.

    Columns within `near` spreads of zero are not centred, which spares a copy.
    """

    def __init__(self, objective: Objective, near: float = 0.0) -> None:
        self.objective = objective
        self.source = source = objective.source
        self.n_rows, self.n_columns = source.n_rows, source.n_columns
        coordinates = objective.coordinates
        is_near = coordinates.is_centred or (
            coordinates.factor is None and coordinates.offset <= near
        )
        self.is_shifted = not is_near
        self.centre = coordinates.centre * self.is_shifted
        self._X = source.X if type(source) is MemorySource else None
        held = source.held if type(source) is MemorySource else self._read(slice(1))
        self.y, self.weights = held.y, held.weights
        self.offset = held.offset
        self.size = max(storage.BLOCK_ENTRIES // self.n_rows, min(self.n_rows, 2048))

    def with_rows(self, X: Array) -> Objective:
        """Return the same objective on other columns, with a uniform penalty."""
        source = MemorySource(X, self.y, self.weights, None, self.offset)
        objective = self.objective
        has_intercept = self.objective.coordinates.has_intercept
        penalty = replace(objective.penalty, factors=None)
        return Objective(source, objective.family, penalty, has_intercept)

    def take(self, chosen: slice | Array, dtype: DTypeLike = np.float64) -> Matrix:
        """Return some of the columns, as rows. They may share memory with X."""
        if self.source.is_sparse:
            return self._sparse[chosen]
        X = self._X[:, chosen] if type(self._X) is np.ndarray else self._read(chosen).X
        if self.is_shifted:
            X = X - self.centre[chosen]
        return X.astype(dtype, copy=False).T

    def reduce(
        self, visit: Callable[[Matrix, slice], T], dtype: DTypeLike = np.float64
    ) -> T:
        """Add up `visit(columns, their positions)`."""
        return sum_over_ranges(
            lambda a, b: visit(self.take(slice(a, b), dtype), slice(a, b)),
            self.n_columns,
            self.size,
        )

    def products(
        self, chosen: Array | None = None, dtype: DTypeLike = np.float64
    ) -> Array:
        """Return the rows' inner products, over the chosen columns or all."""

        def visit(start: int, stop: int) -> Array:
            part = slice(start, stop) if chosen is None else chosen[start:stop]
            return storage.gram(self.take(part, dtype))

        if self.source.is_sparse:  # the frequent columns are multiplied as dense ones
            block = self.take(slice(None) if chosen is None else chosen)
            is_frequent = np.diff(block.indptr) > storage.DENSE_ENOUGH * self.n_rows
            return storage.gram(block[is_frequent]) + storage.gram(block[~is_frequent])
        count = self.n_columns if chosen is None else len(chosen)
        size = self.size * 8 // np.dtype(dtype).itemsize
        return sum_over_ranges(visit, count, size).astype(float, copy=False)

    def combine(self, mixes: Array) -> Array:
        """Return `mixes` times the rows."""
        if self.source.is_sparse:
            return (self._transposed @ mixes.T).T
        return np.hstack(self.reduce(lambda block, _: [storage.times(mixes, block)]))

    def add_rows(self, coef: Array, mixes: Array) -> Array:
        """Add `mixes` times the rows to `coef`, and return the rows' new scores."""
        if self.source.is_sparse:
            coef += self.combine(mixes)
            return (self._sparse_rows @ coef.T).T

        def visit(block: Array, at: slice) -> Array:
            coef[:, at] += mixes @ block.T
            return coef[:, at] @ block

        return self.reduce(visit)

    def inner_times(self, mixes: Array) -> Array:
        """Return `mixes` times the inner products of sparse rows."""
        return (self._sparse_rows @ (self._transposed @ mixes.T)).T

    def in_groups(self, function: Callable[[Array], Array], mixes: Array) -> Array:
        """Map a few of the mixes at a time, on all threads."""
        parts = sum_over_ranges(
            lambda start, stop: [function(mixes[start:stop])], len(mixes), _TOGETHER
        )
        return np.vstack(parts)

    def frequent(self, ridge: Array) -> tuple[Matrix, Array, Array]:
        """Split sparse rows' inner products, with a ridge, into F @ F.T + a diagonal.

        Return F, which is the columns that stand out, the diagonal D, and F.T @ F / D.
        """
        X = self._sparse_rows
        squares = X.power(2)
        lengths, sizes = squares.sum(1), squares.sum(0)
        count = min(_FREQUENT, int(0.6 * X.nnz**0.5), self.n_rows // 2) + 1
        largest = np.argpartition(-sizes, count)[:count]
        largest = largest[np.argsort(-sizes[largest])]
        typical = (sizes.sum() - sizes[largest].sum()) / self.n_rows + ridge.mean()
        F = X[:, largest[: 1 + (sizes[largest[1:]] > _STANDS_OUT * typical).sum()]]
        rest = np.maximum(lengths - F.power(2).sum(1), 1e-8 * lengths) + ridge
        return F.tocsc(), rest, storage.gram(F, 1 / rest)

    @cached_property
    def _transposed(self) -> Matrix:
        return self._sparse_rows.T

    @cached_property
    def _sparse_rows(self) -> Matrix:
        return self._sparse.T if self.is_shifted or self._X is None else self._X.tocsr()

    def _read(self, chosen: slice | Array) -> Matrix:
        return self.source.select(chosen).sample(self.n_rows)

    @cached_property
    def _sparse(self) -> Matrix:
        columns = storage.to_csr(self.source.sample(self.n_rows).X.tocsr().T)
        if not self.is_shifted:
            return columns
        ones = sparse.csr_array(np.ones((1, self.n_rows)))
        return columns - sparse.csr_array(self.centre[:, None]) @ ones
