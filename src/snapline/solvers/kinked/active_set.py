"""Minimise a quadratic with a kink at zero exactly, given its Hessian as a matrix.

With the signs of the entries fixed (a face), the problem is a linear system. Entries
leave the face where they reach zero, and join it where the gradient pulls harder than
the kink holds. This is Lawson and Hanson's method, with many entries joining at once.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from snapline.arrays import Array
from snapline.penalties import Kink

_MAX_FACES = 300
_CROWD = 6
_LEAST_ROOM = 16
# Columns with this share of their squares to themselves may go in any order.
_NEEDS_NO_PIVOTS = 0.1
_NO_FACTOR = b"", np.empty(0, np.intp), np.empty((0, 0))


class Quadratic(ABC):
    """A Hessian whose entries have a relative `error`, and its `norms`: sqrt(diagonal).

    `weakest` estimates the smallest eigenvalue on the latest face, with the diagonal
    scaled to ones. It is 0 if the optimum lies along a direction too flat to measure.
    """

    norms: Array
    error: float
    weakest = 1.0
    # Whether some columns of the latest face are combinations of the others.
    has_repeats = False
    # The share of the slopes that the latest step left, if more than was asked for.
    left = 0.0
    # How often conjugate gradients have multiplied by it, and by those before it,
    # less what preconditioners have spent of that.
    products = 0

    @abstractmethod
    def times(self, direction: Array) -> Array:
        """Return the Hessian times a direction."""

    @abstractmethod
    def minimise(
        self, kink: Kink, start: Array, gradient: Array, noise: Array, accuracy: float
    ) -> Array:
        """Return the step from `start` to the optimum, given the gradient there.

        A pull within the gradient's `noise` moves nothing away from zero. An iterative
        method may leave a share `accuracy` of the slopes.
        """


class Factored(Quadratic):
    """A Hessian that is small enough to factorise on each face."""

    # The latest face, as given and in pivot order, and its factor, if of full rank.
    _latest = _NO_FACTOR

    @abstractmethod
    def factorise(self, face: Array, priority: Array) -> tuple[Array, Array]:
        """Return the face in pivot order, and L with L @ L.T = its Hessian.

        L has one column for each independent entry; those of high priority go first.
        """

    @abstractmethod
    def floor(self, face: Array, rank: int) -> Array:
        """Return the root of the least curvature that is told from none."""

    @property
    def is_fragile(self) -> bool:
        """Whether the factor lacks the digits to serve on after an entry leaves."""
        return False

    def blur(self, face: Array, rank: int) -> Array | float:
        """Return the slopes that rounding in the user's own numbers could cause."""
        return 0.0

    def minimise(
        self, kink: Kink, start: Array, gradient: Array, noise: Array, accuracy: float
    ) -> Array:
        step, tried, pull, doubt = np.zeros(len(start)), set(), gradient, noise
        x, signs = start, kink.signs(start, pull, noise)
        for _ in range(_MAX_FACES):
            slopes = pull + kink.strength * signs
            signs = self._admit(x, signs, slopes)
            face, lower = self._factor(kink, x, signs, slopes, doubt)
            if not face.size:
                break
            move, left, settled = self._cross(lower, x[face], signs[face], slopes[face])
            step[face] += move
            step[face[left]] = -start[face[left]]
            x, pull = start + step, gradient + self.times(step)
            if not settled:  # the rest settle before others may join
                signs[face[left]] = 0
                continue
            doubt = noise + self.error * blas.dnrm2(step * self.norms) * self.norms
            previous, signs = signs, kink.signs(x, pull, doubt)
            # In exact arithmetic no state would come twice.
            state = signs.tobytes(), (x != 0).tobytes()
            if state in tried or (signs == previous).all():
                break
            tried.add(state)
        else:
            self.weakest = 0.0
        dust = (np.abs(x) * self.norms**2 < noise) & ~kink.free
        return np.where(dust, -start, step)

    def _admit(self, x: Array, signs: Array, slopes: Array) -> Array:
        """Let only the most urgent entries join, since most of a crowd would leave."""
        joining = ((signs != 0) & (x == 0)).nonzero()[0]
        room = max(_LEAST_ROOM, int(np.count_nonzero(x)) // 2)
        if len(joining) > room:
            urgency = np.abs(slopes[joining]) / self.norms[joining]
            signs[joining[np.argsort(urgency)[:-room]]] = 0
        return signs

    def _factor(
        self, kink: Kink, x: Array, signs: Array, slopes: Array, noise: Array
    ) -> tuple[Array, Array]:
        """Return the entries that should move, and a square factor for them.

        An entry that repeats others stays where it is, unless trading it against them
        lowers the penalty. Then it gets a trace of curvature, so that the step is long
        enough to bring one of them to zero.
        """
        face = (kink.free | (signs != 0)).nonzero()[0]
        if not face.size:
            return face, np.empty((0, 0))
        if (key := face.tobytes()) == self._latest[0]:
            return self._latest[1:]
        self._latest = _NO_FACTOR
        face, lower = self.factorise(face, (0.5 + 0.5 * (x != 0) + kink.free)[face])
        rank = lower.shape[1]
        kept, repeats = face[:rank], face[rank:]
        pivots = np.abs(lower.diagonal()) / self.norms[kept]
        self.weakest = float(pivots.min(initial=1.0)) ** 2
        self.has_repeats = bool(repeats.size)
        if not repeats.size:
            self._latest = key, face, lower
            return face, lower

        recipes = linalg.solve_triangular(
            lower[:rank], lower[rank:].T, trans="T", lower=True, check_finite=False
        ).T
        size = np.linalg.norm(slopes[face] / self.norms[face])
        noise = noise[face] + self.error * size * self.norms[face]
        noise += self.blur(face, rank)
        gains = np.abs(slopes[repeats] - recipes @ slopes[kept])
        sloping = gains > noise[rank:] + np.sqrt(recipes**2 @ noise[:rank] ** 2)
        face = np.concatenate([kept, repeats[sloping]])
        square = np.zeros((len(face), len(face)), order="F")
        square[:rank, :rank], square[rank:, :rank] = lower[:rank], lower[rank:][sloping]
        np.fill_diagonal(square[rank:, rank:], self.floor(repeats[sloping], rank))
        self.weakest *= not sloping.any()
        return face, square

    def _cross(
        self, lower: Array, x: Array, signs: Array, slopes: Array
    ) -> tuple[Array, Array, bool]:
        """Head for the face's optimum.

        Return the move, the entries that left, and whether the rest have settled.
        """
        whitened = -blas.dtrsv(lower, slopes, lower=1)
        direction = blas.dtrsv(lower, whitened, lower=1, trans=1)
        left = signs * (x + direction) < 0
        if not left.any():
            return direction, left, True

        # Where many are in the way, a new factor costs less than holding each in turn.
        crowd = max(_CROWD, len(x) // 70)
        for length in (1.0, 0.5, 0.25, 0.1, 0.03) if self.weakest else ():
            left = signs * (x + length * direction) < 0
            if np.count_nonzero(left) <= crowd:
                break
            move = np.where(left, -x, length * direction)
            if slopes @ move + 0.5 * np.sum((move @ lower) ** 2) < 0:
                return move, left, False
        left &= x == 0
        if np.count_nonzero(left) > crowd:
            return np.zeros(len(x)), left, False

        # Holding an entry at zero keeps the whitened step at right angles to a vector,
        # so the one factor serves however many entries leave.
        move, left = np.zeros(len(x)), np.zeros(len(x), bool)
        normals = np.zeros((len(x), len(x)))
        for count, normal in enumerate(normals):
            reach = np.where(signs * direction < 0, -(x + move) / direction, 1.0)
            first = reach.argmin()
            length = min(max(reach[first], 0.0), 1.0)
            move += length * direction
            if length == 1:
                break
            left[first], normal[first] = True, 1.0
            if self.is_fragile:
                return move, left, False
            normal[:] = blas.dtrsv(lower, normal, lower=1)
            for _ in range(2):  # twice is enough to stay at right angles
                normal -= normals[:count] @ normal @ normals[:count]
            normal /= blas.dnrm2(normal)
            whitened = (1 - length) * (whitened - normal @ whitened * normal)
            direction = blas.dtrsv(lower, whitened, lower=1, trans=1)
            direction[left] = 0
        return move, left, True


class Gram(Factored):
    """The Hessian itself, which it takes over."""

    def __init__(self, hessian: Array, error: float = 1e-15) -> None:
        diagonal = hessian.diagonal().copy()
        if not np.isfinite(diagonal).all():
            raise FloatingPointError
        self.norms = np.sqrt(np.where(diagonal > 0, diagonal, 1))
        hessian /= self.norms
        hessian /= self.norms[:, None]
        self.unit, self.error = hessian, error

    def floor(self, face: Array, rank: int) -> Array:
        return 10 * self.error**0.5 * self.norms[face]

    def times(self, direction: Array) -> Array:
        scaled, used = direction * self.norms, direction.nonzero()[0]
        if 4 * len(used) < len(direction):
            return scaled[used] @ self.unit[used] * self.norms
        return self.unit @ scaled * self.norms

    def factorise(self, face: Array, priority: Array) -> tuple[Array, Array]:
        part = self.unit.take(face, 0).take(face, 1)
        if self.weakest > _NEEDS_NO_PIVOTS and not self.has_repeats:
            lower, failed = lapack.dpotrf(part.T, 1)
            if not failed and lower.diagonal().min() ** 2 > _NEEDS_NO_PIVOTS:
                lower *= self.norms[face, None]
                return face, lower
        part *= priority
        part *= priority[:, None]
        lower, order, rank, _ = lapack.dpstrf(part.T, 25 * self.error, 1, 1)
        order -= 1
        lower = lower[:, :rank]
        lower *= (self.norms[face] / priority)[order, None] * np.tri(
            len(face), rank, dtype=bool
        )
        return face[order], lower


class Root(Factored):
    """R with R.T @ R = Hessian, which tells apart columns that agree to 12 digits.

    `rounding` is the norm of what could be rounding error in each column, and
    `residual` the norm of the latest residuals.
    """

    error = 1e-15
    residual: float

    def __init__(self, root: Array, rounding: Array, n_rows: int) -> None:
        norms = np.linalg.norm(root, axis=0)
        self.root, self.norms = root, np.where(norms > 0, norms, 1)
        self.rounding, self.n_rows = rounding + 1e-13 * self.norms, n_rows

    def floor(self, face: Array, rank: int) -> Array:
        # Once there are as many columns as rows, any other repeats them exactly.
        return self.rounding[face] if rank < self.n_rows else 1e-13 * self.norms[face]

    def times(self, direction: Array) -> Array:
        return self.root @ direction @ self.root

    @property
    def is_fragile(self) -> bool:
        return self.weakest < 1e-13  # less than a Gram matrix's factor ever holds

    def blur(self, face: Array, rank: int) -> Array:
        return self.rounding[face] * self.residual * (rank < self.n_rows)

    def factorise(self, face: Array, priority: Array) -> tuple[Array, Array]:
        scale = self.rounding[face] / priority
        upper, order = linalg.qr(self.root[:, face] / scale, mode="r", pivoting=True)
        rank = np.count_nonzero(np.abs(upper.diagonal()) > 0.5)
        return face[order], np.asfortranarray(upper[:rank].T * scale[order, None])
