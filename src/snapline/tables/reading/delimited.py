"""Find the table in the text of a CSV file: its separator, its header and its rows."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from snapline.tables.reading.body import MAX_ROW_BYTES, Body
from snapline.tables.reading.cells import (
    HEAD_ROWS,
    Cells,
    Workspace,
    check_width,
    column_names,
)
from snapline.tables.reading.header import Row, Start, find_start, is_value, usual_width
from snapline.tables.reading.table import Layout, ReadOptions
from snapline.tables.reading.words import counted, quoted, tidy

_HEAD_CHARACTERS = 200_000
_UNUSUAL_SEPARATORS = {";": "semicolons", "|": "bars", " ": "spaces"}


def open_delimited(
    text: str,
    name: str,
    workspace: Workspace,
    options: ReadOptions,
    like: Layout | None,
    unit: str = "line",
) -> Cells:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    separator = options.separator or _find_separator(text, like)
    head = list(_head(text, separator))
    rows = [[tidy(cell) for cell in row] for row, _ in head]
    if not any(map(any, rows)):
        raise ValueError(f"{name} is empty, or has no table in its first rows.")
    check_width(max(map(len, rows)), name)
    start = find_start(rows, options.header, like)

    begin = head[start.data - 1][1] if start.data else 0
    end = _end_of_data(text, separator)
    empty_row = re.compile(f'\\n[{separator} \\xa0"]+\\n').search(
        text, max(begin - 1, 0)
    )
    body = Body(
        name=name,
        path=_copy(text, begin, end, workspace.new_file()),
        separator=separator,
        width=start.width,
        unit=unit,
        first=1 + (text.count("\n", 0, begin) if unit == "line" else start.data),
        keep_empty=like is not None,  # new rows are scored even if they are empty
        has_empty=bool(empty_row) or start.width == 1,
    )
    if separator == " " or '  "' in text[begin : head[-1][1]]:  # beyond DuckDB
        body.repair()

    data = [row for row in rows[start.data :] if len(row) == start.width]
    if start.header:
        header = (rows[start.row] + [""] * start.width)[: start.width]
        unnamed = [position for position, cell in enumerate(header) if not cell]
    else:
        header = [str(position + 1) for position in range(start.width)]
        unnamed = [] if any(row[-1] for row in data) else [start.width - 1]
    notes = list(_notes(rows, start, separator, unit))
    if empty_row and separator in empty_row[0] and not like:
        notes.append("Skipped rows in which every cell is empty.")
    return Cells(
        name=name,
        workspace=workspace,
        query=body.query(),
        names=column_names(header, name),
        where=body.where,
        head=data,
        notes=notes,
        headerless=not start.header,
        separator=separator,
        unnamed=unnamed,
        repair=body.repair,
    )


def _copy(text: str, begin: int, end: int, path: Path) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        for offset in range(begin, end, 2**20):  # in pieces, to spare memory
            file.write(text[offset : min(offset + 2**20, end)])
    return path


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

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # a runaway quote, which `Body.repair` will name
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


def _end_of_data(text: str, separator: str) -> int:
    """Find where the empty rows that spreadsheets leave at the end begin."""
    end = len(text)
    while end > 0:
        start = text.rfind("\n", 0, end - 1) + 1
        if text[start:end].replace('""', "").strip(f"{separator} \xa0\n"):
            break
        end = start
    return end
