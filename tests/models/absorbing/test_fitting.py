"""Absorbing effects must give what a column for each level gives."""

import numpy as np
import pytest
from scipy import optimize, sparse

from snapline.data import Rows
from snapline.models.absorbing import demeaning, pruning
from snapline.models.absorbing.fitting import absorb


def dummies(codes):
    return np.hstack([own[:, None] == np.unique(own) for own in codes]).astype(float)


def scores_of(found, X, codes):
    effects = sum(each[own] for each, own in zip(found.effects, codes, strict=True))
    return found.intercept + X @ np.nan_to_num(found.coef) + effects


def separated_by_programme(A, y):
    """A linear programme lowers as many zeros' scores by 1 as any ray can."""
    zeros, width = np.flatnonzero(y == 0), A.shape[1]
    found = optimize.linprog(
        np.append(np.zeros(width), -np.ones(len(zeros))),
        np.hstack([A[zeros], np.eye(len(zeros))]),
        np.zeros(len(zeros)),
        np.hstack([A[y > 0], np.zeros(((y > 0).sum(), len(zeros)))]),
        np.zeros((y > 0).sum()),
        [(None, None)] * width + [(0, 1)] * len(zeros),
    )
    return np.isin(np.arange(len(y)), zeros[found.x[width:] > 0.5])


def usable(X, y, codes, weights, family):
    kept = weights > 0
    if family == "poisson":
        A = np.hstack([X, dummies(codes)])
        kept[kept] = ~separated_by_programme(A[kept], y[kept])
    while True:
        alone = [np.bincount(own, kept)[own] == 1 for own in codes]
        if not (kept & np.any(alone, 0)).any():
            return kept
        kept &= ~np.any(alone, 0)


def newton(A, y, weights, offset):
    """Return the scores of a Poisson fit with every column written out."""
    scores = np.log((y + y.mean()) / 2)
    for _ in range(40):
        root = np.sqrt(weights * np.exp(scores))
        response = scores - offset + y * np.exp(-scores) - 1
        theta = np.linalg.lstsq(A * root[:, None], response * root, 1e-11)[0]
        scores = offset + A @ theta
    return scores


def panel(seed, family):
    rng = np.random.default_rng(seed)
    n = rng.integers(80, 200)
    codes = [rng.integers(rng.integers(2, n // 4), size=n) for _ in range(seed % 4 + 1)]
    if seed % 3 == 0 and len(codes) > 1:  # few rows join the levels
        codes[1] = codes[0] // 2 + (rng.random(n) < 0.1)
    X = rng.normal(size=(n, 3)) + rng.normal(size=n)[codes[0], None]
    X[:, 2] = rng.random(n) < 0.04
    offset = rng.normal(size=n) * rng.integers(2) / 2
    weights = rng.uniform(0.1, 3, n) * (rng.random(n) > 0.05)
    scores = X @ [0.3, -0.2, -1] + sum(rng.normal(size=n)[own] / 2 for own in codes)
    scores += offset
    y = rng.poisson(np.exp(scores)) if family == "poisson" else rng.normal(scores)
    return Rows(X, 1.0 * y, weights if rng.integers(2) else None, offset), codes


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("seed", range(16))
def test_the_fit_is_that_of_dummy_columns(seed, family):
    rows, codes = panel(seed, family)
    X, y, weights, offset = rows[:4]
    weights = np.ones(len(y)) if weights is None else weights
    before = X.copy(), y.copy()
    found, kept = absorb(rows, codes, family), usable(X, y, codes, weights, family)
    assert np.array_equal(found.fates == pruning.USED, kept)
    assert np.array_equal(X, before[0]) and np.array_equal(y, before[1])

    A = np.hstack([dummies(codes), X])[kept]
    y, weights, offset = y[kept], weights[kept], offset[kept]
    if family == "poisson":
        expected = newton(A, y, weights, offset) - offset
    else:
        root = np.sqrt(weights)
        expected = A @ np.linalg.lstsq(A * root[:, None], (y - offset) * root, 1e-11)[0]
    assert scores_of(found, X, codes)[kept] == pytest.approx(expected, abs=1e-6)
    ranks = [np.linalg.matrix_rank(A[:, : A.shape[1] - j]) for j in (3, 2, 1, 0)]
    assert np.array_equal(np.isfinite(found.coef), np.diff(ranks) > 0)
    for effects, own in zip(found.effects, codes, strict=True):
        assert weights @ effects[own[kept]] == pytest.approx(0, abs=1e-8)


def chain(n_workers, seed=0):
    """Each worker is at two neighbouring firms, which is as loose as a graph gets."""
    rng = np.random.default_rng(seed)
    worker = np.repeat(np.arange(n_workers), 4)
    firm = worker // 2 + np.tile([0, 0, 1, 1], n_workers)
    order = rng.permutation(len(worker))
    return rng, worker[order], firm[order]


def test_a_long_chain_of_firms_is_solved_in_few_steps(monkeypatch):
    rng, worker, firm = chain(3000)
    x, effects = rng.normal(size=len(firm)), rng.normal(size=1501).cumsum()
    y = 2 * x + effects[firm] + rng.normal(size=3000)[worker]
    monkeypatch.setattr(demeaning, "_MAX_STEPS", 20)
    found = absorb(Rows(x[:, None], y), [firm, worker], "gaussian")
    assert found.coef == pytest.approx([2], rel=1e-12)
    assert np.ptp(found.effects[0] - effects) < 1e-6


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e8)])
def test_columns_that_the_effects_make_up_are_named(family, unit, origin):
    rng, worker, firm = chain(300)
    year = rng.integers(5, size=len(firm))
    x, z = rng.normal(size=(2, len(firm)))
    of_levels = rng.normal(size=300)[worker] + np.sqrt(firm) + year
    columns = [x, np.ones(len(x)), of_levels, z, x - 3 * z + of_levels, 0 * x]
    X, y = unit * np.column_stack(columns) + origin, 1.0 + rng.poisson(3, len(x))
    found = absorb(Rows(X, y), [worker, firm, year], family)
    assert (found.absorbed, found.collinear) == ([1, 2, 5], [4])
    alone = absorb(Rows(np.column_stack([x, z]), y), [worker, firm, year], family)
    assert unit * found.coef[[0, 3]] == pytest.approx(alone.coef, rel=1e-5)


def test_a_column_that_the_effects_nearly_make_up_keeps_its_digits():
    rng, worker, firm = chain(300)
    x, z = rng.normal(size=(2, len(firm)))
    of_levels = rng.normal(size=300)[worker] + rng.normal(size=151)[firm]
    y, codes = x + z + rng.normal(size=len(x)), [worker, firm]
    A = np.column_stack([x, z, dummies(codes)])
    a, b = np.linalg.lstsq(A, y, 1e-11)[0][:2]
    X = np.column_stack([of_levels + 1e-6 * x, z])
    assert absorb(Rows(X, y), codes, "gaussian").coef == pytest.approx([1e6 * a, b])
    X = np.column_stack([x, x + 1e-6 * z + of_levels])
    found = absorb(Rows(X, y), codes, "gaussian")
    assert found.coef == pytest.approx([a - 1e6 * b, 1e6 * b])


def test_dropping_one_singleton_can_make_the_next():
    worker = np.array([0, 0, 1, 1, 1, 2, 2, 3])
    firm = np.array([0, 0, 0, 0, 1, 1, 2, 2])
    X, y = np.arange(8.0)[:, None] ** 2, np.arange(8.0)
    found = absorb(Rows(X, y), [worker, firm], "gaussian")
    assert found.fates.tolist() == [pruning.USED] * 4 + [pruning.SINGLETON] * 4
    assert np.isnan(found.effects[1]).tolist() == [False, True, True]
    twice = np.append(np.ones(7), 2)  # the last row is then no longer alone
    found = absorb(Rows(X, y, twice, None, twice), [worker, firm], "gaussian")
    assert not found.fates.any()


def test_sparse_columns_and_no_columns():
    rows, codes = panel(1, "poisson")
    dense = absorb(rows, codes, "poisson")
    found = absorb(rows._replace(X=sparse.csr_array(rows.X)), codes, "poisson")
    np.testing.assert_allclose(found.coef, dense.coef)
    y, level = np.array([1.0, 3, 5, 11]), np.array([0, 0, 1, 1])
    found = absorb(Rows(np.empty((4, 0)), y), [level], "poisson")
    assert np.exp(found.intercept + found.effects[0]) == pytest.approx([2, 8])


def test_the_compiled_kernels_give_the_same_bits(monkeypatch):
    rng, worker, firm = chain(200)
    rows = Rows(rng.normal(size=(800, 2)), 1.0 + rng.poisson(2, 800))
    codes, found = [worker, firm + rng.integers(3, size=800)], []
    for pays in (False, True):
        monkeypatch.setattr("snapline.compiled.Kernel._pays", lambda *_, p=pays: p)
        found.append(absorb(rows, codes, "poisson"))
    assert np.array_equal(found[0].coef, found[1].coef)
    assert np.array_equal(found[0].effects[1], found[1].effects[1], equal_nan=True)


def test_what_cannot_be_fitted_is_refused():
    X, y, level = np.arange(4.0)[:, None], np.array([1.0, -1, 1, -1]), np.arange(4)
    with pytest.raises(ValueError, match=r"least squares and Poisson.*binomial"):
        absorb(Rows(X, y), [level // 2], "binomial")
    with pytest.raises(ValueError, match="No row is left"):
        absorb(Rows(X, y), [level], "gaussian")
    X[2] = np.nan
    with pytest.raises(ValueError, match="`age`"):
        absorb(Rows(X, y), [level // 2], "gaussian", ["age"])
