"""Tell a table's records from the titles, headings and notes around them.

Records share a width, and have numbers, dates or repeated words in the same columns.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from snapline.tables.reading.values.formats import is_value
from snapline.tables.reading.values.missing import is_missing

Row = list[str]  # of tidy cells

_COMPARED = 30  # columns
_UNIT = re.compile(r"[%$€£]|\(\D.*\)|\[\D.*\]")
_RULED = re.compile(r"[-=+:]*(---|===)[-=+:]*")
_NOTE = re.compile(r"\w:( |$)|^[*(©]|^[\W_]{3,}$")
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|all|mean|average)\W*")
# But `#ff0000` may begin a record, and `#`, `# of rooms` or `% change` a header.
_COMMENT = re.compile(r"##|#\s(?!of )|(//|[!;])\s")
_COMMENT_ALONE = re.compile(r"#(.*[ =:]|#|$)|(//|[!;%])\s")


def is_comment(row: Row) -> bool:
    return bool(row and (_COMMENT if len(row) > 1 else _COMMENT_ALONE).match(row[0]))


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """Return the number of cells in a record, and how many rows have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1 or any(row))
    widths -= Counter(map(len, filter(is_comment, rows)))
    width = max(widths, key=lambda n: (widths[n] * min(n, 3), n), default=1)
    return width, widths[width]


@dataclass(frozen=True)
class Pattern:
    width: int
    used: int  # the columns that are not empty
    typed: list[int]  # the columns of numbers or dates
    levels: dict[int, set[str]]  # the repeated cells of columns that have few others

    @classmethod
    def of(cls, rows: list[Row]) -> Self:
        width, _ = usual_width(rows)
        body = [r for r in rows if len(r) == width and any(r) and not is_comment(r)]
        body = [r for r in body if sum(map(bool, r)) > 1] or body  # not notes
        columns, typed, levels = [*zip(*body, strict=True)], [], {}
        compared = {*range(0, width, width // _COMPARED + 1), width - 1}
        for i in sorted(compared) if body else ():
            cells = [c for c in columns[i][len(body) // 2 :][:20] if not is_missing(c)]
            counts = Counter(columns[i])
            if 2 * sum(map(is_value, cells)) > len(cells):
                typed.append(i)
            elif 5 * len(counts) <= len(body):
                levels[i] = {cell for cell, count in counts.items() if count > 1}
        return cls(width, sum(map(any, columns)), typed, levels)

    def fit(self, row: Row) -> tuple[int, int]:
        """Count the cells that are like those of their column, and the others."""
        cells = row + [""] * (self.width - len(row))
        values = [is_value(cells[i]) for i in self.typed if not is_missing(cells[i])]
        words = [cells[i] in known for i, known in self.levels.items() if cells[i]]
        if self.typed and all(values):  # a record may have rare levels
            return len(values) + sum(words), 0
        return sum(values + words), (values + words).count(False)

    def is_thin(self, row: Row) -> bool:
        return 2 * sum(map(bool, row)) <= self.used

    def is_heading(self, row: Row) -> bool:
        is_title = self.is_thin(row) and (any(row[:1]) or self.used > 2)
        if is_title or is_comment(row) or len(row) < self.width - 1:
            return False
        alike, unlike = self.fit(row)
        return unlike > max(alike, not self.typed)

    def is_record(self, row: Row) -> bool:
        if len(row) != self.width or is_comment(row) or self.is_heading(row):
            return False
        return not self.is_thin(row) or self.fit(row)[0] > 0

    def is_further_heading(self, row: Row) -> bool:
        """Whether a row below the header holds questions, units or a ruled line."""
        if _RULED.fullmatch("".join(row)) and max(map(len, row)) > 2:
            return True
        alike, unlike = self.fit(row)
        if len(row) != self.width or is_comment(row):
            return is_comment(row) and (len(row) != self.width or not alike)
        has_unit = any(_UNIT.fullmatch(row[i]) for i in self.typed)
        return not alike and (unlike > (len(self.typed) < 2) or has_unit)

    def is_note(self, row: Row, is_apart: bool) -> bool:
        """Whether a last row is a footnote. If it `is_apart`, a blank row is above."""
        first, (alike, unlike) = next(filter(None, row)), self.fit(row)
        is_ragged, is_thin = len(row) != self.width, self.is_thin(row)
        is_marked = bool(_NOTE.search(first))
        if is_comment(row):
            return is_ragged or not alike
        if is_apart:
            is_lone = sum(map(bool, row)) == 1 < self.used - 1
            is_odd = is_lone or is_marked or unlike > 0
            return is_ragged or (is_odd and (unlike >= alike or is_thin))
        if 0 in self.typed and not (is_value(row[0]) or is_missing(row[0])):
            return not alike or bool(_TOTAL.fullmatch(row[0]))
        # Otherwise it may be a record that was cut short, or has few cells.
        is_sentence = first.count(" ") > 1 and (is_ragged or (unlike > 0 and is_thin))
        return not alike and not is_value(first) and (is_sentence or is_marked)
