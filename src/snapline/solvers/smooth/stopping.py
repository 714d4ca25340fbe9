"""Judge, from how fast the decrement shrinks, how far a fit is from the optimum."""

import math

import numpy as np
from numpy.typing import DTypeLike

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.objective.measure import SAMPLE_ROWS
from snapline.solvers.smooth.separation import leading_columns
from snapline.solvers.solution import TOLERANCE

# The relative decrement from which it is worth looking at each parameter.
CLOSE = 1e-7
# About the relative decrement at which parameters have settled.
_SETTLED = 1e-18
_SLOWEST = 0.999
_SLOW_FIT = 100
MANY_COEFFICIENTS = 2000
_GENTLE = 0.3
_FEW_SCORES = 20
_OUTWEIGHS = 10
_FAR = 8  # spreads


def has_many_coefficients(objective: Objective) -> bool:
    """Whether a classifier is so large that it stops at a relative objective gap."""
    count = objective.loss.n_scores * objective.coordinates.n_columns
    return count > MANY_COEFFICIENTS


def effect(objective: Objective, theta: Array) -> float:
    """Return about how far the columns move a typical row's scores."""
    effects = objective.to_user(theta).coef * objective.coordinates.spread
    return float(np.linalg.norm(effects))


def share_left(rate: float) -> float:
    """Return the share of a Newton step that is left as error, with a margin."""
    return min(10 * rate, 1)


def precision(objective: Objective, gap: float | None) -> tuple[DTypeLike, float]:
    """Return the fastest type for passes that can show `gap`, and a value's noise."""
    dtype = objective.rough_dtype if gap and gap >= 1e-8 else np.float64
    return dtype, 1e-6 if dtype == np.float32 else 1e-11


class Stopping:
    """Stop at a relative objective `gap` or, if None, when all parameters settle.

    The decrement, gradient times step, is twice the fall that a step expects. Its
    `rate` is measured over the last `window` steps.
    """

    def __init__(self, objective: Objective, gap: float | None, window: int) -> None:
        self.objective, self.gap, self.window = objective, gap, window
        self.decrements: list[float] = []
        self.values: list[float] = []
        self.rate, self.size = _SLOWEST, math.inf

    def is_settled(self, point: Point, step: Array, decrement: float) -> bool:
        """Record a step, and say whether taking it would finish the fit."""
        self.decrements.append(decrement / point.value)
        self.values.append(point.value)
        window = min(self.window, len(self.decrements) // 2)
        if before := sum(self.decrements[-2 * window : -window]):
            ratio = sum(self.decrements[-window:]) / before
            self.rate = min(ratio ** (1 / window), _SLOWEST)
        if self.gap:
            return self._gap_left() <= self.gap
        if self.decrements[-1] > CLOSE:
            return False
        before, self.size = self.size, self.objective.relative_size(step, point.theta)
        # A flat direction adds next to nothing to the decrement, however slow it is.
        shrink = max(math.sqrt(self.rate), min(self.size / (3 * before + 1e-300), 0.5))
        return self.size * min(2 * shrink / (1 - shrink), 30) <= TOLERANCE

    def steps_left(self) -> float:
        distance = max(self.decrements[-1] / (self.gap or _SETTLED), 1)
        return math.log(distance) / -math.log(max(self.rate, 1e-16))

    def evidence(self) -> tuple[str, float]:
        if self.gap:
            return "relative objective gap", self._gap_left()
        return "Newton decrement", self.decrements[-1]

    def _gap_left(self) -> float:
        """Add up the falls to come as a geometric series, with a margin of two."""
        recent = reversed(self.decrements[-3:])
        latest = max(d * self.rate**ago for ago, d in enumerate(recent))
        # A slow fit's decrements are erratic, so it must also have stopped falling.
        earlier = self.values[-1 - max(len(self.values) - _SLOW_FIT, 0) // 8]
        return max(latest / (1 - self.rate), earlier / self.values[-1] - 1)


def is_gentle(objective: Objective, step: Array, theta: Array) -> bool:
    """Whether a step leaves every row's curvature nearly as it is.

    One huge entry can make its column's steps tiny while its row still counts, long
    before the optimum. Only a weight that is itself tiny can hide that or, in a
    softmax, one that is all but tied with another class's.
    """
    if _is_slight(step, theta):
        if not objective.loss.is_relative:
            return True
        order = theta.argsort(0), np.arange(theta.shape[1])
        if _is_slight(np.diff(step[order], axis=0), np.diff(theta[order], axis=0)):
            return True
    if objective.loss.n_scores > _FEW_SCORES and _reach(objective, step) < _GENTLE:
        return True
    return most_moved(objective, step) < _GENTLE


def most_moved(objective: Objective, step: Array) -> float:
    """Return a step's largest change in any score, by one pass."""
    return max(objective.reduce_scores(step, lambda s, _: [np.abs(s).max()]))


def _is_slight(step: Array, theta: Array) -> bool:
    return not (np.abs(step) > 1e-3 * np.abs(theta)).any()


def _reach(objective: Objective, step: Array) -> float:
    """Bound a step's change in any score by the longest row, which is cheap to find."""
    if objective.source.is_sparse or objective.source.is_streamed:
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


def penalty_bound(objective: Objective, gradient: Array) -> float:
    """Bound the fall that the coefficients can give, by the penalty's curvature."""
    ridge = objective.ridge
    if ridge.ndim == 2:
        return float(np.vdot(gradient, gradient @ np.linalg.pinv(ridge))) / 2
    return float((gradient[:, ridge > 0] ** 2 / ridge[ridge > 0]).sum()) / 2


def unsettled_columns(objective: Objective, step: Array) -> tuple[int, ...]:
    """Return the columns that a fit's last step moved most."""
    return tuple(leading_columns(objective, objective.to_user(step), 0.1))
