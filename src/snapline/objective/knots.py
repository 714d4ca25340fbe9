"""What a step does to a piecewise quadratic loss, as rows cross their knots."""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import Rows, storage
from snapline.families import Huber
from snapline.objective.ancillary import on_host
from snapline.objective.coordinates import Parameters
from snapline.objective.objective import Objective, scores_at

# Of the squared slopes, the share by which a step's quadratic model may miss them.
_NEGLIGIBLE = 1e-9
# Beside a row's weight, rounding hides these penalties on a column of unit spread.
_FAINT_L1, _FAINT_L2 = 1e-11, 1e-13
_CLEAR_OF_KNOT, _MOST_FAINT = 1e-12, 1000


class Crossings(NamedTuple):
    """The objective along a step, whose length is 1.

    Its second derivative starts at `curvature`, and changes by `jumps` at `lengths`.
    The step `is_gentle` if the slopes at its end are as if no row had crossed.
    """

    curvature: float
    lengths: Array
    jumps: Array
    is_gentle: bool

    def best_length(self, decrement: float) -> float:
        """Return where a slope that starts at `-decrement` reaches zero.

        This is the exact line search of Keerthi and DeCoste (2005).

        >>> Crossings(1.0, np.array([0.25]), np.array([2.0]), False).best_length(1.0)
        0.5
        """
        order = self.lengths.argsort()
        edges = np.concatenate([[0], self.lengths[order], [1]])
        curvatures = np.append(self.curvature, self.jumps[order]).cumsum()
        slopes = np.append(-decrement, curvatures * np.diff(edges)).cumsum()
        return float(np.interp(0, np.maximum.accumulate(slopes), edges))


def crossings(objective: Objective, theta: Array, step: Array) -> Crossings:
    """Follow every row from `theta` to `theta + step`, by one pass."""
    family = objective.family

    def visit(both: Array, rows: Rows) -> tuple[Array, list[Array]]:
        (scores, moves), y = np.asarray(both)[:, None], np.asarray(rows.y)
        weights = np.ones(len(y)) if rows.weights is None else np.asarray(rows.weights)
        scores = scores if rows.offset is None else scores + np.asarray(rows.offset)
        slopes, ends = (family.evaluate(s, y)[1] for s in (scores, scores + moves))
        before = family.curvature(scores, y, slopes)[0]
        change = family.curvature(scores + moves, y, ends)[0] - before
        squares, at = weights * moves[0] ** 2, np.flatnonzero(change)
        lengths = ((family.knots(y[at]) - scores[0, at]) / moves[0, at]).clip(0, 1)
        jumps = change[at] * squares[at]
        missed = (jumps * change[at]) @ (1 - lengths) ** 2
        sums = np.array([before @ squares, missed, weights @ ends[0] ** 2])
        return sums, [np.array([lengths, jumps])]

    both = np.concatenate([theta, step])
    sums, blocks = objective.reduce_scores(both, visit, is_direction=True)
    curvature, missed, size = sums
    curvature += np.vdot(step, objective.shrinkage(step))
    lengths, jumps = np.hstack(blocks)
    return Crossings(curvature, lengths, jumps, missed <= _NEGLIGIBLE * size)


def huber_slope(
    objective: Objective, theta: Array, step: Array
) -> Callable[[float], float]:
    """Return the rise in the objective's slope along a step, at lengths up to 1.

    It takes one pass, which keeps only the rows that cross a knot.
    """
    family = cast(Huber, objective.family)

    def visit(both: Array, rows: Rows) -> tuple[float, list[Array]]:
        (scores, moves), y, weights = on_host(both, rows)
        scores = scores if rows.offset is None else scores + np.asarray(rows.offset)
        sizes, rates = (scores - y) / family.scale, moves / family.scale
        first, last = (
            np.sign(each) * (np.abs(each) > family.epsilon)
            for each in (sizes, sizes + rates)
        )
        pulls, crosses = weights * moves, first != last
        curvature = pulls @ (rates * ((first == 0) & ~crosses))
        return curvature, [np.array([each[crosses] for each in (sizes, rates, pulls)])]

    both = np.concatenate([theta, step])
    curvature, blocks = objective.reduce_scores(both, visit, is_direction=True)
    curvature += np.vdot(step, objective.shrinkage(step))
    sizes, rates, pulls = np.hstack(blocks)
    slopes = sizes.clip(*family.slopes)
    return lambda length: (
        length * curvature
        + pulls @ ((sizes + length * rates).clip(*family.slopes) - slopes)
    )


def loose_columns(objective: Objective, parameters: Parameters) -> tuple[int, ...]:
    """Return the columns that neither the rows nor the penalty hold in place.

    Only rows inside the margin count, and a penalty can be lost in rounding. Columns
    that are dependent on all the rows are another matter, which whitening settles.
    """
    family, penalty, coordinates = (
        objective.family,
        objective.penalty,
        objective.coordinates,
    )
    spread, row = coordinates.spread, objective.total_weight / objective.n_rows
    pull = penalty.l1 / _FAINT_L1 / spread + penalty.l2 / _FAINT_L2 / spread**2
    is_faint = pull * penalty.weights(len(spread)) < row
    faint = np.flatnonzero(is_faint & (parameters.coef[0] != 0))
    if not 0 < len(faint) <= _MOST_FAINT:
        return ()
    theta = objective.start(parameters)
    at = np.append(faint, np.arange(len(spread), objective.width))

    def visit(Z: Matrix, rows: Rows) -> tuple[Array, Array]:
        scores = scores_at(theta, Z, rows) + _CLEAR_OF_KNOT * family.knots(rows.y)
        is_inside = family.evaluate(scores, rows.y)[1][0] != 0
        return storage.gram(Z[:, at]), storage.gram(Z[:, at], 1.0 * is_inside)

    grams = objective.reduce_matrix(visit, objective.gram_rows(objective.width))
    whole, inside = np.array(grams) / np.outer(objective.units[at], objective.units[at])
    values, axes = np.linalg.eigh(whole)
    axes = (axes / np.sqrt(values))[:, values > 1e-8 * values[-1]]
    shares, mixes = np.linalg.eigh(axes.T @ inside @ axes)
    moves = np.abs(axes @ mixes[:, shares < 1e-7])[: len(faint)].max(1, initial=0)
    return tuple(faint[moves > 0.1 * moves.max()].tolist())
