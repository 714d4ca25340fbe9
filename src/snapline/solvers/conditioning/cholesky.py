"""Factorise a Hessian, and say how far the factor can be trusted."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import blas, lapack

from snapline.arrays import Array
from snapline.objective import Objective
from snapline.objective.rounding import removed_centres

_SMALL_HALF = 32
_CLEAR_OF_FLOAT32 = 1e-5  # an eigenvalue


class IllConditioned(Exception):
    """The columns are too nearly dependent for these coordinates: whiten them."""


class Cholesky:
    """Solves `step @ hessian = gradient`, damping a matrix that is singular."""

    _eigenvalue: float | None = None

    def __init__(self, hessian: Array) -> None:
        self.diagonal = hessian.diagonal().copy()
        lower, failed = _factorise(hessian)
        self.is_singular = bool(failed)
        if failed:
            self._singular, self._eigenvalue = hessian.copy(), 0.0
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

    def smallest_eigenvalue(self) -> float:
        """Estimate the smallest eigenvalue, with the diagonal scaled to ones."""
        if self._eigenvalue is None:
            scaled = self.lower * (1 / np.sqrt(self.diagonal))[:, None]
            condition = lapack.dpocon if scaled.itemsize == 8 else lapack.spocon
            estimate = condition(scaled, 1, "L")[0]
            self._eigenvalue = estimate if estimate > 0 else 0.0  # nor is NaN better
        return self._eigenvalue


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


def factorise(build: Callable[[DTypeLike], Array], is_rough: bool = True) -> Cholesky:
    """Factorise a matrix that is built in float32 or, if near singular, in float64."""
    if is_rough:
        factor = Cholesky(build(np.float32))
        if factor.smallest_eigenvalue() > _CLEAR_OF_FLOAT32:
            return factor
    return Cholesky(build(np.float64))


def least_sound_eigenvalue(objective: Objective) -> float:
    """Return the eigenvalue below which columns may be dependent up to rounding."""
    is_ridge = objective.family.is_quadratic and objective.penalty.is_smooth
    # Refinement still gains digits, unless the rows are a digest, rounded at an origin.
    coordinates = objective.coordinates
    origin = removed_centres(objective) - coordinates.centre
    if is_ridge and objective.penalty.l2 and not origin.any():
        return 1e-12
    if not objective.is_float32:
        return 1e-10
    removed = np.abs(origin) * coordinates.varying / coordinates.spread
    return max(1e-10, (1e-6 * (coordinates.offset + removed.max())) ** 2)


def require_conditioned(objective: Objective, factor: Cholesky) -> None:
    """Raise unless the factor is sound, or the columns are already whitened."""
    if factor.smallest_eigenvalue() >= least_sound_eigenvalue(objective):
        return
    if not np.isfinite(factor.diagonal).all():
        raise FloatingPointError
    if objective.basis is None:
        raise IllConditioned
