"""Read a dataframe's categorical columns as level codes, and name their levels."""

import sys
from typing import Any

import numpy as np

from snapline.arrays import Array

# A level's name. None is the level of missing values.
Name = str | None


def positions(X: Any) -> list[int]:
    """Return where X has columns of a categorical type, if it is a dataframe."""
    if not hasattr(X, "columns"):
        return []
    if hasattr(X, "iloc"):  # pandas or Dask, without Narwhals' cost per column
        dtypes, kind = X.dtypes.tolist(), sys.modules["pandas"].CategoricalDtype
        return [j for j, dtype in enumerate(dtypes) if type(dtype) is kind]
    import narwhals

    frame = narwhals.from_native(X, eager_only=True, pass_through=True)
    dtypes = [] if frame is X else frame.schema.dtypes()
    kinds = narwhals.Categorical, narwhals.Enum
    return [j for j, dtype in enumerate(dtypes) if isinstance(dtype, kinds)]


def refuse(X: Any, who: str) -> None:
    """Raise if X has a categorical column, for what takes only numbers."""
    if found := positions(X):
        labels = getattr(X, "column_names", X.columns)
        raise ValueError(
            f"`{labels[found[0]]}` is categorical, and {who} takes only numbers. Give "
            "each level a column, as get_dummies does, or use the fit of an exact "
            "estimator on a frame in memory."
        )


def factorise(column: Any) -> tuple[Array, list[Name]]:
    """Return codes for a Narwhals series or an array, and the name of each code.

    The names are in the order of the categories, or else sorted. The last is None,
    and its code is -1. Some may not occur.
    """
    if isinstance(column, np.ndarray):
        seen: dict[Any, int] = {}
        codes = [seen.setdefault(value, len(seen)) for value in column.tolist()]
        return np.array(codes), [*map(_name, seen), None]
    if column.implementation.is_pandas():
        values = column.to_native().astype("category").array
        return values.codes, [*map(_name, values.categories.tolist()), None]
    import narwhals

    if column.dtype == narwhals.Enum:
        labels = [*column.dtype.categories]
    else:
        labels = sorted(column.drop_nulls().unique().to_list())
    codes = column.replace_strict(
        labels, range(len(labels)), default=-1, return_dtype=narwhals.Int32
    )
    return codes.fill_null(-1).to_numpy(), [*map(_name, labels), None]


def _name(value: Any) -> Name:
    """Name 3 and 3.0 alike, since one missing value turns integers into floats."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return None if str(value) in ("None", "nan", "<NA>", "NaT") else str(value)
