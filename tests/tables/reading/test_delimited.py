import csv
import gzip
import io
import random

import pytest

CLEAN = "city,rent,rooms\nKöln,1200.5,2\nSão Paulo,800,\nKöln,950.25,3\n"
EXPECTED = {
    "city": ["Köln", "São Paulo", "Köln"],
    "rent": [1200.5, 800, 950.25],
    "rooms": [2, None, 3],
}
SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "padded with zeros": CLEAN + "\0" * 9,
    "windows-1252": CLEAN.encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "split accents": CLEAN.replace("ö", "o\u0308", 1),
    "no last line end": CLEAN.strip(),
    "european": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "bars": CLEAN.replace(",", "|"),
    "padded": CLEAN.replace(",", "  ,  "),
    "padded quotes": CLEAN.replace(",800", ',   "800"'),
    "title": "Rents, 2024\n\n" + CLEAN,
    "padded title": "Rents,,\n,,\n" + CLEAN,
    "export details": "Made by,me,\nOn,2024-01-31,\n\n" + CLEAN,
    "title of two lines": '"Rents\nof flats"\n' + CLEAN,
    "sep line": "sep=,\n" + CLEAN,
    "units": CLEAN.replace("rooms\n", "rooms\n,(EUR),-\n"),
    "empty rows": CLEAN.replace("\nS", "\n\n,,\n  \nS") + ",,\n\n",
    "separator ends all rows": CLEAN.replace("\n", ",\n"),
    "separator ends the header": CLEAN.replace("rooms", "rooms,"),
    "separator ends the data": CLEAN.replace("\n", ",\n").replace("rooms,", "rooms"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_is_saved(read, plain, way):
    assert plain(read(SAVED[way])) == EXPECTED


def test_gzip(read, plain):
    packed = gzip.compress(CLEAN.encode())
    assert plain(read(packed, "t.csv.GZ")) == EXPECTED
    with pytest.raises(ValueError, match="not a whole gzip file"):
        read(packed[:-12], "t.csv.gz")


def test_another_encoding_can_be_named(read, plain):
    data = "жизнь\nязык\n".encode("cp1251")
    assert plain(read(data, encoding="windows-1251")) == {"жизнь": ["язык"]}
    assert "--encoding" in read(data).notes[0]
    with pytest.raises(ValueError, match="not a known encoding"):
        read(data, encoding="klingon")


@pytest.mark.parametrize(
    "label", ["é", "£5 ½", "™", "逞肚", "👍", "Ã", "é coding=cp1252"]
)
def test_utf8_is_never_taken_for_another_encoding(read, plain, label):
    assert plain(read(f"a,b\n1,{label}\n"))["b"] == [label]


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("1,a\n2,b\n", ["1", "2"], 2),
        ("Report\n1,a,3\n2,b,4\n", ["1", "2", "3"], 2),
        ("5,,,\n2,3,4,1\n2,3,4,1\n", ["1", "2", "3", "4"], 3),
        ("1,5;2,5\n3,5;4,5\n", ["1", "2"], 2),
        ("1  2.5\n 3 4.5\n", ["1", "2"], 2),
        ("x,p\nx,q\ny,p\n", ["1", "2"], 3),
        ("size,kind\nbig,p\nsmall,p\n", ["size", "kind"], 2),
        ("land,2019,2020\nPeru,3,4\n", ["land", "2019", "2020"], 1),
        ("0,1,2\n5,3,4\n", ["0", "1", "2"], 1),
        ("400,410.5,420,y\n5,3,4,1\n", ["400", "410.5", "420", "y"], 1),
        (",a\n0,5\n1,7\n", ["column 1", "a"], 2),
        (",a,b\n0,x,p\n1,y,p\n", ["column 1", "a", "b"], 2),
        ("NA,x\n1,y\n2,z\n", ["1", "2"], 3),
        ("x,X\n1,2\n", ["x", "X"], 1),
        ("x\n1\n\n2\n", ["x"], 2),
        ("text\nhello there\ngood day\n", ["text"], 2),
    ],
)
def test_the_header_is_told_from_data(read, content, names, rows):
    table = read(content)
    assert (table.names, table.n_rows) == (names, rows)


def test_options_overrule_the_guesses(read):
    assert read("7,3\n1,2\n", header=True).names == ["7", "3"]
    assert read("a,b\nc,d\n", header=False).n_rows == 2
    assert read("a:b\n1:2\n", separator=":").names == ["a", "b"]


@pytest.mark.parametrize("above", [2, 5000])
@pytest.mark.parametrize("row", ["1", "1,2,3", "1,2,"])
def test_a_ragged_row_is_reported_with_its_line(read, above, row):
    content = 'Title\n\na,b\n1,"two\nlines"\n' + "1,x\n" * above + f"{row}\n1,x\n"
    with pytest.raises(ValueError, match=rf"Line {above + 6} of t.csv has \d cell"):
        read(content)


def test_a_header_that_lacks_a_name_is_not_taken_for_a_title(read):
    with pytest.raises(ValueError, match=r"Line 2 .* 3 cells where the table has 2"):
        read("a,b\n1,2,3\n4,5,6\n")


def test_an_open_quote_swallows_no_rows(read, plain):
    with pytest.raises(ValueError, match=r"Line 3 of t.csv opens a quote"):
        read('a,b\n1,x\n2,"y\n3,z\n4,z\n')
    tabs = read('a\tb\n1\tx\n2\t"y\n3\t5" z\n', "t.tsv")
    assert plain(tabs)["b"] == ["x", '"y', '5" z']


@pytest.mark.parametrize("row", [10, 1500, 2800])
@pytest.mark.parametrize("offset", [0, 3])
def test_rows_lost_to_zeros_are_not_passed_over(read, row, offset):
    content = bytearray(
        b"a,b\n" + b"".join(b"%d,17\n" % (1000 + i) for i in range(3000))
    )
    assert read(bytes(content) + bytes(4096)).n_rows == 3000
    start = 4 + 8 * row + offset  # what is left around the hole makes whole rows
    content[start : start + 512] = bytes(512)
    with pytest.raises(ValueError, match=r"t.csv is damaged: .* zero bytes after `"):
        read(bytes(content))


def test_rows_know_their_lines(read):
    table = read('Title\na,b\n1,"x\ny"\n\n,\n   \n2,z\n')
    assert [table.where(row) for row in (0, 1)] == [
        "line 3 of t.csv",
        "line 8 of t.csv",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",,\n \n", "is empty"),
        ("a,b\n", "no rows of data"),
        ("a,b,a \n1,2,3\n", "Columns 1 and 3 of t.csv are both named `a`"),
        (b"PK\x03\x04\x14\x00\x06", "is not UTF-8"),
        ("x," * 10_000 + "y\n", "10,001 columns, and the limit is 10,000"),
    ],
    ids=range(6),
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("seed", range(12))
def test_what_the_csv_module_writes_comes_back(read, plain, seed):
    rng = random.Random(seed)
    words = [
        "w" + "".join(rng.choices('ab ,;|\t\n"é\\#', k=6)) + "w" for _ in range(30)
    ]
    numbers = [rng.gauss(0, 1) * 10 ** rng.randint(-20, 20) for _ in words]
    file = io.StringIO()
    rows = [("word", "number"), *zip(words, numbers, strict=True)]
    csv.writer(file, delimiter=",;\t|"[seed % 4]).writerows(rows)
    assert plain(read(file.getvalue())) == {"word": words, "number": numbers}


@pytest.mark.parametrize("row", [("q", 2_200_000, 1), ("é", 600_000, 600_000)])
def test_a_row_past_the_limit_is_refused_with_its_line(read, row):
    letter, first, second = row
    with pytest.raises(ValueError, match=r"Line 302 of t.csv is longer than .* 2 MB"):
        read("a,b\n" + "x,1\n" * 300 + f"{letter * first},{letter * second}\ny,2\n")
