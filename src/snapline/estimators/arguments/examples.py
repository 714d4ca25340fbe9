"""Turn the user's X, y and weights into a source, wherever they lie."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import MemorySource, Source, checks, cluster, device, mapped
from snapline.estimators.arguments import inputs, targets
from snapline.estimators.arguments.pieces import Pieces

T = TypeVar("T")
# From the classes, codes and weights to targets, weights and whatever else was learnt.
Encoder = Callable[[Array, Array, Array | None], tuple[Array, Array | None, T]]


def is_in_parts(X: Matrix) -> bool:
    """Whether X is Dask's, or in a file and so long that y too may not fit."""
    if isinstance(X := mapped.streamed(X), mapped.Mapped):
        return len(X) > X.shape[-1]
    return cluster.is_dask(X) or isinstance(X, inputs.DaskMatrix)


def with_targets(
    X: Matrix, names: Array | None, y: Any, sample_weight: Any
) -> tuple[Source, Array]:
    """Return rows with a column for each target, and y's shape as an empty array."""
    if is_in_parts(X):
        pieces = Pieces(mapped.streamed(X), names, y, sample_weight, _read_targets)
        return pieces.source(), np.empty((0, *pieces.notes[0][0]))
    y = targets.as_targets(y, X.shape[0])
    weights = targets.as_weights(sample_weight, len(y))
    return source_of(X, y.reshape(len(y), -1), weights, names), y[:0]


def with_labels(
    X: Matrix, names: Array | None, y: Any, sample_weight: Any, encode: Encoder[T]
) -> tuple[Source, T]:
    """Return rows with the targets and weights that `encode` gives, and its findings.

    For data in parts, `encode` sees one row for each class, with the class's weight.
    """
    if not is_in_parts(X):
        classes, codes = targets.as_labels(y, X.shape[0])
        given = targets.as_weights(sample_weight, len(codes))
        y, weights, found = encode(classes, codes, given)
        return source_of(X, y, weights, names), found

    pieces = Pieces(mapped.streamed(X), names, y, sample_weight, _read_labels)
    labels, sums = zip(*pieces.notes, strict=True)
    classes, codes = targets.as_labels(np.concatenate(labels), sum(map(len, labels)))
    totals = targets.as_weights(np.bincount(codes, np.concatenate(sums)), len(classes))
    assert totals is not None
    y, weights, found = encode(classes, np.arange(len(classes)), totals)
    factors = None if weights is totals else weights / np.where(totals, totals, 1)
    each = np.split(codes, np.cumsum([*map(len, labels)])[:-1])
    return pieces.source(
        [y[own] for own in each],
        [None if factors is None else factors[own] for own in each],
    ), found


def source_of(X: Matrix, y: Array, weights: Array | None, names: Any = None) -> Source:
    """Return a source of X, with targets and weights that are checked and at hand."""
    if isinstance(X, inputs.DaskMatrix):
        return Pieces(X, names, y, weights, _as_given).source()
    kind = device.DeviceSource if isinstance(X, device.DeviceMatrix) else MemorySource
    X = mapped.streamed(X)
    source = kind(X, y, weights, list(names) if type(names) is np.ndarray else names)
    if source.n_rows < X.shape[0]:  # no pass will see the rows without weight
        checks.require_finite(X, source.names)
    return source


def _read_targets(y: Any, n_rows: int) -> tuple[Array, tuple[int, ...]]:
    y = targets.as_targets(y, n_rows)
    return y.reshape(n_rows, -1), y.shape[1:]


def _read_labels(y: Any, n_rows: int) -> tuple[Array, Array]:
    classes, codes = targets.as_labels(y, n_rows)
    return codes.astype(np.min_scalar_type(len(classes))), classes


def _as_given(y: Array, n_rows: int) -> tuple[Array, None]:
    return y, None
