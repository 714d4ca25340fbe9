"""Finish a least-squares fit with a kink where plain gradients lack the digits."""

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.data import Source
from snapline.objective import Objective, Parameters, Point
from snapline.objective.compensated import precise_gradient
from snapline.objective.coordinates import NEAR
from snapline.penalties import Kink, Penalty
from snapline.solvers.kinked.active_set import Factored, Root
from snapline.solvers.kinked.working_set import Care, WorkingSet
from snapline.solvers.solution import TOLERANCE

_MAX_STEPS = 30
_EPSILON = 2.2e-16
_FEW_ENTRIES = 2000


def can_afford_every_digit(source: Source, penalty: Penalty) -> bool:
    """Whether the fit is unpenalised, and on very few numbers."""
    return source.n_stored <= _FEW_ENTRIES and not penalty.is_bounding


def gradient_noise(
    objective: Objective, point: Point, working: WorkingSet, part: Kink
) -> Array:
    """Estimate the rounding error in the working set's plain gradient."""
    norms = working.model.norms
    effects = point.theta.ravel()[working.chosen] * norms
    # Twins cancel, and what rounding leaves of them differs from row to row.
    twins = working.twins[working.chosen % objective.width]
    effects[twins] /= objective.source.n_rows**0.5
    size = (effects @ effects) ** 0.5 + (2 * point.value) ** 0.5
    size *= 1 + min(objective.coordinates.offset, NEAR)
    return 4 * _EPSILON * (size * norms + part.strength)


def needs_polish(
    objective: Objective, point: Point, working: WorkingSet, kink: Kink, converged: bool
) -> bool:
    """Whether rounding in plain gradients could have changed the answer."""
    model, chosen, source = working.model, working.chosen, objective.source
    if not isinstance(model, Factored):
        return False
    faint_ridge = model.has_repeats and objective.penalty.l2
    lacked_digits = isinstance(model, Root) and not working.twins.any()
    if (
        can_afford_every_digit(source, objective.penalty)
        or faint_ridge
        or not converged
        or lacked_digits
    ):
        return True
    part, x = kink.select(chosen), point.theta[0, chosen]
    moving, noise = (
        part.free | (x != 0),
        gradient_noise(objective, point, working, part),
    )
    in_doubt = ~moving & (part.excess(point.gradient[0, chosen]) > -noise)
    # Which of two equal columns gets the weight matters only under a ridge penalty.
    slack = 0.0 if objective.penalty.l2 else 1e-9 * part.strength
    if (in_doubt & (noise > slack) & (objective.units[chosen] > 0)).any():
        return True
    # Between columns that repeat, only the penalty decides, and noise may drown it.
    is_drowned = (x != 0) & (noise > 1e-6 * part.strength) & (part.strength > 0)
    if model.has_repeats and is_drowned.any():
        return True
    fit = np.linalg.norm(x * model.norms)
    residual = (2 * point.value / source.n_rows) ** 0.5
    size = _EPSILON * (fit / model.weakest**0.5 + residual / model.weakest)
    error = np.zeros(point.theta.shape)
    error[0, chosen] = size / model.norms * moving
    return objective.relative_size(error, point.theta) > TOLERANCE


def polish(
    objective: Objective, working: WorkingSet, kink: Kink, parameters: Parameters
) -> tuple[Parameters, Array, bool]:
    """Step on compensated gradients. Also return the last step, and if it settled."""
    coordinates, error = objective.coordinates, np.inf
    working.is_stale |= working.care is not Care.ROOT
    working.care = Care.ROOT
    for steps in range(1, _MAX_STEPS + 1):
        progress.report(f"refining with compensated sums, step {steps}")
        point = objective.evaluate(coordinates.from_user(parameters))
        working.update(objective, point, kink)
        chosen, model = working.chosen, working.model
        columns = chosen[chosen < coordinates.n_columns]
        fewer = parameters._replace(coef=parameters.coef[:, columns])
        gradient = precise_gradient(objective.select(columns), fewer)[0]

        part, x = kink.select(chosen), point.theta[0, chosen]
        slopes = np.linalg.norm(part.misses(x, gradient) / model.norms)
        size = 10 * (1 + coordinates.offset) * slopes
        noise = 4 * _EPSILON * (size * model.norms + part.strength)
        move = np.zeros(point.theta.shape)
        move[0, chosen] = model.minimise(part, x, gradient, noise, 1e-3)
        move = working.copies.evened(point.theta, move)

        change, was_used = objective.to_user(move), parameters.coef != 0
        used = (point.theta + move)[:, : coordinates.n_columns] != 0
        coef = np.where(used, parameters.coef + change.coef, 0.0)
        parameters = Parameters(coef, parameters.intercept + change.intercept)
        previous, error = error, coordinates.relative_size(change, parameters)
        # A coefficient on the very point of joining has no digits to get right.
        size = np.linalg.norm(move[0, chosen] * model.norms)
        if error > previous / 2 and size < 10 * _EPSILON * (2 * point.value) ** 0.5:
            error = 0.0
        at_rest = (used == was_used).all() and previous / 2 <= error <= TOLERANCE
        if at_rest or error < 1e3 * _EPSILON:
            break
    return parameters, move, error <= 10 * TOLERANCE and model.weakest > 0
