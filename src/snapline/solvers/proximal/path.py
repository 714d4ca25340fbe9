"""Fit a falling series of L1 penalties, each from the last. One fit is a short path.

Among many columns, a batch of penalties is fitted on the few that are likely to be
used, and one pass then checks all those fits against every other column.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Parameters, Point
from snapline.objective.subsets import most_copied, on_columns, whole_gradients
from snapline.objective.sums import summed
from snapline.penalties import Penalty
from snapline.solvers.conditioning.check import SOUND, checked
from snapline.solvers.proximal.coordinate_descent import CoordinateDescent
from snapline.solvers.proximal.proximal_newton import proximal_newton
from snapline.solvers.proximal.working_set import WorkingSet
from snapline.solvers.solution import ALLOWED, Convergence, Solution, Status, widened

_BATCH, _SPARE_COLUMNS = 20, 250
# Least squares sums up to so many columns at once: for one fit, and for a path.
_SUMMED, _SUMMED_FOR_PATH = 200, 2000
_SUMS_ERROR = 1e-14
# A weak penalty alone lets in far more columns than can stay, which is slow to undo.
_STAGE_RATIO = 3.0


def l1_path(
    objective: Objective,
    penalties: Sequence[Penalty],
    start: Parameters | None = None,
    gap: float | None = None,
) -> list[Solution]:
    """Return the optimum for each penalty, for one target. Strongest first is fastest."""
    objective = objective.under(penalties[0])
    if level := objective.far_level():
        path = l1_path(objective.less(level), penalties)
        return [
            s._replace(
                parameters=Parameters(s.parameters.coef, s.parameters.intercept + level)
            )
            for s in path
        ]
    theta = _start(objective, start)
    most = _SUMMED_FOR_PATH if len(penalties) > _BATCH else _SUMMED
    is_tall = objective.n_columns <= max(objective.n_rows, _SUMMED)
    if objective.family.is_quadratic and is_tall and objective.n_columns <= most:
        objective = summed(objective)
    is_screened = (
        objective.is_held and not objective.is_sparse and objective.sums is None
    )
    if (
        is_screened
        and objective.n_columns > 2 * _SPARE_COLUMNS
        and (len(penalties) > 1 or not is_tall)
    ):
        return list(_screened(objective, penalties, theta, gap, start is None))
    return list(_in_turn(objective, penalties, theta, gap))


def _start(objective: Objective, start: Parameters | None) -> Array:
    """Return theta for the start, unless a constant is better."""
    if start is None:
        return objective.start()
    coef = start.coef.clip(0) if objective.penalty.positive else start.coef
    term, thetas = (
        objective.l1_term,
        (objective.start(start._replace(coef=coef)), objective.start()),
    )
    warm, cold = (objective.evaluate(t).value + term.value(t.ravel()) for t in thetas)
    return thetas[0 if warm < cold else 1]


def _in_turn(
    objective: Objective, penalties: Sequence[Penalty], theta: Array, gap: float | None
) -> Iterator[Solution]:
    """Each fit starts with the gradient and the Hessian that the last one ended with."""
    working, point = WorkingSet(), objective.evaluate(theta)
    if not np.isfinite(point.gradient).all():
        raise FloatingPointError
    for penalty in penalties:
        before, objective = objective, objective.under(penalty)
        if penalty.l2 != before.penalty.l2:
            change = objective.shrinkage(point.theta) - before.shrinkage(point.theta)
            value = point.value + float(np.vdot(point.theta, change)) / 2
            point = Point(point.theta, value, point.gradient + change)
        solution, point = proximal_newton(objective, point, working, gap)
        eigenvalue = working.model.smallest_eigenvalue()
        if objective.sums is not None and not _has_digits(objective, point, eigenvalue):
            rows = objective.replace(sums=None)
            solution, point = proximal_newton(rows, rows.evaluate(point.theta), working)
            point = objective.evaluate(point.theta)
        yield _with_evidence(objective, solution, point, working, eigenvalue, gap)


def _has_digits(objective: Objective, point: Point, eigenvalue: float) -> bool:
    """Whether the rounding in least squares' sums leaves every parameter its digits."""
    residuals = np.sqrt(2 * abs(point.value) / objective.total_weight)
    error = _SUMS_ERROR * (np.abs(point.theta) @ objective.units + residuals)
    errors = (point.theta != 0) * error / (objective.units * eigenvalue + 1e-300)
    return objective.relative_size(errors, point.theta) <= ALLOWED


def _with_evidence(
    objective: Objective,
    solution: Solution,
    point: Point,
    working: WorkingSet,
    eigenvalue: float,
    gap: float | None,
) -> Solution:
    """Check the conditioning, if the KKT conditions or the Hessian leave any doubt."""
    entries, noise = working.entries, working.noise * working.model.norms
    term = objective.l1_term.select(entries)
    x, gradient = point.theta.ravel()[entries], point.gradient.ravel()[entries]
    is_open = (
        term.violation(x, gradient)
        > (1e-2 if gap else 1e-6) * term.thresholds + 10 * noise
    )
    # An entry whose gradient cannot be told from its threshold may belong in the fit.
    is_blurred = (noise > 1e-3 * term.thresholds) & (term.thresholds > 0)
    if not gap:
        is_open |= (term.slack(gradient) < noise) & (
            is_blurred | ((x == 0) & (objective.penalty.l2 > 0))
        )
    if objective.family.is_relative:  # whose last zero in a column is settled exactly
        is_open &= (
            (np.count_nonzero(point.theta, 0) < objective.n_scores - 1)[
                entries % objective.width
            ]
            | (x != 0)
            | (term.slack(gradient) < -10 * noise)
        )
    if isinstance(
        working.model, CoordinateDescent
    ):  # which only large columns can fool
        is_open &= noise > 1e-9 * term.thresholds
    was_blind = bool((is_open & ~term.free).any())
    if was_blind or eigenvalue < SOUND:
        suspects = point.theta != 0
        suspects.flat[entries[is_open]] = True
        solution = checked(objective, solution, suspects, was_blind, gap)
    if not (
        objective.family.is_quadratic and objective.penalty.l1 and solution.converged
    ):
        return solution
    steps, excess = solution.convergence.iterations, duality_gap(objective, point)
    convergence = Convergence(Status.CONVERGED, steps, "duality gap", excess)
    return solution._replace(convergence=convergence)


def duality_gap(objective: Objective, point: Point) -> float:
    """Bound how far a least-squares objective is above its minimum.

    The dual point is the residuals, scaled until they are feasible.
    """
    term, x, gradient = objective.l1_term, point.theta.ravel(), point.gradient.ravel()
    if not objective.penalty.l1:
        ridge = np.tile(objective.ridge, objective.n_scores)
        violation = term.violation(x, gradient)
        if objective.penalty.l2:
            return float(np.sum(violation[ridge > 0] ** 2 / ridge[ridge > 0])) / 2
        return float(violation @ np.abs(x))
    held = term.thresholds > 0
    scale = 1 / max(
        1.0, (1 - term.slack(gradient)[held] / term.thresholds[held]).max(initial=0)
    )
    return max(
        point.value * (1 - scale) ** 2 + term.value(x) + scale * (gradient @ x), 0.0
    )


def _screened(
    objective: Objective,
    penalties: Sequence[Penalty],
    theta: Array,
    gap: float | None,
    is_cold: bool,
) -> Iterator[Solution]:
    count, intercept = (
        objective.n_columns,
        np.arange(objective.n_columns, objective.width),
    )
    is_used = (theta[:, :count] != 0).any(0)
    at = np.append(columns := np.union1d(np.flatnonzero(is_used), 0), intercept)
    gradient = whole_gradients(
        objective, objective.select(columns), at, theta[None, :, at]
    )
    if not np.isfinite(gradient).all():
        raise FloatingPointError
    urgency = _urgency(objective, gradient, penalties[:1])[0]
    stages = _stages(penalties[0], urgency) if is_cold else []
    ahead, n_stages, batch = [*stages, *penalties], len(stages), _BATCH
    while ahead:
        n_before, is_used = int(is_used.sum()), (theta[:, :count] != 0).any(0)
        n_used = int(is_used.sum())
        size = n_used + _SPARE_COLUMNS + max(2 * (n_used - n_before), n_used // 2)
        if size > min(2 * count // 3, most_copied(objective)):  # too few are left out
            yield from list(_in_turn(objective, ahead, theta, gap))[n_stages:]
            return
        columns = np.sort(
            np.argpartition(np.where(is_used, -np.inf, -urgency), size)[:size]
        )
        at = np.append(columns, intercept)
        part = on_columns(objective.under(ahead[0]), columns)
        rows = summed(part) if part.family.is_quadratic else part
        found = list(_in_turn(rows, ahead[:batch], theta[:, at], gap))

        thetas = np.array([each.theta for each in found])
        gradients = whole_gradients(objective, part, at, thetas)
        urgencies = _urgency(objective, gradients, ahead[:batch])
        urgencies[:, columns] = urgencies[:, columns].clip(max=1)
        holds = urgencies.max(1) <= 1 + 1e-9
        good = len(found) if holds.all() else int(holds.argmin())
        for solution in found[min(n_stages, good) : good]:
            yield widened(solution, columns, count)
        ahead, n_stages = ahead[good:], max(n_stages - good, 0)
        batch, last = min(2 * good + 2, _BATCH), min(good, len(found) - 1)
        theta = np.zeros_like(theta)
        theta[:, at] = thetas[last]
        # Later fits show what is to come, but the first one's violators go first.
        urgency = urgencies[last:].max(0)
        urgency += urgency.max() * (urgencies[last] > 1)


def _urgency(
    objective: Objective, gradients: Array, penalties: Sequence[Penalty]
) -> Array:
    """Return, for each penalty and column, the largest gradient over its threshold."""
    gradients, first = gradients[..., : objective.n_columns], penalties[0]
    sizes = (-gradients if first.positive else np.abs(gradients)).max(1)
    weights = objective.coordinates.scaled(
        objective.penalty.weights(objective.n_columns)
    )
    sizes /= weights + 1e-300
    # With no L1 term, any gradient beyond rounding is a violation.
    floor = 1e-14 * np.abs(sizes).max(1, keepdims=True).clip(max=1e100) * (not first.l1)
    sizes /= np.array([[penalty.l1] for penalty in penalties]) + floor + 1e-300
    return sizes


def _stages(penalty: Penalty, urgency: Array) -> list[Penalty]:
    """Return stronger penalties to fit first."""
    if not penalty.l1:
        return []
    # In mixed units the most urgent columns say little, so look further down the list.
    ratio = np.sort(urgency)[-min(len(urgency), 10)].clip(1, 1e12)
    count = int(np.log(ratio) // np.log(_STAGE_RATIO))
    return [penalty.times(_STAGE_RATIO**k) for k in range(count, 0, -1)]
