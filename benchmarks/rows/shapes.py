"""The same models on other layouts, types and shapes."""

from functools import partial

import numpy as np

from benchmarks.data import Dense, digits
from benchmarks.models import least_squares, logistic, ridge

tall = partial(Dense, 400_000, 60, correlation=0.5)

ROWS = [
    ridge("Ridge, 400k x 60, column-major", 2, tall(layout="F")),
    ridge("Ridge, 400k x 60, float32", 2, tall(dtype=np.float32)),
    ridge("Ridge, 400k x 60, dataframe", 2, tall(layout="pandas", mixed_units=True)),
    ridge("Ridge, 1,000 x 20k", 2, Dense(1000, 20_000), alpha=1000.0),
    ridge("Ridge, 5,000 x 30", 2, Dense(5000, 30, mixed_units=True)),
    least_squares("Least squares, 400k x 60, correlated", 2, tall(correlation=0.999)),
    least_squares("Least squares, 5M x 5", 2, Dense(5_000_000, 5, mixed_units=True)),
    logistic("Logistic, 400k x 60, column-major", 4, tall(classes=2, layout="F")),
    logistic("Logistic, 400k x 60, float32", 4, tall(classes=2, dtype=np.float32)),
    logistic("Logistic, 400k x 60, correlated", 4, tall(classes=2, correlation=0.99)),
    logistic("Logistic, 1,000 x 10k", 2, Dense(1000, 10_000, classes=2)),
    logistic("Logistic, 5,000 x 30", 2, Dense(5000, 30, classes=2, correlation=0.5)),
    logistic(
        "Softmax, 100k x 50, 5 classes", 4, Dense(100_000, 50, 5, correlation=0.5)
    ),
    logistic("Softmax, digits, 1,797 x 64", 2, digits),
]
