"""How a matrix is held: dense, sparse (CSR), or as a view that is read in blocks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from snapline.arrays import Array, Matrix

# About 4 MB of float64: small enough to stay in cache, large enough that threads
# spend little time waiting for the interpreter.
BLOCK_ENTRIES = 2**19
# Above this share of stored entries, BLAS on a dense column beats a sparse product.
DENSE_ENOUGH = 0.04
# So few multiplications take less time than setting up a sparse product.
_FEW_PRODUCTS = 3e7
_NARROW, _STRETCH = 24, 1024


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

    def select(self, columns: slice | Array) -> Matrix:
        return _ChosenRows(take_columns(self.X, columns), self.rows)


class _ChosenColumns(View):
    def __init__(self, X: Array, columns: Array) -> None:
        self.X, self.columns = X, columns
        self.shape, self.dtype = (X.shape[0], len(columns)), X.dtype

    def __getitem__(self, rows: slice | Array) -> Array:
        if isinstance(rows, slice):
            return self.X[rows][:, self.columns]
        return self.X[np.ix_(rows, self.columns)]

    def select(self, columns: slice | Array) -> Matrix:
        return _ChosenColumns(self.X, self.columns[columns])


def is_sparse(X: Matrix) -> bool:
    return type(X) is sparse.csr_array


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
    if not is_sparse(X):
        return X[start:stop]
    # SciPy's own slicing, and its constructor, would copy the entries.
    first, last = X.indptr[start], X.indptr[stop]
    block = sparse.csr_array((stop - start, X.shape[1]), dtype=X.dtype)
    block.data, block.indices = X.data[first:last], X.indices[first:last]
    block.indptr = X.indptr[start : stop + 1] - first
    return block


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
    return coef @ block.T


def weighted_sums(weights: Array, block: Matrix) -> Array:
    """Return weights @ block."""
    if type(weights) is type(block) is np.ndarray and block.flags.forc:
        return np.dot(weights, block)  # `@` would hold the GIL for so small a result
    if not is_sparse(block):
        return weights @ block
    # `block.T` would copy the entries of a block that shares them.
    transposed = sparse.csc_array(block.shape[::-1], dtype=block.dtype)
    transposed.data, transposed.indices = block.data, block.indices
    transposed.indptr = block.indptr
    return (transposed @ weights.T).T


def gram(block: Matrix, weights: Array | None = None) -> Array:
    """Return block.T @ diag(weights) @ block."""
    if sparse.issparse(block):
        return _sparse_gram(block.tocsr(), weights)
    if weights is not None:
        block = block * np.sqrt(weights, dtype=block.dtype)[:, None]
    if type(block) is np.ndarray and 1 < block.shape[1] <= _NARROW < len(block) // 200:
        return _narrow_gram(block)
    return block.T @ block


def _sparse_gram(block: Matrix, weights: Array | None) -> Array:
    """Multiply the fuller columns as dense ones, and only the others as sparse."""
    n_rows, n_columns = block.shape
    is_full = np.bincount(block.indices, None, n_columns) > DENSE_ENOUGH * n_rows
    full = np.flatnonzero(is_full)
    if n_columns <= 2 * len(full) or n_rows * n_columns**2 < _FEW_PRODUCTS:
        is_full[:], full = True, np.arange(n_columns)
    if n_rows > (most := max(BLOCK_ENTRIES // (len(full) + 1), 2 * n_columns)):
        total = np.zeros((n_columns, n_columns), block.dtype)
        for start in range(0, n_rows, most):
            part = slice_rows(block, start, stop := min(start + most, n_rows))
            total += gram(part, None if weights is None else weights[start:stop])
        return total
    if is_full.all():
        return gram(block.toarray(), weights)

    values = block.data
    if weights is not None:
        roots = np.sqrt(weights, dtype=block.dtype)
        values = values * np.repeat(roots, np.diff(block.indptr))
    rest = sparse.csr_array(
        (values, block.indices, block.indptr), block.shape, copy=True
    )
    dense = rest[:, full].toarray()
    rest.data[is_full.take(rest.indices)] = 0
    rest.eliminate_zeros()
    transposed = rest.T.tocsr()
    product, crossed = (transposed @ rest).toarray(), transposed @ dense
    crossed[full] = dense.T @ dense
    product[full], product[:, full] = crossed.T, crossed
    return product


def _narrow_gram(block: Array) -> Array:
    """Multiply short stretches of rows, which BLAS does without first copying them.

    Leaving out a column keeps NumPy from the symmetric routine, which always copies.
    """
    n_rows, width = block.shape
    # NumPy releases the GIL only for a result of over 500 entries.
    count = max(n_rows // _STRETCH, 500 // (width * (width - 1)) + 1)
    whole = n_rows - n_rows % count
    stack, rest = block[:whole].reshape(count, -1, width), block[whole:]
    product = np.empty((width, width), block.dtype)
    product[:, :-1] = (stack.mT @ stack[..., :-1]).sum(0) + rest.T @ rest[:, :-1]
    product[:-1, -1] = product[-1, :-1]
    product[-1, -1] = block[:, -1] @ block[:, -1]
    return (product + product.T) / 2
