"""Number a column's values so that any piece of a table numbers them alike."""

import zlib

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import Column, Embedded, Ngrams, as_numbers, is_missing
from snapline.tables.reading import Text
from snapline.tables.words import folded, spaced


def hashed(column: Column, case_matters: bool = False) -> NDArray[np.uint64]:
    """Return a number for each row, the same in any piece that has the same value."""
    if isinstance(column, Text):
        keys = map(spaced if case_matters else folded, column.levels)
        sums = (_checksum(key.encode(errors="replace")) for key in keys)
        return np.array([*sums, 0], np.uint64)[column.codes]
    if isinstance(column, Ngrams):
        names = (each.encode(errors="replace") for each in column.positions)
        return (column.values @ np.fromiter(map(zlib.crc32, names), float)).astype("u8")
    if isinstance(column, Embedded):
        return np.array([_checksum(row.tobytes()) for row in column.values], np.uint64)
    return np.nan_to_num(as_numbers(column) + 0.0, nan=np.inf).view(np.uint64)


def identities(
    column: Column, positions: NDArray[np.intp], case_matters: bool
) -> NDArray[np.uint64]:
    """Return `hashed` ids of groups. A row that lacks one is a group of its own."""
    own = ~positions.astype(np.uint64)
    return np.where(is_missing(column), own, hashed(column, case_matters))


def _checksum(key: bytes) -> int:
    """Take 64 bits, since 32 would join some of 100,000 ids."""
    return zlib.crc32(key[::-1]) << 32 | zlib.crc32(key)
