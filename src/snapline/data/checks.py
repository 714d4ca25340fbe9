"""Find the entry that makes data unusable."""

from collections.abc import Sequence

import numpy as np

from snapline.arrays import Matrix
from snapline.data import storage
from snapline.errors import name_columns


def require_finite(
    X: Matrix, names: Sequence[str] | None = None, first: int = 0
) -> None:
    """Raise ValueError at the first NaN or infinity, naming its row and column.

    Rows are counted from `first`.
    """
    block_rows = storage.BLOCK_ENTRIES // X.shape[1] + 1
    if storage.is_sparse(X):
        bad = np.flatnonzero(~np.isfinite(X.data))[:1]
        starts = np.searchsorted(X.indptr, bad, side="right") - 1
    else:
        starts = np.arange(0, X.shape[0], block_rows)
    for start in starts:
        block = storage.slice_rows(X, start, min(start + block_rows, X.shape[0]))
        block = storage.to_dense(block)
        if not (finite := np.isfinite(block)).all():
            row, column = np.argwhere(~finite)[0]
            what = "NaN" if np.isnan(block[row, column]) else "infinity"
            raise ValueError(
                f"X contains {what} in row {first + start + row}, column "
                f"{name_columns([column], names)}. Fill in or drop such values."
            )
