"""Losses that grow only linearly, so that an outlier in the target has little pull."""

import copy
from typing import Self

import numpy as np

from snapline.arrays import Array
from snapline.families.base import Ancillary, Family

# Huber's scale counts as zero at this share of the targets' spread, or of their size.
_LEAST_SCALE, _ROUNDING = 1e-10, 1e-14
# The curvature that steps assume for an outlier, as a share of the secant's.
_OUTLIERS_CURVATURE = 1e-9
_LONGEST_STEP, _HEADS_FOR_ZERO = 3.0, 0.1  # in the log of the scale


class Location(Family):
    """A loss of the residual alone, whose score is the prediction."""

    has_dispersion = has_units = True
    quantile = 0.5  # of the targets, which is a good constant prediction
    # The loss's slopes in the residual: far below the fit, and far above it.
    slopes: tuple[float, float]
    # At an optimum on the loss's corner, the rows' squared slopes average at most this.
    most_squared_slope = np.inf

    def link(self, means: Array) -> Array:
        return means

    def mean(self, scores: Array) -> Array:
        return scores

    def mean_derivatives(self, scores: Array, along: Array) -> tuple[Array, Array]:
        return np.ones_like(scores)[None], np.zeros_like(scores)[None]

    def misses(self, residuals: Array) -> Array:
        """Return the losses by which to compare fits, which share no scale."""
        return np.abs(residuals)

    def baseline(self, y: Array, weights: Array | None) -> Array:
        return np.array([weighted_quantile(y, weights, self.quantile)])


class Quantile(Location):
    """The pinball loss, whose minimum has a share `quantile` of the rows below it.

    >>> Quantile(0.75).evaluate(np.array([[0.0, 0.0]]), np.array([4.0, -4.0]))[0]
    array([[3., 1.]])
    """

    name, default_errors, is_smooth = "quantile", "HC1", False
    metrics = ("pinball_loss", "share_below", "mae")
    options = ("quantile",)

    def __init__(self, quantile: float = 0.5) -> None:
        if not 0 < quantile < 1:
            raise ValueError(
                f"quantile must lie between 0 and 1, as 0.9 does. Got {quantile!r}."
            )
        self.quantile, self.slopes = quantile, (quantile - 1, quantile)

    @property
    def title(self) -> str:
        return f"{self.quantile:g} quantile"

    def sized_for(self, y: Array) -> Self:
        sized = copy.copy(self)
        sized.unit = spread_of(y)
        return sized

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        return _hinge(scores - y, *self.slopes)

    def misses(self, residuals: Array) -> Array:
        return _hinge(-residuals, *self.slopes)[0]


class Huber(Location):
    """Squared for residuals within `epsilon` times the `scale`, and linear beyond.

    With the term scale / 2, it is convex in the scores and the scale together (Owen,
    2007). The log of the scale is the ancillary parameter. Where many rows are fitted
    exactly the scale is 0, and the loss is the absolute one.
    """

    name, has_ancillary, most_squared_slope = "huber", True, 1.0
    metrics = ("mae", "rmse", "r2")
    spread = least_scale = 0.0

    def __init__(self, epsilon: float = 1.35, scale: float = 0.0) -> None:
        """A `scale` above 0 is where a fit starts its search."""
        self.epsilon, self.slopes, self.scale = epsilon, (-epsilon, epsilon), scale
        self.ancillary = np.log([scale] if scale > 0 else [])

    def sized_for(self, y: Array) -> Self:
        if self.spread:
            return self
        sized, size = copy.copy(self), float(np.median(np.abs(y)))
        sized.spread = spread = spread_of(y)
        sized.least_scale = max(_LEAST_SCALE * spread, _ROUNDING * size)
        first = self.scale if self.scale > 0 else spread
        return sized.at(np.log([max(first, 2 * sized.least_scale)]))

    def guessed(self, mean: object) -> Self:
        return self if self.ancillary.size else self.at(np.log([self.spread]))

    def at(self, ancillary: Array) -> Self:
        moved, scale = copy.copy(self), float(np.exp(ancillary[0]))
        moved.unit = moved.scale = max(scale, self.least_scale)
        moved.ancillary = ancillary if scale > self.least_scale else np.empty(0)
        moved.is_smooth = True
        return moved

    def limit_along(self, change: Array) -> Self | None:
        if change[0] > -_HEADS_FOR_ZERO:
            return None
        limit = copy.copy(self)
        limit.scale, limit.unit, limit.ancillary = 0.0, self.spread, np.empty(0)
        limit.is_smooth = False
        return limit

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        errors = scores - y
        if not self.scale:
            return _hinge(errors, *self.slopes)
        slopes = (errors / self.scale).clip(*self.slopes)
        return slopes * (errors - slopes * (self.scale / 2)), slopes

    def curvature(self, scores: Array, y: Array, slopes: Array) -> Array:
        """An outlier has none, but a column that holds only outliers needs a step."""
        sizes, edge = np.abs(scores - y), self.epsilon * self.scale
        beyond = _OUTLIERS_CURVATURE * self.epsilon / np.maximum(sizes, edge)
        return beyond + (sizes <= edge) * ((1 - _OUTLIERS_CURVATURE) / self.scale)

    def information(self, scores: Array, y: Array, slopes: Array) -> Array:
        return (np.abs(slopes) < self.epsilon) / self.scale

    def reported(self, intercept: float) -> tuple[Array, Array]:
        slopes = np.append(0, np.full(self.ancillary.size, self.scale))
        return np.array([self.scale]), slopes[None]

    def ancillary_names(self, labels: object) -> list[str]:
        return ["scale"]

    def in_ancillary(self, scores: Array, y: Array, weights: Array) -> Ancillary:
        (losses, slopes), half = self.evaluate(scores, y), self.scale / 2
        inner = slopes * (np.abs(slopes) < self.epsilon)
        own = half * (1 - slopes * slopes)
        hessian = (own + self.scale * inner * inner) @ weights
        count = len(self.ancillary)
        return Ancillary(
            losses[0] + half, own[:count], -inner[:count], hessian[:count, None]
        )

    def safe_share(self, change: Array) -> float:
        """Lengthen Newton's step, which is the tanh of the distance to the optimum.

        For while the outliers stay the same, the loss is a * scale + b / scale + c.
        """
        size = abs(float(change[0])) + 1e-300
        return float(np.arctanh(min(size, np.tanh(_LONGEST_STEP)))) / size


def _hinge(errors: Array, low: float, high: float) -> tuple[Array, Array]:
    slopes = (errors > 0).astype(errors.dtype) * (high - low) - high
    return errors * slopes, slopes


def weighted_quantile(values: Array, weights: Array | None, share: float) -> float:
    """Return the least value with at least that share of the weight at or below it.

    >>> weighted_quantile(np.array([3.0, 1, 2]), np.array([5.0, 1, 1]), 0.5)
    3.0
    """
    if weights is None:
        position = max(int(np.ceil(share * len(values))) - 1, 0)
        return float(np.partition(values, position)[position])
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    return float(values[order[totals.searchsorted(share * totals[-1])]])


def spread_of(y: Array) -> float:
    """Return a typical distance from the median, which ties do not bring to zero."""
    middle = weighted_quantile(y, None, 0.5)
    distances = np.abs(y[y != middle] - middle)
    if not distances.size:
        return abs(middle) or 1.0
    return weighted_quantile(distances, None, 0.5)
