"""Each column's mean and spread over all rows, which later rows can add to."""

from typing import Any, NamedTuple

import numpy as np

from snapline.arrays import Array
from snapline.compiled import Kernel, compiled_as, each
from snapline.data import MemorySource, Rows, batches, storage

# So that only data whose epochs are compiled anyway is measured in compiled code.
_LINES_PER_ENTRY = 2


class Moments(NamedTuple):
    """Each column's mean and variance over `n_rows` rows.

    `n_unusual` counts the entries that differ from a column's `usual` value. Unlike a
    count of those that are not zero, it is the same in any units.
    """

    n_rows: int
    mean: Array
    variance: Array
    usual: Array
    n_unusual: Array

    def joined(self, other: "Moments") -> "Moments":
        count, shift = self.n_rows + other.n_rows, other.mean - self.mean
        share = other.n_rows / count
        variance = (1 - share) * (self.variance + share * shift**2)
        variance += share * other.variance
        mean, n_unusual = self.mean + share * shift, self.n_unusual + other.n_unusual
        return Moments(count, mean, variance, self.usual, n_unusual)


def moments_of(source: MemorySource, earlier: Moments | None = None) -> Moments:
    """Measure all rows, as a sample would miss rare columns, and add `earlier` ones."""
    n_rows, n_columns = source.n_rows, source.n_columns
    # Measuring from one of the entries keeps the digits, and a constant's exact value.
    usual = earlier.usual if earlier else _usual_values(source)

    def visit(rows: Rows) -> tuple[Array, Array, Array]:
        X = rows.X
        if not source.is_sparse:
            totals = np.zeros((3, n_columns))
            add_up = _add_up_rows.for_job(_LINES_PER_ENTRY * source.n_stored)
            add_up(batches.for_kernel(np.asarray(X), X.dtype), usual, totals)
            return totals[0], totals[1], totals[2]

        totals, entries = np.zeros((n_columns, 4)), batches.for_kernel(X, float)
        _add_up_entries.in_order(40 * source.n_rows, entries, usual, totals)
        sums, squares, n_unusual, n_stored = totals.T
        absent = X.shape[0] - n_stored
        return (
            sums - absent * usual,
            squares + absent * usual**2,
            n_unusual + absent * (usual != 0),
        )

    entries = max(storage.BLOCK_ENTRIES, 8 * n_columns)
    size = entries * n_rows // (source.n_stored + 1) + 1
    sums, squares, n_unusual = source.reduce(visit, size)
    variance = np.maximum(squares / n_rows - (sums / n_rows) ** 2, 0)
    if not np.isfinite(variance).all():
        raise FloatingPointError
    mean = usual + sums / n_rows
    moments = Moments(n_rows, mean, variance, usual, n_unusual.astype(float))
    return earlier.joined(moments) if earlier else moments


def _usual_values(source: MemorySource) -> Array:
    """Return the medians of a few rows: for a rare word, zero."""
    few = storage.to_dense(source.sample(5).X)
    usual, used = np.zeros(source.n_columns), few.any(0)
    usual[used] = np.sort(few[:, used], 0)[len(few) // 2]
    return usual


def _add_up_rows_by_loop(X: Array, usual: Array, totals: Array) -> None:
    sums, squares, n_unusual = totals[0], totals[1], totals[2]
    for i in range(len(X)):
        for j in range(len(usual)):
            shift = X[i, j] - usual[j]
            sums[j] += shift
            squares[j] += shift * shift
            n_unusual[j] += shift != 0


@Kernel
@compiled_as(_add_up_rows_by_loop)
def _add_up_rows(X: Array, usual: Array, totals: Array) -> None:
    shifted = X - usual
    totals[0] = np.ones(len(X)) @ shifted
    totals[1] = np.einsum("ij,ij->j", shifted, shifted)
    totals[2] = np.ones(len(X)) @ (shifted != 0)


@Kernel
def _add_up_entries(X: Any, usual: Array, totals: Array) -> None:
    """For each column, total the stored entries' shifts, squares, and two counts."""
    values, columns, edges = X
    for i in range(len(edges) - 1):
        for entry in each(edges[i], edges[i + 1]):
            j = columns[entry]
            shift = values[entry] - usual[j]
            totals[j, 0] += shift
            totals[j, 1] += shift * shift
            totals[j, 2] += shift != 0
            totals[j, 3] += 1
