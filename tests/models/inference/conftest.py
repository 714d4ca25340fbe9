import numpy as np
import pytest


@pytest.fixture
def draw():
    """Return seeded (X, y): numbers with uneven noise, or so many classes."""

    def make(n_classes=0, n_rows=150, n_columns=3, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows, n_columns))
        X[rng.random(X.shape) < 0.3] = 0
        if n_classes:
            scores = X @ rng.normal(0, 0.6, (n_columns, n_classes))
            y = (scores + rng.gumbel(size=scores.shape)).argmax(1)
        else:
            noise = rng.normal(size=n_rows) * (1 + np.abs(X[:, 0]))
            y = X @ rng.normal(size=n_columns) + 2 + noise
        return X * np.logspace(-1, 1, n_columns), y

    return make


@pytest.fixture
def figures():
    """Return a summary's terms as an array: estimate, std_error, p_value, low, high."""
    keys = ("estimate", "std_error", "p_value", "low", "high")
    return lambda summary: np.array(
        [[t[k] for k in keys] for t in summary.terms], float
    )
