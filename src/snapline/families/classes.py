"""Classes that have no order."""

import numpy as np

from snapline import losses
from snapline.activations import sigmoid, softmax
from snapline.arrays import Array
from snapline.families.base import Separable


class CrossEntropy(Separable):
    """Minus the log probability of the true class, whose leads are the margins."""

    ratio = "odds ratio"
    is_canonical = may_stop_at_gap = True
    has_dispersion = False

    def curvature(self, scores: Array, y: Array, slopes: Array) -> Array:
        # p(1 - p), taken from the slope so that it keeps its digits near p = 1.
        miss = np.abs(slopes)
        return miss * (1.0 - miss)

    def encode(self, classes: Array) -> Array:
        """Return y for classes that are counted from 0. It undoes `classes`."""
        return classes

    def probabilities(self, scores: Array) -> Array:
        """Return a row for each class."""
        return self.mean(np.vstack([-scores, scores]) if len(scores) == 1 else scores)

    def saturated_log_likelihood(self, y: Array) -> Array:
        return np.zeros(len(y))

    def _smoothed_counts(self, y: Array, weights: Array | None) -> Array:
        """Count the classes, adding a little so that none is absent."""
        extra = 0.5 if weights is None else 0.5 * weights.mean()
        return np.bincount(self.classes(y), weights, self.n_classes) + extra


class Binomial(CrossEntropy):
    """Two classes, with the log odds as the score. `y` holds -1 and +1."""

    name, domain = "binomial", "-1 and +1"
    metrics = ("accuracy", "log_loss", "roc_auc", "precision", "recall", "f1")
    formula = staticmethod(losses.logistic)

    def is_valid(self, y: Array) -> Array:
        return np.abs(y) == 1

    def encode(self, classes: Array) -> Array:
        return 2.0 * classes - 1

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
        self.n_scores = self.n_classes = n_classes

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
