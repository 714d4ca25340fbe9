"""Parts and estimates of the Hessian, which cost less than the whole."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from snapline.arrays import Array, Matrix
from snapline.data import Rows, storage
from snapline.data.source import T, spread_rows
from snapline.data.threads import sum_over_ranges
from snapline.objective.objective import Objective, scores_at

# A class's curvature comes from rows like its own, so the spread between the classes
# counts for little. Some must stay, for a column that is constant within them.
_BETWEEN = 0.05


class _Draw(NamedTuple):
    """Some rows, the chance that each had of being drawn, and its curvature."""

    rows: Array
    chances: Array
    curvature: Array


def sampled(objective: Objective, theta: Array | None, n_rows: int) -> Objective:
    """Return an objective on about `n_rows` rows that has nearly the same Hessian.

    Rows are drawn by their curvature at `theta` or, without one, evenly.
    """
    if theta is None:
        rows = spread_rows(objective.n_rows, n_rows)
        chances = np.full(n_rows, n_rows / objective.n_rows)
    else:
        [(rows, chances, _)] = _draw(objective, theta, n_rows, by_score=False)
    if not rows.size:
        return objective
    return objective.replace(source=objective.source.take(rows, 1 / chances))


def for_each_block(
    objective: Objective,
    theta: Array,
    n_rows: int,
    finish: Callable[[Callable[[DTypeLike], Array]], T],
) -> list[T]:
    """Estimate each score's own block of the Hessian, from the rows that matter to it.

    `finish` gets a function that builds the block in a given precision.
    """
    draws = _draw(objective, theta, n_rows, by_score=True)

    def block(draw: _Draw, dtype: DTypeLike) -> Array:
        if not draw.rows.size:
            return objective.with_ridge(np.zeros((objective.width,) * 2, dtype))
        source = objective.source.take(draw.rows, draw.curvature / draw.chances)
        return objective.with_ridge(objective.replace(source=source).gram(dtype))

    return sum_over_ranges(
        lambda k, _: [finish(partial(block, draws[k]))], len(draws), 1
    )


def diagonal_sums(
    objective: Objective, theta: Array, axes: Array | None = None
) -> tuple[Array, Array]:
    """Return each score's curvature-weighted sums of Z @ axes, and of its squares."""
    family, dtype = objective.family, objective.rough_dtype
    weights, turn = theta.astype(dtype), None if axes is None else axes.astype(dtype)

    def visit(Z: Matrix, rows: Rows) -> tuple[Array, Array]:
        scores = scores_at(weights, Z, rows)
        own = family.curvature(scores, rows.y, family.evaluate(scores, rows.y)[1])
        own = (own if rows.weights is None else own * rows.weights).astype(dtype)
        Z = Z if turn is None else Z @ turn
        return storage.weighted_sums(own, Z), storage.weighted_sums(own, Z**2)

    sums, squares = objective.reduce_matrix(visit, objective.block_rows(dtype), dtype)
    return sums.astype(float), squares.astype(float)


def class_sums(objective: Objective, dtype: DTypeLike) -> Array:
    """Return the weighted sum of the rows of Z in each class."""
    design, family = objective.design, objective.family

    def visit(rows: Rows) -> Matrix:
        member = family.response(rows.y)
        member = member if rows.weights is None else member * rows.weights
        return design.sums(member.astype(dtype), design.read(rows.X, dtype))

    return design.lower(design.source.reduce(visit, objective.block_rows(dtype)))


def scatter_within_classes(objective: Objective, dtype: DTypeLike) -> Array:
    """Return the Gram matrix of Z about each class's mean, with the ridge."""
    gram = objective.gram(dtype)
    if objective.ends_in_intercept:
        sums = class_sums(objective, dtype)
        sums = (sums / np.sqrt(sums[:, -1:] + 1e-300)).astype(dtype)
        about_mean = np.outer(gram[-1], gram[-1] / gram[-1, -1])
        gram -= _BETWEEN * about_mean + (1 - _BETWEEN) * (sums.T @ sums)
    return objective.with_ridge(gram)


def jeffreys(objective: Objective, theta: Array, root: Array) -> tuple[Array, Array]:
    """Return the gradient of Jeffreys' prior, and the convex part of its Hessian.

    `root @ root.T` is the inverse of the loss's Hessian. The prior acts as if each
    row came again in both classes, with half its leverage as the weight.
    """
    family = objective.family

    def visit(Z: Matrix, rows: Rows) -> tuple[Array, Array]:
        scores = scores_at(theta, Z, rows)
        curvature = family.curvature(
            scores, rows.y, family.evaluate(scores, rows.y)[1]
        )[0]
        U = Z @ root
        leverage = curvature * np.einsum("ij,ij->i", U, U)
        if rows.weights is not None:
            leverage *= rows.weights
        slopes = leverage * np.tanh(scores / 2) / 2  # tanh / 2 is p - 1/2
        return storage.weighted_sums(slopes, Z), storage.gram_share(
            Z, leverage * curvature
        )

    block_rows = max(storage.BLOCK_ENTRIES // (2 * objective.width + 8), 512)
    return objective.reduce_matrix(visit, block_rows)


def _draw(
    objective: Objective, theta: Array, n_rows: int, by_score: bool
) -> list[_Draw]:
    """Draw rows with chances that follow their curvature, in each score or in all.

    The draw is systematic, so it needs no seed.
    """
    family, share = objective.family, n_rows / objective.n_rows

    def visit(scores: Array, rows: Rows) -> tuple[list[_Draw], ...]:
        own = family.curvature(scores, rows.y, family.evaluate(scores, rows.y)[1])
        own = own if by_score else own.sum(0)[None]
        sizes = own if rows.weights is None else own * rows.weights
        sizes = sizes / (sizes.mean(1, keepdims=True, dtype=float) + 1e-300)
        chances = np.minimum(share * sizes, 1)
        marks = (np.cumsum(chances, axis=1) + 0.5).astype(np.int32)
        drawn = map(np.flatnonzero, np.diff(marks, axis=1, prepend=0))
        return tuple(
            [_Draw(rows.start + picks, chances[k, picks], own[k, picks])]
            for k, picks in enumerate(drawn)
        )

    return [
        _Draw(*map(np.concatenate, zip(*parts, strict=True)))
        for parts in objective.reduce_scores(theta, visit, objective.rough_dtype)
    ]
