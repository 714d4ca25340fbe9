"""`curves=True`, against the functions that made the data."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from typer.testing import CliRunner

import snapline as sl
from snapline.cli import app
from snapline.report import write_report
from snapline.tables import limits


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.fixture(scope="module")
def table(draw):
    frame, score, rng = draw(1200)
    return frame.assign(y=score + rng.normal(0, 0.3, len(score)))


@pytest.fixture(scope="module")
def model(table):
    return sl.fit(table, "y", curves=True)


def test_it_finds_the_curves_and_the_pair(model, draw):
    frame, score, _ = draw(1000, seed=1)
    assert rms(model.predict(frame) - score) < 0.07
    assert model.scores["rmse"] == pytest.approx(0.3, abs=0.025)
    sizes = {each["term"]: each["importance"] for each in model.curves}
    assert [term for term in sizes if "*" in term] == ["c * kind"]
    assert sizes["a"] == pytest.approx(np.sqrt(0.5 - np.sin(6) / 12), abs=0.03)
    assert sizes["b"] == pytest.approx(12**-0.5, abs=0.02) and sizes["idle"] < 0.03


def test_no_pairs_keeps_it_additive(table):
    additive = sl.fit(table, "y", curves=True, pairs=0)
    assert {each["term"] for each in additive.curves} == {*table} - {"y"}


def test_the_screen_and_the_report_rank_columns_and_pairs(model, tmp_path):
    assert "c * kind" in str(model) and "s(a)[" not in str(model)
    write_report(model, path := tmp_path / "report.html")
    page = path.read_text(encoding="utf-8")
    assert 'alt="c and kind"' in page and "s(a)[" not in page


def test_the_plot_draws_the_true_curve_within_its_band(model):
    ax = sl.plot.effects(model)[0]
    (line,) = [each for each in ax.lines if each.get_gid() == "effect"]
    x, y = line.get_data()
    assert ax.get_xlabel() == "a" and rms(y - np.sin(3 * x)) < 0.06
    assert {each.get_gid() for each in ax.collections} == {"band", "spread"}
    assert sum(len(each.images) for each in ax.figure.axes) == 1
    sl.plot.to_png(ax)


def test_a_saved_model_is_the_same(model, table, tmp_path):
    model.save(path := tmp_path / "model.json")
    loaded = sl.load(path)
    np.testing.assert_array_equal(loaded.predict(table), model.predict(table))
    assert str(loaded) == str(model) and loaded.curves == model.curves


def test_the_command_gives_the_same_model(model, table, tmp_path):
    table.to_parquet(path := tmp_path / "table.parquet")
    line = ["fit", str(path), "--target", "y", "--curves", "--pairs", "30", "--json"]
    found = json.loads(CliRunner().invoke(app, line).stdout)
    assert found["scores"] == pytest.approx(model.scores)


def test_far_values_get_a_prediction_near_those_of_the_ends(model, table):
    rows = table.iloc[[0] * 3].assign(b=[1, 1e3, 1e9])
    with pytest.warns(UserWarning, match="far outside"):
        end, far, farther = model.predict(rows)
    assert far == farther and 0 < far - end < 2.5


FAMILIES = {
    "poisson": lambda mean, rng: rng.poisson(mean),
    "negative-binomial": lambda mean, rng: rng.poisson(
        mean * rng.gamma(4, 1 / 4, 1500)
    ),
    "gamma": lambda mean, rng: rng.gamma(4, mean / 4),
    "tweedie": lambda mean, rng: rng.gamma(3 * rng.poisson(mean), 1 / 3),
}


@pytest.mark.parametrize("loss", FAMILIES)
def test_a_log_link_with_an_exposure(loss, draw):
    frame, score, rng = draw(1500)
    frame["years"] = rng.uniform(2, 6, 1500)
    mean = frame["years"] * np.exp(score)
    table = frame.assign(y=FAMILIES[loss](mean, rng))
    model = sl.fit(table, "y", loss=loss, exposure="years", curves=True, pairs=1)
    assert rms(np.log(model.predict(frame) / mean)) < 0.15
    if loss == "negative-binomial":
        assert model.ancillary[0]["estimate"] == pytest.approx(0.25, abs=0.06)


def test_huber_curves_resist_outliers(draw):
    frame, score, rng = draw(1000)
    y = score + 0.2 * rng.standard_cauchy(1000)
    model = sl.fit(frame.assign(y=y), "y", loss="huber", curves=True, pairs=1)
    assert rms(model.predict(frame) - score) < 0.15


@pytest.mark.parametrize("kind", ["two", "three", "ordered"])
def test_classes_get_their_true_probabilities(kind, draw):
    frame, score, rng = draw(2000)
    truth = np.diff(expit(np.array([-np.inf, -1, 1, np.inf]) - 2 * score[:, None]))
    if kind != "ordered":
        truth = softmax(np.outer(score, [-1, 1] if kind == "two" else [-2, 0, 2]), 1)
    y = (rng.random((2000, 1)) > truth.cumsum(1)).sum(1)
    options = {"loss": "ordinal"} if kind == "ordered" else {"task": "classification"}
    model = sl.fit(frame.assign(y=y), "y", curves=True, pairs=1, **options)
    assert rms(model.predict_proba(frame) - truth) < 0.055


def test_a_tall_table_is_fitted_on_all_its_rows(draw, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "SAMPLE_ROWS", (1_000, 1_000))
    frame, score, rng = draw(30_000)
    frame.assign(y=score + rng.normal(size=30_000)).to_parquet(tmp_path / "t.parquet")
    with sl.memory_budget("8MB"):
        model = sl.fit(tmp_path / "t.parquet", "y", curves=True)
    # A sample of 1,000 rows would leave an error of about sqrt(25 / 1000) = 0.16.
    assert "sample" in model.record.validation
    assert rms(model.predict(frame) - score) < 0.07


def test_a_season_need_not_be_a_sine():
    rng, days = np.random.default_rng(0), pd.date_range("2018", periods=1500)
    truth = 3.0 * (days.month == 12)
    table = pd.DataFrame({"day": days, "y": truth + rng.normal(0, 0.3, 1500)})
    model = sl.fit(table, "y", curves=True, pairs=0)
    # The best sine would leave 0.75.
    assert rms(model.predict(table) - truth) < 0.3
    assert "day (season)" in [ax.get_xlabel() for ax in sl.plot.effects(model)]


def test_awkward_columns_get_sensible_terms():
    rng, n = np.random.default_rng(0), 1500
    zeros = rng.lognormal(5, 1, n) * (rng.random(n) < 0.1)
    tail, few, holes = rng.pareto(0.8, n), rng.integers(0, 4, n), rng.normal(size=n)
    truth = (zeros > 0) + np.tanh(tail) + (few == 2) + np.abs(holes)
    holes[lost := rng.random(n) < 0.2], rare = np.nan, np.arange(n) == 0
    truth[lost] += 2 - (truth - (zeros > 0) - np.tanh(tail) - (few == 2))[lost]
    columns = {"zeros": zeros, "tail": tail, "few": few, "holes": holes, "rare": rare}
    table = pd.DataFrame(columns | {"y": truth + rng.normal(0, 0.2, n)})
    assert sl.fit(table, "y", curves=True).scores["rmse"] < 0.23


@pytest.mark.parametrize("n_rows", [100, 1000])
@pytest.mark.parametrize("noise", [0.01, 2])
def test_on_linear_data_it_is_as_good_as_the_linear_fit(n_rows, noise):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, 5))
    y = X @ [1, -1, 0.5, 0.2, 0] + rng.normal(0, noise, n_rows)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    straight, curved = sl.fit(table, "y"), sl.fit(table, "y", curves=True)
    score = straight.record.scores["rmse"]
    assert curved.scores["rmse"] < score.value + score.std_error
    assert "curves" not in str(straight)


def test_noise_gets_no_validated_skill():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 16))).add_prefix(
        "x"
    )
    assert sl.fit(table, "x0", curves=True).scores["r2"] < 0.02


def test_the_linear_fit_says_about_what_curves_would_gain(table, model):
    straight = sl.fit(table, "y")
    (note,) = [each for each in straight.record.notes if "--curves" in each]
    gain = 1 - model.scores["rmse"] / straight.scores["rmse"]
    assert int(note.partition("%")[0][-2:]) / 100 == pytest.approx(gain, abs=0.15)
    assert "curves=True" in str(straight)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"curves": False, "pairs": 3}, "`pairs` needs curves=True"),
        ({"pairs": -1}, "whole number from 0 to 50"),
        ({"loss": "quantile"}, "needs a smooth loss"),
        ({"penalty": "lasso"}, "chooses its own penalties"),
        ({"cluster": "kind"}, r"with s\(x\)"),
        ({"ngrams": "kind"}, "`kind` is text or vectors"),
    ],
)
def test_what_cannot_go_with_curves_is_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        sl.fit(table, "y", **{"curves": True} | options)


def test_a_thousand_columns_are_refused():
    table = pd.DataFrame(np.random.default_rng(0).random((30, 1000))).add_prefix("x")
    with pytest.raises(ValueError, match="the limit is 3,000"):
        sl.fit(table, "x0", curves=True)


def test_the_legend_has_the_classes_as_they_are_spelled(table):
    names = ["$a$", "_b", "c_d"]
    rows = table[["a"]][:60].assign(y=names * 20)
    ax = sl.plot.effects(sl.fit(rows, "y", curves=True))[0]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == names


def test_a_tall_table_keeps_a_column_that_its_sample_lacks(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "SAMPLE_ROWS", (1_000, 1_000))
    x, noise = np.random.default_rng(0).normal(size=(2, 30_000))
    table = pd.DataFrame({"x": x, "rare": 1.0 * (np.arange(30_000) < 3)})
    table.assign(y=x + 20 * table["rare"] + noise / 10).to_parquet(
        tmp_path / "t.parquet"
    )
    with sl.memory_budget("8MB"):
        model = sl.fit(tmp_path / "t.parquet", "y", curves=True)
    assert model.predict({"x": 0, "rare": 1})[0] == pytest.approx(20, abs=0.5)


@pytest.mark.filterwarnings("error")
def test_an_exact_fit_gets_no_warning_and_no_note(draw):
    frame = draw(300)[0]
    table = frame.assign(y=2.5 * (frame["kind"] == "q") + 0.3 * (frame["kind"] == "r"))
    assert "curves" not in str(sl.fit(table, "y", task="regression"))
    assert sl.fit(table, "y", task="regression", curves=True).scores["rmse"] < 1e-6


def test_classes_that_a_curve_separates_keep_that_curve(draw):
    frame = draw(200)[0][["a", "b"]]
    table = frame.assign(y=frame["a"].abs() > 0.5)
    assert sl.fit(table, "y", curves=True, pairs=0).scores["accuracy"] > 0.95


def test_huber_outliers_are_no_evidence_of_a_pair(draw):
    frame, score, rng = draw(300)
    table = frame.assign(y=score + rng.normal(0, 0.3, 300))
    model = sl.fit(table, "y", loss="huber", curves=True)
    assert model.ancillary[0]["estimate"] > 0.1 and model.scores["rmse"] < 0.4


def test_a_few_counts_are_not_fitted_exactly(draw):
    table = draw(8)[0].assign(y=[0, 2, 1, 0, 3, 0, 1, 1])
    model = sl.fit(table, "y", loss="poisson", curves=True)
    assert model.predict(table).min() > 0.01 and model.scores["rmse"] < 5


def test_a_negative_binomial_model_takes_poisson_counts(draw):
    frame, score, rng = draw(300, seed=0)
    table = frame.assign(y=rng.poisson(np.exp(score)))
    model = sl.fit(table, "y", loss="negative-binomial", curves=True)
    assert rms(np.log(model.predict(table)) - score) < 0.35
