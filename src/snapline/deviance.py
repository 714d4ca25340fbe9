"""How far counts lie from their predicted means, in sums that add up over pieces."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from snapline.arrays import Array

# Noise this many times Poisson's makes standard errors a tenth too small.
_OVERDISPERSED = 1.2


@np.errstate(all="ignore")
def deviances(y: Array, scores: Array | float) -> Array:
    """Return 2 * (y * log(y / mean) - y + mean), where mean = exp(scores).

    This form keeps its digits for counts of any size.

    >>> deviances(np.array([0.0, 4.0]), np.log([1.5, 4.0]))
    array([3., 0.])
    """
    excess = scores - np.log(y)
    return 2 * np.where(y > 0, y * (np.expm1(excess) - excess), np.exp(scores))


@dataclass(frozen=True)
class CountTotals:
    """Weighted sums. `null_deviance` is that of predicting `mean` for every row."""

    weight: float = 0.0
    mean: float = 0.0
    null_deviance: float = 0.0
    deviance: float = 0.0
    squares: float = 0.0
    sizes: float = 0.0

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, y: Array, scores: Array, weights: Array | None) -> Self:
        weights = np.ones(len(y)) if weights is None else weights
        if not weights.all():  # or a row that counts for nothing could still overflow
            y, scores, weights = (each[weights > 0] for each in (y, scores, weights))
        if not len(y):
            return cls()
        weight = weights.sum()
        # Measuring from one of the rows gives a constant target its exact value.
        mean = y[0] + weights @ (y - y[0]) / weight
        errors = np.abs(y - np.exp(scores))
        parts = deviances(y, np.log(mean)), deviances(y, scores), errors**2, errors
        return cls(weight, mean, *(float(weights @ part) for part in parts))

    @np.errstate(all="ignore")
    def __add__(self, other: "CountTotals") -> "CountTotals":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight = self.weight + other.weight
        mean = self.mean + other.weight / weight * (other.mean - self.mean)
        between = deviances(np.array([self.mean, other.mean]), np.log(mean))
        within = self.null_deviance + other.null_deviance
        return CountTotals(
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


def overdispersion(dispersion: float, freedom: float, is_robust: bool) -> str:
    """Say that counts are noisier than Poisson's, if chance does not explain it."""
    if not (
        dispersion > _OVERDISPERSED and (dispersion - 1) * (freedom / 2) ** 0.5 > 2
    ):
        return ""
    variance, error = (
        f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"
        for ratio in (dispersion, dispersion**0.5)
    )
    consequence = (
        f"The true standard errors are about {error} times these classical ones, and "
        "the p-values are too small. Robust errors, the default, allow for that."
    )
    return (
        f"The counts are overdispersed: they vary {variance} times as much as a "
        "Poisson distribution does. "
        + ("The standard errors allow for that." if is_robust else consequence)
    )
