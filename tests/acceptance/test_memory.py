"""A fit makes no copy of its input: every input here is larger than the allowance."""

import tracemalloc
from functools import lru_cache, partial

import numpy as np
import pytest

import snapline as sl
from benchmarks.data import Dense
from benchmarks.race import allowed_bytes

large = partial(Dense, 400_000, 100, mixed_units=True)
CASES = {
    "least squares": (sl.LinearRegression(), large()),
    "ridge, column-major": (sl.Ridge(), large(layout="F")),
    "ridge, dataframe": (sl.Ridge(), large(layout="pandas")),
    "ridge, float32": (sl.Ridge(), large(dtype=np.float32)),
    "ridge, narrow": (sl.Ridge(), Dense(6_000_000, 5)),
    "ridge, wide": (sl.Ridge(), Dense(400, 60_000)),
    "logistic": (sl.LogisticRegression(), large(classes=2)),
    "logistic, narrow": (sl.LogisticRegression(), Dense(6_000_000, 5, classes=2)),
    "softmax": (sl.LogisticRegression(), large(classes=4, dtype=np.float32)),
    "leave-one-out": (sl.RidgeCV(), large()),
    "leave-one-out, wide": (sl.RidgeCV(), Dense(400, 60_000)),
    "lasso by folds": (sl.LassoCV(), large()),
    "logistic by folds": (sl.LogisticRegressionCV(Cs=[0.1, 1], cv=3), large(classes=2)),
}


@pytest.fixture(scope="module")
def drawn():
    """Draw a description's data, or give it again if it was the last one drawn."""
    return lru_cache(1)(lambda data: data())


@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_extra_memory_is_within_the_bound(drawn, name, weighted):
    model, data = CASES[name]
    X, y = drawn(data)
    weights = np.arange(len(y)) % 3.0 if weighted else None
    if "lasso" in name:
        model.fit(X, y, weights)  # so that the compiler's memory is not counted
    tracemalloc.start()
    try:
        model.fit(X, y, weights)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak <= allowed_bytes(X, model) < np.asarray(X).nbytes
