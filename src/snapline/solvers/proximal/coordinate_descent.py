"""Minimise a quadratic plus an L1 term, where its Hessian is too large to factorise.

Coordinate descent finds the active set, as in Yuan, Ho and Lin's newGLMNET (2012).
Conjugate gradients on that set then settle what it would take many sweeps to.
"""

from functools import partial
from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.compiled import Kernel
from snapline.objective.subsets import SparseHessian
from snapline.penalties import L1Term, soft_threshold
from snapline.solvers.conditioning.cholesky import Cholesky
from snapline.solvers.conjugate_gradients import Operator, conjugate_steps

_MAX_ROUNDS, _MAX_HOLDS, _SWEEPS = 20, 6, 3
_QUICK = 0.7  # sweeps go on alone while a round leaves no more than this share
_MOST_FACTORED = 1.2e7  # entries in all the factors
# Rare words often repeat each other, so their block is singular without this.
_DAMPING = 1e-5


class CoordinateDescent:
    """Has the methods of `ActiveSet`, and leaves a share `inexactness` of a step."""

    least_pivot = 1.0

    def __init__(self, hessian: SparseHessian, ridge: Array, least: Array) -> None:
        self.hessian, ridge = hessian, ridge.copy()
        Z, scores, columns, own, shares = hessian
        self.curvature = hessian.diagonal
        edges, rows = (each.view(f"u{each.itemsize}") for each in (Z.indptr, Z.indices))
        values = Z.data.astype(float, copy=False)
        stored = values, rows, edges[columns], edges[columns + 1]
        by_row = own, np.empty((0, 0)) if shares is None else shares
        self.data = *stored, scores, *map(np.ascontiguousarray, by_row), ridge
        self.diagonal = ridge + 1e-300
        _add_squares.compiled(self.data, self.curvature, self.diagonal)
        ridge += (least - self.diagonal).clip(0)
        self.diagonal = np.maximum(self.diagonal, least)
        self.norms, self.inexactness = np.sqrt(self.diagonal), 1.0
        self.factors: list[tuple[Array, Cholesky]] = []
        self.work = 0  # the stored entries visited, since the factors were made

    def times(self, direction: Array, entries: Array | None = None) -> Array:
        """Return the Hessian of these entries, or of all, times a direction."""
        entries = np.arange(len(direction)) if entries is None else entries
        product, moves = np.empty(len(entries)), self._no_moves()
        self.work += 2 * int((self.data[3] - self.data[2])[entries].sum())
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
        for _ in range(_MAX_ROUNDS):
            moves, order = self._no_moves(), rng.permutation(len(x))
            problem = self.diagonal, term.thresholds, is_signed, slopes, z.copy()
            _descend.compiled(self.data, problem, order, _SWEEPS, z, moves)
            slopes = gradient + self.times(z - x)
            before, left = left, np.linalg.norm(term.violation(z, slopes) / self.norms)
            if left <= wanted:
                break
            if left < _QUICK * before:
                continue
            active = np.flatnonzero((z != 0) | term.free)
            signs = np.sign(z[active]) * ~term.free[active]
            on_face = slopes[active] + term.thresholds[active] * signs
            goal = max(wanted / 2, left / 100)
            z[active] += self._settle(active, z[active], signs, on_face, goal)
            slopes = gradient + self.times(z - x)
        self.inexactness = float(left / first) if left > noise else 0.0
        return z - x

    def _settle(
        self, active: Array, z: Array, signs: Array, slopes: Array, wanted: float
    ) -> Array:
        """Head for the optimum with these signs, holding entries that reach zero."""
        best, least, move = np.zeros(len(z)), 0.0, np.zeros(len(z))
        rest, free = slopes, np.arange(len(z))
        for _ in range(_MAX_HOLDS):
            start = (z + move)[free]
            move[free] += self._towards(
                active[free], start, signs[free], rest[free], wanted
            )
            is_held = signs * (z + move) < 0
            move[is_held] = -z[is_held]
            rest = slopes + self.times(move, active)
            if (value := move @ (slopes + rest)) < least:
                best, least = move.copy(), value
            if not is_held.any():
                break
            free = free[~is_held[free]]
        return best

    def _towards(
        self, active: Array, z: Array, signs: Array, slopes: Array, wanted: float
    ) -> Array:
        """Take conjugate gradients until they are near, or plainly pass some zeros."""
        norms, step = self.norms[active], np.zeros(len(z))
        multiply = partial(self.times, entries=active)
        for found in conjugate_steps(multiply, self._preconditioner(active), -slopes):
            step = found.step
            beyond = np.linalg.norm(np.minimum(signs * (z + step), 0) * norms)
            if np.linalg.norm(found.residual / norms) <= max(wanted, float(beyond)):
                break
        return step

    def _preconditioner(self, active: Array) -> Operator:
        """The diagonal or, once the products have cost as much, a factor to a score."""
        scores = self.hessian.scores[active]
        sides = np.bincount(scores).astype(float)
        cost = np.sum(1e6 + 3 * sides**2 + sides**3 / 300)
        if self.work > cost and sides @ sides <= _MOST_FACTORED:
            self.factors, self.work = [], 0
            self.factors = [
                self._factor(active[scores == k]) for k in np.unique(scores)
            ]

        def precondition(residual: Array) -> Array:
            scaled = np.zeros(len(self.norms))
            scaled[active] = residual / self.norms[active]
            for members, factor in self.factors:
                scaled[members] = factor.solve(scaled[members].astype(np.float32))
            return (scaled / self.norms)[active]

        return precondition

    def _factor(self, members: Array) -> tuple[Array, Cholesky]:
        curvature = self.curvature[self.hessian.scores[members[0]]]
        block = self.hessian.block(members, curvature, self.norms[members])
        np.fill_diagonal(block, 1 + _DAMPING)
        return members, Cholesky(block)

    def _no_moves(self) -> Array:
        """The change in each score of each row, and last their mean by the shares."""
        return np.zeros((len(self.curvature) + 1, self.curvature.shape[1]))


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
def _add_squares(data: Any, curvature: Array, diagonal: Array) -> None:
    values, rows, starts, stops, scores, _, _, _ = data
    for e, k in enumerate(scores):
        total = 0.0
        for at in range(starts[e], stops[e]):
            total += values[at] ** 2 * curvature[k, rows[at]]
        diagonal[e] += total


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
            change = _slope(data, e, moves) + data[-1][e] * (z[e] - start[e])
            aim = diagonal[e] * z[e] - gradient[e] - change
            new = soft_threshold(aim, thresholds[e], is_signed[e]) / diagonal[e]
            if new != z[e]:
                _add(data, e, new - z[e], moves)
                z[e] = new
