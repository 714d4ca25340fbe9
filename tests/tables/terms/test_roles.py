import numpy as np
import pandas as pd
import polars as pl
import pytest

import snapline as sl

N = 120
rng = np.random.default_rng(0)


def use_of(name, values, **options):
    frame = pd.DataFrame(
        {name: values, "z": rng.normal(size=N), "y": rng.normal(size=N)}
    )
    return sl.fit(frame, target="y", **options).record.columns[0]


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("height", rng.normal(size=N), "continuous"),
        ("rooms", rng.integers(1, 6, N), "discrete"),
        ("amount_paid", rng.choice(10**6, N, replace=False), "discrete"),
        ("number_sold", rng.choice(10**4, N, replace=False), "discrete"),
        ("staff_number", rng.permutation(np.arange(N) ** 3), "discrete"),
        ("price_index", np.arange(N) * 47 % N * 31, "discrete"),
        ("index", (np.arange(N) * 47 % N) ** 3, "discrete"),
        ("BID", rng.permutation(np.arange(N) ** 3), "discrete"),
        ("year", np.arange(1900, 1900 + N), "discrete"),
        ("day", np.arange(N), "discrete"),
        ("shift", np.arange(N) % 24, "discrete"),
        ("Month", np.arange(N) % 12 + 1, "nominal"),
        ("month", np.arange(N) % 30, "discrete"),
        ("colour", rng.choice(["red", "green", "blue"], N), "nominal"),
        ("store_id", rng.integers(100, 106, N), "nominal"),
        ("ticked", np.where(rng.random(N) < 0.5, 1, np.nan), "nominal"),
        ("risk", rng.choice(["High", "low", "Medium"], N), "ordinal"),
        ("sold", pd.date_range("2020-01-01", periods=N), "date"),
    ],
)
def test_a_column_is_recognised(name, values, role):
    assert use_of(name, values).role == role


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("instant", np.arange(1, N + 1), "row number"),
        ("n", rng.permutation(N), "row number"),
        ("Unnamed: 0", rng.choice(10**4, N, replace=False), "row number"),
        ("order_no", rng.choice(10**4, N, replace=False), "identifier"),
        ("size", [f"{i}.5x{i}" for i in range(N)], "digits in no known format"),
        ("customerID", rng.choice(10**9, N, replace=False), "identifier"),
        ("ref", [f"A-{i}" for i in range(N)], "identifier"),
        ("home", [f"{i} Long Mill Lane" for i in range(N)], "free text"),
        ("region", ["north", "North "] * (N // 2), "constant"),
        ("blank", [np.nan] * N, "empty"),
    ],
)
def test_a_column_is_left_out(name, values, reason):
    use = use_of(name, values)
    assert (use.role, use.detail) == ("left out", reason)


@pytest.mark.parametrize(
    ("options", "role"),
    [
        ({"keep": "store_id"}, "nominal"),
        ({"discrete": "store_id"}, "discrete"),
        ({"continuous": ["Store ID"]}, "continuous"),
        ({"ordinal": {"store_id": [3, 1, 2]}}, "ordinal"),
        ({"drop": "store_id"}, "left out"),
    ],
)
def test_the_user_has_the_last_word(options, role):
    assert use_of("store_id", rng.integers(1, 4, N), **options).role == role


def test_a_short_run_of_settings_or_a_lone_column_is_not_a_row_number():
    frame = pd.DataFrame({"dose": range(1, 31), "y": rng.normal(size=30)})
    assert sl.fit(frame, target="y").term_names == ["dose"]
    assert sl.fit(frame.assign(heat=range(10, 40)), target="y").term_names == ["heat"]


def test_keep_brings_a_row_number_back():
    assert use_of("n", np.arange(N), keep="n").role == "discrete"


def test_a_frames_own_order_is_used():
    order = ["bronze", "silver", "gold"]
    medals = rng.choice(order, N)
    ordered = pd.Categorical(medals, order, ordered=True)
    assert use_of("medal", ordered).detail == "bronze < silver < gold"
    frame = pl.DataFrame(
        {"medal": pl.Series(medals, dtype=pl.Enum(order)), "y": rng.random(N)}
    )
    assert sl.fit(frame, target="y").term_names == ["medal=silver", "medal=gold"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ordinal": {"size": ["s", "l"]}}, "lacks `m`"),
        ({"ordinal": {"size": ["s", "m", "l", "s "]}}, "repeats a level"),
        ({"continuous": "size"}, "cannot be continuous: it holds `l`"),
        ({"drop": "size", "categorical": "size"}, "both `drop` and `categorical`"),
        ({"drop": ["size", "z"]}, "No column is left"),
        ({"drop": "sise"}, "Did you mean `size`"),
    ],
)
def test_an_impossible_role_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        use_of("size", rng.choice(["s", "m", "l"], N), **options)
