"""Settle whether classes are separated, where Newton's steps leave it open."""

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import Rows, storage
from snapline.losses import Separable
from snapline.objective import Objective
from snapline.solvers.smooth.separation import separates

_MAX_SIZE = 700
_MAX_ROUNDS = 100
_SLACK = 1e-9


def separating_ray(objective: Objective) -> Array | None:
    """Maximise the sum of the margins with none below zero.

    Only rows that an earlier answer put on the wrong side become constraints, so the
    programme stays small. None means no separation, or too many parameters to tell.
    """
    from scipy.optimize import linprog

    if objective.size > _MAX_SIZE:
        return None
    ray = objective.start() * 0
    units = np.tile(np.where(objective.units > 0, objective.units, 1), len(ray))
    cost = -_summed_margins(objective, ray).ravel() / units
    cost /= objective.source.total_weight
    walls = np.zeros((0, objective.size))
    for _ in range(_MAX_ROUNDS):
        best = linprog(cost, -walls / units, np.zeros(len(walls)), bounds=(-1, 1))
        if not best.success or best.fun > -_SLACK / objective.source.n_rows:
            return None
        ray = (best.x / units).reshape(ray.shape)
        if separates(objective, ray, _SLACK):
            return objective.balance(ray)
        walls = np.vstack([walls, _most_violated(objective, ray)])
    return None


def _summed_margins(objective: Objective, zero: Array) -> Array:
    """Return the weighted sum of all the margins, as a linear form in theta."""
    loss = objective.loss
    assert isinstance(loss, Separable)

    def visit(scores: Array, rows: Rows) -> tuple[float, Array]:
        units = np.eye(len(scores))[:, :, None]
        slopes = np.stack([loss.margins(scores + u, rows.y).sum(0) for u in units])
        return 0.0, slopes if rows.weights is None else slopes * rows.weights

    return objective.sweep(zero, visit)[1]


def _most_violated(objective: Objective, ray: Array) -> Array:
    """Return the lowest margins along a ray, each as a linear form in theta."""
    loss, count = objective.loss, max(objective.size // 2, 20)
    assert isinstance(loss, Separable)

    def visit(Z: Matrix, rows: Rows) -> list[Array]:
        margins = loss.margins(storage.times(ray, Z), rows.y)
        worst = np.argsort(margins.min(0))[:count]
        rivals = margins[:, worst].argmin(0), np.arange(len(worst))
        # Margins are linear in the scores, so unit scores give their coefficients.
        units = np.eye(len(ray))[:, :, None].repeat(len(worst), axis=2)
        signs = np.array([loss.margins(unit, rows.y[worst])[rivals] for unit in units])
        forms = signs.T[:, :, None] * storage.to_dense(Z[worst])[:, None, :]
        return [forms.reshape(len(worst), -1)]

    forms = np.vstack(objective.reduce_matrix(visit, objective.block_rows(np.float64)))
    return forms[np.argsort(forms @ ray.ravel())[:count]]
