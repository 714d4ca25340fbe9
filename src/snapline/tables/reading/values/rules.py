"""Choose each column's reading from its survey, or name the cell at fault.

Where a column has two readings, its own cells decide first. Only if they leave it open
do the other columns, the model or custom, and if none does the user is asked.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from snapline.errors import counted
from snapline.tables.reading.table import (
    MISSING,
    Dates,
    Kind,
    Layout,
    Numbers,
    ReadOptions,
    Text,
)
from snapline.tables.reading.values.cells import THREE_PLACES
from snapline.tables.reading.values.conversion import ColumnRule
from snapline.tables.reading.values.formats import (
    DAYS,
    MARKS,
    MINUTES,
    ORDERS,
    is_currency,
    is_mostly_digits,
)
from snapline.tables.reading.values.kinds import (
    CODE_NAME,
    DATE_NAME,
    are_boxes,
    are_padded_codes,
    may_be_boxes,
)
from snapline.tables.reading.values.missing import (
    PLACE_CODE,
    is_sentinel,
    written,
)
from snapline.tables.reading.values.parsing import values_of
from snapline.tables.reading.values.survey import FEW, Group, Survey
from snapline.tables.words import listed, quoted

_DAY_NUMBERS = 10_000, 10**8  # from a spreadsheet's 45322 to 31012024
_PRICE = re.compile(r"[^-]*9([.,]00)?\D*")  # beside 49 and 199, so is 999
_UNIT_NOTES = {
    "%": "percentages are read as fractions, so 5% is 0.05",
    DAYS: "times are read as days, so 6:00 is 0.25",
    MINUTES: "times such as 41:07 are read as minutes and seconds, counted in days",
}


def _has_comma(group: Group) -> bool:
    """Whether the mark between the digits is a comma. A unit may have its own."""
    return bool(re.search(r"\d,\d", group.cell))


def decide_rules(
    judges: list["Judge"], separator: str | None, like: Layout | None
) -> dict[str, ColumnRule]:
    """Settle each column. One that is ambiguous follows the others, or the model."""
    own = {judge.name: judge.own_readings() for judge in judges}
    shown = {
        own[judge.name][0]
        for judge in judges
        if len(own[judge.name]) == 1
        and judge.shows_reading
        and not (separator != ";" and may_be_boxes(judge.survey))
    }
    # Another separator suggests another country's spreadsheet.
    is_alike = like is not None and separator in (None, like.get("separator"))
    learnt = {
        judge.name: judge.trained.get("decimal") or judge.trained.get("date_order")
        for judge in judges
        if is_alike
    }
    rules = {}
    for judge in judges:
        readings = own[judge.name]
        if len(readings) > 1:
            others = [reading for reading in readings if reading in shown]
            if len(others) != 1 or {*learnt.values()} >= {*readings}:
                others = []
            guesses = *others, learnt.get(judge.name), judge.custom(separator)
            readings = [judge.settled(readings, guesses)]
        rules[judge.name] = judge.rule(*readings)
    return rules


@dataclass
class Judge:
    """Decides how one column is read."""

    name: str
    kind: Kind
    survey: Survey
    options: ReadOptions
    trained: dict[str, Any]  # its entry in a model's layout, which fixes its kind
    where: Callable[[int], str]
    is_given: bool  # its kind, by an option or a model
    is_id: bool
    notes: list[str] = field(default_factory=list)

    @property
    def shows_reading(self) -> bool:
        """Whether another decimal mark or order of dates would have mattered."""
        if self.kind == "date":
            return bool(self.survey.size("ordered"))
        marks = {f"cast {mark}" for mark in (*MARKS, THREE_PLACES)}
        return self.kind == "number" and bool(
            self.survey.size("marked") or marks & self.survey.facts
        )

    def own_readings(self) -> list[str]:
        """Return the readings that fit the most cells, and differ from each other."""
        survey = self.survey
        given = self.options.date_order if self.kind == "date" else self.options.decimal
        if self.kind == "text" or given:
            return [given or ""]
        if self.kind == "date":
            readings = [*ORDERS] if self._may_start_with_year() else ["dmy", "mdy"]
        else:
            readings = [m for m in MARKS if f"cast {m}" in survey.facts] or [*MARKS]
        fewest = min(survey.size(("fails", each)) for each in readings)
        first, *others = (r for r in readings if survey.size(("fails", r)) == fewest)
        others = [other for other in others if survey.size(("differ", first, other))]
        if others and first == "dmy" and re.match(r"\d+\.", survey["ordered"].cell):
            return [first]  # nobody writes 01.31.2024
        if others and first == "." and survey.size("hundreds") and survey.size("round"):
            # Whoever writes the zeros of 1.200 as decimals also writes 950.000.
            return [self._noted("." if _has_comma(survey["round"]) else ",")]
        return [first, *others]

    def custom(self, separator: str | None) -> str | None:
        """Guess the decimal mark only where the other reading would be far-fetched."""
        is_open = separator == ";" or _has_comma(self.survey["differ", *MARKS])
        return "." if separator == "," or not is_open else None

    def settled(self, readings: list[str], guesses: Sequence[str | None]) -> str:
        if guess := next((each for each in guesses if each in readings), None):
            return self._noted(guess) if guess in MARKS else guess
        cell = self._show(self.survey["differ", *readings[:2]])
        if self.kind == "date":
            raise ValueError(
                f"{cell} could be read in more than one order of day, month and year. "
                f"Pass --date-order {' or '.join(readings)}."
            )
        raise ValueError(
            f"{cell} could have a decimal mark or a thousands separator. Pass "
            "--decimal . or --decimal , to say which is the decimal mark."
        )

    def rule(self, reading: str) -> ColumnRule:
        if self.kind == "text":
            return self._text()
        is_date = self.kind == "date"
        self._refuse_strays(reading)
        missing = self.trained.get("missing") or self._sentinels(reading)
        shown = reading if self.shows_reading else None
        if is_date:
            self._check_dates(reading)
            is_local = not self.trained or "local" in self.trained
            dates = Dates(np.empty(0, "M8[us]"), shown, is_local, missing)
            return ColumnRule(dates, reading)
        self._check_numbers(reading)
        return ColumnRule(Numbers(np.empty(0), shown, self._unit(), missing), reading)

    def _text(self) -> ColumnRule:
        survey, words = self.survey, self.survey["word"].distinct
        not_missing = [*self.options.not_missing, *self.trained.get("not_missing", [])]
        found = MISSING.intersection(survey["missing"].distinct) - {""}
        missing = found.difference(not_missing)
        others = survey.size("word", "rival", "date") or are_boxes(survey)
        numeric = (
            bool(survey.size("number")) and not others and DAYS not in survey.units
        )
        if self.trained:
            numeric = "numeric" in self.trained
        elif (
            "NA" in missing
            and words
            and all(map(PLACE_CODE.fullmatch, words))
            and not survey.size("number")
        ):
            missing -= {"NA"}
            self._note(
                f"`NA` is read as a code, like {quoted(words[0])}. If it means no "
                "value, add --missing NA"
            )
        elif not self.is_given:
            self._check_text()
        column = Text(
            np.empty(0, np.int32), sorted(found - missing), numeric, sorted(missing)
        )
        is_boolean = not self.trained and "boolean" in survey.facts
        return ColumnRule(column, not_missing=not_missing, is_boolean=is_boolean)

    def _check_text(self) -> None:
        cells = self.survey["band"].distinct
        digits = [*filter(is_mostly_digits, cells)]
        if are_padded_codes(self.survey):
            self._note(
                f"cells such as {quoted(self.survey['padded'].cell)} are read as "
                "codes. If they are amounts, add --continuous"
            )
        elif len(digits) > max(FEW, len(cells) / 2) and not CODE_NAME.search(self.name):
            self._note(
                f"cells such as {listed(digits[:2])} are read as text. If they are "
                "amounts or dates, write them as plain numbers or as 2024-01-31"
            )

    def _check_numbers(self, mark: str) -> None:
        found = self.survey.range(mark)
        if self.trained or not (limits := found.limits):
            return
        least, most = _DAY_NUMBERS
        if DATE_NAME.search(self.name) and least < limits[0] <= limits[-1] < most:
            self._note(
                "the cells are read as plain numbers. If they are dates, or a "
                "spreadsheet's day numbers, write them as 2024-01-31"
            )
        if (padded := self.survey["padded"]).size and not self.shows_reading:
            self._note(
                f"cells such as {quoted(padded.cell)} are read as numbers. If they "
                "are codes, add --categorical"
            )
        if len(self.survey["number"].distinct) > FEW:
            odd = {*found.far_ends(10)}
            if len(below := found.negative_codes()) == 1 and below[0] < found.low - 1:
                odd.update(filter(is_sentinel, below))
            for far in map(written, sorted(odd - {*found.sentinels()})):
                self._note(
                    f"{far} lies far from the other values. If it means no value, "
                    f"add --missing {far}"
                )

    def _check_dates(self, order: str) -> None:
        if (short := self.survey["short year"]).size:
            limits = (
                np.array(self.survey.range(order).limits, "M8[Y]").astype(int) + 1970
            )
            if limits[0] < 1960 and limits[-1] >= 2040:
                raise ValueError(
                    f"{self._show(short)} has a two-digit year, and the column leaves "
                    "its century in doubt. Write years with four digits."
                )
            self._note(f"two-digit years are read as {limits[0]} to {limits[-1]}")
        if self.shows_reading:
            words = {"d": "day", "m": "month", "y": "year"}
            self._note(f"dates are read as {', '.join(words[part] for part in order)}")
        if (digits := self.survey["digits of a date"]).size:
            self._note(
                f"cells such as {quoted(digits.cell)} are read as dates. If they are "
                "not, add --continuous or --categorical"
            )

    def _may_start_with_year(self) -> bool:
        """Nearly every 31/01/24 is a date in 2031 too, but years vary the least."""
        if not (short := self.survey.size("short year")):
            return False
        usual = min(ORDERS[:2], key=lambda order: self.survey.size(("fails", order)))
        if 2 * self.survey.size(("fails", usual)) > short:
            return True
        theirs, own = (self.survey.range(order).limits for order in (usual, "ymd"))
        return bool(own) and own[-1] - own[0] < theirs[-1] - theirs[0]

    def _sentinels(self, reading: str) -> list[str]:
        if self.trained or self.is_id:
            return []
        found = [*map(written, self.survey.range(reading).sentinels())]
        cells = self.survey["number"].distinct
        if 3 * len([*filter(_PRICE.fullmatch, cells)]) > 2 * len(cells) > 0:
            found = [each for each in found if not _PRICE.fullmatch(each)]
        sentinels = [each for each in found if each not in self.options.not_missing]
        for each in sentinels:
            self._note(
                f"{each} repeats far from the other values, and is read as missing. "
                f"If it is a real value, add --not-missing {each}"
            )
        return sentinels

    def _unit(self) -> str:
        """Refuse `$5` beside `€5`, and `5%` or `5 kg` beside a bare `5`."""
        units = self.survey.units
        if MINUTES in units and DAYS in units:
            hours = 24 * np.array(values_of([*units.pop(DAYS).distinct], "."))
            if 2 * np.sum(hours > 6) > len(hours):  # too long to be like the others
                raise ValueError(
                    f"{self._show(units[MINUTES])} could be hours and minutes, or "
                    "minutes and seconds. Write all its times with three parts."
                )
        if any(map(is_currency, units)):
            units.pop("", None)
        commonest = sorted(units, key=lambda unit: (-units[unit].size, units[unit].row))
        usual, *odd = commonest or [""]
        if odd:
            raise ValueError(
                f"{self._show(min(units[unit] for unit in odd))} is in another unit "
                f"than the cells with {quoted(usual) if usual else 'none'}. Write the "
                "column in one unit."
            )
        if usual in _UNIT_NOTES:
            self._note(_UNIT_NOTES[usual])
        return usual

    def _refuse_strays(self, reading: str) -> None:
        """Name the first cell that is not of the column's kind."""
        survey, kind = self.survey, str(self.kind)
        traits = ["no date" if kind == "date" else "date", "word", ("fails", reading)]
        has_units = len(survey.units) > 1 and survey.units.keys() - {DAYS, MINUTES}
        if kind == "number" and not self.trained and has_units:
            traits.append("rival")
        if (more := survey.size(*traits) - 1) < 0:
            return
        first = survey[trait := min(traits, key=survey.__getitem__)]
        if re.fullmatch(r"(?i)[-+]?(inf|infinity|[\d.]+e\+?\d{3,})", first.cell):
            kind = "finite number"
        elif kind == "number" and isinstance(trait, tuple):
            kind = f"number with the decimal mark `{reading}`"
        others = f" ({counted(more, 'more cell')} like it)" if more else ""
        remedy = f" {self.options.text_remedy}"
        raise ValueError(
            f"{self._show(first)} is not a {kind}{others}. Correct it, or pass it to "
            f"--missing if it means no value.{remedy * (not self.trained)}"
        )

    def _noted(self, mark: str) -> str:
        cell = self.survey["differ", *MARKS].cell
        if mark == "," or "," in cell:
            value = written(values_of([cell], mark)[0])
            self._note(f"{quoted(cell)} is read as {value}; see --decimal")
        return mark

    def _show(self, group: Group) -> str:
        place = self.where(int(group.row))
        return f"In column {quoted(self.name)}, {quoted(group.cell)} on {place}"

    def _note(self, decision: str) -> None:
        self.notes.append(f"In {quoted(self.name)}, {decision}.")
