"""Fit penalties in turn, each from the point and the Hessian of the last."""

from collections.abc import Iterator, Sequence

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Parameters, Point
from snapline.penalties import Penalty
from snapline.solvers.conditioning.check import SOUND
from snapline.solvers.proximal import evidence
from snapline.solvers.proximal.active_set import ActiveSet
from snapline.solvers.proximal.proximal_newton import proximal_newton
from snapline.solvers.proximal.working_set import WorkingSet
from snapline.solvers.solution import Convergence, Solution, Status

_LOOKAHEAD = 16


def in_turn(
    objective: Objective, penalties: Sequence[Penalty], theta: Array, gap: float | None
) -> Iterator[Solution]:
    """Yield the optimum for each penalty."""
    working, point = WorkingSet(), objective.evaluate(theta)
    if not np.isfinite(point.gradient).all():
        raise FloatingPointError
    while penalties:
        before, objective = objective, objective.under(penalties[0])
        if objective.penalty.l2 != before.penalty.l2:
            change = objective.shrinkage(point.theta) - before.shrinkage(point.theta)
            value = point.value + float(np.vdot(point.theta, change)) / 2
            point = Point(point.theta, value, point.gradient + change)
        solution, point = proximal_newton(objective, point, working, gap)
        fits: list[Solution] = []
        if objective.sums is not None:
            fits = _to_next_knot(objective, point, working, penalties[:_LOOKAHEAD])
            thetas = np.vstack([each.theta for each in fits or [solution]])
            eigenvalue = working.model.smallest_eigenvalue()
            if not evidence.sums_suffice(objective, thetas, point.value, eigenvalue):
                rows = objective.replace(sums=None)
                start = rows.evaluate(point.theta)
                solution, point = proximal_newton(rows, start, working)
                fits, point = [], objective.evaluate(point.theta)
        if not fits:
            found = evidence.with_evidence(objective, solution, point, working, gap)
            if not (found.converged or objective.family.is_quadratic):
                # An old Hessian leaves a gradient that a new one clears.
                working.is_stale = True
                point = objective.evaluate(point.theta)
                found, point = proximal_newton(objective, point, working, gap)
                found = evidence.with_evidence(objective, found, point, working, gap)
            fits = [found]
        yield from fits
        penalties = penalties[len(fits) :]


def _to_next_knot(
    objective: Objective,
    point: Point,
    working: WorkingSet,
    penalties: Sequence[Penalty],
) -> list[Solution]:
    """Return the lasso's optimum at this penalty and the next ones with the same signs.

    Between its knots the path is linear in the penalty (Efron and others, 2004). A fit
    is returned only if its KKT conditions hold, clear of rounding.
    """
    model, term, own = working.model, objective.l1_term, objective.penalty
    assert isinstance(model, ActiveSet)
    is_lasso = own.l1 and not any(penalty.l2 for penalty in penalties)
    if not (is_lasso and len(penalties) > 1 and model.smallest_eigenvalue() > SOUND):
        return []
    x, signs = point.theta[0], np.sign(point.theta[0])
    shares = np.array([[penalty.l1 / own.l1] for penalty in penalties])
    direction = model.solve(term.thresholds * signs)
    thetas = x + (1 - shares) * direction
    gradients = point.gradient + (1 - shares) * model.times(direction)

    terms = term._replace(thresholds=shares * term.thresholds)
    noise = working.noise * model.norms
    holds = terms.violation(thetas, gradients) <= 1e-9 * terms.thresholds + noise
    is_clear = noise < evidence.BLURRING * terms.thresholds
    holds &= (term.thresholds == 0) | (is_clear & (np.sign(thetas) == signs))
    holds &= term.free | (thetas >= 0) | (not term.positive)
    count = int(np.append(holds.all(1), False).argmin())
    thetas, slopes = thetas[:count], (gradients + terms.thresholds * signs)[:count]
    gaps = np.abs(np.vecdot(slopes, thetas)).tolist()
    coefs, intercepts = objective.to_user(thetas)
    return [
        Solution(
            Parameters(coefs[k, None], intercepts[k, None]),
            Convergence(Status.CONVERGED, 1, evidence.DUALITY_GAP, gaps[k]),
            theta=thetas[k, None],
        )
        for k in range(count)
    ]
