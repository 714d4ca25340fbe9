"""Predictions for Dask's arrays and dataframes, which wait until they are asked for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.estimators.arguments import inputs, pieces


def map_rows(X: inputs.DaskMatrix, function: Callable[[Matrix], Array]) -> Any:
    """Return a Dask array of `function` of each block of rows."""
    import cloudpickle
    import dask.array

    from snapline.data import cluster

    # The result must not change if the model is fitted again before it is computed.
    function = cloudpickle.loads(cloudpickle.dumps(function))
    nothing = function(np.zeros((1, X.n_columns)))[:0]
    lengths = (np.nan,) * X.data.npartitions if X.is_frame else X.data.chunks[0]
    firsts = np.cumsum([0, *lengths[:-1]]).tolist()
    parts = cluster.DaskParts.of(X.data)
    parts = parts.map(partial(_apply, function, nothing), range(len(parts)), firsts)
    graph, name = parts.as_graph(nothing.ndim)
    chunks = (lengths, *((side,) for side in nothing.shape[1:]))
    return dask.array.Array(graph, name, chunks, meta=nothing)


def _apply(
    function: Callable[[Matrix], Array],
    nothing: Array,
    part: Any,
    position: int,
    first: float,
) -> Array:
    try:
        return function(inputs.as_part(part)) if part.shape[0] else nothing
    except ValueError as error:
        if np.isnan(first):
            raise ValueError(f"In partition {position}: {error}") from None
        raise pieces.counting_from(int(first), error) from None
