"""Margins along a direction, which show whether it separates the classes."""

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import Rows, storage
from snapline.families import Separable
from snapline.objective.coordinates import Parameters
from snapline.objective.objective import Objective


def may_separate(objective: Objective) -> bool:
    return isinstance(objective.family, Separable) and not objective.penalty.is_bounding


def margin_range(objective: Objective, direction: Array) -> tuple[float, float]:
    family = _separable(objective)

    def visit(scores: Array, rows: Rows) -> list[tuple[float, float]]:
        margins = family.margins(scores, rows.y)
        return [(margins.min(), margins.max())]

    ranges = np.array(objective.reduce_scores(direction, visit, is_direction=True))
    return ranges[:, 0].min(), ranges[:, 1].max()


def by_signs(objective: Objective) -> Parameters | None:
    """Return a direction made of the columns whose sign alone separates a class.

    One pass finds the usual culprits: words and levels that some class never has.
    """
    family = _separable(objective)
    n_classes = family.n_classes

    def visit(rows: Rows) -> tuple[Array, ...]:
        member = (family.classes(rows.y) == np.arange(n_classes)[:, None]).astype(float)
        X = rows.X.tocsr() if storage.is_sparse(rows.X) else rows.X
        sides: tuple[Matrix, ...] = X > 0, X < 0
        return tuple(
            storage.weighted_sums(member, side.astype(float)) for side in sides
        )

    def candidates(above: Array, below: Array) -> tuple[Array, Array]:
        favours = (below == 0) & (above == above.sum(0))
        return favours, (above == 0) & (below == below.sum(0))

    # More rows can only rule a column out, and a few mostly rule out all.
    if not np.any(candidates(*visit(objective._sample))):
        return None
    source = objective.source
    per_row = source.n_stored // source.n_rows + n_classes
    above, below = source.reduce(visit, max(storage.BLOCK_ENTRIES // per_row, 1024))
    favours, opposes = candidates(above, below)
    is_free = ~(above + below)[list(family.pinned)].any(0)
    coef = (favours.astype(float) - opposes) * is_free
    if not coef.any():
        return None
    coef = coef[-family.n_scores :] / objective.coordinates.spread
    return Parameters(coef, np.zeros(len(coef)))


def count_separated(objective: Objective, direction: Parameters) -> Array:
    """Count, by class, the rows that a separating direction puts beyond doubt."""
    family, theta = _separable(objective), objective.start(direction)
    clear = 1e-6 * margin_range(objective, theta)[1]

    def visit(scores: Array, rows: Rows) -> Array:
        helped = family.margins(scores, rows.y).max(0) > clear
        return np.bincount(family.classes(rows.y), helped, family.n_classes)

    return objective.reduce_scores(theta, visit, is_direction=True).astype(int)


def summed_margins(objective: Objective, zero: Array) -> Array:
    """Return the weighted sum of all the margins, as a linear form in theta."""
    family = _separable(objective)

    def visit(scores: Array, rows: Rows) -> tuple[float, Array]:
        units = np.eye(len(scores))[:, :, None]
        slopes = np.stack([family.margins(scores + u, rows.y).sum(0) for u in units])
        return 0.0, slopes if rows.weights is None else slopes * rows.weights

    return objective.sweep(zero, visit, is_direction=True)[1]


def most_violated(objective: Objective, ray: Array) -> Array:
    """Return the lowest margins along a ray, each as a linear form in theta."""
    family, count = _separable(objective), max(objective.size // 2, 20)

    def visit(Z: Matrix, rows: Rows) -> list[Array]:
        margins = family.margins(storage.times(ray, Z), rows.y)
        worst = np.argsort(margins.min(0))[:count]
        rivals = margins[:, worst].argmin(0), np.arange(len(worst))
        # Margins are linear in the scores, so unit scores give their coefficients.
        units = np.eye(len(ray))[:, :, None].repeat(len(worst), axis=2)
        signs = np.array(
            [family.margins(unit, rows.y[worst])[rivals] for unit in units]
        )
        forms = signs.T[:, :, None] * storage.to_dense(Z[worst])[:, None, :]
        return [forms.reshape(len(worst), -1)]

    forms = np.vstack(objective.reduce_matrix(visit, objective.block_rows(np.float64)))
    return forms[np.argsort(forms @ ray.ravel())[:count]]


def _separable(objective: Objective) -> Separable:
    assert isinstance(objective.family, Separable)
    return objective.family
