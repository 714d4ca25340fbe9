"""s(x) in a formula, against SciPy's smoothing spline and simulated truths."""

import numpy as np
import pandas as pd
import pytest
from scipy import interpolate, optimize

import snapline as sl


def wave(n, seed=0, noise=0.4):
    rng = np.random.default_rng(seed)
    x, z = np.sort(rng.uniform(0, 6, n)), rng.normal(size=n)
    return pd.DataFrame({"x": x, "z": z, "y": np.sin(x) + z + rng.normal(0, noise, n)})


def term(model, name):
    return next(each for each in model.terms if each["term"] == name)


def test_it_is_the_cubic_smoothing_spline_of_as_many_degrees_of_freedom():
    table = wave(80).assign(y=lambda t: t["y"] - t["z"])
    x, y = table["x"].to_numpy(), table["y"].to_numpy()
    model = sl.fit(table, formula="y ~ s(x, k=80)")

    def smoother(log_penalty):
        return interpolate.make_smoothing_spline(x, np.eye(80), lam=10**log_penalty)(x)

    freedom = 1 + model.curves[0]["effective_df"]
    same = optimize.brentq(lambda p: smoother(p).trace() - freedom, -3, 3, xtol=1e-3)
    # The ends' standard error is 0.15.
    np.testing.assert_allclose(model.predict(table), smoother(same) @ y, atol=0.01)


def test_bands_and_intervals_cover_about_95_in_100():
    covered, slopes = [], []
    for seed in range(60):
        table = wave(200, seed)
        model = sl.fit(table, formula="y ~ s(x) + z")
        (shape,) = model.curves[0]["shapes"]
        truth = np.sin(shape["scales"][0]["points"]) - np.sin(table["x"]).mean()
        misses = np.abs(shape["values"][0] - truth) / shape["std_errors"][0]
        covered.append(np.mean(misses < 1.96))
        slopes.append(term(model, "z")["low"] < 1 < term(model, "z")["high"])
    assert 0.92 < np.mean(covered) < 0.99 and np.mean(slopes) > 0.86


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"errors": "HC1"},
        {"cluster": "firm"},
        {"frequency": "copies"},
        {"weight": "copies", "errors": "HC1"},
        {"loss": "poisson", "errors": "HC1"},
        {"loss": "negative-binomial"},
        {"loss": "ordinal"},
    ],
    ids=str,
)
def test_where_the_truth_is_straight_the_errors_are_those_of_a_line(options):
    rng, n = np.random.default_rng(3), 2000
    x, z, firm = rng.normal(size=n), rng.normal(size=n), rng.integers(0, 50, n)
    y = rng.poisson(np.exp(0.1 * x + 0.3 * z) * rng.gamma(2, 0.5, n)).clip(0, 4)
    columns = {"x": x, "z": z, "y": y, "firm": firm, "copies": rng.integers(1, 3, n)}
    table = pd.DataFrame(columns)
    curved = sl.fit(table, formula="y ~ s(x) + z", **options)
    straight = sl.fit(table, formula="y ~ x + z", **options)
    pairs = zip(
        [term(curved, "z"), *curved.ancillary],
        [term(straight, "z"), *straight.ancillary],
        strict=True,
    )
    for found, expected in pairs:
        assert found["std_error"] == pytest.approx(expected["std_error"], 0.03)
    assert term(curved, "z")["estimate"] == pytest.approx(
        term(straight, "z")["estimate"], 0.02
    )


def test_a_saved_model_has_its_curve_slopes_and_intervals(tmp_path):
    table = wave(2000)
    sl.fit(table, formula="y ~ s(x) + z").save(tmp_path / "model.json")
    model = sl.load(tmp_path / "model.json")
    assert [each["term"] for each in model.terms] == ["intercept", "z"]
    slope = model.marginal_effects(table[table["x"] < 1.5])[0]
    assert slope["low"] < np.sin(1.5) / 1.5 < slope["high"] < slope["low"] + 0.3
    low, high = model.prediction_interval(table)
    assert table["y"].between(low, high).mean() == pytest.approx(0.95, abs=0.015)
    assert model.test("z = 1")["p_value"] > 0.01 > model.test("z = 0.9")["p_value"]


def test_a_logged_target_is_validated_in_its_own_units():
    table = wave(400, noise=0.1).assign(w=lambda t: np.exp(t["y"] - t["z"]))
    model = sl.fit(table, formula="log(w) ~ s(sqrt(x))", validate=True)
    assert model.curves[0]["term"] == "s(sqrt(x))"
    assert model.scores["rmse"] == pytest.approx(0.15, abs=0.03)


def test_a_repeated_slope_is_left_out():
    table = wave(300).assign(twice=lambda t: 2 * t["z"])
    model = sl.fit(table, formula="y ~ x + s(x) + z + twice")
    plain = sl.fit(table, formula="y ~ s(x) + z")
    np.testing.assert_allclose(model.predict(table), plain.predict(table), atol=1e-3)
    assert "`twice`" in " ".join(model.record.notes)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ s(x):z", "cannot be part of an interaction"),
        ("y ~ 0 + s(x) + z", "needs its intercept"),
        ("y ~ s(x, z)", "takes one column"),
        ("y ~ s(x, k=2)", "from k=3"),
        ("s(y) ~ x", r"cannot be s\(\)"),
        ("y ~ s(side)", "needs three distinct values"),
        ("y ~ s(x) | side", "cannot go with fixed effects"),
    ],
)
def test_bad_smooths_are_refused(formula, message):
    with pytest.raises(ValueError, match=message):
        sl.fit(wave(50).assign(side=np.arange(50) % 2), formula=formula)


def test_summaries_name_a_curve_and_test_no_column_without_it():
    table = wave(100)
    model = sl.fit(table, formula="y ~ s(x) + z + x:z")
    lines = str(sl.compare([sl.fit(table, formula="y ~ z"), model])).splitlines()
    assert ["s(x)", "No", "Yes"] in [line.split() for line in lines]
    assert "`s(x)` is a curve" in str(model.summary())
    for name in ("x", "s(x)"):
        with pytest.raises(ValueError, match=r"`s\(x\)` is penalised"):
            model.test(name)
    with pytest.raises(ValueError, match="no term `x`"):
        model.test("x, z")


def test_a_fold_may_have_too_few_values_to_bend_at():
    table = wave(100).assign(y=lambda t: t["y"] - np.sin(t["x"]), x=[1, 2] + [0] * 98)
    model = sl.fit(table, formula="y ~ s(x) + z", validate=True)
    assert model.scores["rmse"] == pytest.approx(0.4, abs=0.08)


def test_levels_can_take_the_place_of_the_intercept():
    table = wave(100).assign(side=[*"ab"] * 50)
    with_it, without = (
        sl.fit(table, formula=f"y ~ {one} + side + s(x)").predict(table) for one in "10"
    )
    np.testing.assert_allclose(without, with_it, atol=0.01)


def test_huber_takes_rows_that_are_mostly_exact():
    table = wave(100)
    truth = 2 * table["x"] + table["z"]
    table["y"] = truth + 9 * (np.arange(100) % 10 == 5)
    model = sl.fit(table, formula="y ~ s(x) + z", loss="huber")
    np.testing.assert_allclose(model.predict(table), truth, atol=0.01)
