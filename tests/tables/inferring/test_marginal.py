"""Marginal effects, against differences of statsmodels' predictions."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from patsy import dmatrix
from statsmodels.tools.numdiff import approx_fprime

import snapline as sl
from snapline import families

STEP = 1e-4


def figures(terms):
    return np.array([(term["estimate"], term["std_error"]) for term in terms], float)


def by_differences(peer, rows, weights=None, offset=0.0):
    """Return the effects of x, z and the levels of area, and their errors."""
    model = peer.model
    spec = model.data.model_spec
    mean = model.family.link.inverse if hasattr(model, "family") else np.asarray
    pairs = [
        (1 / (2 * STEP), *({name: rows[name] + d} for d in (STEP, -STEP)))
        for name in "xz"
    ] + [(1, {"area": level}, {"area": "east"}) for level in ("north", "west")]
    found = []
    for scale, *changes in pairs:
        high, low = (dmatrix(spec, rows.assign(**change)) for change in changes)

        def effect(params, high=high, low=low, scale=scale):
            gaps = mean(high @ params + offset) - mean(low @ params + offset)
            return scale * np.average(gaps, weights=weights)

        params = peer.params.to_numpy()
        gradient = approx_fprime(params, effect, 1e-4, centered=True)
        found.append((effect(params), (gradient @ peer.cov_params() @ gradient) ** 0.5))
    return found


@pytest.mark.parametrize(
    "options",
    [
        {"errors": "classical"},
        {"weight": "w", "cluster": "firm"},
        {"frequency": "n", "errors": "HC0"},
    ],
    ids=str,
)
@pytest.mark.parametrize("target", ["y", "visits", "event"])
def test_effects_go_through_interactions_and_transforms(
    both, survey, reloaded, target, options
):
    terms = "x + log(z) + x:area + area + I(x**2 / z) + x:sqrt(z)"
    model, peer, rows, _ = both(f"{target} ~ {terms}", **options)
    right = by_differences(peer, rows, rows.w if "weight" in options else None)
    for found in model.marginal_effects(), reloaded(model).marginal_effects(survey):
        assert [term["term"] for term in found] == ["x", "z", "area=north", "area=west"]
        assert_allclose(figures(found), right, 1e-5)


def test_other_rows_and_their_exposure(both, survey):
    model, peer, *_ = both("visits ~ x * z + area", exposure="w", errors="HC0")
    rows = survey[survey.x > 1]
    right = by_differences(peer, rows, offset=np.log(rows.w.to_numpy()))
    assert_allclose(figures(model.marginal_effects(rows)), right, 1e-5)


def test_every_way_to_write_a_curve_has_the_same_effects(survey):
    table = survey[["event", "x", "z", "area"]]
    peer = smf.glm(
        "event ~ x * z + I(x**2) + I(z**2) + area", table, family=sm.families.Binomial()
    ).fit(tol=1e-13)
    for model in (
        sl.fit(table, formula="event ~ poly(x, 2) + poly(z, 2) + x:z + area"),
        sl.fit(table, "event", degree=2, reference={"area": "east"}),
    ):
        found = {term["term"]: term for term in model.marginal_effects()}
        ordered = map(found.get, ["x", "z", "area=north", "area=west"])
        assert_allclose(figures(ordered), by_differences(peer, table), 1e-5)


def test_three_classes_from_a_table_and_from_arrays(survey):
    X, y = survey[["x", "z"]], survey["mode"]
    codes = survey.assign(mode=y.astype("category").cat.codes)
    peer = smf.mnlogit("mode ~ x + z", codes).fit(disp=0, tol=1e-13).get_margeff()
    right = np.column_stack([peer.margeff.T.ravel(), peer.margeff_se.T.ravel()])
    for found in (
        sl.fit(survey, formula="mode ~ x + z").marginal_effects(),
        sl.LogisticRegression(C=np.inf).fit(X, y).summary(X, y).marginal_effects(X),
    ):
        assert [term["class"] for term in found[::2]] == ["bus", "car", "foot"]
        assert_allclose(figures(found), right, 1e-5)


def test_fixed_effects_give_what_their_indicators_would(survey, reloaded):
    table = pd.concat([survey, survey[:1].assign(firm=99)])  # with a singleton
    terms = "x * area + log(z)"
    absorbed = sl.fit(table, formula=f"y ~ {terms} | firm")
    right = by_differences(
        smf.ols("y ~ x * area + np.log(z) + C(firm)", survey).fit(), survey
    )
    for found in (
        absorbed.marginal_effects(),
        reloaded(absorbed).marginal_effects(survey),
    ):
        assert_allclose(figures(found)[[0, 3, 1, 2]], right, 1e-6)


def test_counts_with_fixed_effects_have_effects_but_no_errors(both, survey):
    terms = "x + z + area + x:area"
    _, peer, *_ = both(f"visits ~ {terms}", exposure="w")
    peer = smf.glm(
        f"visits ~ {terms} + C(firm)", survey, family=peer.family, exposure=survey.w
    ).fit(tol=1e-13)
    model = sl.fit(survey, formula=f"visits ~ {terms} | firm", exposure="w")
    with pytest.warns(UserWarning, match="depend on the fixed effects"):
        estimates, errors = figures(model.marginal_effects()).T
    right = by_differences(peer, survey, offset=np.log(survey.w.to_numpy()))
    assert_allclose(estimates, np.array(right)[:, 0], 1e-5)
    assert np.isnan(errors).all()


def test_a_comparison_is_switched_on_and_off(survey):
    compared = sl.fit(survey, formula="event ~ x * I(z > 3)").marginal_effects()
    table = survey.assign(high=np.where(survey.z > 3, "yes", "no"))
    leveled = sl.fit(table, formula="event ~ x * high").marginal_effects()
    assert_allclose(figures(compared), figures(leveled), 1e-6)


def test_the_fitted_rows_are_never_guessed(survey, reloaded, tmp_path):
    survey.to_csv(path := tmp_path / "survey.csv", index=False)
    model = sl.fit(path, formula="event ~ x")
    with pytest.raises(ValueError, match="a saved model keeps none"):
        reloaded(model).marginal_effects()
    survey[:200].to_csv(path, index=False)
    with pytest.raises(ValueError, match="has changed since the fit"):
        model.marginal_effects()
    frame = pl.from_pandas(survey)
    models = [sl.fit(each, formula="event ~ x") for each in (survey, frame)]
    before = [model.marginal_effects() for model in models]
    survey.loc[0, "x"] = frame[0, "x"] = 9.0
    assert [model.marginal_effects() for model in models] == before


def test_incomplete_rows_are_counted(survey):
    model = sl.fit(survey, formula="event ~ x + area")
    rows = survey.assign(area=survey.area.mask(survey.index < 3, "south"))
    with pytest.warns(UserWarning, match="leave out 3 rows"):
        found = model.marginal_effects(rows)
    assert_allclose(figures(found), figures(model.marginal_effects(survey[3:])))


@pytest.mark.parametrize("target", ["y", "event"])
def test_a_term_with_no_estimate_has_no_effect(survey, target):
    table = survey.assign(twice=2 * survey.x)
    found = sl.fit(table, formula=f"{target} ~ x + area + twice").marginal_effects()
    right = sl.fit(table, formula=f"{target} ~ x + area").marginal_effects()
    assert_allclose(figures(found), [*figures(right), (np.nan, np.nan)], 1e-6)


def test_an_empty_cell_costs_only_the_effects_that_reach_it(survey):
    table = survey.query("not (area == 'west' and event == 1)")
    found = sl.fit(table, formula="y ~ area * C(event)").marginal_effects()
    means = table.groupby(["area", "event"]).y.mean()
    north = (means["north"] - means["east"])[table.event].mean()
    assert_allclose(figures(found)[:, 0], [north, np.nan, np.nan])


class Gamma(families.Family):
    """With the inverse link, under which the mean falls as the score rises."""

    name, has_dispersion, is_canonical = "gamma", True, True
    link = mean = staticmethod(np.reciprocal)

    def evaluate(self, scores, y):
        with np.errstate(invalid="ignore"):
            losses = np.where(scores > 0, y * scores - np.log(y * scores) - 1, np.inf)
        return losses[0], y - 1 / scores

    def curvature(self, scores, y, slopes):
        return scores**-2

    def mean_derivatives(self, scores, along):
        return -(scores[None] ** -2), 2 * along * scores[None] ** -3


def test_a_new_family_needs_only_its_class(survey, monkeypatch):
    monkeypatch.setitem(families.FAMILIES, "gamma", Gamma)
    table, formula = survey.assign(y=survey.y + 10), "y ~ x * z + area"
    model = sl.fit(table, formula=formula, loss="gamma")
    with pytest.warns(Warning, match="does not respect the domain"):
        peer = smf.glm(formula, table, family=sm.families.Gamma())
    peer = peer.fit(tol=1e-13, use_t=True)
    assert_allclose(
        figures(model.marginal_effects()), by_differences(peer, table), 1e-3
    )
    scores = peer.t_test(peer.model.exog).conf_int()
    assert_allclose(
        model.prediction_interval(table, mean=True), 1 / scores.T[::-1], 1e-6
    )


def test_a_tall_file_is_averaged_in_pieces(both, survey, tmp_path):
    formula = "event ~ x * z + area"
    pd.concat([survey] * 100).to_csv(path := tmp_path / "tall.csv", index=False)
    with sl.memory_budget("2MB"):
        found = sl.fit(path, formula=formula).marginal_effects()
    right = by_differences(both(formula)[1], survey)
    assert_allclose(figures(found) * [1, 10], right, 1e-5)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ t + offset(sqrt(t))", {}),
        ("y ~ log(t) + offset(log(t))", {"loss": "poisson"}),
        ("y ~ t", {"exposure": "t"}),
    ],
)
def test_a_slope_goes_through_an_offset_that_reads_its_column(formula, options):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"t": (t := rng.uniform(1, 5, 200)), "y": rng.poisson(t)})
    model = sl.fit(rows, formula=formula, **options)
    above, below = (model.predict(rows + step).mean() for step in (STEP, -STEP))
    (effect,) = model.marginal_effects()
    assert_allclose(effect["estimate"], (above - below) / (2 * STEP), 1e-6)
