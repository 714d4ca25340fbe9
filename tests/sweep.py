"""One seeded fit of any exact estimator, on any data, checked against an oracle.

A few seeds run as tests. For more, with large shapes: python -m tests.sweep 1000 2000
"""

import sys
import tempfile
import warnings
from typing import NamedTuple
from unittest import mock

import dask.array as da
import numpy as np
from sklearn.base import clone

import snapline as sl
from snapline.data.device.transfer import Device
from snapline.objective import design
from tests import oracles, problems
from tests.devices import PLACES

SMALL = [(3, 1), (9, 4), (8, 14), (60, 2), (60, 12), (40, 120), (400, 5), (900, 30)]
LARGE = [
    (3000, 140),
    (20_000, 60),
    (13_000, 90),
    (120_000, 9),
    (300, 500),
    (2500, 1100),
]
PLACINGS = (*problems.STORAGES, *["file", "dask", "chunks", *PLACES] * 2)
# Each takes an alpha, and gives the estimator.
REGRESSORS = {
    "least squares": lambda _: sl.LinearRegression(),
    "positive": lambda s: sl.Ridge(s, positive=True),
    "ridge": sl.Ridge,
    "lasso": lambda s: sl.Lasso(s / 100),
    "positive lasso": lambda s: sl.Lasso(s / 100, positive=True),
    "elastic net": lambda s: sl.ElasticNet(s / 100),
    "poisson": lambda s: sl.PoissonRegressor(alpha=s / 100),
    "leave one out": lambda s: sl.RidgeCV([s, 30 * s]),
    "ridge folds": lambda s: sl.RidgeCV([s, 30 * s], scoring="neg_mean_squared_error"),
    "lasso folds": lambda s: sl.LassoCV(alphas=[s / 10, s / 30, s / 100]),
    "elastic net folds": lambda _: sl.ElasticNetCV(alphas=6, eps=0.01),
}
CLASSIFIERS = {
    "unpenalised": lambda _: sl.LogisticRegression(C=np.inf),
    "logistic": lambda s: sl.LogisticRegression(C=1 / s),
    "firth": lambda _: sl.LogisticRegression(firth=True),
    "l1 logistic": lambda s: sl.LogisticRegression(C=1 / s, l1_ratio=1),
    "mixed logistic": lambda s: sl.LogisticRegression(C=1 / s, l1_ratio=0.5),
    "logistic folds": lambda s: sl.LogisticRegressionCV(
        Cs=[0.1 / s, 1 / s], scoring="neg_log_loss", use_legacy_attributes=False
    ),
}
MODELS = REGRESSORS | CLASSIFIERS


class Case(NamedTuple):
    model: object
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    placing: str
    name: str

    def __str__(self):
        weights = "" if self.weights is None else "weighted "
        return f"{self.name} on {weights}{self.X.dtype} {self.X.shape}, {self.placing}"


def draw(seed, shapes=SMALL):
    """Return a case. Neighbouring seeds go through all the estimators."""
    rng = np.random.default_rng([seed, 1])
    name = [*MODELS][seed % len(MODELS)]
    n_rows, n_columns = shapes[rng.integers(len(shapes))]
    n_classes = 0
    if name in CLASSIFIERS:
        n_classes = (
            2 if name == "firth" or n_columns > 200 else rng.choice([2, 2, 3, 4])
        )
        # With few rows the classes are separated, and the limits in the docs apply.
        n_rows = min(max(n_rows, 30 * n_classes * n_columns), max(n_rows, 4000))
        n_columns = min(n_columns, n_rows // (20 * n_classes))
    elif "folds" in name:
        n_rows = max(n_rows, 12)
    awkward, correlation = rng.random() < 0.7, rng.choice([0, 0.5, 0.99, 0.9999])
    X, y = problems.draw(
        seed, n_rows, n_columns, n_classes, awkward=awkward, correlation=correlation
    )
    # Copies of a column, or near copies that separate a few rows, are the limits in
    # docs/accuracy.md. So the two-valued columns are made independent.
    X[:, 1::4] = rng.permuted(X[:, 1::4], axis=0)
    if n_rows < 50:
        X[:, 1::4] += X[:, 1::4].std(0) * rng.normal(0, 0.1, X[:, 1::4].shape)
    if name == "least squares" and 2 < n_columns < 15 and rng.random() < 0.5:
        X[:, 0] = X[:, 2] * 2.0 ** rng.integers(-20, 20)
    if name == "poisson":
        y = 1.0 + rng.poisson(np.exp((y - y.mean()) / y.std()))
    if n_classes:  # a share of random labels makes the classes overlap
        y = np.where(rng.random(n_rows) < 0.3, rng.integers(n_classes, size=n_rows), y)
    placing = str(rng.choice(PLACINGS))
    if placing in ("csr", "csc", "coo") and rng.random() < 0.5 and n_rows > 100:
        X *= rng.random(X.shape) < 0.3
    fit_intercept = bool(rng.random() < 0.8)
    if not (fit_intercept or (name in ("least squares", "ridge") and X.size < 1000)):
        # Uncentred columns far from zero are too alike for the oracle's Hessian.
        X -= X.mean(0) * (np.abs(X.mean(0)) > 100 * X.std(0))
    if name in ("ridge", "positive", "lasso") and n_rows > 50 and rng.random() < 0.4:
        y = np.column_stack([y, y[::-1] - y])
    if rng.random() < 0.2:
        X = X.astype(np.float32)
    weights = None
    if rng.random() < 0.4 and n_rows > 10:
        weights = rng.choice([0, 1, 2.5, 10], n_rows) * rng.choice([1, 1e-3, 1e3])
        weights[:4] = weights.max()
        if name == "firth":  # its oracle needs the rows to outweigh the penalty
            weights *= 10 / weights.max()
    model = MODELS[name](float(rng.choice([1e-3, 1, 30])))
    model.set_params(fit_intercept=fit_intercept)
    if "folds" in name:
        odd, even = np.arange(1, n_rows, 2), np.arange(0, n_rows, 2)
        model.set_params(cv=[(odd, even), (even, odd)])
    if placing == "chunks" and not hasattr(model, "partial_fit"):
        placing = "rows"
    return Case(model, X, y, weights, placing, name)


def fit(case):
    """Fit where the case says. Small data would otherwise be fetched into memory."""
    model, X, y, weights, placing = clone(case.model), *case[1:5]
    if placing in problems.STORAGES:
        return model.fit(problems.STORAGES[placing](X), y, weights)
    if placing == "chunks":
        for rows in np.array_split(np.arange(len(y)), 3):
            model.partial_fit(
                X[rows], y[rows], None if weights is None else weights[rows]
            )
        return model
    with (
        mock.patch.multiple(design, _STORED_ENTRIES=0, _STORED_FROM_GPU=0),
        mock.patch.object(Device, "shares_memory", lambda *_: False),
        sl.memory_budget("1MB"),
        tempfile.TemporaryFile() as file,
    ):
        if placing == "file":
            X = np.memmap(file, X.dtype, "w+", shape=X.shape)
            X[:] = case.X
        elif placing == "dask":
            X = da.from_array(X, (len(X) // 3 + 1, -1))
        else:
            X = PLACES[placing](X)
        return model.fit(X, y, weights)


def penalties(model, total_weight):
    """Return the L2 and L1 penalties of a fitted model, against the summed loss."""
    alpha, C, ratio = (
        getattr(model, f"{name}_", getattr(model, name, None))
        for name in ("alpha", "C", "l1_ratio")
    )
    if isinstance(model, sl.PoissonRegressor):
        ratio = 0.0
    if ratio is None:
        return alpha or 0.0, 0.0
    size = alpha * total_weight if C is None else 1 / C
    size *= not getattr(model, "firth", False)
    return size * (1 - ratio), size * ratio


def assert_optimal(model, X, y, weights):
    l2, l1 = penalties(model, len(y) if weights is None else weights.sum())
    is_ridge = type(model) in (sl.LinearRegression, sl.Ridge, sl.RidgeCV)
    is_affordable = X.size * min(X.shape) <= 200_000
    if (
        is_ridge
        and y.ndim == 1
        and is_affordable
        and not getattr(model, "positive", False)
    ):
        expected = oracles.ridge(X, y, l2, weights, model.fit_intercept)
    else:
        expected = oracles.optimum_near(model, X, y, l2, weights, l1)
    coef, intercept = expected
    if len(np.atleast_2d(coef)) > 2:  # a shift of all classes can be below rounding
        model.coef_, coef = (c - c.mean(0) for c in (model.coef_, coef))
    if max(np.abs(c * X.std(0)).max() for c in (model.coef_, coef)) < 1e-12:
        coef = model.coef_  # exactly at the penalty that makes all zero
    oracles.assert_digits(
        model, coef, intercept, X, 1e-5 if X.dtype == np.float32 else 1e-6
    )


def assert_held_out_error(model, X, y, weights):
    """The first fold's error at the chosen penalty is that of a fit to its rows."""
    (train, test), w = model.cv[0], np.ones(len(y)) if weights is None else weights
    if hasattr(model, "C_"):
        alone = sl.LogisticRegression(C=model.C_)
    elif hasattr(model, "l1_ratio_"):
        alone = sl.ElasticNet(model.alpha_, l1_ratio=model.l1_ratio_)
    else:
        alone = sl.Ridge(model.alpha_)
    alone.set_params(fit_intercept=model.fit_intercept).fit(
        X[train], y[train], w[train]
    )
    assert_optimal(alone, X[train], y[train], w[train])
    scores = alone.evaluate(X[test], y[test], w[test])
    found = model.path_.errors[model.path_.values == model.path_.best, 0]
    np.testing.assert_allclose(found, scores.get("mse") or scores["log_loss"], 1e-4)


def check(case):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", sl.RedundantColumnsWarning)
        model = fit(case)
        if model.redundant_columns_ and case.X.dtype == np.float32:
            return  # the fit has said that the columns are equal up to their rounding
        assert_optimal(model, *case[1:4])
        if getattr(model, "cv", None):
            assert_held_out_error(model, *case[1:4])


if __name__ == "__main__":
    faults = 0
    for seed in range(*map(int, sys.argv[1:])):
        case = draw(seed, SMALL if seed % 11 else LARGE)
        try:
            check(case)
        except Exception as error:
            faults += 1
            said = " ".join(str(error).split())
            print(
                f"seed {seed}: {case}\n    {type(error).__name__}: {said:.300}",
                flush=True,
            )
    sys.exit(f"{faults} faults" if faults else 0)
