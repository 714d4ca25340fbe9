"""Prove that no weights get every row right, so that a perceptron need not go on.

No plane has all the rows on their own class's side if some weighted mean of the rows,
each times its sign, is zero (Gordan's theorem). A few rows are enough to show that.
"""

import numpy as np

from snapline.arrays import Array
from snapline.data import MemorySource, storage
from snapline.objective import Parameters
from snapline.objective.rowwise import Standardiser
from snapline.solvers.stepwise.history import over_scores

_MAX_COLUMNS, _MAX_ROUNDS, _ROUNDING = 1000, 6, 1e-11


def affordable_rounds(source: MemorySource, epochs: int) -> int:
    """Return how many rounds of `must_err` take less time than so many epochs."""
    spent = epochs * (source.n_stored + 50 * source.n_rows + 10**4)
    rounds = min(spent // (5 * source.n_columns**3), _MAX_ROUNDS)
    return rounds if source.n_columns <= _MAX_COLUMNS else 0


def must_err(standardiser: Standardiser, parameters: Parameters, rounds: int) -> bool:
    """Whether two classes certainly overlap, in rows that these weights find hard.

    Where a plane does separate the chosen rows, those that it gets wrong come next.
    """
    from scipy.optimize import nnls

    source = standardiser.source
    centre = standardiser.centre
    factor = standardiser.reach
    rows, signs, plane = _most_confused(source, parameters)
    # Random labels can seldom be separated on over twice as many rows as columns.
    count, kept = min(source.n_columns + 15, len(rows)), np.empty(0, int)
    aim = np.append(np.zeros(source.n_columns + 1), 1.0)
    for _ in range(rounds):
        scores = np.concatenate(over_scores(source, plane, lambda s, _: [s[0]]))
        leads = signs * scores[rows]
        if leads.min() > 0:
            break
        closest_worst_best = np.argpartition([np.abs(leads), leads, -leads], count - 1)
        chosen = np.union1d(kept, closest_worst_best[:, :count])
        X = storage.to_dense(source.take(rows[chosen]).sample(len(chosen)).X)
        system = np.ones((len(aim), len(chosen)))
        system[:-2] = ((X.astype(float) - centre) * factor).T
        system[-2] = standardiser.one
        system[:-1] *= signs[chosen]
        try:
            shares = nnls(system, aim)[0]
        except RuntimeError:  # out of iterations
            break
        mean = system @ shares
        if np.abs(mean - aim).max() < _ROUNDING:
            return True
        coef, kept = mean[None, :-2] * factor, chosen[shares > 0]
        plane = Parameters(coef, mean[-2] - coef @ centre)
    return False


def _most_confused(
    source: MemorySource, parameters: Parameters
) -> tuple[Array, Array, Parameters]:
    """Return the rows of two classes, their signs, and the plane between them."""
    y, n_scores = source.y, len(parameters.coef)
    if n_scores == 1:
        return np.arange(len(y)), y, parameters
    guesses = np.concatenate(
        over_scores(source, parameters, lambda s, _: [s.argmax(0)])
    )
    pairs = np.minimum(y, guesses) * n_scores + np.maximum(y, guesses)
    a, b = divmod(np.bincount(pairs, y != guesses).argmax(), n_scores)
    if a == b:  # no row is wrong
        a, b = y.min(), y.max()
    rows = np.flatnonzero((y == a) | (y == b))
    plane = Parameters(*(part[[a]] - part[[b]] for part in parameters))
    return rows, np.where(y[rows] == a, 1.0, -1.0), plane
