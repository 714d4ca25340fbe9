"""Every form of the Hessian leads to the optimality conditions, on awkward data."""

import tracemalloc
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, special

import snapline as sl
from benchmarks.data import Dense, Words
from snapline.data import MemorySource
from snapline.families import Binomial, Gaussian, Multinomial, Poisson
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty
from snapline.solvers import Status, solve
from snapline.solvers.proximal import proximal_newton, working_set
from tests import oracles


def objective_for(X, y, classes, penalty, weights=None, fit_intercept=True):
    loss = {0: Gaussian(), 2: Binomial()}.get(classes) or Multinomial(classes)
    y = {0: y[:, None], 2: 2.0 * y - 1}.get(classes, y)
    X = sparse.csr_array(X) if sparse.issparse(X) else X
    return Objective(MemorySource(X, y, weights), loss, penalty, fit_intercept)


def kkt_violation(X, y, classes, penalty, parameters, weights=None, fit_intercept=True):
    """Return the largest breach of an optimality condition, free of any units."""
    X = X.toarray() if sparse.issparse(X) else X
    weights = np.ones(len(y)) if weights is None else weights
    coef, intercept = parameters
    scores = X @ coef.T + intercept
    if classes > 2:
        slopes = special.softmax(scores, axis=1) - np.eye(classes)[y]
    else:
        slopes = (special.expit(scores) if classes else scores) - y[:, None]
    centred = X - fit_intercept * np.average(X, 0, weights)
    gradient = slopes.T * weights @ centred + penalty.l2 * coef
    at_zero = (-gradient if penalty.positive else abs(gradient)) - penalty.l1
    violations = np.where(coef, abs(gradient + penalty.l1 * np.sign(coef)), at_zero)
    norms = np.sqrt(weights @ (centred**2 + 1e-12 * X**2) + penalty.l2) + 1e-300
    level = fit_intercept * abs(weights @ slopes).max() / np.sqrt(weights.sum())
    return max((violations / norms).max(), level) / np.sqrt(weights @ (1 + y**2))


def awkward(rng, classes):
    """Draw columns that may be correlated, repeated, sparse, or in any units."""
    n_rows, n_columns = rng.choice([6, 40, 300]), rng.choice([1, 6, 30, 90])
    shared = rng.choice([0, 0.9, 0.9999])
    X = np.sqrt(1 - shared) * rng.normal(size=(n_rows, n_columns))
    X += np.sqrt(shared) * rng.normal(size=(n_rows, 1))
    is_sparse = rng.random() < 0.3
    X *= rng.random(X.shape) < (0.2 if is_sparse else 1)
    shape = n_columns, max(classes, 1)
    scores = X @ (rng.normal(size=shape) * (rng.random(shape) < 0.3))
    y = scores[:, 0] + rng.integers(2) * rng.normal(size=n_rows) + 5
    if classes:
        y = (scores + rng.gumbel(size=scores.shape)).argmax(1)
        y[:classes] = range(classes)
    if rng.random() < 0.4 and not is_sparse:
        X += 10 ** rng.uniform(0, 4, n_columns)
    if rng.random() < 0.5:
        X *= 10 ** rng.uniform(-4, 5, n_columns)
    if n_columns > 1 and rng.random() < 0.4:
        X[:, 1], X[:, 2], X[:, 3] = X[:, 0], 3, -2 * X[:, 4]
    return sparse.csr_array(X) if is_sparse else X, y


@pytest.mark.parametrize("classes", [0, 2, 3, 4])
@pytest.mark.parametrize("seed", range(30))
def test_the_optimality_conditions_hold(seed, classes):
    rng = np.random.default_rng([seed, classes])
    X, y = awkward(rng, classes)
    strength = 10 ** rng.uniform(-2 if classes else -7, 2)
    l1, l2 = strength * rng.permutation([[1, 0], [1, 0], [1, 1], [0.01, 1]])[0]
    penalty = Penalty(l2, l1)
    if not classes and rng.random() < 0.5:
        penalty = Penalty(l2, l1 * rng.integers(2), positive=True)
    weights = rng.uniform(0.1, 3, len(y)) if rng.random() < 0.3 else None
    options = weights, rng.random() < 0.8
    solution = solve(objective_for(X, y, classes, penalty, *options))
    assert solution.converged
    assert kkt_violation(X, y, classes, penalty, solution.parameters, *options) < 1e-8
    assert not penalty.positive or solution.parameters.coef.min() >= 0


@pytest.mark.parametrize("classes", [0, 2, 5])
@pytest.mark.parametrize("is_dense", [False, True])
def test_hessians_too_large_to_form_give_the_same_optimum(
    monkeypatch, is_dense, classes
):
    X, y = Words(1500, 300, classes, words_per_row=8)()
    X = X.toarray() if is_dense else X
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    penalty = Penalty(l2=0.1, l1=2.0, positive=not (is_dense or classes))
    objective = objective_for(X, y, classes, penalty, weights)
    monkeypatch.setattr(working_set, "_MOST_SPARSE", 10**6)
    expected = solve(objective).parameters
    monkeypatch.setattr(working_set, "_MOST_DENSE", 0)
    monkeypatch.setattr(working_set, "_MOST_SPARSE", 0)
    solution = solve(objective)
    assert solution.converged
    assert kkt_violation(X, y, classes, penalty, solution.parameters, weights) < 1e-9
    assert_array_equal(solution.parameters.coef == 0, expected.coef == 0)
    assert_allclose(solution.parameters.coef, expected.coef, rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize(
    ("data", "l1"),
    [
        (Dense(100_000, 160, informative=10, correlation=0.9), 500.0),
        (Dense(40_000, 40, 2, informative=5, mixed_units=True), 30.0),
        (Dense(40_000, 50, informative=5, correlation=0.99, dtype=np.float32), 30.0),
        (Dense(150, 3000, informative=10), 1e-4),
        (Dense(150, 1500, 2, informative=10), 0.1),
    ],
    ids=["tall", "tall logistic", "float32", "wide", "wide logistic"],
)
def test_working_sets_only_steer(data, l1):
    X, y = data()
    y = y if data.classes else y.astype(float)
    penalty = Penalty(l1=l1)
    solution = solve(objective_for(X, y, data.classes, penalty))
    assert solution.converged
    X = X.astype(float)
    assert kkt_violation(X, y, data.classes, penalty, solution.parameters) < 1e-10


def test_a_fit_that_runs_out_of_steps_says_so(monkeypatch):
    monkeypatch.setattr(proximal_newton, "_MAX_STEPS", 2)
    X, y = Dense(200, 5, 2)()
    solution = solve(objective_for(X, y, 2, Penalty(l1=0.1)))
    assert solution.convergence.status is Status.STALLED
    assert solution.unsettled


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("factor", [-1, 1e6, np.nan])
def test_a_bad_start_changes_nothing(classes, factor):
    X, y = Dense(200, 8, classes, informative=3)()
    objective = objective_for(X, y, classes, Penalty(l1=5.0))
    expected = solve(objective).parameters
    with np.errstate(all="ignore"):
        start = expected._replace(coef=factor * (expected.coef + 0.01))
    assert_allclose(solve(objective, start).parameters.coef, expected.coef, rtol=1e-6)


def test_a_dense_softmax_with_too_many_coefficients_for_a_matrix():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 300))
    y = (0.1 * X @ rng.normal(size=(300, 5)) + rng.gumbel(size=(1200, 5))).argmax(1)
    model = sl.LogisticRegression(l1_ratio=1).fit(X, y)
    gradient = (np.eye(5)[y] - model.predict_proba(X)).T @ X
    used = model.coef_ != 0
    assert used.sum() > 1000
    assert abs(gradient[used] - np.sign(model.coef_[used])).max() < 1e-5
    assert abs(gradient).max() < 1 + 1e-5


@pytest.mark.parametrize("shape", [(200, 5), (60, 300)])
@pytest.mark.parametrize("start", [None, 30.0])
def test_counts_reach_their_optimum(shape, start):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = rng.poisson(np.exp(4 + X[:, 0] - X[:, 1]))
    first = start and Parameters(np.full((1, shape[1]), start), np.zeros(1))
    solution = solve(Objective(MemorySource(X, y), Poisson(), Penalty(l1=20.0)), first)
    (coef,), intercept = solution.parameters
    gradient = (y - np.exp(X @ coef + intercept)) @ X
    assert solution.converged
    assert_allclose(gradient[coef != 0], 20 * np.sign(coef[coef != 0]), rtol=1e-6)
    assert abs(gradient).max() <= 20 * (1 + 1e-6)


def test_a_large_softmax_on_strongly_correlated_columns():
    X, y = Dense(400, 350, 6, correlation=0.99)()
    model = sl.LogisticRegression(C=3, l1_ratio=1).fit(X, y)
    gradient, used = 3 * (np.eye(6)[y] - model.predict_proba(X)).T @ X, model.coef_ != 0
    assert abs(gradient[used] - np.sign(model.coef_[used])).max() < 1e-4
    assert abs(gradient).max() < 1 + 1e-4


@pytest.mark.parametrize("n_rows", [90, 3000])
@pytest.mark.parametrize("repeats", [False, True])
def test_each_positive_target_gets_its_own_fit(n_rows, repeats):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    y = X[:, :2] + [1, 5] + rng.normal(size=(n_rows, 2))
    with warnings.catch_warnings(action="ignore", category=sl.RedundantColumnsWarning):
        wider = np.hstack([X, X]) if repeats else X
        found = sl.LinearRegression(positive=True).fit(wider, y).predict(wider)
    for k, target in enumerate(y.T):
        coef = optimize.nnls(X - X.mean(0), target - target.mean())[0]
        assert_allclose(found[:, k], (X - X.mean(0)) @ coef + target.mean(), atol=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_a_wide_lasso_in_mixed_units_finds_the_lightest_exact_fit(seed):
    """Under so faint a penalty, the optimum is that of a linear programme."""
    rng = np.random.default_rng(seed)
    Z, y = rng.normal(size=(8, 40)), rng.normal(size=8)
    units = 10 ** rng.uniform(7, 11, 40) * np.repeat([1, 1e-9], [10, 30])
    X = (Z + 1e5 * rng.random(40)) * units
    objective = objective_for(X, y, 0, Penalty(l1=1e-3), rng.uniform(1, 3, 8))
    solution = solve(objective)
    costs, A = np.tile(1e9 / units[:10], 2), (Z - Z.mean(0))[1:, :10]
    least = optimize.linprog(costs, A_eq=np.hstack([A, -A]), b_eq=(y - y.mean())[1:])
    assert solution.converged
    assert 1e9 * abs(solution.parameters.coef).sum() == pytest.approx(least.fun, 1e-5)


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


SHAPES = {
    "small": (Dense(300, 20, correlation=0.95, mixed_units=True), Penalty(l1=3.0)),
    "tall": (Dense(3000, 90, informative=15), Penalty(1.0, 90.0)),
    "float32": (Dense(3000, 90, informative=15, dtype=np.float32), Penalty(l1=90.0)),
    "by columns": (Dense(3000, 90, correlation=0.9, layout="F"), Penalty(0, 30, True)),
    "all in use": (Dense(1500, 420), Penalty(l1=15.0)),
    "wide": (Dense(60, 700, informative=8), Penalty(l1=5.0)),
    "sparse": (Words(1200, 900), Penalty(l1=4.0)),
    "positive": (Dense(100, 160), Penalty(positive=True)),
    "logistic": (Dense(1500, 220, 2, 40), Penalty(1.0, 4.0)),
    "wide logistic": (Dense(60, 700, 2, 8), Penalty(l1=0.5)),
    "sparse logistic": (Words(900, 900, 2), Penalty(l1=1.0)),
}


@pytest.mark.parametrize("is_usual", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_six_digits(shape, is_usual):
    data, penalty = SHAPES[shape]
    X, y = data()
    y = y if is_usual or data.classes else y - y.mean()
    weights = None if is_usual else np.random.default_rng(0).uniform(0.5, 2, len(y))
    problem = X, y, data.classes, penalty, weights, is_usual
    solution = solve(objective_for(*problem))
    assert solution.converged
    assert_six_digits(solution, *problem)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("shape", [(200, 3), (3000, 100)])
def test_full_one_hot_sets_and_copies(shape, classes, storage):
    X, y = Dense(*shape, classes)()
    rng = np.random.default_rng(0)
    levels = [np.eye(k)[rng.integers(k, size=len(y))] for k in (2, 3, 4, 12)]
    X = np.column_stack([X, -X[:, 0], *levels])
    problem = storage(X), y, classes, Penalty(l1=0.3)
    assert kkt_violation(*problem, solve(objective_for(*problem)).parameters) < 1e-10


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


def test_wide_float32_columns_are_measured_without_a_copy():
    X, y = Dense(200, 30_000, informative=3, dtype=np.float32)()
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
