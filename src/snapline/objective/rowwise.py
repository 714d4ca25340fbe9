"""Standardised rows, one at a time, for the perceptron and stochastic descent.

A row is z = [(x - centre) * factor, 1]. Centring would fill in a sparse row, so there
the centre is held apart. For each score, the weights end in three extra entries: the
intercept, how many centres are still to be subtracted, and weights @ centre.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import lapack

from snapline.arrays import Array, Matrix
from snapline.compiled import Kernel, each, only_compiled, prefetch, summed
from snapline.data import MemorySource, Rows, batches, storage
from snapline.objective.coordinates import Parameters

INTERCEPT, _OWED, _ALONG = -3, -2, -1
# Steps crawl along a direction whose curvature is below this share of a column's.
_NARROW_VALLEY, _SAMPLE_ROWS = 0.05, 1024
# Shuffled rows are asked for this many steps before their turn, a cache line at a time.
_AHEAD, _LINE = 6, 8
_FAR = 10  # spreads

# Rows in the form that a standardiser's `functions` take, their targets and weights.
Block = tuple[tuple[Any, ...], Array, Array | None]


class Standardiser:
    """The way from rows to z, and between weights and the user's units."""

    may_read_in_place = True

    def __init__(
        self, source: MemorySource, centre: Array, factor: Array, has_intercept: bool
    ) -> None:
        self.source, self.one = source, float(has_intercept)
        self.is_sparse = source.is_sparse and self.may_read_in_place
        self.dtype: Any = np.float32 if source.dtype == np.float32 else np.float64
        self.centre: Array = centre.astype(self.dtype)
        self.factor: Array = factor.astype(self.dtype)
        # `reach` is the length in the user's units of a unit step in each weight.
        self.reach = self.scales = self.factor.astype(float)
        self.functions: Any = dense_load, dense_length, dense_dot, dense_add
        self.held_apart: Array = np.zeros(0)
        self.whole: tuple[Any, ...] | None = None
        X = source.X
        is_packed = isinstance(X, np.ndarray) and X.flags.c_contiguous
        if self.is_sparse:
            self.functions = sparse_load, sparse_length, sparse_dot, sparse_add
            self.whole = self._scaled_entries(X)
        elif is_packed and X.dtype == self.dtype and self.may_read_in_place:
            self.whole = self._dense(X, self.centre, self.factor)

    def blocks(self, order: Array | None, size: int) -> Iterator[Block]:
        """Yield `size` rows at a time, in this order or else as they come.

        Gathering shuffled rows takes longer than a pass does, so where the `whole`
        can be read in place, a block lists only its rows' positions.
        """
        source = self.source
        if self.whole is None:
            yield from batches.in_blocks(source, order, size, self._gathered)
            return
        order = np.arange(source.n_rows) if order is None else order
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            weights = None if source.weights is None else source.weights[rows]
            yield (rows, *self.whole), source.y.take(rows, 0), weights

    def _gathered(self, rows: Rows) -> Block:
        return (np.arange(len(rows.y)), *self._ready(rows.X)), rows.y, rows.weights

    def _ready(self, X: Matrix) -> tuple[Any, ...]:
        return self._dense(X, self.centre, self.factor)

    def _dense(self, X: Array, centre: Array, factor: Array) -> tuple[Any, ...]:
        X = np.ascontiguousarray(X, self.dtype).view()
        X.flags.writeable = False  # so that one compiled form serves all input
        return np.empty_like(centre), self.one, X, centre, factor

    def _scaled_entries(self, X: Matrix) -> tuple[Any, ...]:
        full = np.abs(self.centre * self.factor) > _FAR
        if full.any():  # holding such centres apart would cost digits
            full &= np.bincount(X.indices, minlength=len(full)) == X.shape[0]
        self.held_apart = self.centre * self.factor * ~full
        given = batches.for_kernel(X, float)
        by_column = np.column_stack([self.centre * full, self.factor, self.held_apart])
        values, products = np.empty(X.nnz), np.empty((X.shape[0], 2))
        _scale.in_order(40 * X.shape[0], given, by_column, values, products)
        return values, *given[1:], products, self.held_apart @ self.held_apart, self.one

    def from_user(self, parameters: Parameters) -> Array:
        coef, intercept = parameters
        weights = np.zeros((len(coef), coef.shape[1] + 3))
        weights[:, :INTERCEPT] = coef / self.factor
        weights[:, INTERCEPT] = intercept + coef @ self.centre
        if self.is_sparse:
            weights[:, _ALONG] = weights[:, :INTERCEPT] @ self.held_apart
        return weights

    def to_user(self, weights: Array) -> Parameters:
        coef = weights[:, :INTERCEPT]
        if self.is_sparse:
            coef = coef - weights[:, _OWED, None] * self.held_apart
        coef = coef * self.scales
        return Parameters(coef, weights[:, INTERCEPT] - coef @ self.centre)


def may_repeat(source: MemorySource, centre: Array, factor: Array) -> bool:
    """Whether columns may nearly repeat each other. A sample can only rule it out."""
    Z = storage.to_dense(source.sample(_SAMPLE_ROWS).X) - centre
    curvature = Z.T @ Z * factor * (factor / len(Z))[:, None]
    curvature.flat[:: len(factor) + 1] -= 2 * _NARROW_VALLEY
    return lapack.dpotrf(curvature)[1] != 0  # only a positive matrix has a factor


class Decorrelator(Standardiser):
    """Mix the standardised columns so that they no longer repeat each other.

    Steps then go as fast along a narrow valley as across it. The new axes are at right
    angles in the user's units too, so an L2 penalty still acts on each weight alone.
    """

    may_read_in_place = False

    def __init__(self, *common: Any, ridge: float) -> None:
        super().__init__(*common)
        source, scales = self.source, self.scales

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
        if self.is_needed and source.n_rows * len(scales) <= storage.BLOCK_ENTRIES:
            self.whole = self._ready(source.sample(source.n_rows).X)

    def _ready(self, X: Matrix) -> tuple[Any, ...]:
        mixer = (self.factor[:, None] * self.mixer).astype(self.dtype)
        Z, zeros = (storage.to_dense(X) - self.centre) @ mixer, 0 * self.centre
        return self._dense(Z, zeros, zeros + 1)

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
        for entry in each(edges[i], edges[i + 1]):
            j = columns[entry]
            scaled[entry] = value = (values[entry] - by_column[j, 0]) * by_column[j, 1]
            overlap += summed(value * by_column[j, 2])
            squares += summed(value * value)
        products[i, 0], products[i, 1] = overlap, squares


# For kernels. After `load` of a block's row i, `length` is z @ z, `dot` is
# weights[k] @ z, and `add` is weights[k] += step * z.


def dense_load(block: Any, i: int) -> None:
    rows, z, _, X, centre, factor = block
    _ask_for_dense(X, rows, i)
    row = rows[i]
    for j in each(0, len(z)):
        z[j] = (X[row, j] - centre[j]) * factor[j]


def dense_length(block: Any, i: int) -> float:
    z, total = block[1], block[1].dtype.type(0)
    for j in each(0, len(z)):
        total += summed(z[j] * z[j])
    return np.float64(total) + block[2]


def dense_dot(weights: Array, k: int, block: Any, i: int) -> float:
    z, total = block[1], weights.dtype.type(0)
    for j in each(0, len(z)):
        total += summed(weights[k, j] * z[j])
    return total + weights[k, INTERCEPT]


def dense_add(weights: Array, k: int, step: float, block: Any, i: int) -> None:
    z, one = block[1], block[2]
    for j in each(0, len(z)):
        weights[k, j] += step * z[j]
    weights[k, INTERCEPT] += step * one


@only_compiled
def _ask_for_dense(X: Array, rows: Array, i: int) -> None:
    first = rows[min(i + _AHEAD, len(rows) - 1)] * X.shape[1]
    for j in range(0, X.shape[1] + _LINE, _LINE):
        prefetch(X, first + j)


@only_compiled
def sparse_load(block: Any, i: int) -> None:
    rows, values, columns, edges, products, _, _ = block
    later = rows[min(i + 2 * _AHEAD, len(rows) - 1)]
    prefetch(edges, later)
    prefetch(products, 2 * later)
    coming = rows[min(i + _AHEAD, len(rows) - 1)]
    for entry in range(int(edges[coming]), int(edges[coming + 1]) + _LINE, _LINE):
        prefetch(values, entry)
        prefetch(columns, entry)


def sparse_length(block: Any, i: int) -> float:
    rows, _, _, _, products, length, one = block
    return products[rows[i], 1] - 2 * products[rows[i], 0] + length + one


def sparse_dot(weights: Array, k: int, block: Any, i: int) -> float:
    rows, values, columns, edges, products, length, _ = block
    row, total = rows[i], 0.0
    for entry in each(edges[row], edges[row + 1]):
        total += summed(weights[k, columns[entry]] * values[entry])
    total += weights[k, _OWED] * (length - products[row, 0]) - weights[k, _ALONG]
    return total + weights[k, INTERCEPT]


def sparse_add(weights: Array, k: int, step: float, block: Any, i: int) -> None:
    rows, values, columns, edges, products, _, one = block
    row = rows[i]
    for entry in each(edges[row], edges[row + 1]):
        weights[k, columns[entry]] += step * values[entry]
    weights[k, INTERCEPT] += step * one
    weights[k, _OWED] += step
    weights[k, _ALONG] += step * products[row, 0]


def settle(weights: Array, k: int, held_apart: Array) -> None:
    """Subtract the centres owed. Call it before and after changing single weights."""
    owed, along = weights[k, _OWED], 0.0
    for j in each(0, len(held_apart)):
        weights[k, j] -= owed * held_apart[j]
        along += summed(weights[k, j] * held_apart[j])
    weights[k, _OWED], weights[k, _ALONG] = 0.0, along
