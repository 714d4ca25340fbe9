"""What a column's cells have in common, in a size that does not grow with the rows.

Spellings that no decision could tell apart form a group, such as all those that are
numbers in euros with a decimal comma. The surveys of pieces add up to that of the
whole, however it was cut, so a table reads the same in memory and streamed.
"""

import math
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np

from snapline.tables.reading.values import dates, numbers
from snapline.tables.reading.values.gaps import (
    MISSING_AMONG_VALUES,
    PLACE_CODE,
    is_missing,
)
from snapline.tables.reading.values.scan import LONG_CODES, Scanned
from snapline.tables.reading.values.shortcuts import Shortcut

MANY = 16  # distinct spellings or values, past which they are not told apart
SEASON, CODE = r"\d{4}-\d\d", r"[^\W\d].*\d"  # 2012-13, and PC 17599
_GAP = "|".join(map(re.escape, sorted(MISSING_AMONG_VALUES)))
_HASH = r"(?=[\da-f-]{16,}$).*[a-df]"  # also a UUID
# The first letters of a number or date are those of a unit, a month or the like.
_VALUE_START = (
    rf"[\W\d]*+(?:$|{numbers.CURRENCY}|(?i:{dates.FIRST_WORD}))"
    rf"|[\W\d]++(?:(?<=°)|[eE]|day|{numbers.MEASURE}|(?i:{dates.LATER_WORD}))"
)
# The first form takes in every gap, number and date. The others are kinds of word.
_FORM = re.compile(
    rf"(?!{_HASH})((?=\D*+\d)(?:{_VALUE_START})"
    rf"|(?=.{{0,7}}$)(?i:{_GAP})$)|({PLACE_CODE.pattern})$|({CODE})|(\D*\d)|()"
)
_LOOK_CLOSER = 1


class Group(NamedTuple):
    row: int  # the topmost
    cell: str  # the spelling there
    size: int  # in cells
    counts: dict[str, int]  # of up to MANY spellings

    def joined(self, below: "Group", offset: int) -> "Group":
        counts = dict(self.counts)
        for cell, count in below.counts.items():
            if cell in counts or len(counts) < MANY:
                counts[cell] = counts.get(cell, 0) + count
        top = min(self[:2], (below.row + offset, below.cell))
        return Group(*top, self.size + below.size, counts)


@dataclass(frozen=True)
class Survey:
    n_rows: int
    groups: dict[Hashable, Group]
    source_types: frozenset[str]
    shortcuts: frozenset[Shortcut]
    converted: int
    values: frozenset[float]  # up to MANY of the numbers converted
    low: float
    high: float
    units: frozenset[str]  # of those that are not zero
    long_codes: frozenset[int]

    @classmethod
    def of(cls, column: Scanned, n_rows: int) -> Self:
        shortcut, values = column.shortcut, np.empty(0)
        if column.values is not None:
            gaps = np.isnan(column.values)
            values = column.values[~gaps] if gaps.any() else column.values
        distinct: list[float] = []
        low, high = np.inf, -np.inf
        if values.dtype.kind == "f" and len(values):
            low, high = values.min(), values.max()
            some = set(values[: 8 * MANY].tolist())
            distinct = list(some) if len(some) >= MANY else np.unique(values).tolist()
        return cls(
            n_rows,
            _groups(column),
            frozenset([column.source_type]),
            frozenset([shortcut] if shortcut else []),
            len(values),
            frozenset(distinct[:MANY]),
            low,
            high,
            frozenset([shortcut.unit] if shortcut and any(distinct) else []),
            column.long_codes,
        )

    def __add__(self, below: "Survey") -> "Survey":
        groups = dict(self.groups)
        for key, group in below.groups.items():
            if key in groups:
                groups[key] = groups[key].joined(group, self.n_rows)
            else:
                groups[key] = group._replace(row=group.row + self.n_rows)
        return Survey(
            self.n_rows + below.n_rows,
            groups,
            self.source_types | below.source_types,
            self.shortcuts | below.shortcuts,
            self.converted + below.converted,
            frozenset(islice(self.values | below.values, MANY)),
            min(self.low, below.low),
            max(self.high, below.high),
            self.units | below.units,
            frozenset(sorted(self.long_codes | below.long_codes)[-LONG_CODES:]),
        )

    @cached_property
    def present(self) -> dict[str, Group]:
        """The groups that would not be gaps among numbers, by their topmost cell."""
        groups = sorted(self.groups.values(), key=lambda group: group.row)
        return {g.cell: g for g in groups if not is_missing(g.cell)}

    @property
    def gap_words(self) -> set[str]:
        return {group.cell for group in self.groups.values()} - self.present.keys()


def _groups(column: Scanned) -> dict[Hashable, Group]:
    codes, spellings = column.codes, column.spellings
    if codes is None:
        return {}
    counts = np.bincount(codes + 1, minlength=len(spellings) + 1)[1:]
    tops = np.full(len(spellings) + 1, len(codes))
    np.minimum.at(tops, codes, np.arange(len(codes)))
    groups = {}
    for key, found in _members(spellings):
        few: dict[str, int] = {}
        for code in found:  # padding may have made two spellings of one
            few[spellings[code]] = few.get(spellings[code], 0) + int(counts[code])
            if len(few) == MANY:
                break
        top = found[tops[found].argmin()] if len(found) > 1 else found[0]
        size = counts[found].sum() if len(found) > 1 else counts[top]
        groups[key] = Group(int(tops[top]), spellings[top], int(size), few)
    return groups


def _members(spellings: list[str]) -> Iterator[tuple[Hashable, Any]]:
    """Yield each group's key and spellings. Plain words are sorted out in bulk."""
    forms = map(attrgetter("lastindex"), map(_FORM.match, spellings))
    form = np.fromiter(forms, np.int8, len(spellings))
    for key in range(_LOOK_CLOSER + 1, _FORM.groups + 1):
        if len(found := np.flatnonzero(form == key)):
            yield key, found
    members: dict[Hashable, list[int]] = {}
    for code in np.flatnonzero(form == _LOOK_CLOSER).tolist():
        cell = spellings[code]
        find_key = _remembered_key if len(cell) < 40 else _value_key
        members.setdefault(find_key(cell), []).append(code)
    yield from members.items()


def _value_key(cell: str) -> Hashable:
    if is_missing(cell):
        return cell
    point, comma = numbers.parse_number(cell, "."), numbers.parse_number(cell, ",")
    if point or comma:
        return _reading(point), _reading(comma), point == comma
    if day := dates.day_of(cell):
        return "date", day
    return "word", bool(re.fullmatch(SEASON, cell)), bool(re.match(CODE, cell))


_remembered_key = lru_cache(2**14)(_value_key)  # the same come in every piece


def _reading(number: tuple[float, str] | None) -> Hashable:
    return number and (math.isfinite(number[0]), bool(number[0]), number[1])
