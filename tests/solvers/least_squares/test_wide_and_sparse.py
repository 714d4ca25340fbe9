"""Least squares on wide, sparse and redundant columns gives the shortest optimum."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import snapline as sl
from snapline.data import MemorySource, storage
from snapline.data.source import spread_rows
from snapline.families import Gaussian
from snapline.objective import Objective
from snapline.penalties import Penalty
from snapline.solvers import choice
from snapline.solvers.conditioning import row_space
from tests import oracles
from tests.problems import draw, words

pytestmark = pytest.mark.filterwarnings(
    "error", "ignore::snapline.errors.RedundantColumnsWarning"
)


def by_svd(X, y, alpha, weights=None, fit_intercept=True):
    """The shortest optimum, for data whose singular values are large or zero."""
    X, weights = storage.to_dense(X), np.ones(len(y)) if weights is None else weights
    shares, roots = weights / weights.sum() * fit_intercept, np.sqrt(weights)
    U, sizes, Vt = np.linalg.svd((X - shares @ X) * roots[:, None], False)
    gains = sizes / (sizes**2 + alpha + 1e-300) * (sizes > 1e-10 * sizes[0])
    coef = (y - shares @ y) * roots @ U * gains @ Vt
    return coef, shares @ y - shares @ X @ coef


def forbid(monkeypatch, module, name):
    monkeypatch.setattr(module, name, lambda *_: pytest.fail(f"{name} was needed"))


def count_passes(monkeypatch):
    passes, reduce = [], MemorySource.reduce
    monkeypatch.setattr(
        MemorySource, "reduce", lambda *given: passes.append(1) or reduce(*given)
    )
    return passes


@pytest.mark.parametrize("seed", range(16))
def test_wide_data_is_solved_by_its_duals(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    n_rows, n_targets = (450, 1) if seed < 2 else (40, rng.choice([1, 12]))
    X = rng.normal(rng.choice([0, 2, 1e3]), 1, (n_rows, 700))
    Y, alpha = rng.normal(1e3, 1, (n_rows, n_targets)), rng.choice([0, 1, 500])
    X[-1] = X[0] if alpha and seed % 2 else X[-1]
    weights = rng.uniform(0.1, 9, n_rows) if seed % 3 else None
    forbid(monkeypatch, choice, "to_row_space")
    model = sl.Ridge(alpha).fit(X, Y, weights)
    model.coef_, model.intercept_ = np.atleast_2d(model.coef_)[0], model.intercept_[0]
    oracles.assert_digits(model, *by_svd(X, Y[:, 0], alpha, weights), X)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("alpha", [0.01, 30])
@pytest.mark.parametrize("weighted", [False, True])
def test_wide_sparse_ridge_takes_few_steps(fit_intercept, alpha, weighted):
    X, y = words(0, 200, 3000)
    weights = np.arange(200) % 4 + 0.5 if weighted else None
    model = sl.Ridge(alpha, fit_intercept=fit_intercept).fit(X, y, weights)
    oracles.assert_digits(model, *by_svd(X, y, alpha, weights, fit_intercept), X)
    assert model.n_iter_ < 80


@pytest.mark.parametrize("alpha", [1e-12, 1e-7])
def test_a_faint_ridge_on_wide_sparse_rows_is_solved_by_its_duals(alpha, monkeypatch):
    X, y = words(0, 200, 3000)
    forbid(monkeypatch, choice, "_by_rows")
    oracles.assert_digits(sl.Ridge(alpha).fit(X, y), *by_svd(X, y, alpha), X)


@pytest.mark.parametrize("unit", [1e-170, 1e-157, 1e150])
def test_wide_sparse_ridge_on_targets_whose_squares_are_out_of_range(unit):
    X, y = words(0, 100, 1500)
    coef = sl.Ridge().fit(X, y * unit).coef_ / unit
    assert_allclose(coef, by_svd(X, y, 1)[0], 1e-6, 1e-10)


def test_a_warm_start_saves_steps_and_a_poor_one_does_no_harm():
    X, y = words(1, 1500, 1100)
    source = MemorySource(storage.to_csr(X), y[:, None])
    objective = Objective(source, Gaussian(), Penalty(1.0))
    cold = choice.solve(objective)
    near, far = (
        choice.solve(objective, cold.parameters._replace(coef=cold.parameters.coef * k))
        for k in (1.0001, 1e9)
    )
    assert near.convergence.iterations < 0.9 * cold.convergence.iterations
    expected = by_svd(X, y, 1)[0]
    for found in cold, near, far:
        assert_allclose(found.parameters.coef[0], expected, 1e-6, 1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_one_hot_columns_get_the_shortest_optimum(seed):
    rng = np.random.default_rng(seed)
    n_rows, fit_intercept = rng.choice([200, 5000]), seed % 4 > 0
    levels = [np.eye(k)[rng.permutation(n_rows) % k] for k in (3, 20)]
    X = np.hstack([*levels, rng.normal(5, 1e4, (n_rows, 1)), np.zeros((n_rows, 1))])
    y, weights = rng.normal(9, 1, n_rows), rng.uniform(1, 9, n_rows)
    model = sl.LinearRegression(fit_intercept=fit_intercept)
    model.fit(sparse.csr_array(X) if seed % 2 else X, y, weights)
    oracles.assert_digits(model, *by_svd(X, y, 0, weights, fit_intercept), X)
    sizes = [len(group) for group in model.redundant_columns_]
    assert sizes == ([3, 20, 1] if fit_intercept else [23, 1])


def test_groups_in_far_apart_units_are_named_apart():
    rng = np.random.default_rng(0)
    areas = rng.integers(10**7, size=(40, 2)) * 1.0
    X = np.column_stack([np.eye(3)[np.arange(40) % 3], areas, areas.sum(1)])
    y = X[:, :5] @ [1, 2, 3, 1e-7, -2e-7] + rng.normal(size=40)
    model = sl.LinearRegression().fit(X, y)
    oracles.assert_digits(model, *oracles.ridge(X, y), X)
    assert model.redundant_columns_ == [["x0", "x1", "x2"], ["x3", "x4", "x5"]]


def factors(rng, levels, n_rows=2500):
    codes = [rng.permutation(n_rows) % k for k in levels]
    return np.hstack([np.eye(k)[own] for k, own in zip(levels, codes, strict=True)])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_the_rank_of_sparse_columns(seed):
    rng, fit_intercept = np.random.default_rng(seed), seed % 3 > 0
    others = rng.normal(size=(2500, 200)) * (rng.random((2500, 200)) < 0.01)
    X = np.hstack([factors(rng, levels=(250, 450)), others])
    X[:, 700], X[:, 701] = 0, X[:, 702] - 3 * X[:, 703]
    Y, weights = rng.normal(5, 1, (2500, 2)), rng.uniform(1, 3, 2500)
    Y[:, 1] *= 1e-170
    model = sl.LinearRegression(fit_intercept=fit_intercept)
    model.fit(sparse.csr_array(X), Y, weights)
    sizes = [len(group) for group in model.redundant_columns_]
    assert sizes == ([250, 450, 1, 3] if fit_intercept else [700, 1, 3])
    assert model.rank_ == 900 - len(sizes)
    k = seed % 2
    model.coef_, model.intercept_ = model.coef_[k], np.resize(model.intercept_, 2)[k]
    oracles.assert_digits(model, *by_svd(X, Y[:, k], 0, weights, fit_intercept), X)


@pytest.mark.parametrize("gap", [1e-3, 1e-5, 1e-8])
def test_a_sparse_near_copy_is_not_taken_for_redundant(gap):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 100)) * (rng.random((2000, 100)) < 0.03)
    X[:, 0], y = X[:, 1] + gap * X[:, 0], rng.normal(size=2000)
    model = sl.LinearRegression().fit(sparse.csr_array(X), y)
    dense = sl.LinearRegression().fit(X, y)
    oracles.assert_digits(model, dense.coef_, dense.intercept_, X)
    assert not model.redundant_columns_


@pytest.mark.parametrize("gap", [1e-6, 1e-8, 1e-10])
def test_columns_that_nearly_repeat_are_not_taken_for_redundant(gap):
    X, y = draw(0, 60, 3, awkward=False)
    X[:, 2] = X[:, 0] + gap * X[:, 2]
    model = sl.LinearRegression().fit(X, y)
    oracles.assert_digits(model, *oracles.ridge(X, y), X)
    assert not model.redundant_columns_


@pytest.mark.parametrize("shape", [(3000, 20), (30, 400)], ids=str)
@pytest.mark.parametrize("correlation", [0, 0.9999])
def test_an_alpha_for_each_target_shares_the_passes(shape, correlation, monkeypatch):
    X, _ = draw(0, *shape, awkward=False, correlation=correlation)
    Y, alphas = np.random.default_rng(0).normal(size=(len(X), 6)), [9, 1, 1e4, 9, 2, 3]
    passes = count_passes(monkeypatch)
    model = sl.Ridge(alphas).fit(X, Y)
    assert len(passes) <= (1 + len(set(alphas)) if correlation else 3)  # to refine
    for k, alpha in enumerate(alphas):
        coef, intercept = by_svd(X, Y[:, k], alpha)
        assert_allclose(model.coef_[k], coef, 1e-6, 1e-10 * np.abs(coef).max())
        assert_allclose(model.intercept_[k], intercept, 1e-6)


def test_a_sample_that_misjudges_the_spread_costs_no_digits():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30_000, 2)), rng.normal(size=30_000)
    heavy = np.setdiff1d(np.arange(30_000), spread_rows(30_000, 1024))
    weights = np.full(30_000, 1e-16)
    X[heavy, 0], weights[heavy] = 5 + 1e-4 * X[heavy, 0], 1
    model = sl.LinearRegression().fit(X, y, weights)
    oracles.assert_digits(model, *by_svd(X, y, 0, weights), X)


def test_repeated_rows_of_wide_data_need_no_copy(monkeypatch):
    X, y = draw(0, 30, 400, awkward=False)
    X[-3:] = X[:3]
    forbid(monkeypatch, row_space, "_from_qr")
    oracles.assert_digits(sl.LinearRegression().fit(X, y), *by_svd(X, y, 0), X)


def test_wide_data_in_very_mixed_units_is_copied_only_once(monkeypatch):
    monkeypatch.setattr(storage, "BLOCK_ENTRIES", 2**14)
    X, y = draw(0, 60, 300, awkward=False)
    X = np.hstack([X, np.random.default_rng(0).normal(size=(60, 20_000))])
    X[:, 0] *= 1e12
    tracemalloc.start()
    model = sl.LinearRegression().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes
    assert_allclose(model.predict(X), y, 1e-8)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "shape", [(5001, 2), (9000, 24), (4001, 33), (2500, 100), (3000, 300)], ids=str
)
def test_every_way_to_a_gram_matrix_agrees(shape, weighted):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 9, shape) * (rng.random(shape) < 1 / np.arange(1, shape[1] + 1))
    weights = rng.choice([1.0, 4, 9], len(X)) if weighted else None
    expected = X.T * (weights if weighted else 1.0) @ X
    for block in 1.0 * X, np.asfortranarray(X, float), sparse.csr_array(1.0 * X):
        assert np.array_equal(storage.gram(block, weights), expected)


@pytest.mark.parametrize("alpha", [1e-4, 1e-3, 1e-2, 1])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_faint_ridge_on_a_column_that_sums_others(alpha, method):
    rng = np.random.default_rng(0)
    X = rng.integers(3000, size=(100, 4)) * 1.0
    X[:, 3], y = X[:, 0] + X[:, 1], X[:, 0] + rng.normal(0, 1000, 100)
    model = getattr(sl.Ridge(alpha), method)(X, y)
    oracles.assert_digits(model, *oracles.ridge(X, y, alpha), X)
