"""Turn a scanned column into numbers, dates or text, as the whole has decided."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables.reading import dates, numbers
from snapline.tables.reading.scan import Scanned, recoded
from snapline.tables.reading.shortcuts import NUMBER_TYPE
from snapline.tables.reading.table import Column, Numbers, Text


@dataclass(frozen=True)
class Rule:
    """How to read a column's cells, every one of which is known to fit."""

    column: Column  # with no rows
    spelling: str = "."  # the decimal mark, or the order of a date
    not_missing: Sequence[str] = ()

    def convert(self, scanned: Scanned, n_rows: int) -> Column:
        if isinstance(self.column, Text):
            return self._text(self.column, scanned, n_rows)
        column: Any = self.column
        present = scanned.present
        cells = compress(scanned.spellings, present)
        lookup: NDArray[Any] = np.full(len(present) + 1, None, column.values.dtype)
        if isinstance(column, Numbers):
            parsed = (numbers.parse_number(cell, self.spelling) for cell in cells)
            lookup[:-1][present] = [number[0] for number in parsed if number]
        else:
            times = [dates.parse_date(cell, self.spelling) for cell in cells]
            lookup[:-1][present] = np.array(times, lookup.dtype)
        values, codes = scanned.values, scanned.codes
        if values is None or values.dtype.kind != lookup.dtype.kind:  # none converted
            values = np.full(n_rows, lookup[-1])
        if codes is not None and any(present):
            values = np.where(codes < 0, values, lookup[codes])
        return replace(column, values=values)

    def _text(self, column: Text, scanned: Scanned, n_rows: int) -> Text:
        spellings = scanned.spellings
        if column.numeric or NUMBER_TYPE.fullmatch(scanned.source_type):
            spellings = [
                numbers.plain_level(s) if ok or s in self.not_missing else ""
                for s, ok in zip(spellings, scanned.present, strict=True)
            ]
        levels, places = ranked(spellings)
        for word in ("", *column.gaps):
            at = bisect_left(levels, word)
            if levels[at : at + 1] == [word]:
                del levels[at]
                places = np.where(places == at, -1, places - (places > at))
        if scanned.codes is None:
            return replace(column, codes=np.full(n_rows, -1, np.int32), levels=[])
        return replace(column, codes=recoded(scanned.codes, places), levels=levels)


def ranked(cells: list[str]) -> tuple[list[str], NDArray[np.int32]]:
    """Return the distinct cells in order, and the position of each cell among them."""
    order = np.array(sorted(range(len(cells)), key=cells.__getitem__), np.intp)
    ordered = np.array(cells, object)[order]
    is_new = np.ones(len(cells), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    places = np.empty(len(cells), np.int32)
    places[order] = np.cumsum(is_new) - 1
    return ordered[is_new].tolist(), places
