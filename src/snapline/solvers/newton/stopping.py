"""Judge, from how fast the steps shrink, how far a fit is from the optimum."""

import math

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.objective.extremes import bound_on_moves, largest_move
from snapline.objective.knots import crossings
from snapline.solvers.solution import ALLOWED, TOLERANCE

# About the relative decrement at which parameters have settled.
_SETTLED = 1e-18
_SLOWEST, _SLOW_FIT = 0.999, 100
_LEVEL = 1e-14  # a relative fall that is only rounding
_PATIENCE = 5  # windows of steps without progress
_GENTLE, _FEW_SCORES = 0.3, 20


class Stopping:
    """Stop at a relative objective `gap` or, if None, when all parameters settle.

    The decrement, gradient times step, is twice the fall that a step expects. Its
    `rate` is measured over the last `window` steps.
    """

    def __init__(self, objective: Objective, gap: float | None, window: int) -> None:
        self.objective, self.gap, self.window = objective, gap, window
        self.goal = gap or _SETTLED  # for the relative decrement
        self.decrements: list[float] = []
        self.values: list[float] = []
        self.rate, self.size, self._least, self._idle = _SLOWEST, math.inf, math.inf, 0

    def is_settled(
        self, point: Point, step: Array, decrement: float, inexactness: float = 0.0
    ) -> bool:
        """Record a step, and say whether taking it would finish the fit.

        `inexactness` is the share of the true Newton step that it is known to miss.
        """
        has_fallen = not self.values or point.value < (1 - _LEVEL) * self.values[-1]
        self._idle += 1
        if has_fallen or decrement < self._least / 4:
            self._idle, self._least = 0, min(self._least, decrement)
        # Against the first value, the decrement of a perfect fit still shrinks.
        scale = point.value if self.gap or not self.values else self.values[0]
        self.decrements.append(decrement / (scale + 1e-300))
        self.values.append(point.value)
        window = min(self.window, len(self.decrements) // 2)
        if before := sum(self.decrements[-2 * window : -window]):
            ratio = sum(self.decrements[-window:]) / before
            self.rate = min(ratio ** (1 / window), _SLOWEST)
        if self.gap:
            return self._gap_left() <= self.gap
        before, self.size = self.size, self.objective.relative_size(step, point.theta)
        # A flat direction adds next to nothing to the decrement, however slow it is.
        shrink = min(self.size / (3 * before + 1e-300), 0.5)
        shrink = min(max(shrink, math.sqrt(self.rate), inexactness), _SLOWEST)
        return self.size * min(2 * shrink / (1 - shrink), 30) <= TOLERANCE

    @property
    def is_stuck(self) -> bool:
        """Whether rounding has had the last word."""
        return self._idle > _PATIENCE * self.window

    @property
    def is_close(self) -> bool:
        """Whether the last step, if it was exact, shows six digits."""
        return self.size <= ALLOWED

    def steps_left(self) -> float:
        distance = max(self.decrements[-1] / self.goal, 1)
        return math.log(distance) / -math.log(max(self.rate, 1e-16))

    def evidence(self) -> tuple[str, float]:
        if self.gap:
            return "relative objective gap", self._gap_left()
        return "Newton decrement", self.decrements[-1]

    def _gap_left(self) -> float:
        """Add up the falls to come as a geometric series, with a margin of two."""
        recent = reversed(self.decrements[-min(self.window, 3) :])
        latest = max(d * self.rate**ago for ago, d in enumerate(recent))
        # A slow fit's decrements are erratic, so it must also have stopped falling.
        earlier = self.values[-1 - max(len(self.values) - _SLOW_FIT, 0) // 8]
        return max(latest / (1 - self.rate), earlier / (self.values[-1] + 1e-300) - 1)


def is_gentle(objective: Objective, step: Array, theta: Array) -> bool:
    """Whether adding a step leaves every row's curvature nearly as it is.

    One huge entry can make its column's steps tiny while its row still counts, long
    before the optimum. Only a weight that is itself tiny can hide that or, in a
    softmax, one that is all but tied with another class's.
    """
    if objective.family.is_piecewise:
        return crossings(objective, theta, step).is_gentle
    if _is_slight(step, theta):
        if not objective.family.is_relative:
            return True
        order = theta.argsort(0), np.arange(theta.shape[1])
        if _is_slight(np.diff(step[order], axis=0), np.diff(theta[order], axis=0)):
            return True
    if objective.n_scores > _FEW_SCORES and bound_on_moves(objective, step) < _GENTLE:
        return True
    return largest_move(objective, step) < _GENTLE


def _is_slight(step: Array, theta: Array) -> bool:
    return not (np.abs(step) > 1e-3 * np.abs(theta)).any()


def penalty_bound(objective: Objective, gradient: Array) -> float:
    """Bound the fall that the coefficients can give, by the penalty's curvature."""
    ridge = objective.ridge
    if ridge.ndim == 2:
        return float(np.vdot(gradient, gradient @ np.linalg.pinv(ridge))) / 2
    return float((gradient[:, ridge > 0] ** 2 / ridge[ridge > 0]).sum()) / 2
