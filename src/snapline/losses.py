"""Losses: formulas on scores and targets. A loss never sees X.

Scores have one row per output and one column per example, so that sums over the
classes run along whole rows. A slope is the loss's derivative in a score.

Each formula is a function that returns losses and slopes, in NumPy, in compiled
epochs and on a GPU alike. `families` adds what exact fits need.
"""

from collections.abc import Callable

import numpy as np

from snapline.activations import softplus
from snapline.arrays import Array, Matrix
from snapline.compiled import compiled_as

Formula = Callable[[Array, Array], tuple[Array, Array]]


def squared(scores: Array, y: Array) -> tuple[Array, Array]:
    errors = scores - y
    return 0.5 * errors * errors, errors


def logistic(scores: Array, y: Array) -> tuple[Array, Array]:
    losses = softplus(-y * scores)
    # The true class has probability exp(-loss).
    return losses, y * np.expm1(-losses)


def poisson(scores: Array, y: Array) -> tuple[Array, Array]:
    """Half the deviance of the mean exp(scores), in a form that keeps its digits."""
    scores = scores.astype(np.float64)
    means, is_positive = np.exp(scores), y > 0
    excess = (scores - np.log(np.maximum(y, 1e-300))) * is_positive
    return y * (np.expm1(excess) - excess) + means * ~is_positive, means - y


def hinge(scores: Array, y: Array) -> tuple[Array, Array]:
    shortfall = 1.0 - y * scores
    return np.maximum(shortfall, 0.0), -y * (shortfall >= 0)


def perceptron(scores: Array, y: Array) -> tuple[Array, Array]:
    return np.maximum(-y * scores, 0.0), -y * (y * scores <= 0)


def multiclass_perceptron(scores: Array, y: Array) -> tuple[Array, Array]:
    classes = np.arange(len(scores))[:, None]
    slopes = 1.0 * (classes == scores.argmax(0)) - (classes == y)
    return _largest(scores) - of_class(scores, y), slopes


def softmax(scores: Array, y: Array) -> tuple[Array, Array]:
    odds = scores - _largest(scores)
    log_odds = of_class(odds, y)
    # The floor keeps denormal numbers, which are slow, out of the slopes.
    np.fmax(odds, np.finfo(odds.dtype).minexp / 3, odds)
    np.exp(odds, odds)
    # Summing the other classes apart keeps the digits of 1 - p near p = 1.
    own = of_class(odds, y)
    _set_class(odds, y, 0 * own)
    others = _total(odds)
    _set_class(odds, y, -others)
    odds /= own + others
    return np.log1p(own - 1 + others) - log_odds, odds


# Losses on a layer's outputs, by the chain rule. The squared ones are not convex.


def logistic_tanh(scores: Array, y: Array) -> tuple[Array, Array]:
    """Cross-entropy of the probability (1 + tanh(scores)) / 2."""
    losses, slopes = logistic(2 * scores, y)
    return losses, 2 * slopes


def squared_sigmoid(scores: Array, y: Array) -> tuple[Array, Array]:
    outputs = np.exp(-softplus(-scores))
    losses, errors = squared(outputs, y)
    return losses, errors * outputs * (1 - outputs)


def squared_tanh(scores: Array, y: Array) -> tuple[Array, Array]:
    outputs = np.tanh(scores)
    losses, errors = squared(outputs, y)
    return losses, errors * (1 - outputs * outputs)


def squared_softmax(scores: Array, y: Array) -> tuple[Array, Array]:
    odds = np.exp(scores - _largest(scores))
    outputs = odds / _total(odds)
    losses, errors = squared(outputs, y)
    return losses, outputs * (errors - _total(errors * outputs))


# What softmax needs of NumPy and Numba lacks, or takes long to compile.


def _largest_by_loop(values: Array) -> Array:
    largest = np.empty(values.shape[1], values.dtype)
    for k in range(len(values)):
        for i in range(len(largest)):
            largest[i] = max(largest[i], values[k, i]) if k else values[k, i]
    return largest


def _total_by_loop(values: Array) -> Array:
    total = np.empty(values.shape[1], values.dtype)
    for k in range(len(values)):
        for i in range(len(total)):
            total[i] = total[i] + values[k, i] if k else values[k, i]
    return total


def _of_class_by_loop(values: Array, y: Array) -> Array:
    chosen = np.empty(len(y), values.dtype)
    for i in range(len(y)):
        chosen[i] = values[y[i], i]
    return chosen


def _set_class_by_loop(values: Array, y: Array, chosen: Array) -> None:
    for i in range(len(y)):
        values[y[i], i] = chosen[i]


@compiled_as(_largest_by_loop)
def _largest(values: Array) -> Array:
    return values.max(0)


@compiled_as(_total_by_loop)
def _total(values: Array) -> Array:
    return values.sum(0)


@compiled_as(_of_class_by_loop)
def of_class(values: Matrix, y: Array) -> Array:
    if not isinstance(values, np.ndarray):  # it lies on a device
        return values.pick(y)
    return values.take(_flat_places(y))


@compiled_as(_set_class_by_loop)
def _set_class(values: Matrix, y: Array, chosen: Array) -> None:
    if not isinstance(values, np.ndarray):  # it lies on a device
        values.place(y, chosen)
    else:
        values.put(_flat_places(y), chosen)


def _flat_places(y: Array) -> Array:
    """Return where each example's class lies: one index is twice as fast as two."""
    return np.multiply(y, len(y), dtype=np.intp) + np.arange(len(y))
