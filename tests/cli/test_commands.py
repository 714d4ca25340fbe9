import errno
import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import snapline as sl
from snapline.cli import app


@pytest.fixture(autouse=True)
def loans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    income, home = rng.normal(5e4, 1e4, 200).round(2), rng.choice(["own", "rent"], 200)
    is_bad = rng.logistic(size=200) < (4e4 - income) / 1e4 + (home == "rent")
    frame = pd.DataFrame({"id": range(200), "income": income, "home": home})
    frame["signed"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(
        rng.integers(90, size=200), "D"
    )
    frame["status"] = np.where(is_bad, "bad", "good")
    frame.to_csv("loans.csv", index=False)
    return frame


def run(line, status=0):
    result = CliRunner().invoke(app, line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_output_in_an_encoding_that_lacks_a_letter(loans):
    loans.rename(columns={"income": "猫"}).to_csv("loans.csv", index=False)
    line = "fit loans.csv --target status"
    result = CliRunner(charset="cp1252").invoke(app, line)
    assert (result.exit_code, r"\u732b" in result.stdout) == (0, True)


def test_fit_show_predict_and_evaluate(loans):
    fitted = run("fit loans.csv --target status --save model.json")
    for fact in ["positive class is `bad`", "200 read", "id (identifier)", "baseline"]:
        assert fact in fitted.stdout
    assert run("show model.json").stdout == fitted.stdout

    run("predict model.json loans.csv --out scored.csv")
    scored = pd.read_csv("scored.csv")
    assert [*scored] == [*loans, "prediction", "probability_good", "probability_bad"]
    assert scored["id"].tolist() == list(range(200))
    chances = sl.load("model.json").predict_proba(loans)
    np.testing.assert_allclose(scored["probability_bad"], chances[:, 1], rtol=1e-12)

    result = json.loads(run("evaluate model.json loans.csv --json").stdout)
    assert (result["task"], result["rows"]) == ("classification", 200)
    right = np.mean(scored["prediction"] == scored["status"])
    assert result["scores"]["accuracy"] == pytest.approx(right)
    assert f"{right:.3f}" in run("evaluate model.json loans.csv").stdout


def test_json_is_one_object_with_what_python_gives():
    line = "fit loans.csv --target status --json --ordinal home=rent,own --drop signed"
    result = json.loads(
        run(f"{line} --interact home,income --threshold cost=1,3").stdout
    )
    model = sl.fit(
        "loans.csv",
        target="status",
        ordinal={"home": ["rent", "own"]},
        drop="signed",
        interact=[("home", "income")],
        threshold="cost=1,3",
    )
    assert (result["task"], result["rows"], result["threshold"]) == (
        model.task,
        200,
        0.25,
    )
    assert (result["scores"], result["terms"]) == (model.scores, model.terms)


def test_a_european_export_gives_the_same_model(loans):
    text = loans.rename(columns=" {} ".format).to_csv(
        index=False, sep=";", decimal=",", date_format="%d.%m.%Y", lineterminator="\r\n"
    )
    Path("export.csv").write_bytes(f"Loans of 2023\r\n\r\n{text}\r\n".encode("utf-16"))
    clean, export = (
        json.loads(run(f"fit {name} --target status --json").stdout)
        for name in ("loans.csv", "export.csv")
    )
    assert export["terms"] == clean["terms"]


def test_surprises_go_to_standard_error_and_formulas_stay_text(loans):
    run("fit loans.csv --target status --save model.json")
    loans.loc[:2, "home"] = "=1+1"
    loans.to_csv("new.csv", index=False)
    result = run("predict model.json new.csv --out scored.csv")
    assert (result.stdout, "3 rows with an unseen level" in result.stderr) == ("", True)
    assert pd.read_csv("scored.csv")["home"][0] == "'=1+1"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit loans.csv --target stats", "Did you mean `status`?"),
        ("fit absent.csv --target status", "absent.csv"),
        ("fit loans.csv --target status --ordinal home", "COLUMN=LOWEST"),
        ("fit loans.csv --target status --interact home", "COLUMN,COLUMN"),
        ("fit loans.csv --target status --save loans.csv", "would be overwritten"),
        ("fit loans.csv --target status --save no/model.json", "Cannot write"),
        ("show loans.csv", "not a snapline model"),
        ("predict absent.json loans.csv --out scored.csv", "Cannot read `absent.json`"),
    ],
)
def test_bad_input_exits_2_with_one_message(line, message):
    result = run(line, status=2)
    assert result.stdout == ""
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_a_failed_run_leaves_existing_files_as_they_were(monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("snapline.report.write_report", fail)
    for name in ("model.json", "report.html"):
        Path(name).write_text("before")
    run(
        "fit loans.csv --target status --save model.json --report report.html", status=2
    )
    others = [path.read_text() for path in Path().iterdir() if path.name != "loans.csv"]
    assert others == ["before", "before"]


def test_show_takes_an_estimator_and_predict_says_why_it_does_not():
    sl.Ridge.from_parameters([2.5], feature_names=["income"]).save("ridge.json")
    assert "income" in run("show ridge.json").stdout
    assert "snapline.load" in run("predict ridge.json loans.csv --out a.csv", 2).stderr


def imported_by(line):
    command = [sys.executable, "-X", "importtime", "-m", "snapline", *line.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {
        row.rpartition("|")[2].strip().partition(".")[0] for row in log.splitlines()
    }


def test_a_command_loads_only_the_libraries_that_it_needs():
    slow = {"sklearn", "numba", "pandas", "matplotlib"}
    assert not imported_by("--help") & {*slow, "numpy", "scipy", "duckdb"}
    assert imported_by("fit loans.csv --target status --save m.json") & {
        *slow,
        "numpy",
    } == {"numpy"}
    assert not imported_by("predict m.json loans.csv --out a.csv") & {*slow, "scipy"}


@pytest.mark.parametrize(
    ("other", "option"), [("EU", ""), ("Asia", "--not-missing NA")]
)
def test_a_level_named_na_stays_one_in_new_rows(other, option):
    rows = f"NA,5\n{other},1\n,9\n" * 10
    Path("sales.csv").write_text(f"region,sales\n{rows}")
    Path("new.csv").write_text("region\nNA\n")
    run(f"fit sales.csv --target sales --penalty none --save model.json {option}")
    run("predict model.json new.csv --out scored.csv")
    assert pd.read_csv("scored.csv")["prediction"].tolist() == pytest.approx([5])


def test_version():
    result = CliRunner().invoke(app, "--version")
    assert (result.exit_code, result.output) == (0, f"snapline {version('snapline')}\n")


def test_several_paths_are_one_table(loans):
    loans[:120].to_csv("a.csv", index=False)
    loans[120:].to_csv("b.csv", index=False)
    fitted = run("fit a.csv b.csv --target status --save model.json --json")
    assert json.loads(fitted.stdout)["rows"] == 200
    run("predict model.json a.csv b.csv --out scored.csv")
    assert pd.read_csv("scored.csv")["id"].tolist() == [*range(200)]
    assert "no file `c.csv`" in run("evaluate model.json a.csv c.csv", 2).stderr
    assert "overwritten" in run("predict model.json a.csv b.csv --out b.csv", 2).stderr


def test_a_fit_that_cannot_be_saved_is_still_printed(monkeypatch):
    def refuse(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", refuse)
    result = run("fit loans.csv --target status --save model.json", 2)
    assert "income" in result.stdout
    assert "Cannot write `model.json`: No space left" in result.stderr
    assert os.listdir() == ["loans.csv"]


def test_predictions_do_not_replace_their_input():
    model = sl.fit("loans.csv", "status")
    with pytest.raises(ValueError, match="would be overwritten"):
        model.write_predictions("*.csv", Path("loans.csv").absolute())


def test_a_levels_escape_codes_do_not_reach_the_terminal(loans):
    codes = "\x1b[2J\x9b31m"
    loans.assign(home=loans["home"] + codes).to_csv("odd.csv", index=False)
    shown = run("fit odd.csv --target status --save model.json").output
    shown += run("predict model.json loans.csv --out scored.csv").output
    with pytest.warns(UserWarning, match="unseen level") as caught:
        sl.load("model.json").predict(loans)
    assert not {*"\x1b\x9b"} & {*shown, *str(caught[0].message)}
