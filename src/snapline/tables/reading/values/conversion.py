"""Turn a piece's cells into a column, by the rule that the whole table gave."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from snapline.tables.reading.levels import recoded
from snapline.tables.reading.table import (
    Column,
    Text,
)
from snapline.tables.reading.values.cells import NUMBER_TYPE, THREE_PLACES, Cells
from snapline.tables.reading.values.missing import (
    is_missing,
)
from snapline.tables.reading.values.parsing import values_of

_TRUTHS = {"true": "true", "1": "true", "false": "false", "0": "false"}


@dataclass(frozen=True)
class ColumnRule:
    """How to read a column's cells, every one of which is known to fit."""

    column: Column  # with no rows
    reading: str = "."
    not_missing: Sequence[str] = ()
    is_boolean: bool = False  # in one file, while another may spell it its own way

    def convert(self, cells: Cells, n_rows: int) -> Column:
        """Levels may repeat and are in no order, until `pieces.join` ranks them."""
        if isinstance(self.column, Text):
            return self._text(self.column, cells, n_rows)
        column: Any = self.column
        values, nan = cells.values, np.array(None, column.values.dtype)
        if values is None or values.dtype.kind != nan.dtype.kind:
            values = np.full(n_rows, nan)
        elif cells.cast.mark == THREE_PLACES and self.reading == ",":
            values = np.rint(1000 * values)
        if cells.codes is not None and self.reading in cells.readings:
            spelled = np.append(cells.readings[self.reading], nan)[cells.codes]
            values = np.where(cells.codes < 0, values, spelled)
        if column.missing:
            is_code = np.isin(values, np.array(column.missing, nan.dtype))
            values = np.where(is_code, nan, values)
        return replace(column, values=values)

    def _text(self, column: Text, cells: Cells, n_rows: int) -> Text:
        codes, spellings = cells.codes, cells.spellings
        missing = {"", *column.missing_words}
        if codes is None:
            return replace(column, codes=np.full(n_rows, -1, np.int32), levels=[])
        if column.numeric or NUMBER_TYPE.fullmatch(cells.sql_type):
            spellings = [
                "" if is_missing(s) and s not in self.not_missing else plain_level(s)
                for s in spellings
            ]
        if self.is_boolean:
            spellings = [_TRUTHS.get(s.casefold(), s) for s in spellings]
        if not missing.isdisjoint(spellings):
            kept = [spelling not in missing for spelling in spellings]
            codes = recoded(codes, np.where(kept, np.cumsum(kept) - 1, -1))
            spellings = list(compress(spellings, kept))
        return replace(column, codes=codes, levels=spellings)


def plain_level(cell: str) -> str:
    """Spell a number that names a category in one way.

    >>> [plain_level(cell) for cell in ["1.0", "+1", "2,5", "007", "1.10"]]
    ['1', '1', '2.5', '007', '1.10']
    """
    if match := re.fullmatch(r"\+?(-?\d+)(?:[.,]0{0,2}|\.0+)?", cell):
        return match[1]
    if "," in cell and np.isnan(values_of([cell], ".")).all():
        return cell.replace(",", ".") if values_of([cell], ",") else cell
    return cell
