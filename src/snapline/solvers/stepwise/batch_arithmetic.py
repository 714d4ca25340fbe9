"""The parts of a step on one batch, for kernels.

Scores and slopes have a column for each row. Numba compiles loops many times faster
than it does array statements.
"""

from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.compiled import compiled_as, each, summed


def dense_scores(coef: Array, X: Array, start: int, stop: int) -> Array:
    return coef @ X[start:stop].T


def dense_sums(slopes: Array, X: Array, start: int, sums: Array) -> None:
    np.dot(slopes, X[start : start + slopes.shape[1]], sums)


def sparse_scores(coef: Array, X: Any, start: int, stop: int) -> Array:
    values, columns, edges = X
    scores = np.zeros((len(coef), stop - start))
    for k in range(len(coef)):
        for i in range(start, stop):
            for entry in each(edges[i], edges[i + 1]):
                scores[k, i - start] += summed(coef[k, columns[entry]] * values[entry])
    return scores


def sparse_sums(slopes: Array, X: Any, start: int, sums: Array) -> None:
    values, columns, edges = X
    sums.fill(0)
    for k in range(len(sums)):
        for i in range(start, start + slopes.shape[1]):
            for entry in each(edges[i], edges[i + 1]):
                sums[k, columns[entry]] += slopes[k, i - start] * values[entry]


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


def add_intercept(scores: Array, intercept: Array, copy: Array) -> None:
    by_row, kept = scores.T, copy.T
    for k in each(0, len(intercept)):
        for i in each(0, len(by_row)):
            kept[i, k] = by_row[i, k] = by_row[i, k] + intercept[k]


def add_multiple(total: Array, factor: float, values: Array) -> None:
    for k in each(0, len(total)):
        for j in each(0, total.shape[1]):
            total[k, j] += factor * values[k, j]
