"""Poisson regression reaches the optimum, or names the columns that leave none."""

import dask.array as da
import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model, metrics

import snapline as sl
from snapline.data.device.transfer import to_host
from snapline.objective import design
from tests.devices import PLACES, torch_as_a_device  # noqa: F401


def problem(n=300, p=4, size=3.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, rng.poisson(size * np.exp(X @ rng.normal(size=p) / p**0.5)).astype(float)


def parameters(model):
    return np.append(model.coef_, model.intercept_)


def exact(model, X, y, weights=None):
    """Return the optimum, by Newton's steps in 60 digits from the model's own."""
    weights = np.ones(len(y)) if weights is None else weights
    with mpmath.workdps(60):
        precise = np.vectorize(lambda value: mpmath.mpf(float(value)))
        A = precise(np.column_stack([X, np.ones(len(y))][: 1 + model.fit_intercept]))
        theta, w = precise(parameters(model)[: A.shape[1]]), precise(weights)
        ridge = model.alpha * w.sum() * (np.arange(len(theta)) < X.shape[1])
        for _ in range(3):
            means = np.vectorize(mpmath.exp)(A @ theta)
            gradient = (w * (means - precise(y))) @ A + ridge * theta
            hessian = A.T * (w * means) @ A + np.diag(ridge)
            theta -= list(mpmath.lu_solve(hessian.tolist(), gradient.tolist()))
        return np.append(theta, [0] * (not model.fit_intercept)).astype(float)


def newton_step(model, X, y):
    """Return the step that is left, in float64: for large, well-scaled problems."""
    A = sparse.hstack([sparse.csr_array(X, dtype=float), np.ones((len(y), 1))], "csr")
    A = A if sparse.issparse(X) else A.toarray()
    theta = parameters(model)
    ridge = model.alpha * len(y) * (np.arange(len(theta)) < X.shape[1])
    means = np.exp(A @ theta)
    gradient = (means - y) @ A + ridge * theta
    return np.linalg.solve(A.T * means @ A + np.diag(ridge), gradient)


@pytest.mark.parametrize("seed", range(40))
def test_six_digits_in_any_units(seed):
    rng = np.random.default_rng(seed)
    X, y = problem(80, 3, rng.choice([0.5, 3, 1e3, 1e8, 1e14]), seed)
    y *= rng.choice([1, 1, 0.37, 1e-9, 1e20])
    has_intercept, alpha = bool(seed % 5), rng.choice([0, 0, 1e-6, 1])
    X = (X + has_intercept * rng.choice([0, 2000, 1e8], 3)) * 10 ** rng.uniform(
        -8, 12, 3
    )
    weights = rng.integers(0, 4, 80) * 10 ** rng.uniform(-5, 5) if seed % 2 else None
    model = sl.PoissonRegressor(alpha=alpha, fit_intercept=has_intercept)
    model.fit(X if seed % 3 else sparse.csr_array(X), y, weights)
    best = exact(model, X, y, weights)
    units = np.append(X.std(0), 1)
    effects = np.abs(best * units)[:-1].max()
    assert_allclose(parameters(model) * units, best * units, 1e-6, 1e-9 * effects)


@pytest.mark.parametrize(
    ("n", "p", "alpha", "kind"),
    [
        (60_000, 10, 0, "dense"),
        (60_000, 10, 0, "float32"),
        (60_000, 10, 0, "exact"),
        (60_000, 10, 0, "huge"),
        (60_000, 10, 0, "rare"),
        (60_000, 10, 0, "outliers"),
        (50, 3, 0, "exact"),
        (60, 400, 0.01, "dense"),
        (3000, 2100, 1e-3, "sparse"),
    ],
)
def test_every_route_through_the_solvers_ends_at_the_optimum(n, p, alpha, kind):
    X, y = problem(n, p, {"huge": 1e11, "rare": 3e-4}.get(kind, 3))
    if kind == "exact":
        y = np.exp(X @ np.linspace(0.1, 0.5, p) + 2)
    elif kind == "outliers":  # which overflow under a fit to a sample that lacks them
        X[[7, 20_001], :2] = [[5000, 0], [-5000, 0]]
    elif kind == "sparse":
        X = sparse.csr_array(X * (X > 2.3))
    elif kind == "float32":
        X = X.astype(np.float32)
    model = sl.PoissonRegressor(alpha=alpha).fit(X, y)
    size = np.abs(parameters(model))
    assert (abs(newton_step(model, X, y)) < 1e-6 * (size + 1e-3 * size.max())).all()


def test_levels_whose_counts_differ_a_billionfold():
    X, y = np.repeat(np.eye(3)[:, 1:], 2, axis=0), [1, 3, 2e9, 6e9, 0, 1]
    model = sl.PoissonRegressor(alpha=0).fit(X, y)
    assert_allclose(np.exp(parameters(model)), [2e9, 0.25, 2], 1e-6)


def test_the_objective_and_score_are_scikit_learns():
    (X, y), weights = problem(), np.arange(300) % 3
    theirs = linear_model.PoissonRegressor(solver="newton-cholesky", tol=1e-12)
    ours = sl.PoissonRegressor().fit(X, y, weights)
    assert (
        ours.get_params().items() > linear_model.PoissonRegressor().get_params().items()
    )
    assert_allclose(parameters(ours), parameters(theirs.fit(X, y, weights)), 1e-7)
    assert_allclose(ours.score(X, y, weights), theirs.score(X, y, weights))
    given = {"y_true": y, "y_pred": ours.predict(X), "sample_weight": weights}
    assert ours.evaluate(X, y, weights) == pytest.approx(
        {
            "d2": metrics.d2_tweedie_score(**given, power=1),
            "mean_deviance": metrics.mean_poisson_deviance(**given),
            "rmse": metrics.root_mean_squared_error(**given),
            "mae": metrics.mean_absolute_error(**given),
        }
    )


@pytest.mark.parametrize("factor", [1, 30, 1e4, -1e4])
def test_a_warm_start_changes_nothing_however_poor(factor):
    X, y = problem()
    warm = sl.PoissonRegressor(warm_start=True).fit(X, y).fit(X * factor, y)
    cold = sl.PoissonRegressor().fit(X * factor, y)
    assert_allclose(parameters(warm), parameters(cold), 1e-6)


@pytest.mark.parametrize("n", [200, 40_000])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("size", [3, 1e6])
def test_a_level_with_only_zeros_is_named(n, store, size):
    X, y = problem(n, 6, size)
    X[:, 2], X[:, 4] = np.arange(n) < 5, np.arange(n) > n - 5
    y[:5], y[-5:] = 0, 4  # a level with no zeros is no trouble
    with pytest.raises(sl.SeparationError, match=r"^`x2` .* 5 rows .* alpha") as error:
        sl.PoissonRegressor(alpha=0).fit(store(X), y)
    assert error.value.columns == (2,)
    assert sl.PoissonRegressor(alpha=1e-3).fit(store(X), y).coef_[2] < 0


def test_a_mix_of_columns_that_marks_only_zeros_is_named():
    X, y = problem()
    X[:, 1], y[:9] = X[:, 0] + (np.arange(300) < 9), 0
    frame = pd.DataFrame(X, columns=["a", "b", "c", "d"])
    with pytest.raises(sl.SeparationError, match=r"^`[ab]` and `[ab]` .* 9 rows"):
        sl.PoissonRegressor(alpha=0).fit(frame, y)


def test_a_reference_level_with_only_zeros_is_named_by_the_others():
    X, y = np.repeat(np.eye(3)[:, 1:], 2, axis=0), [0, 0, 2, 6, 0, 1]
    with pytest.raises(sl.SeparationError, match=r"Where `x.` and `x.` are 0 \(2 rows"):
        sl.PoissonRegressor(alpha=0).fit(X, y)


def test_zeros_on_both_sides_or_beside_one_count_leave_an_optimum():
    model = sl.PoissonRegressor(alpha=0).fit([[-1], [0], [2]], [0, 6, 0])
    assert_allclose(model.coef_, np.log(0.5) / 3)
    with pytest.raises(sl.SeparationError, match="2 rows"):
        model.fit([[1], [0], [2]], [0, 6, 0])


def test_redundant_columns_share_their_weight():
    X, y = problem(size=1e6)
    alone = sl.PoissonRegressor(alpha=0).fit(X, y)
    with pytest.warns(sl.RedundantColumnsWarning, match="`x0` and `x4`"):
        model = sl.PoissonRegressor(alpha=0).fit(X[:, [0, 1, 2, 3, 0]], y)
    assert_allclose(model.coef_[[0, 4]], alone.coef_[0] / 2, 1e-6)


@pytest.mark.parametrize("place", [np.asarray, lambda a: da.from_array(a, 2)])
@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        ([1, 2, 0, -1], None, "y is -1 in row 3"),
        ([0, 0, 0, 0], None, "0 in every row"),
        ([0, 0, 0, 5], [1, 1, 1, 0], "0 in every row"),
        ([0, 1, np.nan, 5], None, "NaN in row 2"),
        ([[1, 2]] * 4, None, "1d array"),
    ],
)
def test_targets_that_are_no_counts_are_refused(place, y, weights, message):
    with pytest.raises(ValueError, match=message):
        sl.PoissonRegressor().fit(place(np.arange(4.0)[:, None]), y, weights)


def test_a_mean_beyond_float64_is_refused():
    with pytest.raises(ValueError, match="overflow"):
        sl.PoissonRegressor.from_parameters([1.0]).predict([[1000]])


@pytest.mark.parametrize("where", ["file", "dask", *PLACES])
def test_every_source_gives_the_same_model(where, tmp_path, monkeypatch):
    monkeypatch.setattr(design, "_STORED_ENTRIES", 0)

    def in_file(values):
        np.save(path := tmp_path / f"{values.ndim}.npy", values)
        return np.load(path, mmap_mode="r")

    place = {"file": in_file, "dask": lambda a: da.from_array(a, 1700), **PLACES}[where]
    (X, y), weights = problem(8000, 25), np.arange(8000) % 3
    model = sl.PoissonRegressor(alpha=0).fit(X, y, weights)
    with sl.memory_budget("1MB"):
        data = place(X), place(y), weights
        there = sl.PoissonRegressor(alpha=0).fit(*data)
        assert_allclose(parameters(there), parameters(model), 1e-6)
        assert_allclose(to_host(there.predict(data[0])), model.predict(X), 1e-6)
        assert there.evaluate(*data) == pytest.approx(model.evaluate(X, y, weights))
        ours, theirs = there.summary(*data), model.summary(X, y, weights)
    assert ours.statistics == pytest.approx(theirs.statistics)
    assert_allclose(ours.figures["std_error"], theirs.figures["std_error"], 1e-6)


def test_a_cluster_gives_the_same_model(client):
    X, y = problem(8000, 25)
    data, model = (
        (da.from_array(X, 1700), da.from_array(y, 3000)),
        sl.PoissonRegressor(),
    )
    there = sl.PoissonRegressor().fit(*data)
    assert_allclose(parameters(there), parameters(model.fit(X, y)), 1e-6)
    assert there.score(*data) == pytest.approx(there.summary(*data).statistics["d2"])


def test_a_saved_model_is_still_one_of_counts(tmp_path):
    X, y = problem()
    model = sl.PoissonRegressor(alpha=0.1).fit(X, y)
    model.save(path := tmp_path / "model.json")
    assert_array_equal(sl.load(path).predict(X), model.predict(X))
    assert "rate ratio" in str(sl.load(path).summary())
    with pytest.raises(ValueError, match="one row"):
        sl.PoissonRegressor.from_parameters([[1, 2], [3, 4]])
