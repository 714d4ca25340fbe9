import csv
import gzip
import os
import random

import numpy as np
import polars as pl
import pytest

from snapline.tables.columns import text_column
from snapline.tables.predicting.formulas import defused
from snapline.tables.predicting.output import Output
from snapline.tables.reading import Text, open_table
from snapline.tables.reading.sources.lines import Lines


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "t.csv").write_bytes(content.encode())
        return open_table(tmp_path / "t.csv")

    return read


def write_table(path, table, columns):
    output, ends = Output.of(path), [*table.starts[1:], None]
    added = [
        {name: take(column, slice(*rows)) for name, column in columns.items()}
        for rows in zip(table.starts, ends, strict=True)
    ]
    output.write(table.source.pieces.map(output.encode, table.parts, added))


def take(column, rows):
    is_text = isinstance(column, Text)
    return Text(column.codes[rows], column.levels) if is_text else column[rows]


def rows_of(path, separator=","):
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=separator))


@pytest.mark.parametrize(("name", "separator"), [("o.csv", ","), ("o's.TSV.gz", "\t")])
def test_input_cells_come_out_as_they_were(read, tmp_path, name, separator):
    table = read('x;X;"a,b";label\n007;1,50;"q""\nr";é\n12345678901234567890;;NA; b\n')
    labels = Text(np.array([1, -1], np.int32), ["no", "it's"])
    write_table(tmp_path / name, table, {"label": labels, "p": np.array([0.1, -1 / 3])})
    assert rows_of(tmp_path / name, separator) == [
        ["x", "X", "a,b", "label (input)", "label", "p"],
        ["007", "1,50", 'q"\nr', "é", "it's", "0.1"],
        ["12345678901234567890", "", "NA", " b", "", repr(-1 / 3)],
    ]


def test_parquet_has_types(read, tmp_path):
    table = read("x,word\n$1.5,=a\n,b\n")
    write_table(tmp_path / "o.parquet", table, {"label": text_column(["=no", "yes"])})
    assert pl.read_parquet(tmp_path / "o.parquet").to_dict(as_series=False) == {
        "x": [1.5, None],
        "word": ["=a", "b"],
        "label": ["=no", "yes"],
    }


def test_text_cannot_become_a_formula(tmp_path):
    risky = [
        "=1+1",
        "+A1",
        "-2+3",
        "@SUM(A1)",
        "\t=1",
        " =1",
        "-1+cmd|' /C calc'!A0",
        "\r=1",
    ]
    safe = ["-5", "-1.5e-3", "-1,200.50", "+7", "-$5", "-5%", "-", "a=b", "<=50K"]
    cells = risky + safe
    table = open_table(pl.DataFrame({"=name": cells}), text=["=name"])
    write_table(tmp_path / "o.csv", table, {"+new": text_column(cells)})
    expected = [f"'{cell}" for cell in risky] + safe
    assert rows_of(tmp_path / "o.csv") == [
        ["'=name", "'+new"],
        *([c, c] for c in expected),
    ]


def test_many_rows_keep_their_order_and_may_replace_their_source(tmp_path):
    path, n = tmp_path / "t.csv", 400_000
    pl.DataFrame({"i": np.arange(n)}).with_columns(pad=pl.lit("x" * 60)).write_csv(path)
    table = open_table(path)
    np.testing.assert_array_equal(table.whole().columns["i"].values, np.arange(n))
    write_table(path, table, {"j": np.arange(n)})
    written = pl.read_csv(path)
    assert written["i"].to_list() == written["j"].to_list() == list(range(n))


def test_new_columns_alone(tmp_path):
    output = Output.of(tmp_path / "o.csv")
    output.write(
        [output.encode(None, None, {"p": np.array([[1.5, 0], [-2, 0]])[:, 0]})]
    )
    assert (tmp_path / "o.csv").read_text() == "p\n1.5\n-2.0\n"


def test_a_failure_leaves_the_old_file(tmp_path):
    source, out = tmp_path / "t.parquet", tmp_path / "o.csv"
    pl.DataFrame({"x": [1, 2]}).write_parquet(source)
    table = open_table(source)
    out.write_text("old")
    with pytest.raises(ValueError, match=r"End it in \.csv"):
        write_table(tmp_path / "o.xlsx", table, {"p": np.zeros(2)})
    pl.DataFrame({"x": [1, 2, 3]}).write_parquet(source)
    with pytest.raises(ValueError, match=r"t.parquet has changed"):
        write_table(out, table, {"p": np.zeros(2)})
    assert out.read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["o.csv", "t.parquet"]


def test_plain_lines_are_parsed_once(read, tmp_path, monkeypatch):
    table = read('x,w\r\n-1.5e-3,5%b a-b\r\n,é@c\r\n1,"a,""b"""')
    monkeypatch.setattr(Lines, "_run", None)
    write_table(tmp_path / "o.csv", table, {"p": np.array([0.5, -2, 3])})
    written = (tmp_path / "o.csv").read_bytes().decode()
    assert written == 'x,w,p\n-1.5e-3,5%b a-b,0.5\n,é@c,-2.0\n1,"a,""b""",3.0\n'


@pytest.mark.parametrize(("name", "separator"), [("o.csv", ","), ("o.tsv", "\t")])
def test_copied_lines_equal_parsed_ones(read, tmp_path, monkeypatch, name, separator):
    rng, letters = random.Random(0), "--+=@ 11.e%a\x0b" + "\t" * (separator == ",")
    for _ in range(60):
        cell = "".join(rng.choices(letters, k=rng.randrange(4)))
        rows = [["k", "w"], *[["a", "b"]] * 4, rng.sample([cell, "c"], 2)]
        gap = "\n" * rng.choice([1, 1, 1, 2])
        table = read(gap.join(map(separator.join, rows)))
        added = {"p": Text(np.zeros(5, np.int32), [rng.choice(["y", "y,z", "y\nz"])])}
        write_table(tmp_path / name, table, added)
        copied = (tmp_path / name).read_bytes()
        with monkeypatch.context() as patch:
            patch.setattr(Lines, "plain_lines", lambda *_: None)
            write_table(tmp_path / name, table, added)
        assert copied == (tmp_path / name).read_bytes()


@pytest.mark.parametrize(("name", "separator"), [("o.csv", ","), ("o.tsv", "\t")])
def test_quoted_cells_come_back_and_stay_text(read, tmp_path, name, separator):
    rng = random.Random(0)
    for _ in range(60):
        cell = "".join(rng.choices('=-1a ,\t\n"', k=rng.randrange(4)))
        quoted = '"' + cell.replace('"', '""') + '"'
        rows = [["k", "w"], *[['"a"', "b"]] * 4, ["c", quoted]]
        table = read("\n".join(map(separator.join, rows)))
        write_table(tmp_path / name, table, {"p": np.zeros(5)})
        assert rows_of(tmp_path / name, separator)[-1] == ["c", defused(cell), "0.0"]
