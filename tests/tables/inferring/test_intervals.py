import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special, stats
from statsmodels.tools.numdiff import approx_fprime

import snapline as sl


@pytest.mark.parametrize(
    "options",
    [{"errors": "classical"}, {"cluster": "firm"}, {"weight": "w", "errors": "HC0"}],
    ids=str,
)
@pytest.mark.parametrize("target", ["y", "visits", "event"])
def test_the_interval_of_the_mean(both, survey, reloaded, target, options):
    model, peer, *_ = both(f"{target} ~ x * area + log(z)", **options)
    X, mean = peer.model.exog, np.asarray if target == "y" else peer.family.fitted
    errors = np.sqrt(np.vecdot(X @ peer.cov_params().to_numpy(), X))
    freedom = 24 if "cluster" in options else peer.df_resid if target == "y" else np.inf
    right = X @ peer.params + np.outer(stats.t.ppf([0.1, 0.9], freedom), errors)
    found = reloaded(model).prediction_interval(survey, 0.8, mean=True)
    assert_allclose(found, mean(right), 1e-5, 1e-9)


def test_the_interval_of_an_observation_follows_its_weight(survey, reloaded):
    model = sl.fit(survey, formula="y ~ x + area", weight="w", errors="classical")
    peer = smf.wls("y ~ x + area", survey, weights=survey.w).fit()
    right = peer.get_prediction(survey[:9], weights=survey.w[:9]).conf_int(obs=True)
    assert_allclose(reloaded(model).prediction_interval(survey[:9]), right.T)
    with pytest.raises(ValueError, match="its weight `w`"):
        model.prediction_interval(survey.drop(columns="w"))


def test_a_logged_target_has_intervals_in_its_own_units(survey):
    model = sl.fit(survey, formula="log(y) ~ x + area")
    peer = smf.ols("np.log(y) ~ x + area", survey).fit().get_prediction()
    assert_allclose(model.prediction_interval(survey), np.exp(peer.conf_int(True)).T)
    low, high = model.prediction_interval(survey, mean=True)
    assert_allclose(np.sqrt(low * high), model.predict(survey))


def test_an_exposure_scales_the_interval(both, survey):
    model, peer, *_ = both("visits ~ x", exposure="w", errors="classical")
    right = peer.get_prediction(survey, exposure=survey.w.to_numpy()).conf_int().T
    assert_allclose(model.prediction_interval(survey, mean=True), right, 1e-6)


def test_each_of_three_classes_has_an_interval_on_its_log_odds(survey, tmp_path):
    X, y, new = survey[["x", "z"]], survey["mode"], survey[["x", "z"]][:5]
    codes = survey.assign(mode=y.astype("category").cat.codes)
    peer = smf.mnlogit("mode ~ x + z", codes).fit(disp=0, tol=1e-13)

    def log_odds(params):
        chances = peer.model.predict(params.reshape(2, 3).T, peer.model.exog[:5])
        return special.logit(chances).ravel()

    params = peer.params.to_numpy().T.ravel()
    slopes = approx_fprime(params, log_odds, centered=True)
    errors = np.sqrt(np.vecdot(slopes @ peer.cov_params().to_numpy(), slopes))
    right = log_odds(params) + np.outer(stats.norm.ppf([0.025, 0.975]), errors)
    right = special.expit(right).reshape(2, 5, 3)
    model = sl.fit(survey, formula="mode ~ x + z")
    for each in model, sl.LogisticRegression(C=np.inf).fit(X, y).summary(X, y):
        assert_allclose(each.prediction_interval(new, mean=True), right, 1e-5)
    model.write_predictions(new, tmp_path / "out.csv", interval="mean")
    written = pd.read_csv(tmp_path / "out.csv")
    assert_allclose(written.probability_car_high, right[1, :, 1], 1e-5)


@pytest.mark.filterwarnings("ignore:`(x|area)` ")
def test_a_row_that_is_not_complete_has_none(survey):
    rows = pd.DataFrame({"x": [0, None, 0], "area": ["east", "east", "south"]})
    low, high = sl.fit(survey, formula="y ~ x + area").prediction_interval(rows)
    assert np.isnan([low, high]).tolist() == [[False, True, True]] * 2


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"errors": "HC1"}, "needs classical standard errors.*mean=True"),
        ("event ~ x", {}, "needs a least-squares fit.*mean=True"),
        ("y ~ x | firm", {}, "Fixed effects have no standard errors"),
    ],
)
def test_an_interval_that_would_not_hold_is_refused(survey, formula, options, message):
    with pytest.raises(ValueError, match=message):
        sl.fit(survey, formula=formula, **options).prediction_interval(survey)
