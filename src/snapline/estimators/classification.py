"""From a linear model's scores to labels and probabilities."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from snapline.activations import sigmoid, softmax, softplus
from snapline.arrays import Array
from snapline.estimators.base import LinearModel


class LinearClassifier(ClassifierMixin, LinearModel):
    """A linear model with one score for two classes, or one for each of more."""

    classes_: Array

    def decision_function(self, X: ArrayLike) -> Array:
        """Return the scores: for two classes, those of `classes_[1]`."""
        return self._map_scores(X, lambda s: s[0] if len(s) == 1 else s.T)

    def predict(self, X: ArrayLike) -> Array:
        """Return each row's class. A score of exactly zero is `classes_[1]`."""
        return self._map_scores(X, self._as_labels)

    def _as_labels(self, scores: Array) -> Array:
        return self.classes_.take(
            scores[0] >= 0 if len(scores) == 1 else scores.argmax(0)
        )


class ProbabilisticClassifier(LinearClassifier):
    """A linear classifier whose scores are log odds."""

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return each class's probability, in the order of `classes_`."""
        return self._map_scores(X, _probabilities)

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """Return log probabilities, which stay finite far from the boundary."""
        return self._map_scores(X, _log_probabilities)


_BOTH_CLASSES = np.array([[-1.0], [1.0]])


def _probabilities(scores: Array) -> Array:
    return (
        sigmoid(_BOTH_CLASSES * scores) if len(scores) == 1 else softmax(scores, 0)
    ).T


def _log_probabilities(scores: Array) -> Array:
    if len(scores) == 1:
        return -softplus(-_BOTH_CLASSES * scores).T
    shifted = scores - scores.max(0)
    top = shifted == 0
    # Leaving the largest term out of the sum keeps the digits of a value near 0.
    others = np.exp(shifted).sum(0, where=~top) + (top.sum(0) - 1)
    return (shifted - np.log1p(others)).T
