import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import snapline as sl
from tests import oracles
from tests.problems import STORAGES, draw, words

pytestmark = pytest.mark.filterwarnings(
    "error", "ignore::snapline.errors.RedundantColumnsWarning"
)


@pytest.mark.parametrize("seed", range(40))
def test_small_problems_in_any_units_match_exact_arithmetic(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.choice([4, 15, 40]), rng.choice([1, 3, 9])
    X, y = draw(seed, n_rows, n_columns, correlation=rng.choice([0, 0.9, 0.999999]))
    weights = rng.uniform(0.1, 9, n_rows) if seed % 3 == 0 else None
    alpha, fit_intercept = rng.choice([0, 1e-4, 1, 100]), seed % 5 > 0
    model = sl.Ridge(alpha, fit_intercept=fit_intercept).fit(X, y, weights)
    oracles.assert_digits(model, *oracles.ridge(X, y, alpha, weights, fit_intercept), X)


@pytest.mark.parametrize("storage", STORAGES)
def test_every_storage_gives_the_optimum_across_blocks(storage):
    X, y = draw(1, 22_000, 50)
    weights = np.random.default_rng(0).choice([0, 1, 2.5], len(y), p=[0.02, 0.49, 0.49])
    model = sl.Ridge().fit(STORAGES[storage](X), y, weights)
    oracles.assert_digits(model, *oracles.optimum_near(model, X, y, 1, weights), X)
    expected = X @ model.coef_ + model.intercept_
    np.testing.assert_allclose(model.predict(STORAGES[storage](X)), expected, atol=1e-8)


@pytest.mark.parametrize("correlation", [0, 0.999, 1 - 1e-7, 1 - 1e-11])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_precision_rises_with_the_condition_number(correlation, dtype):
    X, y = draw(2, 22_000, 50, awkward=False, correlation=correlation)
    X = X.astype(dtype)
    model = sl.Ridge(1e-9).fit(X, y)
    basis = np.linalg.qr(np.column_stack([X.astype(float), np.ones(len(X))]))[0]
    np.testing.assert_allclose(model.predict(X), basis @ (y @ basis), atol=0.02)
    if correlation < 1 - 1e-8:
        oracles.assert_digits(model, *oracles.optimum_near(model, X, y, 1e-9), X)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, bool, np.float16])
@pytest.mark.parametrize("n_rows", [50, 400_000])
def test_integer_input_is_exact(dtype, n_rows):
    X = np.random.default_rng(0).integers(0, 2 if dtype is bool else 120, (n_rows, 3))
    model = sl.LinearRegression().fit(X.astype(dtype), X @ [3, -2, 0.5] + 7)
    np.testing.assert_allclose([*model.coef_, model.intercept_], [3, -2, 0.5, 7], 1e-9)


@pytest.mark.parametrize("unit", [1e-200, 1e-120, 1e-30, 1e30, 1e200])
def test_units_beyond_the_range_of_their_squares(unit):
    X, y = draw(3, 30, 3, awkward=False)
    coef, intercept = oracles.ridge(X, y)
    model = sl.LinearRegression().fit(X * [unit, 1, 1], y)
    np.testing.assert_allclose(model.coef_ * [unit, 1, 1], coef, 1e-11)
    assert model.intercept_ == pytest.approx(intercept, 1e-11)


def test_a_quartic_far_from_zero_keeps_its_digits():
    rng = np.random.default_rng(4)
    X, y = rng.normal(2000, 1.5, (300, 1)) ** np.arange(1, 5), rng.normal(size=300)
    oracles.assert_digits(sl.LinearRegression().fit(X, y), *oracles.ridge(X, y), X)


def test_a_column_that_the_sample_misses_is_not_taken_for_constant():
    X, y = draw(4, 300_000, 4, awkward=False)
    X[:, 0] = 0
    X[123_457, 0] = 1e-20
    model = sl.LinearRegression().fit(X, y)
    assert model.predict(X[[123_457]])[0] == pytest.approx(y[123_457], 1e-9)


@pytest.mark.parametrize("alpha", [0, 1e-3])
@pytest.mark.parametrize("ratio", [1, 2.0**-30, 2.0**40])
def test_a_repeated_column_shares_the_effect_by_the_shortest_vector(alpha, ratio):
    X, y = draw(5, 40, 4)
    X = np.column_stack([X, X[:, 0] * ratio])
    model = sl.Ridge(alpha).fit(X, y)
    coef, intercept = oracles.ridge(X, y, alpha)
    oracles.assert_digits(model, coef, intercept, X)
    if not alpha:
        np.testing.assert_allclose(model.coef_, coef, 1e-6)


@pytest.mark.parametrize("n_rows", [60, 200_000])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_redundant_columns_are_named(n_rows, dtype):
    rng = np.random.default_rng(6)
    celsius, level = rng.normal(15, 5, n_rows), rng.integers(0, 3, n_rows)
    table = pd.DataFrame({"celsius": celsius, "kelvin": celsius + 273.15, "site": 0.1})
    table["rain"] = rng.random(n_rows)
    table[["a", "b", "c"]] = np.eye(3)[level]
    with pytest.warns(sl.RedundantColumnsWarning, match="`celsius` and `kelvin`"):
        model = sl.LinearRegression().fit(table.astype(dtype), 2 * celsius + 3 * level)
    assert model.redundant_columns_ == [["celsius", "kelvin"], ["site"], list("abc")]
    np.testing.assert_allclose(model.coef_, [1, 1, 0, 0, -3, 0, 3], atol=1e-4)


@pytest.mark.filterwarnings("error")
def test_a_column_of_ones_is_no_cause_for_a_warning():
    model = sl.LinearRegression().fit([[1, 0], [1, 1], [1, 2]], [5, 7, 9])
    assert model.coef_.tolist() == [0, pytest.approx(2)]


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("storage", ["rows", "csr"])
def test_columns_of_zeros_and_a_single_row(fit_intercept, storage):
    model = sl.LinearRegression(fit_intercept=fit_intercept)
    model.fit(STORAGES[storage](np.zeros((3, 2))), [1, 2, 6])
    assert [*model.coef_, model.intercept_] == pytest.approx([0, 0, 3 * fit_intercept])
    model.fit(STORAGES[storage](np.array([[3.0, 4.0]])), [25])
    assert model.coef_ == pytest.approx([0, 0] if fit_intercept else [3, 4])


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("kind", ["plain", "awkward", "repeated rows", "no intercept"])
def test_wide_data_gets_the_shortest_optimum(alpha, kind):
    X, y = draw(7, 8, 104, awkward=kind == "awkward")
    if kind == "repeated rows":
        X[5] = X[2]
    model = sl.Ridge(alpha, fit_intercept=kind != "no intercept").fit(X, y)
    coef, intercept = oracles.ridge(X, y, alpha, fit_intercept=model.fit_intercept)
    oracles.assert_digits(model, coef, intercept, X)


@pytest.mark.parametrize("weighted", [False, True])
def test_sparse_ridge_with_many_columns(weighted):
    X, y = words(8, 1500, 1100)
    X = X.tolil()
    X[:, [0]] = np.random.default_rng(0).normal(1.7e9, 1e4, (1500, 1))
    weights = np.arange(1500) % 4 if weighted else None
    model = sl.Ridge().fit(X, y, weights)
    dense = sl.Ridge().fit(X.toarray(), y, weights)
    oracles.assert_digits(model, dense.coef_, dense.intercept_, X)


@pytest.mark.parametrize(("shift", "unit"), [(0, 1), (2.0**30, 1), (0, 1e-170)])
def test_sparse_ridge_sees_cents_in_an_amount_whatever_the_target(shift, unit):
    X, y = words(11, 1500, 1100)
    amount = np.random.default_rng(0).lognormal(9, 1, (1500, 1))
    X, y = sparse.hstack([X, amount, amount.round(2)]), np.round(y * 1024) / 1024
    dense = sl.Ridge().fit(X.toarray(), y)
    model = sl.Ridge().fit(X, y * unit + shift)
    np.testing.assert_allclose(model.coef_ / unit, dense.coef_, 1e-6, 1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_wide_sparse_least_squares_in_mixed_units_fits_exactly(seed):
    X, y = words(seed, 25, 2500)
    X = X * 10.0 ** np.random.default_rng(seed).uniform(-4, 4, 2500)
    np.testing.assert_allclose(sl.LinearRegression().fit(X, y).predict(X), y, 1e-7)


def test_ridge_says_when_rounding_drowns_its_penalty():
    X = np.arange(1985.0, 2025)[:, None] ** np.arange(1, 10)
    with pytest.warns(sl.RedundantColumnsWarning, match="strengthen the penalty"):
        sl.Ridge().fit(X, np.cos(X[:, 0]))


def test_sparse_least_squares_with_many_columns_is_the_shortest():
    X, y = words(9, 300, 2500)
    centred = X.toarray() - X.mean(0)
    coef = np.linalg.lstsq(centred, y - y.mean(), 1e-10)[0]
    model = sl.LinearRegression().fit(X, y)
    oracles.assert_digits(model, coef, y.mean() - X.mean(0) @ coef, X)


@pytest.mark.parametrize(
    "make", [lambda: draw(10, 50, 4), lambda: words(10, 900, 1200)]
)
def test_several_targets_equal_separate_fits(make):
    X, y = make()
    Y = np.column_stack([y, 1e9 * y[::-1], np.full(len(y), 3.0)])
    for alpha in (2.0, [1, 10, 100]):
        together = sl.Ridge(alpha).fit(X, Y)
        for k, own in enumerate(np.broadcast_to(alpha, 3)):
            alone = sl.Ridge(own).fit(X, Y[:, k])
            np.testing.assert_allclose(
                together.predict(X)[:, k], alone.predict(X), atol=1e-7 * Y[:, k].max()
            )


@pytest.mark.parametrize("model", [sl.LinearRegression(), sl.Ridge([0, 0.0])], ids=str)
def test_a_warning_points_at_the_callers_line(model):
    with pytest.warns(sl.RedundantColumnsWarning) as caught:
        model.fit([[0, 0], [1, 1], [3, 3]], [[1, 2], [2, 0], [4, 1]])
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_a_weak_ridge_on_few_sparse_rows_in_mixed_units(seed):
    X, y = words(seed, 200, 1500)
    X = X @ sparse.diags_array(10 ** np.random.default_rng(seed).uniform(-1, 3, 1500))
    model, mean = sl.Ridge(0.01).fit(X, y), X.toarray().mean(0)
    left, sizes, right = np.linalg.svd(X.toarray() - mean, full_matrices=False)
    coef = (y - y.mean()) @ left * sizes / (sizes**2 + 0.01) @ right
    oracles.assert_digits(model, coef, y.mean() - mean @ coef, X)
