"""Labels that come alone: a line or a cell for each row, perhaps under a heading.

The reader splits and types them. What a table lacks is known here: the number of rows.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile
from operator import not_
from pathlib import Path

from snapline.files import explaining
from snapline.tables.inputs.folders import LABEL
from snapline.tables.reading import ReadOptions, Table, read_table
from snapline.tables.reading.sources import workbook
from snapline.tables.reading.sources.delimited import find_separator
from snapline.tables.reading.sources.grid import Cell, open_columns, spelling
from snapline.tables.reading.sources.lines import split_rows
from snapline.tables.reading.sources.opening import Source
from snapline.tables.reading.sources.pattern import usual_width
from snapline.tables.reading.sources.text import read_text
from snapline.tables.reading.values.formats import MARKS, is_value, readings_of
from snapline.tables.reading.values.missing import is_missing
from snapline.tables.words import counted, quoted, tidy

_TABLE_SUFFIXES = (".csv", ".tsv", *workbook.SUFFIXES)
SUFFIXES = ("", ".txt", ".labels", *_TABLE_SUFFIXES)
TITLE_LINES = 10
_RARE = 0.02  # the share of labels that occur once, below which a first one is odd


def label_table(name: str, cells: Sequence[Cell], reading: ReadOptions) -> Table:
    """Read labels as a table's cells are, except that one word makes them all text."""
    missing = {word.casefold() for word in reading.missing}
    words = (tidy(cell) for cell in {*cells} if isinstance(cell, str))
    is_text = any(_is_word(word) and word.casefold() not in missing for word in words)
    source = Source.of(*open_columns("the labels", {name: cells}))
    return read_table(source, reading, text=[name] * is_text, amounts=[name])


def label_cells(
    path: Path, target: str | None, reading: ReadOptions, n_rows: int
) -> tuple[list[str] | None, list[str]]:
    """Return a file's labels and notes on them, unless it has several columns."""
    with explaining(f"Cannot read `{path}`"):
        lines, notes = _column(path, target, reading)
    if lines is None:
        return None, []
    if not any(lines):
        raise ValueError(f"{path.name} is empty, and should hold the labels.")
    headings = {LABEL, "labels", (target or LABEL).lower()}
    if reading.header is not False and (above := _title(lines, headings, n_rows)):
        notes.append(
            f"Skipped {counted(above, 'line')} above the heading of {path.name}."
        )
        lines = lines[above:]
    # A sheet ends at its last value.
    is_sheet = path.suffix.lower() in workbook.SUFFIXES
    may_end_blank = is_sheet or not lines[-1]
    has_room = len(lines) == n_rows + 1
    lines = _unspaced(lines, n_rows)
    first, has_heading = lines[0], reading.header
    if has_heading is None:
        is_pandas = first == "0" and path.suffix.lower() in _TABLE_SUFFIXES
        if has_heading := is_pandas and (has_room or len(lines) == n_rows + 1):
            notes.append(f"The first line of {path.name}, `0`, is taken as a heading.")
        signs = (
            _starts_with_name(lines),
            first.lower() in headings,
            len(lines) == n_rows + 1,
        )
        has_heading = has_heading or sum(signs) >= 2
    labels = lines[has_heading:]
    if has_heading and may_end_blank and not is_sheet and len(labels) == n_rows - 1:
        labels.append("")
    is_sure = reading.header is not None or (has_heading and first.lower() in headings)
    is_doubtful = not is_sure and len(labels) == n_rows
    if is_doubtful and _stands_out(labels, may_end_blank, reading):
        raise ValueError(
            f"{quoted(labels[0])} in {path.name} may be a heading, which would shift "
            "every label by a row. If it is, name it with --target, and write NA for a "
            "last label that is blank. If not, pass "
            f"--{'no-' * (not has_heading)}header."
        )
    return labels, notes


def _column(
    path: Path, target: str | None, reading: ReadOptions
) -> tuple[list[str] | None, list[str]]:
    """Return the cells of a file of one column, beside which pandas's index may be."""
    if path.suffix.lower() in workbook.SUFFIXES:
        cells, notes = workbook.read_sheet(path, path.name, reading.sheet)
        numbers = range(min(cells, default=0), max(cells, default=0) + 1)
        rows = [[*map(spelling, cells.get(number, []))] for number in numbers]
    else:
        text, notes = read_text(path, reading.encoding)
        data = text.encode()
        mark = reading.separator or find_separator(data[:100_000].rpartition(b"\n")[0])
        mark = ";" if mark in (" ", reading.decimal) else mark
        rows = [cells for _, cells in split_rows(data, mark)]
        has_columns = target and usual_width(rows)[0] > 1
        if path.suffix.lower() not in _TABLE_SUFFIXES and not has_columns:
            return [*map(tidy, text.removesuffix("\n").split("\n"))], notes
        if len(rows) > 1 and rows[-1] == [""] and rows[0] not in rows[1:]:
            rows[-1] = ["NA"]  # as pandas writes a last label that is missing
    if len(rows) > 1 and len(rows[0]) == 2 and not rows[0][0] and not target:
        return [LABEL, *(tidy(row[-1]) for row in rows[1:] if row)], notes
    if usual_width(rows)[0] > 1:
        return None, []
    return [tidy(",".join(row)) for row in rows], notes


def _is_word(cell: str) -> bool:
    forms = readings_of(cell)
    is_number = any(mark in forms and not forms[mark].rival for mark in MARKS)
    return not (is_number or is_missing(cell) or cell.lower().lstrip("+-") == "inf")


def _title(lines: list[str], headings: set[str], n_rows: int) -> int:
    """Count the lines above a heading that is known by name, or stands over numbers."""
    written = len([*dropwhile(not_, reversed(lines))])
    above = max(written - n_rows - 1, 0)
    for at in reversed(range(min(above + TITLE_LINES, len(lines)))):
        if lines[at].lower() in headings and lines.count(lines[at]) == 1:
            return at
    return above if above and _is_word_over_numbers(lines[above:]) else 0


def _unspaced(lines: list[str], n_rows: int) -> list[str]:
    """Drop the blank lines that cannot be labels."""
    if len(lines) >= 2 * n_rows - 1 > n_rows + 1 and not any(lines[1::2]):
        halved = lines[::2]  # double spacing
        lines = halved if all(halved) else lines
    while len(lines) > n_rows and not lines[-1]:
        lines.pop()
    spare = max(len(lines) - n_rows, 0)
    lines = [*dropwhile(not_, lines[:spare]), *lines[spare:]]
    written = [*filter(None, lines)]
    if not len(lines) > len(written) == n_rows + 1:
        return lines
    # A heading and every row's label, unless a title or a footnote makes up the count.
    has_extra = _starts_with_name(written[1:]) or _starts_with_name(written[::-1])
    return lines if has_extra and not all(lines[-n_rows:]) else written


def _starts_with_name(lines: list[str]) -> bool:
    """A name is no other row's label, and is a number only above words."""
    first, rest = lines[0], {*lines[1:]}
    is_among_values = is_value(first) and any(map(is_value, rest))
    return bool(first) and first not in rest and not is_among_values


def _is_word_over_numbers(cells: list[str]) -> bool:
    values = [cell for cell in {*cells[1:]} if not is_missing(cell)]
    return _is_word(cells[0]) and bool(values) and not any(map(_is_word, values))


def _stands_out(labels: list[str], may_end_blank: bool, reading: ReadOptions) -> bool:
    """Whether the first label is more likely a heading, with the last label lost."""
    first = labels[0]
    if not _is_word(first) or first.casefold() in map(str.casefold, reading.missing):
        return False
    lone = [label for label, n in Counter(labels).items() if label and n == 1]
    is_odd = first in lone and len(lone) <= max(1, _RARE * len(labels))
    return (may_end_blank and is_odd) or _is_word_over_numbers(labels)
