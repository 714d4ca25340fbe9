"""Turn the user's X into a matrix, without a copy where that is possible.

Whether X is finite is not checked here: a pass over the data finds out for free.
"""

import sys
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from snapline.arrays import Array, Matrix
from snapline.data import cluster, device, mapped, storage
from snapline.errors import name_columns

_PLAIN_DTYPES = frozenset("dfe?bhilqBHILQ")
# What a sparse column must leave out. As text, since pandas' NA cannot be compared.
_ZEROS = "0", "0.0", "False"


class DaskMatrix(storage.View):
    """A Dask array or dataframe. Work goes to its rows, which never come here."""

    def __init__(self, data: Any) -> None:
        if data.ndim != 2:
            raise ValueError(
                f"Expected a 2D array, but X has {data.ndim} dimension(s). Use "
                "X[:, None] or X.to_frame() if it is one column."
            )
        self.is_frame = hasattr(data, "columns")
        if not self.is_frame and np.isnan(data.shape[1]):
            data = data.copy().compute_chunk_sizes()
        self.data, self.dtype = data, np.dtype(float)
        # Its parts and their lengths, once a fit has computed them.
        self.held: Any = None
        self.n_columns = len(data.columns) if self.is_frame else data.shape[1]
        if not self.n_columns:
            raise ValueError("X has no columns.")

    @cached_property
    def shape(self) -> tuple[int, int]:  # type: ignore[override]
        if self.is_frame or np.isnan(self.data.shape[0]):
            parts = cluster.DaskParts.of(self.data)
            return parts.map(lambda part: part.shape[0]).total(), self.n_columns
        return self.data.shape

    def __getitem__(self, rows: slice | Array) -> Array:
        raise TypeError(
            "This needs all of X in memory, but X is a Dask collection. Pass "
            "X.compute() if it fits. docs/scaling.md lists what runs on Dask as it is."
        )

    def select(self, columns: slice | Array) -> Matrix:
        return self[:]


def as_matrix(X: Any, name_by_position: bool = False) -> tuple[Matrix, Array | None]:
    """Return the matrix, and its column names if it has them.

    A frame's default labels 0, 1, ... are names only if `name_by_position`.
    """
    if type(X) is np.ndarray and X.ndim == 2 and X.size and is_plain(X.dtype):
        return X, None
    if isinstance(X, storage.Structured):
        return X, None
    if cluster.is_dask(X):
        return DaskMatrix(X), names_of(
            list(getattr(X, "columns", [])), name_by_position
        )
    if device.is_device_array(X):
        return device.as_matrix(X), None
    if hasattr(X, "columns") and (frame := _from_frame(X, name_by_position)):
        return frame
    require_unmasked(X, "X")
    values = X if sparse.issparse(X) else np.asarray(X)
    # scikit-learn's check outlasts a small fit, so it sees only what is unusual.
    if not (values.ndim == 2 and all(values.shape) and is_plain(values.dtype)):
        require_numbers(values, "X")
        values = check_array(
            X, accept_sparse=True, ensure_all_finite=False, input_name="X"
        )
    if sparse.issparse(values):
        return storage.to_csr(values), None
    # A file's numbers in the other byte order are converted as they are read.
    is_usable = is_plain(values.dtype) or mapped.streamed(values) is not values
    return values if is_usable else values.astype(float), None


def as_part(part: Any) -> Matrix:
    """Return a block of a Dask array or dataframe, which may be empty, as a matrix."""
    if isinstance(part, storage.View):
        return part
    return as_matrix(part)[0] if part.shape[0] else np.empty(part.shape)


def require_same_columns(model: Any, X: Matrix, names: Array | None) -> None:
    """Raise unless X has the columns that the model was fitted on, in their order."""
    count = (
        np.shape(model.coef_)[-1] if "coef_" in vars(model) else model.n_features_in_
    )
    width = X.n_columns if isinstance(X, DaskMatrix) else X.shape[1]
    require_columns(model, count, width, names)


def require_columns(model: Any, count: int, width: int, names: Array | None) -> None:
    """The same for an X of this `width`, where the model was fitted on `count`."""
    fitted = getattr(model, "feature_names_in_", None)
    if names is not None and (fitted is None or not np.array_equal(names, fitted)):
        positions = [str(j) for j in range(count)]
        given, wanted = list(names), positions if fitted is None else list(fitted)
        # Where just one side has real names, columns match by position.
        by_name = fitted is not None and given != positions
        if given != wanted and (by_name or {*given} == {*wanted}):
            raise ValueError(_difference(wanted, given))
    if width != count:
        expected = (
            "" if fitted is None else f" ({name_columns(range(len(fitted)), fitted)})"
        )
        raise ValueError(
            f"X has {width} features, but {type(model).__name__} is expecting "
            f"{count} features as input{expected}."
        )


def require_same_order(X: Any, **others: Any) -> None:
    """Raise if a pandas argument has the row labels of X in another order.

    Rows are paired by position, so an index of other labels is no fault. Where X has
    no index, the first of `others` that has one takes its place.
    """
    if not (pandas := sys.modules.get("pandas")):
        return
    indexes = [
        (name, values.index)
        for name, values in {"X": X, **others}.items()
        if isinstance(values, pandas.Series | pandas.DataFrame)
    ]
    for name, index in indexes[1:]:
        first, wanted = indexes[0]
        if len(index) != len(wanted) or index.equals(wanted):
            continue
        codes, _ = wanted.append(index).factorize(use_na_sentinel=False)
        ours, theirs = np.split(codes, 2)
        if (ours != theirs).any() and (np.sort(ours) == np.sort(theirs)).all():
            row = (ours != theirs).argmax()
            aligned = f"{name}.loc[{first}.index]"
            if not wanted.is_unique:
                aligned = "both in one order"
            raise ValueError(
                f"{name} has the index of {first} in another order: row {row} is "
                f"labelled `{index[row]}` in {name} and `{wanted[row]}` in {first}. "
                f"Pass {aligned} to pair the rows by label, or {name}.to_numpy() to "
                "pair them by position."
            )


def require_unmasked(values: Any, name: str) -> None:
    if np.ma.is_masked(values):
        row, *column = np.argwhere(np.ma.getmaskarray(values))[0]
        where = f", column {name_columns(column)}" if column and name == "X" else ""
        raise ValueError(
            f"{name} has a masked entry in row {row}{where}. Fill it in or drop it."
        )


def is_plain(dtype: Any) -> bool:
    """Whether these are numbers that NumPy computes with as they are."""
    return getattr(dtype, "char", None) in _PLAIN_DTYPES and dtype.isnative


def require_numbers(given: Any, name: str) -> None:
    """Name the first entry of X or y that is text or a date."""
    values = np.asarray(given)
    if values.size and values.ndim in (1, 2) and values.dtype.kind in "OUSMm":
        for j, column in enumerate(values.reshape(len(values), -1).T):
            _to_float(column, name_columns([j]) if name == "X" else f"`{name}`")


def _to_float(values: Array, name: str) -> Array:
    if values.dtype.kind not in "Mmc":
        try:
            return values.astype(float)
        except ValueError:
            pass
        except TypeError as error:
            raise TypeError(f"Column {name} is not numeric: {error}") from None
    row = next((i for i, value in enumerate(values) if not _is_number(value)), 0)
    raise ValueError(
        f"Column {name} is not numeric: row {row} holds '{values[row]}'. Make it a "
        "dataframe's categorical column, encode it as numbers, or give the table to "
        "snapline.fit."
    )


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def _from_frame(X: Any, name_by_position: bool) -> tuple[Matrix, Array | None] | None:
    import narwhals

    is_pandas = narwhals.dependencies.is_pandas_dataframe(X)
    if is_pandas and X.columns.is_unique and (whole := _from_pandas(X)) is not None:
        return whole, names_of(X.columns.tolist(), name_by_position)
    frame = narwhals.from_native(X, eager_only=True, pass_through=True)
    if frame is X or 0 in frame.shape:
        return None
    matrix = storage.Columns([*map(_from_series, frame.iter_columns())])
    small = matrix.shape[0] * matrix.shape[1] <= storage.BLOCK_ENTRIES
    return matrix[:] if small else matrix, names_of(frame.columns, name_by_position)


def _from_pandas(frame: Any) -> Matrix | None:
    """Return a frame of plain or sparse numbers, without Narwhals' cost per column."""
    if not (size := frame.shape[0] * frame.shape[1]):
        return None
    dtypes = set(frame.dtypes.tolist())
    if all(str(getattr(dtype, "fill_value", "")) in _ZEROS for dtype in dtypes):
        return storage.to_csr(frame.sparse.to_coo())
    if not all(map(is_plain, dtypes)):
        return None
    if size <= storage.BLOCK_ENTRIES or _is_one_array(frame):
        return frame.to_numpy(np.result_type(*dtypes))
    return storage.Columns([column.to_numpy() for _, column in frame.items()])


def names_of(labels: list[Any], name_by_position: bool) -> Array | None:
    unnamed = not (labels and name_by_position) and labels == list(range(len(labels)))
    return None if unnamed else np.array([*map(str, labels)], object)


def as_numbers(column: Any, name: str) -> Array:
    """Return the numbers of a Narwhals series, or of an array of objects."""
    is_array = isinstance(column, np.ndarray)
    return _to_float(column, f"`{name}`") if is_array else _from_series(column)


def _from_series(series: Any) -> Array:
    values = series.to_numpy()
    if is_plain(values.dtype):
        return values
    if series.dtype.is_temporal():
        values = values.astype(str)
    elif values.dtype == object:
        values = np.where(series.is_null().to_numpy(), np.nan, values)
    return _to_float(values, f"`{series.name}`")


def _is_one_array(frame: Any) -> bool:
    """Whether a pandas frame is a view of one numeric array, which it can hand over."""
    head = frame.iloc[:1]
    return np.may_share_memory(head.to_numpy(), head.to_numpy())


def _difference(fitted: list[str], given: list[str]) -> str:
    """Describe a mismatch in scikit-learn's words, which scripts may look for."""
    message = "The feature names should match those that were passed during fit.\n"
    unseen, missing = sorted({*given} - {*fitted}), sorted({*fitted} - {*given})
    for title, names in (
        ("unseen at fit time", unseen),
        ("seen at fit time, yet now missing", missing),
    ):
        if names:
            shown = [*names[:5], "..."] if len(names) > 5 else names
            message += f"Feature names {title}:\n" + "".join(f"- {n}\n" for n in shown)
    if unseen or missing:
        return message
    found, wanted = next((a, b) for a, b in zip(given, fitted, strict=False) if a != b)
    return (
        f"{message}Feature names must be in the same order as they were in fit.\n"
        f"`{found}` stands where `{wanted}` was. Select the columns in "
        "`feature_names_in_` first."
    )
