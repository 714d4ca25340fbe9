"""Paths of penalties, and the choice of one along them."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import snapline as sl
from benchmarks.data import Dense, Words

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
@pytest.mark.parametrize(
    "data", [Dense(300, 20, 2), Dense(60, 900, 2, 5), Words(300, 200, 2)], ids=str
)
def test_every_logistic_fit_on_a_path_meets_the_kkt_conditions(data, l1_ratio):
    X, y = data()
    alphas, coefs, _ = sl.LogisticRegression.path(
        X, y, l1_ratio=l1_ratio, alphas=30, eps=0.01
    )
    assert alphas[0] * l1_ratio == pytest.approx(abs((y - 0.5) @ X).max() / len(y))
    assert abs(coefs[:, 0]).max() < 1e-12 < abs(coefs[:, 1]).max()
    gradients = X.T @ (special.expit(X @ coefs) - y[:, None]) / len(y)
    slopes = (gradients / alphas + (1 - l1_ratio) * coefs) / l1_ratio
    assert abs(slopes).max() < 1 + 1e-5
    assert_allclose(slopes[coefs != 0], -np.sign(coefs[coefs != 0]), 1e-5)


def test_a_path_is_the_same_however_many_ran_before():
    rng = np.random.default_rng(0)
    flags = rng.integers(2, size=(200, 6))
    X = np.hstack([flags, 1 - flags, np.ones((200, 1))])
    y = flags @ rng.normal(size=6) + rng.normal(size=200)
    first = sl.Lasso.path(X, y, l1_ratio=1)[1]
    for _ in range(130):
        assert_array_equal(sl.Lasso.path(X, y, l1_ratio=1)[1], first)


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (sl.LassoCV(), 0),
        (sl.RidgeCV(np.logspace(-2, 4, 30), cv=5), 0),
        (sl.LogisticRegressionCV(Cs=np.logspace(-3, 2, 20), l1_ratios=[1.0]), 2),
    ],
)
def test_the_one_standard_error_rule(model, classes):
    X, y = Dense(200, 30, classes, informative=5)()
    best = model.fit(X, y).path_.best
    path = model.set_params(one_standard_error=True).fit(X, y).path_
    means = path.errors.mean(1)
    allowed = means.min() + path.errors[means.argmin()].std(ddof=1) / 5**0.5
    strongest = min if classes else max
    assert path.best == strongest(path.values[means <= allowed]) != best


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.slow
def test_cost_follows_the_columns_in_use(l1_ratio):
    X, y = Words(300, 400, 5)()
    columns = np.sort(np.random.default_rng(0).choice(2**20, 400, replace=False))
    hashed = sparse.csr_array((X.data, columns[X.indices], X.indptr), (300, 2**20))
    model = sl.LogisticRegression(l1_ratio=l1_ratio, tol=1e-14)
    expected = model.fit(X, y).predict_proba(X)
    tracemalloc.start()
    model.fit(hashed, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * model.coef_.nbytes
    assert_allclose(model.predict_proba(hashed), expected, atol=1e-6)


def test_a_search_that_starts_with_no_columns_in_use_takes_in_the_first():
    X, y = Dense(100, 3000, 2, 5)()
    Cs = np.geomspace(0.02, 0.2, 40)
    model = sl.LogisticRegressionCV(Cs=Cs, l1_ratios=[1], cv=10).fit(X, y)
    assert not model.path_.coefs[0].any() and model.path_.coefs[-1].any()
