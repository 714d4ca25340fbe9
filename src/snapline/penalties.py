"""Penalties: formulas on coefficients."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from snapline.arrays import Array


@dataclass(frozen=True)
class Penalty:
    """sum(factors * (l2 / 2 * coef**2 + l1 * abs(coef))), added to the summed loss.

    `factors` has a weight for each column, by default 1. With `positive`, a negative
    coefficient costs infinitely much. Penalties compare by `l2`, `l1` and `positive`.
    """

    l2: float = 0.0
    l1: float = 0.0
    positive: bool = False
    factors: Array | None = field(default=None, compare=False)

    @property
    def is_smooth(self) -> bool:
        return not (self.l1 or self.positive)

    @property
    def is_bounding(self) -> bool:
        """Whether it grows along every column that has a factor above zero."""
        return bool(self.l2 or self.l1)

    @property
    def is_uniform(self) -> bool:
        """Whether it treats all columns alike."""
        return self.factors is None or not self.is_bounding

    def weights(self, n_columns: int) -> Array:
        return np.ones(n_columns) if self.factors is None else self.factors

    def times(self, factor: float) -> "Penalty":
        return Penalty(self.l2 * factor, self.l1 * factor, self.positive, self.factors)

    def select(self, columns: Array) -> "Penalty":
        if self.factors is None:
            return self
        return replace(self, factors=self.factors[columns])


class L1Term(NamedTuple):
    """The non-smooth part of a penalty: `thresholds @ abs(x)`, for a vector x.

    With `positive`, x stays at zero or above. The `free` entries, such as intercepts,
    have no threshold and may take any sign.
    """

    thresholds: Array
    free: Array
    positive: bool

    def select(self, chosen: Array) -> "L1Term":
        return L1Term(self.thresholds[chosen], self.free[chosen], self.positive)

    def value(self, x: Array) -> float:
        return float(self.thresholds @ np.abs(x))

    def change(self, x: Array, gradient: Array, step: Array) -> float:
        """Return gradient @ step + value(x + step) - value(x), without cancellation."""
        signs = np.sign(x + step)
        slopes = gradient + self.thresholds * signs
        return float(slopes @ step + self.thresholds @ (signs * x - np.abs(x)))

    def slack(self, gradient: Array) -> Array:
        """Return how far the gradient is from moving each entry away from zero."""
        return self.thresholds - (-gradient if self.positive else np.abs(gradient))

    def violation(self, x: Array, gradient: Array) -> Array:
        """Return how far each entry is from meeting its KKT condition."""
        slopes = np.abs(gradient + self.thresholds * np.sign(x))
        return np.where(self.free | (x != 0), slopes, (-self.slack(gradient)).clip(0))


def common_shift(values: Array, l1: Array, l2: Array) -> Array:
    """Return what to subtract from each column for the least elastic-net penalty.

    It is a median (Li and Osher, 2009). Without `l2` there may be a choice, and the
    one that leaves a zero and the least sum of squares is taken.

    >>> common_shift(np.array([[1.0, 1], [2, 2], [9, 9]]), np.array([9, 0]), np.ones(2))
    array([2., 4.])
    """
    count, mean = len(values), values.mean(0)
    levers = np.arange(-count, count + 1, 2)[:, None] / count
    points = mean + levers * (l1 / (l2 + 1e-200 * l1 + 1e-300))
    low, high = np.sort(values, 0)[[(count - 1) // 2, count // 2]]
    nearer = np.where(mean - low <= high - mean, low, high)
    return np.where(l2 < 1e-100 * l1, nearer, np.median(np.vstack([values, points]), 0))


def soft_threshold(value: float, threshold: float, positive: bool) -> float:
    """The proximal step of `threshold * abs(x)`.

    >>> soft_threshold(-3.0, 1.0, False), soft_threshold(-3.0, 1.0, True)
    (-2.0, 0.0)
    """
    if value > threshold:
        return value - threshold
    return value + threshold if value < -threshold and not positive else 0.0
