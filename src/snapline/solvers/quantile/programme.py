"""Minimise a sum of hinges and a quadratic, by a primal-dual interior-point method.

This is the Frisch-Newton method (Portnoy and Koenker, 1997), with Mehrotra's predictor
and corrector. The rows have duals between their two slopes, and at the optimum a dual
is inside that range only where the residual is zero.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import storage
from snapline.objective import hessian
from snapline.objective.band import stacked
from snapline.solvers.conditioning.cholesky import Cholesky

_MAX_STEPS = 200
_TO_BOUNDARY = 0.99995  # the share of the way that a step may go
_CLEAR = 1e3  # times the noise
_SIGNS = np.array([[1.0], [-1.0]])


class Programme(NamedTuple):
    """sum(max(low * r, high * r)) + gradient @ x + x @ ridge @ x / 2.

    Here r = y - A @ x. `ridge` is a matrix or its diagonal, and `noise` is the rounding
    in an entry of y.
    """

    A: Matrix
    y: Array
    low: Array
    high: Array
    gradient: Array
    ridge: Array
    noise: float

    def with_rows(self, A: Matrix, y: Array, low: Array, high: Array) -> "Programme":
        y, low, high = map(np.append, self[1:4], (y, low, high))
        return self._replace(A=stacked(self.A, A), y=y, low=low, high=high)

    def shrinkage(self, x: Array) -> Array:
        return self.ridge * x if self.ridge.ndim == 1 else self.ridge @ x

    def value(self, x: Array) -> float:
        residuals = self.y - self.A @ x
        hinges = np.maximum(self.low * residuals, self.high * residuals).sum()
        return float(hinges + (self.gradient + self.shrinkage(x) / 2) @ x)

    def gram(self, weights: Array) -> Array:
        """Return A.T @ diag(weights) @ A, with no second copy of A."""
        n_rows, size = len(self.y), storage.gram_rows(len(self.gradient))
        if storage.is_sparse(self.A):
            return storage.gram(self.A, weights)
        spans = (slice(start, start + size) for start in range(0, n_rows, size))
        blocks = (self.A[span] * np.sqrt(weights[span, None]) for span in spans)
        return reduce(np.add, (block.T @ block for block in blocks))


class Optimum(NamedTuple):
    """The minimiser, and the evidence for it.

    `gap` is the duality gap, and `imbalance` what is left of the gradient, each as a
    share of its natural size. The `is_fitted` rows have residuals of zero.
    """

    x: Array
    duals: Array
    is_fitted: Array
    gap: float
    imbalance: float
    steps: int


def interior_point(programme: Programme, tolerance: float) -> Optimum:
    """Follow the central path until the duality gap is within the `tolerance`.

    A dual is `low + ranges * shares[0]`, and the two shares add up to 1. `parts` are a
    residual's negative and positive parts. On the path, every share times its part is
    the same, so that a row of weight 2 acts exactly as two rows.
    """
    A, y, low, high, gradient, ridge, noise = programme
    ranges, x = high - low, np.zeros(len(gradient))
    counts, size = np.tile(ranges / (2 * ranges.sum()), 2), _typical(y, noise)
    shares, parts = _centred(y, max(np.abs(y) @ ranges / ranges.sum(), size))
    for count in range(_MAX_STEPS):  # noqa: B007
        residuals, mean = y - A @ x, (shares * parts).ravel() @ counts
        duals = low + ranges * shares[0]
        imbalance = duals @ A - gradient - programme.shrinkage(x)
        if not mean > tolerance * size + noise:
            break
        ratios = parts / shares
        stiffness = 1 / (ratios[0] + ratios[1])
        weights = ranges * stiffness
        factor = Cholesky(hessian.penalised(programme.gram(weights), ridge, False))

        aims: Array = np.zeros((2, 1))
        for is_corrector in (False, True):
            errors = residuals + (aims[0] - aims[1])
            step = factor.solve(imbalance + (weights * errors) @ A)
            of_shares = _SIGNS * (stiffness * (errors - A @ step))
            of_parts = aims - parts - ratios * of_shares
            dual, primal = _reach(shares, of_shares), _reach(parts, of_parts)
            if ridge.any():  # which ties x to the duals
                dual = primal = min(dual, primal)
            moved = shares + dual * of_shares, parts + primal * of_parts
            if not is_corrector:
                hoped = (moved[0] * moved[1]).ravel() @ counts
                aims = (mean * (hoped / mean) ** 3 - of_shares * of_parts) / shares
        x, (shares, parts) = x + primal * step, moved

    is_fitted = np.abs(residuals) < size * shares.min(0)
    largest = ranges @ abs(A) + np.abs(gradient) + 1e-300
    left = float((np.abs(imbalance) / largest).max())
    return Optimum(x, duals, is_fitted, (mean - min(mean, noise)) / size, left, count)


def _typical(y: Array, noise: float) -> float:
    """Return the size of the residuals at the start, whatever their outliers."""
    sizes = np.abs(y[np.abs(y) > _CLEAR * noise])
    return float(np.median(sizes)) if sizes.size else _CLEAR * noise


def _centred(residuals: Array, product: float) -> tuple[Array, Array]:
    """Return shares and parts that all have this product."""
    half = np.abs(residuals) / 2
    least = product * (1 + product / (half + np.hypot(half, product)))
    parts = np.maximum(-_SIGNS * residuals, 0) + least
    return product / parts, parts


def _reach(values: Array, changes: Array) -> float:
    """Return the longest step, up to 1, that keeps the values above zero."""
    return 1 / max(-float((changes / values).min()) / _TO_BOUNDARY, 1.0)
