"""Factorise a Hessian, and say how far the factor can be trusted."""

import numpy as np
from scipy.linalg import blas, lapack

from snapline.arrays import Array
from snapline.objective import Objective

_ROUTINES = {
    "d": (lapack.dpotrf, lapack.dpotrs, lapack.dpocon, blas.dtrsv),
    "f": (lapack.spotrf, lapack.spotrs, lapack.spocon, blas.strsv),
}
_KEPT_ENTRIES = 2**22


class IllConditioned(Exception):
    """The columns are too nearly dependent for these coordinates: whiten them."""


class Cholesky:
    """Solves `step @ hessian = gradient`, damping a matrix that is singular."""

    def __init__(self, hessian: Array) -> None:
        routines = _ROUTINES[hessian.dtype.char]
        factorise, self._solve, self._estimate, self._substitute = routines
        self.diagonal = hessian.diagonal().copy()
        # The transpose of a symmetric matrix is itself, in the order LAPACK wants.
        self.lower, failed = factorise(hessian.T, 1, 0)
        self.is_singular = bool(failed)
        self._weakest = 0.0 if failed else None
        damping = 100 * np.finfo(hessian.dtype).eps if failed else 0
        while failed and damping < 1:
            extra = damping * self.diagonal + (self.diagonal == 0)
            self.lower, failed = factorise(hessian + np.diag(extra), 1, 0)
            damping *= 100

    def solve(self, gradient: Array) -> Array:
        rows = gradient.reshape(-1, len(self.lower))
        if len(rows) == 1 and rows.size > 50:  # the routine for many rows would copy
            half = self._substitute(self.lower, rows[0], lower=1)
            return self._substitute(self.lower, half, lower=1, trans=1).reshape(
                gradient.shape
            )
        return self._solve(self.lower, rows.T, 1)[0].T.reshape(gradient.shape)

    def weakest(self) -> float:
        """Estimate the smallest eigenvalue, with the diagonal scaled to ones."""
        if self._weakest is None:
            scaled = self.lower * (1 / np.sqrt(self.diagonal))[:, None]
            estimate = self._estimate(scaled, 1, "L")[0]
            self._weakest = estimate if estimate > 0 else 0.0  # NaN is no better than 0
        return self._weakest


class _EachTarget(Cholesky):
    """A factor for each strength of the ridge. It is itself that of the weakest."""

    def __init__(self, hessian: Array, ridge: Array, strengths: Array) -> None:
        self.hessian, self.ridge, self.strengths = hessian, ridge, strengths[:, 0]
        self.distinct = np.unique(strengths).tolist()
        super().__init__(self._with(self.distinct[0]))
        self.kept: dict[float, Cholesky] = {}

    def solve(self, gradient: Array) -> Array:
        step = np.empty_like(gradient)
        for strength in self.distinct:
            own = self.strengths == strength
            step[own] = Cholesky.solve(self._factor(strength), gradient[own])
        return step

    def _factor(self, strength: float) -> Cholesky:
        if strength == self.distinct[0]:
            return self
        factor = self.kept.get(strength) or Cholesky(self._with(strength))
        if (len(self.kept) + 1) * self.hessian.size <= _KEPT_ENTRIES:
            self.kept[strength] = factor
        return factor

    def _with(self, strength: float) -> Array:
        ridge = np.diag(self.ridge) if self.ridge.ndim == 1 else self.ridge
        return self.hessian + (strength - 1) * ridge


def for_targets(hessian: Array, ridge: Array, strengths: Array | None) -> Cholesky:
    """Factorise a matrix that includes `ridge`, as each target's strength needs it."""
    if strengths is None:
        return Cholesky(hessian)
    return _EachTarget(hessian, ridge, strengths)


def weakest_allowed(objective: Objective) -> float:
    """Return the eigenvalue below which columns may be dependent up to rounding."""
    if objective.source.dtype != np.float32:
        return 1e-10
    coordinates = objective.coordinates
    removed = np.abs(objective.source.origin) * coordinates.varying / coordinates.spread
    return max(1e-10, (1e-6 * (coordinates.offset + removed.max())) ** 2)


def require_conditioned(objective: Objective, factor: Cholesky) -> None:
    """Raise unless the factor is sound, or the columns are already whitened."""
    if factor.weakest() >= weakest_allowed(objective):
        return
    if not np.isfinite(factor.diagonal).all():
        raise FloatingPointError
    if objective.basis is None:
        raise IllConditioned
