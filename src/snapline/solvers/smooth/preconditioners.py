"""Approximate Hessians, from the most faithful to the cheapest.

They only steer: the exact gradient decides where a fit ends.
"""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import Rows, storage
from snapline.data.source import spread_rows
from snapline.data.threads import sum_over_ranges
from snapline.objective import Objective
from snapline.objective.objective import gram_rows
from snapline.solvers.conditioning.cholesky import (
    Cholesky,
    inverse_of,
    require_conditioned,
)
from snapline.solvers.smooth.sampling import draw_rows

Precision = type[np.floating]
# The smallest eigenvalue that stands clear of a float32 matrix's rounding.
_ROUGH_ENOUGH = 1e-5


class Preconditioner(Protocol):
    def solve(self, gradient: Array) -> Array:
        """Return the approximate inverse Hessian times a gradient."""


def sampled(objective: Objective, theta: Array, n_rows: int, evenly: bool) -> Objective:
    """Return an objective on about `n_rows` rows that has nearly the same Hessian."""
    source, loss = objective.source, objective.loss
    if evenly:
        rows = spread_rows(source.n_rows, n_rows)
        chances = np.full(n_rows, n_rows / source.n_rows)
    else:
        [(rows, chances, _)] = draw_rows(
            objective, theta, n_rows, lambda *at: loss.curvature(*at).sum(0)[None]
        )
    return (
        objective.replace(source=source.take(rows, 1 / chances))
        if rows.size
        else objective
    )


class ClassBlocks:
    """One Hessian block for each class, from the rows that matter to that class."""

    def __init__(
        self, objective: Objective, theta: Array, n_rows: int, is_first: bool
    ) -> None:
        draws = draw_rows(objective, theta, n_rows, objective.loss.curvature)

        def of_class(k: int, _: int) -> list[Cholesky]:
            factor = factorise(
                lambda dtype: objective.with_ridge(draws[k].gram(objective, dtype))
            )
            if is_first:
                require_conditioned(objective, factor)
            return [factor]

        self.factors = sum_over_ranges(of_class, len(draws), 1)

    def solve(self, gradient: Array) -> Array:
        pairs = zip(self.factors, gradient, strict=True)
        return np.array([factor.solve(row) for factor, row in pairs], float)


class SharedBlock:
    """One Hessian block for all classes, each with its own centre and scale.

    `curvature` has a row for each score. With one score, this is the whole Hessian.
    """

    def __init__(self, objective: Objective, curvature: Array) -> None:
        def visit(Z: Matrix, rows: Rows) -> tuple[Array, Array, Array]:
            own = curvature[:, rows.start : rows.start + len(rows.y)].astype(Z.dtype)
            if rows.weights is not None:
                own = own * rows.weights.astype(own.dtype)
            gram = storage.gram(Z, own.sum(0) / len(own))
            return gram, storage.weighted_sums(own, Z), own.sum(1, keepdims=True)

        dtype: Precision = np.float32
        rows = gram_rows(objective.width)
        if objective.source.is_sparse:  # whose blocks cost most to put together
            dtype, rows = np.float64, max(rows, 2 * objective.block_rows(float))
        gram, sums, totals = objective.reduce_matrix(visit, rows, dtype)
        self.means, self.scales = sums / totals, totals.mean() / totals
        self.means[:, -1] = 0
        self.means *= objective.ends_in_intercept and len(sums) > 1
        if self.means.any():
            gram[:-1, :-1] -= self.means[:, :-1].T @ sums[:, :-1] / len(sums)
            gram[-1, :-1] = gram[:-1, -1] = 0
        self.factor = Cholesky(objective.with_ridge(gram.astype(np.float32)))
        self.is_singular = self.factor.is_singular

    def solve(self, gradient: Array) -> Array:
        if len(gradient) == 1:
            return self.factor.solve(gradient).astype(float)
        centred = (gradient - self.means * gradient[:, -1:]).astype(np.float32)
        half = storage.times(centred, self._inverse)
        step = (storage.weighted_sums(half, self._inverse) * self.scales).astype(float)
        step[:, -1] -= np.vecdot(self.means, step)
        return step

    @cached_property
    def _inverse(self) -> Array:
        """BLAS multiplies several rows by a triangle faster than it solves for them."""
        return inverse_of(np.tril(self.factor.lower)).astype(np.float32)


class Diagonal:
    """Each class's Hessian as a diagonal, with columns centred by their curvature.

    With `axes`, it is a diagonal along those directions, which all classes share.
    """

    def __init__(
        self, objective: Objective, theta: Array, axes: Array | None = None
    ) -> None:
        loss, dtype = objective.loss, objective.rough_dtype
        weights = theta.astype(dtype)
        turn = None if axes is None else axes.astype(dtype)

        def visit(Z: Matrix, rows: Rows) -> tuple[Array, Array]:
            scores = rows.with_offset(storage.times(weights, Z))
            curvature = loss.curvature(scores, loss.evaluate(scores, rows.y)[1])
            if rows.weights is not None:
                curvature = (curvature * rows.weights).astype(dtype)
            Z = Z if turn is None else Z @ turn
            return storage.weighted_sums(curvature, Z), storage.weighted_sums(
                curvature, Z**2
            )

        sums, squares = objective.reduce_matrix(
            visit, objective.block_rows(dtype), dtype
        )
        sums, squares = sums.astype(float), squares.astype(float)
        ridge = objective.ridge
        if axes is not None:
            ridge = (objective.shrinkage(axes.T) * axes.T).sum(1)
        self.means = np.zeros_like(sums)
        if objective.ends_in_intercept:
            self.means[:, :-1] = sums[:, :-1] / (sums[:, -1:] + 1e-300)
        # Rounding must not make a constant column look easy to move.
        least = 100 * np.finfo(dtype).eps * squares
        diagonal = np.maximum(squares - sums * self.means, least) + ridge
        self.inverse = np.divide(1, diagonal, np.zeros_like(sums), where=diagonal > 0)
        self.axes, self.objective = axes, objective

    def solve(self, gradient: Array) -> Array:
        if self.axes is not None:
            gradient = gradient @ self.axes
        step = (gradient - self.means * gradient[:, -1:]) * self.inverse
        step[:, -1] -= np.einsum("ij,ij->i", self.means, step)
        return step if self.axes is None else step @ self.axes.T

    def gap_bound(self, gradient: Array) -> float:
        """Bound the distance to the minimum, by the curvature of the penalty alone."""
        centred = gradient - self.means * gradient[:, -1:]
        ridge = self.objective.ridge
        return (
            float((centred**2 * np.where(ridge > 0, 1 / ridge, self.inverse)).sum()) / 2
        )

    def uniform(self) -> Self:
        """Return a copy that treats all columns alike, in the user's units."""
        coordinates, changed = self.objective.coordinates, copy.copy(self)
        squares = coordinates.scaled(np.ones(coordinates.n_columns)) ** 2
        inverse = np.divide(1, squares, np.zeros_like(squares), where=squares > 0)
        typical = np.median(self.inverse[self.inverse > 0]) if self.inverse.any() else 1
        changed.inverse = coordinates.padded(
            inverse[None] * typical, self.inverse[:, -1]
        )
        return changed


def factorise(build: Callable[[Precision], Array], is_rough: bool = True) -> Cholesky:
    """Factorise a matrix that is built in float32 or, if near singular, in float64."""
    if is_rough and (factor := Cholesky(build(np.float32))).weakest() > _ROUGH_ENOUGH:
        return factor
    return Cholesky(build(np.float64))
