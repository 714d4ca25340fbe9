"""Huber and quantile regression, through tables, formulas and the command line."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mean_pinball_loss

import snapline as sl

LOSSES = {
    "huber": ({"loss": "huber"}, sl.HuberRegressor(alpha=0)),
    "quantile": (
        {"loss": "quantile", "quantile": 0.8},
        sl.QuantileRegressor(quantile=0.8, alpha=0),
    ),
}
both = pytest.mark.parametrize("options, estimator", LOSSES.values(), ids=LOSSES)
pytestmark = pytest.mark.filterwarnings("error")


def deliveries(n=301, seed=0):
    rng = np.random.default_rng(seed)
    km, is_van = rng.uniform(1, 30, n), rng.random(n) < 0.4
    minutes = 10 + 2 * km + 5 * is_van + (1 + km / 10) * rng.standard_t(2, n)
    vehicle = np.where(is_van, "van", "bike")
    table = pd.DataFrame({"km": km, "vehicle": vehicle, "minutes": minutes})
    return table, np.c_[km, is_van], minutes


def figures(terms):
    return [[term["estimate"], term["std_error"]] for term in terms]


@both
@pytest.mark.parametrize("meaning", ["", "weight", "frequency", "offset", "cluster"])
def test_a_formula_gives_the_estimators_figures(options, estimator, meaning):
    table, X, y = deliveries()
    table["extra"] = extra = np.random.default_rng(1).integers(1, 30, len(y))
    declared = {meaning: "extra"} if meaning else {}
    model = sl.fit(table, formula="minutes ~ km + vehicle", **options, **declared)
    offset = extra if meaning == "offset" else None
    weights = extra if meaning in ("weight", "frequency") else None
    named = {meaning.replace("weight", "sample_weight"): extra} if meaning else {}
    expected = estimator.fit(X, y, weights, offset=offset).summary(X, y, **named)
    assert_allclose(figures(model.terms), figures(expected.terms), 1e-5)
    assert_allclose(figures(model.ancillary), figures(expected.ancillary), 1e-5)
    assert_allclose(model.predict(table), estimator.predict(X, offset=offset), 1e-6)


@both
@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_a_validated_model_is_near_the_truth_in_any_units(options, estimator, penalty):
    table, X, y = deliveries(120)
    model = sl.fit(table.assign(minutes=y * 1e6), "minutes", penalty=penalty, **options)
    gaps = model.predict(table) / 1e6 - estimator.fit(X, y).predict(X)
    assert np.abs(gaps).mean() < 1


@both
def test_a_saved_model_shows_tests_and_predicts_the_same(options, estimator, tmp_path):
    table, X, y = deliveries()
    (model := sl.fit(table, "minutes", **options)).save(tmp_path / "model.json")
    loaded = sl.load(tmp_path / "model.json")
    assert str(loaded) == str(model)
    assert loaded.evaluate(table) == model.evaluate(table)
    expected = estimator.fit(X, y).summary(X, y)
    tests = loaded.test("km = 2"), expected.test("x0 = 2")
    assert_allclose(*(each["statistic"] for each in tests), 1e-4)
    assert_allclose(
        figures(model.marginal_effects()), figures(expected.terms[1:]), 1e-4
    )
    sl.write_report(model, tmp_path / "report.html")
    assert "regression of" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_quantile_is_scored_by_the_pinball_loss_beside_the_plain_quantile():
    table, _, y = deliveries(2000)
    model = sl.fit(table, "minutes", loss="quantile", quantile=0.9)
    assert model.scores["share_below"] == pytest.approx(0.9, abs=0.01)
    constant = np.full(len(y), np.quantile(y, 0.9))
    baseline = model.record.scores["pinball_loss"].baseline
    assert baseline == pytest.approx(mean_pinball_loss(y, constant, alpha=0.9), 0.01)
    assert "the 0.9 quantile of `minutes`" in " ".join(str(model).split())


@both
def test_rows_on_a_line_have_a_fit_and_no_tests(options, estimator, tmp_path):
    table, X, y = deliveries(100)
    table["minutes"] = np.where(np.arange(100) < 5, y, 3 + 2 * X[:, 0])
    sl.fit(table, "minutes", **options).save(tmp_path / "model.json")
    model = sl.load(tmp_path / "model.json")
    assert_allclose(model.predict(table), 3 + 2 * X[:, 0], 1e-8)
    assert "exactly through 95% of the rows" in " ".join(str(model).split())


@pytest.mark.parametrize(
    "options, message",
    [
        ({"quantile": 0.9}, "needs loss"),
        ({"loss": "quantile", "quantile": 90}, "between 0 and 1"),
        ({"loss": "quantile", "errors": "HC3"}, "leverage"),
        ({"loss": "huber", "exposure": "km"}, "log link"),
        ({"loss": "huber", "formula": "minutes ~ km | vehicle"}, "[Ff]ixed effects"),
    ],
)
def test_what_is_not_supported_is_refused(options, message):
    target = None if "formula" in options else "minutes"
    with pytest.raises(ValueError, match=message):
        sl.fit(deliveries()[0], target, **options)


@both
def test_a_table_with_many_levels_gives_the_fit_to_their_columns(options, estimator):
    table, X, y = deliveries(6000)
    depot = np.arange(6000) % 97
    table = table.assign(depot=[f"d{k}" for k in depot], minutes=y + depot / 9)
    model = sl.fit(table, formula="minutes ~ km + vehicle + depot", **options)
    X = np.c_[X, np.eye(97)[depot, 1:]]
    expected = estimator.fit(X, table.minutes).summary(X, table.minutes)
    [km] = [term for term in model.terms if term["term"] == "km"]
    assert_allclose(figures([km]), figures(expected.terms[1:2]), 1e-4)
    assert_allclose(model.predict(table), estimator.predict(X), 1e-5)


@both
def test_a_target_that_is_mostly_zero_has_effects_of_exactly_zero(options, estimator):
    table, _, y = deliveries(400)
    table["minutes"] = y * (np.arange(400) % 10 == 0)
    with pytest.warns(UserWarning, match="exactly through 90%"):
        model = sl.fit(table, "minutes", penalty="none", **options)
    assert not model.predict(table).any()
    assert "filled" not in str(model)


@pytest.mark.parametrize(
    "model, title",
    [
        (sl.HuberRegressor, "Mean absolute error 3"),
        (sl.QuantileRegressor, "Pinball loss 1.5"),
    ],
)
def test_residuals_are_headed_by_a_score_that_suits_the_loss(model, title):
    ax = sl.plot.residuals(model.from_parameters([1.0]), [[0], [1]], [2, -3])
    plt.close(ax.figure)
    assert ax.get_title() == title
