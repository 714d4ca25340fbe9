"""Labels that come alone: a line or a cell for each row, perhaps under a heading."""

import csv
import re
from functools import partial
from itertools import compress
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
from snapline.tables.reading.values.numbers import is_infinite, is_number
from snapline.tables.reading.values.scan import Scanned
from snapline.tables.reading.values.shortcuts import Shortcut
from snapline.tables.reading.values.spelling import ColumnReader, decide_rules
from snapline.tables.reading.values.survey import Survey
from snapline.tables.words import counted

_TABLE_SUFFIXES = (".csv", ".tsv", *workbook.SUFFIXES)
SUFFIXES = ("", ".txt", ".labels", *_TABLE_SUFFIXES)


def label_lines(
    path: Path, target: str | None, reading: ReadOptions, n_rows: int
) -> tuple[list[str] | None, list[str]]:
    """Read a label from each line, unless the file has several columns."""
    with explaining(f"Cannot read `{path}`"):
        if path.suffix.lower() in workbook.SUFFIXES:
            text, _, notes = workbook.read_sheet(path, path.name, reading)
        else:
            text, notes = read_text(path, reading.encoding)
    if not text.strip():
        raise ValueError(f"{path.name} is empty, and should hold the labels.")
    lines = text.removeprefix("\ufeff").removesuffix("\n").split("\n")
    is_table = path.suffix.lower() in _TABLE_SUFFIXES
    headings = LABEL, "labels", target and target.lower()
    above = max(text.rstrip().count("\n") - n_rows, 0)  # a title, if a heading follows
    if above and lines[above].strip(' "').lower() in headings:
        skipped = f"Skipped {counted(above, 'line')} above the heading of {path.name}."
        lines, notes, above = lines[above:], [*notes, skipped], 0
    if is_table and not target and re.fullmatch(r"[,;\t][^,;\t]+", lines[0]):
        rows = csv.reader(lines[1:], delimiter=lines[0][0])  # pandas's index is first
        return ["".join(row[1:]).strip() for row in rows if row], notes
    if (is_table or target) and any(
        len(next(csv.reader([line], delimiter=mark), [])) > 1
        for line in (lines[0], lines[above])
        for mark in {*",;\t"} - {reading.decimal}
    ):
        return None, []
    if is_table:
        lines = [",".join(row) for row in csv.reader(f"{line}\n" for line in lines)]
    lines = [line.strip() for line in lines]
    while len(lines) > n_rows and not lines[-1]:
        lines.pop()
    while len(lines) > n_rows and not lines[0]:
        lines.pop(0)
    written = [*filter(None, lines)]
    if len(lines) > len(written) == n_rows + 1 and not _starts_with_name(written[1:]):
        lines = written  # a heading and every row's label: blank lines only space them
    first, has_heading = lines[0], reading.header
    if has_heading is None and is_table and first == "0" and len(lines) == n_rows + 1:
        has_heading = True  # pandas's name for a column that has none
        notes = [*notes, f"The first line of {path.name}, `0`, is taken as a heading."]
    if has_heading is None:
        has_heading = _starts_with_name(lines) and (
            len(lines) == n_rows + 1 or first.lower() in headings
        )
    return lines[has_heading:], notes


def _starts_with_name(lines: list[str]) -> bool:
    """Only a name that is no other row's label, nor a number, can be a heading."""
    return bool(lines[0]) and lines[0] not in lines[1:] and not numbers_in(lines[:1])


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
