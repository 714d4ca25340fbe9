"""Find where the table starts in a file's first rows, and whether it has a header."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from snapline.tables.reading.table import Layout
from snapline.tables.reading.values.dates import is_date
from snapline.tables.reading.values.gaps import is_missing
from snapline.tables.reading.values.numbers import is_numeral
from snapline.tables.words import match_names

Row = list[str]
_TITLE_ROWS = 30
_UNIT = re.compile(r"[-%$€£]|\(\D.*\)|\[\D.*\]")


@dataclass(frozen=True)
class Start:
    row: int  # the header, or without one the first row of data
    header: bool
    width: int
    units: bool = False  # a row of them follows the header

    @property
    def data(self) -> int:
        return self.row + self.header + self.units


def is_value(cell: str) -> bool:
    """Times of day do not count: they name the columns of meter readings."""
    return is_numeral(cell) or is_date(cell)


def usual_width(rows: list[Row]) -> tuple[int, int]:
    """Return the commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1 or any(row))
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def find_start(rows: list[Row], header: bool | None, like: Layout | None) -> Start:
    """Look past titles in tidy `rows`, of which at least one is not empty."""
    width, _ = usual_width(rows)
    filled = [number for number, row in enumerate(rows) if any(row)]
    top = filled[:_TITLE_ROWS]
    if like and not like["headerless"] and header is not False:
        known = [len(match_names(like["names"], rows[number])) for number in top]
        if 2 * max(known) > min(width, len(like["names"])) or max(known) > 1:
            return _start_at(top[known.index(max(known))], rows, width, like)

    body = [rows[number] for number in filled if len(rows[number]) == width]
    sample = body[len(body) // 2 :][:20]
    typed = [c for c in range(width) if _holds_values([row[c] for row in sample])]
    used = sum(any(row[column] for row in body) for column in range(width))
    first = next((n for n in top if not _is_title(rows, n, used, typed)), top[0])
    if header is None and like and like["headerless"]:
        # Scored rows come back with the positions as their header.
        header = (
            rows[first][: len(like["names"])] == like["names"]
            and len(like["names"]) > 2
        )
    if header is None:
        header = _is_header(rows[first], rows[first + 1 :], typed)
    if header:
        return _start_at(first, rows, width, like)
    # With no header to mark the start, a thin row may well be data.
    first = next(n for n in top if n == first or _may_be_data(rows[n], width, typed))
    return Start(first, False, width)


def _may_be_data(row: Row, width: int, typed: list[int]) -> bool:
    if sum(map(bool, row)) > 2:
        return True
    return len(row) == width and not _words(row, typed)


def _is_units_row(row: Row, below: list[Row]) -> bool:
    """Whether a row holds only units, such as `(kg)` and `%`, over rows of numbers."""
    units = [column for column, cell in enumerate(row) if _UNIT.fullmatch(cell)]
    below = [other for other in below[:20] if len(other) == len(row)]
    return all(c in units or is_missing(cell) for c, cell in enumerate(row)) and any(
        _holds_values([other[column] for other in below]) for column in units
    )


def _start_at(number: int, rows: list[Row], width: int, like: Layout | None) -> Start:
    """Take the header's width, unless it differs by a separator at the ends of rows."""
    header = rows[number]
    shared = min(width, len(header))
    spare = any(any(row[shared:]) for row in rows[number:])
    first, *below = rows[number + 1 :] or [[]]
    to_score = like and all(map(is_missing, first))
    units = not to_score and _is_units_row(first, below)
    return Start(number, True, len(header) if spare else width, units)


def _holds_values(cells: list[str]) -> bool:
    cells = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(is_value, cells)) > len(cells)


def _is_title(rows: list[Row], number: int, used: int, typed: list[int]) -> bool:
    row, below = rows[number], rows[number + 1 :]
    count = sum(map(bool, row))
    if 2 * count <= used and (row[0] or used > 2):
        return True
    # In a narrow table, `Exported,2024-01-31` is known by the header below it.
    if count <= 2 and (count < used or _ends_block(below)):
        return any(
            sum(map(bool, other)) >= used
            and len(_words(other, typed)) == len(typed) > 0
            for other in below[:5]
        )
    return False


def _ends_block(below: list[Row]) -> bool:
    return not all(map(any, below[:4]))


def _words(row: Row, typed: list[int]) -> list[str]:
    cells = (row[column] for column in typed if column < len(row))
    return [cell for cell in cells if not is_missing(cell) and not is_value(cell)]


def _is_header(row: Row, below: list[Row], typed: list[int]) -> bool:
    words = _words(row, typed)
    values = [row[c] for c in typed if c < len(row) and is_value(row[c])]
    if not words and not values:  # names are told from text data by not coming again
        again = sum(
            any(other[column : column + 1] == [cell] for other in below)
            for column, cell in enumerate(row)
            if cell
        )
        gaps = any(row[column : column + 1] != [""] for column in typed)  # such as `NA`
        return not gaps and (2 * again <= sum(map(bool, row)) or len(row) == 1)
    if len(words) >= len(values):
        return True
    # Names can be numbers too: years, wavelengths, or pandas' 0, 1, 2.
    if not all(re.fullmatch(r"\d+(\.\d+)?", value) for value in values):
        return False
    steps = {float(b) - float(a) for a, b in pairwise(values)}
    if words:
        return all(step > 0 for step in steps)
    counting = values[:3] == ["0", "1", "2"]
    return steps == {1} and (counting or 1900 <= float(values[0]) <= 2100)
