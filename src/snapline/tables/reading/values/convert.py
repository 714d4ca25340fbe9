"""Turn a scanned column into numbers, dates or text, as the whole has decided."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables.reading.levels import recoded
from snapline.tables.reading.table import Column, Numbers, Text
from snapline.tables.reading.values import dates, numbers
from snapline.tables.reading.values.scan import Scanned
from snapline.tables.reading.values.shortcuts import NUMBER_TYPE

_TRUTHS = {"true": "true", "1": "true", "false": "false", "0": "false"}


@dataclass(frozen=True)
class Rule:
    """How to read a column's cells, every one of which is known to fit."""

    column: Column  # with no rows
    spelling: str = "."  # the decimal mark, or the order of a date
    not_missing: Sequence[str] = ()
    is_boolean: bool = False  # in one file, while another may spell it its own way

    def convert(self, scanned: Scanned, n_rows: int) -> Column:
        """Levels may repeat and are in no order, until `pieces.join` ranks them."""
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
        if self.is_boolean:
            spellings = [_TRUTHS.get(s.casefold(), s) for s in spellings]
        codes, gaps = scanned.codes, {"", *column.gaps}
        if codes is None:
            return replace(column, codes=np.full(n_rows, -1, np.int32), levels=[])
        if not gaps.isdisjoint(spellings):
            kept = [spelling not in gaps for spelling in spellings]
            codes = recoded(codes, np.where(kept, np.cumsum(kept) - 1, -1))
            spellings = list(compress(spellings, kept))
        return replace(column, codes=codes, levels=spellings)
