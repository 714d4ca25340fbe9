"""What a dense layer's activation and a Keras loss come to, together."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from snapline import losses, measures
from snapline.arrays import Array, Matrix
from snapline.estimators.arguments import targets
from snapline.estimators.logistic import LogisticRegression
from snapline.estimators.regression import LinearRegression
from snapline.families import ByFormula, Family
from snapline.layers.parts import ACTIVATIONS, Dense
from snapline.objective import Parameters
from snapline.solvers.stepwise.history import Metric, accuracy

_BINARY, _SPARSE = "binary_crossentropy", "sparse_categorical_crossentropy"
_FORMULAS: dict[str, dict[str, losses.Formula]] = {
    "mse": {
        "linear": losses.squared,
        "sigmoid": losses.squared_sigmoid,
        "tanh": losses.squared_tanh,
        "softmax": losses.squared_softmax,
    },
    _BINARY: {"sigmoid": losses.logistic, "tanh": losses.logistic_tanh},
    "categorical_crossentropy": {"softmax": losses.softmax},
    _SPARSE: {"softmax": losses.softmax},
}
_SHORT_NAMES = {
    "mean_squared_error": "mse",
    "mean_absolute_error": "mae",
    "acc": "accuracy",
    "categorical_accuracy": "accuracy",
    "sparse_categorical_accuracy": "accuracy",
}


class Task:
    """The loss and metrics of a compiled model, and the targets that suit them."""

    def __init__(self, dense: Dense, loss: Any, metrics: Sequence[str]) -> None:
        self.dense, self.name = dense, _short_name(loss, "loss", _FORMULAS)
        formulas, units = _FORMULAS[self.name], dense.units
        if dense.activation not in formulas:
            raise ValueError(
                f"{loss} expects the activation {' or '.join(map(repr, formulas))}, "
                f"not {dense.activation!r}."
            )
        self.loss: Family = ByFormula(formulas[dense.activation], units)
        # Keras takes the mean over the outputs, and the whole squared error.
        self.scale = {"mse": 2 / units, _BINARY: 1 / units}.get(self.name, 1.0)
        middle = 0.5 * (dense.activation == "linear")
        known: dict[str, Metric] = {
            "accuracy": partial(accuracy, cutoff=middle),
            "binary_accuracy": self._binary_accuracy,
            "mse": self._squared_error,
            "mae": self._absolute_error,
        }
        self.metrics = {m: known[_short_name(m, "metric", known)] for m in metrics}

    def encode(self, y: Any, n_rows: int) -> Array:
        """Return targets as the loss takes them, or say what it expects."""
        y, units = targets.as_targets(y, n_rows).reshape(n_rows, -1), self.dense.units
        if self.name == _SPARSE:
            if y.shape[1] > 1:
                raise ValueError(
                    f"{_SPARSE} expects one class number for each row, but y has shape "
                    f"{y.shape}. For one-hot labels, use categorical_crossentropy."
                )
            return measures.as_positions(y[:, 0], units)
        if y.shape[1] != units:
            hint = f" For class numbers, use {_SPARSE} or to_categorical(y)."
            raise ValueError(
                f"{self.name} on Dense({units}) expects y of shape {n_rows, units}, "
                f"not {y.shape}.{hint * (self.dense.activation == 'softmax')}"
            )
        if self.name == "mse":
            return y
        if self.name == _BINARY:
            return measures.as_signs(y)
        return measures.from_one_hot(y, units)

    def weights(self, y: Array, class_weight: Any, sample_weight: Any) -> Array | None:
        weights = targets.as_weights(sample_weight, len(y))
        if class_weight is None:
            return weights
        classes = np.arange(max(self.dense.units, 2))
        if y.ndim == 2:
            y = y.argmax(1) if y.shape[1] > 1 else (measures.as_signs(y[:, 0]) > 0) * 1
        weights = targets.with_class_weight(class_weight, classes, y, weights)
        return targets.as_weights(weights, len(y))

    def require_convex(self) -> None:
        if self.name == "mse" and self.dense.activation != "linear":
            raise ValueError(
                f"mse after {self.dense.activation} is not convex, so 'exact' "
                "could miss the optimum. Use a cross-entropy, or optimizer='adam'."
            )

    def optimum(self, X: Matrix, y: Array, weights: Array | None) -> Parameters:
        """Return the least squares weights or, for a cross-entropy, those at C=1."""
        has_bias, units = self.dense.use_bias, self.dense.units
        if self.name == "mse":
            line = LinearRegression(fit_intercept=has_bias).fit(X, y, weights)
            return Parameters(line.coef_, np.full(units, line.intercept_))
        if y.ndim == 1 and not (totals := np.bincount(y, weights, units)).all():
            raise ValueError(
                f"Class {totals.argmin()} has no rows, so its bias has no optimum. Use "
                "fewer units, or optimizer='adam'."
            )
        fits = [
            LogisticRegression(C=1.0, fit_intercept=has_bias).fit(X, labels, weights)
            for labels in np.atleast_2d(y.T)
        ]
        both = np.vstack([np.c_[fit.coef_, fit.intercept_] for fit in fits])
        if len(both) < units:  # two softmax units share the one score
            both = both * [[-0.5], [0.5]]
        both /= 2 if self.dense.activation == "tanh" else 1
        return Parameters(both[:, :-1], both[:, -1])

    def _errors(self, scores: Array, y: Array) -> Array:
        """Return outputs minus targets, with a row for each unit."""
        truth = y.T if y.ndim == 2 else y == np.arange(len(scores))[:, None]
        if self.name == _BINARY and self.dense.activation == "sigmoid":
            truth = truth > 0
        return ACTIVATIONS[self.dense.activation](scores) - truth

    def _squared_error(self, scores: Array, y: Array) -> Array:
        return np.square(self._errors(scores, y)).mean(0)

    def _absolute_error(self, scores: Array, y: Array) -> Array:
        return np.abs(self._errors(scores, y)).mean(0)

    def _binary_accuracy(self, scores: Array, y: Array) -> Array:
        reach = 1.0 if self.dense.activation == "tanh" else 0.5
        return (np.abs(self._errors(scores, y)) < reach).mean(0)


def _short_name(name: Any, kind: str, known: dict[str, Any]) -> str:
    short = (
        _SHORT_NAMES.get(name.lower(), name.lower()) if isinstance(name, str) else ""
    )
    if short not in known:
        raise ValueError(
            f"The {kind} must be one of {', '.join(map(repr, known))}, not {name!r}."
        )
    return short
