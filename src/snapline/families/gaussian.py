"""Least squares."""

import numpy as np

from snapline import losses
from snapline.arrays import Array
from snapline.families.base import Family


class Gaussian(Family):
    """Half the squared error. `y` has one column per target."""

    name, metrics = "gaussian", ("r2", "rmse", "mae")
    is_quadratic = is_canonical = has_dispersion = allows_fixed_effects = True
    formula = staticmethod(losses.squared)

    def __init__(self, n_targets: int = 1) -> None:
        self.n_scores = n_targets

    def link(self, means: Array) -> Array:
        return means

    def mean(self, scores: Array) -> Array:
        return scores

    def mean_derivatives(self, scores: Array, along: Array) -> tuple[Array, Array]:
        return np.ones_like(scores)[None], np.zeros_like(scores)[None]

    def response(self, y: Array) -> Array:
        return y.T

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        return losses.squared(scores, y.T)

    def curvature(self, scores: Array, y: Array, slopes: Array) -> Array:
        return np.ones_like(scores[:1])

    def baseline(self, y: Array, weights: Array | None) -> Array:
        return y.sum(0) / len(y) if weights is None else weights @ y / weights.sum()
