"""Coordinate descent on sparse columns, in compiled code.

It finds out which entries are zero. Conjugate gradients then settle the others, which
correlated columns would keep coordinate descent from doing.
"""

import numpy as np
from scipy import sparse

from snapline.arrays import Array
from snapline.compiled import Kernel
from snapline.objective.restricted import Restricted
from snapline.penalties import Kink
from snapline.solvers.kinked.sparse_copy import SparseCopy

_SWEEPS = 4
# So few that one copy of all the columns is better than a new one for each choice.
_FEW_ENTRIES = 2**21


class SparseColumns(SparseCopy):
    """A Hessian that compiled code applies, on a copy of the sparse columns in use."""

    error = 1e-7

    def __init__(self, restricted: Restricted, Z: sparse.csc_array | None) -> None:
        """Use `Z`, an earlier model's copy, if it is given."""
        whole = restricted.whole
        every = whole.source.n_stored <= _FEW_ENTRIES and not restricted.twins.any()
        self.Z = Z = restricted.by_column(every) if Z is None else Z
        is_whole = Z.shape[1] == whole.width
        self.columns = restricted.whole_columns if is_whole else restricted.columns
        own, coupling = restricted.by_row
        scores, columns = restricted.scores, self.columns
        rows = Z.indices.view(f"u{Z.indices.itemsize}")  # spares Numba a test of sign
        self.entries = Z.indptr, rows, Z.data, scores, columns, own, coupling
        # The change in each score, and in each row's coupled sum of them.
        self.moves, self.mixed = np.zeros_like(own), np.zeros(own.shape[1])
        super().__init__(restricted)

    def _diagonal(self) -> Array:
        return _diagonal.compiled(self.entries) + self.restricted.ridge

    def _spread(self, direction: Array) -> None:
        _spread.compiled(self.entries, self.moves, self.mixed, direction)

    def _bend(self, direction: Array) -> Array:
        """Return the Hessian times the direction that made the moves; erase those."""
        bent = _gather.compiled(self.entries, self.moves, self.mixed)
        return bent + self.restricted.ridge * direction

    def times(self, direction: Array) -> Array:
        self._spread(direction)
        return self._bend(direction)

    def _descend(
        self, kink: Kink, start: Array, gradient: Array, noise: Array, step: Array
    ) -> Array:
        self._spread(step)
        below = np.where(kink.positive & ~kink.free, np.inf, kink.strength)
        problem = gradient, self.restricted.ridge, self.norms**2, kink.strength, below
        for _ in range(_SWEEPS):
            _sweep.compiled(
                self.entries, self.moves, self.mixed, problem, start, noise, step
            )
        return gradient + self._bend(step)


Entries = tuple[Array, ...]


def _column(entries: Entries, j: int) -> tuple[int, Array, Array]:
    """Return entry j's score, and the rows and values that its column stores."""
    starts, rows, values, scores, columns, _, _ = entries
    first, last = starts[columns[j]], starts[columns[j] + 1]
    return scores[j], rows[first:last], values[first:last]


@Kernel
def _spread(entries: Entries, moves: Array, mixed: Array, direction: Array) -> None:
    """Move the scores as the direction does."""
    for j in range(len(direction)):
        change = direction[j]
        if change:
            k, rows, values = _column(entries, j)
            of_score = moves[k]
            for at in range(len(rows)):
                of_score[rows[at]] += change * values[at]
    coupling = entries[6]
    for k in range(len(coupling)):
        for i in range(len(mixed)):
            mixed[i] += coupling[k, i] * moves[k, i]


@Kernel
def _gather(entries: Entries, moves: Array, mixed: Array) -> Array:
    own, coupling = entries[5:]
    for k in range(len(own)):
        for i in range(len(mixed)):
            moves[k, i] *= own[k, i]
    for k in range(len(coupling)):
        for i in range(len(mixed)):
            moves[k, i] -= coupling[k, i] * mixed[i]
    pulls = np.empty(len(entries[3]))
    for j in range(len(pulls)):
        k, rows, values = _column(entries, j)
        of_score, total = moves[k], 0.0
        for at in range(len(rows)):
            total += values[at] * of_score[rows[at]]
        pulls[j] = total
    moves[:], mixed[:] = 0.0, 0.0
    return pulls


@Kernel
def _diagonal(entries: Entries) -> Array:
    own, coupling = entries[5:]
    diagonal = np.zeros(len(entries[3]))
    for j in range(len(diagonal)):
        k, rows, values = _column(entries, j)
        for at, i in enumerate(rows):
            curvature = own[k, i] - (coupling[k, i] ** 2 if len(coupling) else 0.0)
            diagonal[j] += curvature * values[at] * values[at]
    return diagonal


@Kernel
def _sweep(
    entries: Entries,
    moves: Array,
    mixed: Array,
    problem: tuple[Array, ...],
    start: Array,
    noise: Array,
    step: Array,
) -> None:
    """Move each entry in turn to its own optimum."""
    gradient, ridge, diagonal, above, below = problem
    own, coupling = entries[5:]
    for j in range(len(step)):
        k, rows, values = _column(entries, j)
        pull = gradient[j] + ridge[j] * step[j]
        for at, i in enumerate(rows):
            pull += values[at] * own[k, i] * moves[k, i]
        if len(coupling):
            for at, i in enumerate(rows):
                pull -= values[at] * coupling[k, i] * mixed[i]

        at_zero = pull - diagonal[j] * (start[j] + step[j])
        if at_zero + above[j] < -noise[j]:
            new = step[j] - (pull + above[j]) / diagonal[j]
        elif at_zero - below[j] > noise[j]:
            new = step[j] - (pull - below[j]) / diagonal[j]
        else:
            new = -start[j]
        change, step[j] = new - step[j], new

        if change:
            for at, i in enumerate(rows):
                moves[k, i] += change * values[at]
        if change and len(coupling):
            for at, i in enumerate(rows):
                mixed[i] += change * values[at] * coupling[k, i]
