"""Categorical columns as level codes, side by side with dense numeric columns.

The matrix has a column for each level, but a row keeps only the number of the column
that it falls in. So a product is a look-up or a sum by level, and the Gram matrix is
weighted cross-tabs. SciPy and NumPy have those loops, so no fit waits for a compiler.
"""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from snapline.arrays import Array, Matrix
from snapline.data import storage
from snapline.data.cross_tabs import CrossTabs
from snapline.data.threads import sum_over_ranges

_CACHED_ROWS = 2**15


def recoded(n_rows: int, width: int, recodings: list[tuple[Array, Array]]) -> Array:
    """Return the codes of a matrix of this width.

    Each span comes as its own codes, and the column for each of those, or -1 for none.
    """
    dtype = np.int16 if width < 2**15 - 1 else np.int32
    codes = np.empty((n_rows, len(recodings)), dtype)
    recodings = [(given, columns.astype(dtype)) for given, columns in recodings]

    def fill(start: int, stop: int) -> int:
        for own, (given, columns) in zip(codes[start:stop].T, recodings, strict=True):
            own[...] = columns.take(given[start:stop])
        return 0

    sum_over_ranges(fill, n_rows, _CACHED_ROWS)
    return codes


class LevelCodes(storage.Structured):
    """Each of the `spans` of columns has at most one entry in a row.

    That is in column `codes[row, span]`, or nowhere if that is -1. It is
    1, or `values[row, span]`. The dense `numbers` fill the other columns, in order.

    >>> codes = np.array([[1], [2], [1]])
    >>> LevelCodes(np.array([[7], [8], [9]]), codes, [slice(1, 3)]).toarray().tolist()
    [[7.0, 1.0, 0.0], [8.0, 0.0, 1.0], [9.0, 1.0, 0.0]]
    """

    def __init__(
        self,
        numbers: Matrix,
        codes: Array,
        spans: Sequence[slice],
        values: Array | None = None,
    ) -> None:
        self.numbers, self.codes, self.spans, self.values = (
            numbers,
            codes,
            spans,
            values,
        )
        width = numbers.shape[1] + sum(span.stop - span.start for span in spans)
        self.shape = len(codes), width
        self.is_level = np.zeros(width, bool)
        for span in spans:
            self.is_level[span] = True
        self.numeric = np.flatnonzero(~self.is_level)

    @property
    def nnz(self) -> int:
        return self.codes.size + self.shape[0] * len(self.numeric)

    @property
    def dense(self) -> Array:
        """The numeric columns, as an array."""
        return self.numbers[:].astype(float, copy=False)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> Self:
        """Long sums by level need float64, and would be no faster in float32."""
        return self

    # Other matrices.

    def __getitem__(self, key: Any) -> Matrix:
        """Return some rows as a block, or `X[:, columns]`."""
        if isinstance(key, tuple):
            return (self if key[0] == slice(None) else self[key[0]]).select(key[1])
        other = copy.copy(self)
        vars(other).pop("levels", None)
        other.numbers, other.codes = self.numbers[key], self.codes[key]
        other.values = None if self.values is None else self.values[key]
        other.shape = len(other.codes), self.shape[1]
        return other

    def select(self, columns: slice | Array) -> Matrix:
        chosen = np.arange(self.shape[1])[columns]
        if (np.diff(chosen) <= 0).any():  # which would break up the spans
            return self.tocsr()[:, chosen]
        ends = [chosen.searchsorted([each.start, each.stop]) for each in self.spans]
        kept = [k for k, (start, stop) in enumerate(ends) if start < stop]
        places = np.full(self.shape[1] + 1, -1)
        places[chosen] = np.arange(len(chosen))
        recodings = [(self.codes[:, k], places) for k in kept]
        codes = recoded(self.shape[0], len(chosen), recodings)
        numeric = self.numeric.searchsorted(chosen[~self.is_level[chosen]])
        numbers = np.empty((self.shape[0], 0))
        if numeric.size:
            numbers = storage.take_columns(self.numbers, numeric)
        values = None if self.values is None else self.values.take(kept, 1)
        return LevelCodes(numbers, codes, [slice(*ends[k]) for k in kept], values)

    def standardised(
        self, centre: Array, factor: Array | None, has_ones: bool = False
    ) -> "LevelCodes":
        """Return (X - centre) * factor, and any ones. A level must have no centre."""
        count, values = len(self.numeric), self.values
        numbers = np.ones((self.shape[0], count + has_ones), order="F")
        np.subtract(self.dense, centre[self.numeric], out=numbers[:, :count])
        if factor is not None:
            numbers[:, :count] *= factor[self.numeric]
            if (factor[self.is_level] != 1).any():
                scales = factor[self.codes]
                values = scales if values is None else values * scales
        return LevelCodes(numbers, self.codes, self.spans, values)

    def __pow__(self, power: int) -> "LevelCodes":
        values = None if self.values is None else self.values**power
        return LevelCodes(self.dense**power, self.codes, self.spans, values)

    def toarray(self) -> Array:
        X = self.levels.toarray()
        X[:, self.numeric] = self.dense
        return X

    def tocsr(self) -> Matrix:
        numbers = sparse.csr_array(self.dense)
        columns = self.numeric.astype(numbers.indices.dtype).take(numbers.indices)
        numbers = sparse.csr_array((numbers.data, columns, numbers.indptr), self.shape)
        levels = self.levels.copy()
        levels.eliminate_zeros()
        return levels + numbers

    # Products.

    def __matmul__(self, coef: Array) -> Array:
        scores = self.levels @ coef
        scores += self.dense @ coef[self.numeric]
        return scores

    def weighted_sums(self, weights: Array) -> Array:
        sums = storage.weighted_sums(weights, self.levels)
        sums[..., self.numeric] = storage.weighted_sums(weights, self.dense)
        return sums

    def gram_share(self, weights: Array | None) -> CrossTabs:
        return CrossTabs(self, weights)

    @cached_property
    def levels(self) -> Matrix:
        """The matrix less its numbers, as CSR. A row with no level stores a zero."""
        (n_rows, width), codes = self.shape, self.codes.ravel()
        has_level = codes >= 0
        entries = has_level.astype(float)
        if self.values is not None:
            entries *= self.values.ravel()
        index = np.int32 if codes.size < 2**31 else np.int64
        edges = np.arange(n_rows + 1, dtype=index) * len(self.spans)
        return storage.csr_of(entries, (codes * has_level).astype(index), edges, width)
