"""How a matrix is held: dense, sparse (CSR or level codes), or as a view of blocks."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, reduce
from typing import Any

import numpy as np
from scipy import sparse

from snapline.arrays import Array, Matrix
from snapline.data.threads import multiplies_in_place, sum_over_ranges

# About 4 MB of float64: small enough to stay in cache, large enough that threads
# spend little time waiting for the interpreter.
BLOCK_ENTRIES = 2**19
# Above this share of stored entries, BLAS on a dense column beats a sparse product.
DENSE_ENOUGH = 0.04
# So few multiplications take less time than setting up a sparse product.
_FEW_PRODUCTS = 3e7
# Rows with so few entries have too few pairs to repay setting the full columns apart.
_SHORT_ROW = 8
# Panels beat BLAS's symmetric product up to so many columns, and further where it
# multiplies them in place. They need so many rows, and so many multiplications.
_NARROW, _NARROW_IN_PLACE, _PANEL_ROWS, _PANEL_PRODUCTS = 24, 128, 2000, 10**5
# The largest product that BLAS works out in place.
_IN_PLACE_PRODUCTS = 10**6
_JOINED = 64  # rows


class View(ABC):
    """A dense matrix whose rows are put together only when they are asked for."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]

    @abstractmethod
    def __getitem__(self, rows: slice | Array) -> Array: ...

    @abstractmethod
    def select(self, columns: slice | Array) -> Matrix: ...

    def take(self, rows: Array) -> Matrix:
        return _ChosenRows(self, rows)


class Structured:
    """A sparse matrix that does its own products.

    Like CSR, it can be indexed, and has `@`, `**`, `nnz`, `toarray` and `tocsr`.
    """

    shape: tuple[int, int]
    dtype = np.dtype(float)

    def weighted_sums(self, weights: Array) -> Array:
        raise NotImplementedError

    def gram_share(self, weights: Array | None) -> Any:
        raise NotImplementedError


class Columns(View):
    """Separate columns, as a dataframe holds them."""

    def __init__(self, columns: Sequence[Array]) -> None:
        self.columns = columns
        self.shape = len(columns[0]), len(columns)
        self.dtype = np.result_type(*{column.dtype for column in columns})

    def __getitem__(self, rows: slice | Array) -> Array:
        return np.array([column[rows] for column in self.columns], self.dtype).T

    def select(self, columns: slice | Array) -> "Columns":
        return Columns([self.columns[j] for j in np.arange(self.shape[1])[columns]])


class _ChosenRows(View):
    def __init__(self, X: Matrix, rows: Array) -> None:
        self.X, self.rows = X, rows
        self.shape, self.dtype = (len(rows), X.shape[1]), X.dtype

    def __getitem__(self, rows: slice | Array) -> Array:
        return self.X[self.rows[rows]]

    def take(self, rows: Array) -> Matrix:
        return _ChosenRows(self.X, self.rows[rows])

    def select(self, columns: slice | Array) -> Matrix:
        return _ChosenRows(take_columns(self.X, columns), self.rows)


class _ChosenColumns(View):
    def __init__(self, X: Array, columns: Array) -> None:
        self.X, self.columns = X, columns
        self.shape, self.dtype = (X.shape[0], len(columns)), X.dtype

    def __getitem__(self, rows: slice | Array) -> Array:
        if self.X.flags.f_contiguous and isinstance(rows, slice):
            return self.X[rows].T[self.columns].T
        if isinstance(rows, slice):
            return self.X[rows].take(self.columns, 1)
        if len(rows) > len(self.X) // 4:  # two plain gathers beat one of pairs
            return self[:][rows]
        return self.X[np.ix_(rows, self.columns)]

    def select(self, columns: slice | Array) -> Matrix:
        return _ChosenColumns(self.X, self.columns[columns])


def is_sparse(X: Matrix) -> bool:
    return type(X) is sparse.csr_array or isinstance(X, Structured)


def to_csr(X: Any) -> Matrix:
    """Return a sparse matrix as CSR without duplicates, leaving the original alone."""
    known = X.format == "csr" and X.has_canonical_format
    X = sparse.csr_array(X, dtype=np.float64)
    if not (known or X.has_canonical_format):
        X = X.copy()
        X.sum_duplicates()
    return X


def to_dense(block: Matrix) -> Array:
    return block.toarray() if is_sparse(block) else block


def slice_rows(X: Matrix, start: int, stop: int) -> Matrix:
    """Return consecutive rows, sharing memory with X where it can."""
    if type(X) is not sparse.csr_array:
        return X[start:stop]
    own = slice(X.indptr[start], X.indptr[stop])
    edges = X.indptr[start : stop + 1] - own.start
    return csr_of(X.data[own], X.indices[own], edges, X.shape[1])


def csr_of(entries: Array, columns: Array, edges: Array, width: int) -> Matrix:
    """Return CSR on these very arrays, which SciPy's constructor might copy."""
    block = copy.copy(_empty(sparse.csr_array, (len(edges) - 1, width)))
    block.data, block.indices, block.indptr = entries, columns, edges
    return block


@lru_cache(16)
def _empty(kind: Any, shape: tuple[int, int]) -> Matrix:
    """Return a blank to copy and fill, which is quicker than SciPy's constructor."""
    return kind(shape)


def take_rows(X: Matrix, rows: Array) -> Matrix:
    if isinstance(X, View):
        return X.take(rows)
    return X[rows] if is_sparse(X) else _ChosenRows(X, rows)


def take_columns(X: Matrix, columns: slice | Array) -> Matrix:
    if isinstance(X, View):
        return X.select(columns)
    if is_sparse(X) or isinstance(columns, slice):
        return X[:, columns]
    return _ChosenColumns(X, columns)


def times(coef: Array, block: Matrix) -> Array:
    """Return coef @ block.T, with contiguous rows."""
    if is_sparse(block):
        return np.ascontiguousarray((block @ coef.T).T)
    if (stack := _short_stretches(block, coef)) is not None:
        scores = np.empty((len(coef), len(block)), block.dtype)
        count, whole = len(stack), stack.shape[0] * stack.shape[1]
        split = scores[:, :whole].reshape(len(coef), count, -1)
        np.matmul(coef, stack.mT, out=split.swapaxes(0, 1))
        scores[:, whole:] = coef @ block[whole:].T
        return scores
    if type(coef) is type(block) is np.ndarray and block.flags.forc:
        return np.dot(coef, block.T)  # `@` would hold the GIL for a small result
    return coef @ block.T


def weighted_sums(weights: Array, block: Matrix) -> Array:
    """Return weights @ block."""
    if isinstance(block, Structured):
        return block.weighted_sums(weights)
    stack = _short_stretches(block, weights)
    if stack is not None and (
        stack.strides[1] > stack.strides[2] or len(weights) * block.shape[1] <= 1200
    ):
        count, whole = len(stack), stack.shape[0] * stack.shape[1]
        split = weights[:, :whole].reshape(len(weights), count, -1)
        sums = (split.swapaxes(0, 1) @ stack).sum(0)
        return sums + weights[:, whole:] @ block[whole:]
    if type(weights) is type(block) is np.ndarray and block.flags.forc:
        return np.dot(weights, block)
    if not is_sparse(block):
        return weights @ block
    # `block.T` would copy the entries of a block that shares them.
    transposed = copy.copy(_empty(sparse.csc_array, block.shape[::-1]))
    transposed.data, transposed.indices = block.data, block.indices
    transposed.indptr = block.indptr
    return (transposed @ weights.T).T


def combine_rows(weights: Array, X: Matrix) -> Array:
    """Return weights @ X for a whole matrix, of which wide ones go by columns."""
    if type(X) is _ChosenRows:  # spares a copy of them
        spread = np.zeros((len(weights), X.X.shape[0]))
        np.add.at(spread.T, X.rows, weights.T)
        return combine_rows(spread, X.X)
    if is_sparse(X):
        return weighted_sums(weights, X)
    sums = np.empty((len(weights), X.shape[1]))

    def fill(start: int, stop: int) -> int:
        block = take_columns(X, slice(start, stop))[:].astype(float, copy=False)
        sums[:, start:stop] = weights @ block
        return 0

    sum_over_ranges(fill, X.shape[1], max(BLOCK_ENTRIES // X.shape[0], 64))
    return sums


def _short_stretches(block: Matrix, factor: Array) -> Array | None:
    """Stack most of the rows, if BLAS then multiplies by `factor` without copying."""
    if not (type(block) is type(factor) is np.ndarray and 1 < len(factor) <= 20):
        return None
    most = _IN_PLACE_PRODUCTS // (len(factor) * block.shape[1] + 1)
    is_alike = factor.ndim == 2 and factor.dtype == block.dtype
    if not (is_alike and 48 <= most < len(block) and multiplies_in_place()):
        return None
    is_by_rows = block.strides[0] > block.strides[1]
    length = min(most, 1200 // len(factor) if is_by_rows else 512) // 16 * 16
    return block[: len(block) - len(block) % length].reshape(-1, length, block.shape[1])


def gram(block: Matrix, weights: Array | None = None) -> Array:
    """Return block.T @ diag(weights) @ block."""
    if isinstance(block, Structured):
        return block.gram_share(weights).whole()
    if sparse.issparse(block):
        return _sparse_gram(block.tocsr(), weights)
    if weights is not None:
        block = block * np.sqrt(weights, dtype=block.dtype)[:, None]
    n_rows, width = block.shape
    if (
        type(block) is np.ndarray
        and n_rows > max(_PANEL_ROWS, _PANEL_PRODUCTS / max(width, 1) ** 2)
        and 1 < width <= (_NARROW_IN_PLACE if multiplies_in_place() else _NARROW)
    ):
        return _gram_by_panels(block)
    return block.T @ block


def gram_share(block: Matrix, weights: Array | None = None) -> Any:
    """The same, for a visitor to return as it is: `reduce` may be left to form it."""
    is_structured = isinstance(block, Structured)
    return block.gram_share(weights) if is_structured else gram(block, weights)


def _sparse_gram(block: Matrix, weights: Array | None) -> Array:
    """Multiply the fuller columns as dense ones, and only the others as sparse."""
    n_rows, n_columns = block.shape
    if weights is not None:
        roots = np.repeat(np.sqrt(weights, dtype=block.dtype), np.diff(block.indptr))
        entries = block.data * roots, block.indices, block.indptr
        block = sparse.csr_array(entries, block.shape)
    is_full = np.bincount(block.indices, None, n_columns) > DENSE_ENOUGH * n_rows
    if n_columns <= 2 * is_full.sum() or n_rows * n_columns**2 < _FEW_PRODUCTS:
        parts = _stretches(block, n_columns)
        return reduce(np.add, (gram(part.toarray()) for part in parts))
    if block.nnz <= _SHORT_ROW * n_rows or not is_full.any():
        return (block.T.tocsr() @ block).toarray()

    full, rest = np.flatnonzero(is_full), block.copy()
    rest.data *= ~is_full.take(rest.indices)
    rest.eliminate_zeros()
    product = (rest.T.tocsr() @ rest).toarray()
    crossed = np.zeros((len(full), n_columns), block.dtype)
    pairs = _stretches(block, len(full)), _stretches(rest, len(full))
    for part, rare in zip(*pairs, strict=True):
        dense = part[:, full].toarray()
        crossed += weighted_sums(dense.T, rare)
        crossed[:, full] += gram(dense)
    product[full], product[:, full] = crossed, crossed.T
    return product


def _stretches(block: Matrix, width: int) -> Iterator[Matrix]:
    """Cut a block so that `width` of its columns can be made dense."""
    n_rows, size = block.shape[0], max(BLOCK_ENTRIES // (width + 1), 2 * width)
    for start in range(0, max(n_rows, 1), size):
        yield slice_rows(block, start, min(start + size, n_rows))


def _gram_by_panels(block: Array) -> Array:
    """Multiply a few columns of a few rows at a time, which BLAS does not first copy.

    Leaving out the last column keeps NumPy from the symmetric routine, which does.
    """
    n_rows, width = block.shape
    is_by_rows = block.strides[0] > block.strides[1]
    panel = 32 if is_by_rows else 8
    stretch = 128 if is_by_rows and width > 32 else 512  # to stay in the first cache
    # NumPy releases the GIL only for a result of over 500 entries.
    count = max(n_rows // stretch, 500 // (width * (width - 1)) + 1)
    whole = n_rows - n_rows % count
    stack, rest = block[:whole].reshape(count, -1, width), block[whole:]
    lower = rest.T @ rest
    for first in range(0, width - 1, panel):
        chosen = slice(first, min(first + panel, width - 1))
        lower[first:, chosen] += (stack[..., first:].mT @ stack[..., chosen]).sum(0)
    lower[-1, -1] = block[:, -1] @ block[:, -1]
    return np.where(_below_diagonal(width), lower, lower.T)


@cache
def _below_diagonal(width: int) -> Array:
    return np.tri(width, dtype=bool)


def subtract_row(block: Array, row: Array) -> None:
    """Subtract in place. NumPy's loops are slow on short rows, so these are joined."""
    joined = len(block) // _JOINED * _JOINED * block.flags.c_contiguous
    if joined:
        block[:joined].reshape(-1, _JOINED * len(row))[...] -= np.tile(row, _JOINED)
    block[joined:] -= row


def gram_rows(side: int) -> int:
    """Count the rows that fit the cache, yet are worth a square matrix of their own."""
    return max(BLOCK_ENTRIES // (side + 8), min(2 * side, 2048))
