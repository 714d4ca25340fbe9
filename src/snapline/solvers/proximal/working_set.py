"""The entries that a step may move, and the quadratic model on them."""

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.objective.subsets import (
    ColumnCopy,
    copy_columns,
    hessian_of,
    sparse_hessian_of,
)
from snapline.penalties import L1Term
from snapline.solvers.proximal.active_set import ActiveSet
from snapline.solvers.proximal.coordinate_descent import CoordinateDescent

# Up to so many entries the Hessian is formed: of dense columns, and of sparse ones.
_MOST_DENSE, _MOST_SPARSE = 6000, 400
_SPARSE_SHARE = 0.25
_LEAST_GROWTH, _SPARSE_GROWTH = 100, 4000
# A Hessian of more multiplications is formed in float32, if no pivot is below this.
_FLOAT32_WORK, _CLEAR_OF_FLOAT32 = 1e7, 1e-3
# The rounding in a gradient, beside a column's norm and those of the fit and residuals.
_ROUNDING = 1e-15
# Where the curvature has vanished, it is raised until a step moves scores only so far.
_FARTHEST = 5.0


class WorkingSet:
    """It outlasts a step, and a penalty, for as long as its Hessian serves."""

    def __init__(self) -> None:
        self.entries = np.empty(0, np.intp)
        self.is_stale, self.age = True, 0  # the steps since the Hessian's first
        self.model: ActiveSet | CoordinateDescent
        self._matrix: Array | None = None  # the loss's Hessian, for another ridge
        self._l2 = 0.0
        self._copy: ColumnCopy | None = None
        self.is_rough, self.may_be_rough = False, True  # in float32
        self.is_damped = False

    def prepare(
        self, objective: Objective, point: Point, term: L1Term, is_first: bool
    ) -> bool:
        """Cover the entries in use and the worst violators. Say if that is them all.

        The first step under a new penalty keeps the set: it clears most violations.
        """
        is_whole = len(self.entries) == objective.size
        if is_whole and not self.is_stale and objective.penalty.l2 == self._l2:
            self.age += 1
            return True
        x, slack = point.theta.ravel(), term.slack(point.gradient.ravel())
        is_used = (x != 0) | term.free
        is_wanted = is_used | (slack < -1e-13 * term.thresholds)
        is_complete = is_wanted[self.entries].sum() == is_wanted.sum()
        is_enough = is_first and 0 < is_used[self.entries].sum() == is_used.sum()
        if not self.is_stale and (is_complete or is_enough):
            if objective.penalty.l2 != self._l2:
                self._build(objective, point, self._matrix)
            self.age += 1
            return bool(is_complete)
        units = np.tile(objective.units, objective.n_scores) + 1e-300
        urgency = np.where(is_used, -np.inf, slack / units)
        n_used, n_wanted = int(is_used.sum()), int(is_wanted.sum())
        # Those nearly in violation come too, so that the Hessian may serve again.
        count = n_used + max(_LEAST_GROWTH, n_used)
        if _is_mostly_zero(objective) and n_wanted > _MOST_SPARSE:  # they cost little
            count = max(2 * count, _SPARSE_GROWTH)
        count = min(count, n_wanted + max(n_wanted // 8, _LEAST_GROWTH // 4))
        if objective.sums or objective.size <= _LEAST_GROWTH + objective.n_scores:
            count = objective.size
        self.entries = np.arange(objective.size)
        if count < objective.size:
            self.entries = np.sort(np.argpartition(urgency, count)[:count])
        self._build(objective, point, None)
        self.age = 0
        return count >= n_wanted

    def step_from(
        self, objective: Objective, point: Point, term: L1Term, accuracy: float
    ) -> Array:
        """Return the step to the model's optimum."""
        entries, step = self.entries, np.zeros(point.theta.size)
        x, gradient = point.theta.ravel()[entries], point.gradient.ravel()[entries]
        size = np.linalg.norm(x * self.model.norms) + np.sqrt(2 * abs(point.value))
        self.noise = _ROUNDING * size
        own = term if len(entries) == len(step) else term.select(entries)
        step[entries] = self.model.minimise(own, x, gradient, self.noise, accuracy)
        if self.is_rough and self.model.least_pivot < _CLEAR_OF_FLOAT32:
            self.may_be_rough = False
            self._build(objective, point, None)
            return self.step_from(objective, point, term, accuracy)
        return step.reshape(point.theta.shape)

    def after(self, point: Point, step: Array) -> Point:
        """Return the point that a short step leads to, as the model has it."""
        gradient, move = point.gradient.flatten(), step.ravel()[self.entries]
        bent = self.model.times(move)
        value = point.value + float(move @ (gradient[self.entries] + bent / 2))
        gradient[self.entries] += bent
        return Point(point.theta + step, max(value, 0), gradient.reshape(step.shape))

    def _build(self, objective: Objective, point: Point, matrix: Array | None) -> None:
        entries, self._l2, self.is_stale = self.entries, objective.penalty.l2, False
        theta, columns = point.theta, entries % objective.width
        ridge, least = objective.ridge[columns], np.zeros(len(entries))
        most = _MOST_SPARSE if _is_mostly_zero(objective) else _MOST_DENSE
        if not objective.family.is_quadratic:
            x, gradient = theta.ravel(), point.gradient.ravel()
            violation = objective.l1_term.violation(x, gradient)[entries]
            units = objective.units[columns]
            least = violation * units / (_FARTHEST * objective.family.unit)
            # Rows beyond their knots have no curvature, which leaves a large Hessian
            # singular. Damping that fades with the violation keeps its steps cheap.
            is_flat = objective.family.is_piecewise and len(entries) > most
            if self.is_damped or is_flat:  # as Levenberg and Marquardt do
                damping = (violation / (units + 1e-300)).max() / objective.family.unit
                ridge = ridge + damping * units**2
        if len(entries) > most and objective.sums is None:
            self._copy = copy_columns(objective, entries, self._copy)
            hessian = sparse_hessian_of(objective, theta, entries, self._copy)
            self.model, self._matrix = CoordinateDescent(hessian, ridge, least), None
            return
        if matrix is None:
            is_large = objective.n_rows * len(entries) ** 2 > _FLOAT32_WORK
            has_dense_rows = not (objective.is_sparse or objective.sums)
            self.is_rough = self.may_be_rough and is_large and has_dense_rows
            dtype = np.float32 if self.is_rough else np.float64
            matrix = hessian_of(objective, theta, entries, dtype)
        self._matrix = matrix.copy() if self._l2 else None
        np.fill_diagonal(matrix, np.maximum(matrix.diagonal() + ridge, least))
        self.model = ActiveSet(matrix)


def _is_mostly_zero(objective: Objective) -> bool:
    """On fuller columns, however they are stored, coordinate descent crawls."""
    cells = objective.n_rows * objective.n_columns
    return objective.is_sparse and objective.n_stored < _SPARSE_SHARE * cells
