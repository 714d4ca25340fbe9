"""The loss of a linear support vector machine."""

import numpy as np

from snapline.arrays import Array
from snapline.families.base import Family


class SquaredHinge(Family):
    """max(0, 1 - margin)**2, for one class against the rest. `y` holds 0, 1, 2, ...

    The margin is the score in the class `positive`, and minus the score in the others.
    `weight` multiplies the losses of that class.
    """

    name, domain = "squared hinge", "0, 1, 2 and so on"
    is_piecewise = may_stop_at_gap = True

    def __init__(self, positive: int = 1, weight: float = 1.0) -> None:
        self.positive, self.weight = positive, weight

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        signs = self.knots(y)
        slack = np.maximum(1 - signs * scores, 0)
        weighted = self._weighted(slack, y)
        return weighted * slack, -2 * signs * weighted

    def curvature(self, scores: Array, y: Array, slopes: Array) -> Array:
        return self._weighted(2.0 * (slopes != 0), y)

    def knots(self, y: Array) -> Array:
        return 2.0 * (y == self.positive) - 1

    def baseline(self, y: Array, weights: Array | None) -> Array:
        shares = self._weighted(np.ones(len(y)) if weights is None else weights, y)
        return np.array([shares @ self.knots(y) / (shares.sum() + shares.mean())])

    def _weighted(self, values: Array, y: Array) -> Array:
        if self.weight == 1:
            return values
        return np.where(y == self.positive, self.weight * values, values)
