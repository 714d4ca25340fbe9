"""Find the table among the rows of a file or a sheet: the longest run of records."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from snapline.errors import counted
from snapline.tables.reading.sources.pattern import Pattern, Row, is_comment
from snapline.tables.reading.sources.piece import (
    HEAD_ROWS,
    Header,
    check_width,
    column_names,
)
from snapline.tables.reading.table import Layout
from snapline.tables.reading.values.formats import is_value
from snapline.tables.reading.values.missing import is_missing
from snapline.tables.words import match_names, quoted

_MOST_HEADINGS = 5  # below the header


class Block(NamedTuple):
    header: Header
    pattern: Pattern
    first: int  # the row of the first record
    unit: str  # what the file's rows are called

    def footer(self, rows: list[Row]) -> int:
        """Count the last of these `rows` that are blank or notes, and note those."""
        blanks = [n for n, row in enumerate(rows) if not any(row)]
        is_spaced = 4 * len(blanks) > len(rows) > 12

        def is_note(row: Row, is_apart: bool) -> bool:
            return not any(row) or self.pattern.is_note(row, is_apart)

        end = len(rows)
        for blank in reversed([] if is_spaced else blanks):
            if not all(is_note(row, True) for row in rows[blank:end]):
                break
            end = blank
        while end and is_note(rows[end - 1], False):
            end -= 1
        if self.pattern.width == 1 or not end or not any(map(any, rows[end:])):
            return 0
        self.header.notes += _skipped(rows[end:], self.unit, "below the table")
        return len(rows) - end


def find_block(
    rows: list[Row], name: str, has_header: bool | None, like: Layout | None, unit: str
) -> Block:
    """Find the header and the first record among a file's first `rows`."""
    check_width(max(map(len, rows)), name)
    pattern = Pattern.of(rows)
    first, names = _start(rows, pattern, has_header, like)
    while names and _names_again(names, rows[first + 1 : first + 2], pattern):
        names = rows[first := first + 1]
    width, notes = pattern.width, [*_skipped(rows[:first], unit, "above the table")]
    if names:
        top, first = first + 1, _below_headings(rows, first + 1, pattern)
        notes += _skipped(rows[top:first], unit, "below the header")
        records = [row for row in rows[first:] if len(row) == width]
        if len(names) == width - 1 and _have_row_names(records, like):
            names = ["", *names]
            notes.append("The header is one name short, so column 1 holds row names.")
        # A separator at the ends of rows adds no column.
        if any(any(row[min(width, len(names)) :]) for row in [names, *records]):
            width = len(names)
    else:
        notes.append(f"There is no header, so the columns are named 1 to {width}.")
    records = [row for row in rows[first:] if len(row) == width][:HEAD_ROWS]
    head: list[Sequence[str]] = [*zip(*records, strict=True)] or [()] * width
    positions = [*map(str, range(1, width + 1))]
    cells = (names + [""] * width)[:width] if names else positions
    header = Header(
        name, column_names(cells, name), head, ["varchar"] * width, notes, not names
    )
    header.unnamed = [i for i, cell in enumerate(cells) if not cell]
    header.unnamed += [width - 1] * (not names and not any(head[-1]))
    return Block(header, pattern, first, unit)


def _names_again(names: Row, below: list[Row], pattern: Pattern) -> bool:
    """Whether the header goes on in the row below, as merged cells make it do."""
    pairs = [*zip(names, *below, strict=False)] if below else []
    typed = (pairs[i] for i in pattern.typed if i < len(pairs))
    return any(a == b and not (is_value(a) or is_missing(a)) for a, b in typed)


def _skipped(rows: list[Row], unit: str, place: str) -> Iterator[str]:
    if filled := [row for row in rows if any(row)]:
        shown = quoted(" ".join(filter(None, filled[0])))
        yield f"Skipped {counted(len(filled), unit)} {place}, starting {shown}."


def _start(
    rows: list[Row], pattern: Pattern, has_header: bool | None, like: Layout | None
) -> tuple[int, Row]:
    """Return the row at which the table starts, and its names if it has any."""
    filled = [n for n, row in enumerate(rows) if any(row)]
    by_kind = groupby(filled, lambda n: pattern.is_record(rows[n]))
    runs = [[*run] for is_record, run in by_kind if is_record]
    anchor = max(runs, key=len)[0] if runs else len(rows)
    if like and not like["headerless"] and has_header is not False:
        top = {n: _uncommented(rows[n], pattern) for n in filled if n <= anchor + 5}
        known = {n: len(match_names(like["names"], row)) for n, row in top.items()}
        best = max(known, key=known.__getitem__)
        if known[best] > min(pattern.width / 2, len(like["names"]) / 2, 1):
            return best, top[best]

    heading = _heading_above(rows, anchor, pattern)
    first = heading if heading is not None else (runs or [filled])[0][0]
    if has_header is None and like and like["headerless"]:
        # Scored rows come back with the positions as their header.
        positions = like["names"]
        has_header = len(positions) > 2 and rows[first][: len(positions)] == positions
    if has_header is not False and heading is None:  # as numpy.savetxt writes names
        for n in takewhile(lambda n: is_comment(rows[n]), reversed(range(first))):
            names = _uncommented(rows[n], pattern)
            if len(names) == pattern.width and pattern.is_heading(names):
                return n, names
    if has_header is None:
        has_header = heading is not None or _is_header(rows[first:], pattern)
    if has_header:
        is_numeric = not pattern.levels and pattern.typed[:1] == [0]
        return first, _uncommented(rows[first], pattern) if is_numeric else rows[first]
    # With no header to mark the start, a ragged row may well be data.
    uncommented = (n for n in filled if not is_comment(rows[n]))
    ragged = (n for n in uncommented if pattern.fit(rows[n]) > (1, 0))
    return min(first, next(ragged, first)), []


def _heading_above(rows: list[Row], anchor: int, pattern: Pattern) -> int | None:
    """Return the fullest heading at the top of the nearest stretch that has any."""

    def is_unbroken(n: int) -> bool:
        return any(rows[n]) and len(rows[n]) >= pattern.width - 1

    def is_no_data(n: int) -> bool:
        is_full = pattern.is_record(rows[n]) and all(rows[n][: pattern.used])
        return not is_full or bool(pattern.fit(rows[n])[1])

    def rank(n: int) -> tuple[bool, int]:
        return not any(map(is_value, rows[n])), len({*rows[n]} - {""})

    for _, stretch in groupby(reversed(range(anchor)), is_unbroken):
        top = takewhile(is_no_data, sorted(stretch))
        if headings := [n for n in top if any(rows[n]) and pattern.is_heading(rows[n])]:
            return rows.index(rows[max(headings, key=rank)])  # a repeat starts no table
    return None


def _uncommented(row: Row, pattern: Pattern) -> Row:
    """Names in a comment need not be separated as the records are."""
    first = re.sub(r"^(#+ *+|// |! )(?!of |$)", "", row[0])
    words = first.replace(",", " ").split()
    is_joined = is_comment(row) and len(row) == 1 < len(words) == pattern.width
    return words if is_joined else [first, *row[1:]]


def _is_header(rows: list[Row], pattern: Pattern) -> bool:
    """Whether the first of the records is rather their names."""
    row, *below = rows
    cells = [row[i] for i in pattern.typed if i < len(row) and not is_missing(row[i])]
    if not cells:  # names are told from text data by not coming again
        again = sum(
            any(other[i : i + 1] == [cell] for other in below)
            for i, cell in enumerate(row)
            if cell
        )
        has_missing = any(row[i : i + 1] != [""] for i in pattern.typed)  # such as `NA`
        return not has_missing and (2 * again <= sum(map(bool, row)) or len(row) == 1)
    if 2 * sum(map(is_value, cells)) <= len(cells):
        return True
    # Names can be values too: years, wavelengths, or pandas' 0, 1, 2.
    values = [*filter(is_value, row)]
    if not all(re.fullmatch(r"\d+(\.\d+)?", value) for value in values):
        return False
    steps = {float(b) - float(a) for a, b in pairwise(values)}
    if not all(map(is_value, cells)):
        return all(step > 0 for step in steps)
    if all(re.fullmatch(r"(1[5-9]|20)\d\d", value) for value in values):
        return steps == {1} or (len(values) > 4 and min(steps) > 0)
    return steps == {1} and values[:3] == ["0", "1", "2"]


def _have_row_names(records: list[Row], like: Layout | None) -> bool:
    """R writes no heading over its row names, which are all different."""
    names = [row[0] for row in records]
    if not any(row[-1] for row in records) or len({*names}) < len(names):
        return False
    if names == [str(n + 1) for n in range(len(names))]:
        return True
    are_labels = all(name.isdecimal() for name in names) and len(records[0]) > 2
    are_labels = are_labels or not any(map(is_value, names))
    had_them = like is not None and "column 1" in like["names"]
    return are_labels and (len(names) >= 5 or had_them)


def _below_headings(rows: list[Row], first: int, pattern: Pattern) -> int:
    """Pass over further headings, if records follow them."""
    filled = [n for n in range(first, len(rows)) if any(rows[n])]
    further = [*takewhile(lambda n: pattern.is_further_heading(rows[n]), filled)]
    is_few = sum(not is_comment(rows[n]) for n in further) <= _MOST_HEADINGS
    return further[-1] + 1 if is_few and 0 < len(further) < len(filled) else first
