"""Standard errors against statsmodels, mpmath and their definitions."""

import subprocess
import sys
import tracemalloc

import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse, special

import snapline as sl
from snapline.data import storage

pytestmark = pytest.mark.filterwarnings("ignore::snapline.RedundantColumnsWarning")
KINDS = pytest.mark.parametrize("n_classes", [0, 2, 3])
ERRORS = pytest.mark.parametrize("errors", ["classical", "HC3"])


def summarise(X, y, weights=None, fit_intercept=True, **options):
    model = sl.LinearRegression(fit_intercept=fit_intercept)
    if y.dtype.kind == "i":
        model = sl.LogisticRegression(C=np.inf, fit_intercept=fit_intercept)
    return model.fit(X, y, weights).summary(X, y, weights, **options)


def table_of(result, alpha):
    low, high = result.conf_int(alpha).reshape(-1, 2).T
    parts = result.params, result.bse, result.pvalues
    return np.column_stack([*(part.T.ravel() for part in parts), low, high])


@ERRORS
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_least_squares_agrees_with_statsmodels(draw, figures, errors, fit_intercept):
    X, y = draw()
    summary = summarise(X, y, None, fit_intercept, errors=errors, level=0.9)
    peer = sm.OLS(y, sm.add_constant(X) if fit_intercept else X)
    peer = peer.fit(cov_type=errors.replace("classical", "nonrobust"), use_t=True)
    assert_allclose(figures(summary), table_of(peer, 0.1), 1e-9)
    keys = "r2", "adjusted_r2", "aic", "log_likelihood", "residual_df"
    assert_allclose(
        [summary.statistics[key] for key in keys],
        [peer.rsquared, peer.rsquared_adj, peer.aic, peer.llf, peer.df_resid],
        1e-11,
    )


@pytest.mark.parametrize("n_classes", [2, 4])
def test_classifiers_agree_with_statsmodels(draw, figures, n_classes):
    X, y = draw(n_classes)
    summary = summarise(X, y, baseline=0 if n_classes > 2 else None)
    peer = sm.MNLogit(y, sm.add_constant(X)).fit(disp=0, tol=1e-12)
    expected = table_of(peer, 0.05)
    assert_allclose(figures(summary), expected, 1e-6)
    odds = [[o["odds_ratio"], o["low"], o["high"]] for o in summary.odds_ratios]
    assert_allclose(odds, np.exp(expected[:, [0, 3, 4]]), 1e-6)
    assert_allclose(
        [summary.statistics[key] for key in ("deviance", "null_deviance", "aic")],
        [-2 * peer.llf, -2 * peer.llnull, peer.aic],
    )


def test_softmax_errors_are_those_of_the_coefficients_as_fitted(draw, figures):
    X, y = draw(3)
    peer = sm.MNLogit(y, sm.add_constant(X)).fit(disp=0, tol=1e-12)
    centring = np.kron((np.eye(3) - 1 / 3)[:, 1:], np.eye(4))
    errors = np.sqrt(np.diag(centring @ peer.cov_params() @ centring.T))
    got = figures(summarise(X, y))
    assert_allclose(got[:, 0], centring @ peer.params.T.ravel(), 1e-6)
    assert_allclose(got[:, 1], errors, 1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_classifiers_hc3_sums_the_newton_steps_without_each_row(
    draw, figures, n_classes
):
    X, y = draw(n_classes, 60)
    got = figures(summarise(X, y, errors="HC3", baseline=0 if n_classes > 2 else None))
    A = sm.add_constant(X)
    scores = A @ got[:, 0].reshape(-1, 4).T
    P = special.softmax(np.pad(scores, [(0, 0), (1, 0)]), 1)[:, 1:]
    slopes = P - np.eye(n_classes)[y, 1:]
    parts = [
        np.kron(np.diag(p) - np.outer(p, p), np.outer(a, a))
        for p, a in zip(P, A, strict=True)
    ]
    steps = [
        np.linalg.solve(sum(parts) - part, np.kron(slope, a))
        for part, slope, a in zip(parts, slopes, A, strict=True)
    ]
    assert_allclose(got[:, 1], np.linalg.norm(steps, axis=0), 1e-8)


@KINDS
@ERRORS
def test_a_frequency_of_k_is_k_rows(draw, figures, n_classes, errors):
    X, y = draw(n_classes)
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    model = sl.LogisticRegression(C=np.inf) if n_classes else sl.LinearRegression()
    weighted = model.fit(X, y, weights).summary(X, y, frequency=weights, errors=errors)
    repeated = summarise(X.repeat(weights, 0), y.repeat(weights), errors=errors)
    assert_allclose(figures(weighted), figures(repeated), 1e-6)
    assert weighted.statistics == pytest.approx(repeated.statistics)


@KINDS
@ERRORS
@pytest.mark.parametrize(
    "hold", [np.array, sparse.csc_matrix, sparse.coo_array, pd.DataFrame, pl.DataFrame]
)
def test_storage_and_blocks_change_nothing(
    draw, figures, monkeypatch, n_classes, errors, hold
):
    X, y = draw(n_classes, 700)
    expected = figures(summarise(X, y, errors=errors))
    assert np.isfinite(expected).all()
    monkeypatch.setattr(storage, "BLOCK_ENTRIES", 500)
    assert_allclose(figures(summarise(hold(X), y, errors=errors)), expected, 1e-5)


@ERRORS
def test_several_targets_are_separate_fits(draw, figures, errors):
    X, y = draw()
    Y = np.column_stack([y, 1e6 * draw(seed=1)[1]])
    separate = [figures(summarise(X, target, errors=errors)) for target in Y.T]
    assert_allclose(figures(summarise(X, Y, errors=errors)), np.vstack(separate), 1e-8)


@KINDS
@ERRORS
@pytest.mark.parametrize("unit", [1e-120, 1e-8, 1e8, 1e120])
def test_errors_follow_the_units(draw, figures, n_classes, errors, unit):
    X, y = draw(n_classes)
    expected = figures(summarise(X, y, errors=errors))[:, 1].reshape(-1, 4)
    got = figures(summarise(X * [1, unit, 1], y, errors=errors))[:, 1].reshape(-1, 4)
    assert_allclose(got * [1, 1, unit, 1], expected, 1e-6)


@pytest.mark.parametrize(("x_offset", "y_offset"), [(1.7e12, 0), (0, 1e12), (1e9, 2e9)])
def test_offsets_cost_no_digits(figures, x_offset, y_offset):
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(40, 2))
    X, y = steps + x_offset, steps @ [2, -1] + rng.normal(0, 0.01, 40) + y_offset
    summary = summarise(X, y)
    with mpmath.workdps(80):
        A, b = mpmath.matrix(np.insert(X, 0, 1, 1).tolist()), mpmath.matrix(y.tolist())
        inverse = (A.T * A) ** -1
        deviation = mpmath.norm(b - A * (inverse * (A.T * b))) / mpmath.sqrt(37)
        expected = [float(deviation * mpmath.sqrt(inverse[j, j])) for j in range(3)]
    assert_allclose(figures(summary)[:, 1], expected, 1e-10)


@KINDS
@ERRORS
@pytest.mark.parametrize("hold", [np.array, sparse.csr_array, np.float32])
def test_redundant_columns_get_no_errors_and_leave_the_others_theirs(
    draw, figures, n_classes, errors, hold
):
    X, y = draw(n_classes)
    levels = np.eye(3)[np.arange(len(y)) % 3]
    expected = figures(summarise(np.hstack([X, levels[:, 1:]]), y, errors=errors))
    padded = np.column_stack([X, levels, 3 * X[:, 2], np.full(len(y), 7.0)])
    summary = summarise(hold(padded), y, errors=errors)
    got = figures(summary).reshape(-1, 9, 5)
    assert sorted(summary.redundant) == [["x2", "x6"], ["x3", "x4", "x5"], ["x7"]]
    assert np.isnan(got[:, [0, 3, 4, 5, 6, 7, 8], 1:]).all()
    assert_allclose(got[:, 1:3], expected.reshape(-1, 6, 5)[:, 1:3], 1e-4)


@pytest.mark.parametrize("shift", [0, 5])
def test_the_intercept_has_an_error_only_if_no_redundancy_involves_it(
    draw, figures, shift
):
    X, y = draw()
    X += 100
    got = figures(summarise(np.column_stack([X, X[:, 0] + X[:, 1] + shift]), y))
    expected = np.nan if shift else sm.OLS(y, sm.add_constant(X)).fit().bse[0]
    assert_allclose(got[0, 1], expected, 1e-8)


def test_nearly_redundant_columns_come_with_their_variance_inflation(draw):
    X, y = draw()
    X[:, 1] = X[:, 0] + X[:, 1] / 100 + 50
    inflation = np.linalg.inv(np.corrcoef(X.T)).diagonal()
    summary = summarise(X, y)
    assert summary.nearly_redundant == pytest.approx(
        {"x0": inflation[0], "x1": inflation[1]}
    )
    assert "Nearly redundant" in str(summary)


def test_hc3_skips_only_the_terms_that_rest_on_a_single_row(draw, figures):
    X, y = draw()
    summary = summarise(np.column_stack([X, np.arange(len(y)) == 0]), y, errors="HC3")
    others = sm.OLS(y[1:], sm.add_constant(X[1:])).fit().HC3_se
    assert_allclose(figures(summary)[:, 1], [*others, np.nan], 1e-8)
    assert "No HC3 error exists for `x3`" in str(summary)


def test_an_exact_fit_has_no_p_values(draw, figures):
    X = draw()[0]
    got = figures(summarise(X, 3 * X[:, 0] + 1))
    assert np.isnan(got[:, 2]).all()
    assert (got[:, 1] < 1e-14).all()


@ERRORS
@pytest.mark.parametrize("n_classes", [0, 2])
def test_the_data_are_not_copied(draw, n_classes, errors):
    X, y = draw(n_classes, 300_000, 40)
    model = sl.LogisticRegression(C=np.inf) if n_classes else sl.LinearRegression()
    model.fit(X, y)
    tracemalloc.start()
    summary = model.summary(X, y, errors=errors)
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert not summary.withheld
    assert peak < X.nbytes / 2
    assert held < 1e6


def test_the_arithmetic_imports_nothing_heavy():
    code = (
        "import sys, snapline.models.inference;"
        "sys.exit(bool({'sklearn', 'scipy.stats', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
