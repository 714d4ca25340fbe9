"""The functions of a program, in the standard library alone.

An exported module holds a copy of those that it uses. NaN is a missing number, and
arithmetic that has no result gives NaN too.
"""

import bisect
import datetime
import functools
import math
import numbers
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from snapline.texts import folded, loosely, spaced, tidy

MISSING_NUMBERS = ("", "?", "na", "n/a", "nan", "nat", "none", "null")
MISSING_LEVELS = (
    *("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>"),
    *("NaN", "nan", "NaT", "NULL", "null", r"\N"),
)
FALSE, TRUE = ("false", "no", "f", "n"), ("true", "yes", "t", "y")


def matched(record: Mapping[Any, Any], columns: Sequence[str]) -> Mapping[str, Any]:
    """Find each column's key: as spelt, or else whatever its case and spacing."""
    absent = [name for name in columns if name not in record]
    found = record
    for name in absent:
        own = [
            k for k in record if k not in columns and loosely(str(k)) == loosely(name)
        ]
        if len(own) != 1:
            raise ValueError(f"The key {name!r} is absent. For no value, give None.")
        found = {**found, name: record[own[0]]}
    return found


def written(value: Any, key: str) -> str | None:
    """Spell one value as a file would."""
    if isinstance(value, str):
        return value
    text = str(value)
    if text in ("None", "nan", "NaN", "NaT", "<NA>"):
        return None
    if text in ("True", "False"):
        return text.lower()
    is_numpy_scalar = getattr(value, "ndim", None) == 0
    if not (is_numpy_scalar or isinstance(value, numbers.Number | datetime.date)):
        raise ValueError(f"{key!r} must be a number, a text or a date, not {text:.60}.")
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def number(
    record: Mapping[Any, Any],
    key: str,
    codes: Collection[float] = (),
    words: Collection[str] = (),
    truths: bool = False,
    decimal: str = ".",
) -> float:
    """Read a number. `codes` and `words` stand for a missing one."""
    value = record[key]
    if type(value) not in (float, int):
        text = (written(value, key) or "").strip().lower()
        if text in MISSING_NUMBERS or text in words:
            return math.nan
        if truths and text in FALSE + TRUE:
            return float(text in TRUE)
        is_plain = re.fullmatch(rf"[-+]?[0-9]*[.{decimal}]?[0-9]+(e[-+]?[0-9]+)?", text)
        # Where the decimal mark is a comma, the text 1.200 is over a thousand.
        is_grouped = decimal == "," and isinstance(value, str) and text[-4:-3] == "."
        if is_grouped or not is_plain:
            raise ValueError(f"{key!r} must be a number, not {value!r:.60}.")
        is_real = isinstance(value, numbers.Real)
        value = float(value if is_real else text.replace(",", "."))
    if abs(value) > 1e308:
        raise ValueError(f"{key!r} must be a finite number, not {value!r:.60}.")
    return math.nan if value in codes else float(value)


def date(
    record: Mapping[Any, Any],
    key: str,
    codes: Collection[float] = (),
    words: Collection[str] = (),
    utc: bool = False,
) -> float:
    """Read a date as days since 1970: by its own clock, or else in UTC."""
    value = record[key]
    text = (written(value, key) or "").strip()
    if text.lower() in MISSING_NUMBERS or text.lower() in words:
        return math.nan
    try:
        moment = datetime.datetime.fromisoformat(text.replace("W", "?"))  # no weeks
    except ValueError:
        fault = f"{key!r} must be a date such as 2024-01-31, not {value!r:.60}."
        raise ValueError(fault) from None
    since = moment.replace(tzinfo=None) - datetime.datetime(1970, 1, 1)
    if utc and (offset := moment.utcoffset()):
        since -= offset
    days = since / datetime.timedelta(days=1)
    return math.nan if days in codes else days


def level(
    record: Mapping[Any, Any],
    key: str,
    matching: str = "folded",
    not_missing: tuple[str, ...] = (),
    numeric: bool = False,
) -> str | None:
    """Read a level, in the one spelling that the tables below have."""
    text = written(record[key], key)
    if text is None or matching == "exact":
        return text
    spell = _level_key if len(text) < 200 else _level_key.__wrapped__
    return spell(text, matching, not_missing, numeric)


@functools.lru_cache(10_000)
def _level_key(
    text: str, matching: str, not_missing: tuple[str, ...], numeric: bool
) -> str | None:
    text = tidy(text)
    is_missing = text in MISSING_LEVELS or (numeric and text.lower() in MISSING_NUMBERS)
    if is_missing and text not in not_missing:
        return None
    if numeric:
        text = re.sub(r"^\+?(-?\d+)(\.0*)?$", r"\1", text)
    return folded(text) if matching == "folded" else spaced(text)


def fill(x: float, otherwise: float) -> float:
    return otherwise if x != x else x


def is_missing(x: float) -> float:
    return float(x != x)


def finite(x: float) -> float:
    return x if abs(x) < math.inf else math.nan


def divide(x: float, y: float) -> float:
    return x / y if y else math.nan


def power(x: float, y: float) -> float:
    try:
        return math.nan if x != x or y != y else math.pow(x, y)
    except (ValueError, OverflowError):
        return math.nan


def is_below(x: float, y: float) -> float:
    return 1.0 if x < y else 0.0 if x >= y else math.nan


def is_at_least(x: float, y: float) -> float:
    return 1.0 if x >= y else 0.0 if x < y else math.nan


def is_equal(x: float, y: float) -> float:
    return math.nan if x != x or y != y else float(x == y)


def log(x: float) -> float:
    return math.log(x) if x > 0 else math.nan


def log1p(x: float) -> float:
    return math.log1p(x) if x > -1 else math.nan


def exp(x: float) -> float:
    return math.inf if x > 709.78 else math.exp(x)


def sqrt(x: float) -> float:
    return math.sqrt(x) if x >= 0 else math.nan


def absolute(x: float) -> float:
    return abs(x)


def floor(x: float) -> float:
    return x // 1


def modulo(x: float, y: float) -> float:
    return x % y


def sine(turns: float) -> float:
    return math.sin(2 * math.pi * (turns % 1))


def cosine(turns: float) -> float:
    return math.cos(2 * math.pi * (turns % 1))


def clip(x: float, low: float, high: float) -> float:
    return low if x < low else high if x > high else x


def sigmoid(x: float) -> float:
    return 0.0 if x < -700 else 1 / (1 + math.exp(-x))


def log_sigmoid(x: float) -> float:
    return x if x < -40 else -math.log1p(math.exp(-x))


def greatest(*values: float) -> float:
    return max(values)


def argmax(*values: float) -> float:
    """Return the position of the first greatest value."""
    return math.nan if values[0] != values[0] else values.index(max(values))


def curve(x: float, knots: Sequence[float], values: Sequence[float]) -> float:
    """Follow straight lines between the knots, and stay flat beyond the ends."""
    if not knots[0] < x < knots[-1]:
        return x if x != x else values[0] if x <= knots[0] else values[-1]
    i = bisect.bisect(knots, x) - 1
    slope = (values[i + 1] - values[i]) / (knots[i + 1] - knots[i])
    return values[i] + slope * (x - knots[i])
