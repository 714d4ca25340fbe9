"""`offset` and `penalty_factor`, by the optimality conditions and by their meaning."""

import warnings

import dask.array as da
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold

import snapline as sl
from snapline.objective import design
from tests.devices import PLACES, torch_as_a_device  # noqa: F401

pytestmark = pytest.mark.filterwarnings("error")
N = 240
FACTORS = np.array([0, 1, 2.5, 0.1, 1, 40])

# Each model, its kind of target, and its L2 and L1 penalties beside the summed loss.
MODELS = {
    "ridge": (sl.Ridge(30.0), "numbers", 30, 0),
    "lasso": (sl.Lasso(0.1), "numbers", 0, 0.1 * N),
    "elastic net": (sl.ElasticNet(0.2), "numbers", 0.1 * N, 0.1 * N),
    "logistic": (sl.LogisticRegression(C=0.1), "two", 10, 0),
    "l1 logistic": (sl.LogisticRegression(C=0.2, l1_ratio=1), "two", 0, 5),
    "softmax": (sl.LogisticRegression(C=0.1), "three", 10, 0),
    "l1 softmax": (sl.LogisticRegression(C=0.2, l1_ratio=0.5), "three", 2.5, 2.5),
    "poisson": (sl.PoissonRegressor(alpha=0.1), "counts", 0.1 * N, 0),
    "ridge, leave one out": (sl.RidgeCV([30.0]), "numbers", 30, 0),
    "ridge by folds": (sl.RidgeCV([30.0], cv=3), "numbers", 30, 0),
    "lasso by folds": (sl.LassoCV(alphas=[0.1], cv=3), "numbers", 0, 0.1 * N),
    "logistic by folds": (sl.LogisticRegressionCV(Cs=[0.1], cv=3), "two", 10, 0),
}


def problem(kind, n_columns=6, n_rows=N):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < 0.7)
    offset = rng.normal(size=(n_rows, 3) if kind == "three" else n_rows)
    scores = X[:, :3] @ [0.5, -1, 0.7] + offset.reshape(n_rows, -1)[:, 0]
    y = {
        "numbers": scores + rng.normal(size=n_rows),
        "two": (scores + rng.logistic(size=n_rows) > 0).astype(int),
        "three": np.digitize(scores + rng.logistic(size=n_rows), [-1, 1]),
        "counts": rng.poisson(np.exp(scores / 2)),
    }[kind]
    return X + np.eye(n_columns)[1] * 50, y, offset


def kkt_violation(model, kind, X, y, offset, l2, l1):
    coef = np.atleast_2d(model.coef_)
    scores = X @ coef.T + model.intercept_ + offset.reshape(len(y), -1)
    if kind == "three":
        slopes = special.softmax(scores, 1) - np.eye(3)[y]
    else:
        mean = {"numbers": np.asarray, "two": special.expit, "counts": np.exp}[kind]
        slopes = mean(scores) - y[:, None]
    gradient = slopes.T @ (X - X.mean(0)) + l2 * coef
    sizes = np.where(coef, abs(gradient + l1 * np.sign(coef)), abs(gradient) - l1)
    return max(sizes.max(), abs(slopes.sum(0)).max())


def in_file(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


SOURCES = {
    "dense": lambda X, _: X,
    "sparse": lambda X, _: sparse.csc_array(X),
    "file": in_file,
    "dask": lambda X, _: da.from_array(X, (100, -1)),
    **{name: lambda X, _, put=put: put(X) for name, put in PLACES.items()},
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("name", MODELS)
def test_the_fit_is_the_optimum_from_every_source(name, source, tmp_path, monkeypatch):
    monkeypatch.setattr(design, "_STORED_ENTRIES", 0)
    model, kind, l2, l1 = MODELS[name]
    X, y, offset = problem(kind)
    model = clone(model).set_params(penalty_factor=FACTORS)
    model.fit(SOURCES[source](X, tmp_path), y, offset=offset)
    assert kkt_violation(model, kind, X, y, offset, l2 * FACTORS, l1 * FACTORS) < 1e-4


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", MODELS)
def test_wide_fits_are_the_optimum(name, store):
    model, kind, l2, l1 = MODELS[name]
    X, y, offset = problem(kind, 700)
    factors = np.append(FACTORS, np.linspace(0.5, 3, 694))
    model = clone(model).set_params(penalty_factor=factors, **tight(model))
    model.fit(store(X), y, offset=offset)
    assert kkt_violation(model, kind, X, y, offset, l2 * factors, l1 * factors) < 1e-4


def tight(model):
    return {"tol": 1e-14} if is_classifier(model) else {}


def test_an_exposure_gives_the_estimates_and_errors_of_statsmodels():
    X, y, offset = problem("counts")
    theirs = sm.GLM(y, sm.add_constant(X), sm.families.Poisson(), offset=offset).fit()
    model = sl.PoissonRegressor(alpha=0).fit(X, y, offset=offset)
    terms = model.summary(X, y, offset=offset, errors="classical").terms
    assert_allclose([term["estimate"] for term in terms], theirs.params, 1e-6)
    assert_allclose([term["std_error"] for term in terms], theirs.bse, 1e-5)
    assert_allclose(model.predict(X, offset=offset), theirs.mu, 1e-6)


def test_held_out_rows_are_scored_with_their_offsets():
    X, y, offset = problem("two")
    folds, options = KFold(3), {"penalty_factor": FACTORS}
    search = sl.LogisticRegressionCV(Cs=[0.1, 1.0], cv=folds, **options)
    errors = search.fit(X, y, offset=offset).path_.errors
    for k, (train, test) in enumerate(folds.split(X)):
        model = sl.LogisticRegression(C=0.1, **options)
        model.fit(X[train], y[train], offset=offset[train])
        scores = X[test] @ model.coef_[0] + model.intercept_ + offset[test]
        loss = np.mean(np.logaddexp(0, scores) - y[test] * scores)
        assert errors[0, k] == pytest.approx(loss, 1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_fitted_with_an_offset_needs_one_even_when_loaded(name, tmp_path):
    model, kind, *_ = MODELS[name]
    X, y, offset = problem(kind)
    model = clone(model).set_params(penalty_factor=FACTORS).fit(X, y, offset=offset)
    model.save(tmp_path / "model.json")
    loaded = sl.load(tmp_path / "model.json")
    assert_array_equal(loaded.penalty_factor, FACTORS)
    assert_array_equal(*(m.predict(X, offset=offset) for m in (model, loaded)))
    for each in model, loaded:
        with pytest.raises(ValueError, match="was fitted with an offset"):
            each.predict(X)
    assert len(model.fit(X, y).predict(X)) == N


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("factors", "offset", "message"),
    [
        ([1, 1], None, "penalty_factor.* 6"),
        ([1, 1, -1, 1, 1, 1], None, "penalty_factor.*0 or more"),
        ([1, 1, np.nan, 1, 1, 1], None, "penalty_factor.*0 or more"),
        (None, np.zeros(7), rf"offset.*shape \({N},"),
    ],
)
def test_bad_input_says_what_was_expected(name, factors, offset, message):
    model, kind, *_ = MODELS[name]
    X, y, _ = problem(kind)
    with pytest.raises(ValueError, match=message):
        clone(model).set_params(penalty_factor=factors).fit(X, y, offset=offset)


def test_an_offset_that_is_not_finite_is_named():
    X, y, offset = problem("counts")
    offset[17] = -np.inf
    with pytest.raises(ValueError, match=r"offset.*row 17"):
        sl.PoissonRegressor().fit(X, y, offset=offset)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_an_unpenalised_column_can_still_separate_the_classes(l1_ratio):
    X, y, _ = problem("two")
    X[:, 0] = y * (np.arange(N) < 20)
    model = sl.LogisticRegression(l1_ratio=l1_ratio, penalty_factor=FACTORS)
    with pytest.raises(sl.SeparationError, match="`x0` separates"):
        model.fit(X, y)


@pytest.mark.parametrize("seed", range(10))
def test_more_unpenalised_columns_than_rows_fit_perfectly(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(30, 700)), rng.normal(size=30)
    factors = rng.uniform(0.2, 3, 700) * (rng.random(700) < 0.5)
    with warnings.catch_warnings(action="ignore", category=sl.RedundantColumnsWarning):
        model = sl.Lasso(0.1, penalty_factor=factors).fit(X, y)
    assert_allclose(model.predict(X), y, atol=1e-8)
    assert not model.coef_[factors > 0].any()


@pytest.mark.parametrize("factors", [(1, 3), (0, 1), (2, 0.01)])
def test_repeated_columns_share_a_weight_inversely_to_their_factors(factors):
    X, y, _ = problem("numbers", 3)
    X = np.column_stack([X[:, 0], X])
    coef = sl.Ridge(1e-12, penalty_factor=[*factors, 1, 1]).fit(X, y).coef_
    whole = np.linalg.lstsq(sm.add_constant(X[:, 1:]), y)[0][1]
    assert_allclose(coef[:2], whole * np.flip(factors) / sum(factors), atol=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_large_offsets_and_mixed_units_reach_the_optimum(seed):
    rng = np.random.default_rng(seed)
    kind, l1_ratio = rng.choice(["two", "three"]), rng.choice([0, 0.5, 1])
    X, y, offset = problem(kind, 20, 100)
    X, offset = X * 10 ** rng.uniform(-1, 1, 20), offset * rng.choice([-10, 10, 30])
    factors = rng.uniform(0.2, 3, 20)
    model = sl.LogisticRegression(l1_ratio=l1_ratio, penalty_factor=factors)
    model.fit(X, y, offset=offset)
    penalties = (1 - l1_ratio) * factors, l1_ratio * factors
    assert kkt_violation(model, kind, X, y, offset, *penalties) < 1e-3


def test_full_columns_stored_sparse_are_fitted_as_dense_ones_are():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 700)) * 10 ** rng.uniform(-2, 2, 700)
    y = rng.normal(size=100)
    model = sl.Lasso(5e-4).fit(sparse.csr_array(X), y)
    assert kkt_violation(model, "numbers", X, y, np.zeros(100), 0, 0.05) < 1e-6
