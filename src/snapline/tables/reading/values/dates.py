"""Dates as people write them: `2024-01-31`, `31/01/2024`, `Jan 31, 2024 2:30 PM`."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

ORDERS = ("dmy", "mdy", "ymd")
LAST_SHORT_YEAR = 49  # 49 is 2049 and 50 is 1950

_NAMES = (
    "january february march april may june july august september october november "
    "december"
)
_MONTHS = {
    name[:length]: str(number)
    for number, name in enumerate(_NAMES.split(), 1)
    for length in (3, 4, None)
}
_NAME = "|".join(_MONTHS)
_WEEKDAY = "mon|tue|wed|thu|fri|sat|sun"
FIRST_WORD = "|".join([_WEEKDAY, *(name[:3] for name in _NAMES.split())])
LATER_WORD = r"st|nd|rd|th|t\d|[ap]m|z$|utc|gmt"
_DATE = re.compile(
    rf"(?:(?:{_WEEKDAY})[a-z]*,? )?"
    r"(?P<day>\d{4}(?P<a>[-/.])\d\d?(?P=a)\d\d?"
    r"|\d\d?(?P<b>[-/.])\d\d?(?P=b)\d{4}"
    r"|\d\d?(?P<c>[-/])\d\d?(?P=c)\d\d|\d\d\.\d\d\.\d\d"  # not 1.2.10, a version
    rf"|\d\d?(?:st|nd|rd|th|\.)?[- /]?(?:{_NAME})[.,]?[- /]?(?:\d\d){{1,2}}"
    rf"|(?:{_NAME})\.?[- /]\d\d?(?:st|nd|rd|th)?(?:, ?|[- /])(?:\d\d){{1,2}}"
    rf"|\d{{4}}[- /](?:{_NAME})[- /]\d\d?"
    rf"|(?:19|20)\d\d-\d\d|(?:{_NAME})[- ]\d{{4}})"
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt|(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?",
    re.ASCII,
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def parse_date(cell: str, order: str) -> int | None:
    """Return microseconds since 1970 in UTC. `order` decides what the cell leaves open.

    >>> parse_date("02/01/1970", "dmy") == parse_date("Jan 2, 1970", "dmy") == 86400e6
    True
    """
    if not (match := _DATE.fullmatch(cell.lower())):
        return None
    midnight = _midnight(match["day"], order)
    if midnight is None or not match["hour"]:
        return midnight
    hour = int(match["hour"])
    if hour > (12 if match["half"] else 23):
        return None
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    minutes = 60 * hour + int(match["minute"])
    if match["sign"]:
        offset = 60 * int(match["hours"]) + int(match["minutes"] or 0)
        minutes += -offset if match["sign"] == "+" else offset
    return midnight + 60_000_000 * minutes + round(1e6 * float(match["second"] or 0))


@lru_cache(maxsize=2**14)  # many times of day share a date
def _midnight(text: str, order: str) -> int | None:
    fields = re.findall(rf"\d+|(?:{_NAME})(?![a-z])", text)
    if len(fields) == 2:  # a month
        fields.append("1")
        order = "myd" if fields[0] in _MONTHS else "ymd"
    elif fields[0] in _MONTHS:
        order = "mdy"
    elif len(fields[0]) == 4:
        order = "ymd"
    elif fields[1] in _MONTHS and (order == "mdy" or len(fields[2]) == 4):
        order = "dmy"
    elif len(fields[2]) == 4 and order == "ymd":
        return None
    year, month, day = (fields[order.index(part)] for part in "ymd")
    if len(year) <= 2:
        year = str(int(year) + (2000 if int(year) <= LAST_SHORT_YEAR else 1900))
    try:
        date = datetime(int(year), int(_MONTHS.get(month, month)), int(day), tzinfo=UTC)
    except ValueError:
        return None
    return (date - _EPOCH) // timedelta(microseconds=1)


def is_date(cell: str) -> bool:
    return any(parse_date(cell, order) is not None for order in ORDERS)


def day_of(cell: str) -> str | None:
    """Return a date without its time of day, or None for anything else."""
    match = _DATE.fullmatch(cell.lower())
    return match["day"] if match and is_date(cell) else None


def possible_orders(cells: list[str]) -> list[str]:
    """List the orders that read the most cells, leaving out any that reads them alike.

    >>> possible_orders(["01/02/2024"]), possible_orders(["01/02/2024", "1/31/2024"])
    (['dmy', 'mdy'], ['mdy'])
    """
    days = list({m["day"] for cell in cells if (m := _DATE.fullmatch(cell.lower()))})
    orders = list(ORDERS)
    # Nearly every 31/01/24 is also a date in 2031, but years vary less than days do.
    if len({day[:2] for day in days}) >= len({day[-2:] for day in days}):
        orders.remove("ymd")
    readings = {order: [_midnight(day, order) for day in days] for order in orders}
    fewest = min(reading.count(None) for reading in readings.values())
    best = [order for order in orders if readings[order].count(None) == fewest]
    if best[0] == "dmy" and all("." in day for day in days):  # nobody writes 01.31.2024
        return best[:1]
    return best[:1] + [o for o in best[1:] if readings[o] != readings[best[0]]]


def shows_order(cell: str) -> bool:
    """Whether a date is spelt so that day and month could have been the other way."""
    return bool(re.match(r"\d\d?[-/.]\d", cell))


def has_short_year(cell: str) -> bool:
    match = _DATE.fullmatch(cell.lower())
    return bool(match and not re.search(r"\d{4}", match["day"]))
