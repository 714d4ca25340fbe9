"""Least squares on columns that are exactly redundant, as one-hot columns are.

Where the other columns are well conditioned, the Gram matrix that is at hand shows the
redundancies, and one pass confirms them. Doubtful cases are left to whitening.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import blas, lapack

from snapline.arrays import Array
from snapline.data import Rows
from snapline.losses import Squared
from snapline.objective import Objective
from snapline.solvers.conditioning.cholesky import Cholesky, weakest_allowed

_LEAST_PIVOT, _WEAKEST = 1e-11, 1e-9
# What could be rounding error, as a share of a column's norm.
NOISE = 1e-13
# Shortening the coefficients loses the ratio of the units of tied columns in accuracy,
# and the root of the condition number. This is the most that it may lose.
_MOST_LOST = 1e5


class Redundancies(NamedTuple):
    """The combinations of Z's columns that are zero, and the columns in each.

    The rows of `null` span them, and are orthonormal over the coefficients.
    """

    null: Array
    n_columns: int
    groups: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, null: Array, norms: Array, weakest: float, count: int) -> Self | None:
        """Clear the noise from such rows, unless their units are too far apart."""
        sizes = np.abs(null) * norms
        noise = NOISE * np.linalg.norm(sizes, axis=1, keepdims=True) / weakest**0.5
        null = np.where(sizes < noise, 0, null)
        tied = null[:, :count] != 0
        if _ratio_of_units(tied, norms[:count]) > _MOST_LOST * weakest**0.5:
            return None
        # Unlike Householder's QR, Cholesky QR2 keeps unrelated groups exactly apart.
        for _ in range(2 if len(null) else 0):
            lower = np.linalg.cholesky(null[:, :count] @ null[:, :count].T)
            null = blas.dtrsm(1, lower, null, lower=1)
        groups = sorted(tuple(np.flatnonzero(row).tolist()) for row in tied)
        return cls(null, count, tuple(groups))

    def shortest(self, theta: Array) -> Array:
        """Return the shortest coefficients that give the same scores."""
        count = self.n_columns
        return theta - theta[:, :count] @ self.null[:, :count].T @ self.null


class Shortest(Cholesky):
    """Solves with independent columns, and takes from a step all that changes no score.

    `lower` has the columns in `order`, times a `scale` that is 0 for the `dropped`.
    """

    redundancies: Redundancies | None = None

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

    def solve(self, gradient: Array) -> Array:
        step = np.empty_like(gradient)
        scaled = gradient[:, self.order] * self.scale
        step[:, self.order] = super().solve(scaled) * self.scale
        return self.redundancies.shortest(step) if self.redundancies else step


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
    squares, gradient = leftovers(objective, null)
    null -= (step := factor.solve(gradient))
    noise = NOISE * np.linalg.norm(null * norms, axis=1)
    if (squares - np.vecdot(step, gradient) <= noise**2).all():
        factor.redundancies = Redundancies.of(
            null, norms, weakest, coordinates.n_columns
        )
    return factor if factor.redundancies else None


def leftovers(objective: Objective, null: Array) -> tuple[Array, Array]:
    """Return the squared norm of each row's scores, and half its gradient."""

    def visit(scores: Array, rows: Rows) -> tuple[Array, Array]:
        slopes = scores if rows.weights is None else scores * rows.weights
        return np.vecdot(scores, slopes), slopes

    trial = objective.replace(loss=Squared(len(null)), design=objective.design)
    return trial.sweep(null, visit)


def _ratio_of_units(tied: Array, norms: Array) -> float:
    """Return the largest ratio between columns that a chain of groups ties together."""
    largest, before = np.where(tied, norms, 0).max(1), 0.0
    while (largest != before).any():  # spread each group's largest to those it meets
        reached = (tied * largest[:, None]).max(0)
        largest, before = (tied * reached).max(1), largest
    return float((largest / np.where(tied, norms, np.inf).min(1)).max(initial=1))
