"""Cells that look like one thing and may be another."""

import json
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from typer.testing import CliRunner

import snapline as sl
from snapline.cli import app
from snapline.tables.reading import read_table


def table_of(separator=",", **columns):
    return pd.DataFrame({"k": "a"} | columns).to_csv(index=False, sep=separator)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" $ 1,234.50 ", " $ (7.25)", " $ -   ", "(3.00) $"], [1234.5, -7.25, 0, -3]),
        (["CHF 535.-", "CHF 1'200.--", "CHF 7.50", "CHF 8-"], [535, 1200, 7.5, -8]),
        (["kr. 950", "kr. 1,200"], [950, 1200]),
        (["112 sq. ft.", "1,200 sq. ft."], [112, 1200]),
        (["(5.5%)", "(2)%", "1%"], [-0.055, -0.02, 0.01]),
        (["6:00:00 PM", "12:00:00 AM", "12:00:00 pm"], [0.75, 0, 0.5]),
        (["0:41:07", "41:07", "1:00:00"], [2467 / 86400, 2467 / 86400, 1 / 24]),
    ],
)
def test_spellings_of_amounts(read, plain, cells, values):
    assert plain(read(table_of(x=cells)))["x"] == pytest.approx(values)


@pytest.mark.parametrize(
    ("form", "scale"),
    [
        *((form, 1) for form in ["SEK {}", "{}.00 Kč", "Rs. {}", "{} days", "{}GB"]),
        *((form, 1) for form in ["HK${}", "XYZ {}.00", "{} mg/dL", "${}/month"]),
        *((form, 1 / 1440) for form in ["{}:00", "PT{}M", "0h {}m", "0 hours {} min"]),
    ],
)
def test_a_varied_column_bears_out_its_unit(read, plain, form, scale):
    table = read(table_of(x=[form.format(n) for n in range(20, 60)]))
    assert plain(table)["x"] == pytest.approx(scale * np.arange(20, 60))
    new = read(table_of(x=[form.format(7)]), like=table.layout())
    assert plain(new)["x"] == pytest.approx([7 * scale])


@pytest.mark.parametrize(
    "cells",
    [
        [f"Shop {n}" for n in range(40)],
        ["36 months", "60 months"] * 20,
        [f"{hour}:00" for hour in range(24)] * 10,
        [f"{n}{letter}" for n in range(1, 20) for letter in "ABC"],
        [f"Jan {n}" for n in range(10, 32)] + [f"Feb {n:02}" for n in range(1, 29)],
    ],
    ids=["labels", "terms", "timetable", "seats", "days of no year"],
)
def test_labels_with_digits_stay_text(read, plain, cells):
    assert plain(read(table_of(x=cells)))["x"] == cells


def test_digits_that_cannot_be_read_are_asked_about(read):
    cells = [f"{n}.5{'KM'[n % 2]}" for n in range(100, 140)]
    [note] = read(table_of(views=cells, ref=cells)).notes
    assert "`views`, cells such as `100.5K`" in note


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        *(
            (cell, "2019-04-01")
            for cell in ["Apr-19", "Apr 2019", "04/2019", "2019M04"]
        ),
        *((cell, "2019-04-01") for cell in ["2019Q2", "2019-Q2", "Q2 2019", "2Q19"]),
        *((cell, "2019-04-01") for cell in ["FY2019 Q2", "Q2 FY19", "avr.-19"]),
        *((cell, "2019-04-01") for cell in ["1 abril 2019", "2019. 04. 01."]),
        ("2019-W14", "2019-04-01"),
        ("2019年4月1日", "2019-04-01"),
        *(
            (cell, "2021-03-24T14:15:09")
            for cell in [
                "2021/03/24 02:15:09 PM GMT+1",
                "2021/03/24 2:15:09 p.m. EST",
                "Wed Mar 24 14:15:09 2021",
                "Wed Mar 24 14:15:09 +0000 2021",
                "Wed Mar 24 2021 14:15:09 GMT+0100 (Central European Time)",
                "24/Mar/2021:14:15:09 -0700",
                "24MAR2021:14:15:09",
                "24-MAR-21 02.15.09.000000 PM",
                "March 24, 2021 at 2:15:09 PM",
                "2021-03-24 14:15:09 Europe/Berlin",
                "2021-03-24 14:15:09,000",
                "20210324T141509Z",
                "2021:03:24 14:15:09",
                "2021-03-24_14-15-09",
                "2021-03-24-14.15.09.000000",
                "24. März 2021 14:15:09 Uhr",
                "14:15:09 24/03/2021",
            ]
        ),
    ],
)
def test_spellings_of_dates(read, plain, cell, moment):
    assert plain(read(table_of(x=[cell])))["x"] == [moment]


@pytest.mark.parametrize("form", ["%Y%m%d", "%Y%m", "%Y%m%d%H", "%Y%m%d%H%M%S"])
def test_dates_as_digits(read, form):
    days = pd.date_range(
        "2021-06-01", periods=40, freq="MS" if form == "%Y%m" else "9D"
    )
    table = read(table_of(x=days.strftime(form)))
    np.testing.assert_array_equal(table.columns["x"].values, days)
    new = read(table_of(x=days[:1].strftime(form)), like=table.layout())
    assert new.columns["x"].values[0] == days[0]


def test_whole_numbers_in_a_frame_may_be_dates_unless_they_are_amounts():
    frame = pd.DataFrame({"day": np.arange(20240101, 20240120)})
    assert read_table(frame).columns["day"].values[-1] == np.datetime64("2024-01-19")
    assert read_table(frame, amounts=["day"]).columns["day"].kind == "number"
    serials = pd.DataFrame({"date": np.arange(20240101, 20240301)})
    assert read_table(serials).columns["date"].kind == "number"


@pytest.mark.parametrize(
    "zone", [timezone(timedelta(hours=10)), ZoneInfo("Asia/Tokyo")]
)
@pytest.mark.parametrize("way", ["csv", "pandas", "polars", "arrow", "parquet"])
def test_times_are_local_but_for_a_model_that_learnt_utc(tmp_path, plain, zone, way):
    source = frame = pd.DataFrame(
        {"t": [moment := datetime(2024, 1, 6, 8, tzinfo=zone)]}
    )
    if way in ("csv", "parquet"):
        getattr(frame, f"to_{way}")(source := tmp_path / f"t.{way}", index=False)
    elif way != "pandas":
        source = pa.table(frame) if way == "arrow" else pl.from_pandas(frame)
    table = read_table(source)
    assert (
        plain(table)
        == plain(read_table(source, like=table.layout()))
        == {"t": ["2024-01-06T08:00"]}
    )
    older = table.layout() | {"columns": {"t": {"kind": "date"}}}
    [utc] = read_table(source, like=older).columns["t"].values.tolist()
    assert utc == moment.replace(tzinfo=None) - moment.utcoffset()


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("step", [1, -1])
def test_a_column_shows_its_own_thousands(read, plain, separator, mark, step):
    values = [*range(900, 4000, 10)][::step]
    cells = [f"{value:,}".replace(",", mark) for value in values]
    table = read(table_of(separator, x=cells, other=f"2{mark}25"))
    assert plain(table)["x"] == values
    new = read(
        table_of(separator, x=[f"1{mark}200"], other=f"2{mark}5"), like=table.layout()
    )
    assert plain(new) == {"k": ["a"], "x": [1200], "other": [2.5]}


def test_three_decimal_places_are_not_thousands(read, plain):
    assert plain(read(table_of(x=["1.200", "950.000", "7.125"])))["x"] == [
        1.2,
        950,
        7.125,
    ]


@pytest.mark.parametrize(
    "ticks", [["1", "2", "1,2", "1,3"], ["1", "2,4", "1,2,4", "1,3"]]
)
def test_ticked_boxes_are_text_and_decide_no_decimal_mark(read, plain, ticks):
    columns = plain(read(table_of(media=ticks * 5, income="52,400")))
    assert (columns["media"], columns["income"]) == (ticks * 5, [52400] * 20)


@pytest.mark.parametrize("ticks", [["1", "2", "1,2"], ["1,2", "1,3", "2,3"]])
def test_what_may_be_ticked_boxes_decides_no_other_column(read, plain, ticks):
    assert plain(read(table_of(media=ticks * 5, x="52,400")))["x"] == [52400] * 15


def test_halves_with_a_decimal_comma_are_numbers(read, plain):
    assert (
        plain(read(table_of(";", x=["1,5", "2", "3,5"] * 5)))["x"] == [1.5, 2, 3.5] * 5
    )


def test_leading_zeros_make_codes_of_numbers_that_repeat(read, plain):
    codes = ["1200"] * 250 + ["0042", "0107", "1300"] * 4
    table = read(table_of(x=codes))
    assert plain(table)["x"] == codes
    assert "--continuous" in table.notes[0]
    table = read(table_of(x=[f"{n:04}" for n in range(50)]))
    assert plain(table)["x"] == [*range(50)]
    assert "--categorical" in table.notes[0]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (np.linspace(10, 60, 40), [-999]),
        (np.linspace(-10, 30, 40), [9999.9, -9999]),
        (np.linspace(0, 90_000, 40), [-99]),
        (np.linspace(40, 150, 40), [-200]),
        (np.arange(40) % 5 + 1, [98, 99]),
        (np.linspace(10, 60, 40), [1e20]),
    ],
)
def test_a_repeated_code_far_from_the_values_is_missing(read, plain, values, codes):
    content = table_of(x=[*codes, *values, *codes])
    gaps, table = [None] * len(codes), read(content)
    assert plain(table)["x"] == [*gaps, *values, *gaps]
    assert "--not-missing" in table.notes[0]
    assert plain(read(table_of(x=codes), like=table.layout()))["x"] == gaps
    kept = read(content, not_missing=[f"{code:g}" for code in codes])
    assert plain(kept)["x"] == [*codes, *values, *codes]


@pytest.mark.parametrize(
    "values",
    [
        [*range(18, 90), 99, 99],
        [0, 0, 0, *range(900, 940)],
        [0, 999] * 9,
        [1, 2, 3, -999],
        [-1, 0, 1] * 5,
        [49, 79, 99, 149, 199, 999] * 5,
        [4.99, 9.99, 14.99, 99.99] * 5,
    ],
)
def test_other_extremes_are_values(read, plain, values):
    assert plain(read(table_of(x=values)))["x"] == values


@pytest.mark.parametrize("value", [5432, -1, -9])
def test_an_unusual_far_value_is_asked_about(value):
    table = read_table(pd.DataFrame({"x": [*range(10, 90), *[value] * 4]}))
    assert f"--missing {value}" in table.notes[0]


def test_a_lone_code_is_kept_and_asked_about():
    table = read_table(pd.DataFrame({"x": [*range(10, 60), -999]}))
    assert table.columns["x"].values[-1] == -999
    assert "--missing -999" in table.notes[0]


@pytest.mark.parametrize("form", ["%y%m%d", "%d%m%Y"])
def test_other_digits_under_the_name_of_a_date_are_asked_about(read, form):
    days = pd.date_range("2021-06-10", periods=15).strftime(form)
    assert "If they are dates" in read(table_of(date=days)).notes[0]


def test_a_date_for_never_is_missing(read, plain):
    days = ["2024-01-31", "2023-05-01", "9999-12-31", "9999-12-31"]
    assert plain(read(table_of(x=days)))["x"] == [*days[:2], None, None]


def shops(n=24):
    rng = np.random.default_rng(0)
    return [[f"Shop {i}", *rng.integers(3, 900, 3).tolist()] for i in range(n)]


def total(label, rows):
    return [label, *np.sum([row[1:] for row in rows], axis=0).tolist()]


def grouped(label, is_above=False):
    rows = []
    for group in (shops()[:7], shops()[7:9], shops()[9:]):
        rows += (
            [total(label, group), *group] if is_above else [*group, total(label, group)]
        )
    return rows


SUMS = {
    "last": [*shops(), total("Total", shops())],
    "first": [total("World", shops()), *shops()],
    "of one column, first": [["World", 450, 450, total("", shops())[3]], *shops()],
    "inside": [*shops()[:9], total("", shops()), *shops()[9:]],
    "of one column": [*shops(), ["Total", "", "", total("", shops())[3]]],
    "of one column, unnamed": [*shops(), ["", "", "", total("", shops())[3]]],
    "twice": [total("Total", shops()), *shops(), total("Total", shops())],
    "and means": [
        *shops(),
        total("Total", shops()),
        ["Average", *np.round(np.divide(total("", shops())[1:], 24), 1)],
    ],
    "with rows withheld": [*shops(), total("Total", shops(30))],
    "statistics": [
        *shops(),
        ["Mean", *np.mean([row[1:] for row in shops()], axis=0).round(1)],
        ["SD", *np.std([row[1:] for row in shops()], axis=0, ddof=1).round(1)],
        ["Max", *np.max([row[1:] for row in shops()], axis=0)],
    ],
    "one subtotal": [*shops()[:9], total("Subtotal", shops()[:9]), *shops()[9:]],
    "subtotals": [*grouped("Subtotal"), total("Grand total", shops())],
    "regions": [total("Nation", shops()), *grouped("Region", is_above=True)],
}


@pytest.mark.parametrize("way", SUMS)
def test_sums_of_other_rows_are_left_out(read, plain, way):
    table = read(
        "shop,a,b,c\n" + "".join(",".join(map(str, row)) + "\n" for row in SUMS[way])
    )
    rows = [[*row] for row in zip(*plain(table).values(), strict=True) if any(row)]
    assert rows == shops()
    assert "of totals" in table.notes[-1]


@pytest.mark.parametrize("row", [0, 30_000])
def test_totals_at_an_end_of_a_tall_table(row):
    values = np.random.default_rng(0).random((30_000, 2))
    table = read_table(pl.DataFrame(np.insert(values, row, values.sum(axis=0), 0)))
    np.testing.assert_array_equal(
        table.columns["column_0"].values, np.insert(values[:, 0], row, np.nan)
    )


@pytest.mark.parametrize("name", ["Total", "Max", "All Saints"])
def test_a_name_alone_makes_no_total(name):
    rows = [*shops(), [name, 950, 20, 700]]
    assert not read_table(pl.DataFrame(rows, orient="row")).notes


def test_south_dakota_is_no_statistic():
    values = np.random.default_rng(0).normal(100, 1, (46, 3))
    states = [f"S{i}" for i in range(45)] + ["SD"]
    assert not read_table(
        pl.DataFrame(values).with_columns(state=np.array(states))
    ).notes


def test_sizes_that_double_are_no_sums():
    sizes = 2 ** np.arange(25)
    assert not read_table(pl.DataFrame({"items": sizes, "bytes": 8 * sizes})).notes


def test_totals_can_be_kept(tmp_path):
    path, model = tmp_path / "shops.csv", tmp_path / "model.json"
    pd.DataFrame(SUMS["last"], columns=[*"sabc"]).to_csv(path, index=False)
    assert "keep_totals=True" in " ".join(str(sl.fit(path, "c")).split())
    fit = ["fit", path, "--target", "c", "--save", model]
    for command in (fit, ["evaluate", model, path]):
        arguments = [*map(str, command), "--keep-totals", "--json"]
        assert json.loads(CliRunner().invoke(app, arguments).stdout)["rows"] == 25


@pytest.mark.parametrize(
    "cells", [["50-", "55-", "60-"], ["2014", "2014Q1", "2014Q2", "2014Q3"]]
)
def test_bands_and_mixed_periods_are_levels(read, plain, cells):
    assert plain(read(table_of(x=cells * 4)))["x"] == cells * 4


def test_a_trailing_minus_among_whole_numbers_is_a_sign(read, plain):
    assert plain(read(table_of(x=["2", "1-", "3-"] * 4)))["x"] == [2, -1, -3] * 4


def test_a_time_of_day_without_its_seconds_is_asked_about(read):
    with pytest.raises(ValueError, match=r"`14:33` .* hours and minutes"):
        read(table_of(x=["09:10:05", "14:33", "17:04:10"]))


def test_census_years_are_names(read):
    content = "1850,1860,1870,1900,1910\n" + "0.1,0.2,0.3,0.4,0.5\n" * 8
    assert read(content).names == ["1850", "1860", "1870", "1900", "1910"]


def test_small_numbers_are_no_sums_by_chance():
    rng = np.random.default_rng(0)
    for _ in range(150):
        shape = rng.integers(5, 60), rng.integers(2, 6)
        values = rng.poisson(rng.choice([0.3, 1, 3]), shape) - rng.integers(2)
        frame = pl.DataFrame(values).with_columns(
            op=rng.choice(["total", "partial"], shape[0])
        )
        assert not read_table(frame).notes, frame
