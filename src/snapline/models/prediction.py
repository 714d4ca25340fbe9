"""Compute a model's scores block by block."""

from collections.abc import Callable

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import Rows, Source, storage
from snapline.data.device import DeviceArray, DeviceMatrix
from snapline.data.source import T
from snapline.data.threads import sum_over_ranges
from snapline.objective.coordinates import Parameters


@np.errstate(all="ignore")
def map_scores(
    X: Matrix,
    parameters: Parameters,
    convert: Callable[[Array], Array],
    offset: Array | None = None,
) -> Array:
    """Return `convert(scores)` for all rows, computed in float64.

    `convert` takes one row of scores per output, and gives one entry per example.
    The result lies where X does, unless it is text or other objects.
    Raises FloatingPointError if a score is not finite.
    """
    coef, intercept = parameters.coef, np.asarray(parameters.intercept).reshape(-1, 1)

    if (
        storage.is_sparse(X)
        and X.nnz < X.shape[1]
        and coef.size > storage.BLOCK_ENTRIES
    ):
        X = X.tocsr()
        used = np.unique(np.append(X.indices, 0))  # or the product would copy `coef`
        X, coef = X[:, used], coef[:, used]

    def visit(start: int, stop: int) -> Array:
        return of_block(storage.slice_rows(X, start, stop), start)

    def of_block(block: Matrix, start: int) -> Array:
        scores = storage.times(coef, block.astype(float, copy=False))
        scores += intercept
        if offset is not None:
            scores += np.ascontiguousarray(offset[start : start + block.shape[0]].T)
        if not np.isfinite(scores).all():
            raise FloatingPointError
        return convert(scores)

    n_rows = X.shape[0]
    per_row = X.nnz // n_rows if storage.is_sparse(X) else X.shape[1]
    block_rows = max(storage.BLOCK_ENTRIES // (per_row + 4 * len(coef)), 256)
    if type(X) is DeviceMatrix:
        with X.device.current():
            whole = np.concatenate(
                [of_block(X.block(*at), at[0]) for at in X.ranges(block_rows)]
            )
        return whole.value if isinstance(whole, DeviceArray) else whole
    if n_rows <= block_rows:
        return visit(0, n_rows)

    first = visit(0, 1)
    result = np.empty((n_rows, *first.shape[1:]), first.dtype)

    def fill(start: int, stop: int) -> int:
        result[start:stop] = visit(start, stop)
        return 0

    sum_over_ranges(fill, n_rows, block_rows)
    return result


def reduce_scores(
    source: Source, parameters: tuple[Array, Array], visit: Callable[[Array, Rows], T]
) -> T:
    """Add up `visit(scores, rows)` where the rows lie."""
    model = Parameters(*parameters)

    def visit_block(rows: Rows) -> T:
        return visit(rows.with_offset(map_scores(rows.X, model, np.transpose).T), rows)

    per_row = source.n_stored // source.n_rows + 4 * len(model.coef)
    return source.reduce(visit_block, storage.BLOCK_ENTRIES // per_row + 1)
