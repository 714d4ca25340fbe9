import csv
import gc
import gzip
import io
import os
import pickle
import random
import tempfile
from itertools import accumulate

import numpy as np
import pandas as pd
import polars as pl
import pytest

import snapline as sl
from snapline.tables.reading import (
    is_table_folder,
    open_table,
    read_by_workers,
    read_table,
)
from snapline.tables.reading.levels import ranked
from snapline.tables.reading.sources.cuts import cuts
from snapline.tables.reading.sources.lines import Lines
from snapline.tables.reading.sources.text import TextFile

N = 6000


@pytest.fixture(autouse=True)
def small_budget():
    with sl.memory_budget("1MB"):
        yield


@pytest.fixture
def late():
    """A decimal, a level and a gap come in the last row. `code` turns to words."""
    return pd.DataFrame(
        {
            "amount": [*range(N - 1), 3.7],
            "level": ["a", "b"] * (N // 2 - 1) + [None, "z"],
            "code": ["1", "2"] * 1000 + ["red", "blue", "green", "pink"] * 1000,
            "id": [f"id{i}" for i in range(N)],
            "price": [f"${i},000.50" for i in range(1, 601)] * 10,
            "day": ["01/02/2024"] * (N - 1) + ["01/31/2024"],
        }
    )


def expected(late):
    return {
        "amount": [*range(N - 1), 3.7],
        "level": ["a", "b"] * (N // 2 - 1) + [None, "z"],
        "code": late["code"].tolist(),
        "id": late["id"].tolist(),
        "price": [1000 * i + 0.5 for i in range(1, 601)] * 10,
        "day": ["2024-01-02"] * (N - 1) + ["2024-01-31"],
    }


def saved(frame, folder, way):
    """Save as uneven files, of which the first is empty, beside Spark's own."""
    for name in ("_SUCCESS", ".part-0.crc", "_temporary/part-0.csv", "README.md"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("other")
    edges = [0, 0, 4500, 4500, N - 1, N]
    for i in range(5):
        part, path = frame[edges[i] : edges[i + 1]], folder / f"part-{8 + i}.{way}"
        if way == "parquet":
            part.to_parquet(path, index=False, row_group_size=1500)
        else:
            part.to_csv(path, index=False)
    return folder


@pytest.mark.parametrize(
    "way", ["csv", "csv.gz", "parquet", "pandas", "polars", "dask"]
)
def test_what_comes_last_decides_for_every_piece(late, tmp_path, plain, way):
    if way == "dask":
        import dask.dataframe as dd

        partitions = [late[:0], late[:4500], late[:0], late[4500:-1], late[-1:]]
        source = dd.from_map(lambda i: partitions[i], range(5), meta=late[:0])
    elif way in ("pandas", "polars"):
        source = late if way == "pandas" else pl.from_pandas(late)
    else:
        source = saved(late, tmp_path, way)
        assert is_table_folder(source)
    table = open_table(source)
    pieces = table.parts.gather()
    assert table.is_large
    assert len(pieces) >= 3
    assert table.starts == [0, *accumulate(piece.n_rows for piece in pieces[:-1])]
    assert all(piece.layout() == table.layout() for piece in pieces)
    assert plain(table.whole()) == expected(late)
    with sl.memory_budget("1GB"):
        whole = open_table(source)
        assert not whole.is_large
    assert (whole.layout(), whole.notes) == (table.layout(), table.notes)


def test_workers_read_files_and_partitions(late, tmp_path, plain, client):
    import dask.dataframe as dd

    with read_by_workers():
        files = open_table(saved(late, tmp_path, "csv"))
    for table in (files, open_table(dd.from_pandas(late, npartitions=3))):
        assert os.getpid() not in table.parts.map(lambda _: os.getpid()).gather()
        assert plain(table.whole()) == expected(late)


def test_a_client_alone_leaves_files_to_this_machine(late, tmp_path, client):
    table = open_table(saved(late, tmp_path, "csv"))
    assert set(table.parts.map(lambda _: os.getpid())) == {os.getpid()}


def test_a_worker_that_cannot_see_the_unpacked_copy_unpacks_its_own(tmp_path):
    (tmp_path / "t.gz").write_bytes(gzip.compress(b"0123456789" * 300_000))
    elsewhere = pickle.loads(pickle.dumps(TextFile(tmp_path / "t.gz")))
    assert not elsewhere.path.exists()
    assert elsewhere.read(1_048_573, 1_048_581) == b"34567890"


def test_a_csv_is_parsed_once(late, tmp_path, monkeypatch):
    late.drop(columns="code").to_csv(tmp_path / "t.csv", index=False)
    runs, run = [], Lines._run
    monkeypatch.setattr(Lines, "_run", lambda *args: runs.append(1) or run(*args))
    table = open_table(tmp_path / "t.csv")
    table.whole(), table.whole()
    assert len(runs) == len(table.parts) > 4


def test_ids_do_not_add_up(tmp_path):
    def held(n):
        pl.DataFrame({"id": [f"id{i}" for i in range(n)]}).write_csv(tmp_path / "t.csv")
        table = open_table(tmp_path / "t.csv")
        largest = max(len(piece.columns["id"].levels) for piece in table.parts)
        return largest + len(table.columns["id"].levels)

    assert held(20_000) < 2 * held(2_000)


@pytest.mark.parametrize("seed", range(8))
def test_cuts_fall_between_rows(seed, tmp_path):
    rng, end = random.Random(seed), ["\n", "\r\n", "\r"][seed % 3]
    cells = ["a", "", '5" x', '5"', '"a,b"', '""', '""""', '"\n"', '",\n,"', ' "x""\n"']
    rows = [",".join(rng.choices(cells, k=3)) + end for _ in range(400)]
    text = "".join(rows)
    assert (
        len([*csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)]) == 400
    )
    (path := tmp_path / "t.csv").write_bytes(text.encode())
    found = list(cuts(TextFile(path), 0, len(text), 20 + seed, ","))
    assert len(found) > 100
    assert set(found) <= {0, *accumulate(map(len, rows))}


def test_one_late_byte_settles_the_encoding_of_all_pieces(tmp_path, plain):
    lines = [b"k,w", *[b"1,plain"] * 60_000, b"2,\xc3\xa9", *[b"1,x"] * 2000, b"3,\xe9"]
    (tmp_path / "t.csv").write_bytes(b"\r\n".join(lines))
    with sl.memory_budget("8MB"):
        table = read_table(tmp_path / "t.csv")
    assert table.columns["w"].levels == ["plain", "x", "Ã©", "é"]
    assert "Windows-1252" in table.notes[0]
    assert table.where(60_000) == "line 60002 of t.csv"


def test_long_codes_collide_across_pieces_and_beside_gaps(tmp_path):
    codes = [10**17, "NA", *range(N), 10**17 + 1]
    (tmp_path / "t.csv").write_text("k,x\n" + "".join(f"a,{c}\n" for c in codes))
    assert open_table(tmp_path / "t.csv").columns["x"].kind == "text"


def test_a_column_named_like_duckdbs_row_numbers(tmp_path):
    values = np.arange(N)[::-1]
    pl.DataFrame({"file_row_number": values}).write_parquet(tmp_path / "t.parquet")
    column = read_table(tmp_path / "t.parquet").columns["file_row_number"]
    np.testing.assert_array_equal(column.values, values)


def test_files_may_store_a_column_in_different_types(tmp_path, plain):
    pl.DataFrame({"x": [1], "w": [None]}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"w": ["a"], "x": [2.5]}).write_parquet(tmp_path / "2.parquet")
    (tmp_path / "3.csv").write_text("x,w\n4.25,b\n")
    assert plain(read_table(tmp_path)) == {"x": [1, 2.5, 4.25], "w": [None, "a", "b"]}


def test_a_boolean_may_be_spelt_otherwise_in_another_file(tmp_path, plain):
    pl.DataFrame({"b": [True]}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"b": [0, 1, 1, 0]}).write_parquet(tmp_path / "2.parquet")
    (tmp_path / "3.csv").write_text("b\nFalse\n")
    expected = ["true", "false", "true", "true", "false", "false"]
    assert plain(read_table(tmp_path)) == {"b": expected}


def test_empty_files_among_others_have_no_rows(tmp_path, plain):
    (tmp_path / "1.csv").write_text("\n")
    (tmp_path / "2.csv.gz").write_bytes(gzip.compress(b""))
    with pytest.raises(ValueError, match="is empty"):
        read_table(tmp_path)
    (tmp_path / "3.csv").write_text("x\n1\n")
    assert plain(table := read_table(tmp_path)) == {"x": [1]}
    assert table.notes == ["Skipped 2 empty files, starting with 1.csv."]


@pytest.mark.parametrize(
    ("way", "harm", "message"),
    [
        ("parquet", lambda old: old[:-20], "part-9.parquet is damaged"),
        (
            "parquet",
            lambda old: old[:4] + bytes(9000) + old[9004:],
            "part-9.parquet is",
        ),
        ("csv.gz", lambda old: old[:-20], "part-9.csv.gz is not a whole gzip"),
        ("csv", lambda old: old[:-20], "Line 4501 of part-9.csv"),
        ("csv", lambda old: old.replace(b"\n4400.0", b"\nabc"), "line 4402 of part-9"),
        (
            "csv",
            lambda old: old.replace(b"level", b"other"),
            "part-9.csv have different",
        ),
    ],
)
def test_a_fault_names_its_file_and_leaves_nothing(
    late, tmp_path, monkeypatch, way, harm, message
):
    (data := tmp_path / "data").mkdir()
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    path = saved(late, data, way) / f"part-9.{way}"
    path.write_bytes(harm(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        open_table(data)
    gc.collect()
    assert not os.listdir(scratch)


def test_a_file_that_changes_stops_the_next_pass(late, tmp_path):
    table = open_table(saved(late, tmp_path, "csv"))
    with open(tmp_path / "part-9.csv", "a") as file:
        file.write("1,a,1,id,$1,01/01/2024\n")
    with pytest.raises(ValueError, match=r"part-9.csv has changed"):
        table.whole()


def test_folders_give_back_the_columns_that_name_them(tmp_path, plain):
    rows = {"x": [1, 2, 3], "year": [2023, 2024, 2024], "city": ["A/B c", None, "it's"]}
    pl.DataFrame(rows).write_parquet(tmp_path / "polars", partition_by=["year", "city"])
    pd.DataFrame(rows).to_parquet(tmp_path / "pandas", partition_cols=["year", "city"])
    assert plain(read_table(tmp_path / "polars")) == rows
    assert plain(read_table(tmp_path / "pandas")) == rows


def test_links_in_a_folder_are_followed_once(tmp_path, plain):
    for x, name in enumerate(["data/1/t.csv", "elsewhere/t.csv", "data/.blobs/t"]):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(f"x\n{x}\n")
    links = {"2": "../elsewhere", "3.csv": ".blobs/t", "latest": "1", "1/up": "../.."}
    for name, target in links.items():
        (tmp_path / "data" / name).symlink_to(target)
    assert plain(read_table(tmp_path / "data")) == {"x": [0, 1, 2]}


def test_a_glob_below_a_folder_with_brackets(tmp_path, plain):
    folder = tmp_path / "sales [2024]"
    files = {"a/0.csv": "", "a/1.csv": "x\n1\n", "_temporary/1.csv": "x\n2\n"}
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    assert plain(read_table(folder / "*/*.csv")) == {"x": [1]}
    assert plain(read_table(folder)) == {"x": [1]}
    with pytest.raises(ValueError, match="matches only folders"):
        read_table(folder / "*")
    (folder / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="may hold deleted rows"):
        read_table(folder)


@pytest.mark.parametrize("seed", range(20))
def test_levels_are_ranked_as_python_sorts_them(seed):
    rng = random.Random(seed)
    letters, start = rng.sample("ab\0 éÿĀ日😀", 3), "customer " * (seed % 4)
    cells = [
        start + "".join(rng.choices(letters, k=rng.randrange(12)))
        for _ in range(seed * 20)
    ]
    levels, places = ranked(cells)
    assert levels == sorted(set(cells))
    assert [levels[place] for place in places] == cells


def test_underscores_are_not_digit_separators(read, plain):
    with pytest.raises(ValueError, match=r"`12_5` on line 302"):
        read("k,x\n" + "a,1.5\n" * 300 + "a,12_5\n")
    table = read("k,x\n" + "a,\n" * 300 + "a,2024_01\n" * 5)
    assert plain(table)["x"][-1] == "2024_01"


def test_a_wide_table_with_late_gaps_and_spellings(read, plain):
    rows = [[f"x{i}" for i in range(201)], *[["1.5"] * 201] * 210]
    rows.append(["", "NA", '"1,000.5"', *["2"] * 198])
    columns = plain(read("".join(",".join(row) + "\n" for row in rows)))
    assert [columns[f"x{i}"][-1] for i in range(4)] == [None, None, 1000.5, 2]


def test_lines_are_counted_across_blocks(tmp_path):
    (tmp_path / "t").write_bytes(b"ab\r\n" * 300_000 + b"\r" + b"a\r\n" * 800_000)
    text = TextFile(tmp_path / "t")
    assert text.lines_before(1_200_001 + 3 * 700_000) == 1_000_001
    assert text.lines_before(8) == 2


def test_a_folder_without_tables(tmp_path):
    (tmp_path / "cat.png").touch()
    assert not is_table_folder(tmp_path)
    with pytest.raises(ValueError, match="holds no Parquet, CSV or TSV"):
        open_table(tmp_path)
    (tmp_path / "dog.png").touch()
    (tmp_path / "credits.csv").touch()
    assert not is_table_folder(tmp_path)


def test_a_blank_line_of_one_column_is_a_new_row(read, plain):
    like = read("x,y\n1.5,2\n").layout()
    table = read('x\n\n1.5\n\n\n2\n""\n\n', like=like)
    assert plain(table) == {"x": [None, 1.5, None, None, 2, None]}
    assert table.where(4) == "line 6 of t.csv"


@pytest.mark.parametrize("clock", ["", " 10:30"])
def test_a_first_day_with_one_reading_does_not_settle_the_order(read, plain, clock):
    rows = "k,day\n" + f"a,01/01/2024{clock}\n" * 300 + f"a,01/02/2024{clock}\n"
    with pytest.raises(ValueError, match="--date-order dmy or mdy"):
        read(rows)
    days = plain(read(f"{rows}a,01/13/2024{clock}\n"))["day"]
    assert [day[:10] for day in days[-2:]] == ["2024-01-02", "2024-01-13"]


@pytest.mark.parametrize("never", ["9999-12-31", "31/12/9999", "1900-01-01 00:00"])
def test_a_date_may_stand_for_no_value(read, plain, never):
    table = read(f"k,day\na,{never}\na,2024-01-31\n", missing=[never, "unknown"])
    assert plain(table)["day"] == [None, "2024-01-31"]


def test_a_column_that_only_begins_with_dates_is_text(read):
    table = read("k,note\na,2024-01-31\n" + "a,late\na,paid\n" * 5)
    assert table.columns["note"].levels == ["2024-01-31", "late", "paid"]
