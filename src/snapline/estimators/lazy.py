"""Predictions for Dask's arrays and dataframes, which wait until they are asked for."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.estimators.arguments import inputs, pieces


def count_rows(X: Any) -> int:
    return len(X.data) if isinstance(X, inputs.DaskMatrix) else X.shape[0]


def map_rows(
    X: inputs.DaskMatrix, function: Callable[..., Array], offset: Array | None
) -> Any:
    """Return a Dask array of `function` of each block of rows and its offset."""
    import cloudpickle
    import dask.array

    from snapline.data import cluster

    # The result must not change if the model is fitted again before it is computed.
    function = cloudpickle.loads(cloudpickle.dumps(function))
    nothing = function(np.zeros((1, X.n_columns)), None)[:0]
    lengths = (np.nan,) * X.data.npartitions if X.is_frame else X.data.chunks[0]
    if X.is_frame and offset is not None:
        lengths = tuple(X.data.map_partitions(len).compute())
    edges = np.cumsum([0, *lengths]).tolist()
    offsets = [None if offset is None else offset[a:b] for a, b in pairwise(edges)]
    parts = cluster.DaskParts.of(X.data)
    parts = parts.map(
        partial(_apply, function, nothing), range(len(parts)), edges[:-1], offsets
    )
    graph, name = parts.as_graph(nothing.ndim)
    chunks = (lengths, *((side,) for side in nothing.shape[1:]))
    return dask.array.Array(graph, name, chunks, meta=nothing)


def _apply(
    function: Callable[..., Array],
    nothing: Array,
    part: Any,
    position: int,
    first: float,
    offset: Array | None,
) -> Array:
    try:
        return function(inputs.as_part(part), offset) if part.shape[0] else nothing
    except ValueError as error:
        if np.isnan(first):
            raise ValueError(f"In partition {position}: {error}") from None
        raise pieces.counting_from(int(first), error) from None
