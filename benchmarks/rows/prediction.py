"""Prediction by models that were fitted beforehand, on many rows and on one."""

from functools import partial

import numpy as np

from benchmarks.data import Dense
from benchmarks.models import intelex, scikit, snapline
from benchmarks.race import Row

TRAINING_ROWS = 2000


def _calling(method, rows, model, X, y):
    model.fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS])
    return partial(getattr(model, method), X[:rows])


def _squared_error(predictions, X, y):
    return np.mean((predictions - y[: len(predictions)]) ** 2)


def _log_loss(probabilities, X, y):
    rows = np.arange(len(probabilities))
    return -np.mean(np.log(probabilities[rows, y[rows]]))


def predicting(name, data, rows=None):
    model, method, objective, exact = "Ridge", "predict", _squared_error, {}
    if data.classes:
        model, method, objective = "LogisticRegression", "predict_proba", _log_loss
        exact = {"solver": "newton-cg", "tol": 1e-10}
    peers = {"scikit-learn": scikit(model, **exact), "intelex": intelex(model, **exact)}
    task = partial(_calling, method, rows)
    return Row(name, 2, data, snapline(model), peers, objective, task)


ROWS = [
    predicting("Predict values, 1M x 100", Dense(1_000_000, 100)),
    predicting("Predict 10 probabilities, 500k x 100", Dense(500_000, 100, classes=10)),
]
