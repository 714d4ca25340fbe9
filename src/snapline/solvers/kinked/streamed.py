"""Minimise a quadratic with a kink at zero, when its Hessian is too large to form.

Conjugate gradients settle the entries that are not zero, and hold those that reach it.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from snapline.arrays import Array
from snapline.objective.restricted import Restricted
from snapline.objective.twins import ROUNDING
from snapline.penalties import Kink
from snapline.solvers.kinked.active_set import Quadratic

_MAX_ROUNDS, _MAX_HOLDS, _MAX_PRODUCTS, _MAX_HALVINGS = 12, 6, 400, 40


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
