"""The objective as a function of its family's ancillary parameters."""

from collections.abc import Callable

import numpy as np

from snapline.arrays import Array
from snapline.data import Rows
from snapline.families import Ancillary, Family
from snapline.objective.coordinates import Parameters
from snapline.objective.objective import Objective


def guessed(objective: Objective, parameters: Parameters) -> Family:
    """Return the family with a first estimate of them, from these parameters' scores."""
    theta = objective.start(parameters)

    def mean(of_rows: Callable[[Array, Array], Array]) -> Array:
        def visit(scores: Array, rows: Rows) -> Array:
            scores, y, weights = on_host(scores, rows)
            return of_rows(scores, y) @ weights

        return objective.reduce_scores(theta, visit) / objective.total_weight

    return objective.family.guessed(mean)


def expand_in_ancillary(
    objective: Objective, parameters: Parameters
) -> tuple[float, Array, Array]:
    """Return the whole objective, with its gradient and Hessian in them."""
    family, theta = objective.family, objective.start(parameters)

    def visit(scores: Array, rows: Rows) -> tuple[float, Array, Array]:
        scores, y, weights = on_host(scores, rows)
        found: Ancillary = family.in_ancillary(scores, y, weights)
        return found.losses @ weights, found.slopes @ weights, found.hessian

    value, gradient, hessian = objective.reduce_scores(theta, visit)
    penalty = np.vdot(theta, objective.shrinkage(theta)) / 2
    if not objective.penalty.is_smooth:
        penalty += objective.l1_term.thresholds @ np.abs(theta.ravel())
    return float(value + penalty), gradient, hessian


def on_host(scores: Array, rows: Rows) -> tuple[Array, Array, Array]:
    """Return the scores, targets and weights as NumPy arrays."""
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    return np.asarray(scores, float), np.asarray(rows.y), np.asarray(weights, float)
