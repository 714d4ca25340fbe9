"""The columns that a step may use, copied out of X, and the objective on them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import MemorySource
from snapline.losses import Loss
from snapline.objective import Parameters
from snapline.penalties import Penalty

# The most entries to copy, and the least share of X that is worth using all of it.
MAX_COPY, _LEAST_SHARE = 3e6, 0.3


class InDoubt(Exception):
    """The problem is too large or too ill-conditioned for this method."""


class Problem(NamedTuple):
    """The rows of a dense, contiguous or sparse X, and what to minimise on them."""

    source: MemorySource
    loss: Loss
    penalty: Penalty
    has_intercept: bool


class Fit(NamedTuple):
    """A block's weights `x` and intercept `level`, and the objective's `value` there.

    The rows' `slopes` are those after a Newton step, `shift`, in the level alone. They
    and the `curvature`, whose sum is `total`, are weighted. None stands for ones.
    """

    x: Array
    level: float
    value: float
    slopes: Array
    curvature: Array | None
    total: float
    shift: float

    @property
    def weights(self) -> Array:
        """The curvature, written out even where it is all ones."""
        return np.ones(len(self.slopes)) if self.curvature is None else self.curvature


class Block:
    """Z: the `chosen` columns in float64, less their `centre` if they are dense.

    Where most columns are chosen and a copy is too large, Z is X itself. If that is
    float32, the fit is only a start for the general method.
    """

    def __init__(self, problem: Problem, chosen: Array) -> None:
        source, self.problem = problem.source, problem
        X, self.is_sparse = source.X, source.is_sparse
        share = len(chosen) / source.n_columns
        self.is_shared = share * source.n_stored > MAX_COPY
        if self.is_shared:
            if share < _LEAST_SHARE or (X.dtype != float and problem.loss.is_quadratic):
                raise InDoubt
            chosen = np.arange(source.n_columns)
        self.chosen, self.is_whole = chosen, len(chosen) == source.n_columns
        by_rows = not self.is_sparse and X.flags.c_contiguous
        Z = X if self.is_whole else X.take(chosen, 1) if by_rows else X[:, chosen]
        self.centre = np.zeros(len(chosen))
        self.is_centred = problem.has_intercept and not (
            self.is_sparse or self.is_shared
        )
        Z = Z if self.is_shared else Z.astype(float, copy=False)
        if self.is_centred:
            self.centre = np.full(len(Z), 1 / len(Z)).dot(Z)
            Z = np.subtract(Z, self.centre, out=None if Z is X else Z)
        self.Z, self.transposed = Z, Z.T

    @cached_property
    def rough(self) -> Matrix:
        """Z in the form that is fastest to multiply by."""
        if self.is_sparse:
            return self.Z.tocsc()
        return self.Z if self.Z.size > 3 * MAX_COPY else np.asarray(self.Z, np.float32)

    def sums(self, weights: Array) -> Array:
        """Return weights @ Z."""
        return np.asarray(self.transposed @ np.asarray(weights, self.Z.dtype), float)

    def evaluate(self, x: Array, level: float, is_far: bool = False) -> Fit:
        source, loss, (l2, l1, _), has_intercept = self.problem
        scores = np.add(self.Z @ np.asarray(x, self.Z.dtype), level, dtype=float)[None]
        weights = source.weights
        losses, slopes = loss.evaluate(scores, source.y)
        curvature, total = weights, source.total_weight
        if not loss.is_quadratic:
            curvature = loss.curvature(scores, slopes)[0]
            if is_far:  # a badly missed row has too little to bound the next step
                curvature = np.maximum(curvature, 0.1 * slopes[0] ** 2)
            curvature = curvature if weights is None else curvature * weights
            total = _sum(curvature)
        if weights is not None:
            losses, slopes = losses * weights, slopes * weights
        shift = -_sum(slopes[0]) / total if has_intercept else 0.0
        slopes = slopes[0] + (shift if curvature is None else shift * curvature)
        value = _sum(losses[0]) + l1 * _sum(np.abs(x))
        value += l2 / 2 * x.dot(x) if l2 else 0.0
        return Fit(x, level, value, slopes, curvature, total, shift)

    def at(self, coef: Array, intercept: float) -> Fit:
        x = coef[self.chosen]
        return self.evaluate(x, intercept + self.centre.dot(x))

    def to_user(self, x: Array, level: float) -> Parameters:
        coef = np.zeros(self.problem.source.n_columns)
        coef[self.chosen] = x
        return Parameters(coef[None], np.array([level - self.centre.dot(x)]))

    def means(self, fit: Fit) -> Array | None:
        """Return what is left of the columns' means, weighting rows by curvature."""
        if not self.problem.has_intercept or (
            self.is_centred and fit.curvature is None
        ):
            return None
        return self.sums(fit.weights) / fit.total

    def squares(self, fit: Fit) -> Array:
        """Estimate each column's sum of squares, weighting rows by curvature."""
        if not self.is_sparse:
            return self._dense_squares * (fit.total / len(fit.slopes))
        return fit.weights @ self.rough**2

    @cached_property
    def _dense_squares(self) -> Array:
        return np.einsum("ij,ij->j", self.rough, self.rough).astype(float)


def _sum(values: Array) -> float:
    return np.add.reduce(values)  # twice as fast as the method, on few values
