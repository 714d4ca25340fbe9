"""The least-squares Gram matrix from X as it lies, centred afterwards.

That spares the copy into Z, which takes as long as the products do up to about 50
columns. It loses the square of a column's distance from zero in accuracy, so a copy
in float32 is first moved near zero.
"""

import numpy as np
from numpy.typing import DTypeLike

from snapline.arrays import Array
from snapline.data import Rows, storage
from snapline.objective.coordinates import NEAR
from snapline.objective.objective import Objective, Point
from snapline.penalties import Penalty

# How many spreads from zero a column may lie, for products in float32 and float64.
NEAR32 = 1.0
_NEAR = {4: NEAR32, 8: 10.0}
_FEW_ENTRIES, _NARROW = 20_000, 24


def normal_equations(
    objective: Objective, dtype: DTypeLike = np.float64, start: Array | None = None
) -> tuple[Point, float]:
    """Return `expand` at the start, and by what factor centring raised its errors."""
    source, coordinates = objective.source, objective.coordinates
    start = objective.start() if start is None else start
    near = _NEAR[np.dtype(dtype).itemsize]
    if objective.sums is not None:
        hessian = objective.with_ridge(objective.sums.hessian.copy())
        return objective.evaluate(start)._replace(hessian=hessian), 1 + near**2
    is_rough = dtype == np.float32 and objective.is_held and not source.is_sparse
    is_moved = is_rough and near < coordinates.offset <= NEAR
    if (
        source.n_stored > _FEW_ENTRIES
        and objective.basis is None
        and (is_moved or coordinates.offset <= near)
        and (coordinates.factor is None or np.isin(coordinates.factor, (0, 1)).all())
    ):
        point, loss = _uncentred(objective, start, dtype, is_moved)
        # The sample may have misjudged a column. NaN is for the caller to find.
        if not loss > 4 * (1 + near**2):
            return point, loss
    return objective.expand(start, dtype), 1.0


def summed(objective: Objective) -> Objective:
    """Return a least-squares objective whose `sums` stand in for its rows."""
    if objective.sums is not None:
        return objective
    return objective.replace(sums=sums_at(objective, objective.start()))


def sums_at(objective: Objective, start: Array) -> Point:
    """Return least squares' unpenalised expansion about a constant model."""
    plain = objective.replace(penalty=Penalty(), sums=None)
    sums = normal_equations(plain, np.float64, start)[0]
    if not np.isfinite(sums.hessian).all():
        raise FloatingPointError
    # A constant column's unit curvature belongs to the ridge.
    sums.hessian[np.diag_indices(objective.width)] *= objective.units != 0
    return sums


def _uncentred(
    objective: Objective, start: Array, dtype: DTypeLike, is_moved: bool
) -> tuple[Point, float]:
    source, coordinates = objective.source, objective.coordinates
    origin = (coordinates.centre * is_moved).astype(dtype)
    constant = objective.to_user(start).intercept[:, None]

    def visit(rows: Rows) -> tuple[Array, ...]:
        X, weights = rows.X.astype(dtype, copy=is_moved), rows.weights
        if is_moved:
            storage.subtract_row(X, origin)
        errors = constant - rows.y.T
        slopes = errors if weights is None else errors * weights
        shares = np.ones_like(errors[:1]) if weights is None else weights[None]
        both = np.concatenate([slopes, shares]).astype(dtype, copy=False)
        return (
            storage.gram_share(X, weights),
            storage.weighted_sums(both, X),
            slopes.sum(1),
            np.vecdot(slopes, errors).sum(),
        )

    block_rows = objective.gram_rows(objective.width + 4 * len(start))
    if objective.width <= _NARROW:  # threads would spend their time taking turns
        block_rows *= 2
    if source.is_sparse:  # a block's own square matrix should be the lesser cost
        per_row = source.n_stored // source.n_rows + 4 * len(start)
        entries = max(storage.BLOCK_ENTRIES, objective.width**2) // 4
        block_rows = max(block_rows, entries // per_row)
    raw, sums, totals, squares = source.reduce(visit, block_rows)

    count, weight = source.n_columns, source.total_weight
    centre = coordinates.centre - origin
    hessian = np.empty((objective.width, objective.width))
    gram, means = hessian[:count, :count], sums[-1] - weight * centre
    gram[...] = raw
    if not coordinates.is_centred:
        half = np.outer(centre, means + weight / 2 * centre)
        gram -= half + half.T
    if coordinates.has_intercept:
        hessian[-1] = hessian[:, -1] = coordinates.padded(means, weight)
    if coordinates.factor is not None:
        constants = np.flatnonzero(coordinates.factor == 0)
        hessian[constants] = hessian[:, constants] = 0
    hessian = objective.with_ridge(hessian)
    kept = np.abs(hessian.diagonal()[:count]) + 1e-300
    loss = np.max(raw.diagonal() / kept, where=coordinates.varying, initial=1.0)
    gradient = coordinates.pull_back(sums[:-1] + totals[:, None] * origin, totals)
    return Point(start, float(squares) / 2, gradient, hessian), float(loss)
