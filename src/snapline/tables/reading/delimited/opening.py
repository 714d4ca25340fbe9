"""Find the table in the text of a CSV file: its separator, its header and its rows."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise

from snapline.errors import counted
from snapline.tables.reading.delimited.body import Body, csv_reader
from snapline.tables.reading.delimited.cuts import MAX_ROW_BYTES, cuts, end_of_data
from snapline.tables.reading.delimited.decoding import as_utf8, guess_note
from snapline.tables.reading.delimited.header import (
    Row,
    Start,
    find_start,
    is_value,
    usual_width,
)
from snapline.tables.reading.delimited.text_files import TextFile
from snapline.tables.reading.formats.cells import (
    HEAD_ROWS,
    Header,
    Piece,
    check_width,
    column_names,
)
from snapline.tables.reading.table import Layout, ReadOptions
from snapline.tables.words import quoted, tidy

_HEAD_CHARACTERS = 200_000
_UNUSUAL_SEPARATORS = {";": "semicolons", "|": "bars", " ": "spaces"}


class EmptyFile(ValueError):
    """A file holds nothing but white space."""


def open_delimited(
    file: TextFile,
    name: str,
    options: ReadOptions,
    like: Layout | None,
    unit: str = "line",
) -> tuple[Header, list[Piece]]:
    lines = _first_lines(file)
    top, encoding = as_utf8(b"".join(lines), name)
    text = top.decode()
    separator = options.separator or _find_separator(text, like)
    head = list(_head(text, separator))
    rows = [[tidy(cell) for cell in row] for row, _ in head]
    if not any(map(any, rows)):
        is_blank = not tidy(text) and sum(map(len, lines)) == file.size
        fault = EmptyFile if is_blank else ValueError
        raise fault(f"{name} is empty, or has no table in its first rows.")
    check_width(max(map(len, rows)), name)
    start = find_start(rows, options.header, like)

    data = [row for row in rows[start.data :] if len(row) == start.width]
    if start.header:
        names = (rows[start.row] + [""] * start.width)[: start.width]
        unnamed = [position for position, cell in enumerate(names) if not cell]
    else:
        names = [str(position + 1) for position in range(start.width)]
        unnamed = [] if any(row[-1] for row in data) else [start.width - 1]
    notes = list(_notes(rows, start, separator, unit))
    header = Header(
        name=name,
        names=column_names(names, name),
        head=[*zip(*data, strict=True)] or [()] * start.width,
        types=["varchar"] * start.width,
        notes=notes + [guess_note(name)] * (encoding == "cp1252"),
        headerless=not start.header,
        separator=separator,
        unnamed=unnamed,
    )

    above = text[: head[start.data - 1][1]] if start.data else ""
    below = text[len(above) : head[-1][1]]
    begin = sum(map(len, lines[: len(re.findall(".+\n?|\n", above))]))
    end = end_of_data(file, begin, separator, start.width)
    size = header.rows_in_piece() * max(2, len(below) // max(1, len(head) - start.data))
    # A sheet has been in memory whole, and its rows are counted from its top.
    edges = cuts(file, begin, end, end if unit == "row" else size, separator)
    return header, [
        Body(
            name=name,
            stamp=file.stamp,
            text=file,
            begin=first,
            end=last,
            separator=separator,
            width=start.width,
            keep_empty=like is not None,  # new rows are scored even if they are empty
            is_loose=separator == " " or '  "' in below,
            first_row=1 + start.data if unit == "row" else None,
        )
        for first, last in pairwise(edges)
        if first < last
    ]


def _first_lines(file: TextFile) -> list[bytes]:
    """Return enough whole lines for `_head`, with their line ends."""
    size = 2 * _HEAD_CHARACTERS
    while True:
        lines = file.read(0, size).splitlines(keepends=True)
        if size >= file.size:
            return lines
        if len(lines) > 30 or size > 12 * MAX_ROW_BYTES:
            return lines[:-1] or lines
        size *= 4


def _notes(rows: list[Row], start: Start, separator: str, unit: str) -> Iterator[str]:
    if separator in _UNUSUAL_SEPARATORS:
        yield f"Cells are separated by {_UNUSUAL_SEPARATORS[separator]}."
    if titles := [row for row in rows[: start.row] if any(row)]:
        shown = quoted(" ".join(titles[0]).strip())
        yield f"Skipped {counted(len(titles), unit)} above the table, starting {shown}."
    if start.units:
        yield "Skipped the row of units below the header."
    if not start.header:
        yield f"There is no header, so the columns are named 1 to {start.width}."


def _head(text: str, separator: str) -> Iterator[tuple[Row, int]]:
    """Yield the first rows, each with the offset at which it ends."""
    end = 0

    def lines() -> Iterable[str]:
        nonlocal end
        for match in re.finditer(".+\n?|\n", text):
            end = match.end()
            yield match[0]

    reader = csv_reader(lines(), separator)
    with suppress(csv.Error):  # a runaway quote, which `Body` will name
        for count, row in enumerate(islice(reader, HEAD_ROWS)):
            yield row, end
            if end > _HEAD_CHARACTERS and count >= 10:
                return


def _find_separator(text: str, like: Layout | None) -> str:
    """Take what splits most rows alike. Commas lose ties: they can be decimal."""

    def evenness(separator: str) -> float:
        rows = [row for row, _ in islice(_head(text, separator), 50) if row]
        width, count = usual_width(rows)
        return count / len(rows) if width > 1 else 0

    if like and like.get("separator") == ";":  # one column, perhaps with decimal commas
        rows = [row for row, _ in islice(_head(text, ";"), 50)]
        if rows and len(rows[0]) == 1 and tidy(rows[0][0]) in like["columns"]:
            return ";"
    if evenness(best := max("\t;|,", key=evenness)):
        return best
    words = [word for row, _ in _head(text, " ") for word in row if word]
    return " " if evenness(" ") and 2 * sum(map(is_value, words)) > len(words) else ","
