import json
from pathlib import Path

import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.discrete.tests.results.results_discrete import Spector
from typer.testing import CliRunner

from snapline.cli import app


def run(line, status=0):
    result = CliRunner().invoke(app, line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(autouse=True)
def grades(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = sm.datasets.spector.load_pandas().data
    frame.to_csv("grades.csv", index=False)
    run('fit grades.csv --formula "GPA ~ TUCE + PSI" --save line.json')
    run('fit grades.csv --formula "GRADE ~ GPA + TUCE + PSI" --save logit.json')
    return frame


def test_a_hypothesis(grades):
    right = smf.ols("GPA ~ TUCE + PSI", grades).fit().f_test("TUCE = 0, PSI = 0")
    assert f"F(2, 29) = {right.fvalue:.6g}" in run('test line.json "TUCE, PSI"').stdout
    found = json.loads(run('test line.json "TUCE = 0, PSI = 0" --json').stdout)
    assert found["p_value"] == pytest.approx(right.pvalue)
    assert "Did you mean `TUCE`" in run("test line.json tuce", 2).stderr


def test_marginal_effects_are_statas():
    stata = Spector.logit
    slopes, errors = stata.margeff_nodummy_dydx, stata.margeff_nodummy_dydx_se
    assert f"{slopes[0]:.6f}" in run("margins logit.json grades.csv").stdout
    found = json.loads(run("margins logit.json grades.csv --json").stdout)
    assert_allclose([term["std_error"] for term in found["terms"]], errors, atol=1e-6)
    assert "Give the data" in run("margins logit.json", 2).stderr


def test_intervals(grades):
    run("predict line.json grades.csv --out out.csv --interval observation --level 0.8")
    right = (
        smf.ols("GPA ~ TUCE + PSI", grades).fit().get_prediction().conf_int(True, 0.2)
    )
    assert_allclose(
        pd.read_csv("out.csv")[["prediction_low", "prediction_high"]], right
    )
    line = "predict logit.json grades.csv --out out.csv --interval"
    assert "--interval `mean`" in run(f"{line} observation", 2).stderr
    run(f"{line} mean")
    written = pd.read_csv("out.csv")
    assert written.eval("probability_1_low < probability_1 < probability_1_high").all()


def test_a_comparison():
    printed = run("compare line.json logit.json --statistic pseudo_r2").stdout
    assert all(each in printed for each in ["line", "logit", "2.826*", "0.374"])
    run("compare line.json logit.json --name A --name B&C --out table.tex")
    assert r" & A & B\&C \\" in Path("table.tex").read_text("utf-8")
    assert "Give --format" in run("compare line.json --out table.docx", 2).stderr
    before = Path("line.json").read_bytes()
    run("compare line.json --format text --out line.json", 2)
    assert Path("line.json").read_bytes() == before
