"""One pass over the rows, which takes effects and then the groups' means out."""

from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.compiled import Kernel, compiled_as
from snapline.data.threads import sum_over_ranges
from snapline.models.absorbing.factors import Factors

_CELLS_FOR_THREADS = 100_000


class Sweep:
    """Passes over these levels' rows, under weights of which some may be 0."""

    def __init__(self, factors: Factors, weights: Array | None) -> None:
        self.factors, self.weights = factors, weights
        self.inverses = inverses(factors.group_totals(weights))

    def __call__(
        self, effects: Array, columns: Array | None = None, means: Array | None = None
    ) -> tuple[Array, Array]:
        """Run `_sweep_column` on each row of the arguments. Return sums and squares."""
        starts, others = self.factors.starts, self.factors.others or None
        fixed, n_rows = (starts, others, self.weights, self.inverses), int(starts[-1])
        sums, squares = np.zeros(effects.shape), np.zeros((len(effects), 1))

        def visit(first: int, last: int) -> int:
            for j in range(first, last):
                own = [None if each is None else each[j] for each in (columns, means)]
                squares[j] = _sweep_column.in_order(
                    n_rows / 2, *own, effects[j], sums[j], *fixed
                )
            return 0

        sum_over_ranges(visit, len(effects), _CELLS_FOR_THREADS // (n_rows + 1) + 1)
        return sums, squares


def inverses(totals: Array) -> Array:
    """A level with no weight keeps an effect of 0."""
    return 1 / np.where(totals > 0, totals, np.inf)


def _sweep_by_loops(
    column: Any,
    means: Any,
    effects: Array,
    sums: Array,
    starts: Array,
    others: Any,
    weights: Any,
    group_inverses: Array,
) -> float:
    squares = 0.0
    for group in range(len(group_inverses)):
        rows = range(np.uintp(starts[group]), np.uintp(starts[group + 1]))
        mean = 0.0
        for i in rows:
            mean += _weighted(_less_effects(column, effects, others, i), weights, i)
        mean *= group_inverses[group]
        for i in rows:
            left = _less_effects(column, effects, others, i) - mean
            if others is not None:
                for k in range(len(others)):
                    sums[others[k][i]] += _weighted(left, weights, i)
            if column is not None:
                column[i] = left
                squares += _weighted(left, weights, i) * left
        if means is not None:
            means[group] += mean
    return squares


def _less_effects(column: Any, effects: Array, others: Any, i: Any) -> Any:
    value = 0.0 if column is None else column[i]
    if others is not None:
        for k in range(len(others)):
            value = value - effects[others[k][i]]
    return value


def _weighted(value: Any, weights: Any, i: Any) -> Any:
    return value if weights is None else value * weights[i]


@Kernel
@compiled_as(_sweep_by_loops)
def _sweep_column(
    column: Any,
    means: Any,
    effects: Array,
    sums: Array,
    starts: Array,
    others: Any,
    weights: Any,
    group_inverses: Array,
) -> float:
    """Subtract the effects and then the groups' means from a column, or from zeros.

    Add those to `means`, and the weighted result to `sums`. Return its sum of squares.
    """
    every, groups = (
        slice(None),
        np.repeat(np.arange(len(group_inverses)), np.diff(starts)),
    )
    left = _less_effects(column, effects, others, every)
    found = np.bincount(groups, _weighted(left, weights, every)) * group_inverses
    left = left - found[groups]
    for levels in others or ():
        sums += np.bincount(levels, _weighted(left, weights, every), len(sums))
    if column is None:
        return 0.0
    column[:] = left
    means += found
    return np.cumsum(_weighted(left, weights, every) * left)[-1]
