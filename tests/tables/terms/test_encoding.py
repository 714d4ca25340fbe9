"""Each table follows a rule exactly, so the fit must find the rule's own numbers."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import snapline as sl

rng = np.random.default_rng(0)


def estimates(frame, **options):
    model = sl.fit(frame, target="y", penalty="none", **options)
    names = "intercept", *model.term_names
    return dict(zip(names, [*model.intercept, *model.coef[0]], strict=True))


def close_to(expected):
    return pytest.approx(expected, rel=1e-6, abs=1e-7)


def test_missing_numbers_are_filled_and_flagged():
    x = np.r_[np.linspace(0, 10, 41), [np.nan] * 9]
    frame = pd.DataFrame({"x": x, "y": np.where(np.isnan(x), 100, 1 + 2 * x)})
    expected = {"intercept": 1, "x": 2, "x is missing": 100 - (1 + 2 * 5)}
    assert estimates(frame) == close_to(expected)


def test_levels_are_compared_with_the_commonest_and_rare_ones_are_pooled():
    effect = {"own": 0, "Rent": 3, "rent ": 3, None: 5, "boat": 7, "van": 7}
    homes = ["own"] * 100 + ["Rent"] * 60 + ["rent "] * 9 + [None] * 20
    homes += ["boat", "van"] * 2
    frame = pd.DataFrame({"home": homes, "y": [10 + effect[home] for home in homes]})
    assert estimates(frame) == close_to(
        {"intercept": 10, "home=Rent": 3, "home is missing": 5, "home is rare": 7}
    )
    assert "home=boat" in estimates(frame, pool_below=1)


def test_numbered_levels_are_compared_with_the_lowest():
    rank = rng.choice([2, 10, 10, 10, 33], 100)
    found = estimates(
        pd.DataFrame({"rank": rank, "y": rank**2 + 0.5}), categorical="rank"
    )
    assert found == close_to({"intercept": 4.5, "rank=10": 96, "rank=33": 1085})


def test_a_given_order_makes_one_slope():
    order, rank = ["good", "fine", "great"], rng.integers(3, size=60)
    frame = pd.DataFrame({"cut": np.array(order)[rank], "y": 0.5 + 4 * rank})
    assert estimates(frame, ordinal={"cut": order}) == close_to(
        {"intercept": 0.5, "cut": 4}
    )


def test_dates_give_a_trend_a_season_and_weekdays():
    dates = pd.date_range("2021-01-01", periods=900)
    angle = 2 * np.pi * (dates - pd.Timestamp(0)).days / 365.25
    y = 3 * np.arange(900) / 365.25 + 2 * np.cos(angle) + 5 * (dates.day_of_week == 6)
    found = estimates(pd.DataFrame({"sold": dates, "y": y}))
    rule = {"sold (years)": 3, "sold (cosine of year)": 2, "sold on Sunday": 5}
    assert found == close_to(dict.fromkeys(found, 0) | rule)
    assert rule.keys() < found.keys()


def test_a_degree_adds_powers_and_products_but_does_not_square_a_flag():
    a, b = rng.normal(size=80), rng.integers(2, size=80)
    frame = pd.DataFrame({"a": a, "b": b, "y": 1 + 2 * a + 3 * a**2 - 4 * a * b})
    expected = {"intercept": 1, "a": 2, "b": 0, "a^2": 3, "a * b": -4}
    assert estimates(frame, degree=2) == close_to(expected)


def test_degree_10_gives_the_certified_figures_for_filip(shared):
    lines = (shared / "data/nist/Filip.dat").read_text().splitlines()
    certified = np.loadtxt(lines[30:41], usecols=(1, 2))
    frame = pd.DataFrame(np.loadtxt(lines[60:]), columns=["y", "x"])
    terms = sl.fit(frame, target="y", degree=10, penalty="none").terms
    found = [(term["estimate"], term["std_error"]) for term in terms]
    np.testing.assert_allclose(found, certified, rtol=1e-6)


def test_powers_of_years_are_measured_from_the_middle():
    year = np.arange(1990, 2031)
    found = estimates(pd.DataFrame({"year": year, "y": (year - 2010.0) ** 3}), degree=3)
    assert found["(year - 2010)^3"] == close_to(1)
    assert found["(year - 2010)^2"] == close_to(0)


def test_an_interaction_gives_each_level_its_own_slope():
    x, shop = rng.normal(size=90), np.repeat(["a", "a", "b"], 30)
    frame = pd.DataFrame({"x": x, "shop": shop, "y": np.where(shop == "a", x, 3 * x)})
    expected = {"intercept": 0, "x": 1, "shop=b": 0, "x * shop=b": 2}
    assert estimates(frame, interact=[("x", "shop")]) == close_to(expected)


def test_thousands_of_levels_fit_in_little_memory():
    shop, effect = rng.integers(3000, size=30_000), rng.normal(size=3000)
    y = effect[shop] + rng.normal(0, 0.3, 30_000)
    frame = pd.DataFrame({"shop": [f"s{i}" for i in shop], "y": y})
    tracemalloc.start()
    model = sl.fit(frame, target="y")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.scores["r2"] > 0.85  # the truth would score 1 / 1.09
    assert peak < 0.5 * 8 * 30_000 * 3000
