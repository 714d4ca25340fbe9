"""Choose independent columns, and write every column as a combination of them.

With an L2 penalty or none, a coefficient follows its column's combination: a column
that is twice another gets twice its weight. Rounding must not add a trace of a column
in small units, whose far larger weight would drown the rest. So large columns are
chosen first, and traces are cleared.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from snapline.arrays import Array

# A preferred column's noise can beat a small column. It then loses its priority.
_ATTEMPTS, _LEAST_PRIORITY = 3, 1e-50
# A preferred column must stand clear of noise, its own and that of the earlier ones.
_CLEAR = 1e-3


class Dependencies:
    """`chosen` columns that span all the others, up to each one's `noise`.

    `divided(scale)` gives the columns over a scale each, and that may be overwritten.
    The noise is in the user's units, and `rank` is the most that there can be. The
    column `first` is always chosen.
    """

    def __init__(
        self,
        divided: Callable[[Array], Array],
        noise: Array,
        rank: int,
        first: int | None = None,
    ) -> None:
        def choose(priority: Array) -> tuple[Array, Array, Array, Array]:
            if first is not None:
                priority[first] = 1e8
            axes, triangle, order = _pivoted_qr(divided(noise / priority))
            triangle /= priority[order]
            size = (np.abs(triangle.diagonal()) > 1).cumprod().sum()
            inverse = linalg.solve_triangular(triangle[:size, :size], np.eye(size))
            return order, inverse, axes, triangle

        priority = np.sqrt(noise / noise.max()) + _LEAST_PRIORITY
        plain: tuple[Array, ...] = ()
        for _ in range(_ATTEMPTS):
            order, inverse, axes, triangle = choose(priority)
            if (sound := (_norms(inverse.T) < _CLEAR).cumprod().sum()) >= rank:
                break
            is_spent = _norms(triangle[sound:, sound:].T) < 1
            priority[[order[sound], *order[sound:][is_spent]]] = _LEAST_PRIORITY
            # Only a choice that ignores the units can show that the rank is lower.
            plain = plain or choose(np.ones_like(noise))[:3]
            if sound >= (rank := len(plain[1])):
                break
        else:
            order, inverse, axes = plain
        self.chosen, self.noise, inverse = order[:rank], noise, inverse[:rank, :rank]
        self.solver, self.traces = inverse @ axes[:, :rank].T, _norms(inverse)

    def of(self, columns: Array, at: slice) -> Array:
        """Return these columns' combinations. Each column is a row, in and out."""
        noise = self.noise[at, None]
        combinations = columns / noise @ self.solver.T
        # The ingredients add their noise, though not its margin.
        inherited = np.hypot(1, _norms(combinations) / 8)
        combinations[np.abs(combinations) < np.outer(inherited, self.traces)] = 0
        combinations *= noise / self.noise[self.chosen]
        is_own = np.arange(len(self.noise))[at, None] == self.chosen
        return np.where(is_own.any(1)[:, None], is_own, combinations)


def _norms(rows: Array) -> Array:
    return np.sqrt(np.vecdot(rows, rows))  # np.linalg.norm would make a copy


def _pivoted_qr(matrix: Array) -> tuple[Array, Array, Array]:
    """Return Q, R and the columns' order. SciPy's own would hold R in a copy."""
    work = lapack.dgeqp3(matrix, -1, True)[3]
    packed, order, tau, *_ = lapack.dgeqp3(matrix, int(work[0]), True)
    square = packed[:, : len(tau)]
    axes = lapack.dorgqr(square, tau, 64 * len(tau))[0]
    square[...] = np.triu(square)
    return axes, packed, order - 1


def orthonormal(combinations: Array) -> Array:
    """Return a basis for the coefficients that follow the dependencies, in their place.

    Elimination brings every entry within 1, so that small units keep their digits.
    """
    if combinations.shape[1] in (0, len(combinations)):
        return np.eye(*combinations.shape)
    lower, swaps, _ = lapack.dgetrf(combinations, True)
    top = lower[: lower.shape[1]]
    top[...] = np.tril(top, -1) + np.eye(len(top))
    basis = linalg.qr(lower, True, mode="economic", check_finite=False)[0]
    return lapack.dlaswp(basis, swaps, inc=-1, overwrite_a=True)
