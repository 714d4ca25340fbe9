import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import snapline as sl
from snapline.data import MemorySource
from snapline.families import Gaussian
from snapline.models.selection.leave_one_out import LeaveOneOut
from snapline.objective import Objective
from snapline.penalties import Penalty
from tests import oracles

ALPHAS = np.array([3.0, 1e-3, 1e9])


def left_out(X, y, alphas, weights=None, fit_intercept=True):
    Y = y.reshape(len(y), -1)
    source = MemorySource(X, Y, weights)
    with np.errstate(all="ignore"):
        objective = Objective(source, Gaussian(Y.shape[1]), Penalty(1.0), fit_intercept)
        return LeaveOneOut(objective, keep_residuals=True).run(alphas)


@pytest.mark.parametrize(
    ("shape", "fit_intercept"),
    [
        ((12, 5), True),
        ((7, 6), True),
        ((7, 6), False),
        ((7, 15), True),
        ((7, 9), False),
    ],
    ids=str,
)
def test_residuals_are_those_of_exact_refits(
    awkward, exact_predictions, shape, fit_intercept
):
    X, y = awkward(*shape)
    weights, rows = np.linspace(0.5, 3, len(y)), np.arange(len(y))
    predictions = [
        [
            exact_predictions(X, y, weights, alpha, rows != i, [i], fit_intercept)[0]
            for i in rows
        ]
        for alpha in ALPHAS
    ]
    for matrix in (X, sparse.csr_array(X)):
        results = left_out(matrix, y, ALPHAS, weights, fit_intercept)
        for result, expected in zip(results, y - predictions, strict=True):
            assert_allclose(result.residuals[0], expected, rtol=2e-6, atol=1e-6)
            mean = np.average(expected**2, weights=weights)
            assert_allclose(result.errors, mean, rtol=2e-6)
        for result, alpha in zip(results, ALPHAS, strict=True):
            coef, intercept = result.parameters
            fitted = exact_predictions(X, y, weights, alpha, rows, rows, fit_intercept)
            assert_allclose(X @ coef[0] + intercept, fitted, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("shape", [(30_000, 40), (300, 4000)], ids=str)
@pytest.mark.parametrize("n_alphas", [2, 7])
def test_many_blocks_and_targets_agree_with_refits(shape, n_alphas):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(3, 1, shape), rng.normal(size=(shape[0], 2))
    alphas = np.geomspace(1, 1e4, n_alphas)
    last = left_out(X, Y, alphas)[-1]
    for row in (0, len(X) - 1):
        A, B = np.delete(X, row, 0), np.delete(Y, row, 0)
        U, lengths, Vt = np.linalg.svd(A - A.mean(0), full_matrices=False)
        coef = Vt.T * (lengths / (lengths**2 + 1e4)) @ (U.T @ B)
        expected = Y[row] - B.mean(0) - (X[row] - A.mean(0)) @ coef
        assert_allclose(last.residuals[:, row], expected, rtol=1e-8)
    assert_allclose(last.errors, (last.residuals**2).mean(1))


@pytest.mark.parametrize("weighted", [False, True])
def test_a_row_that_alone_breaks_a_sum_needs_no_refit(
    exact_predictions, weighted, monkeypatch
):
    rng, rows = np.random.default_rng(0), np.arange(30)
    X = rng.integers(2000, size=(30, 4)) * 1.0
    X[:, 3] = X[:, 0] + X[:, 1] + 100 * (rows == 7)
    y, alphas = X @ [5, 1, 2, 0] + rng.normal(0, 500, 30), np.array([0.1, 10])
    weights = np.linspace(0.5, 3, 30) if weighted else np.ones(30)
    monkeypatch.delattr(LeaveOneOut, "_refit_without")
    results = left_out(X, y, alphas, weights if weighted else None)
    for alpha, result in zip(alphas, results, strict=True):
        expected = y - [
            exact_predictions(X, y, weights, alpha, rows != i, [i], True)[0]
            for i in rows
        ]
        assert_allclose(result.residuals[0], expected, rtol=1e-7)
        assert_allclose(
            result.errors, np.average(expected**2, weights=weights), rtol=1e-7
        )


def test_a_problem_too_large_both_ways_is_refused():
    X = sparse.eye_array(20_000, format="csr")
    with pytest.raises(ValueError, match=r"20,000 rows and 20,000 columns.*cv=5"):
        left_out(X, np.arange(20_000.0), ALPHAS)


@pytest.mark.parametrize("offset", [0, 1e4, 1e8])
def test_a_row_with_a_column_of_its_own_and_targets_far_from_zero(offset):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(30, 3)), 1000 * np.eye(30)[0]])
    y = offset + rng.normal(size=30)
    model = sl.RidgeCV([0.1], store_cv_results=True).fit(X, y)
    coef, intercept = oracles.ridge(X[1:], y[1:] - offset, 0.1)
    residual = y[0] - offset - X[0] @ coef - intercept
    assert model.cv_results_[0, 0] == pytest.approx(residual**2, rel=1e-6)
