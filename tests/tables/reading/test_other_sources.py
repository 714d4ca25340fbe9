"""Workbooks as people leave them, and the sources that one library call opens."""

import json
import tracemalloc
from datetime import date

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
import xlsxwriter

import snapline as sl
from snapline.tables.reading import ReadOptions, read_table
from snapline.tables.reading.sources import workbook

X = np.random.default_rng(0).normal(size=40).round(3)
FRAME = pd.DataFrame({"x": X, "arm": ["drug", "placebo"] * 20})
FRAME["y"] = (1 + 2 * X + 3 * (FRAME["arm"] == "drug")).round(3)


@pytest.fixture
def sheet(tmp_path):
    """Give a sheet that holds FRAME, and the function that saves it."""
    book = xlsxwriter.Workbook(tmp_path / "t.xlsx")
    sheet = book.add_worksheet()
    for number, row in enumerate([FRAME.columns, *FRAME.to_numpy()]):
        sheet.write_row(number, 0, row)
    return sheet, lambda: book.close() or tmp_path / "t.xlsx"


@pytest.mark.parametrize("stray", [" ", "checked by me"])
def test_a_workbook_costs_what_its_cells_cost(sheet, plain, stray):
    sheet, save = sheet
    sheet.write("XFD1048576", stray)
    path = save()
    tracemalloc.start()
    table = read_table(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert plain(table) == FRAME.to_dict("list")
    assert peak < 20e6


def test_rows_share_a_long_note(sheet):
    sheet, save = sheet
    sheet.write_column(0, 3, ["note", *["word " * 6000] * 3000])
    _, pieces = workbook.open_workbook(save(), "t.xlsx", ReadOptions(), None)
    assert len({id(cell) for piece in pieces for cell in piece.columns[3]}) == 1
    assert sum(len(piece.numbers) for piece in pieces) == 3000


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#N/A"])
def test_an_error_is_a_missing_value(tmp_path, plain, error):
    import openpyxl

    book = openpyxl.Workbook()
    for row in [["x", "word"], [1.5, "a"], [error, error], [2, "b"]]:
        book.active.append([*row, "k"])
    book.active["C1"] = "c"
    book.active["A3"].data_type = book.active["B3"].data_type = "e"
    book.save(tmp_path / "t.xlsx")
    columns = plain(read_table(tmp_path / "t.xlsx"))
    assert (columns["x"], columns["word"]) == ([1.5, None, 2], ["a", None, "b"])


@pytest.mark.parametrize("by_calamine", [False, True])
def test_merged_cells_belong_to_each_row(tmp_path, plain, monkeypatch, by_calamine):
    if by_calamine:  # as .xls, .xlsb and .ods files are read
        monkeypatch.setattr(workbook, "xlsx_sheets", workbook._other_sheets)
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B1:D1", "A title")
        sheet.write_row("B2", ["site", "dose", "y"])
        sheet.merge_range("B3:B5", "Alder")
        sheet.merge_range("C4:C6", 2.5)
        sheet.write_column("D3", [1, 2, 3, 4])
    assert plain(read_table(tmp_path / "t.xlsx")) == {
        "site": ["Alder"] * 3 + [None],
        "dose": [None, 2.5, 2.5, 2.5],
        "y": [1, 2, 3, 4],
    }


def test_a_header_of_two_rows_and_codes_shown_with_zeros(tmp_path, plain):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("A1:A2", "zip")
        sheet.merge_range("B1:C1", "sales")
        sheet.write_row("B2", [2022, 2023])
        zeros = book.add_format({"num_format": "00000"})
        sheet.write_column("A3", [2134, 94110] * 4, zeros)
        sheet.write_column("B3", X[:8])
        sheet.write_column("C3", X[8:16])
    assert plain(read_table(tmp_path / "t.xlsx")) == {
        "zip": ["02134", "94110"] * 4,
        "2022": [*X[:8]],
        "2023": [*X[8:16]],
    }


def written(save):
    return lambda path: save(path) or path


SOURCES = {
    "arrow": lambda _: pa.table(FRAME),
    "batch": lambda _: pa.RecordBatch.from_pandas(FRAME),
    "stream": lambda _: pa.table(FRAME).to_reader(),
    "relation": lambda _: duckdb.connect().from_df(FRAME).filter("x < 99"),
    "t.jsonl": written(lambda path: FRAME.to_json(path, orient="records", lines=True)),
    "t.ndjson.gz": written(
        lambda path: FRAME.to_json(path, orient="records", lines=True)
    ),
    "t.dta": written(lambda path: FRAME.to_stata(path, write_index=False)),
    "t.sav": written(lambda path: pyreadstat.write_sav(FRAME, path)),
    "t.xpt": written(lambda path: pyreadstat.write_xport(FRAME, path)),
}


@pytest.mark.parametrize("name", SOURCES)
def test_a_source_is_fitted_and_scored(tmp_path, name):
    def source():
        return SOURCES[name](tmp_path / name)

    model = sl.fit(source(), "y", penalty="none")
    np.testing.assert_allclose(model.predict(source()), FRAME["y"], atol=1e-8)
    model.write_predictions(source(), tmp_path / "out.csv")
    scored = pd.read_csv(tmp_path / "out.csv")
    pd.testing.assert_frame_equal(scored[FRAME.columns], FRAME)


def test_json_records_may_lack_keys_and_spell_their_values(tmp_path, plain):
    records = [{"n": 1, "at": "2024-01-06T08:00:00+10:00"}] * 3000
    records.append({"n": "1,200.5", "late": True})
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    columns = plain(read_table(tmp_path / "t.jsonl"))
    assert [cells[-2:] for cells in columns.values()] == [
        [1, 1200.5],
        ["2024-01-06T08:00", None],
        [None, "true"],
    ]


def test_an_empty_part_of_json_lines_is_skipped(tmp_path, plain):
    (tmp_path / "a.jsonl").touch()
    (tmp_path / "b.jsonl").write_text('{"x": 1.5}\n')
    assert plain(read_table(tmp_path / "*.jsonl")) == {"x": [1.5]}


@pytest.mark.parametrize("kind", ["dta", "sav"])
def test_value_labels(tmp_path, plain, kind):
    frame = pd.DataFrame({"arm": [1, 2, np.nan, 3], "age": [30, 41, 52, 98]})
    frame["day"] = date(2024, 1, 31)
    labels = {"arm": {1: "drug", 2: "placebo"}, "age": {98: "refused"}}
    write = getattr(pyreadstat, f"write_{kind}")
    write(frame, path := tmp_path / f"t.{kind}", variable_value_labels=labels)
    table = read_table(path)
    assert plain(table) == {
        "arm": ["drug", "placebo", None, "3"],
        "age": [30, 41, 52, 98],
        "day": ["2024-01-31"] * 4,
    }
    assert "age: 98 is refused" in table.notes[0]


def test_the_lowest_code_is_the_reference_as_in_stata(tmp_path):
    arm = pd.Categorical(FRAME["arm"], ["placebo", "drug"])
    FRAME.assign(arm=arm).to_stata(tmp_path / "t.dta", write_index=False)
    terms = sl.fit(tmp_path / "t.dta", "y", penalty="none").terms
    assert terms[-1]["term"] == "arm=drug"
    assert terms[-1]["estimate"] == pytest.approx(3)


@pytest.mark.parametrize("name", ["t.jsonl", "t.dta", "t.sav", "t.sas7bdat", "t.ods"])
def test_a_file_of_another_kind_is_named(read, name):
    with pytest.raises(ValueError, match=f"{name} is (damaged|not JSON)"):
        read("a,b\n1,2\n", name)
