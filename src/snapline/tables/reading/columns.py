"""Turn a scanned column into numbers, dates or text, or name the cell at fault."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from snapline.tables.reading import dates, numbers
from snapline.tables.reading.scan import Scanned
from snapline.tables.reading.shortcuts import NUMBER_TYPE
from snapline.tables.reading.table import Dates, Numbers, Text
from snapline.tables.reading.words import MISSING, are_place_codes, counted, quoted


class Ambiguous(ValueError):
    """A column has two readings, and nothing in it says which."""


@dataclass
class ColumnReader:
    name: str
    scanned: Scanned
    where: Callable[[int], str]
    can_be_text: bool  # false once a model has fixed the column's kind
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._present, self._cells = self.scanned.present, self.scanned.cells

    def as_text(self, numeric: bool | None, not_missing: Sequence[str]) -> Text:
        spellings, codes = self.scanned.spellings, self.scanned.codes
        gaps = MISSING.intersection(spellings).difference(not_missing, [""])
        if self.can_be_text and "NA" in gaps and are_place_codes(self._cells):
            gaps -= {"NA"}
            self._note(
                f"`NA` is read as a code, like {quoted(self._cells[0])}. If it means "
                "no value, add --missing NA"
            )
        if numeric is None:
            numeric = bool(self._cells) and all(map(numbers.is_number, self._cells))
        if numeric or NUMBER_TYPE.fullmatch(self.scanned.source_type):
            pairs = zip(spellings, self._present, strict=True)
            spellings = [
                numbers.plain_level(s) if ok or s in not_missing else ""
                for s, ok in pairs
            ]
        levels = sorted(s for s in dict.fromkeys(spellings) if s and s not in gaps)
        if levels != spellings:
            index = {level: code for code, level in enumerate(levels)}
            lookup = np.array([*(index.get(s, -1) for s in spellings), -1], np.int32)
            codes = lookup[codes]
        return Text(np.ascontiguousarray(codes), levels, numeric, sorted(gaps))

    def as_numbers(self, known: str | None, likely: str | None = None) -> Numbers:
        """Read with the mark `known`, else the column's own, else `likely`."""
        shown = [] if known else numbers.marks_shown(self._cells)
        mark = max(numbers.MARKS, key=shown.count) if shown else known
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
        shows_mark = self.scanned.source_type == "varchar"
        return Numbers(self._merge(values, np.nan), mark if shows_mark else None, unit)

    def as_dates(self, known: str | None, likely: str | None = None) -> Dates:
        """Read in the order `known`, else the column's own, else `likely`."""
        assumed = self.scanned.shortcut.date_order if self.scanned.shortcut else None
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
        merged = self._merge(values, np.datetime64("NaT", "us"))
        return Dates(merged, order if shows_order else None)

    def usual_mark(self, separator: str | None) -> str | None:
        """Guess the decimal mark only where the other reading would be far-fetched."""
        if separator == ",":
            return "."
        return None if separator == ";" or "," in self._first(_has_mark) else "."

    def _unit(self, parsed: list[tuple[float, str]]) -> str:
        """Refuse `$5` beside `€5`, and `5%` or `5 kg` beside a bare `5`."""
        units = {unit for value, unit in parsed if value}
        shortcut, converted = self.scanned.shortcut, self.scanned.values
        if shortcut and converted is not None and (abs(converted) > 0).any():
            units.add(shortcut.unit)
        unit = max(units, default="")
        if len(units - {""}) > 1 or (len(units) > 1 and not numbers.is_currency(unit)):
            pairs = zip(self._cells, parsed, strict=True)
            odd = {cell: unit for cell, (value, unit) in pairs if value and unit}
            usual = shortcut.unit if shortcut and shortcut.unit else min(units)
            cell = self._first(lambda cell: odd.get(cell, usual) != usual)
            if not cell:  # the odd ones are those without a unit
                cell = self._first(lambda cell: cell not in odd)
            raise ValueError(
                f"{self._show(cell)} is in another unit than the cells with "
                f"{quoted(usual) if usual else 'none'}. Write the column in one unit."
            )
        if "%" in units:
            self._note("percentages are read as fractions, so 5% is 0.05")
        return unit

    def _check_century(self, values: NDArray[np.datetime64]) -> None:
        years = values.astype("datetime64[Y]").astype(int) + 1970
        if years.min() < 1960 and years.max() >= 2040:
            raise ValueError(
                f"{self._show(self._cells[years.argmax()])} has a two-digit year, and "
                "the column leaves its century in doubt. Write years with four digits."
            )
        self._note(f"two-digit years are read as {years.min()} to {years.max()}")

    def _merge(self, parsed: NDArray[Any], absent: Any) -> NDArray[Any]:
        """Put the values of the spellings in among those that the scan converted."""
        values, codes = self.scanned.values, self.scanned.codes
        if values is not None and not len(parsed):
            return values
        lookup = np.full(len(self._present) + 1, absent)
        lookup[:-1][self._present] = parsed
        found = lookup[codes]
        return found if values is None else np.where(codes < 0, values, found)

    def _refuse(self, faults: set[str], kind: str, mark: str | None = None) -> NoReturn:
        cell = self._first(faults.__contains__)
        if re.fullmatch(r"[-+]?(inf|infinity|[\d.]+e\+?\d{3,})", cell.lower()):
            kind = "finite number"
        elif kind == "number" and numbers.is_number(cell):
            kind = f"number with the decimal mark `{mark}`"
        count = len(self._rows(faults.__contains__)) - 1
        others = f" ({counted(count, 'more cell')} like it)" if count else ""
        remedy = " --categorical reads a column as text, and --drop leaves it out."
        remedy = remedy if self.can_be_text else ""
        raise ValueError(
            f"{self._show(cell)} is not a {kind}{others}. Correct it, or "
            f"pass it to --missing if it means no value.{remedy}"
        )

    def _rows(self, test: Callable[[str], bool]) -> NDArray[np.intp]:
        pairs = zip(self.scanned.spellings, self._present, strict=True)
        passes = np.array([*(present and test(s) for s, present in pairs), False])
        return np.flatnonzero(passes[self.scanned.codes] if passes.any() else [])

    def _first(self, test: Callable[[str], bool]) -> str:
        """Return the topmost cell that passes a test, or nothing."""
        rows = self._rows(test)
        return self.scanned.spellings[self.scanned.codes[rows[0]]] if len(rows) else ""

    def _show(self, cell: str) -> str:
        place = self.where(int(self._rows(cell.__eq__)[0]))
        return f"In column {quoted(self.name)}, {quoted(cell)} on {place}"

    def _note(self, decision: str) -> None:
        self.notes.append(f"In {quoted(self.name)}, {decision}.")


def _has_mark(cell: str) -> bool:
    return numbers.parse_number(cell, ".") != numbers.parse_number(cell, ",")
