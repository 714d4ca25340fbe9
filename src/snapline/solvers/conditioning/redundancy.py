"""Least squares on columns that are exactly redundant, as one-hot columns are.

Where the other columns are well conditioned, the Gram matrix that is at hand shows the
redundancies, and one pass confirms them. Doubtful cases are left to whitening.
"""

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from snapline.arrays import Array
from snapline.data import Rows
from snapline.losses import Squared
from snapline.objective import Objective
from snapline.solvers.conditioning.cholesky import Cholesky, weakest_allowed

_LEAST_PIVOT, _WEAKEST = 1e-11, 1e-9
# What could be rounding error, as a share of a column's norm.
_NOISE = 1e-13
# Shortening the coefficients loses the ratio of the columns' units in accuracy, and
# the root of the condition number. This is the most that it may lose.
_MOST_LOST = 1e5


class Shortest(Cholesky):
    """Solves with the `kept` columns, and takes from a step all that changes no score.

    `null` has a row for each combination of Z's columns that is zero.
    """

    def __init__(self, hessian: Array, kept: Array) -> None:
        super().__init__(hessian.take(kept, 0).take(kept, 1))
        self.kept = kept
        self.groups: tuple[tuple[int, ...], ...] = ()

    def avoid(self, null: Array, n_columns: int) -> None:
        directions = null[:, :n_columns]
        self.groups = tuple(tuple(np.flatnonzero(row).tolist()) for row in directions)
        self.axes, triangle = np.linalg.qr(directions.T)
        self.null = linalg.solve_triangular(triangle, null, "T", check_finite=False)

    def solve(self, gradient: Array) -> Array:
        step = np.zeros_like(gradient)
        step[:, self.kept] = super().solve(gradient[:, self.kept])
        if self.groups:
            step -= step[:, : len(self.axes)] @ self.axes @ self.null
        return step


def without_redundancy(objective: Objective, hessian: Array) -> Shortest | None:
    """Return a factor for a singular Hessian, if its redundancies are beyond doubt."""
    coordinates, norms = objective.coordinates, np.sqrt(hessian.diagonal())
    is_scaled = not np.isin(coordinates.scaled(np.ones(1)), (0, 1)).all()
    if is_scaled or not np.isfinite(norms).all():
        return None
    # An empty column is a redundancy by itself. The intercept is the first pivot.
    norms = np.where(norms > 0, norms, 1)
    weights = coordinates.padded(np.ones(coordinates.n_columns), 2) / norms
    scaled = hessian * weights * weights[:, None]
    _, order, rank, _ = lapack.dpstrf(scaled.T, _LEAST_PIVOT, 1, 1)
    kept, dropped = np.sort(order[:rank] - 1), order[rank:] - 1
    if not (kept.size and dropped.size):
        return None
    factor = Shortest(hessian, kept)
    if (weakest := factor.weakest()) < max(_WEAKEST, weakest_allowed(objective)):
        return None

    null = -factor.solve(hessian[dropped])
    null[np.arange(len(null)), dropped] = 1
    squares, gradient = objective.replace(loss=Squared(len(null))).sweep(null, _squares)
    null -= (step := factor.solve(gradient))
    sizes = np.abs(null) * norms
    noise = _NOISE * np.linalg.norm(sizes, axis=1)
    if not (squares - np.vecdot(step, gradient) <= noise**2).all():
        return None
    null[sizes < noise[:, None] / weakest**0.5] = 0
    tied = null[:, : coordinates.n_columns] != 0
    units = norms[np.flatnonzero(tied[tied.sum(1) > 1].any(0))]
    if units.size and units.max() / units.min() / weakest**0.5 > _MOST_LOST:
        return None
    factor.avoid(null, coordinates.n_columns)
    return factor


def _squares(scores: Array, rows: Rows) -> tuple[Array, Array]:
    slopes = scores if rows.weights is None else scores * rows.weights
    return np.vecdot(scores, slopes), slopes
