"""Open CSV and its kin: find the separator and the table, and cut it into pieces."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from pathlib import Path

from snapline.tables.reading.sources.block import Block, find_block
from snapline.tables.reading.sources.cuts import (
    MAX_ROW_BYTES,
    cuts,
    end_of_data,
    next_row,
)
from snapline.tables.reading.sources.lines import Lines, split_rows
from snapline.tables.reading.sources.pattern import Row, is_comment, usual_width
from snapline.tables.reading.sources.piece import HEAD_ROWS, Opened
from snapline.tables.reading.sources.text import TextFile, as_utf8, encoding_notes
from snapline.tables.reading.table import Layout, ReadOptions
from snapline.tables.reading.values.formats import is_value
from snapline.tables.words import tidy

_HEAD_BYTES, _TAIL_BYTES = 200_000, 20_000
_COMMENT = re.compile(rb"#|(//|[!;%]) ")
_UNUSUAL_SEPARATORS = {";": "semicolons", "|": "bars", " ": "spaces"}


class EmptyFile(ValueError):
    """A file holds nothing but white space."""


def open_delimited(
    path: Path, name: str, options: ReadOptions, like: Layout | None
) -> Opened:
    file = TextFile(path, options.encoding)
    lines = _first_lines(file)
    top, encoding = as_utf8(b"".join(lines), name)
    separator = options.separator or find_separator(top, like)
    starts, rows = _rows(top, separator)
    if not any(map(any, rows)):
        is_blank = not tidy(top.decode()) and sum(map(len, lines)) == file.size
        fault = EmptyFile if is_blank else ValueError
        raise fault(f"{name} is empty, or has no table in its first rows.")
    block = find_block(rows, name, options.header, like, "line")
    header, width = block.header, len(block.header.names)
    header.separator = separator
    if marks := _UNUSUAL_SEPARATORS.get(separator):
        header.notes.insert(0, f"Cells are separated by {marks}.")
    header.notes += encoding_notes(name, {encoding})

    below = lines[[*starts, len(lines)][block.first] :]
    begin = sum(map(len, lines)) - sum(map(len, below))
    end = _end(file, begin, separator, block)
    row_bytes = sum(map(len, below)) // max(1, len(rows) - block.first)
    piece_bytes = header.rows_in_piece() * max(2, row_bytes)
    edges = cuts(file, begin, end, piece_bytes, separator)
    return header, [
        Lines(
            name=name,
            stamp=file.stamp,
            text=file,
            begin=first,
            end=last,
            separator=separator,
            width=width,
            keep_empty=like is not None,  # new rows are scored even if they are empty
            is_loose=separator == " " or b'  "' in top,
        )
        for first, last in pairwise(edges)
        if first < last
    ]


def _first_lines(file: TextFile) -> list[bytes]:
    """Return any comments and enough lines below them, with their line ends."""
    size = _HEAD_BYTES
    while True:
        lines = file.read(0, size).splitlines(keepends=True)
        lines = lines if size >= file.size else lines[:-1] or lines
        comments = len([*takewhile(_COMMENT.match, lines)])
        if size >= file.size or len(lines) > comments + 30 or size > 12 * MAX_ROW_BYTES:
            return lines[: comments + 2 * HEAD_ROWS]
        size *= 2


def _end(file: TextFile, begin: int, separator: str, block: Block) -> int:
    """Return where the records end, above any footer."""
    end = end_of_data(file, begin, separator, block.pattern.width)
    first = end - max(_TAIL_BYTES, 20 * block.pattern.width)
    first = next_row(file, begin, first, separator.encode()) if first > begin else begin
    lines = file.read(first, end).splitlines(keepends=True)
    starts, rows = _rows(as_utf8(b"".join(lines), block.header.name)[0], separator)
    count = block.footer(rows)
    return first + sum(map(len, lines[: starts[-count]])) if count else end


def _rows(data: bytes, separator: str) -> tuple[list[int], list[Row]]:
    """Return the line on which each row starts, and its tidy cells."""
    found, quick = split_rows(data, separator), str.strip if data.isascii() else tidy
    return [line for line, _ in found], [[*map(quick, cells)] for _, cells in found]


def find_separator(top: bytes, like: Layout | None = None) -> str:
    """Take what splits most rows alike. Commas lose ties: they can be decimal."""
    first = tidy(top.partition(b"\n")[0].decode()).strip('"')
    if like and like.get("separator") == ";" and first in like["columns"]:
        return ";"  # one column, perhaps with decimal commas
    splits = {mark: [*_filled(top, mark)] for mark in "\t;|," if mark.encode() in top}
    best = max(splits, key=lambda mark: _evenness(splits[mark]), default=",")
    evenness = _evenness(splits.get(best, []))
    if not evenness or best == "\t":
        rows = [*_filled(top, " ")]
        spaced = _evenness(rows)
        rival = _values(splits[best]) if evenness > 0.8 * spaced > 0 else 0
        is_better = spaced and spaced >= evenness and _values(rows) > rival
        if is_better and _are_cells(rows, b'"' in top):
            return " "
    return best if evenness else ","


def _are_cells(rows: list[Row], has_quotes: bool) -> bool:
    """Whether rows that were split at spaces are cells, and not the words of a text."""
    if 2 * _values(rows) >= sum(map(len, rows[-20:])):
        return True
    header, *records = rows
    is_named = len(header) >= max(2, len(rows[-1]) - 1)  # R leaves out one name
    is_even = _evenness(records) == 1
    has_values = 2 * _values(records) >= len(records[-20:])
    return is_named and is_even and (has_values or has_quotes)


def _filled(top: bytes, separator: str) -> Iterator[Row]:
    return (row for _, row in split_rows(top, separator) if row and not is_comment(row))


def _evenness(rows: list[Row]) -> float:
    width, count = usual_width(rows)
    return count / len(rows) if width > 1 else 0


def _values(rows: list[Row]) -> int:
    return sum(is_value(cell.strip()) for row in rows[-20:] for cell in row)
