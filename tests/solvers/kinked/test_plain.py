"""The plain method reaches the optimum by each of its routes, or else says nothing."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import snapline as sl
from benchmarks import objectives
from benchmarks.data import Dense, Words
from snapline.objective import Parameters
from snapline.penalties import Penalty
from snapline.solvers import Solution
from snapline.solvers.kinked.plain.choice import solve_plainly
from tests import oracles
from tests.solvers.kinked.test_proximal_newton import awkward, objective_for, worst_miss


@np.errstate(all="ignore")
def attempt(X, y, classes, penalty, weights=None, fit_intercept=True, start=None):
    objective = objective_for(X, y.astype(float), classes, penalty, weights)
    return solve_plainly(
        objective.source, objective.loss, penalty, fit_intercept, start, 0.0
    )


def assert_six_digits(solution, X, y, classes, penalty, weights, fit_intercept):
    coef, intercept = solution.parameters
    model = SimpleNamespace(
        coef_=coef, intercept_=intercept, fit_intercept=fit_intercept
    )
    model.positive = penalty.positive
    if classes:
        model.classes_ = np.arange(2)
    expected = oracles.optimum_near(model, X, y, penalty.l2, weights, penalty.l1)
    oracles.assert_digits(model, *expected, X)


ROUTES = {
    "small": (Dense(300, 20, correlation=0.95, mixed_units=True), Penalty(l1=3.0)),
    "tall": (Dense(3000, 90, informative=15), Penalty(1.0, 90.0)),
    "float32": (Dense(3000, 90, informative=15, dtype=np.float32), Penalty(l1=90.0)),
    "by columns": (Dense(3000, 90, correlation=0.9, layout="F"), Penalty(0, 30, True)),
    "gradient steps": (Dense(1500, 420), Penalty(l1=15.0)),
    "wide": (Dense(60, 700, informative=8), Penalty(l1=5.0)),
    "sparse": (Words(1200, 900), Penalty(l1=4.0)),
    "positive": (Dense(100, 160), Penalty(positive=True)),
    "logistic": (Dense(1500, 220, 2, 40), Penalty(1.0, 4.0)),
    "wide logistic": (Dense(60, 700, 2, 8), Penalty(l1=0.5)),
    "sparse logistic": (Words(900, 900, 2), Penalty(l1=1.0)),
}


@pytest.mark.parametrize("is_usual", [True, False])
@pytest.mark.parametrize("route", ROUTES)
def test_each_route_gives_six_digits(route, is_usual):
    data, penalty = ROUTES[route]
    X, y = data()
    y = y if is_usual or data.classes else y - y.mean()
    weights = None if is_usual else np.random.default_rng(0).uniform(0.5, 2, len(y))
    problem = X, y, data.classes, penalty, weights, is_usual
    solution = attempt(*problem)
    assert isinstance(solution, Solution)
    assert_six_digits(solution, *problem)


@pytest.mark.parametrize("classes", [0, 2])
def test_columns_too_large_to_copy_are_used_where_they_lie(monkeypatch, classes):
    monkeypatch.setattr("snapline.solvers.kinked.plain.block.MAX_COPY", 1000)
    X, y = Dense(1500, 420, classes)()
    problem = X + 3, y, classes, Penalty(l1=2.0), None, True
    assert_six_digits(attempt(*problem), *problem)


def test_a_classifier_of_many_coefficients_is_within_its_gap():
    X, y = Words(800, 2500, 2)()
    rough = sl.LogisticRegression(l1_ratio=1).fit(X, y)
    coef, intercept = attempt(X, y, 2, Penalty(l1=1.0)).parameters
    best = sl.LogisticRegression.from_parameters(coef, intercept)
    assert worst_miss(X, y, 2, Penalty(l1=1.0), (coef, intercept)) < 1e-10
    found, least = (
        objectives.logistic(m, X, y, C=1.0, l1_ratio=1.0) for m in (rough, best)
    )
    assert found == pytest.approx(least, rel=1e-7)


@pytest.mark.parametrize("classes", [0, 2])
def test_any_answer_on_awkward_data_is_the_optimum(classes):
    answered = 0
    for seed in range(150):
        rng = np.random.default_rng([seed, classes])
        X, y = awkward(rng, classes)
        l1, l2 = 10 ** rng.uniform(-3, 2) * np.array([1, rng.integers(2)])
        weights = rng.uniform(0.1, 3, len(y)) if rng.random() < 0.3 else None
        problem = X, y, classes, Penalty(l2, l1, not classes and seed % 3 == 0)
        options = weights, rng.random() < 0.8
        if isinstance(found := attempt(*problem, *options), Solution):
            answered += 1
            assert worst_miss(*problem, found.parameters, *options) < 1e-8
    assert answered > 60


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("factor", [-1, 1e6, np.nan])
def test_a_bad_start_gives_no_wrong_answer(classes, factor):
    X, y = Dense(60, 300, classes, informative=3)()
    problem = X, y, classes, Penalty(l1=5.0)
    coef, intercept = attempt(*problem).parameters
    found = attempt(*problem, start=Parameters(factor * coef, intercept))
    assert (
        not isinstance(found, Solution) or worst_miss(*problem, found.parameters) < 1e-9
    )


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(300, 10), (3000, 90)])
def test_an_unpenalised_copy_of_a_column_is_left_to_the_general_method(shape, storage):
    X, y = Dense(*shape)()
    X = np.column_stack([X, X[:, (y @ X).argmax()]])
    assert not isinstance(attempt(storage(X), y, 0, Penalty(positive=True)), Solution)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("shape", [(200, 3), (3000, 100)])
def test_full_one_hot_sets_and_copies_are_fitted_plainly(shape, classes, storage):
    X, y = Dense(*shape, classes)()
    rng = np.random.default_rng(0)
    levels = [np.eye(k)[rng.integers(k, size=len(y))] for k in (2, 3, 4, 12)]
    X = np.column_stack([X, -X[:, 0], *levels])
    problem = storage(X), y, classes, Penalty(l1=0.3)
    assert worst_miss(*problem, attempt(*problem).parameters) < 1e-10


@pytest.mark.parametrize("data", [Dense(1500, 200, 0, 2), Dense(60, 900, 0, 2)])
@pytest.mark.parametrize("entry", [np.nan, np.inf, -np.inf])
def test_a_warm_start_hides_no_entry_that_is_not_finite(data, entry):
    X, y = data()
    model = sl.Lasso(0.3, positive=True, warm_start=True).fit(X, y)
    X[1, 3] = entry
    with pytest.raises(ValueError, match="row 1, column `x3`"):
        model.fit(X, y)


def test_a_target_far_from_zero_keeps_its_digits():
    X, y = Dense(1500, 420)()
    y = np.round(y * 1024) / 1024  # so that the shift below is exact
    near, far = (sl.Lasso(0.002).fit(X, y + shift).coef_ for shift in (0, 2.0**33))
    assert_allclose(far, near, rtol=1e-6, atol=1e-10)


def test_columns_far_from_zero_are_not_fitted_by_a_blurred_centre():
    X, y = Dense(500, 8)()
    found = attempt(X + 2.0**47, y, 0, Penalty(l1=5.0))
    assert not isinstance(found, Solution)


def test_float32_too_large_to_copy_gives_a_start_near_the_optimum(monkeypatch):
    X, y = Dense(1500, 420, 2, dtype=np.float32)()
    problem = X, y, 2, Penalty(l1=5.0)
    best = attempt(*problem).parameters.coef
    monkeypatch.setattr("snapline.solvers.kinked.plain.block.MAX_COPY", 1000)
    assert np.linalg.norm(attempt(*problem).coef - best) < 0.1 * np.linalg.norm(best)


def test_wide_float32_columns_are_measured_without_a_copy():
    X, y = Dense(60, 30_000, informative=3, dtype=np.float32)()
    tracemalloc.start()
    sl.Lasso().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes


@pytest.mark.parametrize("value", [0.0, 1.0])
@pytest.mark.parametrize("shape", [(400, 12), (1500, 150)])
@pytest.mark.filterwarnings("ignore::snapline.RedundantColumnsWarning")
def test_an_unpenalised_constant_column_is_named(shape, value):
    X, y = Dense(*shape)()
    X[:, 3] = value
    assert sl.LinearRegression(positive=True).fit(X, y).redundant_columns_ == [["x3"]]
