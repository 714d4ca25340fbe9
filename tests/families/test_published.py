"""Figures of Stata and R, as statsmodels ships them, and statsmodels' own."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.discrete.tests.results import results_count_robust_cluster as stata
from statsmodels.miscmodels.tests.results import results_ordinal_model as polr

import snapline as sl


def table(terms):
    return np.array([[term["estimate"], term["std_error"]] for term in terms])


@pytest.mark.parametrize("is_clustered", [False, True])
def test_the_negative_binomial_is_statas_on_ships(is_clustered):
    ships = pd.read_csv(Path(stata.__file__).with_name("ships.csv")).dropna()
    X, y, offset = ships[["yr_con", "op_75_79"]], ships.accident, np.log(ships.service)
    model = sl.NegativeBinomialRegressor().fit(X, y, offset=offset)
    cluster = ships.ship if is_clustered else None
    summary = model.summary(X, y, offset=offset, cluster=cluster)
    published = (
        stata.results_negbin_exposure_clu
        if is_clustered
        else stata.results_negbin_exposure_nonrobust
    )
    found = table(summary.terms + summary.ancillary)
    assert_allclose(found, published.params_table[[2, 0, 1, 4], :2], rtol=2e-3)
    assert summary.statistics["log_likelihood"] == pytest.approx(published.ll)
    if not is_clustered:
        ends = [summary.ancillary[0][end] for end in ("low", "high")]
        assert_allclose(ends, published.params_table[4, 4:6], rtol=1e-3)
        assert_allclose(summary.statistics["likelihood_ratio"], published.chi2, 1e-6)
        assert_allclose(summary.statistics["pseudo_r2"], published.r2_p, 1e-6)


def test_proportional_odds_are_those_of_polr():
    X, y = polr.df[["pared", "public", "gpa"]], polr.df["apply"]
    model, published = sl.OrdinalRegression().fit(X, y), polr.res_ord_logit
    assert model.classes_.tolist() == ["unlikely", "somewhat likely", "very likely"]
    summary = model.summary(X, y)
    slopes = published.coefficients_val, published.coefficients_stdE
    assert_allclose(table(summary.terms).T, slopes, atol=2e-4)
    assert_allclose(model.thresholds_, published.thresholds, atol=1e-3)  # R stops early
    assert_allclose(model.predict_proba(X[:7]), published.prob_pred, atol=1e-4)


@pytest.mark.parametrize(
    ("power", "link"),
    [(2, "log"), (1.5, "log"), (3, "log"), (0, "log"), (0, "auto"), (2, "identity")],
)
def test_tweedie_fits_are_statsmodels_on_scottish_votes(power, link):
    data = sm.datasets.scotland.load_pandas()
    X, y, links = data.exog, data.endog, sm.families.links
    family = sm.families.Tweedie(
        links.Log() if link == "log" else links.Identity(), power
    )
    peer = sm.GLM(y, sm.add_constant(X), family).fit(tol=1e-14)
    model = sl.TweedieRegressor(power=power, link=link, alpha=0).fit(X, y)
    summary = model.summary(X, y)
    assert_allclose(table(summary.terms).T, [peer.params, peer.bse], rtol=2e-6)
    for key, value in {"dispersion": peer.scale, "deviance": peer.deviance}.items():
        assert summary.statistics[key] == pytest.approx(value)


def test_a_gamma_fit_has_statsmodels_likelihood():
    data = sm.datasets.scotland.load_pandas()
    X, y, family = data.exog, data.endog, sm.families.Gamma(sm.families.links.Log())
    peer = sm.GLM(y, sm.add_constant(X), family).fit(tol=1e-14)
    found = sl.GammaRegressor(alpha=0).fit(X, y).summary(X, y).statistics
    expected = {"log_likelihood": peer.llf, "aic": peer.aic, "bic": peer.bic_llf}
    assert {key: found[key] for key in expected} == pytest.approx(expected)
