"""What a column's cells have in common, in a size that does not grow with the rows.

Each cell has some traits, such as being a word, or a number in euros. The surveys of
pieces add up to that of the whole, so a table reads the same in memory and streamed.

    number, date, missing, word   what a cell is; "digits of a date" can be both
    rival, label                  a number if its column agrees: `3 rooms`, `Shop 12`
    band, code                    a word or rival with a digit: `3+`, `PC 17599`
    marked, padded, long          `1.5`, `007`, and whole numbers of over 15 digits
    hundreds, round               `950` and `1.200`, which together show thousands
    ordered, short year, month    `01/02/2024`, `1 May 24`, `May 2024`
    ("unit", unit)                a number with this unit
    ("fails", reading)            a value, but not with this decimal mark or order
    ("differ", reading, other)    a value in both readings, and not the same one
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from snapline.tables.reading.levels import numbered_by_first
from snapline.tables.reading.values.cells import THREE_PLACES, Cells, Plan
from snapline.tables.reading.values.formats import MARKS, ORDERS, Form
from snapline.tables.reading.values.missing import Range, is_missing, written
from snapline.tables.reading.values.parsing import Parsed, parse, values_of
from snapline.tables.words import tidy

FEW = 12  # so few distinct numbers can be levels, as in 0, 1, 2, 3+
MANY = 300  # distinct spellings, past which they are not counted
CAST = ""  # the reading of the cells that were cast
_DATE_DIGITS = re.compile(r"(19|20)\d\d[01]\d(\d\d){0,4}")

Mask = NDArray[np.bool_]


class Group(NamedTuple):
    """The cells with one trait."""

    row: float = np.inf  # the topmost
    cell: str = ""  # the spelling there
    size: int = 0
    distinct: tuple[str, ...] = ()  # the first MANY

    def joined(self, below: "Group", offset: int) -> "Group":
        top = min(self[:2], (below.row + offset, below.cell))
        distinct = islice(dict.fromkeys(self.distinct + below.distinct), MANY)
        return Group(*top, self.size + below.size, (*distinct,))


@dataclass
class Survey:
    n_rows: int
    # The columns' SQL types, the kinds and marks of their casts, and "lossy" if a
    # piece kept its values but not its spellings.
    facts: set[str]
    groups: dict[Hashable, Group] = field(default_factory=dict)
    ranges: dict[str, Range] = field(default_factory=dict)  # by reading

    def __getitem__(self, trait: Hashable) -> Group:
        return self.groups.get(trait, Group())

    def __add__(self, below: "Survey") -> "Survey":
        groups, ranges = dict(self.groups), dict(self.ranges)
        for trait, group in below.groups.items():
            groups[trait] = self[trait].joined(group, self.n_rows)
        for reading, found in below.ranges.items():
            ranges[reading] = ranges.get(reading, Range()) + found
        n_rows, facts = self.n_rows + below.n_rows, self.facts | below.facts
        return Survey(n_rows, facts, groups, ranges)

    def size(self, *traits: Hashable) -> int:
        return sum(self[trait].size for trait in traits)

    def has_lost(self, kind: str) -> bool:
        """Whether some piece has to be read again to give a column of this kind."""
        if kind == "text":
            return "lossy" in self.facts
        return ("cast date" if kind == "number" else "cast number") in self.facts

    def range(self, reading: str) -> Range:
        cast = CAST + "date" * (reading in ORDERS)
        return self.ranges.get(cast, Range()) + self.ranges.get(reading, Range())

    @property
    def units(self) -> dict[str, Group]:
        """The numbers in each unit, but for zeros."""
        traits = (t for t in self.groups if isinstance(t, tuple) and t[0] == "unit")
        return {trait[1]: self[trait] for trait in traits}


@np.errstate(over="ignore", invalid="ignore")
def examine(cells: Cells, plan: Plan, n_rows: int) -> Survey:
    """Survey a piece's column, and give it the readings of its spellings."""
    survey = Survey(n_rows, {cells.sql_type})
    missing = [tidy(word) for word in plan.missing]
    if cells.values is not None:
        _survey_values(survey, cells, plan, missing)
    if cells.codes is not None:
        if nulls := {word.casefold(): "" for word in missing} | {**plan.synonyms}:
            cells.spellings = [nulls.get(s.casefold(), s) for s in cells.spellings]
        parsed = parse(cells.spellings, plan.is_local)
        if missing and plan.kind != "text" and _blank(cells, parsed, missing):
            parsed = parse(cells.spellings, plan.is_local)
        _survey_spellings(survey, cells, parsed)
        cells.readings = parsed.readings
        may_be_text = plan.kind == "text" or survey.size("word", "rival")
        if len(cells.spellings) > MANY and not may_be_text:
            cells.spellings = []
            survey.facts.add("lossy")
    return survey


def _blank(cells: Cells, parsed: Parsed, missing: list[str]) -> bool:
    """Empty the cells that equal a missing value, as -999.0 does -999."""
    is_absent = np.zeros(len(cells.spellings), bool)
    for reading, values in parsed.readings.items():
        nulls = np.array(values_of(missing, [reading]), values.dtype)
        is_absent |= np.isin(values, nulls)
    for position in np.flatnonzero(is_absent):
        cells.spellings[position] = ""
    return bool(is_absent.any())


def _survey_values(
    survey: Survey, cells: Cells, plan: Plan, missing: list[str]
) -> None:
    assert cells.values is not None
    column = cells.values
    is_date = column.dtype.kind == "M"
    if missing:
        nulls = values_of(missing, ORDERS if is_date else [plan.decimal or "."])
        column[np.isin(column, np.array(nulls, column.dtype))] = None
    is_absent = np.isnan(column)
    if not len(values := column[~is_absent] if is_absent.any() else column):
        return
    row, kind = int(is_absent.argmin()), "date" if is_date else "number"
    some = dict.fromkeys(values[:100].tolist())
    if len(some) <= FEW and not is_date:
        # Sorted ids prove varied in a sample, which spares sorting them all.
        sample = np.unique(values[:: len(values) // 1000 + 1])
        is_enough = len(sample) > 3 * FEW
        some = dict.fromkeys((sample if is_enough else np.unique(values)).tolist())
    distinct = () if is_date else (*map(written, islice(some, FEW + 1)),)
    may_be_dates = 2 * len([*filter(_DATE_DIGITS.fullmatch, distinct)]) > len(distinct)
    if not is_date and (plan.kind == "date" or (may_be_dates and not plan.kind)):
        _spell_out(cells)
        return
    group = Group(row, written(values[0]), len(values), distinct)
    survey.groups[kind] = group
    survey.facts |= {"lossy", f"cast {kind}", f"cast {cells.cast.mark}"}
    if not is_date and any(some):
        survey.groups["unit", cells.cast.unit] = group._replace(distinct=())
    if cells.cast.mark == THREE_PLACES:
        _survey_three_places(survey, column)
    else:
        is_varied = not is_date and len(some) > 3 * FEW
        survey.ranges[CAST + "date" * is_date] = Range.of(values, is_varied)
        if not is_date and not cells.cast.mark and cells.sql_type == "varchar":
            _note_first(survey, "hundreds", column, _are_within(column, 100, 1000))


def _are_within(values: NDArray[Any], least: float, limit: float) -> Mask:
    sizes = abs(values)
    return (sizes >= least) & (sizes < limit)


def _survey_three_places(survey: Survey, values: NDArray[np.float64]) -> None:
    thousands = np.where(_are_within(values, 1, 1000), np.rint(1000 * values), np.nan)
    fits, is_cast = ~np.isnan(thousands), ~np.isnan(values)
    _note_first(survey, ("differ", *MARKS), values, fits)
    _note_first(survey, "round", values, thousands % 10 == 0)
    _note_first(survey, ("fails", ","), values, is_cast & ~fits)
    survey.ranges |= {".": Range.of(values[is_cast]), ",": Range.of(thousands[fits])}


def _note_first(
    survey: Survey, trait: Hashable, values: NDArray[Any], mask: Mask
) -> None:
    if size := np.count_nonzero(mask):
        row = int(mask.argmax())
        survey.groups[trait] = Group(row, f"{values[row]:.3f}", int(size))


def _spell_out(cells: Cells) -> None:
    """Turn numbers such as 20240131 back into spellings, which can also be dates."""
    assert cells.values is not None
    rows = np.flatnonzero(~np.isnan(cells.values))
    distinct, places = numbered_by_first(cells.values[rows].tolist())
    if (codes := cells.codes) is None:
        codes = np.full(len(cells.values), -1, np.int32)
    codes[rows] = places + len(cells.spellings)
    cells.values = None
    cells.spelled([*cells.spellings, *map(written, distinct)], codes)


def _survey_spellings(survey: Survey, cells: Cells, parsed: Parsed) -> None:
    assert cells.codes is not None
    codes = cells.codes
    counts = np.bincount(codes + 1, minlength=len(cells.spellings) + 1)[1:]
    tops = np.full(len(counts) + 1, len(codes))
    np.minimum.at(tops, codes, np.arange(len(codes)))
    order = tops[:-1].argsort()
    for trait, mask in _traits(parsed, cells.spellings):
        if len(found := order[mask[order]]):
            first = (*dict.fromkeys(cells.spellings[i] for i in found[:MANY].tolist()),)
            top, size = int(tops[found[0]]), int(counts[found].sum())
            group = Group(top, first[0], size, first)
            survey.groups[trait] = survey[trait].joined(group, 0)
    for reading, values in parsed.readings.items():
        fits = np.isfinite(values)
        found_range = Range.of(np.repeat(values[fits], counts[fits]))
        survey.ranges[reading] = survey.ranges.get(reading, Range()) + found_range


def _traits(parsed: Parsed, spellings: list[str]) -> Iterator[tuple[Hashable, Mask]]:
    """Yield each trait, and which spellings have it."""
    nothing = np.zeros(len(spellings), bool)
    has = defaultdict(lambda: nothing, _masks_by_shape(parsed))
    fits = {
        r: np.isfinite(parsed.readings[r]) if r in parsed.readings else nothing
        for r in (*MARKS, *ORDERS)
    }
    is_number, is_date = fits["."] | fits[","], fits["dmy"] | fits["mdy"] | fits["ymd"]
    is_word = ~(is_number | is_date | has["missing"])
    yield "missing", has["missing"]
    yield "word", is_word
    yield "band", has["digit"] & (is_word | has["rival"])
    yield "code", has["code"] & (is_word | has["rival"])
    if not parsed.readings:
        return
    yield "number", is_number & ~has["rival"]
    yield "date", is_date & ~is_number
    yield "digits of a date", is_date & is_number
    yield "no date", is_number & ~is_date
    for trait in ("rival", "label", "marked", "long"):
        yield trait, is_number & has[trait]
    for trait in ("ordered", "short year", "month"):
        yield trait, is_date & has[trait]
    for readings, fits_any in ((MARKS, is_number), (ORDERS, is_date)):
        for reading in readings:
            yield ("fails", reading), fits_any & ~fits[reading]
        for a, b in combinations(readings, 2):
            if (both := fits[a] & fits[b]).any():
                differ = parsed.readings[a] != parsed.readings[b]
                yield ("differ", a, b), both & differ
    if not is_number.any():
        return
    numbers = [parsed.readings[mark] for mark in MARKS if mark in parsed.readings]
    sizes = abs(np.fmax.reduce(numbers))
    for unit in [trait for trait in has if isinstance(trait, tuple)]:
        yield unit, has[unit] & (sizes > 0)
    yield "hundreds", is_number & ~has["marked"] & _are_within(sizes, 100, 1000)
    yield "round", fits["."] & fits[","] & has["marked"] & (sizes % 10 == 0)
    is_padded = has["whole"].copy()
    is_padded[is_padded] = [spellings[i][0] == "0" for i in np.flatnonzero(is_padded)]
    yield "padded", is_padded


def _masks_by_shape(parsed: Parsed) -> dict[Hashable, Mask]:
    """Return which spellings have each of the traits that follow from a shape."""
    n_shapes = len(parsed.shapes)
    shapes: dict[Hashable, Mask] = defaultdict(lambda: np.zeros(n_shapes, bool))
    for code, forms in enumerate(parsed.forms):
        for trait in _shape_traits(parsed.shapes[code], forms):
            shapes[trait][code] = True
    for code, shape in enumerate(parsed.shapes):
        if len(shape) < 9 and is_missing(shape.decode().replace("9", "0")):  # #DIV/0!
            shapes["missing"][code] = True
    return {trait: mask[parsed.shape_codes] for trait, mask in shapes.items()}


def _shape_traits(shape: bytes, forms: dict[str, Form]) -> Iterator[Hashable]:
    if b"9" in shape:
        yield from ["digit", "code"] if shape[:1].isalpha() else ["digit"]
    if len(shape) > 1 and shape.isdigit():
        yield from ["whole", "long"] if len(shape) > 15 else ["whole"]
    for reading, form in forms.items():
        if reading in MARKS:
            yield "unit", form.unit
            yield from ["marked"] * bool(re.search(b"[.,]9", shape))
            yield from ["rival", "label"][: ["", "word", "label"].index(form.rival)]
        else:
            yield from ["short year"] * ("y" in form.spans)
            yield from ["month"] * ("d" not in form.spans)
            is_ordered = "m" in form.spans and forms.get("dmy") != forms.get("mdy")
            yield from ["ordered"] * is_ordered
