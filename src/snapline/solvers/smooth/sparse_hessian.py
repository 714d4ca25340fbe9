"""A softmax Hessian that keeps only a few classes in each row.

With probabilities p, a row's Hessian in its scores is diag(p) - outer(p, p). Of many
classes, a row keeps its own and the likely ones, and draws a few of the rest to stand
for them all. A product with that Hessian costs a small share of a pass.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from snapline.arrays import Array
from snapline.compiled import Kernel
from snapline.data import Rows
from snapline.objective import Objective, Parameters, Point
from snapline.objective.objective import weigh
from snapline.solvers.smooth.axes import Axes

# A row draws at least this many classes for each unit of probability, and at most
# so many in all.
_FEWEST, _MOST = 5.0, 32.0
_PER_PARAMETER = 6
# This share of all entries costs next to nothing in time, and so many in memory.
_FREE_SHARE, FREE_ENTRIES = 0.01, 2**19
# Turns one random fraction into the next.
_SCRAMBLE = 1009.618
# Holds the intercepts of classes that no drawn row links to the others.
_DAMPING = 1e-6


class Entries(NamedTuple):
    """How many classes each row keeps, which they are, and their weighted shares."""

    counts: Array
    classes: Array
    shares: Array


def evaluate_and_draw(
    objective: Objective,
    theta: Array,
    dtype: DTypeLike,
    rates: Array,
    caution: float,
    seed: int,
) -> Point:
    """Return the value and gradient, with the Hessian's `Entries`, in one pass.

    A unit of probability between two classes draws the sum of their `rates` in
    entries. `caution` moves so much probability to each row's own class: a row that is
    surely wrong has a slope but no curvature, and would send a step far too far.
    """
    loss, rates = objective.loss, rates.astype(dtype)

    def visit(scores: Array, rows: Rows) -> tuple[tuple[float, list[Entries]], Array]:
        losses, slopes = loss.evaluate(scores, rows.y)
        luck = np.random.default_rng([seed, rows.start]).random(len(rows.y))
        entries = _draw(slopes, rows, rates, caution, luck)
        value, slopes = weigh(losses, slopes, rows.weights)
        return (value, [entries]), slopes

    (value, blocks), gradient = objective.sweep(theta, visit, dtype)
    entries = Entries(*map(np.concatenate, zip(*blocks, strict=True)))
    return objective.penalised(theta, value, gradient, entries)


def drawing_rates(objective: Objective, axes: Axes, curvatures: Array) -> Array:
    """Return how many entries to draw for a unit of each class's curvature.

    That follows the number of parameters that the data, not the penalty, must settle.
    """
    curvatures = _floored(curvatures)
    rates = (axes.variances / (curvatures * axes.variances + axes.ridge)).sum(1)
    free = min(_FREE_SHARE * objective.source.n_rows * len(rates), FREE_ENTRIES)
    return rates * max(_PER_PARAMETER, free / (rates @ curvatures[:, 0]))


class SparseHessian:
    """Multiplies by the Hessian of some `Entries`, and roughly solves with it.

    The penalty counts `stiffness` times, which shortens steps where the data is flat.
    """

    def __init__(
        self, objective: Objective, entries: Entries, axes: Axes, stiffness: float = 1.0
    ) -> None:
        self.objective, self.entries, self.stiffness = objective, entries, stiffness
        self.starts = np.append(0, np.cumsum(entries.counts, dtype=np.int64))
        self.dtype = np.float32 if objective.source.dtype == np.float32 else np.float64
        self.directions = axes.directions.astype(objective.rough_dtype)
        sums, self.curvatures = self._sums(None)
        curvatures = _floored(self.curvatures)
        coordinates = objective.coordinates
        self.damping = _DAMPING * curvatures[:, 0] * coordinates.has_intercept
        self.means = coordinates.pull_back(sums, self.curvatures) / curvatures
        self.means *= coordinates.has_intercept
        self.means[:, -1] = 0
        inverse = 1 / (curvatures * axes.variances + stiffness * axes.ridge)
        self.inverse = inverse.astype(self.directions.dtype)

    def times(self, direction: Array) -> Array:
        product = self.objective.coordinates.pull_back(*self._sums(direction))
        product += self.stiffness * self.objective.shrinkage(direction)
        product[:, -1] += self.damping * direction[:, -1]
        return self.objective.balance(product)

    def solve(self, gradient: Array) -> Array:
        """Take the classes apart, each with its own centre and the shared axes."""
        directions = self.directions
        centred = (gradient - self.means * gradient[:, -1:]).astype(directions.dtype)
        step = ((centred @ directions * self.inverse) @ directions.T).astype(float)
        step[:, -1] -= np.einsum("ij,ij->i", self.means, step)
        return self.objective.balance(step)

    def _sums(self, direction: Array | None) -> tuple[Array, Array]:
        """Return the slopes' changes along a direction, times X and added up.

        With no direction, the curvatures stand in for the changes.
        """
        objective, dtype = self.objective, self.dtype
        shape = objective.loss.n_scores, objective.coordinates.n_columns
        nothing = Parameters(np.empty((0, shape[1])), np.empty(0))
        moves = nothing if direction is None else objective.to_user(direction)
        coef, intercept = np.ascontiguousarray(moves.coef, dtype), moves.intercept
        _, classes, shares = self.entries

        def visit(rows: Rows) -> tuple[Array, Array]:
            X = np.ascontiguousarray(rows.X, dtype)
            sums, totals = np.zeros(shape, dtype), np.zeros(shape[0])
            starts = self.starts[rows.start :]
            _bend.compiled(X, starts, classes, shares, coef, intercept, sums, totals)
            return sums, totals

        # Each block makes sums of its own, so it must have more rows than they do.
        block_rows = max(2**20 // shape[1], 8 * shape[0])
        return objective.source.reduce(visit, block_rows)


def _floored(curvatures: Array) -> Array:
    """Return a column, in which no class is wholly without curvature."""
    return np.maximum(curvatures, 1e-4 * curvatures.mean() + 1e-30)[:, None]


def _draw(
    slopes: Array, rows: Rows, rates: Array, caution: float, luck: Array
) -> Entries:
    """Draw rows that are worth a few entries, and then classes within those rows."""
    y, weights = rows.y, 1.0 if rows.weights is None else rows.weights
    misses = -slopes[y, np.arange(len(y))].astype(float)
    wanted = weights * (rates @ slopes + 2 * misses * rates[y])
    wanted = np.fmax(wanted, 1e-300)
    chances = np.fmin(wanted / (_FEWEST * misses), 1)
    boosts = weights * np.minimum(1 / chances, _MOST / wanted)
    most = np.minimum(wanted / chances, _MOST) + _FEWEST * misses
    offsets = luck / chances
    drawn = np.flatnonzero(offsets < np.minimum(most, 1))

    room = int(most[drawn].sum()) + 3 * len(drawn)
    counts = np.zeros(len(y), np.uint8)
    classes, shares = np.empty(room, np.int32), np.empty(room, slopes.dtype)
    by_row = y.astype(np.intp), boosts, offsets, most + 1, weights / chances
    used = _draw_classes.compiled(
        slopes, rates, caution, drawn, *by_row, counts, classes, shares
    )
    return Entries(counts, classes[:used].copy(), shares[:used].copy())


@Kernel
def _draw_classes(
    slopes: Array,
    rates: Array,
    caution: float,
    drawn: Array,
    y: Array,
    boosts: Array,
    offsets: Array,
    limits: Array,
    weights: Array,
    counts: Array,
    classes: Array,
    shares: Array,
) -> int:
    """Keep the likely classes, and one from each unit of the others' summed chances.

    The place within each unit is drawn anew: at even spaces, the classes that are
    kept together would form groups that no row links.
    """
    used = 0
    for i in drawn:
        own, first, total, mark = y[i], used, 0.0, offsets[i]
        for k in range(len(slopes)):
            p = max(slopes[k, i], 0.0)
            chance = min(p * max(boosts[i] * (rates[k] + rates[own]), _FEWEST), 1.0)
            total += chance if chance < 1 else 0.0
            if chance == 1 or total > mark:
                hits = int(chance == 1)
                while total > mark:
                    hits, mark = hits + 1, int(mark) + 1 + mark * _SCRAMBLE % 1
                if used - first >= limits[i]:
                    break
                # Beyond 1 / chance, this makes up for the larger square of a share.
                share = hits * p / (chance - p * (1 - chance))
                classes[used], shares[used] = k, weights[i] * (1 - caution) * share
                used += 1
        if used > first:
            classes[used] = own
            shares[used] = weights[i] * (1 + (1 - caution) * slopes[own, i])
            used += 1
            counts[i] = used - first
    return used


@Kernel
def _bend(
    X: Array,
    starts: Array,
    classes: Array,
    shares: Array,
    coef: Array,
    intercept: Array,
    sums: Array,
    totals: Array,
) -> None:
    """Add up how each row's slopes change as its scores move, and that times X.

    With no `coef`, add up the rows' curvatures in the same way.
    """
    moves, number = np.empty(len(sums)), X.dtype.type
    for i in range(len(X)):
        whole = mean = 0.0
        for entry in range(starts[i], starts[i + 1]):
            k = classes[entry]
            whole += shares[entry]
            if len(coef):
                move = number(0)
                for j in range(X.shape[1]):
                    move += coef[k, j] * X[i, j]
                moves[k] = move + intercept[k]
                mean += shares[entry] * moves[k]
        for entry in range(starts[i], starts[i + 1]):
            k, share = classes[entry], shares[entry]
            lead = moves[k] - mean / whole if len(coef) else 1 - share / whole
            change = number(share * lead)
            totals[k] += change
            for j in range(X.shape[1]):
                sums[k, j] += change * X[i, j]
