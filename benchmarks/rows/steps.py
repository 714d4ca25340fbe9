"""Stepwise learners, each raced for the same number of epochs.

Their answers differ, so the objective is the error. snapline's must be within 5% of
the lowest. A peer's time counts even where its error is higher.
"""

import os
from functools import partial

import numpy as np

from benchmarks.data import Dense, Words, fashion_mnist
from benchmarks.models import scikit, snapline
from benchmarks.race import Row

_row = partial(Row, tolerance=0.05, counts_every_peer=True)
TRAINING_SHARE = 5 / 6  # lesson 4 trains on 50,000 pictures and validates on 10,000


def _ours():
    from snapline import layers

    return layers.Sequential([layers.Input((784,)), layers.Dense(10, "softmax")])


def _keras():
    os.environ["KERAS_BACKEND"] = "jax"
    from keras import Sequential, layers

    return Sequential([layers.Input((784,)), layers.Dense(10, "softmax")])


def _lesson_4(model, X, y):
    cut, one_hot = round(len(y) * TRAINING_SHARE), np.eye(10, dtype=np.float32)[y]
    model.compile("adam", "categorical_crossentropy", metrics=["accuracy"])
    held = X[cut:], one_hot[cut:]
    return partial(
        model.fit, X[:cut], one_hot[:cut], epochs=20, validation_data=held, verbose=0
    )


def _validation_error(history, X, y):
    return 1 - np.mean(history.history["val_accuracy"][-5:])


def _error_rate(model, X, y):
    return np.mean(model.predict(X) != y)


def _squared_error(model, X, y):
    return np.mean((model.predict(X) - y) ** 2)


def five_epochs(name, goal, data, estimator):
    objective = _error_rate if data.classes else _squared_error
    options = {"max_iter": 5, "tol": None, "random_state": 0}
    peers = {"scikit-learn": scikit(estimator, **options)}
    if data.classes > 2:
        peers["scikit-learn, 2 jobs"] = scikit(estimator, n_jobs=2, **options)
    return _row(name, goal, data, snapline(estimator, **options), peers, objective)


ROWS = [
    _row(
        "Adam, Fashion-MNIST, batch 32, 20 epochs",
        10,
        fashion_mnist,
        _ours,
        {"Keras on JAX": _keras},
        _validation_error,
        _lesson_4,
    ),
    five_epochs("Perceptron, Fashion-MNIST", 5, fashion_mnist, "Perceptron"),
    five_epochs("SGDClassifier, 200k x 50", 2, Dense(200_000, 50, 2), "SGDClassifier"),
    five_epochs(
        "SGDRegressor, sparse 100k x 50k", 2, Words(100_000, 50_000), "SGDRegressor"
    ),
]
