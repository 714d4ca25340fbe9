"""Take the fixed effects out of columns, by weighted least squares.

The effects of the largest factor are group means, and are eliminated exactly. Conjugate
gradients solve what is left, the Schur complement, without forming it. Their
preconditioner is each level's weight until they stall, and then `laplacian`'s.
"""

from typing import Any

import numpy as np
from scipy import sparse

from snapline import progress
from snapline.arrays import Array
from snapline.compiled import Kernel, compiled_as
from snapline.data.threads import sum_over_ranges
from snapline.models.absorbing.factors import Factors
from snapline.solvers.conjugate_gradients import conjugate_steps, row_dots

# The error that is left in a column, as a share of its norm once it is demeaned.
TOLERANCE = 1e-8
# A column that has shrunk to this share of its norm is rounding error.
_VANISHED = 1e-14
# No round of steps aims to shrink the residual further, since it is itself rounded.
_ONE_ROUND = 1e-10
_MAX_ROUNDS, _MAX_STEPS = 12, 2000
_ROWS_FOR_THREADS = 30_000


class Demeaner:
    """Demeans under `weights`, which may be changed, and of which some may be 0."""

    def __init__(self, factors: Factors, weights: Array | None) -> None:
        self.factors = factors
        self.blocks: list[Any] = []
        self.weigh(weights)

    def weigh(self, weights: Array | None) -> None:
        """Change the weights. The preconditioner is kept until it stalls."""
        self.weights, self.is_fresh = weights, False
        self.totals = self.factors.totals(weights)
        inverses = 1 / np.where(self.totals > 0, self.totals, np.inf)
        self.group_inverses, self.inverses = np.split(inverses, [self.factors.n_groups])

    def demean(
        self, columns: Array, tolerance: float = TOLERANCE, shrink: float = 0.0
    ) -> Array:
        """Demean each row of `columns` in place, and return its effects.

        With `shrink`, it is enough to cut each column's error to that share.
        """
        effects = np.zeros((len(columns), len(self.totals)))
        means, others = np.split(effects, [self.factors.n_groups], axis=1)
        sums, squares = self._sweep(others, columns, means)
        removed = row_dots(means * self.totals[: means.shape[1]], means)
        floor = _VANISHED**2 * (squares + removed)
        if (removed > 1e6 * squares).any():  # large means leave their rounding behind
            sums, squares = self._sweep(others, columns, means)
        enough = None
        for _ in range(_MAX_ROUNDS):
            errors = row_dots(sums, self._precondition(sums))
            enough = shrink**2 * errors if enough is None else enough
            is_open = errors > np.maximum(tolerance**2 * squares, enough)
            if not (is_open := is_open & (squares > floor)).any():
                return effects
            step = self._solve(sums * is_open, errors, squares, tolerance, enough)
            others += step
            sums, squares = self._sweep(step, columns, means)
        raise ValueError(
            "The fixed effects did not converge. Some of the factors nearly repeat "
            "others, or the weights differ hugely. Leave out a factor, or merge levels."
        )

    def _solve(
        self,
        sums: Array,
        errors: Array,
        squares: Array,
        tolerance: float,
        enough: Array,
    ) -> Array:
        """Return the effects that explain these sums over the levels."""
        step, before = np.zeros_like(sums), np.ones_like(errors)
        least = np.maximum(tolerance**2 * squares * 1e-4, enough / 2)
        rest = np.maximum(least / (errors + 1e-300), _ONE_ROUND**2)
        for found in conjugate_steps(
            self._multiply, self._precondition, sums, _MAX_STEPS, row_dots, rest
        ):
            progress.report(f"fixed effects, step {found.products}")
            step, left = found.step, found.left
            goal = tolerance**2 * (squares - found.decrement) / 2
            if not (is_open := (left * errors > goal) & (left > rest)).any():
                break
            slow = 0.25 if not self.blocks else 0.7
            if not self.is_fresh and found.products > 1:
                if (left > slow * before)[is_open].any():
                    self._factorise()
                    errors = row_dots(
                        found.residual, self._precondition(found.residual)
                    )
                    squares = (squares - found.decrement).clip(0)
                    return step + self._solve(
                        found.residual, errors, squares, tolerance, enough
                    )
            before = left
        return step

    def _multiply(self, effects: Array) -> Array:
        return -self._sweep(effects)[0]

    def _precondition(self, sums: Array) -> Array:
        if not self.blocks:
            return sums * self.inverses
        return np.hstack([block.solve(sums[:, own]) for own, block in self.blocks])

    def _factorise(self) -> None:
        from snapline.models.absorbing.laplacian import ApproximateCholesky

        factors, first = self.factors, 0
        weights = np.ones(factors.starts[-1]) if self.weights is None else self.weights
        self.blocks, self.is_fresh = [], True
        for levels, size in zip(factors.others, factors.sizes[1:], strict=True):
            table = sparse.csr_array(
                (weights.copy(), levels - first, factors.starts.copy()),
                (factors.n_groups, size),
            )
            own = slice(first, first := first + size)
            self.blocks.append((own, ApproximateCholesky(table)))

    def _sweep(
        self, effects: Array, columns: Array | None = None, means: Array | None = None
    ) -> tuple[Array, Array]:
        """Return the sums by level and the squares of what `_sweep_column` leaves."""
        starts, n_rows = self.factors.starts, int(self.factors.starts[-1])
        others = self.factors.others or None
        sums, squares = np.zeros(effects.shape), np.zeros((len(effects), 1))

        def visit(first: int, last: int) -> int:
            for j in range(first, last):
                own = (None, None) if columns is None else (columns[j], means[j])
                squares[j] = _sweep_column.in_order(
                    n_rows / 2,
                    *own,
                    effects[j],
                    sums[j],
                    starts,
                    others,
                    self.weights,
                    self.group_inverses,
                )
            return 0

        sum_over_ranges(visit, len(effects), max(_ROWS_FOR_THREADS // n_rows, 1))
        return sums, squares


def _sweep_by_loops(
    column: Any,
    means: Any,
    effects: Array,
    sums: Array,
    starts: Array,
    others: Any,
    weights: Any,
    inverses: Array,
) -> float:
    squares = 0.0
    for group in range(len(inverses)):
        rows = range(np.uintp(starts[group]), np.uintp(starts[group + 1]))
        mean = 0.0
        for i in rows:
            mean += _weighted(_less_effects(column, effects, others, i), weights, i)
        mean *= inverses[group]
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
    inverses: Array,
) -> float:
    """Subtract the effects and then the groups' means from a column, or from zeros.

    Add those to `means`, and the weighted result to `sums`. Return its sum of squares.
    """
    every, groups = slice(None), np.repeat(np.arange(len(inverses)), np.diff(starts))
    left = _less_effects(column, effects, others, every)
    found = np.bincount(groups, _weighted(left, weights, every)) * inverses
    left = left - found[groups]
    for levels in others or ():
        sums += np.bincount(levels, _weighted(left, weights, every), len(sums))
    if column is None:
        return 0.0
    column[:] = left
    means += found
    return np.cumsum(_weighted(left, weights, every) * left)[-1]
