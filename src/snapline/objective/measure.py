"""Choose working coordinates from a sample of the rows."""

import numpy as np

from snapline.arrays import Array
from snapline.data import Rows, Source, storage
from snapline.objective.coordinates import NEAR, Coordinates

SAMPLE_ROWS = 1024
# Spreads whose squares add up safely in float32.
_SMALL, _LARGE = 1e-12, 1e12


def measure(source: Source, sample: Rows, has_intercept: bool) -> Coordinates:
    """Return coordinates for a source. They affect the speed, never the answer."""
    locate = _locate_sparse if source.is_sparse else _locate
    centre, spread = locate(sample, has_intercept)
    if spread.min() > _SMALL and spread.max() < _LARGE:
        # On tall data that is centred already, subtracting would only cost time.
        tall = source.n_rows > max(SAMPLE_ROWS, source.n_columns)
        if tall and (np.abs(centre) < spread / 4).all():
            centre[:] = 0
        return Coordinates(centre, spread, None, has_intercept)

    # A column that is constant in the sample may vary elsewhere.
    doubtful = np.flatnonzero(~((spread > 0) & (spread < np.inf)))
    if doubtful.size:
        spread[doubtful] = _reach(source.select(doubtful), centre[doubtful])
    if not np.isfinite(spread).all():
        raise FloatingPointError
    ordinary = (spread > _SMALL) & (spread < _LARGE)
    factor = np.where(ordinary, 1.0, (spread > 0) / np.maximum(spread, 1e-100))
    spread[spread == 0] = 1.0
    unscaled = (factor == 1).all()
    return Coordinates(centre, spread, None if unscaled else factor, has_intercept)


def _locate(sample: Rows, centred: bool) -> tuple[Array, Array]:
    """Return each column's mean, or zero, and its root mean square about that."""
    X, weights = sample.X, sample.weights
    shares = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
    if not centred:
        return np.zeros(X.shape[1]), np.sqrt(
            _weighted_sum(shares, np.square(X, dtype=float))
        )
    # Measuring from one of the rows gives a constant column its exact value.
    anchor = X[0 if weights is None else weights.argmax()].astype(float)
    deviations = X - anchor
    mean = _weighted_sum(shares, deviations)
    deviations -= mean
    deviations *= deviations
    return anchor + mean, np.sqrt(_weighted_sum(shares, deviations))


def _weighted_sum(shares: Array, X: Array) -> Array:
    # BLAS would wake its threads, which then spin through the first pass.
    return shares @ X if X.size < 4096 else np.einsum("i,ij", shares, X)


def _locate_sparse(sample: Rows, centred: bool) -> tuple[Array, Array]:
    """Centre only the columns that are far from zero: those are full anyway."""
    X = sample.X
    n_rows, n_columns = X.shape
    counts = np.bincount(X.indices, X.data != 0, n_columns)
    sizes = np.bincount(X.indices, np.abs(X.data), n_columns)
    centre = np.zeros(n_columns)
    spread = np.divide(sizes, counts, out=np.ones(n_columns), where=counts > 0)
    full = np.flatnonzero(counts == n_rows)
    if centred and full.size:
        mean, spread[full] = _locate(sample._replace(X=X[:, full].toarray()), True)
        centre[full] = np.where(np.abs(mean) > NEAR * spread[full], mean, 0)
    return centre, spread


def _reach(source: Source, centre: Array) -> Array:
    """Return each column's largest distance from its centre, over all rows."""

    def visit(rows: Rows) -> list[Array]:
        return [np.abs(storage.to_dense(rows.X) - centre).max(0)]

    block_rows = storage.BLOCK_ENTRIES // max(source.n_columns, 64) + 1
    return np.max(source.reduce(visit, block_rows), axis=0)
