"""Seeded problems in awkward units, and the ways in which a matrix can be stored."""

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from snapline.data.level_codes import LevelCodes


def as_level_codes(X):
    """Store each column that has a zero as one level, with a value in each row."""
    has_zero = (X == 0).any(0)
    columns = np.flatnonzero(has_zero)
    codes = np.where(X[:, columns] != 0, columns, -1)
    spans = [slice(j, j + 1) for j in columns]
    return LevelCodes(X[:, ~has_zero], codes, spans, X[:, columns])


STORAGES = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "pandas": pd.DataFrame,
    "pandas by column": lambda X: pd.concat(map(pd.Series, X.T), axis=1),
    "polars": lambda X: pl.from_numpy(X, orient="row"),
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "coo": sparse.coo_array,
    "level codes": as_level_codes,
}


def draw(seed, n_rows, n_columns, n_classes=0, *, awkward=True, correlation=0.5):
    """Return X and y. Awkward columns have units from 1e-8 to 1e12, and offsets."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) * (1 - correlation) ** 0.5
    X += rng.normal(size=(n_rows, 1)) * correlation**0.5
    if awkward:
        X[:, 1::4] = X[:, 1::4] > 1
        X[:, 2::4] = np.exp(X[:, 2::4])
    scores = X @ rng.normal(size=(n_columns, max(n_classes, 1))) / n_columns**0.5
    if awkward:
        offsets = 10.0 ** rng.uniform(-1, rng.choice([1, 6]), n_columns)
        X = (X + offsets * rng.integers(0, 2, n_columns)) * 10.0 ** rng.uniform(
            -8, 12, n_columns
        )
    if n_classes:
        return X, (scores + rng.gumbel(size=scores.shape)).argmax(1)
    return X, scores[:, 0] + rng.normal(5, 1, n_rows)


def words(seed, n_rows, n_columns, n_classes=0):
    """Return sparse counts with Zipf frequencies, and y."""
    rng = np.random.default_rng(seed)
    columns = ((n_columns + 1) ** rng.random(20 * n_rows)).astype(int) - 1
    rows = np.arange(20 * n_rows) // 20
    X = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (n_rows, n_columns))
    scores = X @ rng.normal(size=(n_columns, max(n_classes, 1))) / 3
    if n_classes:
        scores -= scores.mean(0)
        return X, (scores + rng.gumbel(size=scores.shape)).argmax(1)
    return X, scores[:, 0] + rng.normal(5, 1, n_rows)
