"""Fit a lasso path to more columns than a Gram matrix could hold.

A stretch of the path is fitted on the few columns that are likely to matter. One pass
then gives every column's gradient at each of those fits, and so confirms or rejects it.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from snapline.arrays import Array
from snapline.data import Rows
from snapline.objective import Objective, Parameters, Point
from snapline.penalties import Penalty
from snapline.solvers.kinked.paths.gram_path import path_from_sums

_STRETCH, _LEAST_ROOM, _MAX_SIDE = 16, 100, 1200


def screened_path(
    objective: Objective, penalties: Sequence[Penalty]
) -> Iterator[Parameters]:
    """Yield the optimum for each penalty in turn, for as long as this method suits.

    The objective has one target and no penalty of its own.
    """
    coordinates, origin = objective.coordinates, objective.start()
    count, positive = coordinates.n_columns, penalties[0].positive
    if not all(p.l1 and p.positive == positive for p in penalties):
        return

    def pulls_at(thetas: Array) -> Array:
        gradients = objective.sweep(thetas, _residuals)[1][:, :count]
        return penalties[0].pulls(gradients)

    coef, pulls, kept = np.zeros(count), pulls_at(origin)[0], np.zeros(count, bool)
    while stretch := penalties[:_STRETCH]:
        room = max(_LEAST_ROOM, int(kept.sum()) // 3)
        pulls[kept] = -np.inf
        kept[np.argpartition(-pulls, min(room, count - 1))[:room]] = True
        columns = kept.nonzero()[0]
        if len(columns) > _MAX_SIDE:
            return
        narrow = objective.select(columns)
        entries = np.append(columns, np.arange(count, objective.width))
        sums = unpenalised_sums(narrow, origin[:, entries])
        squares = sums.hessian.diagonal()
        found = path_from_sums(narrow, sums, squares, stretch, coef[columns])
        if found is None:
            return
        thetas = np.zeros((len(stretch), objective.width))
        thetas[:, entries] = found[:, 0]
        all_pulls = pulls_at(thetas)
        hardest = all_pulls.max(1, where=~kept, initial=0.0)
        holds = hardest <= [penalty.l1 * (1 + 1e-9) for penalty in stretch]
        done = int(np.append(holds, False).argmin())
        yield from (objective.to_user(theta[None]) for theta in thetas[:done])
        latest, penalties = min(done, len(stretch) - 1), penalties[done:]
        coef, pulls = thetas[latest, :count], all_pulls[latest]
        if done:
            kept = coef != 0


def unpenalised_sums(objective: Objective, theta: Array) -> Point:
    """Return a quadratic loss's value, gradient and Gram matrix at a constant model."""
    point = objective.expand(theta)
    np.einsum("ii->i", point.hessian)[...] -= objective.ridge
    if not np.isfinite(point.hessian.diagonal()).all():
        raise FloatingPointError
    return point


def _residuals(scores: Array, rows: Rows) -> tuple[float, Array]:
    errors = scores - rows.y.T
    return 0.0, errors if rows.weights is None else errors * rows.weights
