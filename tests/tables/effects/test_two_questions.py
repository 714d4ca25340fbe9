"""Effects come from the unpenalised fit to the complete rows, whatever predicts."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import snapline as sl


def words(model):
    return " ".join(str(model).split())


@pytest.mark.parametrize("seed", range(6))
def test_effects_do_not_move_with_the_seed(real, agree, seed):
    table = real("MASS/birthwt").drop(columns="bwt")
    model = sl.fit(table, "low", seed=seed)
    right = smf.logit(f"low ~ {' + '.join(table.columns[1:])}", table).fit(disp=0)
    agree(model, right)
    low, high = np.exp(right.conf_int().loc["smoke"])
    assert f"{np.exp(right.params['smoke']):.4g} {low:.3g} to {high:.3g}" in words(
        model
    )
    assert ("predictor differs" in words(model)) == (model.record.penalty.alpha > 0)


@pytest.fixture
def lungs():
    rng = np.random.default_rng(0)
    height = rng.normal(170, 9, 2000)
    table = pd.DataFrame(
        {"height": height, "shoe": 0.2 * height + rng.normal(size=2000)}
    )
    table["site"] = rng.choice([*"abc"], 2000, p=[0.6, 0.2, 0.2])
    table["lung"] = 0.06 * height + rng.normal(0, 0.3, 2000)
    table.loc[rng.random(2000) < 0.25, "height"] = np.nan
    table.loc[rng.random(2000) < 0.05, "site"] = None
    return table


def test_missing_values_bias_no_effect(lungs, agree, any_height, tmp_path):
    model, complete = sl.fit(lungs, "lung"), lungs.dropna()
    complete = complete.join(pd.get_dummies(complete.site, dtype=float))
    agree(model, smf.ols("lung ~ height + shoe + b + c", complete).fit())
    assert f"the {len(complete):,} rows with no missing value" in words(model)
    assert "fills and flags" in words(model) and "height is missing" in model.term_names
    model.save(tmp_path / "model.json")
    loaded = sl.load(tmp_path / "model.json")
    assert loaded.terms == model.terms and str(loaded) == str(model)
    assert np.isfinite(loaded.predict(lungs)).all()


def test_a_level_of_only_incomplete_rows_is_not_the_reference(lungs, any_height):
    lungs.loc[lungs.site == "a", "height"] = np.nan
    (term,) = [each for each in sl.fit(lungs, "lung").terms if "site" in each["term"]]
    right = smf.ols("lung ~ site + height + shoe", lungs.dropna()).fit()
    assert term["std_error"] == pytest.approx(right.bse["site[T.c]"])


def test_a_blank_beside_one_value_is_a_level(lungs, any_height):
    table = lungs[["shoe", "lung"]].assign(
        smokes=np.where(lungs.site == "b", "x", None)
    )
    right = smf.ols("lung ~ shoe + smokes.isna()", table).fit()
    found = [term["std_error"] for term in sl.fit(table, "lung").terms]
    assert_allclose(found[1:], right.bse.to_numpy()[[2, 1]])


def test_without_complete_rows_there_are_no_tests(lungs, any_height):
    lungs["shoe"] = lungs.shoe.where(lungs.height.isna())
    model = sl.fit(lungs, "lung")
    assert all(term["p_value"] is None for term in model.terms)
    assert "none of `shoe`, `height` and `site` is missing" in words(model)


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_a_penalty_that_is_asked_for_shrinks(lungs, penalty):
    model = sl.fit(lungs, "lung", penalty=penalty)
    assert [term["estimate"] for term in model.terms[1:]] == model.coef[0].tolist()
    assert all(term["std_error"] is None for term in model.terms)
    assert "shrunk estimate" in words(model)


def test_firth_adds_a_half_to_each_cell(any_height):
    table = pd.DataFrame({"treated": [0] * 90 + [1] * 30, "cured": [0] * 50 + [1] * 70})
    default = sl.fit(table, "cured")
    assert "shrunk estimate" in words(default) and "firth=True" in words(default)
    model = sl.fit(table, "cured", firth=True)
    odds_ratio = (30.5 / 0.5) / (40.5 / 50.5)
    assert np.exp(model.terms[1]["estimate"]) == pytest.approx(odds_ratio, 1e-6)
    assert model.predict_proba(table)[-1, 1] == pytest.approx(30.5 / 31, 1e-6)


@pytest.fixture
def trial():
    rng = np.random.default_rng(2)
    arm = rng.choice(["drug", "placebo", "surgery"], 300, p=[0.5, 0.2, 0.3])
    dose = rng.choice([10, 20, 5], 300)
    return pd.DataFrame({"arm": arm, "dose": dose, "y": rng.normal(size=300)})


def test_the_reference_is_named_or_comes_first(trial, agree, any_height):
    formula = "y ~ C(arm, Treatment('placebo')) + C(dose, Treatment(10))"
    right = smf.ols(formula, trial).fit()
    agree(sl.fit(trial, "y", reference={"arm": "Placebo", "dose": 10.0}), right)
    trial["arm"] = pd.Categorical(trial.arm, ["unused", "placebo", "drug", "surgery"])
    trial["dose"] = pd.Categorical(trial.dose, [10, 5, 20])
    agree(sl.fit(trial, "y"), right)


def test_the_target_has_a_reference_class(trial):
    model = sl.fit(trial, "arm", reference={"arm": "drug"})
    codes = trial.arm.factorize(sort=True)[0]
    right = smf.mnlogit("arm ~ dose + y", trial.assign(arm=codes)).fit(disp=0)
    assert_allclose([t["std_error"] for t in model.terms], right.bse.T.stack(), 1e-6)
    assert_allclose([t["estimate"] for t in model.terms], right.params.T.stack(), 1e-6)
    two = trial[trial.arm != "surgery"]
    assert sl.fit(two, "arm", reference={"arm": "placebo"}).classes[1] == "drug"


def test_the_remedy_for_a_subjects_own_terms_gives_tests(real):
    table = real("nlme/Orthodont")
    assert 'add group="Subject"' in words(sl.fit(table, "distance"))
    right = smf.ols("distance ~ age + I(Sex == 'Female')", table).fit(
        cov_type="cluster", cov_kwds={"groups": table.Subject.factorize()[0]}
    )
    model = sl.fit(table, "distance", group="Subject")
    assert_allclose(
        sorted(term["std_error"] for term in model.terms), sorted(right.bse)
    )


def test_estimates_without_tests_say_why_and_what_to_do(real):
    table = real("datasets/iris")
    prose = table.assign(note=[f"seen on day {i} near the wall" for i in range(150)])
    assert "Tests need a model with no free text" in words(sl.fit(prose, "Sepal.Width"))
    model = sl.fit(table, "Species", reference={"Species": "setosa"})
    assert "not measured from the reference class" in words(model)


def test_one_exact_dependency_leaves_the_other_terms_their_tests(real, any_height):
    table = real("datasets/iris").set_axis([*"abcde"], axis=1)
    model = sl.fit(table.assign(twice=2 * table.d), "b")
    found = {term["term"]: term["std_error"] for term in model.terms}
    right = smf.ols("b ~ a + c + d + e", table).fit().bse
    assert_allclose([found["a"], found["c"]], right[["a", "c"]])
    assert found["d"] is found["twice"] is None
    assert "`d` and `twice`. They have no tests" in words(model)


def test_a_reference_is_honoured_or_named(real):
    table = real("MASS/birthwt")[["low", "age", "race"]]
    with pytest.raises(ValueError, match="`1` cannot be both `positive` and `ref"):
        sl.fit(table, "low", positive=1, reference={"low": 1})
    table["age"] = table.age.where(table.race != 2)
    model = sl.fit(table, "low", reference={"race": 2})
    assert "No complete row has the reference level of `race`" in words(model)


def test_firth_fits_beside_a_repeating_identifier():
    table = pd.DataFrame({"subject": np.arange(80) // 2 * 3, "x": np.arange(80) % 2})
    model = sl.fit(table.assign(y=table.x), "y", firth=True)
    # In a 2 x 2 table, Firth's correction adds a half to each cell.
    assert_allclose(model.terms[1]["estimate"], 2 * np.log(40.5 / 0.5), 1e-6)
    assert "too small if those of one `subject` are alike" in words(model)


def test_an_arrow_table_has_the_effects_of_its_rows(real, agree):
    table = real("datasets/airquality")[["Temp", "Ozone", "Wind"]]
    arrow = pytest.importorskip("pyarrow").Table.from_pandas(table)
    agree(sl.fit(arrow, "Temp"), smf.ols("Temp ~ Ozone + Wind", table).fit())
