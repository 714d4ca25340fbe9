"""Sparse least squares with no penalty and no Gram matrix, that still finds its rank.

Conjugate gradients take from a random vector all that changes a score. If nothing is
left, the columns are independent; what is left is a redundancy. A random vector misses
one less than once in 1e12 times. Doubtful and slow cases are left to other methods.
"""

import numpy as np
from scipy import linalg

from snapline.arrays import Array
from snapline.objective import Objective, Parameters
from snapline.solvers.conditioning.redundancy import NOISE, Redundancies, leftovers
from snapline.solvers.quadratic.conjugate_gradient import (
    affordable_steps,
    by_row_length,
    descend,
    diagonal_of,
    pull_at,
)
from snapline.solvers.solution import ALLOWED, RESIDUAL, Convergence, Solution, Status

# By how much a squared residual shrinks in a round, at most.
_SHRINK = 1e-20
# What is left of a probe is worth another round if it is little. Its part along any one
# direction is a standard normal, so `_NOTHING` also bounds the chance of a miss.
_LITTLE, _NOTHING = 1e-5, 1e-12
_WEAKEST = 1e-4
_FEWEST_STEPS, _MOST_STEPS, _ROUNDS = 30, 600, 4


def by_probing(objective: Objective) -> Solution | None:
    """Return the shortest optimum, if that takes less time than a Gram matrix."""
    steps = min(affordable_steps(objective) // 3, _MOST_STEPS)  # for each of the rounds
    if steps < _FEWEST_STEPS or objective.source.n_rows <= objective.width:
        return None
    prober = _Prober(by_row_length(objective), steps)
    return prober.solve(found) if (found := prober.redundancies()) else None


class _Prober:
    """Conjugate gradients in rounds of at most `steps`, and what they have shown."""

    def __init__(self, objective: Objective, steps: int) -> None:
        self.objective, self.steps = objective, steps
        self.diagonal = diagonal_of(objective)
        self.scale = np.sqrt(self.diagonal.inverse[0])  # zero for an empty column
        self.reach, self.taken = 1.0, 0  # the most that a probe's round has shown

    def redundancies(self) -> Redundancies | None:
        """Return all the redundancies among the columns that are not empty."""
        objective, count = self.objective, self.objective.source.n_columns
        norms = np.divide(
            1, self.scale, np.zeros(objective.width), where=self.scale > 0
        )
        sizes = objective.coordinates.padded(norms[:count], 0)
        rng, null = np.random.default_rng(0), np.zeros((0, objective.width), float)

        def new_part(vector: Array) -> tuple[Array, float]:
            vector = vector - vector * sizes**2 @ null.T @ null
            size = float(np.linalg.norm(vector * sizes))
            return vector / size, size

        def left_of(vector: Array, shrink: float) -> tuple[Array, float]:
            step, taken, reach = self._round(objective.gram_times(vector), shrink)
            self.reach = max(reach, self.reach) if taken < self.steps else np.inf
            self.taken = max(self.taken, taken)
            return new_part(vector - step)

        while True:
            probe = self.diagonal.solve(rng.standard_normal((1, len(sizes))) * sizes)
            left, size = left_of(probe, _SHRINK)
            if _NOTHING <= size < _LITTLE:
                left, share = left_of(left, (_NOTHING / size / 30) ** 2)
                size *= share
            if not self.reach < 1 / _WEAKEST:
                return None
            if size < _NOTHING:
                break
            # The square of the size estimates how many are still to be found.
            if not self.taken * (len(null) + size**2 / 2) <= 4 * self.steps:
                return None
            squares, gradient = leftovers(objective, left)
            step = self._round(gradient, (NOISE / 30) ** 2 / squares)[0]
            left = new_part(left - step)[0]
            if not leftovers(objective, left)[0] <= NOISE**2:
                return None
            null = np.vstack([null, left])
        if len(null):  # giving each a column of its own unmixes them
            own = linalg.qr(null * sizes, mode="r", pivoting=True)[1][: len(null)]
            null = np.linalg.solve(null[:, own], null)
        return Redundancies.of(null, norms, 1 / self.reach, count)

    def solve(self, redundancies: Redundancies) -> Solution | None:
        """Refine until the residual, over the least eigenvalue, shows six digits."""
        objective, start = self.objective, self.objective.start()
        empty = [(j,) for j in np.flatnonzero(self.scale == 0).tolist()]
        groups = tuple(sorted([*redundancies.groups, *empty]))
        move, steps, exposure = np.zeros_like(start), 0, self._exposure(redundancies)
        for _ in range(_ROUNDS):
            pull = pull_at(objective, start, move)
            if pull[:, self.scale == 0].any():
                break  # such a column is not empty: its squares are out of range
            unit = np.abs(pull).max(1) + 1e-300  # keeps squares within range
            pull /= unit[:, None]
            size = np.sqrt(np.abs(np.vecdot(pull, self.diagonal.solve(pull)))) * unit
            errors = Parameters(
                np.outer(size, exposure.coef), size * exposure.intercept
            )
            found = objective.to_user(start + move)
            error = objective.coordinates.relative_size(errors, found)
            if error <= ALLOWED and np.isfinite(size).all():
                convergence = Convergence(Status.CONVERGED, steps, RESIDUAL, error)
                rank = objective.source.n_columns - len(groups)
                return Solution(found, convergence, groups, rank=rank)
            step, taken, _ = self._round(pull, max(_SHRINK, (ALLOWED / error / 2) ** 2))
            move = redundancies.shortest(move + step * unit[:, None])
            steps += taken
        return None

    def _exposure(self, redundancies: Redundancies) -> Parameters:
        """Return how far each parameter can be off, for a residual of size one."""
        coordinates, count = self.objective.coordinates, redundancies.n_columns
        coef, tied = self.scale[:count].copy(), redundancies.null[:, :count].any(0)
        coef[tied] = coef[tied].max(initial=0)
        means = self.diagonal.means[0, :count] + coordinates.centre
        intercept = np.hypot(np.linalg.norm(means * coef), self.scale[-1])
        return Parameters(
            self.reach * coef, self.reach * intercept * coordinates.has_intercept
        )

    def _round(
        self, residual: Array, shrink: float | Array
    ) -> tuple[Array, int, float]:
        multiply = self.objective.gram_times
        return descend(
            multiply, self.diagonal.solve, residual, shrink, budget=self.steps
        )
