"""SQL that converts a column's usual cells, chosen from its first few.

A shortcut affects only the speed. It gives null for any cell of which it is not sure,
and `numbers` and `dates` then read that cell.
"""

import re
from dataclasses import dataclass, replace

from snapline.tables.reading.table import Kind, ReadOptions
from snapline.tables.reading.values import dates, numbers
from snapline.tables.reading.workspace import literal

BINARY_TYPE = re.compile(r"u?(tiny|small|big|huge)?int(eger)?|float|double")
NUMBER_TYPE = re.compile(rf"{BINARY_TYPE.pattern}|decimal")
DAYS_TYPE = "days"  # beside DuckDB's types: a duration that is already a number
_CLOCK = r"\d\d?:\d\d(:\d\d)?( [AP]M)?"
_CLOCK_FORMATS = ("%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p")


@dataclass(frozen=True)
class Shortcut:
    kind: Kind
    template: str  # with @ for the column
    unit: str = ""  # of the numbers that it converts
    date_order: str | None = None  # that it assumes

    def sql(self, column: str) -> str:
        return self.template.replace("@", column)

    def without_underscores(self) -> "Shortcut":
        """DuckDB would take a code such as `2024_01` for the number 202401."""
        return replace(self, template=f"if(contains(@, '_'), NULL, {self.template})")


def find_shortcut(
    sql_type: str, kind: Kind | None, sample: list[str], options: ReadOptions
) -> Shortcut | None:
    if kind in (None, "number"):
        if NUMBER_TYPE.fullmatch(sql_type):
            return Shortcut("number", "@::DOUBLE")
        if sql_type in ("interval", "time", "time_ns"):
            return Shortcut("number", "epoch(@) / 86400", numbers.DAYS)
        if sql_type == DAYS_TYPE:
            return Shortcut("number", "@", numbers.DAYS)
        found = list(filter(numbers.is_number, sample))
        if sql_type == "varchar" and (
            kind or not sample or 2 * len(found) > len(sample)
        ):
            return _for_numbers(found, options.decimal)
    if kind in (None, "date"):
        if sql_type == "timestamp with time zone":
            return Shortcut("date", "make_timestamp(epoch_us(@))")
        if sql_type.startswith(("date", "timestamp")):
            return Shortcut("date", "try_cast(@ AS TIMESTAMP)")
        if sql_type == "varchar" and sample and dates.is_date(sample[0]):
            return _for_dates(sample, options.date_order)
    return None


def _only(pattern: str, sql: str) -> str:
    return f"if(regexp_full_match(@, {literal(pattern)}), {sql}, NULL)"


def _for_numbers(sample: list[str], mark: str | None) -> Shortcut:
    with_point = "@" if mark == "." else "replace(@, ',', '.')"
    dressed = [cell for cell in sample if re.search(rf"[^-+\deE{mark}]", cell)]
    if mark and dressed and (number := numbers.parse_number(dressed[0], mark)):
        unit, group = number[1], "," if mark == "." else "."
        if unit not in ("%", numbers.DAYS):
            sign = re.escape(unit)
            digits = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d+)?"
            bare = f"replace(replace(@, '{unit}', ''), '{group}', '')"
            cast = f"try_cast({with_point.replace('@', bare)} AS DOUBLE)"
            pattern = f"-?{sign}{digits}|-?{digits} ?{sign}"
            return Shortcut("number", _only(pattern, cast), unit)
    if mark == ".":
        return Shortcut("number", "try_cast(@ AS DOUBLE)")
    cast = f"try_cast({with_point if mark else '@'} AS DOUBLE)"
    return Shortcut("number", f"if(contains(@, '.'), NULL, {cast})")


def _for_dates(sample: list[str], order: str | None) -> Shortcut | None:
    iso = r"\d{4}-\d\d-\d\d([ T]([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,6})?)?Z?)?"
    if re.fullmatch(iso, sample[0]):
        return Shortcut("date", _only(iso, "try_cast(@ AS TIMESTAMP)"))
    match = re.fullmatch(rf"\d\d?([-/.])\d\d?\1\d{{4}}( {_CLOCK})?", sample[0])
    order = order or _proven_order(sample)
    if not match or order not in ("dmy", "mdy"):
        return None
    day = match[1].join("%Y" if part == "y" else f"%{part}" for part in order)
    formats = [f"{day} {clock}" for clock in _CLOCK_FORMATS] if match[2] else [day]
    pattern = rf"\d\d?.\d\d?.\d{{4}}( {_CLOCK})?"
    sql = _only(pattern, f"try_strptime(@, [{', '.join(map(literal, formats))}])")
    return Shortcut("date", sql, date_order=order)


def _proven_order(sample: list[str]) -> str | None:
    """Rows that all fall on `01/01/2024` prove nothing about those below them."""
    orders = [
        order
        for order in ("dmy", "mdy")
        if all(dates.parse_date(cell, order) is not None for cell in sample)
    ]
    return orders[0] if len(orders) == 1 else None
