"""Functions from scores to probabilities. None of them overflows."""

from typing import Any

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
    scores = _as_floats(scores)
    return np.exp(np.minimum(scores, 0.0)) / (1.0 + np.exp(-np.abs(scores)))


def tanh(scores: ArrayLike) -> Array:
    """Return the hyperbolic tangent, which runs from -1 to 1.

    >>> tanh([-1000, 0, 1000])
    array([-1.,  0.,  1.])
    """
    return np.tanh(np.asarray(scores, dtype=float))


def tanh_probability(scores: ArrayLike) -> Array:
    """Return (1 + tanh(scores)) / 2, which is sigmoid(2 * scores).

    >>> tanh_probability([-1000, 0, 1000])
    array([0. , 0.5, 1. ])
    """
    return sigmoid(2 * np.asarray(scores, dtype=float).clip(-1e3, 1e3))


def step(scores: ArrayLike, threshold: float = 0.0) -> Array:
    """Return 1 where a score is at or above the threshold, and 0 below it.

    >>> step([-2, 0, 2])
    array([0, 1, 1])
    """
    scores = np.asarray(scores, dtype=float)
    if np.isnan(scores).any():
        raise ValueError("A score is NaN, which lies on neither side of the threshold.")
    return (scores >= threshold).astype(int)


def softmax(scores: ArrayLike, axis: int = -1) -> Array:
    """Return exp(scores), scaled to add up to one along an axis.

    Infinite scores share all of the probability.

    >>> softmax([1000, 1000])
    array([0.5, 0.5])
    """
    scores = _as_floats(scores)
    top = scores.max(axis, keepdims=True)
    # A difference of -inf has the right odds, 0.
    with np.errstate(over="ignore", invalid="ignore"):
        odds = np.exp(scores - top)
    if np.isinf(top).any():
        odds = np.where(scores == top, 1.0, odds)
    return odds / odds.sum(axis, keepdims=True)


def _as_floats(scores: Any) -> Array:
    """Convert to float64, leaving scores that are on a device there."""
    if hasattr(type(scores), "is_on_device"):
        return scores.astype(float, copy=False)
    return np.asarray(scores, dtype=float)
