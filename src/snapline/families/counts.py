"""Counts, whose log mean is the score."""

import numpy as np

from snapline import losses
from snapline.arrays import Array
from snapline.families.base import Separable


class Poisson(Separable):
    """Counts, whose log mean is the score. Real ones vary more than it assumes."""

    name, ratio, default_errors = "poisson", "rate ratio", "HC3"
    domain = "counts or other numbers of 0 or more"
    is_steep = is_canonical = allows_fixed_effects = True
    has_dispersion, pinned = False, (1,)

    def is_valid(self, y: Array) -> Array:
        return y >= 0

    def link(self, means: Array) -> Array:
        return np.log(means)

    def mean(self, scores: Array) -> Array:
        return np.exp(scores)

    def mean_derivatives(self, scores: Array, along: Array) -> tuple[Array, Array]:
        means = np.exp(scores)[None]
        return means, means * along

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        return losses.poisson(scores, y)

    def curvature(self, scores: Array, y: Array, slopes: Array) -> Array:
        return np.exp(scores)

    def saturated_log_likelihood(self, y: Array) -> Array:
        from scipy import special

        exact = special.xlogy(y, y) - y - special.gammaln(y + 1)
        # Stirling's series, where those terms would cancel.
        return np.where(y < 1e4, exact, -np.log(2 * np.pi * y) / 2 - 1 / (12 * y))

    def on_dispersion(self, dispersion: float, freedom: float, is_robust: bool) -> str:
        # From 1.2, standard errors are a tenth too small.
        if not (dispersion > 1.2 and (dispersion - 1) * (freedom / 2) ** 0.5 > 2):
            return ""
        variance, error = (
            f"{ratio:,.0f}" if 100 <= ratio < 1e9 else f"{min(ratio, 1e300):.3g}"
            for ratio in (dispersion, dispersion**0.5)
        )
        consequence = (
            f"The true standard errors are about {error} times these classical ones, "
            "and the p-values are too small. Robust errors, the default, allow for "
            "that."
        )
        return (
            f"The counts are overdispersed: they vary {variance} times as much as a "
            "Poisson distribution does. "
            + ("The standard errors allow for that." if is_robust else consequence)
        )

    def baseline(self, y: Array, weights: Array | None) -> Array:
        mean = y.sum() / len(y) if weights is None else weights @ y / weights.sum()
        return np.log([mean or 0.5 / len(y)])  # a sample may have only zeros

    def margins(self, scores: Array, y: Array) -> Array:
        return np.concatenate([-scores, scores * (y > 0)])
