"""Newton's method for penalties with a kink at zero.

Each step minimises a quadratic model of the loss, plus the penalty itself, over a
working set of coefficients. The model only steers: the exact gradient of every
coefficient decides which are zero, and when the optimum is reached.
"""

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.objective import Objective, Parameters, Point, shifts
from snapline.objective.compensated import precise_gradient
from snapline.objective.coordinates import NEAR
from snapline.penalties import Kink
from snapline.solvers import separation
from snapline.solvers.active_set import Factored, Root
from snapline.solvers.solution import (
    TOLERANCE,
    Convergence,
    Solution,
    Status,
)
from snapline.solvers.working_set import Care, WorkingSet

_MAX_STEPS, _MAX_POLISHES, _MAX_HALVINGS, _PATIENCE = 500, 30, 100, 6
_EPSILON = 2.2e-16
# On so few numbers, an unpenalised fit can afford every digit.
_FEW_ENTRIES = 2000


def kink_of(objective: Objective) -> Kink:
    """Return the kink of the objective's penalty, as it acts on `theta.ravel()`."""
    coordinates, penalty = objective.coordinates, objective.penalty
    ones = np.ones((objective.loss.n_scores, coordinates.n_columns))
    strength = coordinates.padded(penalty.l1 * coordinates.scaled(ones), 0.0)
    free = coordinates.padded(ones, 0.0) == 0
    return Kink(strength.ravel(), free.ravel(), penalty.positive)


def proximal_newton(
    objective: Objective, point: Point, working: WorkingSet, gap: float | None = None
) -> tuple[Solution, Point]:
    """Minimise from `point`. Return the solution, and the last point evaluated.

    It stops at a relative objective `gap` or, if None, when all parameters settle.
    """
    if not np.isfinite(point.gradient).all() or not np.isfinite(point.value):
        raise FloatingPointError
    kink, is_quadratic = kink_of(objective), objective.loss.is_quadratic
    status, previous, accuracy, stuck = Status.STALLED, np.inf, 0.1, 0
    for steps in range(1, _MAX_STEPS + 1):
        working.update(objective, point, kink)
        chosen, model = working.chosen, working.model
        part = kink.select(chosen)
        x, gradient = point.theta.ravel()[chosen], point.gradient.ravel()[chosen]
        noise = _noise(objective, point, working, part)
        move = model.minimise(part, x, gradient, noise, accuracy)
        step = np.zeros_like(point.theta)
        step.flat[chosen] = move
        value = point.value + part.value(x)
        decrement = abs(part.change(x, gradient, move))
        rate = min(np.sqrt(decrement / previous), 1.0) if 0 < previous < np.inf else 1.0
        relative = decrement / value if value else 0.0
        progress.report(f"step {steps}, {np.count_nonzero(x):,} non-zero")

        trusted = model.weakest > 300 * model.error or isinstance(model, Root)
        if not trusted and (model.error > 1e-10 or relative < 1e-9):
            if working.take_more_care(objective):
                previous = np.inf
                continue
            trusted = model.weakest > 0

        error = np.inf
        if relative <= 1e-6 or is_quadratic:
            error = objective.relative_size(step, point.theta + step)
            if not isinstance(model, Factored):
                error *= 3 if model.left < 0.1 else 1000
            elif np.array_equal(np.sign(x), np.sign(x + move)) and trusted:
                least = model.error / max(model.weakest, model.error)
                if _holds(objective, point, kink, chosen, decrement):
                    error *= min(10 * max(rate, least), 1.0)
        if error <= TOLERANCE and trusted and model.weakest:
            status = Status.CONVERGED
            break
        if gap and relative <= gap / 10 and trusted and _is_close(point, kink, gap):
            status = Status.CONVERGED
            break

        # Rounding, or a model that steers badly, has the last word.
        stuck += relative < 1e-9 and rate > 0.5
        lower = None
        if stuck < (_PATIENCE if isinstance(model, Root) or not is_quadratic else 3):
            lower = _backtrack(objective, kink, point, step, decrement)
        if lower is None:
            if not working.take_more_care(objective):
                if error <= 10 * TOLERANCE and trusted:
                    status = Status.CONVERGED
                break
            previous, stuck = np.inf, 0
            continue
        if not isinstance(model, Factored) and model.left > 0.3:
            working.take_more_care(objective)
        if not is_quadratic:
            moved = np.abs((lower.theta - point.theta) * objective.units).sum(1).max()
            working.is_stale |= moved > 1e-3 and not (rate < 0.03 and relative < 1e-5)
            working.is_stale |= rate > 0.1
            if objective.loss.is_relative:
                was, now = (
                    shifts.tied_columns(objective, p.theta) for p in (point, lower)
                )
                working.is_stale |= not np.array_equal(was, now)
        point, previous = lower, decrement
        accuracy = float(np.clip(relative**0.25, 1e-2, 0.1))

    theta = point.theta + step if status is Status.CONVERGED else point.theta
    theta = shifts.shifted(objective, theta, is_final=True)
    parameters = objective.to_user(theta)
    if is_quadratic and _needs_polish(objective, point, working, part, status):
        parameters, step, error = _polish(objective, point, working, kink, parameters)
        status = Status.CONVERGED if error <= 10 * TOLERANCE else Status.STALLED
    if objective.loss.is_relative:
        parameters.intercept[:] -= parameters.intercept.mean()
    moving = []
    if status is Status.STALLED:
        moving = separation.leading_columns(objective, objective.to_user(step), 0.1)
    convergence = Convergence(status, steps, "Newton decrement", relative)
    return Solution(parameters, convergence, (), tuple(moving), theta), point


def _is_close(point: Point, kink: Kink, gap: float) -> bool:
    """Whether every entry meets its optimality condition as nearly as `gap` implies."""
    x, gradient = point.theta.ravel(), point.gradient.ravel()
    slopes = np.abs(gradient + kink.strength * np.sign(x))
    misses = np.where(x, slopes, kink.excess(gradient))
    return bool((kink.free | (misses <= 3 * np.sqrt(gap) * kink.strength)).all())


def _noise(
    objective: Objective, point: Point, working: WorkingSet, part: Kink
) -> Array:
    """Estimate the rounding error in the working set's gradient."""
    norms = working.model.norms
    fit = np.linalg.norm(point.theta.ravel()[working.chosen] * norms)
    reach = 1 + min(objective.coordinates.offset, NEAR)
    return (
        4
        * _EPSILON
        * (reach * (fit + np.sqrt(2 * point.value)) * norms + part.strength)
    )


def _holds(
    objective: Objective, point: Point, kink: Kink, chosen: Array, decrement: float
) -> bool:
    """Whether a step is too short to disturb the zeros outside the working set."""
    if len(chosen) == objective.size:
        return True
    reach = 2 * np.sqrt(decrement * objective.source.total_weight) * objective.units
    excess = kink.excess(point.gradient.ravel())
    excess[chosen] = -np.inf
    return bool((excess.reshape(point.theta.shape) <= -reach).all())


def _backtrack(
    objective: Objective, kink: Kink, point: Point, step: Array, decrement: float
) -> Point | None:
    """Return the first point along `step` that is low enough (Armijo's rule)."""
    if objective.loss.is_quadratic:
        return objective.evaluate(point.theta + step)
    value = point.value + kink.value(point.theta.ravel())
    for _ in range(_MAX_HALVINGS):
        trial = objective.evaluate(shifts.shifted(objective, point.theta + step))
        fall = value - trial.value - kink.value(trial.theta.ravel())
        if fall >= 1e-4 * decrement - 1e-12 * value:
            return trial
        step, decrement = step / 2, decrement / 2
    return None


def _needs_polish(
    objective: Objective, point: Point, working: WorkingSet, part: Kink, status: Status
) -> bool:
    """Whether rounding in plain gradients could have changed the answer."""
    model, chosen = working.model, working.chosen
    if not isinstance(model, Factored):
        return False
    few = (
        objective.source.n_stored <= _FEW_ENTRIES and not objective.penalty.is_bounding
    )
    if few or status is not Status.CONVERGED or isinstance(model, Root):
        return True
    x, noise = point.theta.ravel()[chosen], _noise(objective, point, working, part)
    # A coefficient at zero, about whose pull there is doubt.
    tied = np.abs(part.excess(point.gradient.ravel()[chosen])) < noise
    if (tied & (x == 0) & (noise > 1e-9 * part.strength) & ~part.free).any():
        return True
    fit = np.linalg.norm(x * model.norms)
    residual = np.sqrt(2 * point.value / objective.source.n_rows)
    size = _EPSILON * (fit / np.sqrt(model.weakest) + residual / model.weakest)
    error = np.zeros_like(point.theta)
    error.flat[chosen] = size / model.norms * ((x != 0) | part.free)
    return objective.relative_size(error, point.theta) > TOLERANCE


def _polish(
    objective: Objective,
    point: Point,
    working: WorkingSet,
    kink: Kink,
    parameters: Parameters,
) -> tuple[Parameters, Array, float]:
    """Finish least squares with compensated gradients. Also return the last step."""
    if working.care is not Care.ROOT:
        working.care, working.is_stale = Care.ROOT, True
    coordinates, error = objective.coordinates, np.inf
    for _ in range(_MAX_POLISHES):
        progress.report("refining with compensated sums")
        theta = coordinates.from_user(parameters)
        gradient = point.gradient
        if objective.source.is_sparse:  # compensated sums would make all columns dense
            gradient = objective.evaluate(theta).gradient
            working.update(objective, Point(theta, point.value, gradient), kink)
            columns = working.chosen[working.chosen < coordinates.n_columns]
            fewer = Parameters(parameters.coef[:, columns], parameters.intercept)
            gradient[:, working.chosen] = precise_gradient(
                objective.select(columns), fewer
            )
        else:
            gradient = precise_gradient(objective, parameters)
            working.update(objective, Point(theta, point.value, gradient), kink)
        chosen, model = working.chosen, working.model
        part, x = kink.select(chosen), theta[0, chosen]
        pull = gradient[0, chosen]
        slopes = ((pull + part.strength * np.sign(x)) / model.norms)[
            part.free | (x != 0)
        ]
        size = np.sqrt(2 * point.value) + 10 * (
            1 + coordinates.offset
        ) * np.linalg.norm(slopes)
        noise = 4 * _EPSILON * (size * model.norms + part.strength)
        step = np.zeros_like(theta)
        step[0, chosen] = model.minimise(part, x, pull, noise, 1e-3)
        change = objective.to_user(step)
        coef = np.where(
            (theta + step)[:, : coordinates.n_columns],
            parameters.coef + change.coef,
            0.0,
        )
        same = np.array_equal(coef == 0, parameters.coef == 0)
        parameters = Parameters(coef, parameters.intercept + change.intercept)
        previous, error = error, coordinates.relative_size(change, parameters)
        if error < 1e3 * _EPSILON or (same and previous / 2 <= error <= TOLERANCE):
            break
    return parameters, step, error
