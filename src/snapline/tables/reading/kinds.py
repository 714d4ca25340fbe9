"""Decide from all of a column's cells whether it holds numbers, dates or text.

A few words among numbers or dates are faults to report. They do not make it text.
"""

import re
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables.reading import dates, numbers
from snapline.tables.reading.scan import Scanned
from snapline.tables.reading.table import Kind

FEW_VALUES = 12  # so few distinct numbers can be levels, as in 0, 1, 2, 3+
_MANY_SPELLINGS = 2000  # of which a sample is judged, so that prose is quick


def find_kind(column: Scanned) -> Kind:
    if column.shortcut and column.shortcut.kind == "date":
        return "date"
    if not (cells := column.cells):
        return "number"
    counts = np.bincount(column.codes + 1, minlength=len(column.spellings) + 1)
    counts = counts[1:][column.present]
    if column.values is not None:
        return _judge(cells, counts, column.values[~np.isnan(column.values)])
    if len(cells) > _MANY_SPELLINGS:
        spread = np.linspace(0, len(cells) - 1, _MANY_SPELLINGS).astype(int)
        cells, counts = [cells[i] for i in spread], counts[spread]
    return _judge(cells, counts, np.empty(0))


def _judge(cells: list[str], counts: NDArray[Any], converted: NDArray[Any]) -> Kind:
    """Judge by the distinct `cells`, their `counts`, and the numbers converted."""
    total = counts.sum() + len(converted)
    is_word = np.array([not numbers.is_number(cell) for cell in cells])
    words, word_counts = list(compress(cells, is_word)), counts[is_word]
    if not words:
        return "number"
    is_date = np.array([dates.is_date(word) for word in words])
    if 2 * word_counts[is_date].sum() > total:
        seasons = all(re.fullmatch(r"\d{4}-\d\d", word) for word in words)  # 2012-13
        return "text" if seasons and not is_date.all() else "date"

    distinct = len(cells) - len(words) + len(np.unique(converted))
    if distinct <= FEW_VALUES:
        bands = word_counts[[bool(re.search(r"\d", word)) for word in words]]
        if bands.max(initial=0) >= max(3, total / 100):
            return "text"
    elif len(words) <= 3:  # however often `unknown` comes among measurements
        return "number"
    codes = word_counts[[bool(re.match(r"[^\W\d].*\d", word)) for word in words]]
    if len(codes) > FEW_VALUES and codes.sum() >= total / 10:  # 113803 beside PC 17599
        return "text"
    return "number" if 2 * word_counts.sum() <= total else "text"
