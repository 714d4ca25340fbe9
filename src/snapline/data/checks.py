"""Find the entry that makes data unusable."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from snapline.arrays import Matrix
from snapline.data import storage
from snapline.data.level_codes import LevelCodes
from snapline.data.source import ChosenNames
from snapline.errors import name_columns


def require_finite(
    X: Matrix, names: Sequence[str] | None = None, first: int = 0
) -> None:
    """Raise ValueError at the first NaN or infinity, naming its row and column.

    Rows are counted from `first`.
    """
    if isinstance(X, LevelCodes):
        return require_finite(X.numbers, ChosenNames(names, X.numeric), first)
    block_rows = storage.BLOCK_ENTRIES // max(X.shape[1], 1) + 1
    if storage.is_sparse(X):
        bad = np.flatnonzero(~np.isfinite(X.data))[:1]
        starts = np.searchsorted(X.indptr, bad, side="right") - 1
    else:
        starts = np.arange(0, X.shape[0], block_rows)
    # A matrix on a device is checked there.
    read = getattr(X, "block", partial(storage.slice_rows, X))
    for start in starts:
        block = storage.to_dense(read(start, min(start + block_rows, X.shape[0])))
        if not np.isfinite(block).all():
            block = np.asarray(block)
            row, column = np.argwhere(~np.isfinite(block))[0]
            what = "NaN" if np.isnan(block[row, column]) else "infinity"
            raise ValueError(
                f"X contains {what} in row {first + start + row}, column "
                f"{name_columns([column], names)}. Fill in or drop such values."
            )
