import numpy as np
import pytest

import snapline as sl


def leaks(frame, target):
    return sl.fit(frame, target=target, penalty="ridge").record.leaks


@pytest.mark.parametrize("target", ["status", "amount", "home"])
def test_honest_columns_raise_no_alarm(loans, target):
    assert leaks(loans, target) == []


@pytest.mark.parametrize(
    ("target", "make"),
    [
        ("status", lambda t: t["status"].map({"bad": "written off", "good": "paid"})),
        ("status", lambda t: t["income"].where(t["status"] == "bad")),
        ("status", lambda t: t["income"] * (t["status"] == "bad")),
        ("home", lambda t: t["home"].map({"own": 2.5, "rent": 1.5, "family": 7.5})),
        ("amount", lambda t: np.log(t["amount"].where(t["amount"] > 3000)).round(3)),
        ("amount", lambda t: -1.2 * t["amount"]),
    ],
    ids=[
        "renamed",
        "filled for one class",
        "zero for one class",
        "coded",
        "log",
        "scaled",
    ],
)
def test_a_column_that_fixes_the_target_is_named(loans, target, make):
    found = leaks(loans.assign(tell=make(loans)), target)
    assert [leak.columns for leak in found] == [["tell"]]


def test_an_exact_sum_is_spelt_out_at_the_top_with_the_remedy(loans):
    loans["late fee"] = np.random.default_rng(1).uniform(0, 5000, len(loans))
    loans.loc[:9, "income"] = np.nan
    loans["owed"] = loans["amount"] - 2 * loans["late fee"] + 100
    loans.loc[20, "owed"] += 900  # a slip
    screen = str(sl.fit(loans, target="owed"))
    assert screen.startswith(
        "LEAK       A sum gives `owed` away: it is `amount` - 2 * `late fee` + 100."
    )
    assert 'drop=["amount", "late fee"]' in screen


def test_a_sum_is_found_among_columns_that_repeat_each_other(loans):
    a, b, c = np.random.default_rng(1).normal(size=(3, len(loans)))
    (leak,) = leaks(loans.assign(a=a, b=b, c=c, bc=b + c, total=a + b), "total")
    assert leak.columns == ["a", "b"]


def test_a_smooth_series_is_not_leaked_by_its_dates(loans):
    loans["day"] = np.datetime64("2020-01-01") + np.arange(len(loans))
    loans["balance"] = loans["amount"].cumsum()
    assert leaks(loans, "balance") == []


def test_series_that_grow_together_do_not_leak_each_other(loans):
    rng = np.random.default_rng(2)
    loans["output"] = rng.normal(1, 1, len(loans)).cumsum()
    loans["people"] = rng.uniform(0, 1, len(loans)).cumsum()
    assert leaks(loans, "output") == []
    loans["tell"] = np.sqrt(loans["output"] + 10)
    for table in (loans, loans.sort_values("output")):
        assert ["tell"] in [leak.columns for leak in leaks(table, "output")]


def test_a_sum_is_found_in_a_target_taken_for_classes(loans):
    a, b, c = np.random.default_rng(1).integers(0, 3, (3, len(loans)))
    (leak,) = leaks(loans.assign(a=a, b=b, c=c, total=a + b + c), "total")
    assert leak.columns == ["a", "b", "c"]
