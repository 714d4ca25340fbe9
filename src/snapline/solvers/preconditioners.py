"""Approximate Hessians. They only steer: the exact gradient ends a fit."""

import copy
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg

from snapline.arrays import Array
from snapline.objective import Objective, curvature
from snapline.solvers.conditioning.cholesky import (
    Cholesky,
    factorise,
    require_conditioned,
)


class Blocks:
    """One block of the Hessian for each class. With `check`, they must be sound."""

    def __init__(self, objective: Objective, theta: Array, check: bool) -> None:
        def finish(build: Callable[[DTypeLike], Array]) -> Cholesky:
            factor = factorise(build)
            if check:
                require_conditioned(objective, factor)
            return factor

        n_rows = 5 * objective.width
        self.factors = curvature.for_each_block(objective, theta, n_rows, finish)

    def solve(self, gradient: Array) -> Array:
        pairs = zip(self.factors, gradient, strict=True)
        return np.array([factor.solve(row) for factor, row in pairs], float)


class Diagonal:
    """Each score's Hessian as a diagonal, with columns centred by their curvature.

    With `axes`, it is a diagonal along those directions, which all scores share.
    """

    def __init__(
        self, objective: Objective, theta: Array, axes: Array | None = None
    ) -> None:
        sums, squares = curvature.diagonal_sums(objective, theta, axes)
        ridge = objective.ridge
        if axes is not None:
            ridge = (objective.shrinkage(axes.T) * axes.T).sum(1)
        elif ridge.ndim == 2:
            ridge = ridge.diagonal()
        self.means = np.zeros_like(sums)
        if objective.ends_in_intercept:
            self.means[:, :-1] = sums[:, :-1] / (sums[:, -1:] + 1e-300)
        # Rounding must not make a constant column look easy to move.
        least = 100 * np.finfo(objective.rough_dtype).eps * squares
        diagonal = np.maximum(squares - sums * self.means, least) + ridge
        self.inverse = np.divide(1, diagonal, np.zeros_like(sums), where=diagonal > 0)
        self.axes, self.coordinates = axes, objective.coordinates

    def solve(self, gradient: Array) -> Array:
        if self.axes is not None:
            gradient = gradient @ self.axes
        step = (gradient - self.means * gradient[:, -1:]) * self.inverse
        step[:, -1] -= np.einsum("ij,ij->i", self.means, step)
        return step if self.axes is None else step @ self.axes.T

    def gap_bound(self, gradient: Array, ridge: Array) -> float:
        """Bound the distance to the minimum, by the curvature of the penalty alone."""
        centred = gradient - self.means * gradient[:, -1:]
        ridge = ridge.diagonal() if ridge.ndim == 2 else ridge
        return (
            float((centred**2 * np.where(ridge > 0, 1 / ridge, self.inverse)).sum()) / 2
        )

    def uniform(self) -> Self:
        """Return a copy that treats all columns alike, in the user's units."""
        coordinates, changed = self.coordinates, copy.copy(self)
        squares = coordinates.scaled(np.ones(coordinates.n_columns)) ** 2
        inverse = np.divide(1, squares, np.zeros_like(squares), where=squares > 0)
        typical = np.median(self.inverse[self.inverse > 0]) if self.inverse.any() else 1
        changed.inverse = coordinates.padded(
            inverse[None] * typical, self.inverse[:, -1]
        )
        return changed


class Axes(NamedTuple):
    """Directions, as columns, along which the data and the penalty are both diagonal.

    `variances` are the data's, within a class, and `ridge` is the penalty's curvature.
    """

    directions: Array
    variances: Array
    ridge: Array


def shared_axes(objective: Objective) -> Axes:
    """Find the axes from a sample of the rows."""
    n_rows = 8 * objective.width + 2 * objective.n_scores
    sample = objective
    if n_rows < objective.n_rows:
        sample = curvature.sampled(objective, None, n_rows)
    free = slice(objective.width - objective.ends_in_intercept)
    factor = factorise(
        lambda dtype: curvature.scatter_within_classes(sample, dtype)[free, free]
    )
    require_conditioned(objective, factor)
    # Whiten the two together, and then turn until the penalty alone is diagonal.
    axes = np.eye(objective.width)
    axes[free, free] = linalg.lapack.dtrtri(np.tril(factor.lower), lower=1)[0].T
    penalty = (objective.shrinkage(axes.T) @ axes)[free, free].astype(np.float32)
    axes[free, free] = axes[free, free] @ linalg.eigh(penalty, driver="evd")[1]
    ridge = (objective.shrinkage(axes.T) * axes.T).sum(1)
    variances = np.maximum(1 - ridge, 0) / objective.total_weight
    variances[free.stop :] = 1
    return Axes(axes, variances, ridge)
