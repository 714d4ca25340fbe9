"""Take the fixed effects out of columns, by weighted least squares.

The effects of the largest factor are group means, and are eliminated exactly. Conjugate
gradients solve what is left, the Schur complement, without forming it. A factor's
preconditioner is its levels' weights until they stall on it, and then `laplacian`'s.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from snapline import progress
from snapline.arrays import Array
from snapline.models.absorbing.factors import Factors
from snapline.models.absorbing.sweep import Sweep, inverses
from snapline.solvers.conjugate_gradients import conjugate_steps, row_dots

# The error that is left in a column, as a share of its norm once it is demeaned.
TOLERANCE = 1e-8
# A column that has shrunk to this share of its norm is rounding error.
_VANISHED = 1e-14
# No round of steps shrinks the squared residual further, since it is itself rounded.
_ONE_ROUND = 1e-20
# A step stalls if it leaves this share of it: without any factorisation, and with one.
_STALLS = 0.25, 0.7
# A factor with less than this share of the error is not what stalls the steps.
_BLAME = 0.1
_MAX_ROUNDS, _MAX_STEPS = 12, 2000


class Demeaner:
    """Demeans under `weights`, which may be changed. `totals` has each level's."""

    def __init__(self, factors: Factors, weights: Array | None) -> None:
        self.factors = factors
        ends = np.cumsum([0, *factors.sizes[1:]]).tolist()
        self._spans = [slice(*pair) for pair in pairwise(ends)]
        self._solvers: dict[int, Callable[[Array], Array]] = {}
        self.weigh(weights)

    def weigh(self, weights: Array | None) -> None:
        """Change the weights. A factorisation is kept until it stalls."""
        self.weights, self.totals = weights, self.factors.totals(weights)
        self._inverses = inverses(self.totals[self.factors.n_groups :])
        self._sweep = Sweep(self.factors, weights)
        self._stale = [*range(len(self._spans))]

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
        if not np.isfinite(floor := _VANISHED**2 * (squares + removed)).all():
            raise FloatingPointError
        if (removed > 1e6 * squares).any():  # large means leave their rounding behind
            sums, squares = self._sweep(others, columns, means)
        enough = shrink**2 * self._errors(sums)
        for _ in range(_MAX_ROUNDS):
            is_open = self._errors(sums) > np.maximum(tolerance**2 * squares, enough)
            if not (is_open := is_open & (squares > floor)).any():
                return effects
            step = self._solve(sums * is_open, squares, tolerance, enough)
            others += step
            sums, squares = self._sweep(step, columns, means)
        raise ValueError(
            "The fixed effects did not converge. Some of the factors nearly repeat "
            "others, or the weights differ hugely. Leave out a factor, or merge levels."
        )

    def _errors(self, sums: Array) -> Array:
        """Estimate the sum of squares that effects could yet take from each column."""
        return row_dots(sums, self._precondition(sums))

    def _solve(
        self, sums: Array, squares: Array, tolerance: float, enough: Array
    ) -> Array:
        """Return the effects that explain these sums over the levels."""
        step, before, errors = np.zeros_like(sums), 1.0, self._errors(sums) + 1e-300
        # Each aim is below what `demean` asks, so that one round mostly does.
        least = np.maximum(1e-4 * tolerance**2 * squares, enough / 2) / errors
        least = np.maximum(least, _ONE_ROUND)
        for found in conjugate_steps(
            self._multiplier(), self._precondition, sums, _MAX_STEPS, row_dots, least
        ):
            progress.report(f"fixed effects, step {found.products}")
            step, remaining = found.step, (squares - found.decrement).clip(0)
            aim = np.maximum(tolerance**2 * remaining / errors / 2, least)
            if not (is_open := found.left > aim).any():
                break
            is_slow = is_open & (found.left > _STALLS[bool(self._solvers)] * before)
            slow = found.residual[is_slow[:, 0]][:1]
            if found.products > 1 and (k := self._to_blame(slow)) is not None:
                self._factorise(k)
                return step + self._solve(found.residual, remaining, tolerance, enough)
            before = found.left
        return step

    @cached_property
    def _movers(self) -> Factors:
        return self.factors.of_movers()

    def _multiplier(self) -> Callable[[Array], Array]:
        """Return the product with the Schur complement, to which only movers add."""
        sweep, weights = self._sweep, self.weights
        if self._solvers:
            own = None if weights is None else weights[self._movers.rows]
            sweep = Sweep(self._movers, own)
        return lambda effects: -sweep(effects)[0]

    def _precondition(self, sums: Array) -> Array:
        effects = sums * self._inverses
        for k, solve in self._solvers.items():
            effects[:, self._spans[k]] = solve(sums[:, self._spans[k]])
        return effects

    def _to_blame(self, residual: Array) -> int | None:
        """Find a factor with a stale preconditioner and much of a column's error."""
        if not (len(residual) and self._stale):
            return None
        errors = (residual * self._precondition(residual))[0]
        error, k = max((errors[self._spans[k]].sum(), k) for k in self._stale)
        return k if error >= _BLAME * errors.sum() else None

    def _factorise(self, k: int) -> None:
        from snapline.models.absorbing.laplacian import ApproximateCholesky

        self._stale.remove(k)
        movers, span = self._movers, self._spans[k]
        weights = np.ones(movers.starts[-1])
        if self.weights is not None:
            weights *= self.weights[movers.rows]
        table = sparse.csr_array(
            (weights, movers.others[k] - span.start, movers.starts.copy()),
            (movers.n_groups, span.stop - span.start),
        )
        totals = self.totals[self.factors.n_groups :][span]
        self._solvers[k] = ApproximateCholesky(table, totals).solve
