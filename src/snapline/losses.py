"""Losses: formulas on scores and targets. A loss never sees X.

Scores have one row per output and one column per example, so that sums over the
classes run along whole rows. A slope is the loss's derivative in a score.

Each formula is a function that returns losses and slopes, in NumPy, in compiled
epochs and on a GPU alike. The classes add what the exact solvers need.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from snapline.activations import softplus
from snapline.arrays import Array, Matrix
from snapline.compiled import compiled_as
from snapline.data.device import DeviceArray

Formula = Callable[[Array, Array], tuple[Array, Array]]


def squared(scores: Array, y: Array) -> tuple[Array, Array]:
    errors = scores - y
    return 0.5 * errors * errors, errors


def logistic(scores: Array, y: Array) -> tuple[Array, Array]:
    losses = softplus(-y * scores)
    # The true class has probability exp(-loss).
    return losses, y * np.expm1(-losses)


def poisson(scores: Array, y: Array) -> tuple[Array, Array]:
    """Half the deviance of the mean exp(scores), plus y / 10,000.

    That constant keeps a close fit's loss well above its own rounding error, since
    the solvers measure their progress against it.
    """
    means = np.exp(scores.astype(np.float64))
    excess = scores - np.log(np.maximum(y, 1e-300))
    return means - y * (excess + 0.9999), means - y


def hinge(scores: Array, y: Array) -> tuple[Array, Array]:
    shortfall = 1.0 - y * scores
    return np.maximum(shortfall, 0.0), -y * (shortfall >= 0)


def perceptron(scores: Array, y: Array) -> tuple[Array, Array]:
    return np.maximum(-y * scores, 0.0), -y * (y * scores <= 0)


def multiclass_perceptron(scores: Array, y: Array) -> tuple[Array, Array]:
    classes = np.arange(len(scores))[:, None]
    slopes = 1.0 * (classes == scores.argmax(0)) - (classes == y)
    return _largest(scores) - _of_class(scores, y), slopes


def softmax(scores: Array, y: Array) -> tuple[Array, Array]:
    odds = scores - _largest(scores)
    log_odds = _of_class(odds, y)
    # The floor keeps denormal numbers, which are slow, out of the slopes.
    np.fmax(odds, np.finfo(odds.dtype).minexp / 3, odds)
    np.exp(odds, odds)
    # Summing the other classes apart keeps the digits of 1 - p near p = 1.
    own = _of_class(odds, y)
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


class Loss(ABC):
    """A convex loss with `n_scores` scores for each example."""

    n_scores = 1
    # What compiled epochs call in place of `evaluate`. It takes `y` transposed.
    formula: Formula
    # The curvature is 1 everywhere, so one Newton step is exact.
    is_quadratic = False
    # Only differences between an example's scores matter.
    is_relative = False
    # The loss grows exponentially, so a poor start can overflow.
    is_steep = False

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
    formula = staticmethod(squared)

    def __init__(self, n_targets: int = 1) -> None:
        self.n_scores = n_targets

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        return squared(scores, y.T)

    def baseline(self, y: Array, weights: Array | None) -> Array:
        return y.sum(0) / len(y) if weights is None else weights @ y / weights.sum()


class Separable(Loss):
    """A loss that some rows lower for ever, so that an optimum may not exist.

    No row's loss rises along a ray on which no margin is negative.
    """

    # The classes whose loss rises whichever way their scores run off.
    pinned: tuple[int, ...] = ()

    @abstractmethod
    def margins(self, scores: Array, y: Array) -> Array:
        """Return rows of margins, which are linear in the scores."""

    @abstractmethod
    def classes(self, y: Array) -> Array:
        """Return each example's class, counted from 0."""


class Poisson(Separable):
    """The loss of counts, whose log mean is the score. `y` holds 0 or more."""

    is_steep = True
    pinned = (1,)
    formula = staticmethod(poisson)

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        return poisson(scores, y)

    def baseline(self, y: Array, weights: Array | None) -> Array:
        mean = y.sum() / len(y) if weights is None else weights @ y / weights.sum()
        return np.log([mean or 0.5 / len(y)])  # a sample may have only zeros

    def curvature(self, scores: Array, slopes: Array) -> Array:
        return np.exp(scores)

    def margins(self, scores: Array, y: Array) -> Array:
        return np.concatenate([-scores, scores * (y > 0)])

    def classes(self, y: Array) -> Array:
        return (y > 0).astype(np.intp)


class CrossEntropy(Separable):
    """Minus the log probability of the true class, whose leads are the margins."""

    def curvature(self, scores: Array, slopes: Array) -> Array:
        # p(1 - p), taken from the slope so that it keeps its digits near p = 1.
        miss = np.abs(slopes)
        return miss * (1.0 - miss)


class Logistic(CrossEntropy):
    """Cross-entropy for two classes. `y` holds -1 and +1."""

    formula = staticmethod(logistic)

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        return logistic(scores, y)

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
    formula = staticmethod(softmax)

    def __init__(self, n_classes: int) -> None:
        self.n_scores = n_classes

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        return softmax(scores, y)

    def baseline(self, y: Array, weights: Array | None) -> Array:
        scores = np.log(_smoothed_counts(y, weights, self.n_scores))
        return scores - scores.mean()

    def coupling(self, slopes: Array) -> Array:
        return slopes + (slopes < 0)

    def margins(self, scores: Array, y: Array) -> Array:
        return _of_class(scores, y) - scores

    def classes(self, y: Array) -> Array:
        return y


class ByFormula(Loss):
    """A loss for stepwise solvers alone, which need no curvature or convexity."""

    def __init__(self, formula: Formula, n_scores: int) -> None:
        self.formula, self.n_scores = formula, n_scores

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        return self.formula(scores, y.T)

    def baseline(self, y: Array, weights: Array | None) -> Array:
        return np.zeros(self.n_scores)


def _smoothed_counts(classes: Array, weights: Array | None, n_classes: int) -> Array:
    """Count the classes, adding a little so that none is absent."""
    extra = 0.5 if weights is None else 0.5 * weights.mean()
    return np.bincount(classes, weights, n_classes) + extra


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
def _of_class(values: Matrix, y: Array) -> Array:
    if type(values) is DeviceArray:
        return values.pick(y)
    return values.take(_flat_places(y))


@compiled_as(_set_class_by_loop)
def _set_class(values: Matrix, y: Array, chosen: Array) -> None:
    if type(values) is DeviceArray:
        values.place(y, chosen)
    else:
        values.put(_flat_places(y), chosen)


def _flat_places(y: Array) -> Array:
    """Return where each example's class lies: one index is twice as fast as two."""
    return np.multiply(y, len(y), dtype=np.intp) + np.arange(len(y))
