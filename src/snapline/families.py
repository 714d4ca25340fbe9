"""Families: all that differs between kinds of target. A family never sees X.

Scores have one row per output and one column per example. The loss is half the
deviance, and a slope is its derivative in a score. docs/architecture.md adds a family.
"""

from typing import ClassVar

import numpy as np

from snapline import losses
from snapline.activations import sigmoid, softmax
from snapline.arrays import Array

FAMILIES: dict[str, type["Family"]] = {}


def register(family: type["Family"]) -> None:
    """Make a family available by its name."""
    FAMILIES[family.name] = family


def family_named(name: str) -> "Family":
    if name not in FAMILIES:
        raise ValueError(f"There is no family {name!r}. The choices are {[*FAMILIES]}.")
    return FAMILIES[name]()


class Family:
    """A distribution of the target, and its link to `n_scores` scores.

    What a family does not define is an error to ask for.
    """

    name: ClassVar[str]
    n_scores = 1
    # What compiled epochs call in place of `evaluate`. It takes `y` transposed.
    formula: losses.Formula
    # The curvature is 1 everywhere, so one Newton step is exact.
    is_quadratic = False
    # Only differences between an example's scores matter.
    is_relative = False
    # The loss grows exponentially, so a poor start can overflow.
    is_steep = False
    # The link is canonical, so the curvature is also the Fisher information.
    is_canonical = False
    # A fit with very many coefficients may stop at a gap in the objective.
    may_stop_at_gap = False
    # The coefficients stay consistent beside fixed effects with few rows each.
    allows_fixed_effects = False
    # The name of exp(coefficient), if that means something.
    ratio = ""
    default_errors = "classical"
    metrics: tuple[str, ...] = ("d2", "mean_deviance", "rmse", "mae")
    # The values of y that `is_valid` allows, in words.
    domain = "finite numbers"

    @property
    def has_dispersion(self) -> bool:
        """Whether the variance has a factor that is estimated from the residuals."""
        raise self._lacks("`has_dispersion`")

    def is_valid(self, y: Array) -> Array:
        return np.isfinite(y)

    def link(self, means: Array) -> Array:
        raise self._lacks("link")

    def mean(self, scores: Array) -> Array:
        """Return the inverse of the link."""
        raise self._lacks("mean")

    def mean_derivatives(self, scores: Array, along: Array) -> tuple[Array, Array]:
        """Return each mean's slope in each score, and how that changes `along`.

        Both have the shape (means, scores, examples). `along` is a change of scores.
        """
        raise self._lacks("derivatives of its mean")

    def linked(self, scores: Array) -> tuple[Array, Array]:
        """Return each mean on the scale where its interval is symmetric.

        With them come their slopes, in the shape (means, scores, examples).
        """
        return scores, np.ones_like(scores)[None]

    def unlinked(self, values: Array) -> Array:
        """Take each of the values of `linked` to its mean."""
        return self.mean(values)

    def variance(self, means: Array) -> Array | None:
        """Return y's variance, up to a factor, if that depends on its mean."""
        return None

    def response(self, y: Array) -> Array:
        """Return y as what `mean` predicts, in the shape of the scores."""
        return y[None]

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        """Return the losses, and their slopes in the shape of `scores`."""
        raise self._lacks("loss")

    def curvature(self, scores: Array, y: Array, slopes: Array) -> Array:
        """Return the second derivative in each score."""
        raise self._lacks("curvature")

    def coupling(self, slopes: Array) -> Array | None:
        """Return c, if the mixed derivative in scores k and l is -c[k] * c[l]."""
        return None

    def information(self, scores: Array, y: Array, slopes: Array) -> Array:
        """Return the curvature that is expected at these scores."""
        if not self.is_canonical:
            raise self._lacks("Fisher information")
        return self.curvature(scores, y, slopes)

    def saturated_log_likelihood(self, y: Array) -> Array | None:
        """Return each row's log likelihood at a perfect fit, if that is known."""
        return None

    def on_dispersion(self, dispersion: float, freedom: float, is_robust: bool) -> str:
        """Return a caution if the rows vary more than the family allows."""
        return ""

    def baseline(self, y: Array, weights: Array | None) -> Array:
        """Return finite constant scores that fit a sample of y well."""
        return self.link(np.average(self.response(y), 1, weights))

    def _lacks(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"The family {type(self).__name__} has no {what}.")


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


class Separable(Family):
    """A family whose loss some rows lower for ever, so that an optimum may not exist.

    No row's loss rises along a ray on which no margin is negative.
    """

    # The classes whose loss rises whichever way their scores run off.
    pinned: tuple[int, ...] = ()

    def margins(self, scores: Array, y: Array) -> Array:
        """Return rows of margins, which are linear in the scores."""
        raise self._lacks("margins")

    def classes(self, y: Array) -> Array:
        """Return each example's class, counted from 0."""
        return (y > 0).astype(np.intp)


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

    def baseline(self, y: Array, weights: Array | None) -> Array:
        mean = y.sum() / len(y) if weights is None else weights @ y / weights.sum()
        return np.log([mean or 0.5 / len(y)])  # a sample may have only zeros

    def margins(self, scores: Array, y: Array) -> Array:
        return np.concatenate([-scores, scores * (y > 0)])


class CrossEntropy(Separable):
    """Minus the log probability of the true class, whose leads are the margins."""

    ratio = "odds ratio"
    is_canonical = may_stop_at_gap = True
    has_dispersion = False

    def curvature(self, scores: Array, y: Array, slopes: Array) -> Array:
        # p(1 - p), taken from the slope so that it keeps its digits near p = 1.
        miss = np.abs(slopes)
        return miss * (1.0 - miss)

    def saturated_log_likelihood(self, y: Array) -> Array:
        return np.zeros(len(y))

    def _smoothed_counts(self, y: Array, weights: Array | None) -> Array:
        """Count the classes, adding a little so that none is absent."""
        extra = 0.5 if weights is None else 0.5 * weights.mean()
        return np.bincount(self.classes(y), weights, max(self.n_scores, 2)) + extra


class Binomial(CrossEntropy):
    """Two classes, with the log odds as the score. `y` holds -1 and +1."""

    name, domain = "binomial", "-1 and +1"
    metrics = ("accuracy", "log_loss", "roc_auc", "precision", "recall", "f1")
    formula = staticmethod(losses.logistic)

    def is_valid(self, y: Array) -> Array:
        return np.abs(y) == 1

    def link(self, means: Array) -> Array:
        return np.log(means) - np.log1p(-means)

    def mean(self, scores: Array) -> Array:
        return sigmoid(scores)

    def mean_derivatives(self, scores: Array, along: Array) -> tuple[Array, Array]:
        p, q = sigmoid(scores)[None], sigmoid(-scores)[None]
        return p * q, p * q * (q - p) * along

    def response(self, y: Array) -> Array:
        return 1.0 * (y > 0)[None]

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        return losses.logistic(scores, y)

    def baseline(self, y: Array, weights: Array | None) -> Array:
        counts = self._smoothed_counts(y, weights)
        return np.log(counts[1:] / counts[0])

    def margins(self, scores: Array, y: Array) -> Array:
        return y * scores


class Multinomial(CrossEntropy):
    """Several classes, through softmax. `y` holds 0, 1, 2, ..."""

    name, metrics = "multinomial", ("accuracy", "log_loss", "balanced_accuracy")
    is_relative = True
    formula = staticmethod(losses.softmax)

    def __init__(self, n_classes: int) -> None:
        self.n_scores = n_classes

    def link(self, means: Array) -> Array:
        scores = np.log(np.maximum(means, 1e-300))
        return scores - scores.mean(0)

    def mean(self, scores: Array) -> Array:
        return softmax(scores, 0)

    def mean_derivatives(self, scores: Array, along: Array) -> tuple[Array, Array]:
        p = softmax(scores, 0)
        moved = p * (along - (p * along).sum(0))
        rest = np.eye(len(p))[:, :, None] - p
        return p[:, None] * rest, moved[:, None] * rest - p[:, None] * moved

    def linked(self, scores: Array) -> tuple[Array, Array]:
        """Return the log odds of each class against the rest."""
        is_own = np.eye(len(scores), dtype=bool)[:, :, None]
        rest = np.where(is_own, -np.inf, scores)
        return scores - np.logaddexp.reduce(rest, 1), is_own - softmax(rest, 1)

    def unlinked(self, values: Array) -> Array:
        return sigmoid(values)

    def response(self, y: Array) -> Array:
        return 1.0 * (y == np.arange(self.n_scores)[:, None])

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        return losses.softmax(scores, y)

    def baseline(self, y: Array, weights: Array | None) -> Array:
        return self.link(self._smoothed_counts(y, weights))

    def coupling(self, slopes: Array) -> Array:
        return slopes + (slopes < 0)

    def margins(self, scores: Array, y: Array) -> Array:
        return losses.of_class(scores, y) - scores

    def classes(self, y: Array) -> Array:
        return y


class ByFormula(Family):
    """A loss for stepwise solvers alone, which need no curvature or convexity."""

    def __init__(self, formula: losses.Formula, n_scores: int) -> None:
        self.formula, self.n_scores = formula, n_scores

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        return self.formula(scores, y.T)

    def baseline(self, y: Array, weights: Array | None) -> Array:
        return np.zeros(self.n_scores)


for _family in (Gaussian, Binomial, Poisson):
    register(_family)
