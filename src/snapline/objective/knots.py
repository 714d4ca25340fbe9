"""What a step does to a piecewise quadratic loss, as rows cross their knots."""

from typing import NamedTuple

import numpy as np

from snapline.arrays import Array
from snapline.data import Rows
from snapline.objective.objective import Objective

# Of the squared slopes, the share by which a step's quadratic model may miss them.
_NEGLIGIBLE = 1e-9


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
