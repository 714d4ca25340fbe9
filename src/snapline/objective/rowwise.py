"""Standardised rows, one at a time, for the perceptron and stochastic descent.

A row is z = [(x - centre) * factor, 1]. Centring would fill in a sparse row, so there
the centre is held apart. For each score, the weights end in three extra entries: the
intercept, how many centres are still to be subtracted, and weights @ centre.
"""

import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import MemorySource, Rows, batches, storage
from snapline.objective.coordinates import Parameters

INTERCEPT, _OWED, _ALONG = -3, -2, -1
# Steps crawl along a direction whose curvature is below this share of a column's.
_NARROW_VALLEY = 0.05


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
            shifted = X - usual
            sums = np.ones(len(X)) @ shifted
            squares = np.einsum("ij,ij->j", shifted, shifted)
            return sums, squares, (shifted != 0).sum(0, np.int32)

        shifted = X.data - usual.take(X.indices)
        absent = X.shape[0] - _column_totals(X, np.ones(X.nnz))
        return (
            _column_totals(X, shifted) - absent * usual,
            _column_totals(X, shifted**2) + absent * usual**2,
            _column_totals(X, 1.0 * (shifted != 0)) + absent * (usual != 0),
        )

    entries = max(storage.BLOCK_ENTRIES // 4, 8 * n_columns)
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


class Standardiser:
    """The way from rows to z, and between weights and the user's units.

    `block` takes rows of `visited`. Scaling or gathering sparse rows takes longer than
    a pass does, so they are scaled once and read in place: `visited` lists positions.
    """

    keeps_sparse = True

    def __init__(
        self, source: MemorySource, centre: Array, factor: Array, has_intercept: bool
    ) -> None:
        self.source = self.visited = source
        self.is_sparse = source.is_sparse and self.keeps_sparse
        self.one = float(has_intercept)
        self.dtype: Any = np.float32 if source.dtype == np.float32 else np.float64
        self.centre, self.factor = centre.astype(self.dtype), factor.astype(self.dtype)
        self.is_identity = not centre.any() and bool((factor == 1).all())
        # The length in the user's units of a unit step in each weight.
        self.reach = self.factor.astype(float)
        self.dot, self.add = dense_dot, dense_add
        self.held_apart = np.zeros(0)
        if self.is_sparse:
            self.dot, self.add = sparse_dot, sparse_add
            self._scale_entries(source)

    def _scale_entries(self, source: MemorySource) -> None:
        X = source.X
        centre: Array = self.centre
        factor: Array = self.factor
        # A full column may lie far from zero, and can be centred as it is.
        full = _column_totals(X, np.ones(X.nnz)) == source.n_rows
        self.held_apart = centre * factor * ~full
        if not self.is_identity:
            values = factor[X.indices]
            values *= X.data - (centre * full)[X.indices] if full.any() else X.data
            X = _holding(X, values)
        self.scaled, self.entries = X, batches.for_kernel(X, self.dtype)
        self.overlaps = X @ self.held_apart
        self.length = np.square(self.held_apart).sum()
        positions = np.arange(source.n_rows)[:, None]
        self.visited = MemorySource(positions, source.y, source.weights)

    def block(self, X: Matrix) -> tuple[Any, ...]:
        """Return rows in the form that `dot` and `add` take."""
        if self.is_sparse:
            (values, columns, edges), rows = self.entries, X[:, 0]
            spans = edges.take(X + np.arange(2))
            return values, columns, spans, self.overlaps[rows], self.length, self.one
        if not self.is_identity:
            # Shuffled rows are a copy already; the caller's rows come as a view.
            spare = X if X.flags.owndata and X.dtype == self.dtype else None
            X = np.subtract(X, self.centre, spare, dtype=self.dtype, order="C")
            X *= self.factor
        return batches.for_kernel(X, self.dtype), self.one

    def squared_lengths(self, X: Matrix, block: tuple[Any, ...]) -> Array:
        """Return z @ z for each row, given what `block` made of X."""
        if self.is_sparse:
            return self._sparse_lengths[X[:, 0]]
        return np.einsum("ij,ij->i", block[0], block[0]) + self.one

    @cached_property
    def _sparse_lengths(self) -> Array:
        X = self.scaled
        squares = _holding(X, X.data**2) @ np.ones(X.shape[1])
        return squares - 2 * self.overlaps + self.length + self.one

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


class Decorrelator(Standardiser):
    """Mix the standardised columns so that they no longer repeat each other.

    Steps then go as fast along a narrow valley as across it. The new axes are at right
    angles in the user's units too, so an L2 penalty still acts on each weight alone.
    """

    keeps_sparse = False

    def __init__(self, *common: Any, ridge: float) -> None:
        super().__init__(*common)
        source, scales = self.source, self.reach

        def visit(rows: Rows) -> Array:
            return storage.gram((storage.to_dense(rows.X) - self.centre) * scales)

        gram = source.reduce(visit, storage.BLOCK_ENTRIES // 4 // len(scales))
        # With the penalty each column's curvature is 1; a constant one is left alone.
        np.fill_diagonal(gram, source.n_rows)
        values, axes = np.linalg.eigh(gram / source.n_rows)
        # Where columns repeat exactly there is only rounding to magnify.
        values[values < np.finfo(self.dtype).eps ** (2 / 3)] = 1
        mixer = axes / np.sqrt(values)
        if ridge:
            steps = mixer * scales[:, None]
            mixer = mixer @ np.linalg.eigh(steps.T @ steps)[1]
        self.mixer, self.reach = mixer, np.linalg.norm(mixer * scales[:, None], axis=0)
        self.is_needed = values.min() < _NARROW_VALLEY

    def block(self, X: Matrix) -> tuple[Any, ...]:
        Z, one = super().block(storage.to_dense(X))
        return Z @ self.mixer.astype(self.dtype), one

    def from_user(self, parameters: Parameters) -> Array:
        weights = super().from_user(parameters)
        weights[:, :INTERCEPT] = np.linalg.solve(self.mixer, weights[:, :INTERCEPT].T).T
        return weights

    def to_user(self, weights: Array) -> Parameters:
        mixed = weights[:, :INTERCEPT] @ self.mixer.T
        return super().to_user(np.hstack([mixed, weights[:, INTERCEPT:]]))


def _holding(X: Matrix, values: Array) -> Matrix:
    """Return a sparse matrix with other values in the same places."""
    other = copy.copy(X)
    other.data = values
    return other


def _column_totals(X: Matrix, values: Array) -> Array:
    return storage.weighted_sums(np.ones(X.shape[0]), _holding(X, values))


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
    values, columns, spans, overlaps, length, _ = block
    total = 0.0
    for entry in range(spans[i, 0], spans[i, 1]):
        total += weights[k, columns[entry]] * values[entry]
    total += weights[k, _OWED] * (length - overlaps[i]) - weights[k, _ALONG]
    return total + weights[k, INTERCEPT]


def sparse_add(weights: Array, k: int, step: float, block: Any, i: int) -> None:
    values, columns, spans, overlaps, _, one = block
    for entry in range(spans[i, 0], spans[i, 1]):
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
