"""Logistic and softmax regression with too few rows to sample, and some width."""

import numpy as np

from benchmarks.data import Dense, Words
from benchmarks.models import logistic
from benchmarks.rows.selection import logistic_cv

ROWS = [
    logistic("Logistic, 1,000 x 50", 2, Dense(1000, 50, 2, correlation=0.5)),
    logistic("Logistic, 5,000 x 300, independent", 2, Dense(5000, 300, 2)),
    logistic(
        "Logistic, 3,000 x 400, float32",
        2,
        Dense(3000, 400, 2, correlation=0.5, dtype=np.float32),
    ),
    logistic("Logistic, sparse 1,000 x 500", 2, Words(1000, 500, 2)),
    logistic(
        "Softmax, 2,000 x 100, 10 classes", 2, Dense(2000, 100, 10, correlation=0.5)
    ),
    logistic(
        "Softmax, 5,000 x 30, 50 classes", 2, Dense(5000, 30, 50, correlation=0.5)
    ),
    logistic_cv(
        "LogisticRegressionCV, 2,000 x 500",
        2,
        Dense(2000, 500, 2, correlation=0.5),
        best=0.006,
    ),
]
