"""Choose working coordinates from a sample of the rows."""

import numpy as np

from snapline.arrays import Array
from snapline.data import Rows, Source, storage
from snapline.data.level_codes import LevelCodes
from snapline.objective.coordinates import NEAR, Coordinates

SAMPLE_ROWS, _MEDIAN_ROWS = 1024, 100
_OUTLIER = 6  # standard deviations
# Spreads whose squares add up safely in float32.
_SMALL, _LARGE = 1e-12, 1e12


def measure(
    source: Source,
    sample: Rows,
    has_intercept: bool,
    least_effect: float,
    is_ridged: bool,
) -> Coordinates:
    """Return coordinates for a source. They affect the speed, never the answer."""
    locate = _locate_sparse if source.is_sparse else _locate
    # Wide data must be centred by a mean of its rows, which a median is not.
    centre, spread = locate(sample, has_intercept, source.n_rows >= source.n_columns)
    if spread.min() > _SMALL and spread.max() < _LARGE:
        # On tall data that is centred already, subtracting would only cost time.
        tall = source.n_rows > max(SAMPLE_ROWS, source.n_columns)
        if tall and (np.abs(centre) < spread / 4).all():
            centre[:] = 0
        return Coordinates(centre, spread, None, has_intercept, least_effect)

    # A column that is constant in the sample may vary elsewhere.
    doubtful = np.flatnonzero(~((spread > 0) & (spread < np.inf)))
    if doubtful.size:
        spread[doubtful] = _reach(source, doubtful, centre[doubtful])
    if not np.isfinite(spread).all():
        raise FloatingPointError
    # A ridge gives a tiny column all the curvature that it needs.
    ordinary = (spread > (0 if is_ridged else _SMALL)) & (spread < _LARGE)
    factor = np.where(ordinary, 1.0, (spread > 0) / np.maximum(spread, 1e-100))
    spread[spread == 0] = 1.0
    scaling = None if (factor == 1).all() else factor
    return Coordinates(centre, spread, scaling, has_intercept, least_effect)


def _locate(sample: Rows, centred: bool, robust: bool) -> tuple[Array, Array]:
    """Return each column's mean, or zero, and its root mean square about that.

    If `robust`, columns with outliers get medians: a centre far from most of the
    rows would cost those rows their digits.
    """
    X, weights = sample.X, sample.weights
    shares = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
    # Measuring from one of the rows gives a constant column its exact value.
    centre = X[0 if weights is None else weights.argmax()].astype(float) * centred
    deviations = X - centre
    if centred:
        mean = _weighted_sum(shares, deviations)
        centre += mean
        deviations -= mean
    deviations *= deviations
    variance = _weighted_sum(shares, deviations)
    spread = np.sqrt(variance)
    if (
        robust
        and (wild := (deviations.max(0) > _OUTLIER**2 * variance).nonzero()[0]).size
    ):
        values = X[:: len(X) // _MEDIAN_ROWS + 1].T[wild].astype(float)
        middle = values.shape[1] // 2
        centre[wild] = np.partition(values, middle)[:, middle] * centred
        typical = np.partition(np.abs(values - centre[wild, None]), middle)[:, middle]
        spread[wild] = np.where(
            typical > 0, np.minimum(10 * typical, spread[wild]), spread[wild]
        )
    return centre, spread


def _weighted_sum(shares: Array, X: Array) -> Array:
    # BLAS would wake its threads, which then spin through the first pass.
    return shares @ X if X.size < 4096 else np.einsum("i,ij", shares, X)


def _locate_sparse(sample: Rows, centred: bool, robust: bool) -> tuple[Array, Array]:
    """Centre only the columns that are far from zero: those are full anyway."""
    X = sample.X.tocsr()
    n_rows, n_columns = X.shape
    counts = np.bincount(X.indices, X.data != 0, n_columns)
    sizes = np.bincount(X.indices, np.abs(X.data), n_columns)
    centre = np.zeros(n_columns)
    spread = np.divide(sizes, counts, out=np.ones(n_columns), where=counts > 0)
    if type(sample.X) is LevelCodes:  # whose numbers are dense columns
        numbers, numeric = sample._replace(X=sample.X.dense), sample.X.numeric
        centre[numeric], spread[numeric] = _locate(numbers, centred, robust)
    elif centred and (full := np.flatnonzero(counts == n_rows)).size:
        mean, spread[full] = _locate(
            sample._replace(X=X[:, full].toarray()), True, robust
        )
        centre[full] = np.where(np.abs(mean) > NEAR * spread[full], mean, 0)
    return centre, spread


def _reach(source: Source, columns: Array, centre: Array) -> Array:
    """Return these columns' largest distances from their centres, over all rows."""
    if source.ranges is not None:
        return np.abs(np.array(source.ranges)[:, columns] - centre).max(0)
    source = source.select(columns)

    def visit(rows: Rows) -> list[Array]:
        return [np.abs(storage.to_dense(rows.X) - centre).max(0)]

    block_rows = storage.BLOCK_ENTRIES // max(source.n_columns, 64) + 1
    return np.max(source.reduce(visit, block_rows), axis=0)
