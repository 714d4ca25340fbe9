"""Read many cells at once: those of one shape have their fields in the same places."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables.reading.levels import numbered_by_first
from snapline.tables.reading.values.formats import (
    DAYS,
    MARKS,
    MINUTES,
    MONTHS,
    Form,
    forms_of,
    shapes_of,
)

LAST_SHORT_YEAR = 49  # 49 is 2049 and 50 is 1950
_MOST_SHAPES = 2000  # more than any column of numbers or dates has


@dataclass(frozen=True)
class Parsed:
    shapes: list[bytes]
    shape_codes: NDArray[np.int32]  # of each cell
    forms: list[dict[str, Form]]  # of the first shapes
    readings: dict[str, NDArray[Any]]  # NaN or NaT for a cell that has no such reading


@np.errstate(over="ignore")
def parse(cells: list[str], is_local: bool = True) -> Parsed:
    """Read cells in every way that some of them allow.

    A time is the one on the local clock, or else is converted to UTC.

    >>> readings = parse(["1.234", "(7,5 %)"]).readings
    >>> readings["."].tolist(), readings[","].tolist()
    ([1.234, nan], [1234.0, -0.075])
    """
    shapes, codes = numbered_by_first(shapes_of(cells))
    forms = [*map(forms_of, shapes[:_MOST_SHAPES])]
    readings: dict[str, NDArray[Any]] = {}
    if any(forms):
        order, ends = codes.argsort(kind="stable"), np.bincount(codes).cumsum()
        letters = np.array(cells, object)[order]
    for code in (code for code, found in enumerate(forms) if found):
        span = slice(ends[code - 1] if code else 0, ends[code])
        alike, known = _Alike(letters[span], shapes[code].decode()), None
        for reading, form in forms[code].items():
            if form is not known or (reading in MARKS and not alike.shape.isdecimal()):
                values, known = alike.read(form, reading, is_local), form
            if reading not in readings:
                readings[reading] = np.full(len(cells), None, values.dtype)
            readings[reading][order[span]] = values
    return Parsed(shapes, codes, forms, readings)


def values_of(words: Iterable[str], readings: Iterable[str]) -> list[Any]:
    """Return what these words are in any of these readings."""
    found = parse([*words]).readings
    return [*chain.from_iterable(found.get(reading, ()) for reading in readings)]


class _Alike:
    """Cells of one shape, as a matrix of their letters."""

    def __init__(self, cells: NDArray[Any], shape: str) -> None:
        text = "".join(cells).encode("ascii", "replace")
        self.letters = np.frombuffer(text, np.uint8).reshape(len(cells), len(shape))
        self.shape = shape

    def read(self, form: Form, reading: str, is_local: bool) -> NDArray[Any]:
        if reading not in MARKS:
            return self._dates(form, is_local)
        if form.unit in (DAYS, MINUTES):
            return self._days(form)
        return self._numbers(form, reading)

    def _text(self, form: Form, field: str) -> str:
        return self.shape[slice(*form.spans.get(field, (0, 0)))]

    def _field(self, form: Form, field: str, default: int = 0) -> NDArray[np.int64]:
        """Return the whole number that the field's first digits make."""
        if not (digits := re.search("9{1,18}", self._text(form, field))):
            return np.full(len(self.letters), default)
        first, last = (form.spans[field][0] + end for end in digits.span())
        powers = 10 ** np.arange(last - first, dtype=np.int64)[::-1]
        return (self.letters[:, first:last] - ord("0")) @ powers

    def _floats(self, form: Form, field: str, marks: str, power: bytes = b"") -> Any:
        """Keep the digits, the decimal mark and the exponent, for NumPy to round."""
        if field not in form.spans:
            return np.zeros(len(self.letters))
        kept = [i for i in range(*form.spans[field]) if self.shape[i] in f"9{marks}"]
        plain = self.letters[:, [*kept, *range(*form.spans.get("power", (0, 0)))]]
        plain[plain == ord(",")] = ord(".")
        text = np.ascontiguousarray(plain).view(f"S{plain.shape[1]}").ravel()
        return (text + power if power else text).astype(float)

    def _numbers(self, form: Form, mark: str) -> NDArray[np.float64]:
        if form.unit != "%":
            values = self._floats(form, "digits", mark)
        elif "power" in form.spans:
            values = self._floats(form, "digits", mark) / 100
        else:
            values = self._floats(form, "digits", mark, b"e-2")
        if self._text(form, "digits").partition(mark)[0].strip("9"):  # in thousands
            values[self.letters[:, form.spans["digits"][0]] == ord("0")] = np.nan
        return form.sign * values

    def _days(self, form: Form) -> NDArray[np.float64]:
        hours, minutes, days = (self._field(form, f).astype(float) for f in "HMd")
        seconds = self._floats(form, "S", ".,")
        if half := self._text(form, "half").lower():
            hours = np.where(hours <= 12, hours % 12 + 12 * (half == "p"), np.nan)
        clock = (3600 * hours + 60 * minutes + seconds) / 86400
        days *= -1 if "-" in self._text(form, "d") else 1
        days += -clock if self._text(form, "sign") == "-" else clock
        if ":" in self.shape:
            days[(seconds >= 60) | (minutes >= 60) & (form.unit == DAYS)] = np.nan
        return days

    def _dates(self, form: Form, is_local: bool) -> NDArray[np.datetime64]:
        days, is_valid = self._calendar(form)
        hour, minute = self._field(form, "H"), self._field(form, "M")
        seconds, half = self._floats(form, "S", ".,"), self._text(form, "half").lower()
        is_valid &= (hour <= (12 if half else 23)) & (minute < 60) & (seconds < 60)
        minute += 60 * (hour % 12 + 12 * (half == "p") if half else hour)
        if not is_local:
            offset = 60 * self._field(form, "zH") + self._field(form, "zM")
            minute += offset if self._text(form, "sign") == "-" else -offset
        clock = 60_000_000 * minute + np.rint(1e6 * seconds).astype(np.int64)
        times = days.astype("M8[us]") + clock.astype("m8[us]")
        times[~is_valid] = None
        return times

    def _calendar(self, form: Form) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Return the days, and which of them exist."""
        short = self._field(form, "y")
        year = short + np.where(short <= LAST_SHORT_YEAR, 2000, 1900)
        year = self._field(form, "Y") if "Y" in form.spans else year
        month = self._field(form, "m", MONTHS.get(self._text(form, "month").lower(), 1))
        month += 3 * (self._field(form, "q", 1) - 1)
        months = (12 * (year - 1970) + month - 1).astype("M8[M]")
        days = months.astype("M8[D]") + (self._field(form, "d", 1) - 1)
        is_valid = (days.astype("M8[M]") == months) & (month >= 1) & (month <= 12)
        if "w" in form.spans:  # the first week holds January 4th
            week = self._field(form, "w")
            days = np.busday_offset(days + 3, week - 1, "backward", "Mon")
            is_valid &= (week >= 1) & (week <= 53)
        if not {"between", "month"} & form.spans.keys():  # 1234-05 is a part's number
            is_valid &= (year >= 1900) & (year < 2100)
        return days, is_valid & (year > 0)
