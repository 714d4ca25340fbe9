"""Minimise a quadratic with a kink at zero, when its Hessian is too large to form.

Coordinate descent finds out which entries are zero, and conjugate gradients settle the
others, which correlated columns would keep coordinate descent from doing.
"""

import numpy as np
from scipy import sparse

from snapline.arrays import Array
from snapline.compiled import Kernel
from snapline.objective.restricted import Restricted
from snapline.penalties import Kink
from snapline.solvers.active_set import Quadratic

_MAX_ROUNDS, _MAX_PRODUCTS, _MAX_HALVINGS = 30, 200, 40
_SWEEPS = 4


class Streamed(Quadratic):
    """A Hessian that is applied by a pass over the data, and so needs no copy."""

    error = 1e-15

    def __init__(self, restricted: Restricted) -> None:
        self.restricted = restricted
        diagonal = self._diagonal()
        if not np.isfinite(diagonal).all():
            raise FloatingPointError
        self.norms = np.sqrt(np.where(diagonal > 0, diagonal, 1))

    def _diagonal(self) -> Array:
        return self.restricted.diagonal()

    def times(self, direction: Array) -> Array:
        return self.restricted.times(direction)

    def _descend(
        self, kink: Kink, start: Array, gradient: Array, noise: Array, step: Array
    ) -> Array:
        """Return the gradient after improving `step` in place, if that is cheap."""
        return gradient + self.times(step) if step.any() else gradient

    def minimise(
        self, kink: Kink, start: Array, gradient: Array, noise: Array, accuracy: float
    ) -> Array:
        def slopes_at(x: Array, pull: Array) -> tuple[Array, Array, Array]:
            signs = kink.signs(x, pull, noise)
            face = kink.free | (signs != 0)
            return signs, face, face * (pull + kink.strength * signs)

        step = np.zeros(len(start))
        first = np.linalg.norm(slopes_at(start, gradient)[2] / self.norms)
        least = np.linalg.norm((noise / self.norms)[kink.free | (start != 0)])
        goal = max(accuracy * first, 0.1 * least)
        for _ in range(_MAX_ROUNDS):
            pull = self._descend(kink, start, gradient, noise, step)
            x = start + step
            signs, face, slopes = slopes_at(x, pull)
            size = np.linalg.norm(slopes / self.norms)
            if size <= goal:
                break
            enough = max(0.5 * goal, 0.01 * size)
            direction = self._conjugate(x, signs, face, slopes, enough)
            for _ in range(_MAX_HALVINGS):
                left = signs * (x + direction) < 0
                move = np.where(left, -x, direction)
                if (
                    slopes @ move + 0.5 * move @ self.times(move)
                    < 0.1 * slopes @ move
                    < 0
                ):
                    step = np.where(left, -start, step + move)
                    break
                direction /= 2
        self.left = float(size / first) if size > goal else 0.0
        return step

    def _conjugate(
        self, x: Array, signs: Array, face: Array, slopes: Array, enough: float
    ) -> Array:
        """Head for the face's optimum, until that is near or plainly off the face."""
        inverse = face / self.norms**2
        move, residual = np.zeros(len(x)), -slopes
        direction = residual * inverse
        size = residual @ direction
        for _ in range(_MAX_PRODUCTS):
            bent = self.times(direction)
            length = size / max(direction @ bent, 1e-12 * size)
            move += length * direction
            residual -= length * bent
            previous, size = size, residual**2 @ inverse
            beyond = np.minimum(signs * (x + move), 0) * self.norms
            if size <= enough**2 or beyond @ beyond > size:
                break
            direction = residual * inverse + size / previous * direction
        return move


class SparseColumns(Streamed):
    """A Hessian that is applied through a copy of the sparse columns in use."""

    Z: sparse.csc_array
    error = 1e-7

    def __init__(self, restricted: Restricted, like: Quadratic | None = None) -> None:
        """Share the copy that `like` holds, which must be of the same entries."""
        self.Z = like.Z if isinstance(like, SparseColumns) else restricted.by_column()
        own, coupling = restricted.by_row
        Z, scores, columns = self.Z, restricted.scores, restricted.columns
        self.entries = Z.indptr, Z.indices, Z.data, scores, columns, own, coupling
        # The change in each score, and in each row's coupled sum of them.
        self.moves, self.mixed = np.zeros_like(own), np.zeros(own.shape[1])
        super().__init__(restricted)

    def _diagonal(self) -> Array:
        return _diagonal.compiled(self.entries) + self.restricted.ridge

    def _spread(self, direction: Array) -> None:
        self.moves[:], self.mixed[:] = 0, 0
        _spread.compiled(self.entries, self.moves, self.mixed, direction)

    def _bend(self, direction: Array) -> Array:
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


def _add(entries: Entries, moves: Array, mixed: Array, j: int, change: float) -> None:
    """Move the scores as a change in entry j does."""
    starts, rows, values, scores, columns, _, coupling = entries
    k, first, last = scores[j], starts[columns[j]], starts[columns[j] + 1]
    for at in range(np.uint64(first), np.uint64(last)):
        i = np.uint64(rows[at])  # unsigned, so that Numba tests for no negative index
        moves[k, i] += change * values[at]
        if len(coupling):
            mixed[i] += change * values[at] * coupling[k, i]


def _pull(entries: Entries, moves: Array, mixed: Array, j: int) -> float:
    """Return the change that the moves make to entry j of the gradient."""
    starts, rows, values, scores, columns, own, coupling = entries
    k, first, last = scores[j], starts[columns[j]], starts[columns[j] + 1]
    total = 0.0
    for at in range(np.uint64(first), np.uint64(last)):
        i = np.uint64(rows[at])
        total += values[at] * own[k, i] * moves[k, i]
        if len(coupling):
            total -= values[at] * coupling[k, i] * mixed[i]
    return total


@Kernel
def _spread(entries: Entries, moves: Array, mixed: Array, direction: Array) -> None:
    for j in range(len(direction)):
        if direction[j]:
            _add(entries, moves, mixed, j, direction[j])


@Kernel
def _gather(entries: Entries, moves: Array, mixed: Array) -> Array:
    pulls = np.empty(len(entries[3]))
    for j in range(len(pulls)):
        pulls[j] = _pull(entries, moves, mixed, j)
    return pulls


@Kernel
def _diagonal(entries: Entries) -> Array:
    starts, rows, values, scores, columns, own, coupling = entries
    diagonal = np.zeros(len(scores))
    for j in range(len(scores)):
        for at in range(starts[columns[j]], starts[columns[j] + 1]):
            curvature = own[scores[j], rows[at]]
            if len(coupling):
                curvature -= coupling[scores[j], rows[at]] ** 2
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
    for j in range(len(step)):
        pull = gradient[j] + ridge[j] * step[j] + _pull(entries, moves, mixed, j)
        at_zero = pull - diagonal[j] * (start[j] + step[j])
        if at_zero + above[j] < -noise[j]:
            new = step[j] - (pull + above[j]) / diagonal[j]
        elif at_zero - below[j] > noise[j]:
            new = step[j] - (pull - below[j]) / diagonal[j]
        else:
            new = -start[j]
        if new != step[j]:
            _add(entries, moves, mixed, j, new - step[j])
            step[j] = new
