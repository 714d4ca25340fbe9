"""Standardised rows, one at a time, for the perceptron and stochastic descent.

A row is z = [(x - centre) * factor, 1]. Centring would fill in a sparse row, so there
the centre is held apart. For each score, the weights end in three extra entries: the
intercept, how many centres are still to be subtracted, and weights @ centre.
"""

from typing import Any, NamedTuple

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import MemorySource, Rows, batches, storage
from snapline.objective.coordinates import Parameters

INTERCEPT, _OWED, _ALONG = -3, -2, -1


class Moments(NamedTuple):
    """Each column's mean and variance over `n_rows` rows."""

    n_rows: int
    mean: Array
    variance: Array
    n_nonzero: int

    def joined(self, other: "Moments") -> "Moments":
        count, shift = self.n_rows + other.n_rows, other.mean - self.mean
        share = other.n_rows / count
        variance = (1 - share) * (self.variance + share * shift**2)
        variance += share * other.variance
        n_nonzero = self.n_nonzero + other.n_nonzero
        return Moments(count, self.mean + share * shift, variance, n_nonzero)


def moments_of(source: MemorySource) -> Moments:
    """Measure all rows, as a sample would miss rare columns."""
    n_rows, n_columns = source.n_rows, source.n_columns
    # Measuring from one of the rows keeps the digits, and a constant's exact value.
    anchor = storage.to_dense(source.rows(0, 1).X)[0].astype(float)

    def visit(rows: Rows) -> tuple[Array, Array, Any]:
        X = rows.X
        if not source.is_sparse:
            shifted = X - anchor
            sums = np.ones(len(X)) @ shifted
            return (
                sums,
                np.einsum("ij,ij->j", shifted, shifted),
                np.count_nonzero(X != 0),
            )
        shifted = X.data - anchor[X.indices]
        absent = X.shape[0] - np.bincount(X.indices, None, n_columns)
        sums = np.bincount(X.indices, shifted, n_columns) - absent * anchor
        squares = np.bincount(X.indices, shifted**2, n_columns) + absent * anchor**2
        return sums, squares, np.count_nonzero(X.data)

    entries = max(storage.BLOCK_ENTRIES // 4, 8 * n_columns)
    size = entries * n_rows // (source.n_stored + 1) + 1
    sums, squares, n_nonzero = source.reduce(visit, size)
    variance = np.maximum(squares / n_rows - (sums / n_rows) ** 2, 0)
    if not np.isfinite(variance).all():
        raise FloatingPointError
    return Moments(n_rows, anchor + sums / n_rows, variance, n_nonzero)


class Standardiser:
    """The way from rows to z, and between weights and the user's units."""

    def __init__(
        self, source: MemorySource, centre: Array, factor: Array, has_intercept: bool
    ) -> None:
        self.is_sparse, self.one = source.is_sparse, float(has_intercept)
        self.dtype: Any = np.float32 if source.dtype == np.float32 else np.float64
        self.centre, self.factor = centre.astype(self.dtype), factor.astype(self.dtype)
        self.is_identity = not centre.any() and bool((factor == 1).all())
        self.dot, self.add = dense_dot, dense_add
        self.held_apart = np.zeros(0)
        if self.is_sparse:
            self.dot, self.add = sparse_dot, sparse_add
            # A full column may lie far from zero, and can be centred as it is.
            full = np.bincount(source.X.indices, None, len(centre)) == source.n_rows
            self.subtracted = centre * full
            self.held_apart = (centre - self.subtracted) * factor

    def block(self, X: Matrix) -> tuple[Any, ...]:
        """Return rows in the form that `dot` and `add` take."""
        if not self.is_sparse:
            if not self.is_identity:
                # Shuffled rows are a copy already; the caller's rows come as a view.
                spare = X if X.flags.owndata and X.dtype == self.dtype else None
                X = np.subtract(X, self.centre, spare, dtype=self.dtype, order="C")
                X *= self.factor
            return batches.for_kernel(X, self.dtype), self.one
        values, columns, edges = batches.for_kernel(X, self.dtype)
        values = (values - self.subtracted[X.indices]) * self.factor[X.indices]
        overlaps = _row_totals(values * self.held_apart[X.indices], edges)
        length = self.held_apart @ self.held_apart
        return values, columns, edges, overlaps, length, self.one

    def squared_lengths(self, block: tuple[Any, ...]) -> Array:
        if not self.is_sparse:
            return np.einsum("ij,ij->i", block[0], block[0]) + self.one
        values, _, edges, overlaps, length, one = block
        return _row_totals(values**2, edges) - 2 * overlaps + length + one

    def from_user(self, parameters: Parameters) -> Array:
        coef, intercept = parameters
        weights = np.zeros((len(coef), coef.shape[1] + 3))
        weights[:, :INTERCEPT] = coef / self.factor
        weights[:, INTERCEPT] = intercept + coef @ self.centre
        if self.is_sparse:
            weights[:, _ALONG] = weights[:, :INTERCEPT] @ self.held_apart
        return weights

    def to_user(self, weights: Array) -> Parameters:
        coef = weights[:, :INTERCEPT].astype(float)
        if self.is_sparse:
            coef = coef - weights[:, _OWED, None] * self.held_apart
        coef = coef * self.factor
        return Parameters(coef, weights[:, INTERCEPT] - coef @ self.centre)


def _row_totals(values: Array, edges: Array) -> Array:
    rows = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    return np.bincount(rows, values, len(edges) - 1).astype(float, copy=False)


# For kernels: `dot` is weights[k] @ z, and `add` is weights[k] += step * z, for row i.


def dense_dot(weights: Array, k: int, block: Any, i: int) -> float:
    Z, _ = block
    total = weights.dtype.type(0)
    for j in range(Z.shape[1]):
        total += weights[k, j] * Z[i, j]
    return total + weights[k, INTERCEPT]


def dense_add(weights: Array, k: int, step: float, block: Any, i: int) -> None:
    Z, one = block
    for j in range(Z.shape[1]):
        weights[k, j] += step * Z[i, j]
    weights[k, INTERCEPT] += step * one


def sparse_dot(weights: Array, k: int, block: Any, i: int) -> float:
    values, columns, edges, overlaps, length, _ = block
    total = 0.0
    for entry in range(edges[i], edges[i + 1]):
        total += weights[k, columns[entry]] * values[entry]
    total += weights[k, _OWED] * (length - overlaps[i]) - weights[k, _ALONG]
    return total + weights[k, INTERCEPT]


def sparse_add(weights: Array, k: int, step: float, block: Any, i: int) -> None:
    values, columns, edges, overlaps, _, one = block
    for entry in range(edges[i], edges[i + 1]):
        weights[k, columns[entry]] += step * values[entry]
    weights[k, INTERCEPT] += step * one
    weights[k, _OWED] += step
    weights[k, _ALONG] += step * overlaps[i]


def settle(weights: Array, k: int, held_apart: Array) -> None:
    """Subtract the centres owed. Call it before and after changing single weights."""
    owed, along = weights[k, _OWED], 0.0
    for j in range(len(held_apart)):
        weights[k, j] -= owed * held_apart[j]
        along += weights[k, j] * held_apart[j]
    weights[k, _OWED], weights[k, _ALONG] = 0.0, along
