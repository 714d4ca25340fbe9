"""Counts, whose log mean is the score."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from snapline import losses
from snapline.arrays import Array
from snapline.families.base import Ancillary, LogLinear

# A smaller dispersion adds under 1% to the variance of counts of 10 billion.
_LEAST_LOG = np.log(1e-12)


class Poisson(LogLinear):
    """The variance is the mean. Real counts vary more than that."""

    name, ratio, default_errors = "poisson", "rate ratio", "HC3"
    domain = "counts or other numbers of 0 or more"
    is_canonical = allows_fixed_effects = True
    has_dispersion = False

    def is_valid(self, y: Array) -> Array:
        return y >= 0

    def variance(self, means: Array) -> Array:
        return means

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


class NegativeBinomial(LogLinear):
    """The variance is mean + dispersion * mean**2. At 0 that is Poisson's.

    Unless the dispersion is given, its logarithm is ancillary.
    """

    name, ratio, domain = "negative-binomial", Poisson.ratio, Poisson.domain
    title = "negative binomial"
    has_dispersion = False  # no factor scales the whole variance

    def __init__(self, dispersion: float | None = None) -> None:
        self.has_ancillary, self.dispersion = dispersion is None, dispersion or 0.0

    def is_valid(self, y: Array) -> Array:
        return y >= 0

    def variance(self, means: Array) -> Array:
        return means * (1 + self.dispersion * means)

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        if not (dispersion := self.dispersion):
            return losses.poisson(scores, y)
        scores = scores.astype(np.float64)
        means, sizes = np.exp(scores), np.where(y > 0, y, 1.0)
        slopes = (means - y) / (1 + dispersion * means)
        ratios = self._log_ratios(means, y)
        others = _log1p(slopes / sizes, scores - np.log(sizes) + ratios)
        return -ratios / dispersion - y * others, slopes

    def curvature(self, scores: Array, y: Array, slopes: Array) -> Array:
        means, dispersion = np.exp(scores), self.dispersion
        return means * (1 + dispersion * y) / (1 + dispersion * means) ** 2

    def information(self, scores: Array, y: Array, slopes: Array) -> Array:
        """With an estimated dispersion it is the observed one, as Stata's is."""
        if self.has_ancillary:
            return self.curvature(scores, y, slopes)
        return 1 / (np.exp(-scores) + self.dispersion)

    def saturated_log_likelihood(self, y: Array) -> Array:
        poisson = Poisson().saturated_log_likelihood(y)
        return poisson + self._from_gammas(y)[0] if self.dispersion else poisson

    def at(self, ancillary: Array) -> Self:
        moved = type(self)()
        if ancillary.size and ancillary[0] > _LEAST_LOG:
            moved.ancillary, moved.dispersion = ancillary, float(np.exp(ancillary[0]))
        return moved

    def guessed(self, mean: Callable[[Callable[[Array, Array], Array]], Array]) -> Self:
        """Match the moments of a Poisson fit. With no excess, that is the optimum."""
        if self.dispersion:
            return self
        excess, squares = mean(_excess_variance)
        return self.at(np.log([excess / squares])) if excess > 0 else self

    def in_ancillary(self, scores: Array, y: Array, weights: Array) -> Ancillary:
        deviance, slopes = (each[0] for each in self.evaluate(scores, y))
        if not (dispersion := self.dispersion):
            none = np.empty((0, len(y)))
            return Ancillary(deviance, none, none, none @ none.T)
        means, shape = np.exp(scores[0]), 1 / dispersion
        # The log likelihood's derivatives in the shape.
        value, first, second = self._from_gammas(y)
        first += self._log_ratios(means, y) + dispersion * slopes
        second += (dispersion * slopes) ** 2 / (y + shape)
        hessian = -shape * (first + shape * second) @ weights
        mixed = -slopes * means / (shape + means)
        return Ancillary(
            deviance - value, shape * first[None], mixed[None], np.array([[hessian]])
        )

    def reported(self, intercept: float) -> tuple[Array, Array]:
        gradient = np.append(0.0, np.exp(self.ancillary))
        return np.array([self.dispersion]), gradient[None]

    def ancillary_names(self, labels: Sequence[object]) -> list[str]:
        return ["dispersion"]

    def on_ancillary(self) -> str:
        return (self.has_ancillary and not self.dispersion) * (
            "The counts vary no more than a Poisson distribution does, so the "
            "dispersion is 0 and this is the Poisson fit."
        )

    def _log_ratios(self, means: Array, y: Array) -> Array:
        """Return log((1 + dispersion * y) / (1 + dispersion * means))."""
        top, bottom = 1 + self.dispersion * y, 1 + self.dispersion * means
        return _log1p(self.dispersion * (y - means) / bottom, np.log(top / bottom))

    def _from_gammas(self, y: Array) -> Array:
        """Return the saturated log likelihood less Poisson's, and two derivatives.

        They are in the shape, 1 / dispersion. Counts repeat, so each is done once.
        """
        y, back = np.unique(y, return_inverse=True)
        shape, share = 1 / self.dispersion, y / (y + 1 / self.dispersion)
        rest = [-np.log1p(y / shape), share / shape, share * (share - 2) / shape**2]
        remainders = _stirling(y + shape) - _stirling(np.array([shape]))
        return (remainders + np.array(rest) / 2)[:, back]


def _excess_variance(scores: Array, y: Array) -> Array:
    means = np.exp(scores[0])
    return np.array([(y - means) ** 2 - y, means**2])


def _log1p(small: Array, whole: Array) -> Array:
    """Choose between two forms of one logarithm, for the most digits."""
    return np.where(np.abs(small) < 0.5, np.log1p(np.maximum(small, -0.5)), whole)


def _stirling(x: Array) -> Array:
    """Return log(gamma(x)) less Stirling's formula, and its first two derivatives."""
    from scipy import special

    exact = [
        special.gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2,
        special.digamma(x) - np.log(x) + 0.5 / x,
        special.polygamma(1, x) - 1 / x - 0.5 / x**2,
    ]
    odd = np.array([[1], [3], [5], [7]])
    terms = np.array([[1 / 12], [-1 / 360], [1 / 1260], [-1 / 1680]]) / x**odd
    series = [terms, -odd * terms / x, odd * (odd + 1) * terms / x**2]
    return np.where(x < 30, exact, np.sum(series, 1))  # where the exact terms cancel
