"""Minimise a quadratic plus an L1 penalty exactly, by guessing the signs.

Solve for the guess, and correct all the wrong signs at once (block pivoting).
"""

import numpy as np
from scipy.linalg import lapack

from snapline.arrays import Array
from snapline.penalties import Kink, Penalty
from snapline.solvers.kinked.active_set import Gram

_MAX_SWAPS = 100
# The share of the room below the rank that may be filled at once. Nearer to the rank,
# the guesses go round in circles.
_FILL = 0.35
# Rounding alone must not move a zero.
_HOLD = 1 + 1e-13


class Pivoting:
    """A `hessian` of at most this `rank`, with rounding errors as large as its `norms`.

    >>> model = Pivoting(np.eye(2), np.ones(2), 2)
    >>> model.minimise(np.array([-3.0, 1.0]), np.zeros(2), Penalty(l1=2))
    array([1., 0.])
    """

    # At the latest optimum.
    gradient: Array

    def __init__(self, hessian: Array, norms: Array, rank: int) -> None:
        self.hessian, self.norms, self.rank = hessian, norms, rank

    def minimise(
        self, gradient: Array, x: Array, penalty: Penalty, joins_at_once: bool = False
    ) -> Array | None:
        """Return the optimum, given the gradient at x, unless its columns repeat.

        The first guess is the signs of x, and of the pulls on its zeros if these are
        so near the optimum's that it `joins_at_once`.
        """
        signs, origin, at_origin, tried = np.sign(x), x, gradient, set()
        if joins_at_once:
            self._correct(signs, x.nonzero()[0], x, gradient, penalty)
        for swaps in range(_MAX_SWAPS + 1):
            if swaps == 1:  # only the first guess keeps every entry of x
                origin, at_origin = 0 * x, gradient - self.hessian.dot(x)
            if is_last := (state := signs.tobytes()) in tried or swaps == _MAX_SWAPS:
                signs = self._sure_signs(gradient, x, penalty)
            tried.add(state)
            face, after, pull, failed = signs.nonzero()[0], origin.copy(), at_origin, 0
            if len(face):
                rows, slopes = (
                    self.hessian.take(face, 0),
                    (pull + penalty.l1 * signs)[face],
                )
                self.lower, along, failed = lapack.dposv(
                    rows.take(face, 1).T, slopes, 1, 1, 1
                )
                after[face] -= along
                pull = pull - along.dot(rows)
            if not (failed or self._correct(signs, face, after, pull, penalty)):
                self.face, self.gradient = face, pull
                return after
            if is_last:
                break
        return None

    def _correct(
        self, signs: Array, face: Array, x: Array, gradient: Array, penalty: Penalty
    ) -> bool:
        """Change the signs that are wrong at x, and say if there were any."""
        pulls = -gradient if penalty.positive else np.abs(gradient)
        self.excess = excess = pulls - _HOLD * penalty.l1
        excess[face] = -np.inf
        joining, leaving = (excess > 0).nonzero()[0], (signs * x < 0).nonzero()[0]
        if not (len(joining) or len(leaving)):
            return False
        room = max(int(_FILL * (self.rank - len(face) + len(leaving))), 1)
        if len(joining) > room:
            joining = joining[(excess / self.norms)[joining].argsort()[-room:]]
        signs[leaving], signs[joining] = 0, np.sign(-gradient[joining])
        return True

    def weakest(self) -> float:
        """Estimate the least curvature on the columns in use, beside their norms."""
        if not len(self.face):
            return 1.0
        return lapack.dpocon(self.lower / self.norms[self.face, None], 1.0, "L")[0]

    def has_ties(self, margin: float) -> bool:
        """Whether a zero is pulled as hard as it is held, as a copy would be."""
        return not (self.excess <= -margin * self.norms).all()

    def _sure_signs(self, gradient: Array, x: Array, penalty: Penalty) -> Array:
        """The active-set method is slower, but never goes round in circles."""
        kink = Kink(
            np.full(len(x), penalty.l1), np.zeros(len(x), bool), penalty.positive
        )
        return np.sign(
            x + Gram(self.hessian.copy()).minimise(kink, x, gradient, 0 * x, 0)
        )
