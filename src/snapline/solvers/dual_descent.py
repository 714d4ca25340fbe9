"""Coordinate descent on the dual of the squared hinge (Hsieh and others, 2008).

It visits only the rows inside the margin. On sparse words, with one class against many,
those are few, so it is far quicker than Newton's passes over all the rows.
"""

from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.compiled import Kernel
from snapline.data import Rows, batches, storage
from snapline.families import Family
from snapline.objective import Objective, Parameters
from snapline.solvers.solution import Convergence, Solution, Status

_ROUNDS, _PASSES = 1000, 2  # each round does the work of so many passes
# The intercept moves as would the weight of a column with this share of a row's square.
_INTERCEPT_SHARE = 0.1


class DualDescent:
    """Holds what the classes share: sparse rows in memory, under a plain L2 penalty."""

    def __init__(self, objective: Objective) -> None:
        self.X = objective.source.sample(objective.n_rows).X.tocsr()
        self.entries = batches.for_kernel(self.X, float)
        self.squares, self.l2 = self.X.power(2).sum(1), objective.penalty.l2
        self.has_intercept = objective.coordinates.has_intercept

    def solve(self, family: Family, rows: Rows, gap: float) -> Solution | None:
        """Return a fit within a relative duality `gap`, or None if that is slow."""
        X, signs = self.X, family.knots(rows.y)
        # The objective is costs @ slack**2 + coef @ coef / 2.
        costs = family.evaluate(np.zeros((1, len(signs))), rows.y)[0][0] / self.l2
        costs *= 1 if rows.weights is None else rows.weights
        room = np.ones(len(signs)) - (0 if rows.offset is None else signs * rows.offset)
        by_row = np.column_stack([signs, room, 0.5 / costs, self.squares])
        stiffness = _INTERCEPT_SHARE * self.squares.mean() * self.has_intercept
        duals, coef = np.zeros(len(signs)), np.zeros(X.shape[1])
        intercept = family.baseline(rows.y, rows.weights) * self.has_intercept
        inside, rng = np.arange(len(signs)), np.random.default_rng(0)
        for count in range(1, _ROUNDS + 1):
            orders = np.tile(inside, (_PASSES * len(signs) // len(inside), 1))
            orders = rng.permuted(orders, axis=1)
            _sweep.compiled(
                self.entries, by_row, orders, stiffness, duals, coef, intercept
            )
            slack = room - signs * (X @ coef + intercept)
            left = self._relative_gap(signs, costs, slack, duals, coef)
            if left <= gap:
                ended = Convergence(
                    Status.CONVERGED, count, "relative duality gap", left
                )
                return Solution(Parameters(coef[None], intercept), ended)
            inside = np.flatnonzero((duals > 0) | (slack > 0))
            if not (np.isfinite(left) and inside.size):
                break
        return None

    def _relative_gap(
        self, signs: Array, costs: Array, slack: Array, duals: Array, coef: Array
    ) -> float:
        """An intercept requires equal sums of duals on both sides, so one is shrunk."""
        if self.has_intercept:
            totals = np.bincount(signs > 0, duals, 2)
            duals = duals * np.where(signs > 0, *(totals.min() / totals[::-1]))
        loss = costs @ slack.clip(0) ** 2
        miss = coef - storage.weighted_sums((duals * signs)[None], self.X)[0]
        gap = loss - duals @ (slack - duals / (4 * costs)) + miss @ miss / 2
        return abs(float(gap / (loss + coef @ coef / 2)))


@Kernel
def _sweep(
    X: Any,
    by_row: Array,
    orders: Array,
    stiffness: float,
    duals: Array,
    coef: Array,
    intercept: Array,
) -> None:
    """Minimise in each row's dual in turn, once for each of the `orders`.

    The intercept is the multiplier of an augmented Lagrangian for `duals @ signs == 0`.
    """
    values, columns, edges = X
    imbalance = (duals * by_row[:, 0]).sum()
    for order in orders:
        for i in order:
            sign, room, softness, square = by_row[i]
            score = intercept[0] + stiffness * imbalance
            for entry in range(edges[i], edges[i + 1]):
                score += coef[columns[entry]] * values[entry]
            slope = sign * score - room + softness * duals[i]
            change = max(-slope / (square + stiffness + softness), -duals[i])
            if change != 0:
                duals[i] += change
                imbalance += sign * change
                for entry in range(edges[i], edges[i + 1]):
                    coef[columns[entry]] += sign * change * values[entry]
        intercept[0] += stiffness * imbalance
