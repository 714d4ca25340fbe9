"""Decide which approximate Hessian a problem can afford, and when to renew it."""

from functools import cached_property, partial

import numpy as np
from numpy.typing import DTypeLike

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.solvers.conditioning.cholesky import (
    Cholesky,
    require_conditioned,
    weakest_allowed,
)
from snapline.solvers.smooth import preconditioners
from snapline.solvers.smooth.axes import Axes, shared_axes
from snapline.solvers.smooth.stopping import (
    has_many_coefficients,
    huge_columns,
    most_moved,
    penalty_bound,
)
from snapline.solvers.solution import TOLERANCE

MAX_WIDTH = 5000
_MAX_SPARSE_WIDTH = 1000
_MAX_BLOCK_ENTRIES = 2.5e7
_FEW_CLASSES = 20
# Steps after which, with twice as many still to go, a diagonal gives way to blocks.
_PATIENCE = 35
# The preconditioner alone is not taken to overstate a gap by more than this factor.
_OVERSTATES = 1000
# A relative decrement below this is rounding error, and can prove no more.
_ROUNDING = 1e-22
# Its own last step may be so many times as long as the corrected one.
_AGREES = 5


def fits_in_a_matrix(objective: Objective) -> bool:
    """Whether a square matrix with a row for each column of X is affordable."""
    source = objective.source
    if not source.is_sparse:
        return objective.width <= max(MAX_WIDTH, source.n_rows // 10)
    # Without a penalty, only a matrix can name the redundant columns.
    return objective.width <= _MAX_SPARSE_WIDTH * (1 if objective.penalty.l2 else 2)


def _pass_work(objective: Objective) -> int:
    """Return how many multiplications BLAS could do in the time of one pass."""
    source, n_scores = objective.source, objective.loss.n_scores
    products = (30 + 4 * n_scores) * source.n_stored * (5 if source.is_sparse else 1)
    return products + 1000 * source.n_rows * n_scores + 10**7


def _hessian(objective: Objective, theta: Array, dtype: DTypeLike) -> Array:
    return objective.expand(theta, dtype).hessian


class Curvature:
    """The best affordable preconditioner, and the point at which it was built.

    `is_whole` says that it has every entry of the Hessian, so that only sampling and
    age make it inexact. With `evenly`, the first one draws its rows without looking
    at them, which saves a pass. A `lender`, of the same problem on other rows, gives
    its axes and its preconditioner until it pays to build one.
    """

    def __init__(
        self,
        objective: Objective,
        evenly: bool = False,
        lender: "Curvature | None" = None,
    ) -> None:
        self.objective, self.evenly, self.lender = objective, evenly, lender
        n_scores, width, size = objective.loss.n_scores, objective.width, objective.size
        self.has_matrix = fits_in_a_matrix(objective)
        few = not has_many_coefficients(objective)
        self.is_whole = self.has_matrix and (few or n_scores == 1)
        self.blocks_fit = (
            self.has_matrix
            and n_scores * width**2 <= _MAX_BLOCK_ENTRIES
            and not (objective.source.is_sparse and objective.penalty.l2)
        )
        self.is_rough = size > 50  # whether float32 will do
        self.n_rows = 5 * width
        if self.is_whole:
            affordable = _pass_work(objective) // size**2
            self.n_rows = min(max(affordable, 10 * size, 2000), 1000 * size)
        # Blocks for many classes are dear, so they wait until a diagonal proves slow.
        self.has_blocks = self.blocks_fit and (
            n_scores <= _FEW_CLASSES or self._block_cost() < 10
        )
        self.builds, self.steps, self.is_flat, self.scale = 0, 0, False, 1.0

    @cached_property
    def axes(self) -> Axes | None:
        """Directions for all classes to share, where those are worth their cost."""
        objective = self.objective
        is_plain = objective.source.is_sparse and objective.basis is None
        if not self.has_matrix or (is_plain and objective.penalty.l2):
            return None
        return self.lender.axes if self.lender else shared_axes(objective)

    @cached_property
    def blind_to(self) -> tuple[int, ...]:
        """The columns along which a partial Hessian can hide any gap."""
        if self.is_whole or not self.objective.penalty.l2:
            return ()
        return self.lender.blind_to if self.lender else huge_columns(self.objective)

    def solve(self, gradient: Array) -> Array:
        return self.scale * self.objective.balance(self.preconditioner.solve(gradient))

    def build(self, point: Point) -> None:
        objective, theta, lender = self.objective, point.theta, self.lender
        vars(self).pop("preconditioner", None)  # two at once would double the memory
        built: preconditioners.Preconditioner
        self.scale = 1.0
        if lender and lender.builds and not self.builds:
            built, lent = lender.preconditioner, lender.objective.source.total_weight
            self.scale = lent / objective.source.total_weight
        elif self.is_whole:
            built = self._whole(theta)
        elif self.has_blocks:
            built = preconditioners.ClassBlocks(
                objective, theta, self.n_rows, not self.builds
            )
        else:
            directions = self.axes.directions if self.axes else None
            built = preconditioners.Diagonal(objective, theta, directions)
        self.preconditioner: preconditioners.Preconditioner = built
        self.point = point
        self.builds += 1

    def _whole(self, theta: Array) -> Cholesky:
        """Add rows while the sample seems to have missed a direction."""
        objective = self.objective
        while True:
            sample = objective
            if not self._has_all_rows():
                evenly = self.evenly and not self.builds
                sample = preconditioners.sampled(objective, theta, self.n_rows, evenly)
            hessian = partial(_hessian, sample, theta)
            factor = preconditioners.factorise(hessian, self.is_rough)
            self.is_rough = factor.diagonal.dtype == np.float32
            if self._has_all_rows() or factor.weakest() >= weakest_allowed(objective):
                break
            self.n_rows *= 8
        if not self.builds:
            require_conditioned(objective, factor)
        self.is_flat = factor.weakest() < 1e-12
        return factor

    def is_within(self, gap: float, point: Point) -> bool:
        """Check a gap by the gradient, since poor steps can shrink the estimate of it.

        Where this Hessian could miss a direction, it takes a proof. A plain diagonal
        cannot see that two large columns are nearly the same.
        """
        built, gradient = self.preconditioner, point.gradient
        decrement = float(np.vdot(gradient, self.solve(gradient)))
        bound = 0.0
        if self.blind_to:
            bound = penalty_bound(self.objective, gradient)
        elif decrement <= _ROUNDING * point.value:
            return True
        elif isinstance(built, preconditioners.Diagonal) and built.axes is None:
            bound = built.gap_bound(gradient)
        return max(bound, decrement / _OVERSTATES) <= gap * point.value

    def _is_current(self, theta: Array) -> bool:
        """Whether the scores have moved too little to change the curvature much."""
        moves = (theta - self.point.theta) * self.objective.units
        return bool(np.abs(moves).max() < 0.25)

    def confirms(self, point: Point, step: Array, decrement: float) -> bool:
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
        stiffest = objective.width * objective.source.total_weight
        if np.vdot(slopes, slopes) <= stiffest * decrement:
            return True
        return most_moved(objective, point.theta - self.point.theta) < 1

    def is_stale(self, point: Point, age: int, steps_left: float) -> bool:
        """Whether a new one should save more passes than it costs.

        Where it is the sample, not its age, that holds the fit back, the sample grows.
        """
        self.steps += 1
        if self.blocks_fit and not (self.is_whole or self.has_blocks):
            self.has_blocks = min(self.steps, steps_left / 2) > _PATIENCE
            if self.has_blocks:
                return True
        cost = self._cost()
        if age < max(2, cost / 2) or steps_left < cost + 4:
            return False
        if not self.is_whole:
            return point.value < 0.9 * self.point.value or age > 20 * self.builds
        if not self._is_current(point.theta):
            self.n_rows *= 1 + (self.builds >= 3)  # a long fit is worth a better sample
            return True
        if self._has_all_rows() or steps_left < 8 * cost + 4:
            return age > 20
        self.n_rows *= 4
        return True

    def _has_all_rows(self) -> bool:
        return 2 * self.n_rows >= self.objective.source.n_rows

    def _cost(self) -> float:
        """Return the time that building takes, in passes."""
        if not self.is_whole:
            return self._block_cost() if self.has_blocks else 8
        size, n_rows = (
            self.objective.size,
            min(self.n_rows, self.objective.source.n_rows),
        )
        return 1 + (n_rows + size) * size**2 / _pass_work(self.objective)

    def _block_cost(self) -> float:
        objective = self.objective
        n_rows = min(self.n_rows, objective.source.n_rows) + 2 * objective.width
        return 1 + n_rows * objective.width * objective.size / _pass_work(objective)
