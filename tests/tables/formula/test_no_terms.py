"""Formulas with only an intercept, an offset or fixed effects, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import snapline as sl
from snapline.tables import limits


def peer(formula, trial):
    if formula.startswith("count"):
        return smf.poisson(formula, trial).fit(disp=0)
    return (smf.logit if formula.startswith("event") else smf.ols)(formula, trial).fit()


def saved(model, folder):
    model.save(folder / "model.json")
    return sl.load(folder / "model.json")


@pytest.mark.parametrize("formula", ["y ~ 1", "event ~ 1", "y ~ I(x - x)"])
def test_the_intercept_alone(trial, tmp_path, formula):
    model = saved(sl.fit(trial, formula=formula), tmp_path)
    right = peer(f"{formula.split()[0]} ~ 1", trial)
    (term,) = model.terms
    assert_allclose(
        [term["estimate"], term["std_error"], model.statistics["bic"]],
        [*right.params, *right.bse, right.bic],
    )
    assert "intercept" in str(model)
    assert "(none)" not in f"{model} {model.summary()} {model._repr_html_()}"
    assert model.evaluate(trial)["rows"] == len(trial)


def test_new_rows_need_no_column_of_the_fit(trial, tmp_path):
    model, new = sl.fit(trial, formula="y ~ 1"), pd.DataFrame({"x": [1, 2, 3]})
    assert_allclose(model.predict(new), [trial.y.mean()] * 3)
    right = peer("y ~ 1", trial).get_prediction(new).conf_int(obs=True)
    assert_allclose(np.transpose(model.prediction_interval(new)), right)
    assert model.write_predictions(new, tmp_path / "out.csv") == 3
    assert model.marginal_effects() == []


def test_an_offset_alone(trial):
    formula = "count ~ offset(log(z))"
    model = sl.fit(trial, formula=formula, loss="poisson", errors="classical")
    total = trial["count"].sum()
    assert_allclose(model.predict(trial), trial.z * total / trial.z.sum())
    assert_allclose(model.terms[0]["std_error"], total**-0.5)


def test_a_tall_file(trial, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLE_ROWS", (100, 100))
    trial.to_csv(path := tmp_path / "trial.csv", index=False)
    (term,) = sl.fit(path, formula="y ~ 1", validate=True).terms
    assert_allclose([term["estimate"], term["std_error"]], trial.y.agg(["mean", "sem"]))


@pytest.mark.parametrize("terms", ["1", "k"])
@pytest.mark.parametrize(("target", "loss"), [("y", "auto"), ("count", "poisson")])
def test_fixed_effects_alone(trial, tmp_path, target, loss, terms):
    model = sl.fit(trial, formula=f"{target} ~ {terms} | k + a", loss=loss)
    model, right = saved(model, tmp_path), peer(f"{target} ~ C(k) + a", trial)
    assert model.terms == []
    assert_allclose(model.predict(trial), right.predict(trial), 1e-6)
    assert_allclose(model.statistics["bic"], right.bic)
    assert ("`k` is absorbed" in str(model)) == (terms == "k")
    assert "(none)" not in f"{model} {model.summary()}"


def test_they_keep_their_columns_in_a_comparison(trial):
    formulas = ["y ~ 1", "y ~ 1 | a", "y ~ x | a"]
    table = sl.compare([sl.fit(trial, formula=each) for each in formulas])
    assert "| a fixed effects | No | Yes | Yes |" in table.to_markdown()
