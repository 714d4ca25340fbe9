"""Decide from the columns' surveys how cells are spelt, or name the cell at fault."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from snapline.errors import counted
from snapline.tables.reading.formats.cells import Header
from snapline.tables.reading.table import (
    Dates,
    Kind,
    Layout,
    Numbers,
    ReadOptions,
    Text,
)
from snapline.tables.reading.values import dates, numbers
from snapline.tables.reading.values.convert import Rule
from snapline.tables.reading.values.gaps import MISSING, are_place_codes
from snapline.tables.reading.values.survey import Survey
from snapline.tables.words import quoted

_SERIALS = 15_000, 55_000  # a spreadsheet's numbers for 1941 to 2050
_DATE_NAME = re.compile(r"(?i)date|datum|fecha|since|\b(day|dob|born)\b|_(at|on|day)$")


class Ambiguous(ValueError):
    """A column has two readings, and nothing in it says which."""


def file_mark(header: Header, kinds: dict[int, Kind | None]) -> str | None:
    """Return the decimal mark, if the numbers in the first rows agree on one."""
    marks: set[str] = set()
    for position, kind in kinds.items():
        sample = header.sample(position) if kind in (None, "number") else []
        if marks == {"."} and "," not in "".join(sample):  # it has nothing to add
            continue
        shown = numbers.marks_shown(sample)
        is_new = not marks.issuperset(shown)
        if is_new and 2 * sum(map(numbers.is_number, sample)) > len(sample):
            marks.update(shown)
    return marks.pop() if len(marks) == 1 else None


def decide_rules(
    readers: list[tuple["ColumnReader", Kind]],
    options: ReadOptions,
    separator: str | None,
    like: Layout | None,
) -> dict[str, Rule]:
    """Settle each column. One that is ambiguous follows the others, or the model."""
    rules: dict[str, Rule] = {}
    unsure = []
    for reader, kind in readers:
        try:
            if kind == "number":
                rules[reader.name] = reader.as_numbers(options.decimal)
            elif kind == "date":
                rules[reader.name] = reader.as_dates(options.date_order)
            else:
                trained = like["columns"][reader.name] if like else {}
                rules[reader.name] = reader.as_text(
                    "numeric" in trained if like else None,
                    [*options.not_missing, *trained.get("not_missing", [])],
                )
        except Ambiguous:
            unsure.append((reader, kind))

    def likely(name: str, spelling: str) -> str | None:
        shown = {getattr(rule.column, spelling, None) for rule in rules.values()}
        if shown := shown - {None}:
            return shown.pop() if len(shown) == 1 else None
        # Another separator suggests another country's spreadsheet.
        alike = like and (like.get("separator") == separator or separator is None)
        return like["columns"][name].get(spelling) if like and alike else None

    for reader, kind in unsure:
        if kind == "date":
            order = likely(reader.name, "date_order")
            rules[reader.name] = reader.as_dates(None, order)
        else:
            mark = likely(reader.name, "decimal") or reader.usual_mark(separator)
            rules[reader.name] = reader.as_numbers(None, mark)
    return {reader.name: rules[reader.name] for reader, _ in readers}


@dataclass
class ColumnReader:
    name: str
    survey: Survey
    where: Callable[[int], str]
    can_be_text: bool  # false once a model has fixed the column's kind
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._cells = list(self.survey.present)

    def as_text(self, numeric: bool | None, not_missing: Sequence[str]) -> Rule:
        words = MISSING.intersection(self.survey.gap_words) - {""}
        gaps = words.difference(not_missing)
        if self.can_be_text and "NA" in gaps and are_place_codes(self._cells):
            gaps -= {"NA"}
            self._note(
                f"`NA` is read as a code, like {quoted(self._cells[0])}. If it means "
                "no value, add --missing NA"
            )
        if numeric is None:
            numeric = bool(self._cells) and all(map(numbers.is_numeral, self._cells))
        column = Text(
            np.empty(0, np.int32), sorted(words - gaps), numeric, sorted(gaps)
        )
        is_boolean = self.can_be_text and "boolean" in self.survey.source_types
        return Rule(column, not_missing=not_missing, is_boolean=is_boolean)

    def as_numbers(self, known: str | None, likely: str | None = None) -> Rule:
        """Read with the mark `known`, else the column's own, else `likely`."""
        shown = [] if known else numbers.marks_shown(self._cells)
        mark = max(numbers.MARKS, key=self._showing) if shown else known
        if mark is None and (unsure := self._first(_has_mark)):
            if not (mark := likely):
                raise Ambiguous(
                    f"{self._show(unsure)} could have a decimal mark or a thousands "
                    "separator. Pass --decimal . or --decimal , to say which is the "
                    "decimal mark."
                )
            if mark == "," or "," in unsure:
                value, _ = numbers.parse_number(unsure, mark) or (0, "")
                self._note(f"{quoted(unsure)} is read as {value:g}; see --decimal")
        parsed = [numbers.parse_number(cell, mark or ".") for cell in self._cells]
        values = np.array([p[0] if p else np.nan for p in parsed])
        if faults := set(compress(self._cells, ~np.isfinite(values))):
            self._refuse(faults, "number", mark)
        unit = self._unit([p for p in parsed if p])
        if _DATE_NAME.search(self.name) and (
            _SERIALS[0] < self.survey.low <= self.survey.high < _SERIALS[1]
        ):
            self._note(
                "the cells are read as plain numbers. If they are a spreadsheet's day "
                "numbers, format them there as dates"
            )
        shows_mark = "varchar" in self.survey.source_types
        column = Numbers(np.empty(0), mark if shows_mark else None, unit)
        return Rule(column, mark or ".")

    def as_dates(self, known: str | None, likely: str | None = None) -> Rule:
        """Read in the order `known`, else the column's own, else `likely`."""
        assumed = max((s.date_order or "" for s in self.survey.shortcuts), default="")
        known = known or assumed
        orders = [known] if known else dates.possible_orders(self._cells)
        if len(orders) > 1 and likely not in orders:
            unsure = self._first(
                lambda cell: len({dates.parse_date(cell, o) for o in orders}) > 1
            )
            raise Ambiguous(
                f"{self._show(unsure)} could be read in more than one order of day, "
                f"month and year. Pass --date-order {' or '.join(orders)}."
            )
        order = likely if likely and likely in orders else orders[0]
        parsed = [dates.parse_date(cell, order) for cell in self._cells]
        if faults := set(compress(self._cells, (p is None for p in parsed))):
            self._refuse(faults, "date")
        values = np.array(parsed, dtype="datetime64[us]")
        if self._cells and dates.has_short_year(self._cells[0]):
            self._check_century(values)
        shows_order = assumed or any(map(dates.shows_order, self._cells))
        if shows_order:
            words = {"d": "day", "m": "month", "y": "year"}
            self._note(f"dates are read as {', '.join(words[part] for part in order)}")
        return Rule(Dates(values[:0], order if shows_order else None), order)

    def usual_mark(self, separator: str | None) -> str | None:
        """Guess the decimal mark only where the other reading would be far-fetched."""
        if separator == ",":
            return "."
        return None if separator == ";" or "," in self._first(_has_mark) else "."

    def _unit(self, parsed: list[tuple[float, str]]) -> str:
        """Refuse `$5` beside `€5`, and `5%` or `5 kg` beside a bare `5`."""
        units = {unit for value, unit in parsed if value}
        units |= self.survey.units
        unit = max(units, default="")
        if len(units - {""}) > 1 or (len(units) > 1 and not numbers.is_currency(unit)):
            pairs = zip(self._cells, parsed, strict=True)
            odd = {cell: unit for cell, (value, unit) in pairs if value and unit}
            usual = max(self.survey.units, default="") or min(units)
            cell = self._first(lambda cell: odd.get(cell, usual) != usual)
            if not cell:  # the odd ones are those without a unit
                cell = self._first(lambda cell: cell not in odd)
            raise ValueError(
                f"{self._show(cell)} is in another unit than the cells with "
                f"{quoted(usual) if usual else 'none'}. Write the column in one unit."
            )
        if "%" in units:
            self._note("percentages are read as fractions, so 5% is 0.05")
        if numbers.DAYS in units:
            self._note("times are read as days, so 6:00 is 0.25")
        return unit

    def _check_century(self, values: NDArray[np.datetime64]) -> None:
        years = values.astype("datetime64[Y]").astype(int) + 1970
        if years.min() < 1960 and years.max() >= 2040:
            raise ValueError(
                f"{self._show(self._cells[years.argmax()])} has a two-digit year, and "
                "the column leaves its century in doubt. Write years with four digits."
            )
        self._note(f"two-digit years are read as {years.min()} to {years.max()}")

    def _showing(self, mark: str) -> int:
        """Count the cells that can be read only with this decimal mark."""
        groups = self.survey.present.values()
        return sum(g.size for g in groups if numbers.marks_shown([g.cell]) == [mark])

    def _refuse(self, faults: set[str], kind: str, mark: str | None = None) -> NoReturn:
        cell = self._first(faults.__contains__)
        if numbers.is_infinite(cell):
            kind = "finite number"
        elif kind == "number" and numbers.is_number(cell):
            kind = f"number with the decimal mark `{mark}`"
        count = sum(self.survey.present[fault].size for fault in faults) - 1
        others = f" ({counted(count, 'more cell')} like it)" if count else ""
        remedy = " --categorical reads a column as text, and --drop leaves it out."
        remedy = remedy if self.can_be_text else ""
        raise ValueError(
            f"{self._show(cell)} is not a {kind}{others}. Correct it, or "
            f"pass it to --missing if it means no value.{remedy}"
        )

    def _first(self, test: Callable[[str], bool]) -> str:
        """Return the topmost cell that passes a test, or nothing."""
        return next(filter(test, self._cells), "")

    def _show(self, cell: str) -> str:
        place = self.where(self.survey.present[cell].row)
        return f"In column {quoted(self.name)}, {quoted(cell)} on {place}"

    def _note(self, decision: str) -> None:
        self.notes.append(f"In {quoted(self.name)}, {decision}.")


def _has_mark(cell: str) -> bool:
    return numbers.parse_number(cell, ".") != numbers.parse_number(cell, ",")
