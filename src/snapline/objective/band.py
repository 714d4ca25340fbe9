"""The rows that lie near a fit. To the pinball loss, all others are linear."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from snapline.arrays import Array, Matrix
from snapline.data import Rows, storage
from snapline.objective.ancillary import on_host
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
    family, design = objective.family, objective.design

    def visit(scores: Array, rows: Rows) -> tuple[tuple[float, list[Band]], Array]:
        losses, slopes = family.evaluate(scores[:1], rows.y)
        scores, y, weights = on_host(scores, rows)
        residuals, *others = y - scores
        is_near = np.abs(residuals) <= width
        for other in others:
            is_near |= (other > 0) != (residuals > 0)
        near = np.flatnonzero(is_near)
        X = storage.slice_rows(storage.take_rows(rows.X, near), 0, len(near))
        Z = design.matrix(X, np.float64)
        part = Band(Z, residuals[near], weights[near], rows.start + near, 0.0, near)
        if rows.weights is not None:
            slopes *= rows.weights
        slopes[0, near] = 0
        return (np.asarray(losses[0]) @ weights, [part]), slopes

    (value, parts), (gradient,) = objective.sweep(thetas, visit)
    if not (np.isfinite(gradient).all() and np.isfinite(value)):
        raise FloatingPointError
    blocks, *columns, _, _ = zip(*parts, strict=True)
    residuals, weights, positions = map(np.concatenate, columns)
    return Band(stacked(*blocks), residuals, weights, positions, value, gradient)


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
    cells = sum(block.shape[0] * block.shape[1] for block in blocks)
    stored = sum(block.size for block in blocks)
    if cells > 8 * stored + 2**17 and storage.is_sparse(blocks[0]):
        return sparse.vstack([*map(sparse.csr_array, blocks)], "csr")
    return np.concatenate([np.asarray(storage.to_dense(block)) for block in blocks])
