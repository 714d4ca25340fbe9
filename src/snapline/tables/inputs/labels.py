"""Labels that come alone: a line or a cell for each row, perhaps under a heading."""

import csv
import re
from collections import Counter
from functools import partial
from itertools import compress, dropwhile, takewhile
from operator import not_
from pathlib import Path
from typing import Any

import numpy as np

from snapline.files import explaining
from snapline.tables.columns import numbers_in
from snapline.tables.inputs.folders import LABEL
from snapline.tables.reading import Numbers, ReadOptions, join
from snapline.tables.reading.delimited.text_files import read_text
from snapline.tables.reading.formats import workbook
from snapline.tables.reading.levels import ranked
from snapline.tables.reading.table import Kind, numbered
from snapline.tables.reading.values.gaps import is_missing
from snapline.tables.reading.values.numbers import is_infinite, is_number
from snapline.tables.reading.values.scan import Scanned
from snapline.tables.reading.values.shortcuts import Shortcut
from snapline.tables.reading.values.spelling import ColumnReader, decide_rules
from snapline.tables.reading.values.survey import Survey
from snapline.tables.words import counted

_TABLE_SUFFIXES = (".csv", ".tsv", *workbook.SUFFIXES)
SUFFIXES = ("", ".txt", ".labels", *_TABLE_SUFFIXES)
_RECORD = re.compile(r'((?:"[^"]*")*.*)\n')  # a line, which runs on inside quotes
TITLE_LINES = 10
_RARE = 0.02  # the share of labels that occur once, below which a first one is odd


def label_lines(
    path: Path, target: str | None, reading: ReadOptions, n_rows: int
) -> tuple[list[str] | None, list[str]]:
    """Read a label from each line, unless the file has several columns."""
    is_sheet = path.suffix.lower() in workbook.SUFFIXES
    is_table = path.suffix.lower() in _TABLE_SUFFIXES
    with explaining(f"Cannot read `{path}`"):
        if is_sheet:
            text, _, notes = workbook.read_sheet(path, path.name, reading)
        else:
            text, notes = read_text(path, reading.encoding)
    text = text.removeprefix("\ufeff").removesuffix("\n")
    if not text.strip():
        raise ValueError(f"{path.name} is empty, and should hold the labels.")
    lines = _RECORD.findall(f"{text}\n") if is_table else text.split("\n")
    headings = LABEL, "labels", target and target.lower()
    if reading.header is not False and (above := _title(lines, headings, n_rows)):
        skipped = f"Skipped {counted(above, 'line')} above the heading of {path.name}."
        lines, notes = lines[above:], [*notes, skipped]
    if is_table and not target and re.fullmatch(r"[,;\t][^,;\t]+", lines[0]):
        rows = csv.reader(lines[1:], delimiter=lines[0][0])  # pandas's index is first
        return ["".join(row[1:]).strip() for row in rows if row], notes
    marks = {","} if is_sheet else {*",;\t"} - {reading.decimal or ""}
    if (is_table or target) and _has_columns(lines, marks, n_rows):
        return None, []
    return _below_heading(lines, path, headings, reading, n_rows, notes)


def _below_heading(
    lines: list[str],
    path: Path,
    headings: tuple[str | None, ...],
    reading: ReadOptions,
    n_rows: int,
    notes: list[str],
) -> tuple[list[str], list[str]]:
    """Return a single column's labels, unless it is unclear where they start."""
    is_sheet = path.suffix.lower() in workbook.SUFFIXES
    is_table = path.suffix.lower() in _TABLE_SUFFIXES
    ends_in_cell = lines[n_rows:] == ['""']  # as pandas writes a last label's gap
    if is_table:
        lines = [",".join(row) for row in csv.reader(lines)]
    lines = [line.strip() for line in lines]
    may_end_blank = is_sheet or not lines[-1]  # a sheet ends at its last value
    lines = _unspaced(lines, n_rows)
    first, has_heading = lines[0], reading.header
    has_room = len(lines) == n_rows + 1 or ends_in_cell
    if has_heading is None and is_table and first == "0" and has_room:
        has_heading = True  # pandas's name for a column that has none
        notes = [*notes, f"The first line of {path.name}, `0`, is taken as a heading."]
    if has_heading is None:
        signs = _starts_with_name(lines), first.lower() in headings, has_room
        has_heading = sum(signs) >= 2
    labels = lines[has_heading:]
    if has_heading and may_end_blank and not is_sheet and len(labels) == n_rows - 1:
        labels.append("")
    if reading.header is not None or (has_heading and first.lower() in headings):
        return labels, notes
    if len(labels) == n_rows and _stands_out(labels, may_end_blank, reading):
        raise ValueError(
            f"`{labels[0]}` in {path.name} may be a heading, which would shift every "
            "label by a row. If it is, name it with --target, and write NA for a last "
            f"label that is blank. If not, pass --{'no-' * (not has_heading)}header."
        )
    return labels, notes


def _surplus(lines: list[str], n_rows: int) -> int:
    """Count the lines above the last `n_rows` and a heading, blank ends aside."""
    blank = sum(1 for _ in takewhile(lambda line: not line.strip(), reversed(lines)))
    return max(len(lines) - blank - n_rows - 1, 0)


def _has_columns(lines: list[str], marks: set[str], n_rows: int) -> bool:
    """Look at the first line that is written, and at the first below any title."""
    starts = 0, _surplus(lines, n_rows)
    firsts = [next(filter(None, lines[start:]), "") for start in starts]
    return any(
        len(next(csv.reader([line], delimiter=mark))) > 1
        for line in firsts
        for mark in marks
    )


def _title(lines: list[str], headings: tuple[str | None, ...], n_rows: int) -> int:
    """Count the lines above a heading that is known by name, or stands over numbers."""
    above = _surplus(lines, n_rows)
    top = [line.strip(' "') for line in lines[: above + TITLE_LINES]]
    for at in reversed(range(len(top))):
        if top[at].lower() in headings and lines.count(lines[at]) == 1:
            return at
    cells = [line.strip(' "') for line in lines[above:]] if above else [""]
    return above * _is_word_over_numbers(cells)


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
    first, rest = lines[0], lines[1:]
    if not first or first in rest:
        return False
    return not numbers_in([first]) or not any(numbers_in([cell]) for cell in {*rest})


def _is_word_over_numbers(cells: list[str]) -> bool:
    first = cells[0]
    if is_missing(first) or is_number(first) or is_infinite(first):
        return False
    values = [cell for cell in {*cells[1:]} if not is_missing(cell)]
    return bool(values) and all(map(is_number, values))


def _stands_out(labels: list[str], may_end_blank: bool, reading: ReadOptions) -> bool:
    """Whether the first label is more likely a heading, with the last label lost."""
    first = labels[0]
    if is_missing(first) or first.casefold() in map(str.casefold, reading.missing):
        return False
    if _is_word_over_numbers(labels):
        return True
    if not may_end_blank or numbers_in(labels):
        return False
    lone = [label for label, n in Counter(labels).items() if label and n == 1]
    return first in lone and len(lone) <= max(1, _RARE * len(labels))


def label_column(
    name: str, cells: list[str], reading: ReadOptions, notes: list[str]
) -> tuple[dict[str, Any], list[str], int]:
    """Read labels as a table's cells are, except that one word makes them all text."""
    spellings, codes = ranked(cells)
    scanned = Scanned("varchar")
    scanned.spell(codes, spellings)
    scanned.blank(reading)
    written = [*compress(scanned.spellings, present := scanned.present)]
    long = {cell for cell in written if len(cell) > 15 and cell.isdecimal()}
    are_codes = len({*map(float, long)}) < len(long)  # which floats would merge
    is_plain = not (are_codes or reading.decimal == "," or "_" in "".join(written))
    if is_plain and (numbers := numbers_in(written)):  # many times quicker
        values = np.full(len(present), np.nan)
        values[present] = numbers
        column: Any = Numbers(values[codes])
    else:
        survey = Survey.of(scanned, len(cells))
        reader = ColumnReader(name, survey, partial(numbered, "the labels", 0), True)
        is_text = are_codes or not all(
            is_number(cell) or is_infinite(cell) for cell in survey.present
        )
        kind: Kind = "text" if is_text else "number"
        rule = decide_rules([(reader, kind)], reading, None, None)[name]
        column, notes = rule.convert(scanned, len(cells)), notes + reader.notes
    if isinstance(column, Numbers):  # so that --missing -1 finds -1.000e+00
        Scanned("double", Shortcut("number", "@"), column.values).blank(reading)
    return join([{name: column}]), notes, len(cells)
