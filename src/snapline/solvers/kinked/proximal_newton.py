"""Newton's method for penalties with a kink at zero.

Each step minimises a quadratic model of the loss, plus the penalty itself, over a
working set of coefficients. The model only steers: the exact gradient of every
coefficient decides which are zero, and when the optimum is reached.
"""

from typing import NamedTuple

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.objective import Objective, Point, shifts
from snapline.penalties import Kink
from snapline.solvers.kinked.active_set import Factored
from snapline.solvers.kinked.polish import gradient_noise, needs_polish, polish
from snapline.solvers.kinked.working_set import WorkingSet
from snapline.solvers.line_search import armijo
from snapline.solvers.smooth.stopping import unsettled_columns
from snapline.solvers.solution import TOLERANCE, Convergence, Solution, Status

_MAX_STEPS, _PATIENCE = 500, 5
# Relative decrements: worth a look at each parameter, and too small to show in a value.
_CLOSE, _FAINT = 1e-6, 1e-9


def kink_of(objective: Objective) -> Kink:
    """Return the kink of the objective's penalty, as it acts on `theta.ravel()`."""
    coordinates, penalty = objective.coordinates, objective.penalty
    strength = np.zeros((objective.loss.n_scores, coordinates.width))
    free = np.zeros(strength.shape, bool)
    factor = 1.0 if coordinates.factor is None else coordinates.factor
    strength[:, : coordinates.n_columns] = penalty.l1 * factor
    free[:, coordinates.n_columns :] = True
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
    if objective.source.is_sparse and not working.chosen.size:
        working.caution = 0.3  # a rare column of a rare class invites a wild step
    previous, accuracy, stuck, converged = np.inf, 0.1, 0, False
    for steps in range(1, _MAX_STEPS + 1):
        progress.report(f"step {steps}, {np.count_nonzero(point.theta):,} non-zero")
        working.update(objective, point, kink)
        step = _propose(objective, point, working, kink, accuracy, previous)
        trusted = working.is_sound
        is_lost = working.is_rough or not working.model.weakest
        if not trusted and (is_lost or step.relative < _FAINT):
            if working.take_more_care(objective):
                previous = np.inf
                continue
            trusted = working.model.weakest > 0

        error = _error_left(objective, point, working, kink, step)
        near = gap and _is_within(gap, point, working, kink, step)
        if trusted and (error <= TOLERANCE or near):
            converged = True
            break

        # Where steps stop shrinking, rounding or the model has the last word.
        stuck += step.relative < _FAINT and step.rate > 0.5
        lower = _backtrack(objective, kink, point, step) if stuck < _PATIENCE else None
        if lower is None:
            if not working.take_more_care(objective):
                converged = trusted and error <= 10 * TOLERANCE
                break
            previous, stuck = np.inf, 0
            continue
        if working.model.left > 0.3:
            working.take_more_care(objective)
        if not is_quadratic:
            _review(objective, working, kink, point, step, lower)
        point, previous = lower, step.decrement
        accuracy = min(max(step.relative**0.25, 0.03 if gap else 1e-4), 0.1)

    move = step.move
    theta = point.theta + move if converged else point.theta
    theta = shifts.shifted(objective, theta, is_final=True)
    parameters = objective.to_user(theta)
    if (
        is_quadratic
        and not gap
        and needs_polish(objective, point, working, kink, converged)
    ):
        parameters, move, converged = polish(objective, working, kink, parameters)
    if objective.loss.is_relative:
        parameters.intercept[:] -= parameters.intercept.mean()
    moving = () if converged else unsettled_columns(objective, move)
    status = Status.CONVERGED if converged else Status.STALLED
    convergence = Convergence(status, steps, "Newton decrement", step.relative)
    return Solution(parameters, convergence, (), moving, theta), point


class _Step(NamedTuple):
    """A `move` in theta, and the fall in the objective that its slopes promise.

    `relative` is that fall over the objective, and `rate` the step's length over the
    previous one's.
    """

    move: Array
    decrement: float
    relative: float
    rate: float


def _propose(
    objective: Objective,
    point: Point,
    working: WorkingSet,
    kink: Kink,
    accuracy: float,
    previous: float,
) -> _Step:
    chosen = working.chosen
    part = kink.select(chosen)
    x, gradient = point.theta.ravel()[chosen], point.gradient.ravel()[chosen]
    noise = gradient_noise(objective, point, working, part)
    along = working.model.minimise(part, x, gradient, noise, accuracy)
    move = np.zeros(point.theta.shape)
    move.flat[chosen] = along
    decrement = abs(part.change(x, gradient, along))
    if working.copies:
        move = working.copies.evened(point.theta, move)
        decrement = abs(
            kink.change(point.theta.ravel(), point.gradient.ravel(), move.ravel())
        )
    value = point.value + part.value(x)
    rate = min((decrement / previous) ** 0.5, 1.0) if 0 < previous < np.inf else 1.0
    return _Step(move, decrement, decrement / value if value else 0.0, rate)


def _error_left(
    objective: Objective, point: Point, working: WorkingSet, kink: Kink, step: _Step
) -> float:
    """Estimate the largest relative error in a parameter after this step."""
    # The value of an exact fit falls to nothing, and so gives no scale.
    if step.relative > _CLOSE and (
        objective.penalty.l1 or not objective.loss.is_quadratic
    ):
        return np.inf
    model, after = working.model, point.theta + step.move
    size = objective.relative_size(step.move, after)
    if not isinstance(model, Factored):
        return size * (3 if model.left < 0.1 else 1000)
    if (
        size > TOLERANCE
        and (np.sign(after) == np.sign(point.theta)).all()
        and _holds(objective, point, kink, working.chosen, step.decrement)
    ):
        least = model.error / max(model.weakest, model.error)
        return size * min(10 * max(step.rate, least), 1.0)
    return size


def _review(
    objective: Objective,
    working: WorkingSet,
    kink: Kink,
    point: Point,
    step: _Step,
    lower: Point,
) -> None:
    """Judge by a step how far to trust the next model, and whether to keep this one."""
    fall = _total(point, kink) - _total(lower, kink)
    poor = step.relative > _FAINT and fall < 0.25 * step.decrement
    working.caution = max(4 * working.caution, 0.1) if poor else working.caution / 2
    moved = np.abs((lower.theta - point.theta) * objective.units).sum(1).max()
    closing_fast = step.rate < 0.03 and step.relative < 10 * _CLOSE
    working.is_stale |= step.rate > 0.1 or (moved > 1e-3 and not closing_fast)
    if objective.loss.is_relative:
        was, now = (shifts.tied_columns(objective, p.theta) for p in (point, lower))
        working.is_stale |= not np.array_equal(was, now)


def _total(point: Point, kink: Kink) -> float:
    return point.value + kink.value(point.theta.ravel())


def _is_within(
    gap: float, point: Point, working: WorkingSet, kink: Kink, step: _Step
) -> bool:
    """Whether both the step and every entry's optimality condition bear out a gap."""
    if step.relative > gap / 10 or working.model.left >= 0.3:
        return False
    misses = kink.misses(point.theta.ravel(), point.gradient.ravel())
    # A twin's slope is mostly rounding, and the step has measured the rest of it.
    exempt = kink.free | np.tile(working.twins, len(point.theta))
    return bool((exempt | (misses <= 3 * np.sqrt(gap) * kink.strength)).all())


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
    objective: Objective, kink: Kink, point: Point, step: _Step
) -> Point | None:
    """Return the first point along the step that is low enough."""
    if objective.loss.is_quadratic:
        return objective.evaluate(point.theta + step.move)
    value = _total(point, kink)
    # Large terms that cancel leave their rounding in the scores.
    terms = (np.abs(point.theta) @ objective.units).max()
    blur = 1e-12 * value + 1e-15 * terms * value / objective.source.n_rows**0.5

    def attempt(length: float) -> tuple[Point, float]:
        theta = shifts.shifted(objective, point.theta + length * step.move)
        trial = objective.evaluate(theta)
        return trial, value - _total(trial, kink) + blur

    return armijo(attempt, step.decrement, enough=0.1, least=0.5)
