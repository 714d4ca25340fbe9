import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.exceptions import ConvergenceWarning

import snapline as sl
from snapline.objective.products import HessianProducts
from snapline.solvers.newton.steps import CholeskySteps
from tests import oracles
from tests.problems import STORAGES, draw, words

pytestmark = pytest.mark.filterwarnings("error")


def assert_optimal(model, X, y, weights=None):
    optimum = oracles.optimum_near(model, X, y, 1 / model.C, weights)
    oracles.assert_digits(model, *optimum, X)


@pytest.mark.parametrize("seed", range(30))
def test_small_problems_in_any_units(seed):
    rng = np.random.default_rng(seed)
    X, y = draw(seed, 1500, rng.choice([1, 4, 10]), rng.choice([2, 3, 4]))
    weights = rng.choice([0, 1, 2.5], len(y)) if seed % 3 == 0 else None
    C = rng.choice([0.01, 1, 1e4, np.inf])
    model = sl.LogisticRegression(C=C, fit_intercept=seed % 5 > 0).fit(X, y, weights)
    assert_optimal(model, X, y, weights)


@pytest.mark.parametrize("storage", STORAGES)
def test_every_storage_gives_the_optimum_across_blocks(storage):
    X, y = draw(1, 90_000, 12, 2)
    assert_optimal(sl.LogisticRegression().fit(STORAGES[storage](X), y), X, y)


@pytest.mark.parametrize("C", [1, np.inf])
@pytest.mark.parametrize(
    ("n_classes", "correlation", "dtype"),
    [(2, 0.9999999, np.float64), (3, 0.5, np.float32), (3, 0.999, np.float64)],
)
def test_sampled_curvature_reaches_the_optimum(C, n_classes, correlation, dtype):
    X, y = draw(2, 40_000, 10, n_classes, awkward=False, correlation=correlation)
    X, order = X.astype(dtype), np.argsort(y)
    assert_optimal(sl.LogisticRegression(C=C).fit(X[order], y[order]), X, y)


@pytest.mark.parametrize("C", [1, 1e6, np.inf])
def test_rare_levels_and_rare_events_that_a_sample_misses(C):
    rng = np.random.default_rng(3)
    X = np.column_stack([rng.normal(size=(120_000, 4)), np.zeros((120_000, 5))])
    y = (rng.logistic(size=len(X)) < X[:, 0] - 7).astype(int)
    for level in range(5):
        rows = rng.choice(len(X), 3 + level)
        X[rows, 4 + level], y[rows] = 1, np.arange(3 + level) > 0
    assert_optimal(sl.LogisticRegression(C=C).fit(X, y), X, y)


@pytest.mark.parametrize("C", [1, 1e4, 1e8])
def test_unscaled_breast_cancer(C):
    X, y = load_breast_cancer(return_X_y=True)
    assert_optimal(sl.LogisticRegression(C=C).fit(X, y), X, y)


def test_digits():
    X, y = load_digits(return_X_y=True)
    assert_optimal(sl.LogisticRegression().fit(X, y), X, y)


@pytest.mark.parametrize("n_rows", [300, 30_000])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_repeated_column_gets_half_the_effect(n_rows, n_classes):
    X, y = draw(4, n_rows, 12, n_classes)
    alone = sl.LogisticRegression(C=np.inf).fit(X, y)
    with pytest.warns(sl.RedundantColumnsWarning, match="`x0` and `x12`"):
        model = sl.LogisticRegression(C=np.inf).fit(np.column_stack([X, X[:, 0]]), y)
    expected = np.column_stack([alone.coef_, alone.coef_[:, 0]])
    expected[:, [0, -1]] /= 2
    np.testing.assert_allclose(model.coef_, expected, 2e-6)


def test_polynomial_in_calendar_years():
    rng = np.random.default_rng(5)
    year = rng.integers(1985, 2025, 3000).astype(float)
    y = rng.logistic(size=3000) < np.sin(year / 8)
    powers = np.arange(1, 5)
    raw, shifted = year[:, None] ** powers, (year[:, None] - 2005) ** powers
    model, reference = (
        sl.LogisticRegression(C=np.inf).fit(X, y) for X in (raw, shifted)
    )
    assert_optimal(reference, shifted, y)
    np.testing.assert_allclose(
        model.decision_function(raw), reference.decision_function(shifted), atol=1e-5
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_more_columns_than_rows(n_classes):
    X, y = draw(6, 40, 130, n_classes, awkward=False)
    assert_optimal(sl.LogisticRegression().fit(X + 50, y), X + 50, y)


def duality_gap(model, X, y):
    """An upper bound on the relative distance from the optimum, from the gradient."""
    targets = y[:, None] == model.classes_
    slopes = (model.predict_proba(X) - targets)[:, -len(model.coef_) :]
    gradient = X.astype(float).T @ slopes + model.coef_.T / model.C
    assert np.abs(slopes.mean(0)).max() < 1e-7
    return (
        model.C * (gradient**2).sum() / 2 / oracles.cross_entropy_objective(model, X, y)
    )


MANY_COEFFICIENTS = {
    "class blocks": lambda: draw(7, 4000, 210, 10, awkward=False, correlation=0.9),
    "shared axes": lambda: draw(8, 1500, 410, 150, awkward=False),
    "sparse": lambda: words(9, 4000, 3000, 2),
    "sparse softmax": lambda: words(10, 3000, 1200, 4),
}


@pytest.mark.parametrize(
    ("kind", "is_copied"),
    [*((kind, False) for kind in MANY_COEFFICIENTS), ("class blocks", True)],
)
def test_many_coefficients_stop_within_the_stated_gap(kind, is_copied, monkeypatch):
    monkeypatch.setattr(HessianProducts, "is_affordable", lambda _: is_copied)
    X, y = MANY_COEFFICIENTS[kind]()
    X, y = X.astype(np.float32), np.unique(y, return_inverse=True)[1]
    tight = sl.LogisticRegression(tol=1e-13).fit(X, y)
    assert duality_gap(tight, X, y) < 1e-9
    value, best = (
        oracles.cross_entropy_objective(model, X, y)
        for model in (sl.LogisticRegression().fit(X, y), tight)
    )
    assert value <= best * (1 + 1e-7)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_many_coefficients_without_a_penalty_still_name_a_repeated_column(store):
    rng = np.random.default_rng(17)
    X, y = rng.normal(size=(4000, 85)), rng.integers(25, size=4000)
    alone = sl.LogisticRegression(C=np.inf).fit(store(X), y)
    slopes = alone.predict_proba(X) - (y[:, None] == alone.classes_)
    assert np.abs(slopes.T @ X).max() < 1e-5
    with pytest.warns(sl.RedundantColumnsWarning, match="`x0` and `x85`"):
        model = sl.LogisticRegression(C=np.inf).fit(store(np.c_[X, X[:, 0]]), y)
    np.testing.assert_allclose(2 * model.coef_[:, 0], alone.coef_[:, 0], 1e-5)


@pytest.mark.parametrize("n_rows", [300, 30_000])
def test_a_warm_start_changes_the_steps_and_not_the_answer(n_rows):
    X, y = draw(11, n_rows, 8, 3)
    model = sl.LogisticRegression(warm_start=True).fit(X, y)
    cold_steps = model.n_iter_[0]
    assert model.fit(X, y).n_iter_[0] < cold_steps
    model.coef_ = -50 * model.coef_ + 1 / X.std(0)
    assert_optimal(model.fit(X, y), X, y)


def test_a_penalty_lost_in_rounding_names_the_column_that_runs_away():
    X, y = draw(13, 200, 3, 2, awkward=False)
    X[:, 2] = 1e12 * (y * (X[:, 0] > 1))
    with pytest.warns(ConvergenceWarning, match="`x2` had not settled"):
        sl.LogisticRegression().fit(X, y)


@pytest.mark.parametrize(
    ("store", "n_columns", "n_classes"),
    [(sparse.csr_array, 2500, 2), (sparse.csr_array, 800, 3), (np.asarray, 300, 8)],
)
def test_the_difference_of_two_timestamps_is_not_overlooked(
    store, n_columns, n_classes
):
    rng = np.random.default_rng(14)
    start, duration = rng.uniform(1.6e9, 1.7e9, 2000), rng.uniform(0, 600, 2000)
    y = np.digitize(
        duration + rng.normal(0, 30, 2000), np.arange(1, n_classes) * 600 / n_classes
    )
    text = words(14, 2000, n_columns)[0].toarray()
    X = np.column_stack([text, start, start + duration])
    model = sl.LogisticRegression().fit(store(X), y)
    # The same scores can be had, at a known cost in penalty, from the duration.
    plain = np.column_stack([text, duration / np.sqrt(2)])
    rival = sl.LogisticRegression(tol=1e-12).fit(store(plain), y)
    assert duality_gap(rival, plain, y) < 1e-8
    reachable = oracles.cross_entropy_objective(rival, plain, y)
    assert oracles.cross_entropy_objective(model, X, y) <= reachable * (1 + 1e-7)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_optimum_of_zero_is_reached_without_complaint(n_classes):
    X = np.tile(np.random.default_rng(15).normal(size=(50, 2)), (n_classes, 1))
    model = sl.LogisticRegression().fit(X, np.arange(len(X)) // 50)
    assert np.abs(model.coef_).max() < 1e-12


@pytest.mark.parametrize("C", [1, np.inf])
@pytest.mark.parametrize("sentinel", [999_999_999, 1e12])
@pytest.mark.parametrize(
    ("n_rows", "n_columns"), [(300, 2), (200_000, 2), (60_000, 12)]
)
def test_one_huge_cell_on_the_right_side_changes_nothing(
    C, sentinel, n_rows, n_columns
):
    X, y = draw(16, n_rows, n_columns, 2, awkward=False)
    clean = sl.LogisticRegression(C=C).fit(X, y)
    X, y = (
        np.vstack([X, sentinel * np.eye(n_columns)[0]]),
        np.append(y, clean.coef_[0, 0] > 0),
    )
    model = sl.LogisticRegression(C=C).fit(X, y)
    np.testing.assert_allclose(model.coef_, clean.coef_, 1e-6)


def test_a_fit_that_runs_out_of_steps_names_the_columns(monkeypatch):
    monkeypatch.setattr(CholeskySteps, "limit", 2)
    with pytest.warns(ConvergenceWarning, match="`x0` had not settled"):
        model = sl.LogisticRegression().fit(*draw(12, 100, 1, 2, awkward=False))
    assert model.convergence_.status == "stalled"
