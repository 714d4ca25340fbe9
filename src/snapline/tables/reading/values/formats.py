"""The spellings of numbers, durations and dates, as one table of formats.

A format describes a cell's shape: the cell with each digit written as 9, such as
`$9,999.99`. A column has few shapes, so each is matched only once. A shape may have
several readings: one for each decimal mark, or for each order of day, month and year.
"""

import re
from functools import cache, lru_cache
from typing import NamedTuple

MARKS, ORDERS = (".", ","), ("dmy", "mdy", "ymd")
DAYS, MINUTES = "days", "m:ss"  # the units of times, which are all read as days

NUMBERS = {  # and their signs
    r"\+?{before}\+?{number}{after}": 1,
    "{before}{number}[.,]{minus}+{after}": 1,  # a price with no cents: 535.-
    "{minus}{before}{number}{after}": -1,
    "{before}{minus} ?{number}{after}": -1,
    "{before}{number}{after}-": -1,
    r"\( ?{before}{number}{after} ?\)": -1,
    r"{before}\( ?{number} ?\){after}": -1,
    "(?P<before>{currency}) *-": 0,  # an accountant's zero
    "- *(?P<after>{currency})": 0,
}
DURATIONS = {  # and their units
    "(?:(?P<d>-?9+) days?,? )?(?P<sign>[-+])?(?P<H>9+):(?P<M>99):{S}": DAYS,
    "(?P<H>99?):(?P<M>99):{S} ?(?P<half>[AaPp])[Mm]": DAYS,
    "(?P<sign>-)?(?P<M>9+):{S}": MINUTES,
    r"P(?:(?P<d>9+)D)?T(?:(?P<H>9+)H)?(?:(?P<M>9+)M)?(?:(?P<S>9+(?:\.9+)?)S)?": DAYS,
    "(?!9+ [a-z]+$)(?:(?P<d>9+) ?d(?:ays?)?,? ?)?(?:(?P<H>9+) ?h(?:(?:ou)?rs?)?,? ?)?"
    "(?:(?P<M>9+) ?m(?:in(?:ute)?s?)?,? ?)?(?:(?P<S>9+) ?s(?:ec(?:ond)?s?)?)?": DAYS,
}
DATES = {  # and the orders in which they are read so
    r"{Y}{_}{m}{=}{d}\.?": ORDERS,
    "{Y}(?P<between>[-:_]){m}{=}{d}(?:[-_ t]{stamp})?": ORDERS,
    "{d}{_}{m}{=}{Y}": ("dmy",),
    "{m}{_}{d}{=}{Y}": ("mdy",),
    "{not_version}{d}{_}{m}{=}{y}": ("dmy",),
    "{not_version}{m}{_}{d}{=}{y}": ("mdy",),
    "{not_version}{y}{_}{m}{=}{d}": ("ymd",),
    "{d}{th}{~}{month}{~}{Y}": ORDERS,
    "{d}{th}{~}{month}{~}{y}": ("dmy", "mdy"),
    "{y}{~}{month}{~}{d}": ("ymd",),
    "{month}{~}{d}{th}[-/, ]+(?:{Y}|{y})": ORDERS,
    "{Y}{~}{month}{~}{d}": ORDERS,
    "{Y}年{m}月(?:{d}日)?": ORDERS,
    "{Y}(?P<m>99)(?P<d>99)?": ORDERS,
    "{Y}(?P<m>99)(?P<d>99)[t_ ]?(?P<H>99)(?P<M>99)?(?P<S>99)?z?": ORDERS,
    "{Y}(?:[-/](?=99)|-?m){m}": ORDERS,
    "{m}[-/]{Y}": ORDERS,
    "{month}{~}(?:{Y}|'?{y})": ORDERS,
    "{Y}{~}{month}": ORDERS,
    "(?:fy ?)?(?:{Y}|{y}){~}q(?P<q>9)": ORDERS,
    "q(?:tr ?)?(?P<q>9)[-/ ']+(?:fy ?)?(?:{Y}|{y})": ORDERS,
    "(?P<q>9)q ?(?:{Y}|{y})": ORDERS,
    "{Y}[- ]?w(?P<w>99)": ORDERS,
}

CURRENCY = r"(?:US|[ACR])?\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł"
# A single letter needs a space before it: `3g` and `12m` are as often labels.
_MEASURE = (
    "%|[mck]m|[mk]g|lbs?|oz|m[lL]|ft|km/h|m/s|mph|mpg|kmpl|kWh?|b?hp|cc|°[CF]?|m²"
    r"|sq\.? ?(?:ft|m)\.?|(?<= )[mglL]"
)
# These are units only where a column bears it out: `PHP 101` may be a course.
_OTHER_CURRENCY = (
    r"AED|ARS|BRL|CLP|CNY|COP|CZK|DKK|EGP|HKD|HUF|IDR|ILS|ISK|KES|KRW|MXN|MYR|NGN|NOK"
    r"|NZD|PHP|PKR|PLN|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|VND|ZAR|R[sp]\.?|\w*\$"
    r"|[\u20a0-\u20bf฿¢]"
)
_WORD = r"[^\W\d_]{1,12}(?:/[^\W\d_]{1,5})?\.?"
_OTHER_UNIT = f"{_OTHER_CURRENCY}|/?{_WORD}|‰"  # with a slash, as in $950/month
_MONTHS = (
    "january february march april may june july august september october november "
    "december",
    "januar februar märz april mai juni juli august september oktober november "
    "dezember",
    "janvier février mars avril mai juin juillet août septembre octobre "
    "novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre "
    "diciembre",
)
MONTHS = {
    name[:length]: number
    for language in _MONTHS
    for number, name in enumerate(language.split(), 1)
    for length in (3, 4, 5, None)
    if name[:length] != "jui"
}
_PARTS = {
    "minus": "[-\N{MINUS SIGN}\N{EN DASH}]",
    "currency": CURRENCY,
    "before": f"(?:(?P<before>{CURRENCY}|{_OTHER_CURRENCY}|{_WORD}(?= |9+[.,]9)) *)?",
    "after": f"(?: ?(?P<after>{CURRENCY}|{_MEASURE}|{_OTHER_UNIT}))?",
    "number": "(?P<digits>[.,]?9(?:[9.,'\u2019]| (?=999))*)(?P<power>[eE][-+]?9{1,4})?",
    "S": r"(?P<S>99(?:[.,]9+)?)",
    "stamp": r"(?P<H>99)(?:[-:.](?P<M>99)(?:[-:.](?P<S>99(?:\.9+)?))?)?",
    "Y": "(?P<Y>9999)",
    "y": "(?P<y>99)",
    "m": "(?P<m>99?)",
    "d": "(?P<d>99?)",
    "month": "(?P<month>[a-zäéû]{3,10})",
    "th": "(?:st|nd|rd|th)?",
    "_": r"(?P<between>[-/.]|\. )",
    "=": "(?P=between)",
    "~": "[-/., ]*",
    "not_version": r"(?!9\.|9+\.9\.)",  # 1.2.10
}
_CLOCK = (
    r"(?:^|t|,? +(?:at |- )?|(?<=.9999):)(?P<H>99?)(?P<colon>[:.])(?P<M>99)"
    r"(?:(?P=colon)(?P<S>99(?:[.,]9+)?))?(?![9.]) ?(?:(?P<half>[ap])\.?m\b\.?)? ?"
    r"(?:z|utc?|[a-z]{1,4}t|msk|uhr)? ?(?:(?P<sign>[-+])(?P<zH>99?):?(?P<zM>99)?)?"
    r"(?: ?(?:\([a-z ]+\)|\[?[a-z]+/[a-z_/]+\]?|[a-z]{2,3}[tc]))?"
)
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_NINES = bytes.maketrans(b"012345678", b"9" * 9)
_LONGEST = 80


class Form(NamedTuple):
    """One reading of a shape."""

    spans: dict[str, tuple[int, int]]  # of the format's fields
    sign: int = 1
    unit: str = ""
    # What else such a cell could be: a "label" (`Shop 12`), or a "word" (`3 rooms`).
    rival: str = ""


def shapes_of(cells: list[str]) -> list[bytes]:
    """Return each cell's shape.

    >>> shapes_of(["$1,200", "7 May"])
    [b'$9,999', b'9 May']
    """
    shapes = _shape("\0".join(cells)).split(b"\0")
    if len(shapes) == len(cells):
        return shapes
    return [*map(_shape, cells)]


def _shape(cell: str) -> bytes:
    return cell.encode(errors="replace").translate(_NINES)


def forms_of(shape: bytes) -> dict[str, Form]:
    """Return the shape's form in each reading that it has."""
    return _forms(shape) if len(shape) <= _LONGEST else {}


def readings_of(cell: str) -> dict[str, Form]:
    return forms_of(_shape(cell))


def is_value(cell: str) -> bool:
    """Whether it looks like a number or a date. Times of day may name columns.

    >>> [is_value(cell) for cell in ["$ (1,200.50)", "Jan-19", "Shop 12", "06:00:00"]]
    [True, True, False, False]
    """
    return len(cell) <= _LONGEST and _is_value(_shape(cell))


@lru_cache(2**13)
def _is_value(shape: bytes) -> bool:
    return any(
        not form.rival and form.unit != DAYS for form in forms_of(shape).values()
    )


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(f"{CURRENCY}|{_OTHER_CURRENCY}", unit))


def is_mostly_digits(cell: str) -> bool:
    """Whether it may be an amount or a time, unlike a code such as `A-0042`."""
    is_code = re.fullmatch(r"[^\W\d]*[-_ #]?\d+|[\da-fA-F-]{16,}", cell)
    words = re.findall(r"[^\W\d_]+", cell.lower())
    letters = sum(len(word) for word in words if word not in MONTHS)
    return not is_code and sum(map(str.isdecimal, cell)) > letters


@lru_cache(2**13)
def _forms(encoded: bytes) -> dict[str, Form]:
    shape = encoded.decode()
    if "9" not in shape and "-" not in shape:
        return {}
    dates, numbers = _date_forms(shape), _duration_forms(shape) or _number_forms(shape)
    return dates | {k: form for k, form in numbers.items() if not (dates and form.unit)}


def _number_forms(shape: str) -> dict[str, Form]:
    for template, sign in NUMBERS.items():
        if match := _compiled(template).fullmatch(shape):
            digits = match.groupdict().get("digits", "9")
            form = Form(_spans(match), sign, *_unit(match))
            if re.fullmatch("9+-", shape):  # or the ages from 50 on
                form = form._replace(rival="word")
            return {mark: form for mark in MARKS if _digits(mark).fullmatch(digits)}
    return {}


def _unit(match: re.Match[str]) -> tuple[str, str]:
    before, after = (match.groupdict().get(side) or "" for side in ("before", "after"))
    is_measure = after and _compiled(_MEASURE).fullmatch(
        match.string, *match.span("after")
    )
    if re.fullmatch(f"({CURRENCY})?", before + after * (not is_measure)):
        return before + after, ""
    is_label = before and not is_currency(before) and match["digits"].isdecimal()
    unit = before + re.sub("(?<=[a-z]{3})s$", "", after)  # 1 year, 2 years
    return unit, "label" if is_label else "word"


@cache
def _digits(mark: str) -> re.Pattern[str]:
    other = ",."[mark == ","]
    thousands = f"9{{1,3}}(?:[{other} '\u2019]999)+"
    lakhs = f"99?(?:[{other}]99)+[{other}]999"  # 12,34,567
    return re.compile(f"(?:9*|{thousands}|{lakhs})(?:[{mark}]9*)?")


def _duration_forms(shape: str) -> dict[str, Form]:
    for template, unit in DURATIONS.items():
        if match := _compiled(template).fullmatch(shape):
            is_plain = unit == DAYS and ":" in shape  # `3:10` could be a score
            form = Form(_spans(match), 1, unit, "" if is_plain else "word")
            return dict.fromkeys(MARKS, form)
    return {}


def _date_forms(shape: str) -> dict[str, Form]:
    """Blank the weekday and the time of day, wherever it stands, and match the rest."""
    day, spans = re.sub(_WEEKDAY, lambda found: " " * len(found[0]), shape.lower()), {}
    if (":" in day or " " in day) and (clock := _compiled(_CLOCK).search(day)):
        spans = _spans(clock)
        day = day[: clock.start()] + " " * len(clock[0]) + day[clock.end() :]
    forms: dict[str, Form] = {}
    ends = len(day) - len(day.lstrip()), len(day.rstrip())
    for template, orders in DATES.items():
        match = _compiled(template).fullmatch(day, *ends)
        if match and match.groupdict().get("month", "may") in MONTHS:
            forms = dict.fromkeys(orders, Form(spans | _spans(match))) | forms
    return forms


@cache
def _compiled(template: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"\{([^\d}]+)\}", lambda name: _PARTS[name[1]], template))


def _spans(match: re.Match[str]) -> dict[str, tuple[int, int]]:
    return {name: match.span(name) for name, text in match.groupdict().items() if text}
