"""Choose a preconditioner, and build a better or a newer one when that pays.

As in renting or buying: one is built once the passes that were spent without it have
cost as much as it would, and as many again are still to come.
"""

import copy
import math
from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.objective.curvature import sampled
from snapline.objective.extremes import huge_columns, largest_move
from snapline.solvers.conditioning.cholesky import (
    Cholesky,
    factorise,
    least_sound_eigenvalue,
    require_conditioned,
)
from snapline.solvers.newton.stopping import penalty_bound
from snapline.solvers.preconditioners import Axes, Blocks, Diagonal, shared_axes
from snapline.solvers.solution import TOLERANCE

FLAT = 1e-13  # an eigenvalue
_MAX_BLOCK_ENTRIES = 2.5e7
# The preconditioner alone is not taken to overstate a gap by more than this factor.
_OVERSTATES = 1000
# A relative decrement below this is rounding error, and can prove no more.
_ROUNDING = 1e-22
# Its own last step may be so many times as long as the corrected one.
_AGREES = 5
_CURRENT = 0.25  # a change in a typical score


class Level(IntEnum):
    DIAGONAL = 0
    AXES = 1  # a diagonal along axes that all classes share
    BLOCKS = 2  # a block for each class
    WHOLE = 3


class Schedule:
    """The preconditioner of a fit, and the point at which it was built.

    The first is the best that costs at most `budget` passes. With `evenly`, it draws
    its rows without looking at them, which saves a pass.
    """

    def __init__(
        self, objective: Objective, budget: float, evenly: bool = False
    ) -> None:
        self.objective, self.evenly = objective, evenly
        self.levels = _levels(objective)
        # Rows for the whole Hessian: as many as take the time of a pass, within reason.
        size = objective.size
        affordable = _pass_work(objective) // _row_work(objective)
        # A rare level has few of the rows, and must not be missed.
        fewest = size * (50 if objective.has_cross_tabs else 10)
        self.n_rows = min(max(affordable, fewest, 2000), 1000 * size)
        cheap = [each for each in self.levels if self._cost(each) <= budget]
        self.level = max(cheap, default=self.levels[0])
        self.built: Cholesky | Blocks | Diagonal | None = None
        self.axes: Axes | None = None
        self.is_rough, self.is_flat = size > 50, False  # whether float32 will do
        self.builds, self.age, self.spent, self.scale = 0, 0.0, 0.0, 1.0

    def lent_to(self, objective: Objective) -> Self:
        """Return a copy for a like problem, which builds its own once that pays."""
        lent = copy.copy(self)
        lent.scale *= self.objective.total_weight / objective.total_weight
        lent.objective, lent.evenly = objective, False
        return lent

    @property
    def is_whole(self) -> bool:
        """Whether it has every entry, so that only sampling and age make it inexact."""
        return self.level is Level.WHOLE

    def solve(self, gradient: Array) -> Array:
        assert self.built
        step = self.built.solve(gradient).astype(float, copy=False)
        return self.scale * self.objective.balance(step)

    def spend(self, passes: float) -> None:
        """Record passes that a better or newer preconditioner might have saved."""
        self.age += passes
        self.spent += passes

    def prepare(
        self,
        objective: Objective,
        point: Point,
        steps_left: float = math.inf,
        is_doubted: bool = False,
    ) -> bool:
        """Build what is due at this point, and say whether anything was."""
        is_due = not self.built or self._climbs(steps_left) or is_doubted
        if not (is_due or self._is_stale(point, steps_left)):
            return False
        if self.builds == 1 and objective.has_cross_tabs:  # this one may be the last
            self.n_rows *= 4
        self.built = None  # two at once would double the memory
        if self.is_whole:
            self.built = self._whole(objective, point.theta)
        elif self.level is Level.BLOCKS:
            self.built = Blocks(objective, point.theta, check=not self.builds)
        else:
            directions = self.shared_axes().directions if self.level else None
            self.built = Diagonal(objective, point.theta, directions)
        self.theta, self.value, self.scale = point.theta, point.value, 1.0
        self.builds, self.age = self.builds + 1, 0
        return True

    def shared_axes(self) -> Axes:
        self.axes = self.axes or shared_axes(self.objective)
        return self.axes

    def _climbs(self, steps_left: float) -> bool:
        """Move up to the best level that the passes so far would have paid for."""
        paid = min(self.spent, steps_left / 2)
        better = [k for k in self.levels if k > self.level and self._cost(k) <= paid]
        self.level = max(better, default=self.level)
        return bool(better)

    def _is_stale(self, point: Point, steps_left: float) -> bool:
        """Whether a new one should save more passes than it costs.

        Where it is the sample, not its age, that holds the fit back, the sample grows.
        """
        cost = self._cost(self.level)
        if self.age < max(2, cost / 2) or steps_left < cost + 4:
            return False
        if not self.is_whole:
            has_moved = not 0.9 < point.value / self.value < 1.1
            return has_moved or self.age > 20 * self.builds
        if not self._is_current(point.theta):
            self.n_rows *= 1 + (self.builds >= 3)  # a long fit is worth a better sample
            return True
        if self._has_all_rows() or steps_left < 8 * cost + 4:
            return self.age > max(20, cost)
        self.n_rows *= 4
        return True

    def _whole(self, objective: Objective, theta: Array) -> Cholesky:
        """Add rows while the sample seems to have missed a direction."""
        while True:
            sample, at = objective, None if self.evenly and not self.builds else theta
            if not self._has_all_rows():
                sample = sampled(objective, at, self.n_rows)
            factor = factorise(_hessian(sample, theta), self.is_rough)
            self.is_rough = factor.diagonal.dtype == np.float32
            eigenvalue = factor.smallest_eigenvalue()
            if self._has_all_rows() or eigenvalue >= least_sound_eigenvalue(objective):
                break
            self.n_rows *= 8
        if not self.builds:
            require_conditioned(objective, factor)
        self.is_flat = eigenvalue < 10 * FLAT
        return factor

    def _cost(self, level: Level) -> float:
        """Return the multiplications that building takes, in passes."""
        objective = self.objective
        n_rows, width, size = objective.n_rows, objective.width, objective.size
        work = {
            Level.DIAGONAL: 0,
            Level.AXES: (2 * n_rows + 20 * width) * width**2,
            Level.BLOCKS: (min(5 * width, n_rows) + 2 * width) * width * size,
            Level.WHOLE: min(self.n_rows, n_rows) * _row_work(objective) + size**3,
        }[level]
        return (1 if level > Level.AXES else 3) + work / _pass_work(objective)

    def _has_all_rows(self) -> bool:
        return 2 * self.n_rows >= self.objective.n_rows

    def _is_current(self, theta: Array) -> bool:
        """Whether the scores have moved too little to change the curvature much."""
        return self._distance(theta, self.theta) < _CURRENT

    def _distance(self, theta: Array, other: Array) -> float:
        moves = np.abs(theta - other) * self.objective.units
        return float(moves.max()) / self.objective.family.unit

    def is_left_behind(self, before: Point, after: Point) -> bool:
        """Whether the steps have grown short, far from where this Hessian was built.

        It could not end the fit, and a new one will. So that is best built at once.
        """
        is_short = self._distance(before.theta, after.theta) < _CURRENT / 2
        return self.is_whole and is_short and not self._is_current(after.theta)

    # Whether a short step can be believed.

    def blind_to(self, objective: Objective) -> tuple[int, ...]:
        """Return the columns along which a partial Hessian can hide any gap."""
        return huge_columns(objective) if objective.n_scores > 1 else ()

    def bound(self, point: Point, needs_proof: bool) -> float:
        """Bound the gap by the gradient, since poor steps can shrink its estimate.

        A plain diagonal cannot see that two large columns are nearly the same.
        """
        built, gradient = self.built, point.gradient
        decrement, proof = float(np.vdot(gradient, self.solve(gradient))), 0.0
        if needs_proof:
            proof = penalty_bound(self.objective, gradient)
        elif decrement <= _ROUNDING * point.value:
            return 0.0
        elif isinstance(built, Diagonal) and built.axes is None:
            proof = built.gap_bound(gradient, self.objective.ridge)
        return max(proof, decrement / _OVERSTATES)

    def agrees(self, point: Point, step: Array, decrement: float) -> bool:
        """Whether it is recent enough for a small step to end the fit, and agrees.

        Secants that are mostly rounding can shorten a step along a flat direction.
        The row of a huge cell can lose all its curvature while theta hardly changes.
        So where this is stiffer than typical rows could make it, a pass checks all.
        """
        objective, units = self.objective, self.objective.units
        own = objective.relative_size(self.solve(point.gradient), point.theta)
        most = _AGREES * max(objective.relative_size(step, point.theta), TOLERANCE)
        if (self.is_whole and own > most) or not self._is_current(point.theta):
            return False
        slopes = point.gradient / np.where(units, units, np.inf)
        stiffest = objective.width * objective.total_weight / objective.family.unit
        if np.vdot(slopes, slopes) <= stiffest * decrement:
            return True
        return largest_move(objective, point.theta - self.theta) < 1


def _levels(objective: Objective) -> list[Level]:
    """List the preconditioners that fit in memory, and that this fit can trust."""
    is_penalised, n_scores = objective.penalty.l2 > 0, objective.n_scores
    if not objective.fits_in_a_matrix:
        return [Level.DIAGONAL]
    levels = [Level.DIAGONAL] * is_penalised
    if n_scores > 1 and not (objective.is_sparse and is_penalised):
        levels = [Level.AXES]
        if objective.size * objective.width <= _MAX_BLOCK_ENTRIES:
            levels.append(Level.BLOCKS)
    if n_scores == 1 or not objective.has_many_coefficients:
        levels.append(Level.WHOLE)
    return levels


def _pass_work(objective: Objective) -> int:
    """Return how many multiplications BLAS could do in the time of one pass."""
    n_scores, n_stored = objective.n_scores, objective.n_stored
    products = (30 + 4 * n_scores) * n_stored * (5 if objective.is_sparse else 1)
    return products + 1000 * objective.n_rows * n_scores + 10**7


def _row_work(objective: Objective) -> int:
    """Return the same for the time that a row takes to enter the Hessian."""
    if objective.has_cross_tabs:
        return 60 * (objective.n_stored // objective.n_rows + 1) ** 2
    return objective.size**2


def _hessian(objective: Objective, theta: Array) -> Callable[[DTypeLike], Array]:
    """Return what builds it in a given precision. Cross-tabs are summed only once."""
    if objective.has_cross_tabs:
        return partial(np.asarray, objective.expand(theta).hessian)
    return lambda dtype: objective.expand(theta, dtype).hessian
