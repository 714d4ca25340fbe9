"""Weights, frequencies, exposures and offsets, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import snapline as sl

POISSON, BINOMIAL = sm.families.Poisson(), sm.families.Binomial()


def test_whole_survey_weights_find_nothing_in_noise():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1000, 41))).add_prefix("x")
    table["w"] = rng.integers(100, 3000, 1000)
    model = sl.fit(table, "x40", weight="w")
    # Of 40 true nulls, over six are rejected with a chance of 0.003.
    assert sum(term["p_value"] < 0.05 for term in model.terms[1:]) <= 6
    assert "robust (HC3)" in str(model) and "`frequency`" in str(model)


@pytest.mark.parametrize("errors", [None, "classical", "HC0", "HC1", "HC2"])
def test_only_the_ratios_of_weights_matter(real, agree, any_height, errors):
    table = real("AER/Fatalities")
    table = table[["beertax", "unemp", "pop"]].assign(
        y=1e4 * table.fatal / table["pop"]
    )
    kind = {None: "HC3", "classical": "nonrobust"}.get(errors, errors)
    wls = smf.wls("y ~ beertax + unemp", table, weights=table["pop"])
    for weights in (table["pop"], table["pop"].round(), table["pop"] / 1e9):
        model = sl.fit(table.assign(pop=weights), "y", weight="pop", errors=errors)
        agree(model, wls.fit(cov_type=kind, use_t=True), 1e-5)


def test_frequencies_equal_the_rows_written_out(real, agree):
    table = real("datasets/UCBAdmissions")
    rows = table.loc[table.index.repeat(table.Freq)].drop(columns="Freq")
    model, written = sl.fit(table, "Admit", frequency="Freq"), sl.fit(rows, "Admit")
    assert model.classes == ["Rejected", "Admitted"]  # 1,755 of 4,526 were admitted
    assert model.scores == written.scores and model.terms == written.terms
    assert model.scores["roc_auc"] == pytest.approx(0.73, abs=0.01)
    formula = "y ~ C(Gender, Treatment('Male')) + Dept"
    agree(model, smf.logit(formula, rows.assign(y=1 * (rows.Admit < "R"))).fit(disp=0))
    assert model.evaluate(table)["scores"] == pytest.approx(
        model.evaluate(rows)["scores"]
    )
    assert model.evaluate(table)["rows"] == 4526


@pytest.mark.parametrize("errors", ["classical", "HC0"])
def test_frequencies_of_billions_are_not_written_out(real, errors):
    table = real("datasets/UCBAdmissions")
    few = sl.fit(table, "Admit", frequency="Freq", errors=errors)
    table["Freq"] *= 10**6
    many = sl.fit(table, "Admit", frequency="Freq", errors=errors)
    assert many.record.rows_used == 4526 * 10**6 and many.classes == few.classes
    assert many.scores["roc_auc"] == pytest.approx(0.73, abs=0.01)
    for one, other in zip(few.terms, many.terms, strict=True):
        assert one["term"] == other["term"]
        assert other["estimate"] == pytest.approx(one["estimate"], 1e-6)
        assert other["std_error"] == pytest.approx(one["std_error"] / 1000, 1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_frequencies_combine_with_weights_clusters_and_gaps(seed, any_height):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=90), "g": rng.choice([*"abc"], 90)})
    table["y"] = rng.poisson(np.exp(0.3 * table.x + 1)) + 0.5 * (seed % 2)
    table = table.assign(
        w=rng.random(90), n=rng.integers(0, 6, 90), c=np.arange(90) % 30
    )
    table.loc[:5, "x"] = np.nan
    options = {"weight": "w", "loss": "auto" if seed % 2 else "poisson"}
    options |= (
        {"cluster": "c"} if seed < 2 else {"errors": f"HC{seed - 2}", "drop": "c"}
    )
    rows = table.loc[table.index.repeat(table.n)].drop(columns="n")
    model = sl.fit(table, "y", frequency="n", **options)
    written = sl.fit(rows, "y", **options)
    assert model.scores == pytest.approx(written.scores)
    assert model.terms == [pytest.approx(term) for term in written.terms]


def test_an_exposure_takes_the_counts_as_they_are(real, agree, tmp_path):
    table = real("MASS/Insurance")
    levels = {"Group": "<1l", "Age": "<25"}
    model = sl.fit(
        table,
        "Claims",
        exposure="Holders",
        categorical="District",
        reference=levels,
        errors="classical",
        penalty="none",
    )
    formula = (
        "Claims ~ C(District) + C(Group, Treatment('<1l')) + C(Age, Treatment('<25'))"
    )
    right = smf.glm(formula, table, family=POISSON, exposure=table.Holders).fit()
    agree(model, right)
    # Venables and Ripley's table, whose rate ratio for the largest engines is 1.757.
    assert "1.757" in str(model)
    model.save(tmp_path / "model.json")
    loaded = sl.load(tmp_path / "model.json")
    assert_allclose(loaded.predict(table), right.fittedvalues, 1e-6)
    assert_allclose(loaded.predict(table.assign(Holders=0)), 0)
    deviance = loaded.evaluate(table)["scores"]["mean_deviance"]
    assert deviance == pytest.approx(right.deviance / 64)
    with pytest.raises(ValueError, match="needs `Holders`"):
        loaded.predict(table.drop(columns="Holders"))
    with pytest.raises(ValueError, match=r"`Holders` is missing on row 3"):
        loaded.predict(table.assign(Holders=table.Holders.mask(table.index == 2)))


def test_a_weight_beside_whole_counts_names_exposure(real):
    model = sl.fit(real("MASS/Insurance"), "Claims", loss="poisson", weight="Holders")
    (note,) = [each for each in model.record.notes if "sampling weight" in each]
    assert "--exposure" in note


@pytest.mark.parametrize("penalty", ["auto", "none", "lasso"])
@pytest.mark.parametrize("family", [sm.families.Gaussian(), BINOMIAL, POISSON])
def test_an_offset_is_part_of_every_score(family, penalty, any_height):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"x": rng.normal(size=900), "o": rng.normal(-1, 1.5, 900)})
    means = family.link.inverse(1 + 0.7 * table.x + table.o)
    draws = {POISSON: rng.poisson, BINOMIAL: lambda p: rng.binomial(1, p)}
    table["y"] = draws.get(family, rng.normal)(means)
    loss = "poisson" if family is POISSON else "auto"
    model = sl.fit(table, "y", offset="o", loss=loss, penalty=penalty)
    right = smf.glm("y ~ x", table, family=family, offset=table.o).fit()
    found = model.predict_proba(table)[:, 1] if model.classes else model.predict(table)
    assert_allclose(
        found, right.fittedvalues, *[1e-6 if penalty == "none" else 0.3] * 2
    )
    if penalty != "lasso":
        assert_allclose([term["estimate"] for term in model.terms], right.params, 1e-6)
    # The baseline has the offset too, and so beats a constant.
    name = {POISSON: "d2", BINOMIAL: "log_loss"}.get(family, "r2")
    baseline = model.record.scores[name].baseline
    assert baseline < 0.62 if model.classes else baseline > 0.3


def policies(**changes):
    table = pd.DataFrame({"age": np.arange(30.0) % 7, "claims": np.arange(30) % 4})
    table = table.assign(n=2.0, state=[*"abcde"] * 6, arm=["drug", "placebo"] * 15)
    for name, value in changes.items():
        table.loc[6, name] = value
    return table


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"n": -1}, {"frequency": "n"}, "frequency `n` is negative on row 7"),
        (
            {"n": 1.5},
            {"frequency": "n"},
            "`n` is not a whole number on row 7.*`weight`",
        ),
        ({"n": np.nan}, {"frequency": "n"}, "frequency `n` is missing on row 7"),
        ({"n": 0}, {"exposure": "n"}, "exposure `n` is 0 on row 7.*`claims` is 2"),
        ({"n": -1}, {"exposure": "n"}, "exposure `n` is negative on row 7"),
        ({"age": 0}, {"exposure": "age", "frequency": "n"}, "`age` is 0 on row 7 "),
        ({"state": None}, {"cluster": "state"}, "`state` is missing on row 7"),
        ({}, {"cluster": "n"}, "same `n`.*two clusters"),
        ({}, {"reference": {"arm": "none"}}, "`arm` holds the reference level `none`"),
        ({}, {"cluster": "state", "errors": "HC3"}, "not both"),
        ({}, {"errors": "HC4"}, "HC3'. Got 'HC4'"),
        ({}, {"errors": "HC1", "penalty": "ridge"}, "shrunk and have no tests"),
        ({}, {"offset": "state"}, "offset `state` must be numbers"),
        ({}, {"firth": True}, "firth=True needs two classes"),
    ],
)
def test_bad_input_names_the_column_and_row(changes, options, message):
    with pytest.raises(ValueError, match=message):
        sl.fit(policies(**changes), "claims", loss="poisson", **options)


def test_no_exposure_and_no_count_is_left_out():
    model = sl.fit(policies(n=0, claims=0), "claims", exposure="n")
    assert model.record.rows_used == 29


@pytest.mark.parametrize("name", ["rownames", "id"])
@pytest.mark.parametrize("spell", [int, "cell{}".format])
def test_a_frequency_does_not_make_a_term_of_the_rows_labels(
    real, agree, any_height, name, spell
):
    table = real("datasets/UCBAdmissions")
    table[name] = [*map(spell, range(1, 25))]
    model = sl.fit(table, "Admit", frequency="Freq")
    rows = table.loc[table.index.repeat(table.Freq)]
    formula = "I(1 * (Admit == 'Admitted')) ~ I(Gender == 'Female') + Dept"
    agree(model, smf.logit(formula, rows).fit(disp=0))


@pytest.mark.parametrize("meaning", ["weight", "frequency", "exposure"])
def test_a_lone_predictor_may_count_up_beside_a_rows_meaning(meaning):
    table = pd.DataFrame({"dose": range(1, 9), "n": [3, 2, 4, 2, 5, 2, 2, 3]})
    table["y"] = 2.0**table.dose * (table.n if meaning == "exposure" else 1)
    model = sl.fit(table, "y", loss="poisson", **{meaning: "n"})
    assert_allclose(model.terms[1]["estimate"], np.log(2))


def test_frequencies_that_leave_no_row_are_refused():
    table = pd.DataFrame({"x": range(9), "y": range(9), "n": 2})
    with pytest.raises(ValueError, match="`n` is 0 in every row"):
        sl.fit(table.assign(n=0), "y", frequency="n")
    with pytest.raises(ValueError, match="can use 0 rows"):
        sl.fit(table.assign(y=np.nan), "y", frequency="n")


def test_the_positive_class_has_its_share_of_the_weight(any_height):
    table = pd.DataFrame(
        {"x": np.sin(range(200)), "y": [0, 1] * 100, "w": [3, 1] * 100}
    )
    assert "(25% of the weight)" in " ".join(
        str(sl.fit(table, "y", weight="w")).split()
    )


@pytest.mark.parametrize("order", [["good", "bad"], ["unused", "bad", "good"]])
def test_the_first_category_of_the_target_is_the_negative_class(loans, order):
    loans["status"] = pd.Categorical(loans.status, order)
    assert sl.fit(loans, "status").classes == order[-2:]
    assert sl.fit(loans, "status", positive="bad").classes == ["good", "bad"]
