"""What shows that an L1 fit is the optimum, and what puts that in doubt."""

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.solvers.conditioning.check import SOUND, checked
from snapline.solvers.proximal.coordinate_descent import CoordinateDescent
from snapline.solvers.proximal.working_set import WorkingSet
from snapline.solvers.solution import ALLOWED, Convergence, Solution, Status

DUALITY_GAP = "duality gap"
# Rounding above this share of a threshold can decide whether an entry is zero.
BLURRING = 1e-3
_SUMS_ERROR = 1e-14
_CLEAR_PIVOT = 1e-2  # with none smaller, the eigenvalue is not worth estimating


def sums_suffice(
    objective: Objective, thetas: Array, value: float, eigenvalue: float
) -> bool:
    """Whether the rounding in least squares' sums leaves each row its digits."""
    units, residuals = objective.units, (2 * abs(value) / objective.total_weight) ** 0.5
    error = _SUMS_ERROR * (np.abs(thetas) @ units + residuals)
    errors = (thetas != 0) * error[:, None] / (units * eigenvalue + 1e-300)
    return objective.relative_size(errors, thetas) <= ALLOWED


def with_evidence(
    objective: Objective,
    solution: Solution,
    point: Point,
    working: WorkingSet,
    gap: float | None,
) -> Solution:
    """Check the conditioning, if the KKT conditions or the Hessian leave any doubt."""
    doubtful = working.entries[_is_doubtful(objective, point, working, gap)]
    model = working.model
    is_sound = model.least_pivot > _CLEAR_PIVOT or model.smallest_eigenvalue() >= SOUND
    if doubtful.size or not is_sound:
        suspects = point.theta != 0
        suspects.flat[doubtful] = True
        solution = checked(objective, solution, suspects, doubtful.size > 0, gap)
    if objective.family.is_quadratic and objective.penalty.l1 and solution.converged:
        steps, excess = solution.convergence.iterations, duality_gap(objective, point)
        convergence = Convergence(Status.CONVERGED, steps, DUALITY_GAP, excess)
        return solution._replace(convergence=convergence)
    return solution


def _is_doubtful(
    objective: Objective, point: Point, working: WorkingSet, gap: float | None
) -> Array:
    """Mark the working entries whose KKT condition fails, or is lost in rounding."""
    entries, norms = working.entries, working.model.norms
    term, noise = objective.l1_term.select(entries), working.noise * norms
    x, gradient = point.theta.ravel()[entries], point.gradient.ravel()[entries]
    allowed = (1e-2 if gap else 1e-6) * term.thresholds + 10 * noise
    violation, slack = term.violation(x, gradient), term.slack(gradient)
    is_doubtful = violation > allowed
    is_blurred = (noise > BLURRING * term.thresholds) & (term.thresholds > 0)
    is_doubtful |= is_blurred & (slack < noise)
    if objective.penalty.l2 and not gap:  # a ridge gives an unused copy its share
        left = 2 * (violation / norms).max() * norms
        is_doubtful |= (x == 0) & (slack < noise + left)
    if objective.family.is_relative:  # whose last zero in a column is settled exactly
        has_zeros = np.count_nonzero(point.theta, 0) < objective.n_scores - 1
        is_violated = slack < -10 * noise
        is_doubtful &= has_zeros[entries % objective.width] | (x != 0) | is_violated
    if isinstance(working.model, CoordinateDescent):  # only large columns can fool it
        is_doubtful &= noise > 1e-9 * term.thresholds
    return is_doubtful & ~term.free


def duality_gap(objective: Objective, point: Point) -> float:
    """Bound how far a least-squares objective is above its minimum.

    The dual point is the residuals, scaled until they are feasible. With no penalty
    there is none, and the result is the fall that the gradient promises.
    """
    term, x, gradient = objective.l1_term, point.theta.ravel(), point.gradient.ravel()
    if not objective.penalty.l1:
        curvature = objective.ridge
        if not objective.penalty.l2:
            curvature = objective.total_weight * objective.units**2
        curvature = np.tile(curvature, objective.n_scores)
        violation = term.violation(x, gradient)[curvature > 0]
        return float(violation**2 @ (1 / curvature[curvature > 0])) / 2
    held = term.thresholds > 0
    scale = 1 / (1 - term.slack(gradient)[held] / term.thresholds[held]).max(initial=1)
    gap = point.value * (1 - scale) ** 2 + term.value(x) + scale * (gradient @ x)
    return max(gap, 0.0)
