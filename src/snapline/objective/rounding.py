"""How much rounding there is in the objective's gradient."""

from typing import NamedTuple

import numpy as np

from snapline.arrays import Array
from snapline.data import Rows
from snapline.objective.design import ImplicitDesign
from snapline.objective.objective import Objective

_EPSILON = 1.1e-16


class Rounding(NamedTuple):
    """The likely rounding in each column's gradient, and in the scores.

    That of the scores is weighted by the root of a typical row's curvature.
    `curvature` is the mean one, for a unit of weight.
    """

    of_gradient: Array
    of_scores: float
    curvature: float


def rounding_at(objective: Objective, theta: Array) -> Rounding:
    family, coordinates = objective.family, objective.coordinates

    def visit(scores: Array, rows: Rows) -> Array:
        slopes = family.evaluate(scores, rows.y)[1]
        own = family.curvature(scores, rows.y, slopes)
        weights = 1.0 if rows.weights is None else rows.weights
        return np.array(
            [float(((weights * slopes) ** 2).sum()), float((weights * own).sum())]
        )

    squares, curvature = objective.reduce_scores(theta, visit) / objective.n_scores
    sizes = coordinates.units
    if isinstance(objective.design, ImplicitDesign):  # which centres after a product
        sizes = sizes + coordinates.padded(
            np.abs(coordinates.scaled(coordinates.centre)), 0
        )
    of_scores = float(np.linalg.norm(theta * sizes, axis=1).max())
    return Rounding(
        _EPSILON * sizes * np.sqrt(squares),
        _EPSILON * of_scores * np.sqrt(curvature / objective.n_rows),
        curvature / objective.total_weight + 1e-300,
    )


def data_rounding(objective: Objective) -> float:
    """Return the relative error that the user's numbers may already carry.

    With a penalty, the optimum for float32 numbers is sound as they stand.
    """
    return 1.2e-7 if objective.is_float32 and not objective.penalty.l2 else 1e-15


def removed_centres(objective: Objective) -> Array:
    """Return what was subtracted from each column, which was rounded at that size."""
    return objective.coordinates.centre + objective.source.origin
