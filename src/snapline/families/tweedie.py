"""Amounts whose variance is a power of their mean: costs, durations and premiums."""

import math

import numpy as np

from snapline import losses
from snapline.arrays import Array
from snapline.families.base import Family, LogLinear


class Tweedie(LogLinear):
    """The variance is dispersion * mean**power, and the score is the log mean.

    Between 1 and 2, y is a Poisson number of Gamma amounts, and so is often 0.
    """

    name, ratio, has_dispersion = "tweedie", "mean ratio", True
    options: tuple[str, ...] = ("power",)

    def __init__(self, power: float = 1.5) -> None:
        if not np.isfinite(power) or 0 < power < 1:
            raise ValueError(
                f"No Tweedie distribution has the power {power:g}. Use 1 for counts, 2 "
                "for costs, or a power between them for costs that are often 0."
            )
        self.power = power
        self.domain = (
            "numbers above 0"
            if power >= 2
            else "numbers of 0 or more"
            if power >= 1
            else Family.domain
        )

    @property
    def title(self) -> str:
        return "Gamma" if self.power == 2 else f"Tweedie (power {self.power:g})"

    def is_valid(self, y: Array) -> Array:
        return y > 0 if self.power >= 2 else y >= (0 if self.power >= 1 else -np.inf)

    def variance(self, means: Array) -> Array:
        return means**self.power

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        scores, a, b = scores.astype(np.float64), 2 - self.power, 1 - self.power
        high, low = np.exp(a * scores), y * np.exp(b * scores)
        # As a function of log(mean / y), the loss keeps its digits near a perfect fit.
        is_positive = y > 0
        logs = np.log(np.where(is_positive, y, 1.0))
        excess = (scores - logs) * is_positive  # expm1 is quick at 0
        values = np.exp(a * logs) * (_box_cox(excess, a) - _box_cox(excess, b))
        if a > 0:
            others = high / a - (low / b if b > 0 else 0)
            others += y * y / 2 if self.power == 0 else 0
            values = np.where(is_positive, values, others)
        return values, high - low

    def curvature(self, scores: Array, y: Array, slopes: Array) -> Array:
        """Outside 1 to 2 the loss is not convex, so the steps are Fisher's scoring."""
        expected = self.information(scores, y, slopes)
        return (
            expected + (1 - self.power) * slopes if 1 <= self.power <= 2 else expected
        )

    def information(self, scores: Array, y: Array, slopes: Array) -> Array:
        return np.exp((2 - self.power) * scores)


class Gamma(Tweedie):
    """Positive amounts whose standard deviation is in proportion to their mean."""

    name, options = "gamma", ()

    def __init__(self) -> None:
        super().__init__(2)

    def saturated_log_likelihood(self, y: Array) -> Array:
        return -np.log(y)

    def from_dispersion(self, dispersion: float) -> float:
        shape = 1 / np.float64(dispersion)
        return shape * (np.log(shape) - 1) - math.lgamma(shape)


class AdditiveTweedie(Family):
    """A Tweedie family with the identity link: the score is the mean."""

    name, has_dispersion = "tweedie", True
    on_stall = (
        "With the identity link, the best fit may want a mean of 0 or less for some "
        "rows, which the distribution does not allow. Use the log link."
    )

    def __init__(self, power: float) -> None:
        self._logged = Tweedie(power)
        self.power, self.domain = power, self._logged.domain
        self.is_steep = power != 0  # a poor start may lie outside its range

    @property
    def title(self) -> str:
        return self._logged.title

    def is_valid(self, y: Array) -> Array:
        return self._logged.is_valid(y)

    def link(self, means: Array) -> Array:
        return means

    def mean(self, scores: Array) -> Array:
        return scores

    def mean_derivatives(self, scores: Array, along: Array) -> tuple[Array, Array]:
        return np.ones_like(scores)[None], np.zeros_like(scores)[None]

    def variance(self, means: Array) -> Array:
        return means**self.power

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        if self.power == 0:
            return losses.squared(scores, y)
        values, slopes = self._logged.evaluate(np.log(scores), y)
        return values, slopes / scores

    def curvature(self, scores: Array, y: Array, slopes: Array) -> Array:
        return self.information(scores, y, slopes)

    def information(self, scores: Array, y: Array, slopes: Array) -> Array:
        return scores**-self.power


def _box_cox(logs: Array, power: float) -> Array:
    """Return (x**power - 1) / power for x = exp(logs), or its limit at 0."""
    return np.expm1(power * logs) / power if power else logs
