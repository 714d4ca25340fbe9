"""Tests, marginal effects and intervals from arrays, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse

import snapline as sl

KINDS = {
    "numbers": (0, sl.LinearRegression, sm.OLS),
    "classes": (2, lambda: sl.LogisticRegression(C=np.inf), sm.Logit),
    "counts": (4, lambda: sl.PoissonRegressor(alpha=0), sm.Poisson),
}


@pytest.mark.parametrize("hold", [np.array, sparse.csr_array])
@pytest.mark.parametrize("errors", ["classical", "HC0"])
@pytest.mark.parametrize("kind", KINDS)
def test_all_that_follows_a_fit(draw, kind, errors, hold, tmp_path):
    n_classes, ours, theirs = KINDS[kind]
    X, y = draw(n_classes)
    ours().fit(X, y).save(tmp_path / "model.json")
    summary = sl.load(tmp_path / "model.json").summary(hold(X), y, errors=errors)
    options = {"disp": 0, "tol": 1e-13} if n_classes else {"use_t": True}
    cov_type = errors.replace("classical", "nonrobust")
    peer = theirs(y, sm.add_constant(X)).fit(cov_type=cov_type, **options)
    assert_allclose(summary.covariance, peer.cov_params(), 1e-5)
    assert summary.statistics["bic"] == pytest.approx(peer.bic)

    found = summary.test("x0 = 2 * x1 - 1, (x2 + intercept) / 4 = 0.1")
    equations = [[0, 1, -2, 0], [1, 0, 0, 1]], [-1, 0.4]
    right = peer.wald_test(equations, scalar=True)
    assert_allclose(
        [found["statistic"], found["p_value"]], [right.statistic, right.pvalue], 1e-4
    )
    right = peer.get_prediction(sm.add_constant(X)).conf_int().T
    assert_allclose(summary.prediction_interval(hold(X), mean=True), right, 1e-5)
    effects = [
        (t["estimate"], t["std_error"]) for t in summary.marginal_effects(hold(X))
    ]
    right = peer.params[1:], peer.bse[1:]
    if n_classes:
        right = peer.get_margeff().margeff, peer.get_margeff().margeff_se
    assert_allclose(np.transpose(effects), right, 1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_a_test_does_not_depend_on_how_it_is_written(draw, seed):
    X, y = draw(seed=seed)
    summary = sl.LinearRegression().fit(X, y).summary(X, y, errors="HC1")
    a, b, c = np.random.default_rng(seed).normal(size=3)
    mixed = f"{a} * x0 + x1 = {b} * x2, x2 = {c} * x0, x1 = 0, 2 * x1 = 0"
    assert summary.test(mixed)["statistic"] == pytest.approx(
        summary.statistics["f_statistic"]
    )


def test_few_clusters_cannot_test_many_restrictions(draw):
    X, y = draw()
    summary = sl.LinearRegression().fit(X, y).summary(X, y, cluster=np.arange(150) % 3)
    assert summary.test("x0, x1")["denominator_df"] == 2
    with pytest.raises(ValueError, match="too few clusters"):
        summary.test("x0, x1, x2")


def test_a_penalised_fit_refuses(draw):
    X, y = draw(2)
    summary = sl.LogisticRegression().fit(X, y).summary(X, y)
    with pytest.raises(ValueError, match=r"no tests\. The penalty"):
        summary.test("x0")
    with pytest.raises(ValueError, match=r"no marginal effects\. The penalty"):
        summary.marginal_effects(X)
