"""Open one sheet of a workbook, as the CSV text that holds the same cells."""

import csv
import io
from dataclasses import replace
from pathlib import Path
from typing import Any

from snapline.tables.reading.cells import Header, Piece
from snapline.tables.reading.delimited import open_delimited
from snapline.tables.reading.table import Layout, ReadOptions
from snapline.tables.reading.text_files import TextFile
from snapline.tables.reading.words import match_names, quoted
from snapline.tables.reading.workspace import Workspace, new_workspace

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TABLE_ROWS = 20  # a shorter sheet may be a cover or notes


def open_workbook(
    path: Path, name: str, options: ReadOptions, like: Layout | None
) -> tuple[Header, list[Piece]]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path.read_bytes())
        sheet = _choose_sheet(book, name, options.sheet, like)
        with new_workspace(f"{name} cannot be read") as workspace:
            text = _as_csv(sheet, _load(book, sheet.name, "float"), workspace)
    except fastexcel.FastExcelError as error:
        raise ValueError(
            f"{name} is damaged, protected by a password or not a workbook: "
            f"{str(error).splitlines()[0]}"
        ) from None
    options = replace(options, separator=",")
    file = TextFile.of([text.encode()], "utf_8")
    header, pieces = open_delimited(file, name, options, like, unit="row")
    if len(book.sheet_names) > 1 and options.sheet is None:
        header.notes.append(
            f"Read sheet {quoted(sheet.name)}, one of {len(book.sheet_names)}; "
            "--sheet chooses another."
        )
    return header, pieces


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


def _as_csv(texts: Any, numbers: Any, workspace: Workspace) -> str:
    """Take the digits from `numbers` where fastexcel's text has only nine decimals."""
    if not texts.width:
        return ""
    columns = [f"#{position + 1}" for position in range(2 * texts.width)]
    cells = ", ".join(
        f"if(try_cast({text} AS DOUBLE) <> {number}, {number}::VARCHAR, {text})"
        for text, number in zip(columns, columns[texts.width :], strict=False)
    )
    tables = workspace.register(texts), workspace.register(numbers)
    rows = workspace.rows(
        f"SELECT {cells} FROM {tables[0]} POSITIONAL JOIN {tables[1]}"
    )
    file = io.StringIO(newline="")
    csv.writer(file, lineterminator="\r\n").writerows(rows)
    return file.getvalue().replace("\r\n", "\n").replace("\r", "\n")
