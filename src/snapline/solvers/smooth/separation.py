"""Prove that no optimum exists, by finding a ray along which no loss rises.

Such a ray separates classes, or sets apart rows whose counts are all zero.
"""

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import Rows, storage
from snapline.losses import Separable
from snapline.objective import Objective, Parameters, Point

# A row that is on the wrong side by less than this share of the largest margin is on
# the boundary, up to rounding.
SLACK = 1e-11


def is_possible(objective: Objective) -> bool:
    return isinstance(objective.loss, Separable) and not objective.penalty.is_bounding


def find(objective: Objective, point: Point, step: Array, flat: bool) -> Array | None:
    """Return a separating direction, if the iterates point along one.

    With all rows separated, theta itself does. With only some, the Newton step does
    or, once their curvature has vanished, theta's part along the `flat` directions.
    """
    candidates = [point.theta, -step]
    if flat:
        units = np.tile(objective.units, len(point.theta))
        values, vectors = np.linalg.eigh(point.hessian / units / units[:, None])
        vectors = vectors[:, values < 1e-12 * values[-1]]
        along = vectors @ ((point.theta.ravel() * units) @ vectors) / units
        candidates.append(along.reshape(point.theta.shape))
    return next((ray for ray in candidates if separates(objective, ray)), None)


def separates(objective: Objective, direction: Array, slack: float = SLACK) -> bool:
    """Whether a direction helps some rows and hurts none."""
    lowest, highest = margin_range(objective, direction)
    # One outlier's margin must not make all the others look like rounding.
    typical = 100 * np.abs(direction * objective.units).max()
    return highest > 0 and lowest >= -slack * min(highest, typical)


def margin_range(objective: Objective, direction: Array) -> tuple[float, float]:
    loss = _separable(objective)

    def visit(scores: Array, rows: Rows) -> list[tuple[float, float]]:
        margins = loss.margins(scores, rows.y)
        return [(margins.min(), margins.max())]

    ranges = np.array(objective.reduce_scores(direction, visit))
    return ranges[:, 0].min(), ranges[:, 1].max()


def by_signs(objective: Objective) -> Parameters | None:
    """Return a direction made of the columns whose sign alone separates a class.

    One pass finds the usual culprits: words and levels that some class never has.
    """
    loss = _separable(objective)
    n_classes = max(loss.n_scores, 2)

    def visit(rows: Rows) -> tuple[Array, ...]:
        member = (loss.classes(rows.y) == np.arange(n_classes)[:, None]).astype(float)
        sides: tuple[Matrix, ...] = rows.X > 0, rows.X < 0
        return tuple(
            storage.weighted_sums(member, side.astype(float)) for side in sides
        )

    source = objective.source
    per_row = source.n_stored // source.n_rows + n_classes
    above, below = source.reduce(visit, max(storage.BLOCK_ENTRIES // per_row, 1024))
    favours = (below == 0) & (above == above.sum(0))
    opposes = (above == 0) & (below == below.sum(0))
    is_free = ~(above + below)[list(loss.pinned)].any(0)
    coef = (favours.astype(float) - opposes) * is_free
    if not coef.any():
        return None
    coef = coef[-loss.n_scores :] / objective.coordinates.spread
    return Parameters(coef, np.zeros(len(coef)))


def count_separated(objective: Objective, direction: Parameters) -> Array:
    """Count, by class, the rows that a separating direction puts beyond doubt."""
    loss, theta = _separable(objective), objective.start(direction)
    clear = 1e-6 * margin_range(objective, theta)[1]

    def visit(scores: Array, rows: Rows) -> Array:
        helped = loss.margins(scores, rows.y).max(0) > clear
        return np.bincount(loss.classes(rows.y), helped, max(loss.n_scores, 2))

    return objective.reduce_scores(theta, visit).astype(int)


def leading_columns(
    objective: Objective, direction: Parameters, share: float
) -> list[int]:
    """Return, largest first, the columns with over `share` of the largest effect."""
    effects = np.abs(direction.coef).max(0) * objective.coordinates.spread
    order = np.argsort(-effects, kind="stable")
    return order[effects[order] > share * effects.max()].tolist()


def _separable(objective: Objective) -> Separable:
    assert isinstance(objective.loss, Separable)
    return objective.loss
