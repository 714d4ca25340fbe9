"""Compute a model's scores block by block."""

from collections.abc import Callable

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import storage
from snapline.data.threads import sum_over_ranges
from snapline.objective.coordinates import Parameters


@np.errstate(all="ignore")
def map_scores(
    X: Matrix, parameters: Parameters, convert: Callable[[Array], Array]
) -> Array:
    """Return `convert(scores)` for all rows, computed in float64.

    `convert` takes one row of scores per output, and gives one entry per example.
    Raises FloatingPointError if a score is not finite.
    """
    coef, intercept = parameters.coef, np.asarray(parameters.intercept).reshape(-1, 1)

    def visit(start: int, stop: int) -> Array:
        block = storage.slice_rows(X, start, stop).astype(float, copy=False)
        scores = storage.times(coef, block)
        scores += intercept
        if not np.isfinite(scores).all():
            raise FloatingPointError
        return convert(scores)

    n_rows = X.shape[0]
    per_row = X.nnz // n_rows if storage.is_sparse(X) else X.shape[1]
    block_rows = max(storage.BLOCK_ENTRIES // (per_row + 4 * len(coef)), 256)
    if n_rows <= block_rows:
        return visit(0, n_rows)

    first = visit(0, 1)
    result = np.empty((n_rows, *first.shape[1:]), first.dtype)

    def fill(start: int, stop: int) -> int:
        result[start:stop] = visit(start, stop)
        return 0

    sum_over_ranges(fill, n_rows, block_rows)
    return result
