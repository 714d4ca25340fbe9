"""One factorisation that serves many ridge penalties.

Along the eigenvectors of the penalty's Hessian *relative to the whole Hessian*, both
are diagonal. Unlike the eigenvectors of the Gram matrix, these keep their accuracy
whatever the columns' units.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from snapline.arrays import Array
from snapline.data import Rows
from snapline.data.threads import unlocked_property
from snapline.families import Gaussian
from snapline.objective import Objective, Point
from snapline.objective.sums import normal_equations
from snapline.penalties import Penalty
from snapline.solvers.conditioning.cholesky import (
    Cholesky,
    IllConditioned,
    least_sound_eigenvalue,
)
from snapline.solvers.conditioning.whitening import whiten
from snapline.solvers.least_squares.normal_equations import from_normal_equations
from snapline.solvers.solution import ALLOWED, RESIDUAL, Convergence, Solution, Status

# Going from one penalty to a stronger one loses their ratio in accuracy.
WIDEST_BAND = 1e7
_LARGE_SIDE = 600
# The eigenvectors cost as much as a Cholesky factor for so many penalties, or as one
# for every so many columns if that is fewer.
_FEW_ALPHAS, _COLUMNS_AN_ALPHA = 10, 12


class Spectrum:
    """The least-squares objective near `point`, for its own penalty and stronger ones.

    `point` is where only the intercept is in use, so that no penalty slopes there.
    """

    def __init__(self, objective: Objective, point: Point, eigenvalue: float) -> None:
        self.objective, self.point, self.eigenvalue = objective, point, eigenvalue

    @unlocked_property
    def _eigen(self) -> tuple[Array, Array]:
        """The share of each axis's curvature that comes from the penalty; the axes."""
        ridge = self.objective.with_ridge(np.zeros_like(self.point.hessian))
        if (factor := Cholesky(self.point.hessian)).is_singular:
            raise FloatingPointError
        # The steps of LAPACK's dsygvd, whose wrapper would hold the GIL throughout.
        shares, axes = np.linalg.eigh(lapack.dsygst(ridge, factor.lower, lower=1)[0])
        return shares, blas.dtrsm(1, factor.lower, axes, lower=1, trans_a=1)

    @property
    def axes(self) -> Array:
        return self._eigen[1]

    @classmethod
    def of(cls, objective: Objective, alpha: float, needed: float = 0.0) -> Self:
        """Factorise, in whitened coordinates if an eigenvalue is below `needed`."""
        objective = objective.under(Penalty(alpha))
        if objective.sums is None:
            point = objective.expand(objective.start())
        else:
            point = normal_equations(objective)[0]
        if not np.isfinite(point.hessian).all():
            raise FloatingPointError
        eigenvalue = Cholesky(point.hessian).smallest_eigenvalue()
        if objective.basis is None and eigenvalue < max(
            needed, least_sound_eigenvalue(objective)
        ):
            return cls.of(objective.replace(basis=whiten(objective)[0]), alpha)
        return cls(objective, point, eigenvalue)

    def flexibility(self, alphas: Array) -> Array:
        """Return one over the curvature along each axis, for each penalty."""
        extra = alphas[:, None] / self.objective.penalty.l2 - 1
        return 1 / (1 + extra * self._eigen[0])

    def steps(self, gradients: Array, alphas: Array) -> Array:
        """Return Newton steps, shaped (penalties, targets, width)."""
        objective = self.objective
        few = min(_FEW_ALPHAS, objective.width // _COLUMNS_AN_ALPHA)
        if len(alphas) <= few and "_eigen" not in vars(self):
            pairs = zip(alphas, gradients * np.ones((len(alphas), 1, 1)), strict=True)
            return np.array([Cholesky(self._hessian(a)).solve(g) for a, g in pairs])
        along = gradients @ self.axes * self.flexibility(alphas)[:, None]
        return (along.reshape(-1, len(self.axes)) @ self.axes.T).reshape(along.shape)

    def optima(self, alphas: Array) -> Array:
        """Return theta for each penalty, shaped (penalties, targets, width)."""
        return self.point.theta - self.steps(self.point.gradient, alphas)

    def corrections(self, thetas: Array, alphas: Array) -> Array:
        """Return the Newton step from each penalty's theta, by one pass."""
        return self.steps(self.gradients(thetas, alphas), alphas)

    def gradients(
        self, thetas: Array, alphas: Array, has_targets: bool = True
    ) -> Array:
        """Return the gradient at each penalty's theta, for y or else for zeros."""
        objective, flat = self.objective, thetas.reshape(-1, self.objective.width)

        def visit(scores: Array, rows: Rows) -> tuple[float, Array]:
            errors = scores.reshape(len(alphas), -1, len(rows.y))
            errors = errors - rows.y.T if has_targets else errors
            errors = errors if rows.weights is None else errors * rows.weights
            return 0.0, errors.reshape(scores.shape)

        stacked = objective.replace(family=Gaussian(len(flat)), design=objective.design)
        sums = stacked.sweep(flat, visit)[1].reshape(thetas.shape)
        factors = (alphas / objective.penalty.l2)[:, None, None]
        return sums + factors * objective.shrinkage(thetas)

    def confirmed(self, thetas: Array, alphas: Array) -> list[Solution | None]:
        """Correct all the thetas with one pass, and refine any left in doubt."""
        objective, steps = self.objective, self.corrections(thetas, alphas)
        found: list[Solution | None] = []
        for alpha, theta, step in zip(alphas, thetas - steps, steps, strict=True):
            if (error := objective.relative_size(step, theta)) <= ALLOWED:
                convergence = Convergence(Status.CONVERGED, 2, RESIDUAL, error)
                found.append(Solution(objective.to_user(theta), convergence))
            else:
                found.append(self.solution(alpha))
        return found

    def solution(self, alpha: float) -> Solution | None:
        """Return what `solve` would for this alpha, if the sums serve."""
        if self.objective.basis is not None:
            return None
        objective = self.objective.under(Penalty(alpha))
        point = self.point._replace(hessian=self._hessian(alpha))
        try:
            found = from_normal_equations(objective, point)
        except IllConditioned:
            return None
        return found if found.converged else None

    def _hessian(self, alpha: float) -> Array:
        ridge = self.objective.with_ridge(np.zeros_like(self.point.hessian))
        return self.point.hessian + (alpha / self.objective.penalty.l2 - 1) * ridge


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
