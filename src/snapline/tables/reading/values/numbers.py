"""Numbers as people write them: `1,234.5`, `1.234,5`, `-$12`, `(12)`, `7 %`, `3 kg`."""

import re
from collections.abc import Iterable

MARKS = (".", ",")
CURRENCY = r"(?:US|[ACR])?\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł"
# A single letter needs a space before it: `3g` and `12m` are as often labels.
MEASURE = (
    "[mck]m|[mk]g|lbs?|oz|m[lL]|ft|km/h|m/s|mph|mpg|kmpl|kWh?|b?hp|cc|°[CF]?|m²|sq ?ft"
    "|(?<= )[mglL]"
)
DAYS = "days"  # the unit of durations and times of day
# As Python, pandas and DuckDB spell them. Without seconds, `3:10` could be a score.
_TIME = re.compile(
    r"(?:(-?\d{1,9}) days?,? )?([-+]?)(\d{1,9}):([0-5]\d):([0-5]\d(?:\.\d+)?)"
)
_SIGN = "[-+\N{MINUS SIGN}]?"


def _grammar(mark: str, other: str) -> re.Pattern[str]:
    thousands = f"[{other} '\N{RIGHT SINGLE QUOTATION MARK}]"
    whole = (
        rf"\d+|[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+"
        rf"|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"  # lakhs: 12,34,567
    )
    return re.compile(
        rf"(?P<debit>\()?(?P<prefix>{_SIGN}(?:(?P<before>{CURRENCY}) ?)?)"
        rf"(?P<sign>(?<![-+]){_SIGN})(?=[{mark}]?\d)(?P<whole>{whole})?"
        rf"(?:[{mark}](?P<fraction>\d*))?(?:[eE](?P<exponent>[-+]?\d{{1,4}}))?"
        rf"(?: ?(?P<after>%|{CURRENCY}|{MEASURE}))?(?(debit)\)|(?P<minus>-)?)"
    )


_GRAMMAR = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_GROUPING = str.maketrans("", "", ".,' \N{RIGHT SINGLE QUOTATION MARK}")


def parse_number(cell: str, mark: str) -> tuple[float, str] | None:
    """Return the value and the unit of a cell that has the decimal mark `mark`.

    >>> parse_number("1.234,50 €", ","), parse_number("7.5%", ".")
    ((1234.5, '€'), (0.075, '%'))
    >>> parse_number("1 day, 6:00:00", ".")
    (1.25, 'days')
    """
    if not (match := _GRAMMAR[mark].fullmatch(cell)):
        return _parse_time(cell)
    debit, prefix, before, sign, whole, fraction, exponent, after, minus = match.groups(
        ""
    )
    power = int(exponent or 0) - 2 * (after == "%")
    value = float(f"{whole.translate(_GROUPING)}.{fraction}e{power}")
    negative = debit or minus or (sign or prefix[:1]) in ("-", "\N{MINUS SIGN}")
    return -value if negative else value, before + after


def _parse_time(cell: str) -> tuple[float, str] | None:
    if not (match := _TIME.fullmatch(cell)):
        return None
    days, sign, hours, minutes, seconds = match.groups("0")
    clock = 3600 * int(hours) + 60 * int(minutes) + float(seconds)
    return int(days) + (-clock if sign == "-" else clock) / 86400, DAYS


def is_numeral(cell: str) -> bool:
    return bool(_GRAMMAR["."].fullmatch(cell) or _GRAMMAR[","].fullmatch(cell))


def is_number(cell: str) -> bool:
    """Whether a cell is a numeral or a time."""
    return is_numeral(cell) or bool(_TIME.fullmatch(cell))


def is_infinite(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(inf|infinity|[\d.]+e\+?\d{3,})", cell.lower()))


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(CURRENCY, unit))


def marks_shown(cells: Iterable[str]) -> list[str]:
    """List the decimal mark of each cell that can be read in only one way.

    >>> marks_shown(["12", "1,234", "1,5", "1,234,567", "word"])
    [',', '.']
    """
    point, comma = _GRAMMAR["."].fullmatch, _GRAMMAR[","].fullmatch
    fits = ((point(c), comma(c)) for c in cells if "." in c or "," in c)
    return ["." if a else "," for a, b in fits if bool(a) != bool(b)]


def plain_level(cell: str) -> str:
    """Spell a number that names a category in one way.

    >>> [plain_level(cell) for cell in ["1.0", "+1", "2,5", "007", "1.10"]]
    ['1', '1', '2.5', '007', '1.10']
    """
    if match := re.fullmatch(r"\+?(-?\d+)(?:[.,]0{0,2}|\.0+)?", cell):
        return match[1]
    return cell.replace(",", ".") if marks_shown([cell]) == [","] else cell
