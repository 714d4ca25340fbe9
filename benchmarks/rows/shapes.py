"""The same models on other layouts, types and shapes."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import OneHotEncoder

from benchmarks import objectives
from benchmarks.data import Dense, Real, Words, digits
from benchmarks.models import least_squares, logistic, ridge, scikit, snapline
from benchmarks.race import Row

AMES = Path(__file__).parents[3] / "shared/data/tables/AmesHousing.txt"


def _against_default(name, data, objective, model, **parameters):
    peers = {"scikit-learn": scikit(model, **parameters)}
    return Row(name, 2, data, snapline(model, **parameters), peers, objective)


def one_hot(name, rows, levels, is_sparse=True):
    """Every level has a column, so each factor is redundant with the intercept."""

    def data():
        rng = np.random.default_rng(0)
        codes = rng.integers(levels, size=(rows, len(levels)))
        X = OneHotEncoder(sparse_output=is_sparse).fit_transform(codes)
        return X, X @ rng.normal(size=X.shape[1]) + rng.normal(size=rows)

    objective = partial(objectives.ridge, alpha=0.0)
    return _against_default(name, data, objective, "LinearRegression")


def each_alpha(name, rows, columns, targets):
    alphas = np.geomspace(1, 1000, targets)

    def data():
        X, y = Dense(rows, columns)()
        return X, y[:, None] + np.random.default_rng(1).normal(size=(rows, targets))

    def objective(model, X, Y):
        errors = X @ model.coef_.T + model.intercept_ - Y
        return np.sum(errors**2) + alphas @ np.sum(model.coef_**2, axis=1)

    return _against_default(name, data, objective, "Ridge", alpha=alphas)


def scattered(name, rows, columns, density, model="LinearRegression"):
    def data():
        rng = np.random.default_rng(0)
        X = sparse.random(rows, columns, density, "csr", rng=rng)
        return X, X @ rng.normal(size=columns) + rng.normal(size=rows)

    objective = partial(objectives.ridge, alpha=float(model == "Ridge"))
    return _against_default(name, data, objective, model)


def tuned(name, data, **parameters):
    """Each must choose as scikit-learn does from its own grid, and fit that alpha.

    The grids can differ, since snapline widens the default one.
    """

    def objective(model, X, y):
        grid = {"alphas": getattr(model, "alphas_", model.alphas)}
        alpha = scikit("RidgeCV", **parameters | grid)().fit(X, y).alpha_
        exact = scikit("Ridge", alpha=alpha, tol=1e-10)().fit(X, y)
        reached, least = (objectives.ridge(m, X, y, alpha) for m in (model, exact))
        return reached / least + (model.alpha_ != alpha)

    return _against_default(name, data, objective, "RidgeCV", **parameters)


def _ames():
    """House prices as they come: every level has a column, and nothing is scaled."""
    table = pd.read_csv(AMES, sep="\t").drop(columns=["Order", "PID"])
    y, X = table.pop("SalePrice"), pd.get_dummies(table, dtype=float)
    return X.fillna(X.median()).to_numpy(float), y.to_numpy(float)


tall = partial(Dense, 400_000, 60, correlation=0.5)

ROWS = [
    ridge("Ridge, 400k x 60, column-major", 2, tall(layout="F")),
    ridge("Ridge, 400k x 60, float32", 2, tall(dtype=np.float32)),
    ridge("Ridge, 400k x 60, dataframe", 2, tall(layout="pandas", mixed_units=True)),
    ridge("Ridge, 1,000 x 20k", 2, Dense(1000, 20_000), alpha=1000.0),
    ridge("Ridge, 5,000 x 30", 2, Dense(5000, 30, mixed_units=True)),
    least_squares("Least squares, 400k x 60, correlated", 2, tall(correlation=0.999)),
    least_squares("Least squares, 5M x 5", 2, Dense(5_000_000, 5, mixed_units=True)),
    ridge("Ridge, 50k x 20", 2, Dense(50_000, 20, mixed_units=True)),
    ridge("Ridge, 200 x 5,000", 2, Dense(200, 5000)),
    ridge("Ridge, sparse 2,000 x 20k", 2, Words(2000, 20_000)),
    ridge("Ridge, sparse 20k x 5,000", 2, Words(20_000, 5000)),
    one_hot("Least squares, one-hot 20k x 100", 20_000, [10] * 10, is_sparse=False),
    one_hot("Least squares, sparse one-hot 50k x 365", 50_000, [5, 10, 50, 300]),
    each_alpha("Ridge, 20k x 50, 20 targets with their own alphas", 20_000, 50, 20),
    least_squares("Least squares, sparse 20k x 1,500, words", 2, Words(20_000, 1500)),
    scattered("Least squares, sparse 20k x 1,500, scattered", 20_000, 1500, 0.01),
    scattered("Ridge, sparse 20k x 500, scattered", 20_000, 500, 0.02, "Ridge"),
    ridge("Ridge, sparse 30k x 900", 2, Words(30_000, 900)),
    tuned("RidgeCV, 500 x 5,000, 3 alphas", Dense(500, 5000), alphas=[0.1, 1, 10]),
    tuned("RidgeCV, 500 x 5,000, defaults", Dense(500, 5000)),
    tuned("RidgeCV, sparse 2,000 x 20k, 5 folds", Words(2000, 20_000), cv=5),
    logistic("Logistic, 2M x 5", 2, Dense(2_000_000, 5, classes=2)),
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
if AMES.exists():
    ames = Real(2930, 303, 0, _ames)
    ROWS += [
        least_squares("Least squares, Ames, one-hot", 2, ames),
        ridge("Ridge, Ames, one-hot", 2, ames),
        tuned("RidgeCV, Ames, one-hot", ames),
    ]
