"""Rows in the order that a stepwise solver visits them, and products with a batch."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.compiled import compiled_as
from snapline.data import storage
from snapline.data.memory import MemorySource
from snapline.data.source import Rows, T
from snapline.data.threads import serial_blas

# A kernel is called once for each block, and Ctrl-C waits for the call to end.
_BLOCK_ENTRIES = 2**20
_BLOCK_PRODUCTS = 2**27


def block_rows(source: MemorySource, n_scores: int, extra_per_row: float = 0) -> int:
    """Return how many rows make a block that is small and quick."""
    per_row = source.n_stored / source.n_rows + 8
    products = per_row * n_scores + extra_per_row
    return (
        int(min(_BLOCK_ENTRIES / (per_row + n_scores), _BLOCK_PRODUCTS / products)) + 1
    )


def in_blocks(
    source: MemorySource,
    order: Array | None,
    size: int,
    prepare: Callable[[Rows], T],
) -> Iterator[T]:
    """Yield `prepare(rows)` for each `size` rows of `order`, or of the source.

    Steps cannot share threads, so a second thread gets the next block ready.
    """

    def fetch(start: int) -> T:
        stop = min(start + size, source.n_rows)
        if order is None:
            return prepare(source.rows(start, stop))
        chosen = order[start:stop]
        weights = None if source.weights is None else source.weights[chosen]
        X = source.X
        is_packed = isinstance(X, np.ndarray) and X.flags.c_contiguous
        X = X.take(chosen, 0) if is_packed else X[chosen]
        return prepare(Rows(X, source.y[chosen], weights, start))

    block = fetch(0)
    if size < source.n_rows:
        with serial_blas, ThreadPoolExecutor(1) as pool:
            for start in range(size, source.n_rows, size):
                coming = pool.submit(copy_context().run, fetch, start)
                yield block
                block = coming.result()
    yield block


def for_kernel(X: Matrix, dtype: Any) -> Any:
    """Return a block as a kernel takes it: one array, or the three of CSR."""
    if storage.is_sparse(X):
        # Unsigned indices spare the compiled code a test for negative ones.
        columns = X.indices.astype(np.int32, copy=False).view(np.uint32)
        values, columns = (np.require(a, None, ["C", "W"]) for a in (X.data, columns))
        return values, columns, X.indptr.astype(np.uintp)
    return np.require(X, dtype, ["C", "W", "A"])


# The parts of a step, for kernels. Scores and slopes have a column for each row.


def dense_scores(coef: Array, X: Array, start: int, stop: int) -> Array:
    return coef @ X[start:stop].T


def dense_sums(slopes: Array, X: Array, start: int, sums: Array) -> None:
    np.dot(slopes, X[start : start + slopes.shape[1]], sums)


def sparse_scores(coef: Array, X: Any, start: int, stop: int) -> Array:
    values, columns, edges = X
    scores = np.zeros((len(coef), stop - start))
    for k in range(len(coef)):
        for i in range(start, stop):
            for entry in range(edges[i], edges[i + 1]):
                scores[k, i - start] += coef[k, columns[entry]] * values[entry]
    return scores


def sparse_sums(slopes: Array, X: Any, start: int, sums: Array) -> None:
    values, columns, edges = X
    sums.fill(0)
    for k in range(len(sums)):
        for i in range(start, start + slopes.shape[1]):
            for entry in range(edges[i], edges[i + 1]):
                sums[k, columns[entry]] += slopes[k, i - start] * values[entry]


# Numba compiles loops many times faster than it does array statements.


def _add_intercept_by_loop(scores: Array, intercept: Array, copy: Array) -> None:
    for k in range(len(scores)):
        for i in range(scores.shape[1]):
            scores[k, i] += intercept[k]
            copy[k, i] = scores[k, i]


@compiled_as(_add_intercept_by_loop)
def add_intercept(scores: Array, intercept: Array, copy: Array) -> None:
    scores += intercept[:, None]
    copy[:] = scores


def _averaged_by_loop(
    slopes: Array, weights: Array, one: float, totals: Array
) -> Array:
    shares = np.empty(slopes.shape, totals.dtype)
    for k in range(len(slopes)):
        total = 0.0
        for i in range(len(weights)):
            shares[k, i] = slopes[k, i] * weights[i] / len(weights)
            total += shares[k, i]
        totals[k] = one * total
    return shares


@compiled_as(_averaged_by_loop)
def averaged(slopes: Array, weights: Array, one: float, totals: Array) -> Array:
    """Return each row's share of the mean slope; put `one` times that in `totals`."""
    shares = (slopes * (weights / len(weights))).astype(totals.dtype)
    totals[:] = one * shares.sum(1)
    return shares


def _add_multiple_by_loop(total: Array, factor: float, values: Array) -> None:
    for k in range(len(total)):
        for j in range(total.shape[1]):
            total[k, j] += factor * values[k, j]


@compiled_as(_add_multiple_by_loop)
def add_multiple(total: Array, factor: float, values: Array) -> None:
    total += factor * values
