"""Open one sheet of a workbook."""

import io
from bisect import bisect_right
from functools import partial
from pathlib import Path
from typing import Any

from snapline.tables.reading.sources.block import find_block
from snapline.tables.reading.sources.grid import Cell, as_cell, in_pieces, spelling
from snapline.tables.reading.sources.piece import HEAD_ROWS, Opened, check_width
from snapline.tables.reading.sources.xlsx import Loaders, Merge, Sheet, xlsx_sheets
from snapline.tables.reading.table import Layout, ReadOptions
from snapline.tables.words import match_names, printable, quoted, tidy

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TABLE_ROWS = 20  # a shorter sheet may be a cover or notes

Rows = dict[int, list[Cell]]  # by their numbers, without the empty ones


def open_workbook(
    path: Path, name: str, options: ReadOptions, like: Layout | None
) -> Opened:
    rows, notes = read_sheet(path, name, options.sheet, like)
    if not rows:
        raise ValueError(f"{name} is empty, or has no table in its first rows.")
    # One empty row stands for any number of them.
    numbers = sorted({*rows, *(number + 1 for number in rows)})[:-1]
    blank = [""] * len(rows[numbers[0]])

    def texts(some: list[int]) -> list[list[str]]:
        return [[tidy(spelling(c)) for c in rows.get(n, blank)] for n in some]

    block = find_block(
        texts(numbers[: 2 * HEAD_ROWS]), name, options.header, like, "row"
    )
    header, numbers = block.header, numbers[block.first :]
    numbers = numbers[: len(numbers) - block.footer(texts(numbers[-HEAD_ROWS:]))]
    if like and numbers:  # new rows are scored even if they are empty
        numbers = [*range(numbers[0], numbers[-1] + 1)]
    else:
        numbers = [number for number in numbers if number in rows]
    header.notes, header.separator = header.notes + notes, ","
    columns = [*zip(*(rows.get(number, blank) for number in numbers), strict=True)]
    return header, in_pieces(header, columns, numbers)


def read_sheet(
    path: Path, name: str, wanted: str | None, like: Layout | None = None
) -> tuple[Rows, list[str]]:
    """Return the rows of the sheet that holds the table, and a note on the choice."""
    file = io.BytesIO(path.read_bytes())
    is_xlsx = b"xl/workbook.xml" in file.getvalue()
    sheets: Loaders = _explained(name, xlsx_sheets if is_xlsx else _other_sheets, file)
    if not sheets:
        raise ValueError(f"{name} is damaged, or has no sheets.")
    titles = [title for title, (is_visible, _) in sheets.items() if is_visible]
    if wanted is not None:
        if not (found := match_names([str(wanted)], [*sheets])):
            raise ValueError(
                f"{name} has no sheet {quoted(str(wanted))}. Its sheets are "
                f"{', '.join(map(quoted, sheets))}."
            )
        titles = [[*sheets][found[str(wanted)]]]
    short = []
    for title in titles or sheets:
        rows = _rows(_explained(name, sheets[title][1]), name)
        width = len(next(iter(rows.values()), []))
        is_table = width > 1 and len(rows) >= _TABLE_ROWS
        if width >= len(like["columns"]) if like else is_table:
            break
        short.append((width * len(rows), title, rows))
    else:
        _, title, rows = max(short, key=lambda each: each[0])
    note = f"Read sheet {quoted(title)}, one of {len(sheets)}; --sheet chooses another."
    return rows, [note] * (len(sheets) > 1 and wanted is None)


def _explained(name: str, load: Any, *arguments: Any) -> Any:
    try:
        return load(*arguments)
    except Exception as error:  # the archive, the XML and each value raise their own
        reason = printable(str(error).partition("\n")[0])
        raise ValueError(
            f"{name} is damaged, protected by a password or not a workbook: {reason}"
        ) from None


def _rows(sheet: Sheet, name: str) -> Rows:
    """Keep the rows and columns that hold anything, with merged cells in each row."""
    filled = {}
    for number, cells in sorted(sheet.rows.items()):
        if kept := {i: c for i, c in cells.items() if type(c) is not str or c.strip()}:
            filled[number] = kept
    numbers = [*filled]
    for top, bottom, left in sheet.merges:
        if left in filled.get(top, ()):
            below = slice(bisect_right(numbers, top), bisect_right(numbers, bottom))
            for number in numbers[below]:
                filled[number][left] = filled[top][left]
    used = sorted(set().union(*filled.values()))
    if used and used[-1] - used[0] < 2 * len(used):  # columns may be named by position
        used = [*range(used[0], used[-1] + 1)]
    check_width(len(used), name)
    return {n + 1: [cells.get(i, "") for i in used] for n, cells in filled.items()}


def _other_sheets(file: io.BytesIO) -> Loaders:
    """Open an .xls, .xlsb or .ods file."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(file)
    return {
        each.name: (
            each.visible == SheetVisibleEnum.Visible,
            partial(_other_sheet, book, each.name),
        )
        for each in book.sheets_metadata
    }


def _other_sheet(book: Any, title: str) -> Sheet:
    sheet = book.get_sheet_by_name(title, load_merged_cells=True)
    rows = sheet.to_python(skip_empty_area=False)
    merges = sheet.merged_cell_ranges or []
    return Sheet(
        {number: dict(enumerate(map(as_cell, row))) for number, row in enumerate(rows)},
        [Merge(top, bottom, left) for (top, left), (bottom, _) in merges],
    )
