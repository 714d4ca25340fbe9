"""Minimise a quadratic plus an L1 penalty exactly, by guessing the signs.

Solve for the guess, and correct all the wrong signs at once (block pivoting). Where
that goes round in circles, as it may among columns that repeat, active sets take over.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from snapline.arrays import Array
from snapline.penalties import Kink, Penalty
from snapline.solvers.kinked.active_set import Gram

# The most guesses, and the most of them that may use dependent columns.
_MAX_SWAPS, _MAX_REPEATS = 100, 2
# The share of the room below the rank that may be filled at once. Nearer to the rank,
# the guesses go round in circles.
_FILL = 0.35
# Rounding alone must not move a zero.
_HOLD = 1 + 1e-13


class Pivoting:
    """A `hessian` of at most this `rank`, with a relative `error` beside its `norms`.

    >>> model = Pivoting(np.eye(2), np.ones(2), 2)
    >>> model.minimise(np.array([-3.0, 1.0]), np.zeros(2), Penalty(l1=2))
    array([1., 0.])
    """

    # At the latest optimum, with how far each pull exceeds the penalty.
    gradient: Array
    excess: Array
    # Whether any guess so far has used dependent columns.
    has_repeats = False

    def __init__(
        self, hessian: Array, norms: Array, rank: int, error: float = 1e-15
    ) -> None:
        self.hessian, self.norms, self.rank, self.error = hessian, norms, rank, error
        self._least_pivots = norms * max(1e-11, 30 * error) ** 0.5

    def minimise(
        self, gradient: Array, x: Array, penalty: Penalty, joins_at_once: bool = False
    ) -> Array:
        """Return the optimum, given the gradient at x.

        The first guess is the signs of x, and of the pulls on its zeros if these are
        so near the optimum's that it `joins_at_once`.
        """
        signs, origin, at_origin, tried = np.sign(x), x, gradient, set()
        self.is_confirmed, latest, repeats = True, x, 0
        if joins_at_once:
            self._correct(signs, x, gradient, penalty)
        for swaps in range(_MAX_SWAPS):
            if swaps == 1:  # only the first guess keeps every entry of x
                origin, at_origin = 0 * x, gradient - self.hessian.dot(x)
            if (state := signs.tobytes()) in tried or repeats > _MAX_REPEATS:
                break
            tried.add(state)
            if (after := self._solve(signs, origin, at_origin, penalty.l1)) is None:
                signs[self._repeats(signs, latest)] = 0
                repeats += 1
            elif self._correct(signs, after, self.gradient, penalty):
                latest = after
            else:
                return after
        return self._by_active_sets(gradient, x, latest * (signs * latest > 0), penalty)

    def weakest(self) -> float:
        """Estimate the least curvature on the columns in use, beside their norms."""
        if not (self.is_confirmed and len(self.face)):
            return float(self.is_confirmed)
        return lapack.dpocon(self.lower / self.norms[self.face, None], 1.0, "L")[0]

    def _solve(
        self, signs: Array, x: Array, gradient: Array, l1: float
    ) -> Array | None:
        """Return the optimum with these signs and zeros, unless its columns repeat."""
        self.face = face = signs.nonzero()[0]
        self.gradient, x = gradient, x.copy()
        if len(face):
            rows, slopes = self.hessian.take(face, 0), (gradient + l1 * signs)[face]
            part = rows.take(face, 1).T
            self.lower, along, failed = lapack.dposv(part, slopes, 1, 1, 1)
            is_faint = self.lower.diagonal() < self._least_pivots[face]
            if failed or np.count_nonzero(is_faint):
                return None
            x[face] -= along
            self.gradient = gradient - along.dot(rows)
        return x

    def _correct(
        self, signs: Array, x: Array, gradient: Array, penalty: Penalty
    ) -> bool:
        """Change the signs that are wrong at x, and say if there were any."""
        self.excess = excess = penalty.pulls(gradient) - _HOLD * penalty.l1
        excess[face := signs.nonzero()[0]] = -np.inf
        joining, leaving = (excess > 0).nonzero()[0], (signs * x < 0).nonzero()[0]
        if not (len(joining) or len(leaving)):
            return False
        room = max(int(_FILL * (self.rank - len(face) + len(leaving))), 1)
        if len(joining) > room:
            joining = joining[(excess / self.norms)[joining].argsort()[-room:]]
        signs[leaving], signs[joining] = 0, np.sign(-gradient[joining])
        return True

    def _repeats(self, signs: Array, x: Array) -> Array:
        """Return entries that the rest can do without, if possible zeros of x."""
        face = signs.nonzero()[0]
        face, lower = self._gram.factorise(face, 0.5 + 0.5 * (x[face] != 0))
        self.has_repeats |= lower.shape[1] < len(face)
        return face[lower.shape[1] :]

    def _by_active_sets(
        self, gradient: Array, x: Array, start: Array, penalty: Penalty
    ) -> Array:
        """Return the optimum, found from `start`, and note if its face confirms it."""
        (_, l1, positive), norms = penalty, self.norms
        kink = Kink(np.full(len(x), l1), np.zeros(len(x), bool), positive)
        pull = gradient + self.hessian.dot(start - x)
        size, moved = blas.dnrm2(x * norms), blas.dnrm2((start - x) * norms)
        noise = (_HOLD - 1) * l1 + (1e-15 * size + self.error * moved) * norms
        found = start + self._gram.minimise(kink, start, pull, noise, 0)
        pull, signs = gradient + self.hessian.dot(found - x), np.sign(found)
        # Where the optimum is not unique, entries that repeat others stay as they are.
        held = self._repeats(signs, found) if found.any() else np.empty(0, int)
        signs[held] = 0
        after = self._solve(signs, found, pull, l1)
        self.is_confirmed = after is not None and (signs * after >= 0).all()
        if after is None or not self.is_confirmed:
            self.gradient, after = pull, found
        self._correct(signs, after, self.gradient, penalty)
        self.excess[held] = np.abs(self.gradient + l1 * np.sign(after))[held]
        return after

    @cached_property
    def _gram(self) -> Gram:
        return Gram(self.hessian.copy(), self.error)
