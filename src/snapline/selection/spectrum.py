"""One factorisation that serves many ridge penalties.

Along the eigenvectors of the penalty's Hessian *relative to the whole Hessian*, both
are diagonal. Unlike the eigenvectors of the Gram matrix, these keep their accuracy
whatever the columns' units.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Self

import numpy as np
from scipy.linalg import lapack

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.penalties import Penalty
from snapline.solvers.conditioning.cholesky import Cholesky, weakest_allowed
from snapline.solvers.conditioning.whitening import whiten
from snapline.solvers.quadratic.least_squares import WIDEST_BAND

_LARGE_SIDE = 600


class Spectrum:
    """The least-squares objective near `point`, for its own penalty and stronger ones.

    `point` is where only the intercept is in use, so that no penalty slopes there.
    """

    def __init__(self, objective: Objective, point: Point, weakest: float) -> None:
        self.objective, self.point, self.weakest = objective, point, weakest
        ridge = objective.with_ridge(np.zeros_like(point.hessian))
        # The share of each axis's curvature that comes from the penalty.
        self.shares, self.axes, failed = lapack.dsygvd(ridge, point.hessian)
        if failed:
            raise FloatingPointError

    @classmethod
    def of(cls, objective: Objective, alpha: float, needed: float = 0.0) -> Self:
        """Factorise, in whitened coordinates if an eigenvalue is below `needed`."""
        objective = objective.replace(penalty=Penalty(alpha))
        point = objective.expand(objective.start())
        if not np.isfinite(point.hessian).all():
            raise FloatingPointError
        weakest = Cholesky(point.hessian).weakest()
        if objective.basis is None and weakest < max(
            needed, weakest_allowed(objective)
        ):
            return cls.of(objective.replace(basis=whiten(objective)[0]), alpha)
        return cls(objective, point, weakest)

    def flexibility(self, alphas: Array) -> Array:
        """Return one over the curvature along each axis, for each penalty."""
        extra = alphas[:, None] / self.objective.penalty.l2 - 1
        return 1 / (1 + extra * self.shares)

    def steps(self, gradients: Array, alphas: Array) -> Array:
        """Return Newton steps, shaped (penalties, targets, width)."""
        along = gradients @ self.axes * self.flexibility(alphas)[:, None]
        return (along.reshape(-1, len(self.axes)) @ self.axes.T).reshape(along.shape)

    def optima(self, alphas: Array) -> Array:
        """Return theta for each penalty, shaped (penalties, targets, width)."""
        return self.point.theta - self.steps(self.point.gradient, alphas)


def factorising(objective: Objective) -> AbstractContextManager[object]:
    """Like `objective.threads`, but let BLAS's threads help with large matrices."""
    is_large = min(objective.source.n_rows, objective.width) > _LARGE_SIDE
    return nullcontext() if is_large else objective.threads()


def bands(alphas: Array) -> list[Array]:
    """Group the positions of positive penalties that can share a factorisation.

    Each group runs from its weakest penalty to its strongest.
    """
    groups: list[list[int]] = []
    for index in np.argsort(alphas):
        if not groups or alphas[index] > WIDEST_BAND * alphas[groups[-1][0]]:
            groups.append([])
        groups[-1].append(index)
    return list(map(np.array, groups))
