import json
import random

import numpy as np
import pytest

from snapline.tables.reading.values.parsing import parse


def column(cells, separator=","):
    return f"k{separator}x\n" + "".join(f'a{separator}"{cell}"\n' for cell in cells)


# Spellings at the top of a file may be converted by DuckDB, and later ones by Python.
@pytest.mark.parametrize("blanks", [0, 250])
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "-12", "1e3", ".5"], [1234.5, -12, 1000, 0.5]),
        (["1.234,5", "-12", "2.000", "1,5E-3"], [1234.5, -12, 2000, 0.0015]),
        (["1\xa0234,5", "7"], [1234.5, 7]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["$1,200.10", "-$3", "$-4", "($5.50)", "6"], [1200.1, -3, -4, -5.5, 6]),
        (["1.200,10 €", "-3 €", "€ 4"], [1200.1, -3, 4]),
        (["39.1 mm", "1,040mm", "-2.5 mm"], [39.1, 1040, -2.5]),
        (["7.1%", "100 %", "0"], [0.071, 1, 0]),
        (["\u22122.5", "3.5-", "+1", "\uff11\uff0e\uff15"], [-2.5, -3.5, 1, 1.5]),
        (["1", "NA", " ", "n/a", "?", "-", "#DIV/0!", "nan", "None"], [1] + [None] * 8),
    ],
)
def test_number_spellings(read, plain, cells, values, blanks):
    assert plain(read(column([""] * blanks + cells, ";")))["x"][blanks:] == values


def test_new_rows_must_be_in_the_unit_of_training(read):
    like = read(column(["1.5 cm", "2 cm"])).layout()
    assert read(column(["7"]), like=like).columns["x"].values.tolist() == [7]
    with pytest.raises(ValueError, match=r"is in `mm`.* fitted on `cm`"):
        read(column(["70 mm"]), like=like)


def test_kinds_come_from_all_rows(read, plain):
    assert plain(read(column([1] * 5000 + [3.7])))["x"][-1] == 3.7
    late_words = [1, 2] * 150 + ["red", "blue", "green", "pink"] * 100
    assert plain(read(column(late_words)))["x"] == list(map(str, late_words))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1.5, "abc", 2.5], "`abc` on line 3 of t.csv is not a number"),
        ([1, 2] * 3000 + ["12 kg"], "`12 kg` on line 6002"),
        ([*range(20)] + ["unknown"] * 30, r"line 22 .*\(29 more cells like it"),
        ([1, "inf"], "`inf` on line 3 .* not a finite number"),
        ([1, "1e999"], "not a finite number"),
        ([1.5, 2.5, "3,5"], "`3,5` on line 4 .* decimal mark `.`"),
        (["$1.5", "$2", "€3"], "`€3` on line 4 .* another unit"),
        (["1.5 kg", "2 kg", "300 g"], "`300 g` on line 4 .* another unit"),
        (["1.5 kg", "2 kg", "300"], "`300` on line 4 .* another unit"),
        ([5, 6, "7%"], "`7%` on line 4 .* another unit"),
        (["2024-01-31", "2024-02-30", "2024-03-01"], "line 3 .* not a date"),
        (["2024-01-31 10:00", "soon"], "`soon` on line 3 .* not a date"),
        (["31/01/2024", "30/01/2024", "01/31/2024"], "line 4 .* not a date"),
        (["31/01/45", "30/01/55", "29/01/55"], "century"),
    ],
    ids=range(14),
)
def test_a_stray_cell_is_reported_with_its_line(read, cells, message):
    with pytest.raises(ValueError, match=message):
        read(column(cells))


def test_the_remedies_work(read, plain):
    content = column([1.5, "Unknown", 2, -999])
    assert plain(read(content, missing=["unknown", "-999"]))["x"] == [
        1.5,
        None,
        2,
        None,
    ]
    assert plain(read(content, text=["X"]))["x"] == ["1.5", "Unknown", "2", "-999"]
    assert list(read(content, drop=["x"]).columns) == ["k"]


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "1", "2", "3+"] * 5,
        [str(n) for n in range(60)] + [f"PC {n}" for n in range(20)],
        ["yes", "no", "None", "Na"],
        ["1.2.10", "1.3.11"],
        ["2009-10", "2010-11", "2011-12", "2012-13"],
        [f"id{n}" for n in range(40_000, 0, -1)],
    ],
    ids=["bands", "codes", "words", "versions", "seasons", "identifiers"],
)
def test_text_stays_text(read, plain, cells):
    table = read(column(cells))
    assert plain(table)["x"] == cells
    assert table.columns["x"].levels == sorted(set(cells))


@pytest.mark.parametrize("cell", ["1.234", "1,234"])
def test_an_ambiguous_mark_is_settled_by_other_columns_or_the_user(read, plain, cell):
    with pytest.raises(ValueError, match=f"`{cell}` on line 3 .* --decimal"):
        read(f"x;y\n987;1\n{cell};2\n")
    mark, other = cell[1], ",."[cell[1] == ","]
    assert plain(read(f"x;y\n{cell};2\n", decimal=mark))["x"] == [1.234]
    assert plain(read(f"x;y\n{cell};2{other}5\n"))["x"] == [1234]
    late = read(f"x;y\n{cell};2\n" + "1;1\n" * 300 + f"1;2{other}5\n")
    assert plain(late)["x"][0] == 1234


def test_commas_between_cells_imply_a_decimal_point(read, plain):
    assert plain(read('x,y\n1.234,"1,234"\n')) == {"x": [1.234], "y": [1234]}


@pytest.mark.parametrize(
    "cell",
    [
        *[
            "2024-01-31",
            "2024/1/31",
            "31/01/2024",
            "1/31/2024",
            "31.01.2024",
            "31.01.24",
        ],
        *["1/31/24", "31 Jan 2024", "31-JAN-24", "31jan2024", "January 31st, 2024"],
        *["Wed, 31 Jan 2024 00:00:00 GMT", "2024-01-31T00:00:00+02:00"],
        *["1/31/2024 12:00 AM", "31/01/2024 0:00", "2024-01-31 00:00:00.000Z"],
    ],
)
def test_date_spellings(read, plain, cell):
    assert plain(read(column([cell, "NA"])))["x"] == ["2024-01-31", None]


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y %H:%M:%S", "%d %b %y %X"],
)
@pytest.mark.parametrize("blanks", [0, 250])
def test_times_come_back(read, form, blanks):
    times = np.random.default_rng(0).integers(0, 10**9, 300).astype("datetime64[s]")
    table = read(
        column([""] * blanks + [time.strftime(form) for time in times.tolist()])
    )
    np.testing.assert_array_equal(table.columns["x"].values[blanks:], times)


def test_an_ambiguous_date_is_settled_by_other_columns_or_the_user(read, plain):
    with pytest.raises(ValueError, match=r"`01/02/2024` on line 3 .* dmy or mdy"):
        read(column(["01/01/2024", "01/02/2024"]))
    with pytest.raises(ValueError, match="dmy or ymd"):
        read(column(["24-01-15", "24-01-16"]))
    assert plain(read(column(["01/02/2024"]), date_order="mdy"))["x"] == ["2024-01-02"]
    assert plain(read("x,y\n01/02/2024,13/02/2024\n"))["x"] == ["2024-02-01"]


def test_a_spreadsheets_day_numbers_get_a_note(read):
    [note] = read("Order date,salary\n45292,45292\n45326,45326\n").notes
    assert note.startswith("In `Order date`, the cells are read as plain numbers")


def test_new_rows_are_read_as_the_training_rows_were(read, plain):
    trained = read(
        "code;rank;Day;price;y\nA;1,0;31/01/2024;2,5;1\nB;2;01/01/2024;?;0\n",
        text=["rank"],
        missing=["tbd"],
    )
    like = json.loads(json.dumps(trained.layout()))
    new = "e;PRICE;day;rank;code\nz;1.234;01/02/2024;1.0;1.0\n;;;;\nz;tbd;;2;07\n;;;;"
    assert plain(read(new, like=like)) == {
        "code": ["1.0", None, "07"],
        "rank": ["1", None, "2"],
        "Day": ["2024-02-01", None, None],
        "price": [1234, None, None],
    }
    with pytest.raises(ValueError, match=r"`cheap` on line 2 .* not a number"):
        read("price;code\ncheap;A\n", like=like)
    with pytest.raises(ValueError, match="--decimal"):
        read("price\tcode\n1,234\tA\n", like=like)


def test_new_rows_without_a_header_match_by_position(read, plain):
    like = read("a,1,yes\nb,2,no\n").layout()
    assert plain(read("c,3\n", like=like)) == {"1": ["c"], "2": [3]}
    assert plain(read("1,2,3\nc,3,no\n", like=like))["2"] == [3]
    with pytest.raises(ValueError, match="positions cannot match"):
        read("0,c,3,no\n", like=like)


def test_one_new_column_with_decimal_commas(read, plain):
    like = read("x;y\n1,5;2\n").layout()
    assert plain(read("x\n1,5\n2,5\n", like=like)) == {"x": [1.5, 2.5]}


def test_long_codes_that_would_round_together_stay_apart(read, plain):
    codes = [str(10**17 + i) for i in range(3)]
    assert plain(read(column(codes)))["x"] == codes
    assert plain(read(column([10**17, 2 * 10**17])))["x"] == [1e17, 2e17]


@pytest.mark.parametrize("seed", range(5))
def test_a_cell_reads_the_same_alone_and_among_others(seed):
    rng = random.Random(seed)
    parts = [*"0012 -./,:%$eTZx()", "2024", "Jan", "SAT ", "kg", "USD", "1st", "PM"]
    parts += ["1/2/24", "2024-01-31", " 1:30", "UTC", "°C", "m²", "Q", "3rd", "zł"]
    cells = ["".join(rng.choices(parts, k=rng.randint(1, 5))) for _ in range(1500)]
    together = parse(cells).readings
    for row, cell in enumerate(cells):
        for reading, values in parse([cell]).readings.items():
            np.testing.assert_array_equal(values[0], together[reading][row], cell)
