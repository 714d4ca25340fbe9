"""L1 penalties and `positive=True`, against exact answers."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import snapline as sl
from benchmarks import objectives
from benchmarks.data import Dense
from tests.oracles import right_or_naming

pytestmark = pytest.mark.filterwarnings("error")
every_storage = pytest.mark.parametrize("store", [np.asarray, sparse.csc_matrix])


def solution_of(model):
    return np.append(model.coef_, model.intercept_)


def columns(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12 if kind == "wide" else 60, 20 if kind == "wide" else 7))
    y = X[:, :4] @ [2, -1, 0.5, 1] + rng.normal(4, 0.5, len(X))
    if kind == "units":
        X = (X + np.logspace(0, 7, 7)) * np.logspace(-6, 6, 7)
    if kind == "nearly repeated":
        X[:, 4:] = X[:, :3] + [1e-4, 1e-6, 1e-8] * X[:, 4:]
    if kind == "powers":
        X = np.linspace(1, 3, len(X))[:, None] ** np.arange(1, 8)
        y += np.exp(X[:, 0]) - 8
    return X, y


@every_storage
@pytest.mark.parametrize("ratio", [1.0, 0.3])
@pytest.mark.parametrize("alpha", [0.1, 1e-5, 1e-11])
@pytest.mark.parametrize("kind", ["units", "nearly repeated", "powers", "wide"])
def test_six_digits_and_exact_zeros(hard_cases, kind, alpha, ratio, store):
    X, y = columns(kind)
    model = sl.ElasticNet(alpha, l1_ratio=ratio)
    if (kind, alpha, ratio) == ("nearly repeated", 1e-11, 1.0):  # beyond a Gram matrix
        with pytest.warns(ConvergenceWarning, match="`x6`.*`x2`"):
            model.fit(store(X), y)
        return
    model.fit(store(X), y)
    # The reference proves the signs optimal, or raises.
    exact = hard_cases.exact_elastic_net(X, y, alpha, ratio, np.sign(model.coef_))
    assert_allclose(solution_of(model), exact.astype(float), rtol=1e-6)


@every_storage
@pytest.mark.parametrize(("C", "ratio"), [(0.2, 1.0), (30.0, 1.0), (1.0, 0.5)])
@pytest.mark.parametrize("kind", ["units", "nearly repeated", "powers"])
def test_six_digits_in_logistic_regression(hard_cases, kind, C, ratio, store):
    X, y = columns(kind)
    y = (y + np.random.default_rng(1).logistic(0, 2, len(y)) > 4).astype(int)
    model = sl.LogisticRegression(C=C, l1_ratio=ratio).fit(store(X), y)
    signs = np.sign(model.coef_[0])
    exact = hard_cases.exact_logistic(X, y, C, l1_ratio=ratio, signs=signs)
    assert_allclose(solution_of(model), exact.astype(float).ravel(), rtol=1e-6)


@pytest.mark.parametrize("ratio", [1.0, 0.5])
@pytest.mark.parametrize("classes", [3, 4])
def test_softmax_has_one_answer_whatever_the_storage_and_order(classes, ratio):
    X, y = Dense(300, 8, classes, mixed_units=True)()
    model = sl.LogisticRegression(l1_ratio=ratio)
    expected = solution_of(model.fit(X, y))
    again = solution_of(model.fit(sparse.csr_array(X[::-1]), y[::-1]))
    assert_allclose(again, expected, rtol=1e-6)
    assert model.intercept_.sum() == pytest.approx(0, abs=1e-9)


@right_or_naming("x0`")
def test_an_elastic_net_shares_weight_equally_between_large_copies():
    X, y = Dense(100, 3)()
    coef = sl.ElasticNet(0.01).fit(1e6 * X[:, [0, 0, 1, 2]], y).coef_
    assert coef[0] == pytest.approx(coef[1], rel=1e-6)


def test_a_weight_is_a_number_of_copies():
    X, y = Dense(50, 6, informative=3)()
    counts = np.arange(50) % 4
    weighted = sl.ElasticNet(0.2).fit(X, y, sample_weight=counts)
    repeated = sl.ElasticNet(0.2).fit(X.repeat(counts, 0), y.repeat(counts))
    assert_allclose(solution_of(weighted), solution_of(repeated), rtol=1e-9)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(40,), (40, 1), (40, 3)])
def test_shapes_are_those_of_scikit_learn(shape, fit_intercept):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 5)), rng.normal(size=shape)
    ours, theirs = (
        library.Lasso(0.1, fit_intercept=fit_intercept, tol=1e-12).fit(X, y)
        for library in (sl, linear_model)
    )
    for name in ("coef_", "intercept_", "dual_gap_", "n_iter_", "sparse_coef_"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-8, strict=True)


def test_each_target_is_fitted_as_if_alone():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 600))
    Y = X[:, :3] * [1, -1e6, 1] + rng.normal(size=(80, 3))
    for model in sl.Lasso(0.3), sl.Ridge(30, positive=True):
        alone = [model.fit(X, y).coef_ for y in Y.T]
        assert_allclose(model.fit(X, Y).coef_, alone, rtol=1e-6)


def test_a_warm_start_saves_steps_and_changes_nothing():
    X, y = Dense(100, 1000, informative=10)()
    model = sl.Lasso(0.05, warm_start=True).fit(X, y)
    coef, steps = model.coef_, model.n_iter_
    assert model.fit(X, y).n_iter_ < steps
    assert_allclose(model.coef_, coef, rtol=1e-9)
    assert model.set_params(positive=True).fit(X, y).coef_.min() == 0
    assert model.fit(X[:, :5], y).coef_.shape == (5,)


def test_the_ends_of_the_range_are_least_squares_and_ridge():
    X, y = Dense(50, 6)()
    for model, same in [
        (sl.Lasso(0), sl.LinearRegression()),
        (sl.ElasticNet(0.1, l1_ratio=0), sl.Ridge(5)),
    ]:
        assert_allclose(model.fit(X, y).coef_, same.fit(X, y).coef_)
        assert 0 <= model.dual_gap_ < 1e-20


def test_the_duality_gap_bounds_the_distance_from_the_optimum(monkeypatch):
    X, y = Dense(60, 450, informative=20)()
    best = sl.Lasso(0.02).fit(X, y)
    assert 0 <= best.dual_gap_ < 1e-10
    monkeypatch.setattr("snapline.solvers.proximal.proximal_newton._MAX_STEPS", 1)
    with pytest.warns(UserWarning, match="did not reach the optimum"):
        early = sl.Lasso(0.02).fit(X, y)
    values = [objectives.lasso(model, X, y, 0.02) for model in (early, best)]
    assert early.dual_gap_ >= values[0] - values[1] > 0


@pytest.mark.parametrize("X", [np.zeros((5, 2)), np.ones((5, 2)), np.ones((1, 2))])
def test_columns_that_say_nothing_get_nothing(X):
    y = np.arange(len(X)) + 1.0
    model = sl.Lasso(0.1).fit(X, y)
    assert_array_equal(model.coef_, 0)
    assert model.intercept_ == pytest.approx(y.mean())


@pytest.mark.parametrize(
    "argument", [{"alpha": -1}, {"alpha": np.inf}, {"l1_ratio": 2}, {"positive": "no"}]
)
def test_a_bad_argument_is_named(argument):
    with pytest.raises(ValueError, match=f"'{next(iter(argument))}' parameter"):
        sl.ElasticNet(**argument).fit([[0], [1]], [0, 1])


def test_a_missing_value_is_found_in_a_column_that_is_never_used():
    X, y = Dense(20_000, 200, informative=3)()
    X[12_345, 150] = np.nan
    with pytest.raises(ValueError, match="row 12345, column `x150`"):
        sl.Lasso().fit(X, y)


@every_storage
@pytest.mark.parametrize("alpha", [0.0, 2.0])
@pytest.mark.parametrize("kind", ["units", "nearly repeated", "powers"])
def test_positive_coefficients_are_exact(hard_cases, kind, alpha, store):
    X, y = columns(kind)
    model = sl.Ridge(alpha, positive=True).fit(store(X), y)
    used = model.coef_ > 0
    exact = hard_cases.exact_ridge(X[:, used], y, alpha)
    assert_allclose(solution_of(model)[[*used, True]], exact.astype(float), rtol=1e-6)
    errors = hard_cases.exact_predictions(X[:, used], exact) - y
    assert (errors @ hard_cases.exact(X[:, ~used]) > 0).all()
    assert_array_equal(model.coef_[~used], 0)


@every_storage
def test_of_redundant_positive_fits_the_shortest_is_given(store):
    a, b, c = np.random.default_rng(0).normal(size=(3, 30))
    # The shortest fit of any sign would give b a weight of -1.
    X = np.column_stack([a, b, a + b, c, 2 * c])
    with pytest.warns(sl.RedundantColumnsWarning, match="`x3`.*`x4`"):
        model = sl.LinearRegression(positive=True).fit(store(X), 5 * a + b + 5 * c)
    assert_allclose(model.coef_, [4, 0, 1, 1, 2], rtol=1e-9)


def test_a_wide_positive_fit_is_the_shortest():
    X, y = Dense(10, 60)()
    with pytest.warns(sl.RedundantColumnsWarning):
        model = sl.LinearRegression(positive=True).fit(X + 1000, y)
    assert_allclose(model.predict(X + 1000), y)
    # The shortest is the positive part of a combination of the rows.
    X, used = X - X.mean(0), model.coef_ > 0
    mix = np.linalg.lstsq(X[:, used].T, model.coef_[used], rcond=1e-9)[0]
    assert_allclose(model.coef_, (mix @ X).clip(0), atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_a_wide_positive_fit_in_mixed_units_has_six_digits(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(8, 40)) * np.logspace(-3, 3, 40), rng.normal(size=8)
    with pytest.warns(sl.RedundantColumnsWarning):
        coef = sl.LinearRegression(positive=True, fit_intercept=False).fit(X, y).coef_
    with mpmath.workdps(50):
        used = mpmath.matrix(X[:, coef > 0].tolist())
        mix = mpmath.lu_solve(used * used.T, mpmath.matrix(y.tolist()))
        exact = np.array(list(mpmath.matrix(X.T.tolist()) * mix), float)
    assert_allclose(coef, exact.clip(0), rtol=1e-6)
