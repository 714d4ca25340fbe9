"""Standardised rows, one at a time, for the perceptron and stochastic descent.

A row is z = [(x - centre) * factor, 1]. Centring would fill in a sparse row, so there
the centre is held apart. For each score, the weights end in three extra entries: the
intercept, how many centres are still to be subtracted, and weights @ centre.
"""

from typing import Any

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.compiled import Kernel, compiled_as, prefetch
from snapline.data import MemorySource, Rows, batches, storage
from snapline.objective.coordinates import Parameters

INTERCEPT, _OWED, _ALONG = -3, -2, -1
# Steps crawl along a direction whose curvature is below this share of a column's.
_NARROW_VALLEY, _SAMPLE_ROWS = 0.05, 1024
# Shuffled rows are asked for this many steps before their turn, a cache line at a time.
_AHEAD, _LINE = 6, 8
_FAR = 10  # spreads


class Standardiser:
    """The way from rows to z, and between weights and the user's units.

    `block` takes rows of `visited`. Gathering shuffled rows takes longer than a pass
    does, so where they can be read in place, `visited` lists only their positions.
    """

    reads_in_place = True

    def __init__(
        self, source: MemorySource, centre: Array, factor: Array, has_intercept: bool
    ) -> None:
        self.source = self.visited = source
        self.is_sparse = source.is_sparse and self.reads_in_place
        self.one = float(has_intercept)
        self.dtype: Any = np.float32 if source.dtype == np.float32 else np.float64
        self.centre: Array = centre.astype(self.dtype)
        self.factor: Array = factor.astype(self.dtype)
        # The length in the user's units of a unit step in each weight.
        self.reach = self.factor.astype(float)
        self.functions: Any = dense_load, dense_length, dense_dot, dense_add
        self.held_apart: Array = np.zeros(0)
        X = source.X
        is_packed = isinstance(X, np.ndarray) and X.flags.c_contiguous
        is_packed = is_packed and X.dtype == self.dtype
        if self.is_sparse:
            self.functions = sparse_load, sparse_length, sparse_dot, sparse_add
            self._scale_entries(X)
        if self.is_sparse or (is_packed and self.reads_in_place):
            positions = np.arange(source.n_rows)[:, None]
            self.visited = MemorySource(positions, source.y, source.weights)

    def _scale_entries(self, X: Matrix) -> None:
        full = np.abs(self.centre * self.factor) > _FAR
        if full.any():  # holding such centres apart would cost digits
            full &= np.bincount(X.indices, minlength=len(full)) == X.shape[0]
        self.held_apart = self.centre * self.factor * ~full
        given = batches.for_kernel(X, float)
        by_column = np.column_stack([self.centre * full, self.factor, self.held_apart])
        self.entries = np.empty(X.nnz), *given[1:]
        self.products = np.empty((X.shape[0], 2))
        _scale.in_order(10 * X.nnz, given, by_column, self.entries[0], self.products)
        self.length = np.square(self.held_apart).sum()

    def block(self, X: Matrix) -> tuple[Any, ...]:
        """Return rows in the form that the `functions` take."""
        if self.is_sparse:
            values, columns, edges = self.entries
            spans = edges.take(X + np.arange(2))
            products = self.products.take(X[:, 0], 0)
            return values, columns, spans, products, self.length, self.one
        if self.visited is self.source:
            return self._dense_block(X, np.arange(len(X)), self.centre, self.factor)
        return self._dense_block(self.source.X, X.ravel(), self.centre, self.factor)

    def _dense_block(self, X: Array, *how: Array) -> tuple[Any, ...]:
        entries = np.ascontiguousarray(X, self.dtype).reshape(-1)
        entries.flags.writeable = False  # so that one compiled form serves all input
        return np.empty_like(self.centre), self.one, entries, *how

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


def may_repeat(source: MemorySource, centre: Array, factor: Array) -> bool:
    """Whether columns may nearly repeat each other. A sample can only rule it out."""
    if source.n_rows < 4 * _SAMPLE_ROWS:
        return True
    Z = (storage.to_dense(source.sample(_SAMPLE_ROWS).X) - centre) * factor
    return bool(np.linalg.eigvalsh(Z.T @ Z)[0] < 2 * _NARROW_VALLEY * len(Z))


class Decorrelator(Standardiser):
    """Mix the standardised columns so that they no longer repeat each other.

    Steps then go as fast along a narrow valley as across it. The new axes are at right
    angles in the user's units too, so an L2 penalty still acts on each weight alone.
    """

    reads_in_place = False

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
        mixer = (self.factor[:, None] * self.mixer).astype(self.dtype)
        Z, zeros = (storage.to_dense(X) - self.centre) @ mixer, 0 * self.centre
        return self._dense_block(Z, np.arange(len(Z)), zeros, zeros + 1)

    def from_user(self, parameters: Parameters) -> Array:
        weights = super().from_user(parameters)
        weights[:, :INTERCEPT] = np.linalg.solve(self.mixer, weights[:, :INTERCEPT].T).T
        return weights

    def to_user(self, weights: Array) -> Parameters:
        mixed = weights[:, :INTERCEPT] @ self.mixer.T
        return super().to_user(np.hstack([mixed, weights[:, INTERCEPT:]]))


@Kernel
def _scale(X: Any, by_column: Array, scaled: Array, products: Array) -> None:
    """Standardise the stored entries. Note each row times `held_apart`, and itself."""
    values, columns, edges = X
    for i in range(len(products)):
        overlap, squares = 0.0, 0.0
        for entry in range(edges[i], edges[i + 1]):
            j = columns[entry]
            scaled[entry] = value = (values[entry] - by_column[j, 0]) * by_column[j, 1]
            overlap += value * by_column[j, 2]
            squares += value * value
        products[i, 0], products[i, 1] = overlap, squares


# For kernels. After `load` of row i, `length` is z @ z, `dot` is weights[k] @ z, and
# `add` is weights[k] += step * z.


def _dense_load_by_loop(block: Any, i: int) -> None:
    z, _, entries, positions, centre, factor = block
    coming = positions[min(i + _AHEAD, len(positions) - 1)] * len(z)
    for j in range(0, len(z) + _LINE, _LINE):
        prefetch(entries, coming + j)
    first = np.uintp(positions[i] * len(z))
    for j in range(len(z)):
        z[j] = (entries[first + np.uintp(j)] - centre[j]) * factor[j]


@compiled_as(_dense_load_by_loop)
def dense_load(block: Any, i: int) -> None:
    z, _, entries, positions, centre, factor = block
    first = positions[i] * len(z)
    np.multiply(entries[first : first + len(z)] - centre, factor, z)


def dense_length(block: Any, i: int) -> float:
    z, total = block[0], np.float64(block[1])
    for j in range(len(z)):
        total += z[j] * z[j]
    return total


def dense_dot(weights: Array, k: int, block: Any, i: int) -> float:
    z, total = block[0], weights.dtype.type(0)
    for j in range(len(z)):
        total += weights[k, j] * z[j]
    return total + weights[k, INTERCEPT]


def dense_add(weights: Array, k: int, step: float, block: Any, i: int) -> None:
    z, one = block[0], block[1]
    for j in range(len(z)):
        weights[k, j] += step * z[j]
    weights[k, INTERCEPT] += step * one


def sparse_load(block: Any, i: int) -> None:
    values, columns, spans = block[0], block[1], block[2]
    coming = min(i + _AHEAD, len(spans) - 1)
    for entry in range(int(spans[coming, 0]), int(spans[coming, 1]) + _LINE, _LINE):
        prefetch(values, entry)
        prefetch(columns, entry)


def sparse_length(block: Any, i: int) -> float:
    _, _, _, products, length, one = block
    return products[i, 1] - 2 * products[i, 0] + length + one


def sparse_dot(weights: Array, k: int, block: Any, i: int) -> float:
    values, columns, spans, products, length, _ = block
    total = 0.0
    for entry in range(spans[i, 0], spans[i, 1]):
        total += weights[k, columns[entry]] * values[entry]
    total += weights[k, _OWED] * (length - products[i, 0]) - weights[k, _ALONG]
    return total + weights[k, INTERCEPT]


def sparse_add(weights: Array, k: int, step: float, block: Any, i: int) -> None:
    values, columns, spans, products, _, one = block
    for entry in range(spans[i, 0], spans[i, 1]):
        weights[k, columns[entry]] += step * values[entry]
    weights[k, INTERCEPT] += step * one
    weights[k, _OWED] += step
    weights[k, _ALONG] += step * products[i, 0]


def settle(weights: Array, k: int, held_apart: Array) -> None:
    """Subtract the centres owed. Call it before and after changing single weights."""
    owed, along = weights[k, _OWED], 0.0
    for j in range(len(held_apart)):
        weights[k, j] -= owed * held_apart[j]
        along += weights[k, j] * held_apart[j]
    weights[k, _OWED], weights[k, _ALONG] = 0.0, along
