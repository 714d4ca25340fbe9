"""How far targets lie from their predicted means, in sums that add up over pieces."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from snapline.arrays import Array
from snapline.families import Family


@np.errstate(all="ignore")
def deviances(family: Family, y: Array, scores: Array | float) -> Array:
    """Return each row's deviance, for a family with one score.

    >>> from snapline.families import Poisson
    >>> deviances(Poisson(), np.array([0.0, 4.0]), np.log([1.5, 4.0]))
    array([3., 0.])
    """
    return 2 * family.evaluate(scores + np.zeros(len(y)), y)[0]


@dataclass(frozen=True)
class DevianceTotals:
    """Weighted sums. `null_deviance` is that of predicting `mean` for every row."""

    family: Family
    weight: float = 0.0
    mean: float = 0.0
    null_deviance: float = 0.0
    deviance: float = 0.0
    squares: float = 0.0
    sizes: float = 0.0

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, family: Family, y: Array, scores: Array, weights: Array | None) -> Self:
        weights = np.ones(len(y)) if weights is None else weights
        if not weights.all():  # or a row that counts for nothing could still overflow
            y, scores, weights = (each[weights > 0] for each in (y, scores, weights))
        if not len(y):
            return cls(family)
        weight = weights.sum()
        # Measuring from one of the rows gives a constant target its exact value.
        mean = y[0] + weights @ (y - y[0]) / weight
        errors = np.abs(y - family.mean(scores))
        constant = deviances(family, y, family.link(mean))
        parts = constant, deviances(family, y, scores), errors**2, errors
        return cls(family, weight, mean, *(float(weights @ part) for part in parts))

    @np.errstate(all="ignore")
    def __add__(self, other: "DevianceTotals") -> "DevianceTotals":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight = self.weight + other.weight
        mean = self.mean + other.weight / weight * (other.mean - self.mean)
        means = np.array([self.mean, other.mean])
        between = deviances(self.family, means, self.family.link(np.asarray(mean)))
        within = self.null_deviance + other.null_deviance
        return DevianceTotals(
            self.family,
            weight,
            mean,
            within + between @ [self.weight, other.weight],
            self.deviance + other.deviance,
            self.squares + other.squares,
            self.sizes + other.sizes,
        )

    def scores(self, costs: object = None) -> dict[str, float]:
        """Return D², which is NaN for a constant target, and the mean errors."""
        deviance, squares, sizes = np.divide(
            [self.deviance, self.squares, self.sizes], self.weight
        ).tolist()
        explained = 1 - self.deviance / (self.null_deviance or np.nan)
        return {
            "d2": float(explained),
            "mean_deviance": deviance,
            "rmse": squares**0.5,
            "mae": sizes,
        }
