"""Prove that no optimum exists, by finding a ray along which no loss rises.

Such a ray separates classes, or sets apart rows whose counts are all zero.
"""

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.objective.margins import margin_range, most_violated, summed_margins

# A row that is on the wrong side by less than this share of the largest margin is on
# the boundary, up to rounding: for Newton's steps, and for a linear programme.
_SLACK, _PROGRAMME_SLACK = 1e-11, 1e-9
_MAX_SIZE, _MAX_ROUNDS = 700, 100


def ray_from_steps(
    objective: Objective, point: Point, step: Array, flat: bool
) -> Array | None:
    """Return a separating direction, if the iterates point along one.

    With all rows separated, theta itself does. With only some, the Newton step does
    or, once their curvature has vanished, theta's part along the `flat` directions.
    """
    candidates = [point.theta, -step]
    if flat:
        units = np.where(objective.units > 0, objective.units, 1)
        units = np.tile(units, len(point.theta))
        values, vectors = np.linalg.eigh(point.hessian / units / units[:, None])
        vectors = vectors[:, values < 1e-12 * values[-1]]
        along = vectors @ ((point.theta.ravel() * units) @ vectors) / units
        candidates.append(along.reshape(point.theta.shape))
    return next((ray for ray in candidates if separates(objective, ray)), None)


def separates(objective: Objective, direction: Array, slack: float = _SLACK) -> bool:
    """Whether a direction helps some rows and hurts none."""
    lowest, highest = margin_range(objective, direction)
    # One outlier's margin must not make all the others look like rounding.
    typical = 100 * np.abs(direction * objective.units).max()
    return highest > 0 and lowest >= -slack * min(highest, typical)


def ray_by_programme(objective: Objective) -> Array | None:
    """Maximise the sum of the margins with none below zero.

    Only rows that an earlier answer put on the wrong side become constraints, so the
    programme stays small. None means no separation, or too many parameters to tell.
    """
    from scipy.optimize import linprog

    if objective.size > _MAX_SIZE:
        return None
    ray = objective.start() * 0
    units = np.tile(np.where(objective.units > 0, objective.units, 1), len(ray))
    cost = -summed_margins(objective, ray).ravel() / units
    cost /= objective.total_weight
    walls = np.zeros((0, objective.size))
    for _ in range(_MAX_ROUNDS):
        best = linprog(cost, -walls / units, np.zeros(len(walls)), bounds=(-1, 1))
        if not best.success or best.fun > -_PROGRAMME_SLACK / objective.n_rows:
            return None
        ray = (best.x / units).reshape(ray.shape)
        if separates(objective, ray, _PROGRAMME_SLACK):
            return objective.balance(ray)
        walls = np.vstack([walls, most_violated(objective, ray)])
    return None
