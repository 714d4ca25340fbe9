import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

import snapline as sl


def fit(X, y, weights=None, **arguments):
    model = sl.LogisticRegression(firth=True, **arguments).fit(X, y, weights)
    assert model.convergence_.status == "converged"
    return np.append(model.intercept_, model.coef_)


def separated(seed, n_rows=25, n_columns=2):
    X = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    return X, (X.sum(1) > 0.2).astype(int)


@pytest.mark.parametrize("counts", [(7, 3, 2, 9), (5, 0, 0, 4), (1000, 0, 3, 1)])
def test_a_two_by_two_table_gains_a_half_in_each_cell(counts):
    X, y = [[0], [0], [1], [1]], [0, 1, 0, 1]
    a, b, c, d = np.add(counts, 0.5)
    assert_allclose(fit(X, y, counts), np.log([b / a, a * d / b / c]), 1e-8)


def test_the_errors_come_from_the_information_at_the_estimate():
    X, y, counts = [[0], [0], [1], [1]], [0, 1, 0, 1], [5, 0, 0, 4]
    summary = (
        sl.LogisticRegression(firth=True)
        .fit(X, y, counts)
        .summary(X, y, frequency=counts)
    )
    p, n = np.array([0.5 / 6, 4.5 / 5]), np.array([5, 4])
    expected = np.sqrt(np.cumsum(1 / (n * p * (1 - p))))
    assert_allclose([term["std_error"] for term in summary.terms], expected, 1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_the_estimate_is_the_maximum_that_mpmath_finds(seed):
    X, y = separated(seed, 14)
    rows = [mpmath.matrix([1, *row]) for row in X.tolist()]

    def penalised(*theta):
        value, information = 0, mpmath.zeros(3)
        for row, label in zip(rows, y, strict=True):
            p = 1 / (1 + mpmath.exp(-mpmath.fdot(row, theta)))
            value += mpmath.log(p if label else 1 - p)
            information += p * (1 - p) * row * row.T
        return value + mpmath.log(mpmath.det(information)) / 2

    def gradient(*theta):
        return [mpmath.diff(penalised, theta, n) for n in np.eye(3, dtype=int).tolist()]

    got = fit(X, y)
    with mpmath.workdps(30):
        root = mpmath.findroot(gradient, got.round(2).tolist(), tol=1e-25)
        assert penalised(*root) > max(penalised(*root * s) for s in (0.9, 1.1))
    assert_allclose(got, [float(value) for value in root], 1e-7)


@pytest.mark.parametrize("seed", range(40))
def test_the_adjusted_score_is_zero_on_any_data(seed):
    rng = np.random.default_rng(seed)
    n_columns = rng.integers(1, 12)
    X = rng.standard_t(3, (n_columns + rng.choice([2, 10, 300, 3000]), n_columns))
    y = X[:, 0] + rng.choice([0, 1]) * rng.logistic(size=len(X)) > np.median(X[:, 0])
    y[X[:, 0].argmin()], y[X[:, 0].argmax()] = False, True
    A = np.insert(X, 0, 1, 1)
    p = special.expit(A @ fit(X, y))
    Q, R = np.linalg.qr(A * np.sqrt(p * (1 - p))[:, None])
    score = A.T @ (y - p + np.square(Q).sum(1) * (0.5 - p))
    assert np.abs(np.linalg.solve(R.T, score)).max() < 1e-7


def test_weights_storage_and_units_change_nothing():
    X, y = separated(0)
    weights = np.arange(len(y)) % 3
    expected = fit(X.repeat(weights, 0), y.repeat(weights))
    assert_allclose(fit(X, y, weights, C=np.inf), expected, 1e-7)
    assert_allclose(fit(sparse.csr_array(X), y, weights), expected, 1e-7)
    moved = fit(X * [1e-9, 1e3] + [0, 1e9], y, weights)
    assert_allclose(moved[1:] * [1e-9, 1e3], expected[1:], 1e-6)


def test_without_an_intercept_a_column_of_ones_takes_its_place():
    X, y = separated(1)
    got = fit(np.insert(X, 0, 1, 1), y, fit_intercept=False)
    assert_allclose(got, [0, *fit(X, y)], 1e-7)


def test_a_repeated_column_shares_its_coefficient():
    X, y = separated(2)
    intercept, first, second = fit(X, y)
    with pytest.warns(sl.RedundantColumnsWarning, match="`x1` and `x2`"):
        got = fit(X[:, [0, 1, 1]], y)
    assert_allclose(got, [intercept, first, second / 2, second / 2], 1e-7)


def test_balanced_data_give_zeros():
    assert_allclose(fit([[0], [0], [1], [1]], [0, 1, 0, 1]), 0, atol=1e-12)


@pytest.mark.parametrize("arguments", [{"C": 0.5}, {"l1_ratio": 1}, {"penalty": "l2"}])
def test_another_penalty_is_refused(arguments):
    with pytest.raises(ValueError, match="penalty of its own"):
        fit(*separated(0), **arguments)


def test_a_stepwise_solver_is_refused():
    with pytest.raises(ValueError, match="its own solver"):
        fit(*separated(0), solver=sl.Adam())


def test_three_classes_are_refused():
    with pytest.raises(ValueError, match="two classes, but y has 3"):
        fit([[0], [1], [2]], [0, 1, 2])


@pytest.mark.parametrize("y", [[0, 0, 1, 1], [0, 1, 1, 1], [0, 0, 1, 2]])
def test_the_separation_message_names_firth_for_two_classes_only(y):
    with pytest.raises(sl.SeparationError, match="finite C") as caught:
        sl.LogisticRegression(C=np.inf).fit([[0], [0], [1], [2]], y)
    assert ("firth=True" in str(caught.value)) == (max(y) == 1)
