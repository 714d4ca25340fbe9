"""Assemble the Hessian from the loss's curvature and the penalty."""

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import Rows, storage
from snapline.families import Family


def of_block(
    Z: Matrix, family: Family, scores: Array, slopes: Array, rows: Rows
) -> Array:
    """Return one block's share of the summed loss's Hessian."""
    if family.is_quadratic:
        return storage.gram_share(Z, rows.weights)
    curvature = family.curvature(scores, rows.y, slopes)
    if family.is_piecewise and isinstance(curvature, np.ndarray):
        own = curvature[0] if rows.weights is None else curvature[0] * rows.weights
        curved = np.flatnonzero(own)  # few, if the classes hardly overlap
        return storage.gram_share(Z[curved], own[curved])
    return of_curvature(Z, curvature, family.coupling(slopes), rows.weights)


def of_curvature(
    Z: Matrix, curvature: Array, coupling: Array | None, weights: Array | None
) -> Array:
    if weights is not None:
        curvature = curvature * weights
    if coupling is None:
        return storage.gram_share(Z, curvature[0])

    Z = storage.to_dense(Z)
    n_rows, width = Z.shape
    if weights is not None:
        coupling = coupling * np.sqrt(weights)
    by_column = Z.T.astype(Z.dtype, "C", copy=False)
    spread_out = coupling.astype(Z.dtype)[:, None, :] * by_column
    hessian = -storage.gram(spread_out.reshape(-1, n_rows).T)
    for k, own in enumerate(curvature):
        block = slice(k * width, (k + 1) * width)
        hessian[block, block] = storage.gram(Z, own)
    return hessian


def penalised(
    hessian: Array, ridge: Array, is_relative: bool, is_ridged: bool = False
) -> Array:
    """Add the penalty's Hessian, a diagonal or a matrix, to each diagonal block.

    Adding one vector to every class changes no `is_relative` loss. Those directions get
    a curvature that makes the matrix invertible, and changes steps only along them.
    """
    width = len(ridge)
    n_blocks = len(hessian) // width
    blocks = hessian.reshape(n_blocks, width, n_blocks, width)
    own, every = (
        ("kiki->ki", "kili->kli") if ridge.ndim == 1 else ("kikj->kij", "kilj->klij")
    )
    np.einsum(own, blocks)[...] += ridge
    if is_relative:
        sizes = np.einsum("kiki->ki", blocks)
        if is_ridged:
            # Only the penalty may hold a rare class. An even share of this curvature,
            # and so of the other classes' rounding, would drown that.
            added = sizes[:, None] * (sizes / (sizes.sum(0) + 1e-300))
            np.einsum(every, blocks)[...] -= ridge / n_blocks
        else:
            added = sizes.mean(0) / n_blocks
        np.einsum("kili->kli", blocks)[...] += added
    return blocks.reshape(hessian.shape)
