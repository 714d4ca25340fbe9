"""Find the rows that validation must keep in one fold: copies, and cells of counts."""

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import Columns, Embedded, Ngrams, Vectors
from snapline.tables.rows.folds import FEWEST_FOLDS, FOLDS
from snapline.tables.rows.identities import hashed


def count_copies(columns: Columns, y: NDArray, n_classes: int) -> int:
    """Count the rows that repeat another, unless chance would explain them.

    A few columns of a few levels repeat by chance, and such rows are separate cases.
    """
    vectors = [each for each in columns.values() if isinstance(each, Vectors)]
    if not all(isinstance(each, Embedded | Ngrams) for each in vectors):
        return 0  # a LIBSVM file's rows are often a few levels, spelled out
    # Two texts or pictures are seldom the same by chance, unless they are a few stock
    # phrases, which new rows will repeat too.
    n, fewest = len(y), 2 * FOLDS * max(n_classes, 1) if vectors else FOLDS
    row, pairs_by_chance = np.zeros(n, np.intp), 0 if vectors else n * (n - 1) / 2
    for name in [None, *columns]:
        values = y if name is None else hashed(columns[name], case_matters=True)
        _, value, counts = np.unique(values, return_inverse=True, return_counts=True)
        pairs_by_chance *= np.sum((counts / n) ** 2)
        row = np.unique(row * len(counts) + value, return_inverse=True)[1]
        if row.max() == n - 1:
            return 0
    distinct = int(row.max()) + 1
    is_real = distinct >= fewest and n - distinct > 100 * pairs_by_chance
    return n - distinct if is_real else 0


def are_cells(keys: NDArray, y: NDArray) -> bool:
    """Whether rows with equal `keys` are one cell, with a row for each of its outcomes.

    A model that saw one outcome of a cell would expect the opposite of the others.
    """
    cells, outcomes = np.unique(keys), np.unique(y)
    pairs = np.searchsorted(cells, keys) * len(outcomes) + np.searchsorted(outcomes, y)
    is_crossed = len(y) >= max(1.5 * len(cells), 2 * len(outcomes))
    return is_crossed and len(cells) >= FEWEST_FOLDS and len(np.unique(pairs)) == len(y)
