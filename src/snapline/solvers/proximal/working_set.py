"""The entries that a step may move, and the quadratic model on them."""

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.objective.subsets import hessian_of, sparse_hessian_of
from snapline.penalties import L1Term
from snapline.solvers.proximal.active_set import ActiveSet
from snapline.solvers.proximal.coordinate_descent import CoordinateDescent

# Up to so many entries the Hessian is formed: of dense columns, and of sparse ones.
_MOST_DENSE, _MOST_SPARSE = 6000, 400
_LEAST_GROWTH = 100
# The rounding in a gradient, beside a column's norm and those of the fit and residuals.
_ROUNDING = 1e-15


class WorkingSet:
    """It outlasts a step, and a penalty, for as long as its Hessian serves."""

    def __init__(self) -> None:
        self.entries = np.empty(0, np.intp)
        self.is_stale = True
        self.model: ActiveSet | CoordinateDescent
        self._matrix: Array | None = None  # the loss's Hessian, for another ridge
        self._l2 = 0.0

    def prepare(self, objective: Objective, point: Point, term: L1Term) -> bool:
        """Cover the entries in use and the worst violators. Say if that is all of them."""
        x, slack = point.theta.ravel(), term.slack(point.gradient.ravel())
        is_used = (x != 0) | term.free
        is_wanted = is_used | (slack < -1e-13 * term.thresholds)
        if not self.is_stale and is_wanted[self.entries].sum() == is_wanted.sum():
            if objective.penalty.l2 != self._l2:
                self._build(objective, point.theta, self._matrix)
            return True
        units = np.tile(objective.units, objective.n_scores) + 1e-300
        urgency = np.where(is_used, -np.inf, slack / units)
        n_used, n_wanted = int(is_used.sum()), int(is_wanted.sum())
        # Those nearly in violation come too, so that the Hessian may serve again.
        count = n_used + max(_LEAST_GROWTH, n_used)
        if objective.is_sparse and n_wanted > _MOST_SPARSE:  # entries then cost little
            count = max(count, 3 * _MOST_SPARSE)
        count = min(count, n_wanted + max(n_wanted // 8, _LEAST_GROWTH // 4))
        if (
            objective.sums is not None
            or objective.size <= _LEAST_GROWTH + objective.n_scores
        ):
            count = objective.size
        self.entries = np.arange(objective.size)
        if count < objective.size:
            self.entries = np.sort(np.argpartition(urgency, count)[:count])
        self._build(objective, point.theta, None)
        return count >= n_wanted

    def step_from(self, point: Point, term: L1Term, accuracy: float) -> Array:
        """Return the step to the model's optimum."""
        entries, step = self.entries, np.zeros(point.theta.size)
        x, gradient = point.theta.ravel()[entries], point.gradient.ravel()[entries]
        size = np.linalg.norm(x * self.model.norms) + np.sqrt(2 * abs(point.value))
        self.noise = _ROUNDING * size
        own = term if len(entries) == len(step) else term.select(entries)
        step[entries] = self.model.minimise(own, x, gradient, self.noise, accuracy)
        return step.reshape(point.theta.shape)

    def after(self, point: Point, step: Array) -> Point:
        """Return the point that a short step leads to, as the model has it."""
        gradient, move = point.gradient.flatten(), step.ravel()[self.entries]
        bent = self.model.times(move)
        value = point.value + float(move @ (gradient[self.entries] + bent / 2))
        gradient[self.entries] += bent
        return Point(point.theta + step, max(value, 0), gradient.reshape(step.shape))

    def _build(self, objective: Objective, theta: Array, matrix: Array | None) -> None:
        entries, self._l2, self.is_stale = self.entries, objective.penalty.l2, False
        ridge = objective.ridge[entries % objective.width]
        most = _MOST_SPARSE if objective.is_sparse else _MOST_DENSE
        if len(entries) > most and objective.sums is None:
            hessian = sparse_hessian_of(objective, theta, entries)
            self.model, self._matrix = CoordinateDescent(hessian, ridge), None
            return
        matrix = hessian_of(objective, theta, entries) if matrix is None else matrix
        self._matrix = matrix.copy() if self._l2 else None
        matrix.flat[:: len(matrix) + 1] += ridge
        self.model = ActiveSet(matrix)
