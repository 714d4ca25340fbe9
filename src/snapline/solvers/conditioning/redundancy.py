"""Least squares on columns that are exactly redundant, as one-hot columns are.

Where the other columns are well conditioned, the Gram matrix that is at hand shows the
redundancies, and one pass confirms them. Doubtful cases are left to whitening.
"""

import numpy as np
from scipy.linalg import blas, lapack

from snapline.arrays import Array
from snapline.data import Rows
from snapline.losses import Squared
from snapline.objective import Objective
from snapline.solvers.conditioning.cholesky import Cholesky, weakest_allowed

_LEAST_PIVOT, _WEAKEST = 1e-11, 1e-9
# What could be rounding error, as a share of a column's norm.
_NOISE = 1e-13
# Shortening the coefficients loses the ratio of the units of tied columns in accuracy,
# and the root of the condition number. This is the most that it may lose.
_MOST_LOST = 1e5


class Shortest(Cholesky):
    """Solves with independent columns, and takes from a step all that changes no score.

    `lower` has the columns in `order`, times a `scale` that is 0 for the `dropped`.
    """

    def __init__(self, hessian: Array, has_intercept: bool) -> None:
        self.norms = np.sqrt(hessian.diagonal() + (hessian.diagonal() == 0))
        scale = 1 / self.norms
        scale[-1] *= 1 + has_intercept  # makes it the first pivot, so that it stays
        scaled = hessian * scale
        scaled *= scale[:, None]
        self.lower, order, rank, _ = lapack.dpstrf(scaled.T, _LEAST_PIVOT, 1, 1)
        self.order = order - 1
        self.dropped, self.scale = self.order[rank:], scale[self.order]
        self.diagonal = (self.scale * self.norms[self.order]) ** 2
        self.lower[rank:], self.scale[rank:] = 0, 0
        np.fill_diagonal(self.lower[rank:, rank:], 1)
        self.groups: tuple[tuple[int, ...], ...] = ()

    def avoid(self, null: Array, n_columns: int) -> None:
        """Take a row for each combination of Z's columns that is zero."""
        directions = null[:, :n_columns]
        self.groups = tuple(tuple(np.flatnonzero(row).tolist()) for row in directions)
        # Unlike Householder's QR, Cholesky QR2 keeps unrelated groups exactly apart.
        for _ in range(2):
            lower = np.linalg.cholesky(null[:, :n_columns] @ null[:, :n_columns].T)
            null = blas.dtrsm(1, lower, null, lower=1)
        self.null, self.axes = null, null[:, :n_columns].T

    def solve(self, gradient: Array) -> Array:
        step = np.empty_like(gradient)
        scaled = gradient[:, self.order] * self.scale
        step[:, self.order] = super().solve(scaled) * self.scale
        if self.groups:
            step -= step[:, : len(self.axes)] @ self.axes @ self.null
        return step


def without_redundancy(objective: Objective, hessian: Array) -> Shortest | None:
    """Return a factor for a singular Hessian, if its redundancies are beyond doubt."""
    coordinates = objective.coordinates
    is_scaled = not np.isin(coordinates.scaled(np.ones(1)), (0, 1)).all()
    if is_scaled or not 0 < hessian.trace() < np.inf:
        return None
    factor = Shortest(hessian, coordinates.has_intercept)
    weakest, dropped, norms = factor.weakest(), factor.dropped, factor.norms
    if not dropped.size or weakest < max(_WEAKEST, weakest_allowed(objective)):
        return None

    null = -factor.solve(hessian[dropped])
    null[np.arange(len(null)), dropped] = 1
    trial = objective.replace(loss=Squared(len(null)), design=objective.design)
    squares, gradient = trial.sweep(null, _squares)
    null -= (step := factor.solve(gradient))
    sizes = np.abs(null) * norms
    noise = _NOISE * np.linalg.norm(sizes, axis=1)
    if not (squares - np.vecdot(step, gradient) <= noise**2).all():
        return None
    null[sizes < noise[:, None] / weakest**0.5] = 0
    tied = null[:, : coordinates.n_columns] != 0
    if (
        _ratio_of_units(tied, norms[: coordinates.n_columns])
        > _MOST_LOST * weakest**0.5
    ):
        return None
    factor.avoid(null, coordinates.n_columns)
    return factor


def _ratio_of_units(tied: Array, norms: Array) -> float:
    """Return the largest ratio between columns that a chain of groups ties together."""
    largest, before = np.where(tied, norms, 0).max(1), 0.0
    while (largest != before).any():  # spread each group's largest to those it meets
        reached = (tied * largest[:, None]).max(0)
        largest, before = (tied * reached).max(1), largest
    return float((largest / np.where(tied, norms, np.inf).min(1)).max())


def _squares(scores: Array, rows: Rows) -> tuple[Array, Array]:
    slopes = scores if rows.weights is None else scores * rows.weights
    return np.vecdot(scores, slopes), slopes
