"""Targets at the edge of what a family takes."""

import mpmath as mp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import snapline as sl
from snapline.families import NegativeBinomial
from tests.families.cases import problem

pytestmark = pytest.mark.filterwarnings("error")
X = problem("gamma")[0]
NOISE = np.random.default_rng(0).random(len(X))


@pytest.mark.parametrize(
    ("model", "bad", "message"),
    [
        (sl.GammaRegressor(), 0, "0 in row 7.*Gamma.*TweedieRegressor"),
        (sl.TweedieRegressor(power=1.5), -2, "-2 in row 7.*LinearRegression"),
        (sl.NegativeBinomialRegressor(), -1, "-1 in row 7.*negative binomial"),
        (sl.TweedieRegressor(power=0.5), 1, "No Tweedie distribution has the power"),
    ],
)
def test_a_refusal_names_the_row_and_another_family(model, bad, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, np.where(np.arange(len(X)) == 7, bad, NOISE))


@pytest.mark.parametrize(
    "model",
    [
        sl.GammaRegressor(alpha=0),
        sl.TweedieRegressor(power=1.5, alpha=0),
        sl.NegativeBinomialRegressor(),
    ],
)
def test_a_constant_target_is_predicted_and_makes_nothing_significant(model):
    y = np.full(len(X), 7.0)
    assert_allclose(model.fit(X, y).predict(X), 7)
    assert all((term["p_value"] or 1) > 0.5 for term in model.summary(X, y).terms[1:])


@pytest.mark.parametrize("unit", [1e-9, 1e12])
@pytest.mark.parametrize("power", [1.2, 2])
def test_the_targets_unit_moves_only_the_intercept(power, unit):
    y, model = problem("gamma")[1], sl.TweedieRegressor(power=power, alpha=0)
    expected = model.fit(X, y).summary(X, y).covariance, model.predict(X)
    assert_allclose(model.fit(X, y * unit).predict(X) / unit, expected[1], rtol=1e-6)
    assert_allclose(model.summary(X, y * unit).covariance, expected[0], rtol=1e-5)


def test_counts_with_no_overdispersion_get_the_poisson_fit():
    y = np.random.default_rng(0).binomial(5, 0.5, len(X))
    model = sl.NegativeBinomialRegressor().fit(X, y)
    assert model.dispersion_ == 0
    assert_allclose(model.coef_, sl.PoissonRegressor(alpha=0).fit(X, y).coef_, 1e-6)
    assert "this is the Poisson fit" in " ".join(model.summary(X, y).notes)


@pytest.mark.parametrize("dispersion", [1e-7, 0.02, 1, 300])
@pytest.mark.parametrize(("y", "mean"), [(0, 2), (3, 1e-4), (5, 4), (1e9, 1.1e9)])
def test_the_negative_binomial_keeps_its_digits(dispersion, y, mean):
    def loss(log):  # less Poisson's saturated one
        shape, best = mp.exp(-log), y and y * mp.log(y) - y
        gammas = mp.loggamma(y + shape) - mp.loggamma(shape) - best
        return shape * mp.log1p(mean / shape) + y * mp.log1p(shape / mean) - gammas

    family = NegativeBinomial().at(np.log([dispersion]))
    found = family.in_ancillary(np.log([[mean]]), np.array([y], float), np.ones(1))
    with mp.workdps(60):
        exact = [*map(float, mp.diffs(loss, mp.log(dispersion), 2))]
    figures = found.losses.item(), found.slopes.item(), found.hessian.item()
    assert_allclose(figures, exact, rtol=1e-6)


def test_the_identity_link_says_when_it_wants_a_mean_below_zero():
    y = np.random.default_rng(0).poisson(np.exp(2 * X[:, 0]))
    with pytest.warns(ConvergenceWarning, match="Use the log link"):
        sl.TweedieRegressor(power=1, link="identity", alpha=0).fit(X, y)


@pytest.mark.parametrize("lone", [0, 2, 4])
def test_an_ordered_level_may_have_one_row(lone):
    y = np.delete(np.arange(5), lone)[(4 * NOISE).astype(int)]
    y[0] = lone
    model = sl.OrdinalRegression(alpha=1e12).fit(X, y)
    below = np.bincount(y).cumsum()[:-1]
    assert_allclose(model.thresholds_, np.log(below / (len(y) - below)), atol=1e-6)
    summary = sl.OrdinalRegression().fit(X, y).summary(X, y)
    assert all(term["std_error"] > 0 for term in summary.ancillary)


@pytest.mark.parametrize("decimals", [9, 0])
def test_ordered_classes_that_a_column_separates_are_named(decimals):
    y = np.digitize(X[:, 0], [-1, 0, 1])
    with pytest.raises(sl.SeparationError, match=r"`x0`.* separate"):
        sl.OrdinalRegression().fit(np.c_[X[:, 0].round(decimals), X[:, 1:]], y)


def test_the_order_is_declared_familiar_or_numeric_and_never_alphabetical():
    codes = (3 * NOISE).astype(int)
    expected = sl.OrdinalRegression().fit(X, codes).coef_
    grades = np.array(["tin", "silver", "gold"])
    for y, order in [
        (grades[codes], grades),
        (pd.Series(pd.Categorical.from_codes(codes, grades, ordered=True)), None),
        (pl.Series(grades[codes], dtype=pl.Enum(grades)), None),
        (np.array(["Poor", "GOOD", "very_good"])[codes], None),
        (np.array(["2", "9", "10"])[codes], None),
    ]:
        assert_allclose(sl.OrdinalRegression(order=order).fit(X, y).coef_, expected)
    with pytest.raises(ValueError, match=r"order of the classes.*is unknown"):
        sl.OrdinalRegression().fit(X, grades[codes])


def test_two_ordered_classes_are_logistic_regression():
    y = NOISE + X[:, 0] / 4 > 0.5
    expected = sl.LogisticRegression(C=np.inf).fit(X, y).predict_proba(X)
    assert_allclose(sl.OrdinalRegression().fit(X, y).predict_proba(X), expected, 1e-6)
