"""One pass over a piece's cells, which leaves only the unusual ones to Python.

DuckDB converts the cells that are plainly numbers, dates or levels seen at the top
of the file. Whatever is left of a column is reduced to its distinct spellings, so that
each is looked at only once.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables.reading.formats.cells import Query
from snapline.tables.reading.levels import recoded
from snapline.tables.reading.table import Kind, ReadOptions
from snapline.tables.reading.values.dates import parse_date
from snapline.tables.reading.values.gaps import is_missing
from snapline.tables.reading.values.numbers import parse_number
from snapline.tables.reading.values.shortcuts import (
    BINARY_TYPE,
    DAYS_TYPE,
    Shortcut,
    find_shortcut,
)
from snapline.tables.reading.workspace import literal
from snapline.tables.words import tidy

LONG_CODES = 10_000  # the largest of them are compared
_USUAL_GAPS = "'', 'NA', 'NaN', 'nan', 'NULL', 'null', '?', 'N/A', 'n/a', '\\N'"


@dataclass(frozen=True)
class Wanted:
    """What is known of a column before it is read."""

    kind: Kind | None
    sample: list[str]  # its first values
    levels: list[str]  # those at the top of the file, if they repeat
    expects_gaps: bool  # without which a gap among numbers costs a second query
    synonyms: Mapping[str, str]


@dataclass
class Scanned:
    """A column's converted `values`, and for other cells `codes` into `spellings`."""

    source_type: str  # DuckDB's name for it
    shortcut: Shortcut | None = None
    values: NDArray[Any] | None = None  # NaN or NaT where a cell was not converted
    codes: NDArray[np.int32] | None = None  # -1 where it was, or is null
    spellings: list[str] = field(default_factory=list)
    long_codes: frozenset[int] = frozenset()  # whole numbers that a float may round

    @property
    def present(self) -> list[bool]:
        """Which spellings would not mean "no value" among numbers or dates."""
        return [not is_missing(spelling) for spelling in self.spellings]

    def spell(self, codes: NDArray[np.int32], spellings: list[str]) -> None:
        if spellings:
            quick = str.strip if all(map(str.isascii, spellings)) else tidy
            self.codes, self.spellings = codes, list(map(quick, spellings))

    def blank(self, options: ReadOptions) -> None:
        """Empty the cells that the user calls missing, such as `unknown` or `-999`."""
        words = {tidy(word).casefold() for word in options.missing}
        self.spellings = ["" if s.casefold() in words else s for s in self.spellings]
        if self.values is None or not self.shortcut:
            return
        if self.shortcut.kind == "number":
            parsed = (parse_number(word, options.decimal or ".") for word in words)
            gaps: list[Any] = [number[0] for number in parsed if number]
        else:
            order = self.shortcut.date_order or options.date_order or "ymd"
            gaps = [parse_date(word, order) for word in words]
        self.values[np.isin(self.values, np.array(gaps, self.values.dtype))] = None


def scan(
    query: Query, wanted: Mapping[int, Wanted], options: ReadOptions
) -> tuple[int, dict[int, Scanned]]:
    """Count the rows, and read the columns at the given positions."""
    items = list(wanted.items())
    columns: dict[int, Scanned] = {}
    for start in range(0, max(len(items), 1), query.batch):
        n_rows, batch = _scan(query, dict(items[start : start + query.batch]), options)
        columns |= batch
    return n_rows, columns


def _scan(
    query: Query, wanted: Mapping[int, Wanted], options: ReadOptions
) -> tuple[int, dict[int, Scanned]]:
    columns = {}
    selected = ["true AS seen"]
    for i, want in wanted.items():
        shortcut = find_shortcut(query.types[i], want.kind, want.sample, options)
        if shortcut and query.types[i] == "varchar" and query.has_underscores:
            shortcut = shortcut.without_underscores()
        columns[i] = Scanned(query.types[i], shortcut)
        if shortcut and query.numbers and BINARY_TYPE.fullmatch(query.types[i]):
            columns[i].values = query.numbers(i)
        elif not shortcut and query.texts and query.types[i] in ("varchar", "enum"):
            columns[i].spell(*query.texts(i))
        else:
            selected += _selection(i, columns[i], want)
    arrays = _fetch(query, selected)
    n_rows = len(arrays["seen"])

    for i, column in columns.items():
        if (values := arrays.pop(f"v{i}", None)) is not None:
            # Infinity marks a cell of text whose spelling has yet to be fetched.
            is_unread = column.source_type == "varchar" and f"s{i}" not in arrays
            absent: Any = np.array(np.inf if is_unread else None, values.dtype)
            column.values = np.ma.filled(values, absent)
    # Most columns of numbers hold nothing else, so their spellings are a second step.
    if odd := [
        _left_over(i, column.shortcut)
        for i, column in columns.items()
        if column.shortcut and f"s{i}" not in arrays and _has_infinity(column)
    ]:
        arrays |= _fetch(query, odd)

    for i, column in columns.items():
        if f"s{i}" in arrays:
            _encode(column, arrays.pop(f"s{i}"), arrays.pop(f"k{i}", None), wanted[i])
        is_guess = column.source_type == "varchar" and not wanted[i].sample
        if is_guess and column.values is not None and np.isnan(column.values).all():
            column.shortcut = column.values = None  # no cell was lost to it
        if options.missing:
            column.blank(options)
        if synonyms := wanted[i].synonyms:
            column.spellings = [synonyms.get(s.casefold(), s) for s in column.spellings]
        if wanted[i].kind is None:
            column.long_codes = _long_codes(query, i, column.values)
    return n_rows, columns


def _selection(i: int, column: Scanned, want: Wanted) -> list[str]:
    """Select converted values as `v`, known levels as `k` and other cells as `s`."""
    cell, shortcut = f"c{i}", column.shortcut
    if shortcut is None:
        if column.source_type == DAYS_TYPE:
            cell = f"to_microseconds(({cell} * 86400e6)::BIGINT)"
        text = f"{cell}::VARCHAR"
        if not want.levels:
            return [f"{text} AS s{i}"]
        level = f"try_cast({text} AS ENUM({', '.join(map(literal, want.levels))}))"
        return [
            f"coalesce(enum_code({level})::INTEGER, -1) AS k{i}",
            f"if(k{i} < 0, {text}, NULL) AS s{i}",
        ]
    value = shortcut.sql(cell)
    if column.source_type != "varchar":
        return [f"{value} AS v{i}"]
    if shortcut.kind == "number" and want.sample:
        gap = f"if(coalesce({cell}, '') IN ({_USUAL_GAPS}), 'nan'::DOUBLE, NULL)"
        value = f"coalesce({value}, {gap})" if want.expects_gaps else value
        return [f"{value} AS v{i}"]
    return [f"{value} AS v{i}", _left_over(i, shortcut)]


def _left_over(i: int, shortcut: Shortcut) -> str:
    return f"if(isfinite({shortcut.sql(f'c{i}')}), NULL, c{i}::VARCHAR) AS s{i}"


def _fetch(query: Query, selected: list[str]) -> dict[str, Any]:
    return query.workspace.arrays(f"SELECT {', '.join(selected)} FROM ({query.sql})")


def _has_infinity(column: Scanned) -> bool:
    return column.values is not None and bool(np.isinf(column.values).any())


def _encode(column: Scanned, left: Any, known: Any, want: Wanted) -> None:
    """Number the spellings: the `known` levels first, then the cells `left`."""
    rows = np.flatnonzero(~np.ma.getmaskarray(left))
    cells = np.ma.getdata(left)[rows].tolist()
    first = [] if known is None else want.levels
    spellings = list(dict.fromkeys(chain(first, cells)))
    codes = np.full(len(left), -1, np.int32) if known is None else np.array(known)
    if len(spellings) == len(first) + len(cells):
        codes[rows] = np.arange(len(first), len(spellings))
    else:
        index = dict(zip(spellings, range(len(spellings)), strict=True))
        codes[rows] = np.fromiter(map(index.__getitem__, cells), np.int32, len(cells))
    used = np.bincount(codes + 1, minlength=len(spellings) + 1)[1:] > 0
    if not used.all():
        codes = recoded(codes, np.cumsum(used) - 1)
        spellings = list(compress(spellings, used))
    column.spell(codes, spellings)
    if column.values is not None:
        column.values[rows] = None


def _long_codes(query: Query, i: int, values: NDArray[Any] | None) -> frozenset[int]:
    is_rounded = query.types[i] in ("float", "double")
    if is_rounded or values is None or values.dtype.kind != "f":
        return frozenset()
    if not np.fmax.reduce(values, initial=0) >= 2**53:
        return frozenset()
    rows = query.workspace.rows(
        f"SELECT DISTINCT try_cast(c{i} AS HUGEINT) AS code FROM ({query.sql}) "
        f"WHERE code >= {2**53} ORDER BY code DESC LIMIT {LONG_CODES}"
    )
    return frozenset(code for (code,) in rows)
