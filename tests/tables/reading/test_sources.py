import io
import re
import subprocess
import sys
from collections import Counter
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from zipfile import ZipFile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from snapline.tables.reading import ReadOptions, read_table

DATA = {
    "x": [1.234567890123e-12, None, 3.0],
    "X": [1, 2, 3],
    "paid": [True, False, True],
    "day": [date(2024, 1, 31), None, date(1969, 2, 1)],
    "price": ["$1,200.50", " ", "7"],
    "word": [" a", "b,\nc", None],
}
EXPECTED = DATA | {
    "paid": ["true", "false", "true"],
    "day": ["2024-01-31", None, "1969-02-01"],
    "price": [1200.5, None, 7],
    "word": ["a", "b,\nc", None],
}


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_dataframes(plain, frame):
    assert plain(read_table(frame(DATA))) == EXPECTED


def test_a_polars_column_of_no_type(plain):
    assert plain(read_table(pl.DataFrame({"x": [None]}))) == {"x": [None]}


def test_unusual_pandas_types(plain):
    zone = timezone(timedelta(hours=2))
    frame = pd.DataFrame(
        {
            0: pd.Categorical([3, None]),
            "band": pd.cut([1, 9], [0, 5, 10]),
            "nullable": pd.array([None, 2], "Int8"),
            "mixed": [Decimal("1.5"), "2"],
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "zoned": [datetime(2024, 1, 1, 2, tzinfo=zone), None],
            "sparse": pd.arrays.SparseArray([0.0, 1.0]),
            "half": np.float16([0.5, np.nan]),
            "wait": pd.to_timedelta([36, None], "h"),
        }
    ).set_axis(["p", "p"])
    before = frame.copy()
    assert plain(read_table(frame)) == {
        "0": ["3", None],
        "band": ["(0, 5]", "(5, 10]"],
        "nullable": [None, 2],
        "mixed": [1.5, 2],
        "month": ["2024-01-01", "2024-02-01"],
        "zoned": ["2024-01-01T02:00", None],
        "sparse": [0, 1],
        "half": [0.5, None],
        "wait": [1.5, None],
    }
    pd.testing.assert_frame_equal(frame, before)


def test_columns_never_share_memory_with_a_dataframe():
    frame = pd.DataFrame({"x": [1.0, -999.0]})
    read_table(frame, ReadOptions(missing=["-999"]))
    assert frame["x"].tolist() == [1, -999]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (pl.DataFrame({"x": [1.0, np.inf]}), "row 2 of the dataframe is not a finite"),
        (pl.DataFrame({"x": [[1], [2]]}), r"`x` .* holds lists"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a'|`a`"),
        (pd.DataFrame({"x": []}), "no rows"),
        (np.ones((2, 2)), "not as `ndarray`"),
    ],
)
def test_refused_objects(source, message):
    with pytest.raises(ValueError, match=message):
        read_table(source)


def test_parquet_under_a_name_that_looks_like_a_glob_or_a_partition(tmp_path, plain):
    folder = tmp_path / "year=2024"
    folder.mkdir()
    pl.DataFrame(DATA).write_parquet(folder / "it's [1].parquet")
    pl.DataFrame({"other": [1]}).write_parquet(folder / "it's 1.parquet")
    assert plain(read_table(folder / "it's [1].parquet")) == EXPECTED


def test_a_workbook(tmp_path, plain):
    path = tmp_path / "t.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Notes").write(0, 0, "About this file")
        sheet = book.add_worksheet("Data")
        sheet.write(0, 1, "A title")
        for position, (name, cells) in enumerate(DATA.items(), 1):
            sheet.write_column(2, position, [name, *cells])
    table = read_table(path)
    assert plain(table) == EXPECTED
    assert table.where(2) == "row 6 of t.xlsx"
    assert plain(read_table(path, ReadOptions(sheet="data"))) == EXPECTED
    with pytest.raises(
        ValueError, match=r"no sheet `Date`. Its sheets are `Notes`, `Data`"
    ):
        read_table(path, ReadOptions(sheet="Date"))


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_a_damaged_file_is_named(read, name):
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        read("a,b\n1,2\n", name)


def test_a_glob_is_one_table_in_natural_order(tmp_path, plain):
    (tmp_path / "p1.csv").write_text("a,b\n1,x\n")
    (tmp_path / "p2.csv").write_text("B,a\ny,2\n  \n")
    (tmp_path / "p3.csv").write_text("a,b\n")
    (tmp_path / "p10.csv").write_text("a,b\n\n3.5,x\n")
    table = read_table(tmp_path / "p*.csv")
    assert plain(table) == {"a": [1, 2, 3.5], "b": ["x", "y", "x"]}
    assert table.where(2) == "line 3 of p10.csv"

    (tmp_path / "p11.csv").write_text("a,b,c\n1,2,3\n")
    with pytest.raises(ValueError, match=r"p11.csv have different columns.*`c`"):
        read_table(tmp_path / "p*.csv")
    with pytest.raises(FileNotFoundError, match="no file"):
        read_table(tmp_path / "q*.csv")


def test_no_dataframe_library_is_imported(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,x\n")
    script = """
import sys, numpy
from snapline.tables.predicting.output import Output
from snapline.tables.reading import open_table, read_table
table, output = open_table("t.csv"), Output.of("o.parquet")
added = [{"p": numpy.array([0.5])}]
output.write(table.source.pieces.map(output.encode, table.parts, added))
assert read_table("o.parquet").names == ["a", "b", "p"]
assert not {"pandas", "polars", "pyarrow"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("file", "rows", "kinds"),
    [
        ("tables/AmesHousing.txt", 2930, {"number": 38, "text": 44}),
        ("tables/ENB2012_data.xlsx", 768, {"number": 10}),
        ("tables/adult.data", 32561, {"number": 6, "text": 9}),
        ("tables/bank-additional.csv", 4119, {"number": 10, "text": 11}),
        ("tables/bike_day.csv", 731, {"number": 15, "date": 1}),
        ("tables/penguins_raw.csv", 344, {"number": 7, "text": 9, "date": 1}),
        ("tables/telco_churn.csv", 7043, {"number": 4, "text": 17}),
        ("text/banking77_train.csv", 10003, {"text": 2}),
    ],
)
def test_public_tables(shared, file, rows, kinds):
    table = read_table(shared / "data" / file)
    assert table.n_rows == rows
    assert Counter(column.kind for column in table.columns.values()) == kinds


@pytest.mark.parametrize("date_1904", [False, True])
def test_a_sheets_times_and_durations_are_days(tmp_path, plain, date_1904):
    columns = {
        "start": ("hh:mm", [0.25, 0, 0.75]),
        "worked": ("[h]:mm:ss", [1.5, 400.125, 2]),
        "born": ("yyyy-mm-dd", [datetime(1905, 1, day) for day in (1, 2, 3)]),
    }
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"date_1904": date_1904}) as book:
        sheet = book.add_worksheet()
        for i, (name, (style, cells)) in enumerate(columns.items(), 1):
            sheet.write(2, i, name)
            sheet.write_column(3, i, cells, book.add_format({"num_format": style}))
    table = read_table(tmp_path / "t.xlsx")
    assert plain(table) == {
        "start": [0.25, 0, 0.75],
        "worked": [1.5, 400.125, 2],
        "born": ["1905-01-01", "1905-01-02", "1905-01-03"],
    }
    assert "In `start`, times are read as days, so 6:00 is 0.25." in table.notes


def test_a_workbook_with_no_sheets(tmp_path):
    with xlsxwriter.Workbook(whole := io.BytesIO()) as book:
        book.add_worksheet()
    with ZipFile(whole) as old, ZipFile(tmp_path / "t.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(b"<sheet .*?/>", b"", old.read(name)))
    with pytest.raises(ValueError, match=r"t.xlsx is damaged, or has no sheets"):
        read_table(tmp_path / "t.xlsx")


def test_a_parquet_name_that_is_not_utf8(tmp_path):
    pl.DataFrame({"cafe": [1]}).write_parquet(path := tmp_path / "t.parquet")
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    with pytest.raises(ValueError, match=r"t.parquet is damaged"):
        read_table(path)
