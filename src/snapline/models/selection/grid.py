"""Try a grid of penalties, and widen it while the best one lies at an edge."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Parameters, Point
from snapline.objective.curvature import diagonal_sums
from snapline.penalties import Penalty
from snapline.solvers import Status, solve
from snapline.solvers.choice import unpenalised_part
from snapline.solvers.conditioning.cholesky import Cholesky

T = TypeVar("T")

# Gains that are not worth another step, as shares of the least and the largest error.
_NEGLIGIBLE, _ROUNDING = 1e-9, 1e-14
# The square of a t statistic that chance alone gives to one column in 20 million.
_CLEARLY_HELPS = 30


class Widening(NamedTuple):
    """Add `steps` values at a time, up to a factor of `reach` beyond these `edges`.

    `hides_more` may tell from the result at an edge that better ones lie beyond it.
    """

    steps: int
    reach: float
    edges: tuple[int, ...] = (0, -1)
    hides_more: Callable[[Any], bool] = lambda result: False


def search(
    values: Array,
    attempt: Callable[[Array], list[T]],
    error_of: Callable[[T], Array | float],
    widening: Widening | None,
) -> tuple[Array, list[T]]:
    """Return the values tried, in the grid's order, and what `attempt` gave for each.

    A grid that may widen is geometric. If `error_of` gives several errors, the grid
    widens until each of them has its minimum inside.

    >>> distance = lambda values: list(np.abs(np.log10(values / 1000)))
    >>> search(np.array([1.0, 10, 100]), distance, float, Widening(1, 1e6))[0].tolist()
    [1.0, 10.0, 100.0, 1000.0, 10000.0]
    """
    trials = attempt(values)
    if widening is None or len(values) < 3 or values[0] == values[1]:
        return values, trials
    for edge in widening.edges:
        outward = slice(None, None, 1 if edge else -1)
        values, trials = values[outward], trials[outward]
        last, ratio = values[-1], values[-1] / values[-2]
        count = int(np.log(widening.reach) / abs(np.log(ratio)) + 1e-6)
        beyond = _tidy(last * ratio ** np.arange(1, count + 1))
        for first in range(0, count, widening.steps):
            falls = _falls_at_the_end(np.array([error_of(trial) for trial in trials]))
            if not (falls or widening.hides_more(trials[-1])):
                break
            more = beyond[first : first + widening.steps]
            values, trials = np.append(values, more), trials + attempt(more)
        values, trials = values[outward], trials[outward]
    return values, trials


@np.errstate(all="ignore")
def largest_l1(objective: Objective) -> float:
    """Return the least `Penalty.l1` at which every penalised coefficient is zero."""
    if objective.family.has_ancillary:
        objective = objective.replace(family=solve(objective.without_columns()).family)
    unit = objective.under(Penalty(l1=1.0, positive=objective.penalty.positive))
    theta = 0 * objective.start()
    if free := unpenalised_part(unit):
        if free.convergence.status is Status.SEPARATED:
            return 1.0  # any fit will say so
        theta = objective.start(free.parameters)
    elif objective.ends_in_intercept:
        theta[:, -1] = solve(objective.without_columns()).parameters.intercept
    gradient, term = unit.evaluate(theta).gradient.ravel(), unit.l1_term
    if not np.isfinite(gradient).all():
        raise FloatingPointError
    held = term.thresholds > 0
    sizes = -gradient if term.positive else np.abs(gradient)
    return float((sizes[held] / term.thresholds[held]).max(initial=0))


def shuts_out_a_column(
    objective: Objective, model: Parameters, sums: Point | None
) -> bool:
    """Whether a lasso fit holds at zero a column that would clearly lower its error.

    In mixed units, such a column's turn may lie far below the usual grid.
    """
    unused = np.flatnonzero((model.coef[0] == 0) & objective.coordinates.varying)
    if not unused.size:
        return False
    objective = objective.replace(
        penalty=Penalty(positive=objective.penalty.positive), sums=sums
    )
    point = objective.evaluate(objective.start(model))
    if sums is None:
        squares = diagonal_sums(objective, point.theta)[1][0, unused]
        slopes = point.gradient[0, unused]
    else:  # count only what it would add to the columns in use
        used = np.setdiff1d(np.flatnonzero(objective.units), unused)
        rows, gradient = sums.hessian[used], point.gradient[0]
        mixes = (
            Cholesky(rows[:, used]).solve(rows[:, unused].T)
            if used.size
            else rows[:, unused].T
        )
        whole = sums.hessian.diagonal()[unused]
        squares = np.maximum(whole - np.vecdot(mixes, rows[:, unused].T), 1e-13 * whole)
        slopes = gradient[unused] - mixes @ gradient[used]
    gains = -slopes / np.sqrt(squares.clip(1e-300))
    strongest = (gains if objective.penalty.positive else np.abs(gains)).max()
    return bool(
        max(strongest, 0) ** 2 > _CLEARLY_HELPS * 2 * point.value / objective.n_rows > 0
    )


def _falls_at_the_end(errors: Array) -> bool:
    """Whether the last error is the lowest, and the curve has not levelled out."""
    gain, earlier_gain = errors[-2] - errors[-1], errors[-3] - errors[-2]
    enough = _NEGLIGIBLE * np.abs(errors[-1]) + _ROUNDING * np.abs(errors).max(0)
    # In large units the whole grid may be nearly flat, with gains that still grow.
    worthwhile = (gain > enough) | (gain > earlier_gain)
    return bool(np.any((errors[-1] < errors[:-1].min(0)) & worthwhile))


def _tidy(values: Array) -> Array:
    """Round away the error of repeated products, so that 0.001 reads as 0.001."""
    return np.array([float(f"{value:.13g}") for value in values])
