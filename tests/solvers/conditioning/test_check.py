"""On nearly dependent columns a fit is right, or else it warns and names them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from scipy.special import expit, softmax

import snapline as sl
from tests.oracles import right_or_naming
from tests.problems import words
from tests.solvers.conditioning.test_dependencies import DEPENDENCIES

pytestmark = pytest.mark.filterwarnings("error")
SHAPES = [(300, 8, np.asarray), (3000, 2500, sparse.csr_array)]


def events(n_rows, n_columns, per_second=1000):
    """Start and end times: large columns whose small difference carries the signal."""
    rng = np.random.default_rng(0)
    X = (rng.random((n_rows, n_columns)) < min(0.3, 15 / n_columns)).astype(float)
    durations = rng.integers(0, 600, n_rows)
    X[:, 0] = 1.7e9 * per_second + rng.integers(0, 3e7 * per_second, n_rows)
    X[:, 1] = X[:, 0] + durations
    signal = X[:, 2:8] @ [3, -3, 1, -1, 0, 0] + (durations - 300) / 150
    return X, signal + rng.logistic(size=n_rows)


def scores_of(model, X):
    """Work from the durations, so that nothing large cancels."""
    coef = np.atleast_2d(model.coef_)
    both = coef[:, 0] + coef[:, 1]
    scores = np.outer(X[:, 0], both) + np.outer(X[:, 1] - X[:, 0], coef[:, 1])
    return scores + X[:, 2:] @ coef[:, 2:].T + model.intercept_


def assert_optimal(model, X, slopes, l1):
    coef, durations = np.atleast_2d(model.coef_), X[:, 1] - X[:, 0]
    assert abs(slopes.T @ X[:, 2:]).max() < l1 * 1.001
    # A trade between the two times costs 2 * l1 at the most.
    assert abs(durations @ slopes).max() < 2 * l1 + 1e-4 * np.linalg.norm(durations)
    assert coef[-1, 1] > 2e-3


@pytest.mark.parametrize(("n_rows", "n_columns", "store"), SHAPES)
@right_or_naming("x1`")
def test_a_lasso_finds_the_duration(n_rows, n_columns, store):
    X, y = events(n_rows, n_columns)
    model = sl.Lasso(4 / n_rows).fit(store(X), y)
    assert_optimal(model, X, scores_of(model, X) - y[:, None], l1=4)


@pytest.mark.parametrize("edges", [[0], [-1, 1]])
@pytest.mark.parametrize(("n_rows", "n_columns", "store"), SHAPES)
@right_or_naming("x1`")
@pytest.mark.slow
def test_a_classifier_finds_the_duration(n_rows, n_columns, store, edges):
    X, y = events(n_rows, n_columns)
    y = np.digitize(y, edges)
    model = sl.LogisticRegression(l1_ratio=1).fit(store(X), y)
    scores = scores_of(model, X)
    if len(edges) == 1:
        scores = np.column_stack([0 * scores, scores])
    assert_optimal(model, X, softmax(scores, axis=1) - np.eye(len(edges) + 1)[y], l1=1)


@right_or_naming("x1`")
def test_a_lasso_of_only_the_two_times():
    X, y = events(300, 8)
    model = sl.Lasso(1e-9).fit(X[:, :2], y)
    plain = np.column_stack([X[:, 1] - X[:, 0], X[:, 0] / 1e12, np.ones(300)])
    assert_allclose(model.coef_[1], np.linalg.lstsq(plain, y)[0][0], rtol=1e-6)


def test_a_lasso_grid_widens_until_the_duration_is_in():
    X, y = events(300, 8, per_second=1)
    X[:, 2:] = np.random.default_rng(1).normal(size=(300, 6))
    assert sl.LassoCV(alphas=10, cv=3).fit(X, y).coef_[1] > 4e-3


@right_or_naming("x1`")
@pytest.mark.slow
def test_times_so_large_that_the_solver_rescales_them():
    X, y = events(3000, 2500)
    X[:, :2] *= 1e6
    model = sl.LogisticRegression(l1_ratio=1).fit(sparse.csr_array(X), y > 0)
    assert model.coef_[0, 1] > 2e-9


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("shape", [(8, 14), (30, 200), (100, 30)])
@right_or_naming("x0`", "x1`", "x2`")
def test_exact_copies_in_large_units_share_their_weight(shape, n_classes, storage):
    """A ridge has one optimum, and swapping two copies must leave it as it is."""
    rng = np.random.default_rng(shape)
    X = rng.normal(size=shape)
    y = X[:, :3] @ [2, -1, 1] + rng.normal(size=len(X))
    X *= np.append([1e11, 1e8, 1e5], 10 ** rng.uniform(-6, 4, shape[1] - 3))
    model = sl.ElasticNet(0.01)
    if n_classes:
        model = sl.LogisticRegression(l1_ratio=0.5)
        y = (y + 3 * rng.normal(size=len(y))).argsort().argsort() * n_classes // len(y)
    signs = np.array([1, -1, 1])
    coef = np.atleast_2d(model.fit(storage(np.hstack([X, X[:, :3] * signs])), y).coef_)
    assert coef[:, :3].any()
    assert_allclose(coef[:, :3], coef[:, -3:] * signs, rtol=1e-6)


def wide(n_rows, n_columns, dtype):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, n_columns)) + 10 ** rng.uniform(0, 4, n_columns)
    X = (X * 10 ** rng.uniform(0, 3, n_columns)).astype(dtype)
    return X, rng.normal(size=n_rows)


@pytest.mark.parametrize("alpha", [1e-13, 1e-16, 1e-24])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(8, 14), (40, 300)])
@right_or_naming()
def test_a_vanishing_lasso_solves_the_linear_programme(shape, dtype, alpha):
    X, y = wide(*shape, dtype)
    A = np.diff(X.astype(float), axis=0)
    least = optimize.linprog(np.ones(2 * shape[1]), A_eq=np.c_[A, -A], b_eq=np.diff(y))
    expected = np.subtract(*least.x.reshape(2, -1))
    assert_allclose(sl.Lasso(alpha).fit(X, y).coef_, expected, rtol=1e-6, atol=1e-13)


@right_or_naming()
def test_a_vanishing_elastic_net_is_a_shrunken_combination_of_the_rows():
    X, y = wide(40, 300, np.float64)
    coef, A = sl.ElasticNet(1e-20).fit(X, y).coef_, np.diff(X, axis=0)
    used = coef != 0
    slopes = (coef + np.sign(coef))[used]
    gradient = np.linalg.lstsq(A[:, used].T, slopes)[0] @ A
    assert_allclose(A @ coef, np.diff(y), rtol=1e-6)
    assert_allclose(gradient[used], slopes, rtol=1e-7)
    assert abs(gradient[~used]).max() <= 1


@pytest.mark.parametrize("name", ["multiple", "sum"])
@pytest.mark.parametrize("unit", [10, 2.0**28, 2.0**50])
@right_or_naming("x0`", "x2`")
def test_conjugate_gradients_keep_to_the_dependencies(name, unit):
    X, y = words(0, 1500, 1100)
    a, b = np.random.default_rng(0).integers(999, size=(2, 1500, 1)) * unit
    coef = sl.Ridge().fit(sparse.hstack([a, b, DEPENDENCIES[name](a, b), X]), y).coef_
    assert coef[0]
    assert_allclose(coef[2], DEPENDENCIES[name](coef[0], coef[1]), 1e-6)


@pytest.mark.parametrize(
    "model", [sl.Lasso(4 / 300), sl.LogisticRegression(l1_ratio=1)], ids=repr
)
def test_times_in_seconds_need_no_warning(model):
    X, y = events(300, 8, per_second=1)
    is_lasso = isinstance(model, sl.Lasso)
    scores = scores_of(model.fit(X, y if is_lasso else y > 0), X)[:, 0]
    slopes = scores - y if is_lasso else expit(scores) - (y > 0)
    assert_optimal(model, X, slopes[:, None], l1=4 if is_lasso else 1)


@pytest.mark.parametrize("seed", range(24))
@right_or_naming("x0`", "x1`")
def test_a_lasso_on_nearly_collinear_columns_has_six_digits(hard_cases, seed):
    rng = np.random.default_rng(seed)
    X, closeness = rng.normal(size=(40, 5)), 10 ** -rng.uniform(4, 13)
    y = X @ [1, 2, -1, 0, 0.5] + rng.normal(size=40)
    X[:, 1] = X[:, 0] + closeness * X[:, 1]
    X[:, :2] *= 10 ** rng.uniform(0, 12)
    alpha, ratio = 10 ** rng.uniform(-8, -1), rng.choice([0.5, 1])
    model = sl.ElasticNet(alpha, l1_ratio=ratio).fit(X, y)
    # The reference proves the signs optimal, or raises.
    exact = hard_cases.exact_elastic_net(X, y, alpha, ratio, np.sign(model.coef_))
    assert_allclose(model.coef_, exact[:-1].astype(float), 1e-6)
