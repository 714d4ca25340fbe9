"""Minimise a quadratic with a kink at zero, when its Hessian is too large to form.

Coordinate descent finds out which entries are zero, and conjugate gradients settle the
others, which correlated columns would keep coordinate descent from doing.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from snapline.arrays import Array
from snapline.compiled import Kernel
from snapline.objective.restricted import Restricted
from snapline.objective.twins import ROUNDING
from snapline.penalties import Kink
from snapline.solvers.conditioning.cholesky import Cholesky
from snapline.solvers.kinked.active_set import Quadratic

_MAX_ROUNDS, _MAX_HOLDS, _MAX_PRODUCTS, _MAX_HALVINGS = 12, 6, 400, 40
_SWEEPS = 4
# So few that one copy of all the columns is better than a new one for each choice.
_FEW_ENTRIES = 2**21
# After so many products in a fit, a block of the Hessian for each class pays its way.
_PATIENCE, _MAX_BLOCK_ENTRIES = 200, 5e6


class Streamed(Quadratic):
    """A Hessian that is applied by a pass over the data, and so needs no copy."""

    error = 1e-15

    def __init__(self, restricted: Restricted) -> None:
        self.restricted = restricted
        diagonal = self._diagonal()
        if not np.isfinite(diagonal).all():
            raise FloatingPointError
        self.norms = np.sqrt(np.where(diagonal > 0, diagonal, 1))
        self._roots = list(restricted.twin_roots()) if restricted.twins.any() else []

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
        first = self._length(*slopes_at(start, gradient)[1:])
        least = np.linalg.norm((noise / self.norms)[kink.free | (start != 0)])
        goal = max(accuracy * first, 0.1 * least)
        for _ in range(_MAX_ROUNDS):
            pull = self._descend(kink, start, gradient, noise, step)
            x = start + step
            signs, face, slopes = slopes_at(x, pull)
            size = self._length(face, slopes)
            if size <= goal:
                break
            enough = max(0.5 * goal, 0.01 * size)
            move = self._settle(x, signs, face, slopes, enough)
            step = np.where(x + move, step + move, -start)
        self.left = float(size / first) if size > goal else 0.0
        return step

    def _length(self, face: Array, slopes: Array) -> float:
        return float(slopes @ self._rescaler(face)(slopes)) ** 0.5

    def _rescaler(self, face: Array) -> Callable[[Array], Array]:
        """Return the inverse of the face's diagonal, and of each block of twins."""
        inverse, factors = face / self.norms**2, []
        for members, root in self._roots:
            if (kept := face[members]).any():
                upper = np.asarray(np.linalg.qr(root[:, kept], mode="r"))
                norms = self.norms[members[kept]]
                repeats = (np.abs(upper.diagonal()) < ROUNDING * norms).nonzero()[0]
                upper[repeats, repeats] = norms[repeats]
                factors.append((members[kept], (upper, False)))

        def rescale(slopes: Array) -> Array:
            steered = inverse * slopes
            for members, factor in factors:
                steered[members] = linalg.cho_solve(factor, slopes[members], 0, False)
            return steered

        return rescale

    def _settle(
        self, x: Array, signs: Array, face: Array, slopes: Array, enough: float
    ) -> Array:
        """Return a move towards the face's optimum, holding entries that reach zero."""

        def clipped(move: Array) -> tuple[Array, Array, float]:
            move = np.where(signs * (x + move) < 0, -x, move)
            rest = slopes + self.times(move)
            return move, rest, float(move @ (slopes + rest))

        best = move = np.zeros(len(x))
        rest, lowest, raw = slopes, 0.0, []
        for _ in range(_MAX_HOLDS):
            raw.append(move + self._conjugate(x + move, signs, face, rest, enough))
            move, rest, value = clipped(raw[-1])
            if value < lowest:
                best, lowest = move, value
            if (on_face := move == raw[-1]).all():
                break
            face = face & on_face
        # A twin that is clipped no longer cancels the other, so stop where it is zero.
        blocking = self.restricted.twins & (signs * (x + raw[0]) < 0) & (x != 0)
        reach = 2 * (1 + 1e-12) * (-x / raw[0])[blocking].min(initial=np.inf)
        for halvings in range(1, _MAX_HALVINGS):
            if lowest < 0:
                break
            move, _, lowest = clipped(raw[0] * min(reach, 1) / 2**halvings)
            best = move * (lowest < 0)
        return best

    def _conjugate(
        self, x: Array, signs: Array, face: Array, slopes: Array, enough: float
    ) -> Array:
        """Head for the face's optimum, until that is near or plainly off the face."""
        rescale = self._rescaler(face)
        move, residual = np.zeros(len(x)), -slopes
        precondition = self._preconditioner(face)
        direction, size = np.zeros(len(x)), 1.0
        for _ in range(_MAX_PRODUCTS):
            beyond = np.minimum(signs * (x + move), 0) * self.norms
            if residual @ rescale(residual) <= max(enough**2, beyond @ beyond):
                break
            steered = precondition(residual)
            previous, size = size, float(residual @ steered)
            direction = steered + size / previous * direction
            bent = self.times(direction)
            length = size / max(float(direction @ bent), 1e-12 * size)
            move += length * direction
            residual -= length * bent
            self.products += 1
        return move

    def _preconditioner(self, face: Array) -> Callable[[Array], Array]:
        return self._rescaler(face)


class SmallSparse(Streamed):
    """A Hessian for one score, applied by SciPy: such fits end before Numba loads."""

    MAX_ENTRIES = 2**20

    def __init__(self, restricted: Restricted, Z: sparse.csc_array | None) -> None:
        """Use `Z`, an earlier model's copy of all the columns, if it is given."""
        whole = restricted.whole
        if Z is None:
            X = whole.source.sample(whole.source.n_rows).X
            Z = whole.coordinates.standardise(X).tocsc()
        self.Z, self.columns = Z, Z[:, restricted.whole_columns]
        self.rows, self.curvature = self.columns.T, restricted.by_row[0][0]
        super().__init__(restricted)

    def _diagonal(self) -> Array:
        return self.rows.power(2) @ self.curvature + self.restricted.ridge

    def times(self, direction: Array) -> Array:
        bent = self.rows @ (self.curvature * (self.columns @ direction))
        return bent + self.restricted.ridge * direction


class SparseColumns(Streamed):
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

    def _preconditioner(self, face: Array) -> Callable[[Array], Array]:
        sizes = np.bincount(self.restricted.scores)
        if self.products < _PATIENCE or sizes @ sizes > _MAX_BLOCK_ENTRIES:
            return super()._preconditioner(face)
        factors, rescale = [], self._rescaler(face)
        for members, block in self._blocks:
            kept = face[members] & ~self.restricted.twins[members]
            if kept.any():
                factors.append((members[kept], Cholesky(block[kept][:, kept])))

        def precondition(residual: Array) -> Array:
            steered = rescale(residual)
            for members, factor in factors:
                steered[members] = factor.solve(residual[members])
            return steered

        return precondition

    @cached_property
    def _blocks(self) -> list[tuple[Array, Array]]:
        """Each score's entries, and their block of the Hessian."""
        restricted, blocks = self.restricted, []
        own, coupling = restricted.by_row
        for k, curvature in enumerate(own - coupling**2 if coupling.size else own):
            members = (restricted.scores == k).nonzero()[0]
            Z = self.Z[:, self.columns[members]].astype(float)
            block = (Z.T @ (sparse.diags_array(curvature.clip(0)) @ Z)).toarray()
            np.fill_diagonal(block, (1 + 1e-6) * self.norms[members] ** 2)
            blocks.append((members, block))
        return blocks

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
