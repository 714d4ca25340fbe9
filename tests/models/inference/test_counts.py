"""A Poisson model's summary equals that of statsmodels' GLM."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import snapline as sl


@pytest.fixture(scope="module")
def visits():
    data = sm.datasets.randhie.load_pandas()
    return data.exog[::5], data.endog[::5]


def reference(X, y, errors="nonrobust", **options):
    model = sm.GLM(y, sm.add_constant(X), sm.families.Poisson(), **options)
    return model.fit(cov_type=errors, tol=1e-13)


def column(records, key):
    return [record[key] for record in records]


@pytest.mark.parametrize(
    ("errors", "weighted"), [("classical", False), ("classical", True), ("HC0", False)]
)
def test_figures(visits, errors, weighted):
    weights = 1 + np.arange(len(visits[1])) % 3 if weighted else None
    model = sl.PoissonRegressor(alpha=0).fit(*visits, weights)
    ours = model.summary(*visits, frequency=weights, errors=errors)
    kind = errors.replace("classical", "nonrobust")
    theirs = reference(*visits, kind, freq_weights=weights)
    assert_allclose(column(ours.terms, "estimate"), theirs.params, 1e-6)
    assert_allclose(column(ours.terms, "std_error"), theirs.bse, 1e-6)
    assert_allclose(column(ours.terms, "p_value"), theirs.pvalues, 1e-4)
    assert_allclose(column(ours.rate_ratios, "low"), np.exp(theirs.conf_int()[0]), 1e-6)
    tests = ("f_statistic", "f_p_value", "likelihood_ratio_p_value")
    assert {
        k: v for k, v in ours.statistics.items() if k not in tests
    } == pytest.approx(
        {
            "observations": theirs.df_resid + theirs.df_model + 1,
            "model_df": theirs.df_model,
            "likelihood_ratio": 2 * (theirs.llf - theirs.llnull),
            "pseudo_r2": theirs.pseudo_rsquared("mcf"),
            "bic": theirs.bic_llf,
            "deviance": theirs.deviance,
            "null_deviance": theirs.null_deviance,
            "d2": 1 - theirs.deviance / theirs.null_deviance,
            "dispersion": theirs.pearson_chi2 / theirs.df_resid,
            "residual_df": theirs.df_resid,
            "log_likelihood": theirs.llf,
            "aic": theirs.aic,
        }
    )
    assert ("too small" in str(ours)) == (errors == "classical")


def test_hc3_corrects_for_leverage(visits):
    theirs = reference(*visits)
    spare = 1 - theirs.get_hat_matrix_diag()
    changes = theirs.model.score_obs(theirs.params) @ theirs.cov_params().to_numpy()
    ours = sl.PoissonRegressor(alpha=0).fit(*visits).summary(*visits)
    expected = np.linalg.norm(changes / spare[:, None], axis=0)
    assert_allclose(column(ours.terms, "std_error"), expected, 1e-6)


def test_hc0_of_least_squares(visits):
    ours = sl.LinearRegression().fit(*visits).summary(*visits, errors="HC0")
    theirs = sm.OLS(visits[1], sm.add_constant(visits[0])).fit()
    assert_allclose(column(ours.terms, "std_error"), theirs.HC0_se, 1e-8)


@pytest.mark.parametrize("decimals", [0, 3])
def test_rates_weighted_by_exposure_have_the_robust_errors_of_an_offset(decimals):
    rng = np.random.default_rng(0)
    X, years = rng.normal(size=(400, 2)), rng.uniform(0.6, 9, 400).round(decimals)
    claims = rng.poisson(years * np.exp(X @ [0.3, -0.2]))
    data = X, claims / years, years
    ours = sl.PoissonRegressor(alpha=0).fit(*data).summary(*data, errors="HC0")
    theirs = reference(X, claims, "HC0", exposure=years)
    assert_allclose(column(ours.terms, "estimate"), theirs.params, 1e-6)
    assert_allclose(column(ours.terms, "std_error"), theirs.bse, 1e-6)


@pytest.mark.parametrize("size", [2, 1e13])
def test_true_poisson_counts_of_any_size_are_not_overdispersed(size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    y = rng.poisson(size * np.exp(X @ [0.3, -0.2]))
    summary = sl.PoissonRegressor(alpha=0).fit(X, y).summary(X, y)
    assert summary.statistics["dispersion"] == pytest.approx(1, abs=0.1)
    assert summary.statistics["deviance"] == pytest.approx(2000, rel=0.2)
    assert not summary.notes


def test_a_penalty_withholds_the_errors(visits):
    summary = sl.PoissonRegressor().fit(*visits).summary(*visits)
    assert summary.terms[1]["std_error"] is None
    assert "Poisson deviance + 0.5 * sum of squared" in summary.objective
