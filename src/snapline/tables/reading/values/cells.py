"""Fetch a piece's columns. DuckDB casts the plain cells, and the rest come as text.

A cast affects only the speed: it gives null for any cell of which it is not sure.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, filterfalse, islice
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from snapline.tables.reading.levels import numbered_by_first, recoded
from snapline.tables.reading.table import MISSING, Kind
from snapline.tables.reading.values.formats import DAYS
from snapline.tables.reading.values.missing import is_missing
from snapline.tables.reading.workspace import Query, literal
from snapline.tables.words import tidy

NUMBER_TYPE = re.compile(r"u?(tiny|small|big|huge)?int(eger)?|float|double|decimal")
EXACT = 2**53  # a float may round a larger whole number
THREE_PLACES = "three places"  # such as 1.234, whose point may separate thousands


class Cast(NamedTuple):
    sql: str  # with @ for the column
    mark: str = ""  # the decimal mark that it assumes
    unit: str = ""


_DOUBLE = "try_cast(@ AS DOUBLE)"
_ISO = r"\d{4}-\d\d-\d\d([ T]([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,6})?)?Z?)?"
POINT = Cast(_DOUBLE, ".")
_COMMA = Cast("if('.' IN @, NULL, try_cast(replace(@, ',', '.') AS DOUBLE))", ",")
_UNSURE = Cast(f"if(@[-4] = '.', {_DOUBLE}, NULL)", THREE_PLACES)
_WHOLE = Cast(
    f"if('.' IN @ OR @ BETWEEN '00' AND '0:' OR strlen(@) > 15, NULL, {_DOUBLE})"
)
_TIMESTAMP = Cast(f"if(regexp_full_match(@, '{_ISO}'), try_cast(@ AS TIMESTAMP), NULL)")
_PLAIN = re.compile(r"(?m)^[-+]?\d*[.,]?\d+(?:[eE][-+]?\d+)?$")
_SHOWS = {
    m: re.compile(rf"(?m)^(?![-+]?[1-9]\d?\d?.\d{{3}}$)[-+]?\d*[{m}]\d+(?:[eE].*)?$")
    for m in ".,"
}
USUAL_MISSING = ", ".join(map(literal, sorted(MISSING)))


@dataclass(frozen=True)
class Plan:
    """What is known of a column before it is read."""

    kind: Kind | None = None
    head: Sequence[str] = ()  # its first cells, if they are text
    decimal: str | None = None
    missing: Sequence[str] = ()
    synonyms: Mapping[str, str] = field(default_factory=dict)
    is_local: bool = True  # older models take times in UTC

    def cast(self, sql_type: str) -> Cast | None:
        if sql_type == "varchar":
            return self.text_cast
        if sql_type.startswith(("date", "timestamp")) and self.kind in (None, "date"):
            if sql_type.endswith("zone"):
                return Cast("make_timestamp(epoch_us(@))")
            return Cast("try_cast(@ AS TIMESTAMP)")
        if self.kind == "text":
            return None
        if sql_type.endswith(("bigint", "hugeint")):
            return Cast(f"if(@ >= {EXACT}, 'inf'::DOUBLE, @::DOUBLE)")
        if NUMBER_TYPE.fullmatch(sql_type):
            return Cast("@" if sql_type == "double" else "@::DOUBLE")
        if sql_type in ("interval", "time", "time_ns", DAYS) and self.kind != "date":
            return Cast("@" if sql_type == DAYS else "epoch(@) / 86400", unit=DAYS)
        return None

    @cached_property
    def text_cast(self) -> Cast | None:
        sample = [*islice(filterfalse(is_missing, self.head), 30)]
        if sample and re.fullmatch(_ISO, sample[0]) and self.kind in (None, "date"):
            return _TIMESTAMP
        text = "\n".join(sample)
        if self.kind in ("text", "date") or 2 * len(_PLAIN.findall(text)) < len(sample):
            return None
        if not (mark := self.decimal):
            points, commas = (
                len(_SHOWS[m].findall(text)) if m in text else 0 for m in ".,"
            )
            # `1,3` may be two ticked boxes.
            is_comma = commas > points and max(map(len, sample)) > 3
            mark = "," if is_comma else "." if points else None
        if mark and mark in text:
            return POINT if mark == "." else _COMMA
        return _UNSURE if "." in text and not mark else _WHOLE


@dataclass
class Cells:
    """A column's cast `values` and, for its other cells, `codes` into `spellings`."""

    sql_type: str
    values: NDArray[Any] | None = None  # NaN or NaT where a cell was not cast
    cast: Cast = Cast("")  # noqa: RUF009
    codes: NDArray[np.int32] | None = None  # -1 where it was, or is null
    spellings: list[str] = field(default_factory=list)
    readings: dict[str, NDArray[Any]] = field(default_factory=dict)  # of the spellings

    def spelled(self, spellings: list[str], codes: NDArray[np.int32]) -> Self:
        """Take these for the cells that were not cast, if some row has them."""
        used = np.bincount(codes + 1, minlength=len(spellings) + 1)[1:] > 0
        if not used.all():
            codes = recoded(codes, np.cumsum(used) - 1)
            spellings = list(compress(spellings, used))
        if spellings:
            quick = str.strip if all(map(str.isascii, spellings)) else tidy
            self.codes, self.spellings = codes, list(map(quick, spellings))
            if self.values is not None:
                self.values[codes >= 0] = None
        return self


def fetch(query: Query, plans: Mapping[int, Plan]) -> tuple[int, dict[int, Cells]]:
    """Count the rows, and read the columns at the given positions."""
    casts = {i: _cast(query, i, plan) for i, plan in plans.items()}
    levels = {i: _levels(plans[i]) for i, cast in casts.items() if not cast}
    # An inner query numbers the levels, or DuckDB would do so again for each use.
    inner = ["*", *(_numbered(i, query.types[i], v) for i, v in levels.items() if v)]
    query = query._replace(sql=f"SELECT {', '.join(inner)} FROM ({query.sql})")
    selected = ["true AS seen"]
    for i, cast in casts.items():
        is_text = query.types[i] == "varchar"
        if not cast and levels[i]:
            selected.append(
                f"k{i}, if(k{i} < 0, {_text(i, query.types[i])}, NULL) AS s{i}"
            )
        elif not cast:
            selected.append(f"{_text(i, query.types[i])} AS s{i}")
        elif is_text and cast.sql != _TIMESTAMP.sql and _expects_missing(plans, i):
            null = f"if(coalesce(c{i}, '') IN ({USUAL_MISSING}), 'nan'::DOUBLE, NULL)"
            selected.append(f"coalesce({_applied(cast, i)}, {null}) AS v{i}")
        else:
            selected.append(f"{_applied(cast, i)} AS v{i}")
    arrays = query.arrays(selected)
    n_rows, columns, others = len(arrays["seen"]), {}, []
    for i, cast in casts.items():
        columns[i] = column = Cells(query.types[i])
        if cast:
            values = arrays.pop(f"v{i}")
            nan: Any = np.array(None, values.dtype)
            is_unread = query.types[i] == "varchar" and np.ma.is_masked(values)
            column.values = np.ma.filled(values, nan)
            column.cast = cast
            # Most columns of numbers hold nothing else, so the rest is a second step.
            if is_unread or np.isinf(column.values).any():
                text = f"if(isfinite({_applied(cast, i)}), NULL, c{i}::VARCHAR)"
                others.append(f"{text} AS s{i}")
    arrays |= query.arrays(others) if others else {}
    for i, column in columns.items():
        if (texts := arrays.pop(f"s{i}", None)) is not None:
            _spell(column, texts, arrays.pop(f"k{i}", None), levels.get(i, []))
    return n_rows, columns


def _cast(query: Query, i: int, plan: Plan) -> Cast | None:
    cast = plan.cast(query.types[i])
    if cast and plan.is_local and (zone := query.zones.get(i)):
        offset = re.fullmatch(r"([-+])(\d\d:\d\d)", zone)
        shifted = offset and f"{cast.sql} {offset[1]} INTERVAL '{offset[2]}:00'"
        return Cast(shifted or f"timezone({literal(zone)}, @)")
    is_number = cast and cast is not _TIMESTAMP and query.types[i] == "varchar"
    if cast and is_number and query.has_underscores:  # DuckDB reads 2024_01 as 202401
        return cast._replace(sql=f"if('_' IN @, NULL, {cast.sql})")
    return cast


def _applied(cast: Cast, i: int) -> str:
    return cast.sql.replace("@", f"c{i}")


def _expects_missing(plans: Mapping[int, Plan], i: int) -> bool:
    """In a wide table, planning a longer query takes more time than running two."""
    return len(plans) <= 50 or not MISSING.isdisjoint(plans[i].head)


def _levels(plan: Plan) -> list[str]:
    """Return the first cells if they repeat, for DuckDB to number."""
    cells = dict.fromkeys(plan.head)
    repeats = len(cells) < 0.9 * len(plan.head)
    return list(filter(str.isprintable, cells)) if repeats else []


def _text(i: int, sql_type: str) -> str:
    cell = f"to_microseconds((c{i} * 86400e6)::BIGINT)" if sql_type == DAYS else f"c{i}"
    return f"{cell}::VARCHAR"


def _numbered(i: int, sql_type: str, levels: list[str]) -> str:
    """Select each cell's position among the known levels, or -1."""
    level = f"try_cast({_text(i, sql_type)} AS ENUM({', '.join(map(literal, levels))}))"
    return f"coalesce(enum_code({level})::INTEGER, -1) AS k{i}"


def _spell(column: Cells, texts: Any, known: Any, levels: list[str]) -> None:
    rows = np.flatnonzero(~np.ma.getmaskarray(texts))
    spellings = levels + np.ma.getdata(texts)[rows].tolist()
    places = np.arange(len(spellings), dtype=np.int32)
    if len({*spellings[:1000]}) < 995:  # otherwise too few repeat to be worth finding
        spellings, places = numbered_by_first(spellings)
    codes = np.full(len(texts), -1, np.int32) if known is None else np.array(known)
    codes[rows] = places[len(levels) :]
    column.spelled(spellings, codes)
