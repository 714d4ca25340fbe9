import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog
from sklearn import linear_model
from sklearn.model_selection import TimeSeriesSplit

import snapline as sl
from tests.oracles import right_or_naming

TIGHT = {"tol": 1e-13, "max_iter": 10**6}


def data(n_rows=60, n_columns=8, noise=2.0):
    rng = np.random.default_rng(0)
    X = rng.normal(1, 1, (n_rows, n_columns))
    y = X[:, :3] @ [2, -1, 0.5] + noise * rng.normal(size=n_rows)
    return X, y, rng.uniform(0.5, 3, n_rows)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("name", "n_columns", "options"),
    [
        ("LassoCV", 8, {}),
        ("LassoCV", 8, {"positive": True, "eps": 0.002, "cv": TimeSeriesSplit(3)}),
        ("LassoCV", 8, {"fit_intercept": False, "alphas": [0.01, 1, 0.1]}),
        ("LassoCV", 250, {"alphas": 8, "eps": 0.05, "cv": 3}),
        ("ElasticNetCV", 8, {"alphas": 20}),
        ("ElasticNetCV", 8, {"alphas": 10, "l1_ratio": [0.2, 1.0]}),
        ("ElasticNetCV", 8, {"alphas": [1.0, 0.1], "l1_ratio": [0.0, 0.7]}),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::UserWarning:sklearn")
def test_it_matches_scikit_learn_run_to_the_end(name, n_columns, options, store):
    X, y, weights = data(60, n_columns)
    ours = getattr(sl, name)(**options).fit(store(X), y, weights)
    theirs = getattr(linear_model, name)(**options, **TIGHT).fit(X, y, weights)
    for attribute in ("alphas_", "mse_path_", "alpha_", "coef_", "intercept_"):
        got, expected = getattr(ours, attribute), getattr(theirs, attribute)
        assert np.shape(got) == np.shape(expected)
        assert_allclose(got, expected, rtol=1e-6, atol=1e-12, err_msg=attribute)
    assert ours.l1_ratio_ == getattr(theirs, "l1_ratio_", 1)
    assert ours.dual_gap_ < 1e-8


def test_the_path_holds_each_alphas_fit_and_its_zeros():
    X, y, _ = data()
    model = sl.ElasticNetCV(alphas=6, l1_ratio=[0.3, 0.9]).fit(X, y)
    path = model.path_
    assert path.best == model.alpha_ == path.values[path.errors.mean(1).argmin()]
    for alpha, coef in zip(path.values[1:], path.coefs[1:], strict=True):
        alone = linear_model.ElasticNet(alpha, l1_ratio=model.l1_ratio_, **TIGHT)
        assert_allclose(coef, alone.fit(X, y).coef_, rtol=1e-7)
    assert not path.coefs[0].any()


def test_the_default_grid_widens_to_reach_columns_in_small_units():
    X, y, _ = data(200, noise=0.5)
    X[:, 0] *= 1e5
    model = sl.LassoCV().fit(X, y)
    assert model.alphas_[-1] < model.alpha_ < 1e-3 * model.alphas_[0]
    assert_allclose(model.coef_[:3], [2e-5, -1, 0.5], rtol=0.2)
    assert model.mse_path_.shape == (len(model.alphas_), 5)
    assert len(sl.LassoCV(eps=0.01).fit(X, y).alphas_) == 100


def test_an_offset_changes_only_the_intercept():
    X, y, _ = data()
    X = np.round(X, 2) * 100
    plain, moved = (sl.LassoCV().fit(X + at, y + at) for at in (0, 1e6))
    assert_allclose(moved.mse_path_, plain.mse_path_, rtol=1e-7)
    assert_allclose(moved.coef_, plain.coef_, rtol=1e-6)


def test_a_constant_target_gives_a_constant_model():
    model = sl.LassoCV().fit(data()[0], np.full(60, 0.3))
    assert_array_equal(model.coef_, 0)
    assert model.intercept_ == pytest.approx(0.3)


def test_names_are_those_of_the_latest_fit():
    X, y, _ = data(n_columns=3)
    model = sl.LassoCV(alphas=5).fit(pd.DataFrame(X, columns=list("abc")), y)
    assert model.feature_names_in_.tolist() == list("abc")
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alphas": [1, -2]}, r"alphas\[1\] == -2"),
        ({"alphas": 0}, "'alphas' parameter"),
        ({"eps": 0}, "'eps' parameter"),
        ({"l1_ratio": [0.5, 2]}, r"l1_ratio\[1\] == 2"),
        ({"l1_ratio": 0}, "List the alphas"),
        ({"cv": 61}, "more folds than there are rows"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        sl.ElasticNetCV(**options).fit(*data()[:2])


def test_several_targets_are_refused():
    X = data()[0]
    with pytest.raises(ValueError, match="one target, but y has 2 columns"):
        sl.LassoCV().fit(X, X[:, :2])


def test_the_grid_widens_for_rare_words_beside_a_large_column():
    rng = np.random.default_rng(0)
    X = (rng.random((2000, 6)) < 0.01).astype(float)
    y = 2.5 * X[:, 1] + rng.normal(size=2000)
    X[:, 0] = 1e6 * rng.normal(size=2000)
    assert sl.LassoCV(alphas=20).fit(sparse.csr_array(X), y).coef_[1] > 1.5


def test_a_script_with_small_l1_fits_never_waits_for_numba():
    script = """
import sys, snapline as sl
from benchmarks.data import Dense, Words
sl.LassoCV().fit(*Dense(200, 50)())
sl.LogisticRegression(l1_ratio=1).fit(*Words(500, 300, 2)())
assert "numba" not in sys.modules
"""
    subprocess.run(
        [sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[3]
    )


@pytest.mark.filterwarnings("error", "ignore:.*fits in cross-validation")
@right_or_naming()
def test_held_out_errors_are_right_where_rounding_would_drown_the_penalty():
    rng = np.random.default_rng(0)
    Z, y = rng.normal(size=(30, 60)), rng.normal(size=30)
    units = 10 ** rng.uniform(0, 2, 60)
    train, test = np.arange(20), np.arange(20, 30)
    model = sl.LassoCV(alphas=[1e-4], cv=[(train, test)]).fit(Z * units * 1e9, y)
    # So faint a penalty picks the exact fit of least sum, which is a linear programme.
    Z, y = (Z - Z[train].mean(0)) * units, y - y[train].mean()
    both = np.hstack([Z, -Z])
    least = linprog(np.ones(120), A_eq=both[train[1:]], b_eq=y[train[1:]]).x
    assert model.mse_path_ == pytest.approx(
        np.mean((both @ least - y)[test] ** 2), 1e-5
    )
