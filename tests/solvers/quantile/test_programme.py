"""Quantile fits reach the optimum of the linear programme, as HiGHS finds it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse

from snapline.data import MemorySource
from snapline.families import Quantile
from snapline.models.fitting import fit
from snapline.penalties import Penalty
from snapline.solvers.quantile import bands


def least_loss(X, y, weights, quantile, l1=0.0, has_intercept=True):
    """Solve the dual programme."""
    n, p = X.shape
    balance = sparse.hstack([sparse.csr_array(X).T, sparse.eye_array(p)])
    if has_intercept:
        balance = sparse.vstack([balance, [[1.0] * n + [0.0] * p]])
    low, high = (
        np.append(weights * q, np.full(p, l1)) for q in (1 - quantile, quantile)
    )
    costs, zeros = np.append(-y, np.zeros(p)), np.zeros(balance.shape[0])
    return -optimize.linprog(costs, None, None, balance, zeros, np.c_[-low, high]).fun


def loss_of(found, X, y, weights, quantile, l1=0.0):
    residuals = y - found.predict(X)
    pinball = weights @ (residuals * (quantile - (residuals < 0)))
    return pinball + l1 * np.abs(found.parameters.coef).sum()


def rare_levels(rng, n, p):
    shares = np.arange(1.0, p + 2) ** -3
    return np.eye(p + 1)[rng.choice(p + 1, n, p=shares / shares.sum())][:, 1:]


def collinear(rng, n, p):
    X = rng.normal(size=(n, p))
    X[:, -1] = 2 * X[:, 0] + 1e-4 * rng.integers(2) * rng.normal(size=n)
    return X


COLUMNS = {
    "normal": lambda rng, n, p: rng.normal(size=(n, p)),
    "discrete": lambda rng, n, p: 1.0 * rng.integers(0, 3, (n, p)),
    "heavy": lambda rng, n, p: rng.standard_t(1.5, (n, p)),
    "sparse": lambda rng, n, p: rng.normal(size=(n, p)) * (rng.random((n, p)) < 0.1),
    "rare levels": rare_levels,
    "collinear": collinear,
}
TARGETS = {
    "continuous": lambda signal, noise: signal + noise,
    "whole numbers": lambda signal, noise: (signal + noise).round(),
    "many zeros": lambda signal, noise: (signal + noise).clip(0),
    "wild": lambda signal, noise: signal + noise**7,
    "exact": lambda signal, noise: signal,
}
SHAPES = [(5, 2), (20, 19), (150, 8), (40, 130), (1200, 3), (1500, 5)]


@pytest.fixture(autouse=True)
def narrow_bands(monkeypatch):
    """Let a thousand rows take the path of a million."""
    monkeypatch.setattr(bands, "_FEWEST_ROWS", 50)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("columns", COLUMNS)
def test_the_optimum(columns, target):
    rng = np.random.default_rng([*f"{columns} {target}".encode()])
    for n, p in SHAPES:
        X = COLUMNS[columns](rng, n, p)
        y = TARGETS[target](X @ rng.normal(size=p), rng.standard_t(3, n))
        weights = rng.lognormal(0, rng.choice([0, 1.5]), n)
        quantile = rng.choice([0.5, 0.5, 0.25, 0.9, 0.99, 0.001])
        l1, has_intercept = rng.choice([0, 0, 1e-4, 0.02]) * n, rng.random() < 0.8
        held = sparse.csr_array(X) if rng.random() < 0.3 else X
        rows, family = MemorySource(held, y, weights), Quantile(quantile)
        found = fit(rows, family, Penalty(l1=l1), fit_intercept=has_intercept)
        assert found.solution.converged
        least = least_loss(X, y, weights, quantile, l1, has_intercept)
        sizes = 1 + np.abs(y) + np.abs(X) @ np.abs(found.parameters.coef[0])
        slack = 1e-9 * abs(least) + 1e-13 * weights @ sizes
        assert loss_of(found, X, y, weights, quantile, l1) <= least + slack


def problem(n, p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    return X, X[:, :3] @ [3, -2, 1] + rng.standard_t(3, n)


@pytest.mark.parametrize("n", [60, 2000])
@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e12])
def test_a_fit_is_a_vertex_in_any_units(n, unit):
    X, y = problem(n, 4)
    plain = fit(MemorySource(X, y), Quantile(0.3))
    assert np.sum(np.abs(y - plain.predict(X)) < 1e-13) == 5
    units = np.array([1e-5, 1, 1e3, 1e8])
    other = fit(MemorySource((X + 1000) * units, (y + 1e4) * unit), Quantile(0.3))
    assert_allclose(other.parameters.coef * units / unit, plain.parameters.coef, 1e-8)


def test_of_two_middle_values_each_group_gets_the_lower():
    groups = np.repeat(np.arange(30), 4)
    y = np.random.default_rng(0).normal(size=len(groups))
    for X in np.eye(30)[groups, 1:], np.eye(30)[groups, :-1], np.eye(30)[groups]:
        predicted = fit(MemorySource(X, y), Quantile()).predict(X)
        assert_allclose(predicted[::4], np.sort(y.reshape(-1, 4))[:, 1], atol=1e-12)


@pytest.mark.parametrize("shape", [(200, 6), (1500, 4), (30, 150)])
@pytest.mark.parametrize("l1", [0.0, 2.0])
def test_under_a_ridge_the_subgradient_holds_zero(shape, l1):
    (X, y), l2, quantile = problem(*shape), 5.0, 0.7
    found = fit(MemorySource(X, y), Quantile(quantile), Penalty(l2, l1))
    coef, residuals = found.parameters.coef[0], y - found.predict(X)
    is_fitted, Z = np.abs(residuals) < 1e-8, np.c_[X, np.ones(len(y))]
    signed = (quantile - (residuals < 0)) * ~is_fitted @ Z
    left = np.append(l2 * coef + l1 * np.sign(coef), 0) - signed
    free = np.hstack(
        [Z[is_fitted].T * 1.0, l1 * np.eye(len(left))[:, :-1][:, coef == 0]]
    )
    low = np.where(np.arange(free.shape[1]) < is_fitted.sum(), quantile - 1, -1)
    high = np.where(low == -1, 1, quantile)
    assert optimize.lsq_linear(free, left, (low, high), "bvls").cost < 1e-12


def test_the_lasso_leaves_exact_zeros():
    X, y = problem(400, 300)
    coef = fit(MemorySource(X, y), Quantile(), Penalty(l1=45.0)).parameters.coef
    assert coef[0].nonzero()[0].tolist() == [0, 1, 2]


def test_what_it_cannot_solve_is_refused():
    X = sparse.eye_array(6000, format="csr")
    with pytest.raises(ValueError, match=r"5,000 coefficients at once.*Huber"):
        fit(MemorySource(X, np.arange(6000.0)), Quantile(), Penalty(1.0))
    with pytest.raises(ValueError, match="above zero"):
        fit(MemorySource(*problem(9, 3)), Quantile(), Penalty(positive=True))
