"""Find columns in large units that nearly repeat each other, as start and end times do.

What tells them apart is too faint to show in a Gram matrix, or in a gradient whose
entries are each measured by their own column's size. Yet it can matter most.
Exact copies are told apart by the penalty alone, which may be fainter still.
"""

import numpy as np
from scipy import sparse

from snapline.arrays import Array
from snapline.data import Rows, storage
from snapline.objective.objective import Objective

# Large is this many times the median column's size.
_LARGE, _MOST, _SAMPLE_ROWS = 100, 32, 1024
# The share of a column that others leave unexplained: by rounding, and in a twin.
ROUNDING, _FAINT = 1e-12, 1e-4


def large_columns(objective: Objective) -> Array:
    """Return the few columns whose units are far larger than the typical one's."""
    units = objective.coordinates.spread  # in the user's units, where the penalty acts
    if units.max() <= _LARGE * units.min():
        return np.zeros(0, int)
    large = (units > _LARGE * np.median(units)).nonzero()[0]
    return np.sort(large[np.argsort(units[large])[-_MOST:]])


def find_twins(objective: Objective) -> Array:
    """Mark the large columns of Z and its intercept, if any of them are twins."""
    coordinates, marked = objective.coordinates, np.zeros(objective.width, bool)
    if len(large := large_columns(objective)) < 2:
        return marked
    X = objective.source.select(large).sample(_SAMPLE_ROWS).X
    Z = coordinates.select(large).standardise(storage.to_dense(X))
    # The ones go first, or rounding in the centres would pass for a faint difference.
    Z = np.roll(Z, coordinates.has_intercept, 1)
    shares = np.abs(np.linalg.qr(Z / np.linalg.norm(Z, axis=0).clip(1e-300), "r"))
    if ((shares.diagonal() > ROUNDING) & (shares.diagonal() < _FAINT)).any():
        marked[large] = marked[coordinates.n_columns :] = True
    return marked


class Copies:
    """Columns that are equal up to sign and offset, and too large to feel the penalty.

    By symmetry they have an optimum with equal shares, and under a ridge no other.
    """

    def __init__(self, objective: Objective) -> None:
        self.columns, self.leaders, self.signs = _find_copies(objective)

    def __bool__(self) -> bool:
        return bool(self.columns.size)

    def evened(self, theta: Array, move: Array) -> Array:
        """Return a move to the same scores, at which copies share their weight."""
        if not self:
            return move
        move, sizes = move.copy(), np.bincount(self.leaders)[self.leaders]
        for start, step in zip(theta, move, strict=True):
            after = (start + step)[self.columns] * self.signs
            shares = np.bincount(self.leaders, after)[self.leaders] / sizes
            step[self.columns] = shares * self.signs - start[self.columns]
        return move


def _find_copies(objective: Objective) -> tuple[Array, Array, Array]:
    """Return the copies, the first of each one's group, and its sign beside that."""
    source, coordinates = objective.source, objective.coordinates
    (l2, l1, positive), spread = objective.penalty, coordinates.spread
    pull = source.total_weight * spread
    scores = source.sample(32).y.std() if objective.loss.is_quadratic else 1.0
    is_faint = l2 < 1e-6 * pull * spread if l2 else l1 < 1e-9 * pull * scores
    faint = (is_faint & coordinates.varying & bool(l1 or l2)).nonzero()[0]
    columns = faint[_close_pairs(spread[faint])[0]]
    if not columns.size:
        return columns, columns, columns
    mix = np.random.default_rng(0).normal(
        size=(objective.loss.n_scores, objective.width)
    )
    mix /= objective.units.clip(1e-300)
    prints = (objective.gram_times(mix) - objective.shrinkage(mix))[0, columns]
    found, leaders = _close_pairs(prints if positive else np.abs(prints))
    columns, signs = columns[found], np.sign(prints[found] * prints[found][leaders])
    if not columns.size:
        return columns, columns, columns

    differences = (
        sparse.diags_array(signs) - sparse.eye_array(len(signs)).tocsc()[:, leaders]
    )
    chosen = coordinates.select(columns)

    def visit(rows: Rows) -> Array:
        Z = chosen.standardise(rows.X if source.is_sparse else np.asarray(rows.X))
        return abs(Z[:, : len(signs)] @ differences).sum(0)

    gaps = source.select(columns).reduce(visit, objective.block_rows(float))
    same = gaps <= 1e-14 * source.n_rows * objective.units[columns]
    return columns[same], leaders[same], signs[same]


def _close_pairs(values: Array) -> tuple[Array, Array]:
    """Return where values repeat, and for each, the first such among those places."""
    order = np.argsort(values)
    ordered = values[order]
    follows = np.diff(ordered, prepend=np.nan) < 1e-11 * np.abs(ordered)
    kept = follows | np.roll(follows, -1)
    return order[kept], np.maximum.accumulate(np.arange(kept.sum()) * ~follows[kept])
