"""Find the copies of a row, which validation must keep in one fold."""

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import (
    Column,
    Columns,
    Embedded,
    Ngrams,
    Vectors,
    as_numbers,
)
from snapline.tables.reading import Text
from snapline.tables.validating.folds import FOLDS


def copied_rows(columns: Columns, y: NDArray) -> NDArray[np.intp] | None:
    """Number the distinct rows, if some are copies that validation must not part."""
    vectors = [each for each in columns.values() if isinstance(each, Vectors)]
    if not all(isinstance(each, Embedded | Ngrams) for each in vectors):
        return None  # a LIBSVM file's rows are often a few levels, spelled out
    # Two texts or pictures are seldom the same by chance, unless they are a few stock
    # phrases, which new rows will repeat too.
    copies = _repeated([y, *map(_cells, columns.values())], by_chance=not vectors)
    return None if vectors and copies is not None and _are_few(copies, y) else copies


def _are_few(copies: NDArray[np.intp], y: NDArray) -> bool:
    """Whether there are too few distinct rows for each fold to have each class."""
    n_classes = 1 if y.dtype.kind == "f" else y.max() + 1
    return bool(copies.max() + 1 < 2 * FOLDS * n_classes)


def _cells(column: Column) -> NDArray:
    """Return a number for each row, which is equal where the values are."""
    if isinstance(column, Vectors):
        rows = column.values
        if isinstance(column, Ngrams):
            rows = np.split(rows.indices, rows.indptr[1:-1])
        seen: dict[bytes, int] = {}
        return np.array([seen.setdefault(r.tobytes(), len(seen)) for r in rows])
    return column.codes if isinstance(column, Text) else as_numbers(column)


def _repeated(columns: list[NDArray], by_chance: bool) -> NDArray[np.intp] | None:
    """Number the distinct rows, if more rows repeat than chance would explain.

    A few columns of a few levels repeat by chance, and such rows are separate cases.
    """
    n = len(columns[0])
    row, pairs_by_chance = np.zeros(n, np.intp), by_chance * n * (n - 1) / 2
    for values in columns:
        _, value, counts = np.unique(values, return_inverse=True, return_counts=True)
        pairs_by_chance *= np.sum((counts / n) ** 2)
        row = np.unique(row * len(counts) + value, return_inverse=True)[1]
        if row.max() == n - 1:
            return None
    distinct = row.max() + 1
    return row if distinct >= FOLDS and n - distinct > 100 * pairs_by_chance else None
