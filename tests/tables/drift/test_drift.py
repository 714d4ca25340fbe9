import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import snapline as sl
from snapline.cli import app
from tests.policies import EVERY, fitted, policies

OLD = Path(__file__).parents[2] / "model_file/version_3/table.json"
quiet = pytest.mark.filterwarnings("ignore::UserWarning")


def drifted(model, rows):
    return [each["column"] for each in model.drift(rows) if each["drifted"]]


@quiet
def test_random_splits_of_one_table_seldom_raise_an_alarm():
    frame, alarms = policies(600, 2), 0
    for seed in range(20):
        train = frame.sample(300, random_state=seed)
        model = sl.fit(train, formula="cost ~ age + income + C(zone) + size + claims")
        alarms += bool(drifted(model, frame.drop(train.index)))
    assert alarms <= 1


@quiet
@pytest.mark.parametrize("name", EVERY)
def test_the_training_rows_have_not_drifted(name):
    assert {each["drifted"] for each in fitted(name).drift(policies())} == {False}


def every(rows, step):
    return np.arange(len(rows)) % step == 0


@quiet
@pytest.mark.parametrize(
    ("column", "change", "measure"),
    [
        ("age", lambda t: t.age + t.age.std() / 2, "mean"),
        ("income", lambda t: t.income - t.income.std() / 2, "mean"),
        ("income", lambda t: t.income / 1000, "mean"),
        ("age", lambda t: 49 + (t.age - 49) * 2.2, "share below"),
        ("region", lambda t: t.region.mask(every(t, 6), "Mars"), "share of unseen"),
        ("zone", lambda t: t.zone.mask(every(t, 3), 1), "share of `1`"),
        ("income", lambda t: t.income.mask(every(t, 6)), "share missing"),
        ("start", lambda t: t.start.mask(every(t, 6)), "share missing"),
    ],
)
def test_a_change_is_found_in_its_own_column(column, change, measure):
    rows = policies(500, 3).assign(**{column: change})
    *columns, _ = fitted("huber").drift(rows)
    (found,) = [each for each in columns if each["drifted"]]
    assert found["column"] == column
    assert found["measure"].startswith(measure)


@quiet
def test_the_figures_are_the_tables_own():
    model, old = fitted("logistic"), policies()
    new = policies(500, 3).assign(age=lambda t: t.age + 25)
    found = {each["column"]: each for each in model.drift(new)}
    assert [*found] == [*model.needed_columns, "prediction"]
    assert found["age"] == {
        "column": "age",
        "drifted": True,
        "measure": "mean",
        "training": pytest.approx(old.age.mean()),
        "new": pytest.approx(new.age.mean()),
        "size": pytest.approx((new.age.mean() - old.age.mean()) / old.age.std(ddof=0)),
    }
    means = [model.predict_proba(rows)[:, 1].mean() for rows in (old, new)]
    assert [found["prediction"][k] for k in ("training", "new")] == pytest.approx(means)
    assert found["prediction"]["drifted"]


@quiet
def test_later_dates_and_slight_changes_are_no_drift():
    model = sl.fit(policies(20_000, 4), formula="cost ~ age + start")
    rows = policies(20_000, 5).assign(age=lambda t: t.age + 1.5)  # 8 standard errors
    assert drifted(model, rows.assign(start=rows.start + pd.Timedelta(days=2000))) == []


@quiet
def test_a_changed_unit_shows_in_a_column_of_mostly_zeros():
    old, new = (policies(1000, seed).eval("gain = age * (age > 77)") for seed in (6, 7))
    model = sl.fit(old, formula="cost ~ gain")
    assert drifted(model, new) == []
    assert "gain" in drifted(model, new.assign(gain=new.gain / 2.54))


def test_a_frequency_counts_on_both_sides():
    cells = pd.DataFrame({"x": np.arange(40.0), "n": np.arange(1, 41) ** 2})
    cells["y"] = cells.x + np.sin(cells.x)
    model = sl.fit(cells, formula="y ~ x", frequency="n")
    assert drifted(model, cells) == []
    assert drifted(model, cells.loc[cells.index.repeat(cells.n), ["x"]]) == []
    assert drifted(model, cells.assign(n=100)) == ["x", "prediction"]


def test_a_few_heavy_frequencies_are_not_sampled_into_drift():
    cells = pd.DataFrame({"x": np.arange(3000.0), "n": 1})
    cells.loc[[0, 2999], "n"], cells["y"] = 5000, np.sin(cells.x)
    model = sl.fit(cells, formula="y ~ x", frequency="n")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for start in range(1, 6):  # each length draws another sample
            model.predict(cells.drop(range(1, start)))
    assert not caught


def test_a_small_table_s_values_cannot_be_read_from_its_profile():
    frame = pd.DataFrame({"pay": np.arange(1.0, 13) ** 2, "y": np.sin(range(12))})
    (profile,) = sl.fit(frame, formula="y ~ pay").profile.columns
    assert profile.edges == [pytest.approx(36, abs=0.01)]


@quiet
def test_pieces_add_up(tmp_path):
    rows = policies(20_000, 4).sort_values("age")
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    with sl.memory_budget("20MB"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = fitted("huber").drift(path)
        fitted("huber").predict(path)
    assert found == [pytest.approx(each) for each in fitted("huber").drift(rows)]
    assert not [each for each in caught if "drift" in str(each.message)]


@quiet
def test_predict_and_evaluate_say_so(tmp_path):
    model, rows = fitted("logistic"), policies(500, 3).assign(age=lambda t: t.age + 20)
    said = r"drifted.*in `age`, the mean went from 5\d.* probability of `yes` went"
    for method in model.predict, model.evaluate:
        with pytest.warns(sl.DriftWarning, match=said):
            method(rows)


def test_the_commands(tmp_path, monkeypatch):
    def run(line, status=0):
        done = CliRunner().invoke(app, line.split())
        assert done.exit_code == status, done.output
        return done

    monkeypatch.chdir(tmp_path)
    fitted("logistic").save("model.json")
    policies(500, 3).assign(age=lambda t: t.age + 20).to_csv("new.csv", index=False)
    lines = run("drift model.json new.csv").stdout.splitlines()
    assert [x.split()[0] for x in lines if "DRIFTED" in x] == ["age", "prediction"]
    printed = json.loads(run("drift model.json new.csv --json").stdout)
    assert printed["drifted"] and printed["columns"][0]["column"] == "age"
    done = run("predict model.json new.csv --out scored.csv --reasons 2")
    assert "These rows have drifted" in done.stderr
    assert pd.read_csv("scored.csv").reason_1.mode()[0] == "age"
    run("export model.json --out model.sql --dialect sqlite --table a.b --keep person")
    assert 'FROM "a"."b"' in Path("model.sql").read_text()

    Path("old.json").write_bytes(OLD.read_bytes())
    Path("old.csv").write_text("age,area,start,size,years\n30,town,2020-01-02,L,2\n")
    assert "cannot check" in run("predict old.json old.csv --out scored.csv").stderr
    assert "cannot check" in run("drift old.json old.csv", 2).stderr


@pytest.mark.parametrize(
    "damage",
    [
        lambda profile: profile["averages"].pop(),
        lambda profile: profile["predictions"].clear(),
        lambda profile: profile["columns"][0].update(column="region"),
        lambda profile: profile["columns"][0]["below"].pop(),
        lambda profile: profile["columns"][0].update(missing=2),
    ],
)
def test_a_damaged_profile_is_refused(tmp_path, damage):
    fitted("huber").save(path := tmp_path / "model.json")
    assert sl.load(path).profile == fitted("huber").profile
    damage((content := json.loads(path.read_text()))["profile"])
    path.write_text(json.dumps(content))
    with pytest.raises(ValueError, match="is damaged"):
        sl.load(path)
