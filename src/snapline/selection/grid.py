"""Try a grid of strengths, and widen it while the best one lies at an edge."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import Rows, storage
from snapline.objective import Objective, Parameters
from snapline.objective.twins import find_twins
from snapline.penalties import Penalty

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


def shuts_out_a_column(
    objective: Objective, model: Parameters, squares: Array | None = None
) -> bool:
    """Whether a lasso fit holds at zero a column that would clearly lower its error.

    A grid that starts from a column in large units can end, on a level stretch of the
    error curve, before those in small units have come in. `squares`, the diagonal of
    the Gram matrix, spare a pass.
    """
    source, coordinates = objective.source, objective.coordinates
    unused = (model.coef[0] == 0) & coordinates.varying
    if not unused.any():
        return False
    if find_twins(objective)[: len(unused)][unused].any():
        return True  # what it adds to its twin would not show below
    point = objective.replace(penalty=Penalty()).evaluate(objective.start(model))
    # A sparse column's unit is that of its stored entries, which overstates its size.
    if squares is None:
        squares = objective.reduce_matrix(_column_squares, objective.block_rows(float))
    pulls = -(point.gradient[0] / np.sqrt(squares.clip(1e-300)))[: len(unused)][unused]
    strongest = (pulls if objective.penalty.positive else np.abs(pulls)).max(initial=0)
    return bool(strongest**2 > _CLEARLY_HELPS * 2 * point.value / source.n_rows > 0)


def _column_squares(Z: Matrix, rows: Rows) -> Array:
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    return storage.weighted_sums(weights[None], Z**2)[0]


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
