"""Go from the interior-point method's answer to a vertex, which fits rows exactly."""

import numpy as np
from scipy import linalg

from snapline.arrays import Array
from snapline.data import storage
from snapline.solvers.quantile.programme import Optimum, Programme

_DEPENDENT = 1e-13  # a pivot of a Gram matrix, as a share of its diagonal
_STILL = 1e-9  # a row's move, as a share of the largest


def to_vertex(programme: Programme, found: Optimum) -> Optimum:
    """Make the fitted rows' residuals zero, and of several optima pick a vertex.

    Should rounding make that worse than what was found, that is kept.
    """
    fitted = np.flatnonzero(found.is_fitted)
    A, y, ridge = programme.A[fitted], programme.y[fitted], programme.ridge
    gram = storage.gram(A)
    norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    gram /= norms * norms[:, None]
    # Where a ridge settles an entry, it is neither free to move nor at a vertex.
    gram.flat[:: len(gram) + 1] += (ridge if ridge.ndim == 1 else ridge.diagonal()) > 0
    factor, order, rank, _ = linalg.lapack.dpstrf(gram, _DEPENDENT, lower=1)
    lower, (basic, free) = factor[:rank, :rank], np.split(order - 1, [rank])

    x, is_fitted = found.x.copy(), found.is_fitted.copy()
    for _ in range(2 * bool(rank)):
        sums = ((y - A @ x) @ A / norms)[basic]
        x[basic] += linalg.lapack.dpotrs(lower, sums, lower=1)[0] / norms[basic]
    if free.size:
        flat = np.zeros((len(x), len(free)))
        flat[free] = np.eye(len(free))
        flat[basic] = -linalg.solve_triangular(
            lower, factor[rank:, :rank].T, trans="T", lower=True
        )
        _slide(programme, x, is_fitted, flat / norms[:, None])

    sizes = (programme.high - programme.low) @ np.abs(programme.y)
    if not programme.value(x) <= programme.value(found.x) + 1e-13 * sizes:
        return found
    return found._replace(x=x, is_fitted=is_fitted)


def _slide(programme: Programme, x: Array, is_fitted: Array, flat: Array) -> None:
    """Move x along the `flat` directions, each time until one more row is fitted.

    It lowers the predictions where it can, so that the median of a group of even size
    is the lower of its middle two, however the groups are coded.
    """
    A, ranges = programme.A, programme.high - programme.low
    values, vectors = np.linalg.eigh(flat.T @ programme.gram(ranges) @ flat)
    is_felt = values > _DEPENDENT * values[-1]
    flat = flat @ (vectors[:, is_felt] / np.sqrt(values[is_felt]))
    downwards = -(ranges @ A)
    for _ in range(flat.shape[1]):
        mix = downwards @ flat
        if mix @ mix < _DEPENDENT * ranges.sum():
            mix = flat[np.vecdot(flat, flat).argmax()]
        direction = flat @ mix
        residuals, moves = programme.y - A @ x, A @ direction
        is_ahead = (residuals * moves > 0) & ~is_fitted
        is_ahead &= np.abs(moves) > _STILL * np.abs(moves).max()
        if not is_ahead.any():
            return
        lengths = np.where(is_ahead, residuals / moves, np.inf)
        row = int(lengths.argmin())
        x += lengths[row] * direction
        is_fitted |= lengths <= lengths[row] * (1 + _STILL)
        normal = (A[row : row + 1] @ flat)[0]
        flat -= np.outer(flat @ normal, normal / (normal @ normal))
