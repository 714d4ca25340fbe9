"""Stepwise learners, each raced for the same number of epochs.

Their answers differ, so the objective is the error rate. One within 5% of the lowest
counts as equal accuracy. On generated data scikit-learn's error is often higher than
that, and its time counts all the same.
"""

import os
from functools import partial

import numpy as np

from benchmarks.data import Dense, Words, fashion_mnist
from benchmarks.models import scikit, snapline, warm
from benchmarks.race import Row

EQUAL = 0.05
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


def _before_numba(name, **parameters):
    """Make estimators as in a process whose small fits do not yet repay the load."""

    def make():
        from snapline.compiled import Kernel

        Kernel.pays = lambda *_, **__: False
        return snapline(name, **parameters)()

    return make


def five_epochs(name, goal, data, estimator, ours=warm):
    objective = _error_rate if data.classes else _squared_error
    options = {"max_iter": 5, "tol": None, "random_state": 0}
    peers = {"scikit-learn": scikit(estimator, **options)}
    if data is fashion_mnist:
        peers["scikit-learn, 2 jobs"] = scikit(estimator, n_jobs=2, **options)
    return Row(
        name,
        goal,
        data,
        ours(estimator, **options),
        peers,
        objective,
        tolerance=EQUAL if data is fashion_mnist else np.inf,
    )


def by_default(name, data, estimator):
    """Each library stops by its own rule."""
    ours, peer = (make(estimator, random_state=0) for make in (warm, scikit))
    objective = _error_rate if data.classes else _squared_error
    return Row(name, 2, data, ours, {"scikit-learn": peer}, objective, tolerance=np.inf)


_LEARNERS = {"Perceptron": 2, "SGDClassifier": 2, "SGDRegressor": 0}
_SHAPES = {
    "1,000 x 20": partial(Dense, 1000, 20),
    "200k x 50": partial(Dense, 200_000, 50),
    "sparse 100k x 50k": partial(Words, 100_000, 50_000),
}

ROWS = [
    Row(
        "Adam, Fashion-MNIST, batch 32, 20 epochs",
        10,
        fashion_mnist,
        _ours,
        {"Keras on JAX": _keras},
        _validation_error,
        _lesson_4,
        EQUAL,
    ),
    five_epochs("Perceptron, Fashion-MNIST, 5 epochs", 4, fashion_mnist, "Perceptron"),
    five_epochs("SGDRegressor, 100 x 2, 5 epochs", 2, Dense(100, 2), "SGDRegressor"),
    *(
        five_epochs(f"{name}, before Numba", 2, data, "SGDRegressor", _before_numba)
        for name, data in [
            ("SGDRegressor, 100 x 2", Dense(100, 2)),
            ("SGDRegressor, 1,000 x 20", Dense(1000, 20)),
        ]
    ),
    by_default("Perceptron, 50k x 50, defaults", Dense(50_000, 50, 2), "Perceptron"),
    by_default("SGDRegressor, 50k x 50, defaults", Dense(50_000, 50), "SGDRegressor"),
    *(
        five_epochs(f"{estimator}, {shape}, 5 epochs", 2, make(classes), estimator)
        for shape, make in _SHAPES.items()
        for estimator, classes in _LEARNERS.items()
    ),
]
