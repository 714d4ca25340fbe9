"""The headline goals: least squares, ridge, logistic and softmax regression.

Independent columns are the best case for a peer's iterative solvers, which then need
only a few passes, so the rows where that matters come in both kinds.
"""

from functools import partial

from benchmarks.data import Dense, fashion_mnist
from benchmarks.models import least_squares, logistic, ridge

million = partial(Dense, 1_000_000, 100)

ROWS = [
    least_squares("Least squares, 1M x 100", 2, million()),
    ridge("Ridge, 1M x 100, mixed units", 2, million(mixed_units=True)),
    ridge("Ridge, 60k x 1,000, correlated", 2, Dense(60_000, 1000, correlation=0.8)),
    ridge("Ridge, 60k x 1,000, independent", 2, Dense(60_000, 1000)),
    logistic("Logistic, 1M x 100, correlated", 4, million(classes=2, correlation=0.8)),
    logistic("Logistic, 1M x 100, independent", 4, million(classes=2)),
    logistic(
        "Logistic, 500k x 100, mixed units",
        5,
        Dense(500_000, 100, classes=2, mixed_units=True),
        first="scikit-learn newton-cholesky",
    ),
    logistic("Softmax, Fashion-MNIST, float32", 5, fashion_mnist),
    ridge("Ridge, 100 x 2", 2, Dense(100, 2)),
    logistic("Logistic, 100 x 2", 2, Dense(100, 2, classes=2)),
]
