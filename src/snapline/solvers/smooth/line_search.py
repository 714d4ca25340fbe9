"""Choose how far to go along a step."""

from collections.abc import Callable

import numpy as np

from snapline.arrays import Array
from snapline.objective import Point

_ENOUGH = 1e-4
_MAX_TRIALS = 100


def backtrack(
    evaluate: Callable[[Array], Point],
    point: Point,
    step: Array,
    decrement: float,
    noise: float = 1e-11,
) -> Point | None:
    """Return the first point along `-step` that is low enough (Armijo's rule).

    `decrement` is the gradient times the step. A change in value within the relative
    `noise` proves nothing, so there the slope decides.
    """
    length = 1.0
    for _ in range(_MAX_TRIALS):
        trial = evaluate(point.theta - step)
        fall = point.value - trial.value
        if abs(fall) <= noise * abs(point.value):
            fall = (length * decrement + float(np.vdot(trial.gradient, step))) / 2
        if fall >= _ENOUGH * length * decrement:
            return trial
        # Aim for the bottom of the parabola through what is known.
        shrink = 0.5 / (1 - fall / (length * decrement))
        shrink = shrink if shrink > 0.1 else 0.1
        step, length = step * shrink, length * shrink
    return None
