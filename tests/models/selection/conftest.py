"""Awkward designs, and ridge regression in 60 digits to judge fits to them by."""

import mpmath
import numpy as np
import pytest


def _awkward(kind, n_rows, n_columns):
    rng = np.random.default_rng(n_rows + n_columns)
    X = rng.normal(size=(n_rows, n_columns))
    y = X[:, :3] @ [1.0, -0.5, 0.3] + rng.normal(size=n_rows) + 20
    if kind == "mixed units":
        X *= np.logspace(-6, 9, n_columns)
    elif kind == "large units":
        X *= 1e6
    elif kind == "timestamps":
        X[:, 0] = 1.7e9 + 1e8 * X[:, 0]
        X[:, 1] += 1e6
    elif kind == "cubic in years":
        X[:, :3] = (2000 + np.round(10 * X[:, :1])) ** [1, 2, 3]
    elif kind == "redundant":
        X[:, 0] = np.round(1e7 * X[:, 0])
        X[:, 3], X[:, 4] = 2 * X[:, 0], 7.0
    elif kind == "column of one row":
        X[:, 3] = 1e7 * (np.arange(n_rows) == 2)
    elif kind == "outlier":
        X[4, 1] = 1e9
    elif kind == "repeated rows":
        X[:3] = X[3:6]
    return X, y


@pytest.fixture(
    params=[
        "plain",
        "mixed units",
        "large units",
        "timestamps",
        "cubic in years",
        "redundant",
        "column of one row",
        "outlier",
        "repeated rows",
    ]
)
def awkward(request):
    """A maker of (X, y) in a given shape."""
    return lambda n_rows, n_columns: _awkward(request.param, n_rows, n_columns)


@pytest.fixture
def exact_predictions():
    """Return a function that fits ridge regression to `train` and predicts `test`."""

    @mpmath.workdps(70)
    def predict(X, y, weights, alpha, train, test, fit_intercept=True):
        exact = np.frompyfunc(mpmath.mpf, 1, 1)
        X, y = exact(X), exact(y)
        w = exact(np.ones(len(y)) if weights is None else weights)[train]
        shares = w / w.sum() * int(fit_intercept)
        X, level = X - shares @ X[train], shares @ y[train]
        A, b = X[train], y[train] - level
        is_tall = len(A) > A.shape[1]
        if is_tall:
            matrix, right = A.T * w @ A + alpha * np.eye(A.shape[1]), A.T * w @ b
        else:
            matrix, right = A @ A.T + np.diag(alpha / w), b
        solved = mpmath.lu_solve(mpmath.matrix(matrix.tolist()), list(right))
        solved = np.array(list(solved))
        return (X[test] @ (solved if is_tall else solved @ A) + level).astype(float)

    return predict
