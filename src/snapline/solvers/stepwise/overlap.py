"""Prove that no weights get every row right, so that a perceptron need not go on.

No plane has all the rows on their own class's side if some weighted mean of the rows,
each times its sign, is zero (Gordan's theorem). A few rows are enough to show that.
"""

from contextlib import suppress

import numpy as np

from snapline.arrays import Array
from snapline.data import storage
from snapline.objective import Parameters
from snapline.objective.rowwise import Standardiser
from snapline.solvers.stepwise.history import over_scores

_MAX_COLUMNS, _ROUNDING = 1000, 1e-11


def is_affordable(standardiser: Standardiser, epochs: int) -> bool:
    """Whether `must_err` would take no longer than so many epochs."""
    source = standardiser.source
    spent = epochs * (source.n_stored + 50 * source.n_rows + 10**4)
    return source.n_columns <= _MAX_COLUMNS and source.n_columns**3 <= spent


def must_err(standardiser: Standardiser, parameters: Parameters) -> bool:
    """Whether two classes certainly overlap, in rows that these weights find hard."""
    from scipy.optimize import nnls

    source = standardiser.source
    rows, signs, leads = _contest(standardiser, parameters)
    # Random labels can seldom be separated on over twice as many rows as columns.
    count = min(2 * source.n_columns + 20, len(rows))
    closest = np.argpartition(np.abs(leads), count - 1)[:count]
    chosen = np.union1d(closest, np.argpartition(leads, count - 1)[:count])
    X = storage.to_dense(source.take(rows[chosen]).sample(len(chosen)).X)
    system = np.ones((source.n_columns + 2, len(chosen)))
    system[:-2] = ((X.astype(float) - standardiser.centre) * standardiser.factor).T
    system[-2] = standardiser.one
    system[:-1] *= signs[chosen]
    aim = np.append(np.zeros(len(system) - 1), 1.0)
    with suppress(RuntimeError):  # out of iterations, and so without a proof
        return bool(np.abs(system @ nnls(system, aim)[0] - aim).max() < _ROUNDING)
    return False


def _contest(standardiser: Standardiser, parameters: Parameters) -> tuple[Array, ...]:
    """Return the rows of the two most confused classes, with signs and leads."""
    source, n_scores = standardiser.source, len(parameters.coef)
    y = source.y
    if n_scores == 1:
        scores = np.concatenate(over_scores(source, parameters, lambda s, _: [s[0]]))
        return np.arange(len(y)), y, y * scores
    guesses = np.concatenate(
        over_scores(source, parameters, lambda s, _: [s.argmax(0)])
    )
    pairs = np.minimum(y, guesses) * n_scores + np.maximum(y, guesses)
    a, b = divmod(np.bincount(pairs, y != guesses).argmax(), n_scores)
    gaps = np.concatenate(over_scores(source, parameters, lambda s, _: [s[a] - s[b]]))
    rows = np.flatnonzero((y == a) | (y == b))
    signs = np.where(y[rows] == a, 1.0, -1.0)
    return rows, signs, signs * gaps[rows]
