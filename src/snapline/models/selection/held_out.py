"""Measure many models on the same rows, in one pass."""

from collections.abc import Callable, Sequence

import numpy as np

from snapline.arrays import Array
from snapline.data import Rows, Source, storage
from snapline.families import Family
from snapline.objective import Parameters

# Takes scores (models, outputs, rows) and y, and gives values with the rows last.
Measure = Callable[[Array, Array], Array]

_MODEL_ENTRIES = 2**20


def held_out_losses(
    source: Source, loss: Family, models: Sequence[Parameters]
) -> Array:
    """Return each model's mean loss over the rows, summed over the targets.

    >>> from snapline.data import MemorySource
    >>> from snapline.families import Gaussian
    >>> rows = MemorySource(np.array([[1.0], [3.0]]), np.array([[1.0], [3.0]]))
    >>> lines = [Parameters(np.array([[slope]]), np.zeros(1)) for slope in (1.0, 0.0)]
    >>> held_out_losses(rows, Gaussian(), lines)
    array([0. , 2.5])
    """

    def losses(scores: Array, y: Array) -> Array:
        return np.concatenate([loss.evaluate(own, y)[0][None] for own in scores])

    return held_out_means(source, losses, models).reshape(len(models), -1).sum(1)


def held_out_means(
    source: Source, measure: Measure, models: Sequence[Parameters]
) -> Array:
    """Return the weighted mean of `measure` over the rows, for each model."""
    step = _MODEL_ENTRIES // models[0].coef.size + 1
    groups = (models[first : first + step] for first in range(0, len(models), step))
    return np.concatenate([_means(source, measure, group) for group in groups])


def _means(source: Source, measure: Measure, models: Sequence[Parameters]) -> Array:
    coef, intercept = stack(models)
    coef = np.asfortranarray(coef) if source.is_sparse else coef

    def visit(rows: Rows) -> Array:
        scores = storage.times(coef, rows.X.astype(float, copy=False))
        scores = rows.with_offset(scores + intercept[:, None])
        values = measure(scores.reshape(len(models), -1, len(rows.y)), rows.y)
        return values.sum(-1) if rows.weights is None else values @ rows.weights

    per_row = source.n_stored // source.n_rows + 2 * len(coef)
    block_rows = max(storage.BLOCK_ENTRIES // per_row, 64)
    return source.reduce(visit, block_rows) / source.total_weight


def squared_errors(scores: Array, y: Array) -> Array:
    return np.square(scores - y.T)


def hits(scores: Array, y: Array) -> Array:
    """Whether each row's class is predicted. `y` is as its loss takes it."""
    if scores.shape[1] == 1:
        return (scores[:, 0] >= 0) == (y > 0)
    return scores.argmax(1) == y


def stack(models: Sequence[Parameters]) -> Parameters:
    """Return one model whose scores are those of all the models, in order."""
    return Parameters(*map(np.concatenate, zip(*models, strict=True)))


def unstack(stacked: Parameters, n_models: int) -> list[Parameters]:
    coef = stacked.coef.reshape(n_models, -1, stacked.coef.shape[-1])
    return list(map(Parameters, coef, stacked.intercept.reshape(n_models, -1)))
