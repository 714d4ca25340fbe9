"""Minimise a quadratic plus an L1 term, where its Hessian is too large to factorise.

Coordinate descent finds the active set, as in Yuan, Ho and Lin's newGLMNET (2012).
Conjugate gradients on that set then settle what it would take many sweeps to.
"""

from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.compiled import Kernel
from snapline.objective.subsets import SparseHessian
from snapline.penalties import L1Term, soft_threshold
from snapline.solvers.conjugate_gradients import conjugate_steps

_MAX_ROUNDS, _SWEEPS, _PRODUCTS = 100, 4, 10


class CoordinateDescent:
    """Has the methods of `ActiveSet`, and leaves a share `inexactness` of a step."""

    def __init__(self, hessian: SparseHessian, ridge: Array) -> None:
        Z, scores, columns, own, shares = hessian
        shares = np.empty((0, 0)) if shares is None else shares
        starts = Z.indptr.astype(np.uintp)
        self.data = (
            *(
                Z.data,
                Z.indices.astype(np.uint32),
                starts[columns],
                starts[columns + 1],
            ),
            *(scores, np.ascontiguousarray(own), np.ascontiguousarray(shares), ridge),
        )
        self.shape, self.inexactness = own.shape, 1.0
        curvature = own * (1 - shares) if shares.size else own
        self.diagonal = (Z.power(2).T @ curvature.T)[columns, scores] + ridge + 1e-300
        self.norms = np.sqrt(self.diagonal)

    def times(self, direction: Array, entries: Array | None = None) -> Array:
        """Return the Hessian of these entries, or of all, times a direction."""
        entries = np.arange(len(direction)) if entries is None else entries
        product, moves = np.empty(len(entries)), self._no_moves()
        _multiply.compiled(self.data, entries, direction, moves, product)
        return product

    def smallest_eigenvalue(self) -> float:
        return 1.0  # unknown: the size of the last steps is the only evidence

    def minimise(
        self, term: L1Term, x: Array, gradient: Array, noise: float, accuracy: float
    ) -> Array:
        """Return a step from x that leaves a share `accuracy` of the KKT violation."""
        first = np.linalg.norm(term.violation(x, gradient) / self.norms)
        wanted = max(accuracy * first, noise)
        is_signed = term.positive & ~term.free
        z, slopes, left = x.copy(), gradient.copy(), first
        rng = np.random.default_rng(0)  # in one order, sweeps crawl on like columns
        for rounds in range(1, _MAX_ROUNDS + 1):
            moves, order = self._no_moves(), rng.permutation(len(x))
            problem = self.diagonal, term.thresholds, is_signed, slopes, z.copy()
            _descend.compiled(self.data, problem, order, _SWEEPS, z, moves)
            z = self._polished(term, z, gradient + self.times(z - x), wanted, rounds)
            slopes = gradient + self.times(z - x)
            if (
                left := np.linalg.norm(term.violation(z, slopes) / self.norms)
            ) <= wanted:
                break
        self.inexactness = float(left / first) if left > noise else 0.0
        return z - x

    def _polished(
        self, term: L1Term, z: Array, gradient: Array, wanted: float, rounds: int
    ) -> Array:
        """Head for the optimum with these signs, holding entries that reach zero."""
        active = np.flatnonzero((z != 0) | term.free)
        signs = np.sign(z[active]) * ~term.free[active]
        slopes = gradient[active] + term.thresholds[active] * signs
        diagonal, direction = self.diagonal[active], np.zeros(len(active))
        enough = (wanted / 2) ** 2 / (slopes @ (slopes / diagonal) + 1e-300)
        for found in conjugate_steps(
            lambda each: self.times(each, active),
            lambda each: each / diagonal,
            -slopes,
            _PRODUCTS * rounds,
            shrink=enough,
        ):
            direction = found.step
        for length in 0.25 ** np.arange(6):
            move = length * direction
            move = np.where(signs * (z[active] + move) < 0, -z[active], move)
            if move @ (slopes + self.times(move, active) / 2) < 0:
                z[active] += move
                break
        return z

    def _no_moves(self) -> Array:
        """The change in each score of each row, and last their mean by the shares."""
        return np.zeros((self.shape[0] + 1, self.shape[1]))


def _add(data: Any, e: int, step: float, moves: Array) -> None:
    values, rows, starts, stops, scores, _, shares, _ = data
    k = scores[e]
    for at in range(starts[e], stops[e]):
        moves[k, rows[at]] += step * values[at]
    if shares.size:
        for at in range(starts[e], stops[e]):
            moves[-1, rows[at]] += step * values[at] * shares[k, rows[at]]


def _slope(data: Any, e: int, moves: Array) -> float:
    """Return by how much the moves have changed the loss's gradient in one entry."""
    values, rows, starts, stops, scores, own, shares, _ = data
    k, total = scores[e], 0.0
    if shares.size:
        for at in range(starts[e], stops[e]):
            i = rows[at]
            total += values[at] * own[k, i] * (moves[k, i] - moves[-1, i])
    else:
        for at in range(starts[e], stops[e]):
            total += values[at] * own[k, rows[at]] * moves[k, rows[at]]
    return total


@Kernel
def _multiply(
    data: Any, entries: Array, direction: Array, moves: Array, out: Array
) -> None:
    for n, e in enumerate(entries):
        if direction[n]:
            _add(data, e, direction[n], moves)
    for n, e in enumerate(entries):
        out[n] = _slope(data, e, moves) + data[-1][e] * direction[n]


@Kernel
def _descend(
    data: Any, problem: Any, order: Array, sweeps: int, z: Array, moves: Array
) -> None:
    """Sweep all the entries once, and then those that are not zero."""
    diagonal, thresholds, is_signed, gradient, start = problem
    for sweep in range(sweeps):
        for e in order:
            if sweep and not z[e]:
                continue
            slope = (
                gradient[e] + _slope(data, e, moves) + data[-1][e] * (z[e] - start[e])
            )
            aim = diagonal[e] * z[e] - slope
            new = soft_threshold(aim, thresholds[e], is_signed[e]) / diagonal[e]
            if new != z[e]:
                _add(data, e, new - z[e], moves)
                z[e] = new
