"""Mean losses of predictions, by the formulas that the solvers minimise."""

import numpy as np
from numpy.typing import ArrayLike

from snapline import losses
from snapline.arrays import Array


def mean_squared_error(y: ArrayLike, predictions: ArrayLike) -> float:
    """Return the mean of (y - predictions)**2.

    >>> mean_squared_error([1, 2], [[1], [4]])
    2.0
    """
    y, predictions = _paired(y, predictions)
    return 2 * float(losses.squared(predictions, y)[0].mean())


def binary_cross_entropy(
    y: ArrayLike, probabilities: ArrayLike, *, from_logits: bool = False
) -> float:
    """Return the mean of -log(probability of the true class).

    `y` holds 0 and 1, -1 and +1, or booleans. `probabilities` are those of the positive
    class or, with `from_logits`, the scores before the sigmoid.

    >>> round(binary_cross_entropy([0, 1], [0.5, 0.5]), 4)
    0.6931
    >>> binary_cross_entropy([-1], [1000], from_logits=True)
    1000.0
    """
    y, scores = _paired(y, probabilities)
    if not from_logits:
        scores = _logarithm(scores) - _logarithm(1 - scores)
    return float(losses.logistic(scores, as_signs(y))[0].mean())


def categorical_cross_entropy(
    y: ArrayLike, probabilities: ArrayLike, *, from_logits: bool = False
) -> float:
    """Return the mean of -log(probability of the true class).

    `y` is one-hot, or holds classes counted from 0. `probabilities` has a column for
    each class; with `from_logits` it holds the scores before softmax.

    >>> round(categorical_cross_entropy([[0, 0, 1]], [[0.25, 0.25, 0.5]]), 4)
    0.6931
    """
    scores = np.atleast_2d(_finite(probabilities, "The predictions"))
    y, n_classes = _finite(y, "y"), scores.shape[1]
    if n_classes > 1 and y.size == scores.size:
        classes = from_one_hot(y.reshape(scores.shape) if y.ndim == 1 else y, n_classes)
    else:
        classes = as_positions(y.ravel(), n_classes)
    if scores.ndim > 2 or len(classes) != len(scores):
        raise ValueError(_mismatch(y, scores))
    if not from_logits:
        totals, scores = scores.sum(1), _logarithm(scores)
        if abs(totals[row := abs(totals - 1).argmax()] - 1) > 0.01:
            raise ValueError(
                f"The probabilities in row {row} add up to {totals[row]:g}, not 1. "
                "For scores, pass from_logits=True."
            )
    return float(losses.softmax(scores.T, classes)[0].mean())


def as_signs(y: Array) -> Array:
    """Return labels for two classes as -1 and +1."""
    if not (np.isin(y, (0, 1)).all() or np.isin(y, (-1, 1)).all()):
        raise ValueError(
            "Binary cross-entropy expects the labels 0 and 1, -1 and +1, or booleans, "
            f"but y holds {_listed(y)}."
        )
    return np.where(y > 0, 1.0, -1.0)


def as_positions(y: Array, n_classes: int) -> Array:
    """Return classes that are counted from 0 as integers."""
    if not np.isin(y, np.arange(n_classes)).all():
        hint = " Subtract 1 from labels that start at 1." if y.min() == 1 else ""
        raise ValueError(
            f"With {n_classes} classes the labels are expected to run from 0 to "
            f"{n_classes - 1}, but y holds {_listed(y)}.{hint}"
        )
    return y.astype(np.intp)


def from_one_hot(y: Array, n_classes: int) -> Array:
    """Return the position of the 1 in each row."""
    if y.shape[1:] != (n_classes,):
        raise ValueError(
            f"One-hot labels with {n_classes} columns were expected, but y has shape "
            f"{y.shape}."
        )
    if not (valid := ((y == 1).sum(1) == 1) & ((y != 0).sum(1) == 1)).all():
        raise ValueError(
            "One-hot labels were expected, with one 1 in each row and 0 elsewhere, but "
            f"row {valid.argmin()} of y holds {_listed(y[valid.argmin()])}."
        )
    return y.argmax(1)


def _logarithm(probabilities: Array) -> Array:
    """Return logarithms, taking a probability of zero as the smallest float."""
    if (outside := (probabilities < 0) | (probabilities > 1)).any():
        raise ValueError(
            "Probabilities lie between 0 and 1, but one is "
            f"{probabilities[outside][0]:g}. For scores, pass from_logits=True."
        )
    return np.log(np.maximum(probabilities, np.finfo(float).tiny))


def _paired(y: ArrayLike, predictions: ArrayLike) -> tuple[Array, Array]:
    """Give both one shape, so that a column against a row does not broadcast."""
    truth, guess = _finite(y, "y"), _finite(predictions, "The predictions")
    if truth.squeeze().shape != guess.squeeze().shape:
        raise ValueError(_mismatch(truth, guess))
    return truth.ravel(), guess.ravel()


def _finite(values: ArrayLike, name: str) -> Array:
    numbers = np.asarray(values, dtype=float)
    if not (numbers.size and np.isfinite(numbers).all()):
        raise ValueError(
            f"{name} must hold at least one number, and no NaN or infinity."
        )
    return numbers


def _mismatch(y: Array, predictions: Array) -> str:
    return f"y has shape {y.shape}, but the predictions have {predictions.shape}."


def _listed(values: Array) -> str:
    distinct = [f"{value:g}" for value in np.unique(values)]
    return ", ".join(
        distinct if len(distinct) < 7 else [*distinct[:3], "...", distinct[-1]]
    )
