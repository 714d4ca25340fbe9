"""Every form of the Hessian leads to the optimality conditions, on awkward data."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, special

import snapline as sl
from benchmarks.data import Dense, Words
from snapline.data import MemorySource
from snapline.losses import Logistic, Loss, Softmax, Squared
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty
from snapline.solvers import Status, solve
from snapline.solvers.kinked import proximal_newton, sparse_copy
from snapline.solvers.kinked import working_set as working
from snapline.solvers.kinked.minimise import minimise_kinked


def objective_for(X, y, classes, penalty, weights=None, fit_intercept=True):
    loss = {0: Squared(), 2: Logistic()}.get(classes) or Softmax(classes)
    y = {0: y[:, None], 2: 2.0 * y - 1}.get(classes, y)
    X = sparse.csr_array(X) if sparse.issparse(X) else X
    return Objective(MemorySource(X, y, weights), loss, penalty, fit_intercept)


def worst_miss(X, y, classes, penalty, parameters, weights=None, fit_intercept=True):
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
    misses = np.where(coef, abs(gradient + penalty.l1 * np.sign(coef)), at_zero)
    norms = np.sqrt(weights @ (centred**2 + 1e-12 * X**2) + penalty.l2) + 1e-300
    level = fit_intercept * abs(weights @ slopes).max() / np.sqrt(weights.sum())
    return max((misses / norms).max(), level) / np.sqrt(weights @ (1 + y**2))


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
    assert worst_miss(X, y, classes, penalty, solution.parameters, *options) < 1e-8
    assert not penalty.positive or solution.parameters.coef.min() >= 0


@pytest.mark.parametrize("classes", [0, 2, 5])
@pytest.mark.parametrize(
    "form", ["streamed", "small", "columns", "blocks", "small blocks"]
)
def test_hessians_too_large_to_form_give_the_same_optimum(monkeypatch, form, classes):
    X, y = Words(1500, 300, classes, words_per_row=8)()
    X = X.toarray() if form == "streamed" else X
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    penalty = Penalty(
        l2=0.1, l1=2.0, positive=form in ("small", "columns") and not classes
    )
    objective = objective_for(X, y, classes, penalty, weights)
    expected = solve(objective).parameters
    monkeypatch.setattr(working, "_fits", lambda *_: False)
    if "small" not in form:
        monkeypatch.setattr(sparse_copy.SmallSparse, "MAX_ENTRIES", 0)
    if "blocks" in form:
        monkeypatch.setattr(sparse_copy, "_PATIENCE", -np.inf)
    solution = solve(objective)
    assert solution.converged
    assert worst_miss(X, y, classes, penalty, solution.parameters, weights) < 1e-9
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
def test_samples_float32_hessians_and_working_sets_only_steer(data, l1):
    X, y = data()
    y = y if data.classes else y.astype(float)
    penalty = Penalty(l1=l1)
    solution = solve(objective_for(X, y, data.classes, penalty))
    assert solution.converged
    X = X.astype(float)
    assert worst_miss(X, y, data.classes, penalty, solution.parameters) < 1e-10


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
    pulls = (np.eye(5)[y] - model.predict_proba(X)).T @ X
    used = model.coef_ != 0
    assert used.sum() > 1000
    assert abs(pulls[used] - np.sign(model.coef_[used])).max() < 1e-5
    assert abs(pulls).max() < 1 + 1e-5


@pytest.mark.parametrize("shape", [(200, 5), (60, 300)])
@pytest.mark.parametrize("start", [None, 30.0])
def test_a_loss_that_is_no_classifiers_reaches_its_optimum(shape, start):
    class Counts(Loss):
        def evaluate(self, scores, y):
            rates = np.exp(scores)
            return special.kl_div(y, rates), rates - y

        def baseline(self, y, weights):
            return np.log([y.mean()])

        def curvature(self, scores, slopes):
            return np.exp(scores)

    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = rng.poisson(np.exp(4 + X[:, 0] - X[:, 1]))
    first = start and Parameters(np.full((1, shape[1]), start), np.zeros(1))
    solution = solve(Objective(MemorySource(X, y), Counts(), Penalty(l1=20.0)), first)
    (coef,), intercept = solution.parameters
    pull = (y - np.exp(X @ coef + intercept)) @ X
    assert solution.converged
    assert_allclose(pull[coef != 0], 20 * np.sign(coef[coef != 0]), rtol=1e-6)
    assert abs(pull).max() <= 20 * (1 + 1e-6)


def test_a_large_softmax_on_strongly_correlated_columns():
    X, y = Dense(400, 350, 6, correlation=0.99)()
    model = sl.LogisticRegression(C=3, l1_ratio=1).fit(X, y)
    pulls, used = 3 * (np.eye(6)[y] - model.predict_proba(X)).T @ X, model.coef_ != 0
    assert abs(pulls[used] - np.sign(model.coef_[used])).max() < 1e-4
    assert abs(pulls).max() < 1 + 1e-4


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


@pytest.mark.parametrize("care", [working.Care.ROUGH, working.Care.ROOT])
@pytest.mark.parametrize("seed", range(6))
def test_a_wide_lasso_in_mixed_units_finds_the_lightest_exact_fit(seed, care):
    """Under so faint a penalty, the optimum is that of a linear programme."""
    rng = np.random.default_rng(seed)
    Z, y = rng.normal(size=(8, 40)), rng.normal(size=8)
    units = 10 ** rng.uniform(7, 11, 40) * np.repeat([1, 1e-9], [10, 30])
    X = (Z + 1e5 * rng.random(40)) * units
    chosen = working.WorkingSet()
    chosen.care = care
    objective = objective_for(X, y, 0, Penalty(l1=1e-3), rng.uniform(1, 3, 8))
    with np.errstate(all="ignore"):
        solution = minimise_kinked(objective, None, 1e-7, chosen)
    costs, A = np.tile(1e9 / units[:10], 2), (Z - Z.mean(0))[1:, :10]
    least = optimize.linprog(costs, A_eq=np.hstack([A, -A]), b_eq=(y - y.mean())[1:])
    assert solution.converged
    assert 1e9 * abs(solution.parameters.coef).sum() == pytest.approx(least.fun, 1e-5)
