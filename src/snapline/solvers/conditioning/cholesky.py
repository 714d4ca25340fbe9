"""Factorise a Hessian, and say how far the factor can be trusted."""

from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from snapline.arrays import Array
from snapline.objective import Objective

_KEPT_ENTRIES, _SMALL_HALF = 2**22, 32


class IllConditioned(Exception):
    """The columns are too nearly dependent for these coordinates: whiten them."""


class Cholesky:
    """Solves `step @ hessian = gradient`, damping a matrix that is singular."""

    _weakest: float | None = None

    def __init__(self, hessian: Array) -> None:
        self.diagonal = hessian.diagonal().copy()
        lower, failed = _factorise(hessian)
        self.is_singular = bool(failed)
        if failed:
            self._singular, self._weakest = hessian.copy(), 0.0
        else:
            self.lower = lower

    @cached_property
    def lower(self) -> Array:
        """The damped factor. Most callers give up on a singular matrix without it."""
        damping, failed = 100 * np.finfo(self.diagonal.dtype).eps, 1
        while failed and damping < 1:
            extra = damping * self.diagonal + (self.diagonal == 0)
            lower, failed = _factorise(self._singular + np.diag(extra))
            damping *= 100
        return lower

    def solve(self, gradient: Array) -> Array:
        lower = self.lower
        rows, is_double = gradient.reshape(-1, len(lower)), lower.itemsize == 8
        if len(rows) == 1 and rows.size > 50:  # the routine for many rows would copy
            substitute = blas.dtrsv if is_double else blas.strsv
            half = substitute(lower, rows[0], lower=1)
            return substitute(lower, half, lower=1, trans=1).reshape(gradient.shape)
        solve = lapack.dpotrs if is_double else lapack.spotrs
        return solve(lower, rows.T, 1)[0].T.reshape(gradient.shape)

    def weakest(self) -> float:
        """Estimate the smallest eigenvalue, with the diagonal scaled to ones."""
        if self._weakest is None:
            scaled = self.lower * (1 / np.sqrt(self.diagonal))[:, None]
            condition = lapack.dpocon if scaled.itemsize == 8 else lapack.spocon
            estimate = condition(scaled, 1, "L")[0]
            self._weakest = estimate if estimate > 0 else 0.0  # NaN is no better than 0
        return self._weakest


def _factorise(hessian: Array) -> tuple[Array, int]:
    # The transpose of a symmetric matrix is itself, in the order LAPACK wants.
    return (lapack.dpotrf if hessian.itemsize == 8 else lapack.spotrf)(hessian.T, 1, 0)


def inverse_of(lower: Array) -> Array:
    """Invert a lower triangle by halves, which is twice as fast as LAPACK alone."""
    if (half := len(lower) // 2) <= _SMALL_HALF:
        return lapack.dtrtri(lower, lower=1)[0]
    inverse = np.zeros_like(lower)
    inverse[:half, :half] = first = inverse_of(lower[:half, :half])
    inverse[half:, half:] = last = inverse_of(lower[half:, half:])
    corner = blas.dtrmm(-1, first, lower[half:, :half], side=1, lower=1)
    inverse[half:, :half] = blas.dtrmm(1, last, corner, lower=1, overwrite_b=1)
    return inverse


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
    is_ridge = objective.loss.is_quadratic and objective.penalty.is_smooth
    # Refinement still gains digits, unless the rows are a digest, rounded at an origin.
    if is_ridge and objective.penalty.l2 and np.isscalar(objective.source.origin):
        return 1e-12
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
