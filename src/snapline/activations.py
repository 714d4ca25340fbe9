"""Functions from scores to probabilities. None of them overflows."""

import numpy as np
from numpy.typing import ArrayLike

from snapline.arrays import Array


def softplus(scores: Array) -> Array:
    """Return log(1 + exp(scores)), which is -log(sigmoid(-scores))."""
    return np.maximum(scores, 0.0) + np.log1p(np.exp(-np.abs(scores)))


def sigmoid(scores: ArrayLike) -> Array:
    """Return 1 / (1 + exp(-scores)).

    >>> sigmoid([-1000, 0, 1000])
    array([0. , 0.5, 1. ])
    """
    scores = np.asarray(scores, dtype=float)
    return np.exp(np.minimum(scores, 0.0)) / (1.0 + np.exp(-np.abs(scores)))


def softmax(scores: ArrayLike, axis: int = -1) -> Array:
    """Return exp(scores), scaled to add up to one along an axis.

    >>> softmax([1000, 1000])
    array([0.5, 0.5])
    """
    scores = np.asarray(scores, dtype=float)
    odds = np.exp(scores - scores.max(axis, keepdims=True))
    return odds / odds.sum(axis, keepdims=True)
