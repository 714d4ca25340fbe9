"""Choose how far to go along a step."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from snapline.arrays import Array
from snapline.families import Huber
from snapline.objective import Objective, Point
from snapline.objective.knots import crossings, huber_slope

T = TypeVar("T")


def armijo(
    attempt: Callable[[float], tuple[T, float]],
    decrement: float,
    enough: float = 1e-4,
    least: float = 0.1,
    max_trials: int = 100,
    best: Callable[[], float] | None = None,
) -> T | None:
    """Shorten a step until it gives `enough` of the fall that its slope promises.

    `attempt(length)` returns a trial and its fall. `decrement` is the promise at 1.
    Each trial keeps at `least` that share of the length of the one before, unless
    the `best` length can be worked out.
    """
    length = 1.0
    for count in range(max_trials):
        trial, fall = attempt(length)
        if fall >= enough * length * decrement:
            return trial
        # Aim for the bottom of the parabola through what is known.
        shrink = 0.5 / (1 - np.divide(fall, length * decrement))
        length *= shrink if shrink > least else least
        if best and not count:
            length = best()
    return None


def exact_search(
    objective: Objective, theta: Array, step: Array, decrement: float
) -> Callable[[], float] | None:
    """Return a way to find the best length of a step, if the loss is piecewise.

    Backtracking would creep up to a knot, and the next step would not know of it.
    """
    if isinstance(objective.family, Huber):
        return lambda: _reaches(huber_slope(objective, theta, step), decrement)
    if not objective.family.is_piecewise:
        return None
    return lambda: crossings(objective, theta, step).best_length(decrement)


def _reaches(rise: Callable[[float], float], goal: float) -> float:
    """Bisect in the log of the length, since a step may be far too long."""
    length = 2.0**-32
    for halvings in range(36):
        length *= 2.0 ** ((16 if rise(length) < goal else -16) / 2**halvings)
    return length


def backtrack(
    evaluate: Callable[[Array], Point],
    point: Point,
    step: Array,
    decrement: float,
    noise: float = 1e-11,
    best: Callable[[], float] | None = None,
) -> Point | None:
    """Return the first point along `-step` where a smooth objective is low enough.

    A change in value within the relative `noise` proves nothing, so there the slope
    decides. So it does where it is still downhill: a convex value must have fallen.
    """

    def attempt(length: float) -> tuple[Point, float]:
        trial = evaluate(point.theta - (step if length == 1 else length * step))
        fall = point.value - trial.value
        slope = float(np.vdot(trial.gradient, step))
        if abs(fall) <= noise * abs(point.value) or (fall <= 0 <= slope < decrement):
            fall = length * (decrement + slope) / 2
        return trial, fall

    return armijo(attempt, decrement, best=best)
