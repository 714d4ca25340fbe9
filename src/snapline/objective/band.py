"""The rows that lie near a fit. To the pinball loss, all others are linear."""

from typing import NamedTuple, cast

import numpy as np
from scipy import sparse

from snapline.arrays import Array, Matrix
from snapline.data import Rows, storage
from snapline.families import Location
from snapline.objective.objective import Objective


class Band(NamedTuple):
    """Some rows of Z, with the summed loss of all rows and the gradient of the rest."""

    Z: Matrix
    residuals: Array
    weights: Array
    positions: Array
    value: float
    gradient: Array


def band_around(objective: Objective, thetas: Array, width: float) -> Band:
    """Return the rows within `width` of the first fit, or on the other side of another.

    Residuals, value and gradient are those of the first. It takes one pass.
    """
    (low, high), design = cast(Location, objective.family).slopes, objective.design

    def visit(scores: Array, rows: Rows) -> tuple[tuple[float, list[Band]], Array]:
        is_near, is_above, residuals = _sides(width, scores, rows)
        near = np.flatnonzero(is_near)
        X = storage.slice_rows(storage.take_rows(rows.X, near), 0, len(near))
        slopes, weights = is_above * (low - high) - low, np.ones(len(near))
        if rows.weights is not None:
            weights = np.asarray(rows.weights, float)
            slopes, weights = slopes * weights, weights[near]
        value, slopes[near] = -float(slopes @ residuals), 0
        Z = design.matrix(X, np.float64)
        part = Band(Z, residuals[near], weights, rows.start + near, 0.0, near)
        return (value, [part]), slopes[None]

    (value, parts), (gradient,) = objective.sweep(thetas, visit)
    if not (np.isfinite(gradient).all() and np.isfinite(value)):
        raise FloatingPointError
    blocks, *columns, _, _ = zip(*parts, strict=True)
    residuals, weights, positions = map(np.concatenate, columns)
    return Band(stacked(*blocks), residuals, weights, positions, value, gradient)


def count_in_band(objective: Objective, thetas: Array, width: float) -> int:
    """Return how many rows `band_around` would, by a pass that is twice as quick."""
    return objective.reduce_scores(
        thetas, lambda *block: int(np.count_nonzero(_sides(width, *block)[0]))
    )


def _sides(width: float, scores: Array, rows: Rows) -> tuple[Array, Array, Array]:
    """Mark the rows in the band, and those above the first fit. Give its residuals."""
    residuals, *others = np.asarray(rows.y - scores)
    is_near, is_above = np.abs(residuals) <= width, residuals > 0
    for other in others:
        is_near |= (other > 0) != is_above
    return is_near, is_above, residuals


def gradient_with(
    objective: Objective, theta: Array, positions: Array, slopes: Array
) -> Array:
    """Return the loss's gradient, with these weighted slopes for some rising rows."""
    family = objective.family

    def visit(scores: Array, rows: Rows) -> tuple[int, Array]:
        found = family.evaluate(scores, rows.y)[1]
        if rows.weights is not None:
            found *= rows.weights
        own = slice(*positions.searchsorted([rows.start, rows.start + len(rows.y)]))
        found[0, positions[own] - rows.start] = slopes[own]
        return 0, found

    return objective.sweep(theta, visit)[1][0]


def stacked(*blocks: Matrix) -> Matrix:
    """Join blocks of rows: as a dense matrix, unless it is large and mostly zero."""
    width = blocks[0].shape[1]
    cells = width * sum(block.shape[0] for block in blocks)
    if storage.is_sparse(blocks[0]):
        blocks = tuple(block.tocsr() for block in blocks)
        if cells > 8 * sum(block.nnz for block in blocks) + 2**17:
            return sparse.vstack(blocks, "csr")
    parts = [np.asarray(storage.to_dense(block)) for block in blocks]
    return np.concatenate(parts, out=np.empty((cells // width, width), order="F"))
