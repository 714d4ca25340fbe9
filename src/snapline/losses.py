"""Losses: formulas on scores and targets. A loss never sees X.

Scores have one row per output and one column per example, so that sums over the
classes run along whole rows. A slope is the loss's derivative in a score.
"""

from abc import ABC, abstractmethod

import numpy as np

from snapline.activations import softplus
from snapline.arrays import Array


class Loss(ABC):
    """A convex loss with `n_scores` scores for each example."""

    n_scores = 1
    # The curvature is 1 everywhere, so one Newton step is exact.
    is_quadratic = False
    # Only differences between an example's scores matter.
    is_relative = False

    @abstractmethod
    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        """Return the losses, and their slopes in the shape of `scores`."""

    @abstractmethod
    def baseline(self, y: Array, weights: Array | None) -> Array:
        """Return constant scores that fit `y` well."""

    def curvature(self, scores: Array, slopes: Array) -> Array:
        """Return the second derivative in each score."""
        return np.ones_like(scores[:1])

    def coupling(self, slopes: Array) -> Array | None:
        """Return c, if the mixed derivative in scores k and l is -c[k] * c[l]."""
        return None


class Squared(Loss):
    """Half the squared error. `y` has one column per target."""

    is_quadratic = True

    def __init__(self, n_targets: int = 1) -> None:
        self.n_scores = n_targets

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        errors = scores - y.T
        return 0.5 * errors * errors, errors

    def baseline(self, y: Array, weights: Array | None) -> Array:
        return y.sum(0) / len(y) if weights is None else weights @ y / weights.sum()


class CrossEntropy(Loss):
    """Minus the log probability of the true class."""

    def curvature(self, scores: Array, slopes: Array) -> Array:
        # p(1 - p), taken from the slope so that it keeps its digits near p = 1.
        miss = np.abs(slopes)
        return miss * (1.0 - miss)

    @abstractmethod
    def margins(self, scores: Array, y: Array) -> Array:
        """Return the true class's lead over each other class."""

    @abstractmethod
    def classes(self, y: Array) -> Array:
        """Return each example's class, counted from 0."""


class Logistic(CrossEntropy):
    """Cross-entropy for two classes. `y` holds -1 and +1."""

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        losses = softplus(-y * scores)
        # The true class has probability exp(-loss).
        return losses, y * np.expm1(-losses)

    def baseline(self, y: Array, weights: Array | None) -> Array:
        counts = _smoothed_counts(y > 0, weights, 2)
        return np.log(counts[1:] / counts[0])

    def margins(self, scores: Array, y: Array) -> Array:
        return y * scores

    def classes(self, y: Array) -> Array:
        return (y > 0).astype(np.intp)


class Softmax(CrossEntropy):
    """Cross-entropy for several classes. `y` holds 0, 1, 2, ..."""

    is_relative = True

    def __init__(self, n_classes: int) -> None:
        self.n_scores = n_classes

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        true = y, np.arange(len(y))
        odds = scores - scores.max(0)
        log_odds = odds[true]
        # The floor keeps denormal numbers, which are slow, out of the slopes.
        np.maximum(odds, np.finfo(odds.dtype).minexp / 3, out=odds)
        np.exp(odds, out=odds)
        # Summing the other classes apart keeps the digits of 1 - p near p = 1.
        own = odds[true]
        odds[true] = 0
        others = odds.sum(0)
        odds[true] = -others
        odds /= own + others
        return np.log1p(own - 1 + others) - log_odds, odds

    def baseline(self, y: Array, weights: Array | None) -> Array:
        scores = np.log(_smoothed_counts(y, weights, self.n_scores))
        return scores - scores.mean()

    def coupling(self, slopes: Array) -> Array:
        return slopes + (slopes < 0)

    def margins(self, scores: Array, y: Array) -> Array:
        return scores[y, np.arange(len(y))] - scores

    def classes(self, y: Array) -> Array:
        return y


def _smoothed_counts(classes: Array, weights: Array | None, n_classes: int) -> Array:
    """Count the classes, adding a little so that none is absent."""
    extra = 0.5 if weights is None else 0.5 * weights.mean()
    return np.bincount(classes, weights, n_classes) + extra
