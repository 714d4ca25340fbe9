"""The objective as a function of its family's ancillary parameters."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from snapline.arrays import Array
from snapline.data import Rows
from snapline.families import Family
from snapline.objective.coordinates import Parameters
from snapline.objective.objective import Objective


def guessed(objective: Objective, parameters: Parameters) -> Family:
    """Return the family at a first estimate of them, from these parameters."""
    theta = objective.start(parameters)

    def mean(of_rows: Callable[[Array, Array], Array]) -> Array:
        def visit(scores: Array, rows: Rows) -> Array:
            scores, y, weights = on_host(scores, rows)
            return of_rows(scores, y) @ weights

        return objective.reduce_scores(theta, visit) / objective.total_weight

    return objective.family.guessed(mean)


class Expansion(NamedTuple):
    """The whole objective, and its derivatives in the ancillary parameters.

    They pull most on the scores' level and scale. So the Hessian lets those two
    follow, and `following` is the change in theta for a unit change in each.
    """

    value: float
    gradient: Array
    hessian: Array
    following: Array


def expand_in_ancillary(objective: Objective, theta: Array) -> Expansion:
    family, level = objective.family, np.zeros_like(theta)
    level[:, -1] = has_level = objective.ends_in_intercept
    middle = float(np.vdot(level, theta))

    def visit(scores: Array, rows: Rows) -> tuple[Array, ...]:
        bare = scores - rows.with_offset(0 * scores)
        moves = np.vstack([np.full(bare.shape, has_level), np.asarray(bare) - middle])
        scores, y, weights = on_host(scores, rows)
        found = family.in_ancillary(scores, y, weights)
        curvature = family.curvature(scores, y, family.evaluate(scores, y)[1])
        return (
            found.losses @ weights,
            found.slopes @ weights,
            found.hessian,
            moves * weights @ found.mixed.T,
            moves * weights * curvature @ moves.T,
        )

    value, gradient, hessian, mixed, own = objective.reduce_scores(theta, visit)
    own[1, 1] += (squares := np.vdot(theta, objective.shrinkage(theta)))
    value += squares / 2
    if not objective.penalty.is_smooth:
        value += objective.l1_term.thresholds @ np.abs(theta.ravel())
    shifts = -np.linalg.pinv(own, 1e-12, hermitian=True) @ mixed
    following = shifts.T @ np.vstack([level, theta - middle * level])
    return Expansion(float(value), gradient, hessian + mixed.T @ shifts, following)


def on_host(scores: Array, rows: Rows) -> tuple[Array, Array, Array]:
    """Return the scores, targets and weights as NumPy arrays."""
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    return np.asarray(scores, float), np.asarray(rows.y), np.asarray(weights, float)
