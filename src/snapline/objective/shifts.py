"""Softmax loss is the same if one number is added to all classes' weights in a column.

Only the penalty tells these apart, and in large units it is too faint for a Newton
step to see. So the best number is worked out directly.
"""

import numpy as np

from snapline.arrays import Array
from snapline.objective.objective import Objective


def shifted(objective: Objective, theta: Array, is_final: bool = False) -> Array:
    """Return theta with the same loss and the least penalty in its fullest columns.

    A pure L1 penalty may leave a choice. The final one is the shortest with a zero.
    """
    if not objective.loss.is_relative or objective.penalty.positive:
        return theta
    coordinates, n_classes = objective.coordinates, len(theta)
    strength = objective.penalty.l1 * coordinates.scaled(np.ones(coordinates.n_columns))
    counts = np.count_nonzero(theta[:, : coordinates.n_columns], axis=0)
    columns = (counts >= n_classes - 1).nonzero()[0]
    weights = theta[:, columns]
    mean = weights.mean(0)
    if objective.penalty.l2:
        # The median formula of Li and Osher (2009).
        balances = np.linspace(-1, 1, n_classes + 1)[:, None] * strength[columns]
        rests = mean + np.nan_to_num(balances / objective.ridge[columns])
        shift = np.median(np.vstack([weights, rests]), axis=0)
    else:
        low, high = np.sort(weights, axis=0)[[(n_classes - 1) // 2, n_classes // 2]]
        near = mean * is_final
        is_low = np.abs(low - near) <= np.abs(high - near)
        shift = np.asarray(np.where(is_low, low, high))
    theta = theta.copy()
    theta[:, columns] -= shift
    return theta


def tied_columns(objective: Objective, theta: Array) -> Array:
    """Mark the columns of theta in which no kink holds the classes' common level."""
    tied = (theta != 0).all(0) & (not objective.penalty.positive)
    tied[objective.coordinates.n_columns :] = True
    return tied
