"""A formula's model predicts, is scored, saved and shown, from any source."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from typer.testing import CliRunner

import snapline as sl
from snapline.cli import app
from snapline.report import write_report
from snapline.tables import limits
from snapline.tables.explaining.screen import evaluation_screen

RICH = "log(y) ~ poly(z, 2) * b + I(x**2) + a + C(k) + k:x + offset(x / 10) - 1"


@pytest.mark.parametrize(
    ("left", "shift"), [("log(y)", 0), ("log1p(y)", 1), ("log(y + 0.5)", 0.5)]
)
def test_a_logged_target_is_predicted_by_smearing(trial, left, shift):
    model = sl.fit(trial, formula=f"{left} ~ x + a", weight="w")
    peer = smf.wls(f"np.log(y + {shift}) ~ x + a", trial, weights=trial.w).fit()
    factor = np.average(np.exp(peer.resid), weights=trial.w)
    means = np.exp(peer.fittedvalues) * factor - shift
    np.testing.assert_allclose(model.predict(trial[["x", "a"]]), means)
    rmse = np.average((trial.y - means) ** 2, weights=trial.w) ** 0.5
    assert model.evaluate(trial)["scores"]["rmse"] == pytest.approx(rmse)
    assert "Duan" in str(model) and f"{factor:.5g}" in str(model)


def test_validation_is_asked_for_and_scores_in_the_targets_units(trial):
    trial["y"] *= 1000
    plain = sl.fit(trial, formula="log(y) ~ x + z + a")
    validated = sl.fit(trial, formula="log(y) ~ x + z + a", validate=True)
    assert not plain.scores and "Validation" not in str(plain)
    in_sample = plain.evaluate(trial)["scores"]["rmse"]
    assert in_sample < validated.scores["rmse"] < 1.1 * in_sample
    np.testing.assert_allclose(validated.predict(trial), plain.predict(trial))


def test_validation_leaves_the_errors_as_they_were_asked(trial):
    trial = trial.rename(columns={"firm": "patient_id"})
    fits = [
        sl.fit(trial, formula="y ~ x + patient_id", validate=v) for v in (True, False)
    ]
    assert fits[0].effects.errors == fits[1].effects.errors == "classical"


def test_incomplete_rows_are_counted_by_column(trial):
    trial.loc[:4, "x"], trial.loc[3:6, "a"], trial.loc[10:11, "firm"] = None, None, None
    trial.loc[20:, "z"], trial.loc[0, "y"] = None, -1  # neither is used
    model = sl.fit(trial, formula="log(y) ~ x + a", cluster="firm")
    assert model.record.rows_used == 291
    assert model.record.notes == [
        f"{count} rows without a value of `{name}` left out."
        for name, count in [("x", 5), ("a", 2), ("firm", 2)]
    ]


@pytest.mark.parametrize("left", ["y", "event", "k"])
def test_a_missing_value_or_unseen_level_gets_no_prediction(trial, left):
    task = "classification" if left == "k" else None
    model = sl.fit(trial, formula=f"{left} ~ I(x > 0) + log(z) + a", task=task)
    rows = trial.head(10).copy()
    rows.loc[0, "x"], rows.loc[1, "a"], rows.loc[2, "a"] = None, None, "new"
    with pytest.warns(UserWarning) as caught:
        found = model.predict(rows)
    assert pd.isna(found).tolist() == [True] * 3 + [False] * 7
    assert [
        str(each.message).removesuffix(", left without a prediction.")
        for each in caught
    ] == [
        "`x` is missing in 1 row",
        "`a` has 1 row with an unseen level (`new`)",
        "`a` is missing in 1 row",
    ]
    with pytest.warns(UserWarning):
        assert model.evaluate(rows) == model.evaluate(rows[3:])


def test_dates_truths_and_odd_names(trial):
    days = np.arange(300) * 7 % 101
    odd = pd.DataFrame(
        {
            "net pay (€)": trial.y,
            "Sepal.Length": trial.z,
            "class": trial.x,
            "it's": trial.b == "u",
            "day": pd.Timestamp("1970-01-01") + pd.to_timedelta(days, "D"),
        }
    )
    formula = "log(`net pay (€)`) ~ log(Sepal.Length) + I(class^2 * `it's`) + day"
    plain = trial.assign(u=1.0 * (trial.b == "u"), day=days)
    peer = smf.ols("np.log(y) ~ np.log(z) + I(x**2 * u) + day", plain).fit()
    np.testing.assert_allclose(sl.fit(odd, formula=formula).coef[0], peer.params[1:])


def test_it_saves_loads_and_reports(trial, tmp_path):
    model = sl.fit(trial, formula=RICH, cluster="firm")
    model.save(path := tmp_path / "model.json")
    loaded, rows = sl.load(path), trial[["z", "b", "x", "a", "k"]][:7]
    assert loaded.predict(rows).tolist() == model.predict(trial)[:7].tolist()
    assert (str(loaded), loaded.terms) == (str(model), model.terms)
    assert loaded.evaluate(trial) == model.evaluate(trial)
    write_report(loaded, page := tmp_path / "page.html")
    assert "Duan" in page.read_text() and "Validated" not in page.read_text()


@pytest.mark.parametrize(
    ("old", "new"),
    [('"log"', '"eval"'), ('"**"', '"@"'), ('"column":"y"', '"column":"q"')],
)
def test_a_file_holds_only_known_operations(trial, tmp_path, old, new):
    sl.fit(trial, formula=RICH).save(path := tmp_path / "model.json")
    text = json.dumps(json.loads(path.read_text()), separators=(",", ":"))
    path.write_text(text.replace(old, new))
    with pytest.raises(ValueError, match="model"):
        sl.load(path)


def test_the_command_line(trial, tmp_path):
    trial.to_csv(data := tmp_path / "trial.csv", index=False)
    model, out = tmp_path / "model.json", tmp_path / "out.csv"

    def run(*words):
        result = CliRunner().invoke(app, [*map(str, words)])
        assert result.exit_code == 0, result.output
        return result.stdout

    found = json.loads(run("fit", data, "--formula", RICH, "--save", model, "--json"))
    assert found["formula"] == RICH and not found["scores"]
    run("predict", model, data, "--out", out)
    expected = sl.fit(trial, formula=RICH).predict(trial)
    np.testing.assert_allclose(pd.read_csv(out).prediction, expected)
    assert "rmse" in run("evaluate", model, data)
    assert "Validation" in run("fit", data, "--formula", "y ~ x", "--validate")


def test_only_the_named_columns_are_read(trial):
    trial["junk"] = [[1, 2]] * 300
    model = sl.fit(trial, formula="y ~ . - junk - count - event", weight="w")
    assert model.needed_columns == ["x", "z", "a", "b", "k", "firm", "n"]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (RICH, {"cluster": "firm", "frequency": "n"}),
        ("count ~ a * poly(x, 2) + offset(log(z))", {"loss": "poisson", "weight": "w"}),
        ("event ~ 0 + a + x", {}),
    ],
)
def test_every_source_gives_the_same_model(
    trial, tmp_path, monkeypatch, formula, options
):
    table = pd.concat([trial] * 8, ignore_index=True)
    table.loc[:50, "x"], table.loc[2000:2010, "a"] = None, "late"
    held = sl.fit(table, formula=formula, **options)
    monkeypatch.setattr(limits, "SAMPLE_ROWS", (200, 400))
    table.to_csv(path := tmp_path / "table.csv", index=False)
    models = [
        sl.fit(dd.from_pandas(table, 3), formula=formula, **options),
        sl.fit(pl.from_pandas(table), formula=formula, validate=True, **options),
    ]
    with sl.memory_budget("1MB"):
        models.append(sl.fit(path, formula=formula, **options))
    for model in models:
        ours, theirs = pd.DataFrame(model.terms), pd.DataFrame(held.terms)
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-5)
        assert model.target.smearing == pytest.approx(held.target.smearing)
        assert "51 rows" in str(model) or "frequency" in options


def test_the_screens_say_what_is_predicted_and_scored(trial):
    def words(text):
        return " ".join(str(text).split())

    assert "Predicts `sqrt(y)`, not `y`." in words(sl.fit(trial, formula="sqrt(y) ~ x"))
    assert "mid: intercept" in words(sl.fit(trial, formula="a ~ x"))
    model, units = sl.fit(trial, formula="log1p(y) ~ x", validate=True), "scores of `y`"
    assert "the mean of `y`, not" in words(model) and units in words(model)
    assert units in evaluation_screen(model, model.evaluate(trial))


def test_the_callers_dataframe_is_not_changed(trial):
    trial.loc[::10, "x"], trial.loc[5, "z"] = -999, 7
    before = trial.copy(deep=True)
    model = sl.fit(trial, formula="y ~ x + z", weight="w", missing="7")
    assert model.record.rows_used == 269
    assert sl.fit(trial, formula="y ~ x + z").record.rows_used == 270
    pd.testing.assert_frame_equal(trial, before)
