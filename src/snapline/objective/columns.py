"""Passes over wide data, which go by blocks of whole columns."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from snapline.arrays import Array, Matrix
from snapline.data import MemorySource, storage
from snapline.data.source import T
from snapline.data.threads import sum_over_ranges
from snapline.objective.objective import Objective


class Columns:
    """The columns of X less `centre`, with all the targets and weights.

    Columns within `near` spreads of zero are not centred, which spares a copy.
    """

    def __init__(self, objective: Objective, near: float = 0.0) -> None:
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
        return np.hstack(self.reduce(lambda block, _: [storage.times(mixes, block)]))

    def _read(self, chosen: slice | Array) -> Matrix:
        return self.source.select(chosen).sample(self.n_rows)

    @cached_property
    def _sparse(self) -> Matrix:
        columns = storage.to_csr(self.source.sample(self.n_rows).X.T)
        if not self.is_shifted:
            return columns
        ones = sparse.csr_array(np.ones((1, self.n_rows)))
        return columns - sparse.csr_array(self.centre[:, None]) @ ones
