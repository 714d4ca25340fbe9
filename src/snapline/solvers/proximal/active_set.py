"""Minimise a quadratic plus an L1 term exactly, given its Hessian as a matrix.

With the signs of the entries fixed, the problem is a linear system on the active set.
Entries leave that set where they reach zero, and join it where they violate their KKT
condition. This is Lawson and Hanson's method, with many entries moving at once.
"""

import numpy as np
from scipy.linalg import blas, lapack

from snapline.arrays import Array
from snapline.penalties import L1Term

# The share of a column's square that must be its own, or it follows from the others.
_LEAST_PIVOT = 2e-14
_NEEDS_NO_PIVOTING = 1e-6
_FEWEST_JOINING = 16
_LENGTHS = (1.0, 0.5, 0.2, 0.05)


class ActiveSet:
    """A Hessian, and an up-to-date Cholesky factor of its `active` part.

    It works on entries that are scaled by their `norms`, to a diagonal of ones.

    >>> term = L1Term(np.array([2.0, 2.0]), np.zeros(2, bool), False)
    >>> ActiveSet(np.eye(2)).minimise(term, np.zeros(2), np.array([-3.0, 1]), 0.0, 0.0)
    array([1., 0.])
    """

    inexactness = 0.0

    def __init__(self, hessian: Array) -> None:
        diagonal = hessian.diagonal()
        if not np.isfinite(diagonal).all():
            raise FloatingPointError
        self.norms = np.sqrt(np.where(diagonal > 0, diagonal, 1))
        hessian *= np.outer(1 / self.norms, 1 / self.norms)
        self.hessian = hessian
        self.active, self.lower = np.empty(0, np.intp), np.ones((1, 1))
        self.least_pivot, self._eigenvalue = 1.0, 0.0

    def times(self, direction: Array) -> Array:
        return self._times(direction * self.norms) * self.norms

    def solve(self, right: Array) -> Array:
        """Solve with the Hessian of the active entries. The others stay at zero."""
        active, found = self.active, np.zeros(len(right))
        found[active] = self._solve((right / self.norms)[active])
        return found / self.norms

    def smallest_eigenvalue(self) -> float:
        self._eigenvalue = self._eigenvalue or lapack.dpocon(self.lower, 1.0, "L")[0]
        return self._eigenvalue

    def minimise(
        self, term: L1Term, x: Array, gradient: Array, noise: float, accuracy: float
    ) -> Array:
        """Return the step from x to the optimum, given the gradient at x.

        A violation within `noise` times a column's norm moves nothing from zero.
        """
        norms = self.norms
        term = L1Term(term.thresholds / norms, term.free, term.positive)
        start, step, gradient = x * norms, np.zeros(len(x)), gradient / norms
        floor = noise + 1e-13 * term.thresholds
        z, is_settled = start, False
        for _ in range(100 + 10 * len(x)):
            is_open = (z != 0) | term.free
            slack = term.slack(gradient) + floor
            joining = ((slack < 0) & ~is_open).nonzero()[0]
            if is_settled and not joining.size:
                break
            signs = np.sign(z) * ~term.free
            # Most of a crowd would leave again, so only the most urgent join. Joining
            # short of the optimum for these signs could zigzag for ever.
            most = max(_FEWEST_JOINING, len(self.active) // 2) * is_settled
            joining = joining[np.argsort(slack[joining])[:most]]
            signs[joining] = -np.sign(gradient[joining])
            slopes = gradient + term.thresholds * signs
            move, is_whole = self._move(z, signs, slopes, is_open, joining, floor)
            if is_settled and is_whole and not move[joining].any():
                break
            step += move
            reached = (z + move == 0) & (move != 0)
            step[reached] = -start[reached]
            z, gradient = start + step, gradient + self._times(move)
            is_settled = is_whole
        return np.where(z == 0, 0.0 - x, step / norms)

    def _move(
        self,
        z: Array,
        signs: Array,
        slopes: Array,
        is_open: Array,
        joining: Array,
        floor: Array,
    ) -> tuple[Array, bool]:
        """Head for the optimum with these signs, and say whether it was reached."""
        wanted = is_open.copy()
        wanted[joining] = True
        # Entries near zero go last in the factor, where they are cheap to remove.
        rank = np.where(is_open & (signs == 0), -np.inf, -np.abs(z))
        rank[joining] = np.arange(len(joining))
        while True:
            dependent = self._update(wanted, rank)
            direction = np.zeros(len(z))
            direction[self.active] = -self._solve(slopes[self.active])
            wrong = joining[(signs * direction)[joining] < 0]
            if not wrong.size:
                break
            wanted[wrong] = False
        move, is_whole = self._follow(z, signs, slopes, direction)
        if is_whole and dependent.size:
            after, slopes = z + move, slopes + self._times(move)
            trade = self._trade(after, signs, slopes, dependent, floor)
            if trade is not None:
                return np.where(after + trade == 0, -z, move + trade), False
        return move, is_whole

    def _follow(
        self, z: Array, signs: Array, slopes: Array, direction: Array
    ) -> tuple[Array, bool]:
        """Go as far along a Newton step as helps, holding entries that reach zero."""
        crossing = (signs * (z + direction) < 0).nonzero()[0]
        if not crossing.size:
            return direction, True
        reach = -z[crossing] / direction[crossing]
        first = reach.min()
        # At the first zero the fall is known. A longer step must do better.
        least = (first - first**2 / 2) * (slopes @ direction)
        for length in (each for each in _LENGTHS if each > first):
            move = length * direction
            held = crossing[reach <= length]
            move[held] = -z[held]
            bent = move[self.active] @ self.lower[: len(self.active)]
            if slopes @ move + bent @ bent / 2 < least:
                return move, False
        move = first * direction
        held = crossing[reach == first]
        move[held] = -z[held]
        return move, False

    def _trade(
        self, z: Array, signs: Array, slopes: Array, dependent: Array, floor: Array
    ) -> Array | None:
        """Trade an entry that follows from the active ones against them, if that pays.

        The loss stays as it is, and the L1 term falls until some entry reaches zero.
        """
        active = self.active
        mixes = self._solve(self.hessian[dependent][:, active].T).T
        gains = slopes[dependent] - mixes @ slopes[active]
        doubt = floor[dependent] + np.sqrt(mixes**2 @ floor[active] ** 2)
        may_go = (z[dependent] != 0) | (signs[dependent] * gains < 0)
        worth = np.abs(gains) / (doubt + 1e-300) * may_go
        if worth[best := worth.argmax()] <= 2:
            return None
        direction = np.zeros(len(z))
        direction[active], direction[dependent[best]] = mixes[best], -1
        direction *= np.sign(gains[best])
        falling = np.flatnonzero((signs * direction < -1e-9) & (z != 0))
        if not falling.size:
            return None
        reach = -z[falling] / direction[falling]
        move = reach.min() * direction
        move[signs * (z + move) < 0] = -z[signs * (z + move) < 0]
        last = falling[reach.argmin()]
        move[last] = -z[last]
        return move

    def _update(self, wanted: Array, rank: Array) -> Array:
        """Factorise the `wanted` entries. Return those that follow from the others.

        The factor is kept up to its first entry that is not wanted.
        """
        active, stays = self.active, wanted[self.active]
        count = len(stays) if stays.all() else int(stays.argmin())
        later, is_new = count + stays[count:].nonzero()[0], wanted.copy()
        is_new[active] = False
        new = is_new.nonzero()[0]
        if count == len(stays) and not new.size:
            return new
        side = np.zeros((len(new), len(self.lower)))
        side[:, :count] = self.hessian.take(new, 0).take(active[:count], 1)
        if count and new.size:
            side = blas.dtrsm(1.0, self.lower, side.T, lower=1, overwrite_b=1).T
        side = np.vstack([self.lower[later, :count], side[:, :count]])
        new = np.concatenate([active[later], new])
        side, new = side[order := np.argsort(rank[new], kind="stable")], new[order]
        corner = self.hessian.take(new, 0).take(new, 1) - side @ side.T
        order, corner = _pivoted_cholesky(corner, np.isneginf(rank[new]), rank[new] < 0)
        size = len(corner)
        self._truncate(count, count + size)
        self.lower[count : count + size, :count] = side[order[:size]]
        self.lower[count : count + size, count : count + size] = corner
        self.active = np.concatenate([active[:count], new[order[:size]]])
        least = corner.diagonal().min(initial=1) ** 2 * (size == len(new))
        self.least_pivot, self._eigenvalue = min(self.least_pivot, least), 0.0
        return new[order[size:]]

    def _truncate(self, count: int, needed: int) -> None:
        """Keep `count` rows of the factor. The identity pads it, to spare copies."""
        if needed > len(self.lower):
            old, self.lower = self.lower, np.eye(needed + needed // 8 + 8, order="F")
            self.lower[:count, :count] = old[:count, :count]
        elif count < (stop := len(self.active)):
            self.lower[count:stop, :stop] = 0
            np.fill_diagonal(self.lower[count:stop, count:stop], 1)

    def _solve(self, right: Array) -> Array:
        padded = np.zeros((len(self.lower), *right.shape[1:]))
        padded[: len(right)] = right
        if right.ndim == 2:
            return lapack.dpotrs(self.lower, padded, lower=1)[0][: len(right)]
        half = blas.dtrsv(self.lower, padded, lower=1)
        return blas.dtrsv(self.lower, half, lower=1, trans=1)[: len(right)]

    def _times(self, move: Array) -> Array:
        used = move.nonzero()[0]
        if 4 * len(used) < len(move):
            return move[used] @ self.hessian[used]
        return blas.dsymv(1.0, self.hessian.T, move)


def _pivoted_cholesky(
    matrix: Array, is_free: Array, is_used: Array
) -> tuple[Array, Array]:
    """Return an order, and the factor of its leading, independent entries.

    Free entries, and then those in use, are preferred.
    """
    if not len(matrix):
        return np.empty(0, np.intp), matrix
    lower, failed = lapack.dpotrf(matrix.T, lower=1)
    if not failed and lower.diagonal().min() ** 2 > _NEEDS_NO_PIVOTING:
        return np.arange(len(matrix)), lower
    boost = 1.0 + is_used + 2 * is_free
    scaled = (matrix * boost * boost[:, None]).T
    if scaled.diagonal().max() <= 4 * _LEAST_PIVOT:
        return np.arange(len(matrix)), np.empty((0, 0))
    lower, order, size, _ = lapack.dpstrf(scaled, 4 * _LEAST_PIVOT, lower=1)
    order -= 1
    return order, np.tril(lower[:size, :size]) / boost[order[:size], None]
