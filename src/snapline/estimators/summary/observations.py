"""Check what `summary` is told about the rows: their frequencies and clusters."""

from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.estimators.arguments import targets


def as_frequencies(frequency: Any, n_rows: int) -> Array:
    """Return whole numbers of 0 or more, as floats."""
    values = targets.as_array(frequency).astype(float)
    if values.ndim != 1:
        raise ValueError(f"frequency needs a number for each row, not {values.shape}.")
    targets.require_length(len(values), n_rows, "frequency")
    is_count = np.isfinite(values) & (values >= 0) & (values == values.round())
    if not is_count[row := is_count.argmin()]:
        raise ValueError(
            f"frequency is {values[row]:g} in row {row}, and must count rows: 0, 1, 2 "
            "and so on. For sampling weights, use sample_weight."
        )
    return values


def cluster_columns(cluster: Any) -> dict[str, Any]:
    """Split ids into one or two named columns."""
    is_pair = isinstance(cluster, list | tuple) and cluster and np.ndim(cluster[0])
    if hasattr(cluster, "columns"):
        columns = [cluster[name] for name in cluster.columns]
    elif not is_pair and np.ndim(cluster) == 2:
        columns = [*targets.as_array(cluster).T]
    else:
        columns = [*cluster] if is_pair else [cluster]
    if len(columns) > 2 or not np.ndim(columns[0]):
        raise ValueError("cluster takes one or two columns, with an id for each row.")
    usual = ["cluster"] if len(columns) == 1 else ["cluster 1", "cluster 2"]
    names = [str(getattr(each, "name", None) or "") for each in columns]
    is_named = all(names) and len({*names}) == len(names)
    return dict(zip(names if is_named else usual, columns, strict=True))


def as_clusters(columns: dict[str, Any], n_rows: int) -> Array:
    """Number the clusters, with a column for each way of clustering."""
    return np.column_stack([_codes(ids, name, n_rows) for name, ids in columns.items()])


def _codes(ids: Any, name: str, n_rows: int) -> Array:
    ids = targets.as_array(ids)
    targets.require_length(len(ids), n_rows, f"`{name}`")
    if ids.dtype.kind in "OT":
        seen: dict[Any, int] = {}
        codes = np.array([seen.setdefault(each, len(seen)) for each in ids.tolist()])
        is_missing = np.array([*map(_is_missing, seen)])[codes]
    else:
        codes, is_missing = np.unique(ids, return_inverse=True)[1], ids != ids
    if is_missing[row := is_missing.argmax()]:
        raise ValueError(f"The cluster id `{name}` is missing in row {row}.")
    return codes


def _is_missing(value: object) -> bool:
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")
