"""`partial_fit` equals `fit` on all the rows so far."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

import snapline as sl
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::snapline.RedundantColumnsWarning")


def columns(kind, rng, n=240):
    Z = rng.normal(size=(n, 5))
    match kind:
        case "offsets":
            return Z + np.array([1e9, 2000, -1e6, 0, 1.7e12])
        case "units":
            return Z * [1e-9, 1e-3, 1, 1e6, 1e11]
        case "powers":
            return rng.uniform(3, 9, (n, 1)) ** np.arange(1, 9)
        case "nearly equal":
            return Z[:, :1] + 1e-7 * Z
        case "dependent":
            Z += [1e6, 3e5, 0, 0, 0]
            return np.column_stack([Z, Z[:, 0] + Z[:, 1], np.full(n, 0.1)])
        case "dependent float32":
            Z = np.float32(Z + np.array([900, 300, 0, 0, 0]))
            return np.column_stack([Z, Z[:, 0] + Z[:, 1]])
        case "late levels":
            return np.column_stack([Z, np.eye(4)[np.arange(n) * 4 // n]])
        case "drifting":
            return Z + np.linspace(0, 1e5, n)[:, None] * [1, 0, 0, 0, 0]
        case "wide":
            return rng.normal(size=(90, 130))
    return Z


def assert_same(found, expected, X, rtol=1e-6):
    """Six digits, or as many as the largest effect leaves to a negligible one."""
    spread = X.std(0, dtype=float) + 1e-300
    floor = 1e-4 * np.abs(expected.coef_ * spread).max() + 1e-9
    error = np.abs(found.coef_ - expected.coef_) * spread
    assert found.coef_.shape == expected.coef_.shape
    assert (error <= rtol * (np.abs(expected.coef_) * spread + floor)).all()
    np.testing.assert_allclose(found.intercept_, expected.intercept_, rtol, 1e-9)


@pytest.mark.parametrize(
    "kind",
    [
        *("plain", "offsets", "units", "powers", "nearly equal", "dependent"),
        *("dependent float32", "late levels", "drifting", "wide"),
    ],
)
@pytest.mark.parametrize("model", [sl.LinearRegression(), sl.Ridge(0.5)], ids=str)
@pytest.mark.parametrize("size", [1, 37])
@pytest.mark.filterwarnings("ignore:Some columns nearly repeat")
def test_chunks_equal_one_fit(kind, model, size):
    rng = np.random.default_rng(size)
    X = columns(kind, rng)
    spread = np.where(X.std(0) > 1e-12, X.std(0), 1)
    y = (X - X.mean(0)) / spread @ rng.normal(size=(X.shape[1], 2))
    y += rng.normal(size=y.shape) + np.array([0, 1e6])
    weights, found = rng.uniform(0.1, 10, len(X)), clone(model)
    for start in range(0, len(X), size):
        rows, all_rows = slice(start, start + size), slice(start + size)
        found.partial_fit(X[rows], y[rows], weights[rows])
        if start in (0, 2, 37, 74) or start + size >= len(X):
            expected = clone(model).fit(X[all_rows], y[all_rows], weights[all_rows])
            assert_same(found, expected, X, 1e-5 if X.dtype == np.float32 else 1e-6)
    assert found.redundant_columns_ == expected.redundant_columns_


@pytest.mark.parametrize(
    "model",
    [
        sl.LinearRegression(fit_intercept=False),
        sl.LinearRegression(positive=True),
        sl.Ridge([0.1, 50.0]),
        sl.Ridge(fit_intercept=False, positive=True),
    ],
    ids=str,
)
def test_options_sparse_chunks_and_zero_weights(model):
    rng = np.random.default_rng(0)
    X, y = rng.poisson(0.5, (90, 6)) * 1.0, rng.normal(size=(90, 2)) + 3
    weights, found = rng.integers(0, 3, 90) * (np.arange(90) // 30 != 1), clone(model)
    for rows in np.split(np.arange(90), 3):
        found.partial_fit(sparse.csr_array(X[rows]), y[rows], weights[rows])
    assert_same(found, clone(model).fit(X, y, weights), X)


def test_a_known_line_far_from_zero():
    model = sl.LinearRegression()
    for step in range(500):
        model.partial_fit([[1.7e9 + step]], [3 * step + 7])
    assert model.coef_ == pytest.approx([3], 1e-12)
    assert model.intercept_ == pytest.approx(7 - 5.1e9, 1e-12)
    assert len(pickle.dumps(model)) < 2000


def test_a_pickle_goes_on_and_other_models_refuse(tmp_path):
    X, y = np.array([[0.0], [1], [2], [4]]), np.array([0.0, 2, 1, 7])
    begun = sl.Ridge().partial_fit(X[:2], y[:2])
    found = pickle.loads(pickle.dumps(begun)).partial_fit(X[2:], y[2:])
    assert_same(found, sl.Ridge().fit(X, y), X)
    begun.save(tmp_path / "model.json")
    for model in (sl.load(tmp_path / "model.json"), begun.fit(X, y)):
        with pytest.raises(ValueError, match="keep nothing of the earlier rows"):
            model.partial_fit(X, y)


def test_a_refused_chunk_changes_nothing():
    X = pd.DataFrame({"a": [0.0, 1, 2, 4], "b": [1.0, 0, 5, 2]})
    y = np.array([0.0, 2, 1, 7])
    model = sl.Ridge().partial_fit(X[:2], y[:2])
    for rows, targets, message in [
        (X.replace(5, np.nan), y, "NaN in row 2, column `b`"),
        (X[["b", "a"]], y, "same order"),
        (X, np.column_stack([y, y]), "y has 2 columns, but earlier it had 1"),
        (X * 3e307, y * [1, 8e307, -1e308, 0], "overflow"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(rows, targets)
    model.partial_fit(X[:0], y[:0])
    assert_same(model.partial_fit(X[2:], y[2:]), sl.Ridge().fit(X, y), X.to_numpy())
    assert model.feature_names_in_.tolist() == ["a", "b"]


def test_redundancy_is_named_once_there_are_enough_rows():
    X, model = np.array([[1.0, 2], [2, 4], [5, 10], [3, 6]]), sl.LinearRegression()
    with warnings.catch_warnings(action="error"):
        model.partial_fit(X[:2], [1, 2])
    with pytest.warns(sl.RedundantColumnsWarning, match="`x0` and `x1` are linearly"):
        model.partial_fit(X[2:], [3, 4])


def test_too_many_columns_are_refused_at_once():
    with pytest.raises(ValueError, match="up to 5,000 columns"):
        sl.Ridge().partial_fit(sparse.csr_array((2, 10**6)), [0, 1])


@pytest.mark.parametrize("digits", range(2, 13))
@pytest.mark.parametrize("seed", range(3))
def test_six_digits_or_a_warning_that_names_the_columns(digits, seed):
    """The residuals have no part in the weak direction: the worst case for rounding."""
    rng = np.random.default_rng([seed, digits])
    one, other, noise = np.linalg.qr(rng.normal(size=(40, 3)))[0].T
    X = pd.DataFrame({"start": one, "end": one + 10.0**-digits * other})
    y, model = X.sum(axis=1) + noise * seed, sl.LinearRegression(fit_intercept=False)
    for rows in np.split(np.arange(40), 4):
        with warnings.catch_warnings(record=True, action="always") as caught:
            model.partial_fit(X.iloc[rows], y[rows])
    if caught:
        assert digits > 4 and model.convergence_.status == "stalled"
        assert "coefficients of `start` and `end`" in str(caught[0].message)
    else:
        expected = oracles.ridge(X, y, fit_intercept=False)
        oracles.assert_digits(model, *expected, X)
