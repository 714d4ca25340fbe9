"""The headline goals: least squares, ridge, logistic and softmax regression.

Columns in mixed units are also correlated and far from zero, as in real tables.
"""

from functools import partial

from benchmarks.data import Dense, Words, fashion_mnist
from benchmarks.models import least_squares, logistic, ridge

million = partial(Dense, 1_000_000, 100)
mixed = partial(Dense, columns=100, correlation=0.5, mixed_units=True)
text = partial(Words, 200_000, 100_000)

ROWS = [
    least_squares("Least squares, 1M x 100", 3, million()),
    ridge("Ridge, 1M x 100, mixed units", 3, mixed(1_000_000)),
    ridge("Ridge, 60k x 1,000", 2.5, Dense(60_000, 1000, correlation=0.8)),
    ridge("Ridge, 1,000 x 20k", 2, Dense(1000, 20_000), alpha=1000.0),
    ridge("Ridge, sparse 200k x 100k", 2, text()),
    logistic("Logistic, 1M x 100", 6, million(classes=2, correlation=0.8)),
    logistic(
        "Logistic, 500k x 100, mixed units",
        7,
        mixed(500_000, classes=2),
        first="scikit-learn newton-cholesky",
    ),
    logistic("Logistic, 1,000 x 10k", 2, Dense(1000, 10_000, classes=2)),
    logistic("Logistic, sparse 200k x 100k", 14, text(classes=2)),
    logistic("Softmax, Fashion-MNIST", 12, fashion_mnist),
    logistic("Softmax, sparse 50k x 20k, 20 classes", 2, Words(50_000, 20_000, 20)),
]
