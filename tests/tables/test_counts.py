"""`snapline fit --loss poisson`, from the table to the saved model."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from typer.testing import CliRunner

import snapline as sl
from snapline.cli import app
from snapline.tables import limits


def policies(n=600, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            "area": rng.choice(["city", "farm", "town"], n, p=[0.5, 0.2, 0.3]),
        }
    )
    means = np.exp(1 - frame["age"] / 40 + 0.5 * (frame["area"] == "town"))
    return frame.assign(claims=rng.poisson(means))


def reference(frame, **options):
    X = pd.get_dummies(frame[["age", "area"]], drop_first=True, dtype=float)
    model = sm.GLM(
        frame["claims"], sm.add_constant(X), sm.families.Poisson(), **options
    )
    return model.fit(tol=1e-13)


def fit(data, target="claims", **options):
    return sl.fit(data, target=target, loss="poisson", **options)


@pytest.mark.parametrize("is_tall", [False, True])
@pytest.mark.parametrize("has_exposure", [False, True])
def test_terms_equal_statsmodels(is_tall, has_exposure, tmp_path, monkeypatch):
    frame, years = policies(24_000 if is_tall else 600), None
    data, options = frame, {"errors": "classical"}
    if has_exposure:
        years = np.random.default_rng(1).uniform(0.3, 0.4, len(frame))
        data = frame.assign(years=years)
        options["exposure"] = "years"
    if is_tall:
        monkeypatch.setattr(limits, "SAMPLE_ROWS", (1_000, 4_000))
    data.sort_values("claims").to_parquet(path := tmp_path / "a.parquet", index=False)
    with sl.memory_budget("1MB"):
        model = fit(path, **options)
    ours, theirs = pd.DataFrame(model.terms), reference(frame, exposure=years)
    assert ("sample" in model.record.validation) == is_tall
    assert_allclose(ours["estimate"], theirs.params, 1e-6)
    assert_allclose(ours["std_error"], theirs.bse, 1e-6)
    assert "overdispersed" not in str(model)
    if has_exposure and not is_tall:
        sl.write_report(model, tmp_path / "report.html")
        assert "within 2 of zero" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("penalty", ["auto", "ridge", "lasso", "elasticnet"])
def test_the_choice_of_penalty_ignores_the_unit_of_the_counts(penalty):
    frame = policies()
    model = fit(frame, penalty=penalty)
    large = fit(frame.assign(claims=frame["claims"] * 1e9), penalty=penalty)
    assert_allclose(large.coef, model.coef, 1e-5, 1e-9)
    assert_allclose(model.coef[0], reference(frame).params[1:], 0.3, 0.1)
    assert model.scores["d2"] == pytest.approx(large.scores["d2"])
    assert 0.1 < model.scores["d2"] < model.evaluate(frame)["scores"]["d2"]


def test_the_commands(tmp_path, monkeypatch):
    def run(command):
        result = CliRunner().invoke(app, command.split())
        assert result.exit_code == 0, result.output
        return result.stdout

    monkeypatch.chdir(tmp_path)
    (frame := policies()).to_csv("a.csv", index=False)
    shown = run(
        "fit a.csv --target claims --loss poisson --save m.json --report r.html"
    )
    assert "Poisson regression of `claims`" in shown and shown == run("show m.json")
    assert "rate ratio" in shown and "rate ratio" in (tmp_path / "r.html").read_text()
    assert json.loads(run("show m.json --json"))["loss"] == "poisson"
    run("predict m.json a.csv --out b.csv")
    y, means = frame["claims"], reference(frame).fittedvalues
    assert_allclose(pd.read_csv("b.csv")["prediction"], means, 1e-6)
    assert json.loads(run("evaluate m.json a.csv --json"))["scores"] == pytest.approx(
        {
            "d2": metrics.d2_tweedie_score(y, means, power=1),
            "mean_deviance": metrics.mean_poisson_deviance(y, means),
            "rmse": metrics.root_mean_squared_error(y, means),
            "mae": metrics.mean_absolute_error(y, means),
        }
    )


def test_a_saved_model_predicts_the_same(tmp_path):
    frame, path = policies(), tmp_path / "model.json"
    (model := fit(frame)).save(path)
    assert_array_equal(sl.load(path).predict(frame), model.predict(frame))


def test_a_level_with_only_zeros_is_named():
    frame = policies()
    frame.loc[frame["area"] == "farm", "claims"] = 0
    with pytest.raises(sl.SeparationError, match=r"`area=farm` sets apart \d+ rows"):
        fit(frame, penalty="none")
    assert "`area=farm` sets apart" in fit(frame).record.penalty.reason


def test_overdispersion_is_measured():
    frame = policies().assign(claims=lambda rows: 9 * rows["claims"])
    theirs = reference(frame)
    times = f"vary {theirs.pearson_chi2 / theirs.df_resid:.3g} times"
    assert times in fit(frame).record.notes[-1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("penalty", ["auto", "lasso"])
def test_one_event_or_a_wild_row_still_gives_a_model(penalty):
    frame = policies(100)
    single = fit(frame.assign(claims=np.arange(100) == 7).astype({"claims": int}))
    assert single.predict(frame).sum() == pytest.approx(1)
    frame.loc[3, "age"] = -(10**7)
    wild = fit(frame, penalty=penalty)
    assert wild.predict(frame).sum() == pytest.approx(frame["claims"].sum())


@pytest.mark.parametrize(
    ("claims", "options", "message"),
    [
        ([1, 0, -2], {}, "`claims` is -2 on row 3.*a Poisson model needs"),
        ([0], {}, "`0` in every row"),
        (["few", "many"], {}, "needs numbers"),
        ([0, 1], {"task": "classification"}, "numbers, not classes"),
    ],
)
def test_targets_that_are_no_counts_are_refused(claims, options, message):
    with pytest.raises(ValueError, match=message):
        fit(policies().assign(claims=np.resize(claims, 600)), **options)
