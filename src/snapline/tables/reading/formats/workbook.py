"""Open one sheet of a workbook, as the CSV text that holds the same cells."""

import csv
import io
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from snapline.tables.reading.delimited.opening import open_delimited
from snapline.tables.reading.delimited.text_files import TextFile
from snapline.tables.reading.formats.cells import Header, Piece
from snapline.tables.reading.table import Layout, ReadOptions
from snapline.tables.reading.workspace import Workspace, new_workspace
from snapline.tables.words import match_names, quoted

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TABLE_ROWS = 20  # a shorter sheet may be a cover or notes
_EARLY = re.compile(r"(189|19[0-2])\d-\d\d-\d\d ")
_LATER = re.compile(r"(19[3-9]|2\d\d)\d-\d\d-\d\d ")


def open_workbook(
    path: Path, name: str, options: ReadOptions, like: Layout | None
) -> tuple[Header, list[Piece]]:
    text, timed, notes = read_sheet(path, name, options, like)
    options = replace(options, separator=",")
    file = TextFile.of([text.encode()])
    header, pieces = open_delimited(file, name, options, like, unit="row")
    header.notes += [
        f"In {quoted(header.names[position])}, times are read as days, so 6:00 is 0.25."
        for position in timed
        if position < len(header.names)
    ]
    header.notes += notes
    return header, pieces


def read_sheet(
    path: Path, name: str, options: ReadOptions, like: Layout | None = None
) -> tuple[str, list[int], list[str]]:
    """Return the CSV text, the positions of columns of times, and notes."""
    import fastexcel

    try:
        book = fastexcel.read_excel(path.read_bytes())
        sheet = _choose_sheet(book, name, options.sheet, like)
        with new_workspace(f"{name} cannot be read") as workspace:
            rows = _rows(sheet, _load(book, sheet.name, "float"), workspace)
            timed = _times_to_days(rows, book, sheet.name, workspace, like)
    except fastexcel.FastExcelError as error:
        raise ValueError(
            f"{name} is damaged, protected by a password or not a workbook: "
            f"{str(error).splitlines()[0]}"
        ) from None
    count = len(book.sheet_names)
    note = f"Read sheet {quoted(sheet.name)}, one of {count}; --sheet chooses another."
    return _as_csv(rows), timed, [note] * (count > 1 and options.sheet is None)


def _load(book: Any, name: str, dtype: str) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _choose_sheet(book: Any, file: str, wanted: str | None, like: Layout | None) -> Any:
    if not (names := book.sheet_names):
        raise ValueError(f"{file} is damaged, or has no sheets.")
    if wanted is not None:
        if not (found := match_names([str(wanted)], names)):
            raise ValueError(
                f"{file} has no sheet {quoted(str(wanted))}. Its sheets are "
                f"{', '.join(map(quoted, names))}."
            )
        return _load(book, names[found[str(wanted)]], "string")
    short = []
    for name in names:
        sheet = _load(book, name, "string")
        if sheet.visible == "visible":
            if sheet.width >= len(like["columns"]) if like else _holds_table(sheet):
                return sheet
            short.append(sheet)
    return max(short, key=lambda sheet: sheet.width * sheet.height, default=sheet)


def _holds_table(sheet: Any) -> bool:
    return sheet.width > 1 and sheet.height >= _TABLE_ROWS


def _rows(texts: Any, numbers: Any, workspace: Workspace) -> list[Any]:
    """Take the digits from `numbers` where fastexcel's text has only nine decimals."""
    if not texts.width:
        return []
    columns = [f"#{position + 1}" for position in range(2 * texts.width)]
    cells = ", ".join(
        f"if(try_cast({text} AS DOUBLE) <> {number}, {number}::VARCHAR, {text})"
        for text, number in zip(columns, columns[texts.width :], strict=False)
    )
    tables = workspace.register(texts), workspace.register(numbers)
    return workspace.rows(
        f"SELECT {cells} FROM {tables[0]} POSITIONAL JOIN {tables[1]}"
    )


def _times_to_days(
    rows: list[Any], book: Any, name: str, workspace: Workspace, like: Layout | None
) -> list[int]:
    """Rewrite the columns of times and durations, and return their positions.

    fastexcel spells those as dates, counted from the start of the calendar. They stay
    so in a column that the model learnt as dates.
    """
    learnt = like["columns"] if like else {}
    dated = [column for column, how in learnt.items() if how["kind"] == "date"]
    early = {}
    for position, cells in enumerate(zip(*rows, strict=True)):
        found = [r for r, cell in enumerate(cells) if cell and _EARLY.match(cell)]
        if not found or any(cell and _LATER.match(cell) for cell in cells):
            continue
        if not match_names(dated, [cell for cell in cells[: found[0]] if cell]):
            early[position] = found
    if not early:
        return []
    lengths = workspace.register(_load(book, name, "duration"))
    timed = []
    for position, found in early.items():
        query = f"SELECT epoch(#{position + 1}) / 86400 FROM {lengths}"
        days = [length for (length,) in workspace.rows(query)]
        found = [row for row in found if days[row] is not None]  # the others are text
        if found and (
            min(days[row] for row in found) < 1
            or _cell_type(book, name, found[0], position) == "duration"
        ):
            timed.append(position)
            for row in found:
                rows[row] = [*rows[row]]
                rows[row][position] = days[row]
    return timed


def _cell_type(book: Any, name: str, row: int, column: int) -> str:
    sheet = book.load_sheet(name, header_row=None, skip_rows=row, n_rows=1)
    return sheet.selected_columns[column].dtype


def _as_csv(rows: list[Any]) -> str:
    file = io.StringIO(newline="")
    csv.writer(file, lineterminator="\r\n").writerows(rows)
    return file.getvalue().replace("\r\n", "\n").replace("\r", "\n")
