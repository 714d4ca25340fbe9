"""Rows in the order that a stepwise solver visits them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import storage
from snapline.data.memory import MemorySource
from snapline.data.source import Rows, T
from snapline.data.threads import Background, serial_blas

# A kernel is called once for each block, and Ctrl-C waits for the call to end.
_BLOCK_ENTRIES = 2**20
_BLOCK_PRODUCTS = 2**27
# Shuffling this many rows takes longer than handing the job to a thread.
_LONG_SHUFFLE = 20_000


def block_rows(source: MemorySource, n_scores: int, extra_per_row: float = 0) -> int:
    """Return how many rows make a block that is small and quick."""
    per_row = source.n_stored / source.n_rows + 8
    products = per_row * n_scores + extra_per_row
    return (
        int(min(_BLOCK_ENTRIES / (per_row + n_scores), _BLOCK_PRODUCTS / products)) + 1
    )


def orders(
    n_rows: int, epochs: int, rng: np.random.Generator | None
) -> Iterator[Array | None]:
    """Yield each epoch's order of the rows, or None to take them as they come."""
    if rng is None:
        return (None for _ in range(epochs))
    run = _map_ahead if n_rows > _LONG_SHUFFLE else map
    return run(lambda _: rng.permutation(n_rows), range(epochs))


def in_blocks(
    source: MemorySource,
    order: Array | None,
    size: int,
    prepare: Callable[[Rows], T],
) -> Iterator[T]:
    """Yield `prepare(rows)` for each `size` rows of `order`, or of the source."""

    def fetch(start: int) -> T:
        stop = min(start + size, source.n_rows)
        if order is None:
            return prepare(source.rows(start, stop))
        chosen = order[start:stop]
        X = source.X
        is_packed = isinstance(X, np.ndarray) and X.flags.c_contiguous
        X = X.take(chosen, 0) if is_packed else X[chosen]
        return prepare(source.held.pick(X, chosen, start))

    return _map_ahead(fetch, range(0, source.n_rows, size))


def _map_ahead(function: Callable[[int], T], values: Sequence[int]) -> Iterator[T]:
    """Steps cannot share threads, so a second thread gets the next result ready.

    Loop over this directly: held in a variable, a traceback would keep BLAS limited.
    """
    result = function(values[0])
    if values[1:]:
        with serial_blas:
            for value in values[1:]:
                coming = Background(function, value)
                try:
                    yield result
                    result = coming.result()
                finally:
                    coming.abandon()
    yield result


def for_kernel(X: Matrix, dtype: Any) -> Any:
    """Return a block as a kernel takes it: one array, or the three of CSR."""
    if storage.is_sparse(X):
        # Unsigned indices spare the compiled code a test for negative ones.
        columns = X.indices.astype(np.int32, copy=False).view(np.uint32)
        values, columns = (np.require(a, None, ["C", "W"]) for a in (X.data, columns))
        return values, columns, X.indptr.astype(np.uintp)
    return np.require(X, dtype, ["C", "W", "A"])
