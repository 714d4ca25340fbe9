"""What the most extreme rows and cells do, which sums over the rows would hide."""

import math

import numpy as np

from snapline.arrays import Array
from snapline.data import Rows
from snapline.objective.measure import SAMPLE_ROWS
from snapline.objective.objective import Objective

_OUTWEIGHS = 10
_FAR = 8  # spreads


def largest_move(objective: Objective, step: Array) -> float:
    """Return a step's largest change in any score, in the family's unit, by one pass.

    A move that a softmax's classes all make is none.
    """
    step = step - step.mean(0) if objective.family.is_relative else step
    sizes = objective.reduce_scores(step, lambda s, _: [np.abs(s).max()], float, True)
    return max(sizes) / objective.family.unit


def bound_on_moves(objective: Objective, step: Array) -> float:
    """Bound that by the longest row, which with many scores is cheaper to find."""
    if objective.is_sparse or objective.is_streamed:
        return np.inf
    squares = objective.source.reduce(
        lambda rows: [np.vecdot(rows.X, rows.X).max()], objective.block_rows(float)
    )
    coef, intercept = objective.to_user(step)
    reach = np.linalg.norm(coef, axis=1) * math.sqrt(max(squares))
    return float((reach + np.abs(intercept)).max())


def huge_columns(objective: Objective) -> tuple[int, ...]:
    """Return the dense columns in which one cell outweighs all others and the penalty.

    Such a cell ties the classes' weights together, which no partial Hessian shows.
    """
    source, coordinates = objective.source, objective.coordinates
    if source.is_sparse:
        return ()
    ranges = source.ranges or source.reduce(
        lambda rows: [np.asarray(rows.X.min(0)), np.asarray(rows.X.max(0))],
        objective.block_rows(source.dtype),
    )
    reach = np.abs(np.array(ranges) - coordinates.centre).max(0)
    spread = coordinates.spread.copy()
    if (far := np.flatnonzero(reach > _FAR * spread)).size:
        # In a column that is mostly constant, the huge cell has set the spread.
        sizes = np.abs(source.sample(SAMPLE_ROWS).X[:, far] - coordinates.centre[far])
        usual = np.ma.median(np.ma.masked_equal(sizes, 0), 0).filled(np.inf)
        spread[far] = np.minimum(spread[far], _FAR * usual)
    rest = source.n_rows * (spread**2 + objective.penalty.l2 / source.total_weight)
    # A rarely lit pixel outweighs its column, yet is no larger than its neighbours.
    is_huge = (reach**2 > _OUTWEIGHS * rest) & (reach > _FAR * np.median(spread))
    return tuple(np.flatnonzero(is_huge).tolist())


def is_wild(objective: Objective, theta: Array) -> bool:
    """Whether a steep loss is higher here than for a constant, or overflows.

    Newton's steps come down an exponential only one unit at a time.
    """
    if not (family := objective.family).is_steep:
        return False
    constant = objective.constant()[:, None] * objective.coordinates.has_intercept

    def visit(scores: Array, rows: Rows) -> float:
        plain = family.evaluate(rows.with_offset(constant), rows.y)[0]
        rise = family.evaluate(scores, rows.y)[0] - plain
        return (rise if rows.weights is None else rise * rows.weights).sum()

    return not objective.reduce_scores(theta, visit, objective.rough_dtype) <= 0
