"""Directions that all classes share, and the first guess that they give."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg

from snapline.arrays import Array, Matrix
from snapline.data import Rows, storage
from snapline.data.source import spread_rows
from snapline.losses import Softmax
from snapline.objective import Objective
from snapline.solvers.conditioning.cholesky import require_conditioned
from snapline.solvers.smooth.preconditioners import factorise

_ROWS_PER_COLUMN = 8
# A class's curvature comes from rows like its own, so the spread between the classes
# counts for little. Some must stay, for a column that is constant within them.
_BETWEEN = 0.05
# The share of a class's weight that its curvature is taken to be, for the first guess.
_CURVATURE = 0.1
_JUDGING_ROWS = 512


class Axes(NamedTuple):
    """Directions, as columns, along which the data and the penalty are both diagonal.

    `variances` are the data's, within a class, and `ridge` is the penalty's curvature.
    """

    directions: Array
    variances: Array
    ridge: Array


def shared_axes(objective: Objective) -> Axes:
    """Find the axes from a sample of the rows."""
    source, loss = objective.source, objective.loss
    n_rows = min(_ROWS_PER_COLUMN * objective.width + 2 * loss.n_scores, source.n_rows)
    sample = objective.replace(source=source.take(spread_rows(source.n_rows, n_rows)))
    free = slice(objective.width - objective.ends_in_intercept)
    by_class = objective.ends_in_intercept and isinstance(loss, Softmax)

    def scatter(dtype: DTypeLike) -> Array:
        gram = sample.gram(dtype)
        if objective.ends_in_intercept:
            between = np.outer(gram[-1], gram[-1] / gram[-1, -1])
            if by_class:
                sums = _class_sums(sample, dtype)
                sums = (sums / np.sqrt(sums[:, -1:] + 1e-300)).astype(dtype)
                between = _BETWEEN * between + (1 - _BETWEEN) * (sums.T @ sums)
            gram -= between
        return objective.with_ridge(gram)[free, free]

    factor = factorise(scatter)
    require_conditioned(objective, factor)
    # Whiten the two together, and then turn until the penalty alone is diagonal.
    axes = np.eye(objective.width)
    axes[free, free] = linalg.lapack.dtrtri(np.tril(factor.lower), lower=1)[0].T
    penalty = (objective.shrinkage(axes.T) @ axes)[free, free].astype(np.float32)
    axes[free, free] = axes[free, free] @ linalg.eigh(penalty, driver="evd")[1]
    ridge = (objective.shrinkage(axes.T) * axes.T).sum(1)
    variances = np.maximum(1 - ridge, 0) / sample.source.total_weight
    variances[free.stop :] = 1
    return Axes(axes, variances, ridge)


def discriminant(objective: Objective, axes: Axes) -> Array:
    """Guess a softmax model with an intercept, by linear discriminant analysis.

    That is the optimum for Gaussian classes. Real ones want it less sure of itself, so
    it is scaled to suit a sample of the rows.
    """
    sums = _class_sums(objective, objective.rough_dtype)
    counts = sums[:, -1:] + 1e-300
    means = (sums / counts - sums.sum(0) / counts.sum()) @ axes.directions
    weights = means / (axes.variances + axes.ridge / (_CURVATURE * counts))
    lean = weights @ axes.directions.T
    lean[:, -1] = 0
    middles = (sums / counts + sums.sum(0) / counts.sum()) / 2
    lean[:, -1] = -(lean * middles).sum(1)
    constant = np.zeros_like(lean)
    constant[:, -1:] = np.log(np.maximum(counts / counts.max(), 1e-10))
    constant, lean = objective.balance(constant), objective.balance(lean)
    return constant + _best_length(objective, constant, lean) * lean


def _best_length(objective: Objective, constant: Array, lean: Array) -> float:
    """Bisect for the multiple of `lean` at which the objective stops falling."""
    source = objective.source
    X, y, weights, *_ = source.sample(_JUDGING_ROWS)
    shares = np.ones(len(y)) if weights is None else weights
    shares = shares * source.total_weight / shares.sum()
    moves = storage.times(lean, objective.coordinates.standardise(X))
    penalty = np.vdot(lean, objective.shrinkage(lean))
    length = 0.25
    for halvings in range(6):
        slopes = objective.loss.evaluate(constant[:, -1:] + length * moves, y)[1]
        falls = (slopes * moves).sum(0) @ shares + length * penalty < 0
        length *= 8.0 ** ((1 if falls else -1) / 2**halvings)
    return length if length > 0.01 else 0.0  # an outlier has spoiled a mean


def _class_sums(objective: Objective, dtype: DTypeLike) -> Array:
    """Return the weighted sum of the rows of Z in each class."""
    design, classes = objective.design, np.arange(objective.loss.n_scores)[:, None]

    def visit(rows: Rows) -> Matrix:
        member = rows.y == classes
        member = member if rows.weights is None else member * rows.weights
        return design.sums(member.astype(dtype), design.read(rows.X, dtype))

    return design.lower(design.source.reduce(visit, objective.block_rows(dtype)))
