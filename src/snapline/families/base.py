"""What every family declares, and what the rest of the code may ask of one."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np

from snapline import losses
from snapline.arrays import Array


class Ancillary(NamedTuple):
    """The loss as a function of the ancillary parameters, with a row for each."""

    losses: Array  # with the terms that `evaluate` leaves out as constant
    slopes: Array
    mixed: Array  # the second derivatives in each parameter and the score
    hessian: Array  # summed over the examples, with their weights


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
    # The loss has a curvature. Without one, a fit is a linear programme.
    is_smooth = True
    # The scores are in the target's units, and so is `unit`: a change of score that
    # can change a row's curvature, which is itself about 1 / unit.
    has_units = False
    unit = 1.0
    # The loss is quadratic on each side of a row's `knots`, where its curvature jumps.
    is_piecewise = False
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
    # The distribution has parameters of its own, which a fit estimates with the
    # coefficients. `ancillary` holds their values, in coordinates of about unit size.
    has_ancillary = False
    ancillary: Array = np.empty(0)
    # They are thresholds, which move the means and stand in for the intercept.
    # Otherwise they are scales, which are positive and leave the means alone.
    has_thresholds = False
    # The constructor's arguments, which `snapline.fit` takes under the same names.
    options: tuple[str, ...] = ()
    # What to suspect when a fit stalls, if not the columns.
    on_stall = ""

    @property
    def has_dispersion(self) -> bool:
        """Whether the variance has a factor that is estimated from the residuals."""
        raise self._lacks("`has_dispersion`")

    @property
    def title(self) -> str:
        """The name as it stands in a sentence."""
        return type(self).__name__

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

    def knots(self, y: Array) -> Array:
        """Return the score at which each row's curvature jumps."""
        raise self._lacks("knots")

    def coupling(self, slopes: Array) -> Array | None:
        """Return c, if the mixed derivative in scores k and l is -c[k] * c[l]."""
        return None

    def information(self, scores: Array, y: Array, slopes: Array) -> Array:
        """Return the curvature that is expected at these scores."""
        if not self.is_canonical:
            raise self._lacks("Fisher information")
        return self.curvature(scores, y, slopes)

    def saturated_log_likelihood(self, y: Array) -> Array | None:
        """Return each row's log likelihood at a perfect fit, if that is known.

        Where there is a dispersion, `from_dispersion` has the part that depends on it.
        """
        return None

    def from_dispersion(self, dispersion: float) -> float:
        return np.nan

    def on_dispersion(self, dispersion: float, freedom: float, is_robust: bool) -> str:
        """Return a caution if the rows vary more than the family allows."""
        return ""

    def baseline(self, y: Array, weights: Array | None) -> Array:
        """Return finite constant scores that fit a sample of y well."""
        return self.link(np.average(self.response(y), 1, weights))

    def sized_for(self, y: Array) -> Self:
        """Return the family with a `unit` that suits this sample of the targets."""
        return self

    @property
    def n_ancillary(self) -> int:
        """Count them, with any that lies on its boundary."""
        return self.has_ancillary and len(self.reported(0)[0]) - self.has_thresholds

    def at(self, ancillary: Array) -> Self:
        """Return the family with other ancillary parameters.

        One that has reached the boundary of its range drops out of `ancillary`.
        """
        raise self._lacks("ancillary parameters")

    def guessed(self, mean: Callable[[Callable[[Array, Array], Array]], Array]) -> Self:
        """Return the family at a first estimate of them, or itself if it has one.

        `mean(f)` averages `f(scores, y)` over the examples, for a fit of this family.
        """
        return self

    def in_ancillary(self, scores: Array, y: Array, weights: Array) -> Ancillary:
        raise self._lacks("ancillary parameters")

    def reported(self, intercept: float) -> tuple[Array, Array]:
        """Return them as users know them, with gradients in the intercept and them."""
        raise self._lacks("ancillary parameters")

    def limit_along(self, change: Array) -> Self | None:
        """Return the family at the end of the range that this change heads for.

        A fit of it converges only if that is the joint optimum.
        """
        return None

    def ancillary_names(self, labels: Sequence[object]) -> list[str]:
        """Name what `reported` returns, given those of any classes."""
        return []

    def on_ancillary(self) -> str:
        """Return a remark if one lies on the boundary of its range."""
        return ""

    def safe_share(self, change: Array) -> float:
        """Return how much of a change in the ancillary parameters may be tried."""
        return min(2 / (np.abs(change).max() + 1e-300), 1)

    def _lacks(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"The family {type(self).__name__} has no {what}.")


class Separable(Family):
    """A family whose loss some rows lower for ever, so that an optimum may not exist.

    No row's loss rises along a ray on which no margin is negative.
    """

    # The classes whose loss rises whichever way their scores run off.
    pinned: tuple[int, ...] = ()
    n_classes = 2

    def margins(self, scores: Array, y: Array) -> Array:
        """Return rows of margins, which are linear in the scores."""
        raise self._lacks("margins")

    def moving_from(self, earlier: Family) -> Self | None:
        """Return a family whose margins count this move of the ancillary parameters."""
        return None

    def classes(self, y: Array) -> Array:
        """Return each example's class, counted from 0."""
        return (y > 0).astype(np.intp)


class LogLinear(Separable):
    """A family whose score is the log of the mean. Zeros can be set apart."""

    is_steep, pinned = True, (1,)

    def link(self, means: Array) -> Array:
        return np.log(means)

    def mean(self, scores: Array) -> Array:
        return np.exp(scores)

    def mean_derivatives(self, scores: Array, along: Array) -> tuple[Array, Array]:
        means = np.exp(scores)[None]
        return means, means * along

    def baseline(self, y: Array, weights: Array | None) -> Array:
        mean = y.sum() / len(y) if weights is None else weights @ y / weights.sum()
        return np.log([mean if mean > 0 else 0.5 / len(y)])  # a sample may be all zeros

    def margins(self, scores: Array, y: Array) -> Array:
        return np.concatenate([-scores, scores * (y > 0)])


class ByFormula(Family):
    """A loss for stepwise solvers alone, which need no curvature or convexity."""

    def __init__(self, formula: losses.Formula, n_scores: int) -> None:
        self.formula, self.n_scores = formula, n_scores

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        return self.formula(scores, y.T)

    def baseline(self, y: Array, weights: Array | None) -> Array:
        return np.zeros(self.n_scores)
