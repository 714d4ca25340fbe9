"""The table is found among whatever else a file or a sheet holds."""

import csv
import io

import numpy as np
import pytest
import xlsxwriter

from snapline.tables.reading import read_table

N = 30
EXPECTED = {
    "town": [f"Town {i}" for i in range(N)],
    "kind": ["port", "farm", "mine"] * (N // 3),
    "x": [i + 0.5 for i in range(N)],
    "y": [(7 * i) % 11 for i in range(N)],
}
HEADER = "town,kind,x,y\n"
BODY = "".join(
    ",".join(map(str, row)) + "\n" for row in zip(*EXPECTED.values(), strict=True)
)
AROUND = {
    "many comments": "# note, with a comma\n" * 700 + HEADER + BODY,
    "comments as wide as the table": "# a,b,c,d\n" * 50 + HEADER + BODY,
    "other comments": "% a line of prose\n" * 45 + HEADER + BODY,
    "settings": "".join(f"key {i},{i}\n" for i in range(35)) + "\n" + HEADER + BODY,
    "a small table above": "a,b,c,d\nSite,A,1,2\nSite,B,3,4\n\n" + HEADER + BODY,
    "groups of columns": "Place,,Figures,Figures\n" + HEADER + BODY,
    "questions": HEADER
    + "Where?,What sort?,How far?,How many?\n{1},{2},{3},{4}\n"
    + BODY,
    "units": HEADER + ",,km,kg\n" + BODY,
    "a ruled line": HEADER + "----,----,---,---\n" + BODY,
    "a comment below the header": HEADER + "# checked by hand\n" + BODY,
    "a source": HEADER + BODY + "Source: the census,,,\n",
    "a short source": HEADER + BODY + "Source: census, 2021\n",
    "notes": HEADER
    + BODY
    + ",,,\nNotes,,,\n* estimated,,,\n\nUpdated:,,2021,\n".replace("Notes", "Notes:"),
    "a line above the source": HEADER + BODY + "______\n© The Office, 2024\n",
    "a fence": f"```csv\n{HEADER}{BODY}```\n",
    "a count": HEADER + BODY + "\n(30 rows)\n",
    "a small table below": HEADER + BODY + "\ncode,meaning\nport,by the sea\n",
    "comments of other languages": "! a b\n" * 500 + "; a, b, c, d\n" + HEADER + BODY,
    "settings as comments": "#key=value\n" * 6000 + HEADER + BODY,
    "one unit": HEADER + ",,,EUR\n" + BODY,
    "numbered notes": HEADER + BODY + "\nNotes\n1. Provisional\n2021-05-03\n",
    "more notes than records": HEADER + BODY + ",,,\n" + "See the annex,,,\n" * 80,
    "last comments": HEADER + BODY + "# end\n# of file\n",
}


@pytest.mark.parametrize("way", AROUND)
def test_what_is_around_the_table_is_skipped_and_noted(read, plain, way):
    table = read(AROUND[way])
    assert plain(table) == EXPECTED
    assert any(note.startswith("Skipped") for note in table.notes)
    assert plain(read(AROUND[way], like=table.layout())) == EXPECTED


@pytest.mark.parametrize("way", ["groups of columns", "questions", "notes", "settings"])
def test_a_sheet_is_searched_as_a_text_file_is(tmp_path, plain, way):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"strings_to_numbers": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(csv.reader(io.StringIO(AROUND[way]))):
            sheet.write_row(number, 0, row)
    assert plain(read_table(tmp_path / "t.xlsx")) == EXPECTED


@pytest.mark.parametrize("row", ["Last town,,,", "Last town,new kind,,", ",,,5"])
@pytest.mark.parametrize("is_first", [False, True])
def test_a_record_with_few_cells_is_kept(read, row, is_first):
    rows = f"{row}\n{BODY}" if is_first else f"{BODY}{row}\n"
    assert read(HEADER + rows).n_rows == N + 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + BODY + "Town 31,po", "Line 32 .* has 2 cells"),
        (HEADER + "Town,port,far,1\n" + BODY, "`far` on line 2"),
        (
            HEADER + BODY[:96].rpartition("\n")[0] + "\n\n" + HEADER + BODY,
            "`x` on line",
        ),
    ],
    ids=["cut short", "a stray word", "a second header"],
)
def test_a_fault_is_not_passed_over_as_a_note(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
@pytest.mark.parametrize("title", ["", "A run of the model\n"])
def test_the_header_that_numpy_writes(read, plain, separator, title):
    values = np.arange(12).reshape(4, 3) / 7
    header = title + separator.join("xzy")
    np.savetxt(file := io.BytesIO(), values, header=header, delimiter=separator)
    assert plain(read(file.getvalue())) == dict(
        zip("xzy", values.T.tolist(), strict=True)
    )


@pytest.mark.parametrize(
    "last", ["END", "30 rows selected.", "EOF,,", "Total,450,148", "All,450,148"]
)
def test_words_below_a_column_of_numbers_end_the_table(read, plain, last):
    rows = "".join(f"{i},{i + 0.5},{7 * i % 11}\n" for i in range(N))
    assert plain(read(f"id,x,y\n{rows}{last}\n"))["y"] == EXPECTED["y"]


@pytest.mark.parametrize(
    "text",
    [
        "# x y\n1,2\n3,4\n",
        "# x, y\n1\t2\n3\t4\n",
        "% x y\n1 2\n3 4\n",
        "// x y\n1 2\n3 4\n",
        "x\ty\n1\t\t2\n3\t\t\t4\n",
    ],
)
def test_names_need_not_be_separated_as_the_records_are(read, plain, text):
    assert plain(read(text)) == {"x": [1, 3], "y": [2, 4]}


@pytest.mark.parametrize("names", ["% change,y,z,a,b", "1991,1992,1994,1995,1996"])
def test_names_that_look_like_something_else(read, names):
    assert read(f"{names}\n1,2,3,4,5\n5,7,9,1,2\n").names == names.split(",")


@pytest.mark.parametrize("name", ["#", "# of rooms"])
def test_a_name_may_start_with_a_hash(read, name):
    table = read(f"{name},colour\n1,#ff0000\n2,#00ff00\n")
    assert table.names == [name, "colour"]
    assert read(f"{name},colour\n3,red\n", like=table.layout()).names == table.names


@pytest.mark.parametrize("separator", " ,\t;")
@pytest.mark.parametrize("names", ["12345", "abcde", "39471"])
def test_row_names_have_no_heading(read, plain, separator, names):
    rows = [['"x"', '"y"'], *([f'"{name}"', "1.5", "2"] for name in names)]
    columns = plain(read("\n".join(map(separator.join, rows))))
    assert (columns["x"], columns["y"]) == ([1.5] * 5, [2] * 5)


@pytest.mark.parametrize(
    "text",
    [
        '"a" "b"\n' + "".join(f'"Mazda RX{i}" {i} "x"\n' for i in range(6)),
        "name a b\n" + "".join(f"car{i} {i} x\n" for i in range(6)),
    ],
)
def test_spaces_may_separate_more_words_than_numbers(read, plain, text):
    columns = plain(read(text))
    assert (columns["a"], columns["b"]) == ([*range(6)], ["x"] * 6)


def test_one_column_of_addresses_is_not_split_at_spaces(read):
    text = "address\n" + "".join(f"{i} Main St\n" for i in range(6))
    assert read(text).names == ["address"]


@pytest.mark.parametrize("gap", [" ", "\t"])
def test_columns_lined_up_with_spaces_and_tabs(read, plain, gap):
    text = f'a    b{gap}name\n 1.5  2\t"ford ka" \n10.5  3\t"vw up"\n'
    assert plain(read(text)) == {
        "a": [1.5, 10.5],
        "b": [2, 3],
        "name": ["ford ka", "vw up"],
    }


@pytest.mark.parametrize("above", [0, 500])
@pytest.mark.parametrize("cell", ['15" screen', 'a 15"', '{"a","b"}', 'x\\y "z"'])
def test_a_quote_escaped_by_a_backslash(read, plain, cell, above):
    escaped = cell.replace("\\", "\\\\").replace('"', '\\"')
    text = "item,n\n" + '"a,b",1\n' * above + f'"{escaped}",2\n' * 3
    assert plain(read(text))["item"] == ["a,b"] * above + [cell] * 3


def test_a_backslash_may_end_a_quoted_cell(read, plain):
    assert plain(read('path,n\n"C:\\",1\n"D:\\a\\",2\n'))["path"] == ["C:\\", "D:\\a\\"]
