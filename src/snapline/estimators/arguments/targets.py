"""Check targets, labels and weights, and put them in the form that losses take."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, column_or_1d

from snapline.arrays import Array
from snapline.data import cluster, device
from snapline.estimators.arguments.inputs import (
    is_plain,
    require_numbers,
    require_unmasked,
)


def n_targets(y: Array) -> int:
    return y.shape[1] if y.ndim == 2 else 1


def at_hand(values: Any) -> Any:
    """Bring a value for each row here from a device or from Dask."""
    return values.compute() if cluster.is_dask(values) else device.to_host(values)


def as_array(y: Any) -> Array:
    """Return targets, labels or weights as an array, unchecked."""
    if isinstance(y, list | tuple) and len({isinstance(v, str) for v in y}) > 1:
        return np.array(y, object)  # NumPy would turn 1 and NaN into text
    return np.asanyarray(at_hand(y))


def as_targets(y: Any, n_rows: int) -> Array:
    """Return finite float64 targets, with one dimension or two."""
    if type(y) is not np.ndarray:
        require_given(y)
        y = at_hand(y)
    values = np.asarray(y)
    if values.ndim in (1, 2) and values.size and is_plain(values.dtype):
        y = values.astype(float, copy=False)
    else:
        require_numbers(values, "y")
        y = check_array(
            y,
            ensure_2d=False,
            dtype=float,
            ensure_all_finite=False,
            ensure_min_samples=0,
            input_name="y",
        )
    require_length(len(y), n_rows, "y")
    _require_finite(y, "y")
    return y


def as_labels(y: Any, n_rows: int) -> tuple[Array, Array]:
    """Return the sorted classes, and each row's position among them."""
    if type(y) is not np.ndarray:
        require_given(y)
        y = np.asarray(as_array(y))
    if y.ndim != 1:
        y = column_or_1d(y, warn=True)
    require_length(len(y), n_rows, "y")
    if y.dtype.kind == "f":
        _require_finite(y, "y")
        if (fractional := y != np.floor(y)).any():
            row = fractional.argmax()
            raise ValueError(
                f"Unknown label type: continuous. Row {row} of y holds {y[row]}, which "
                "is no class. Use a regressor, or give the classes as text."
            )
    if y.dtype.kind in "biuf":
        low, high = y.min().item(), y.max().item()
        if high - low < 2**16 and abs(low) < 2**31:  # counting is faster than sorting
            offsets = y.astype(np.intp)
            offsets -= int(low)
            present = np.bincount(offsets) > 0
            classes = (present.nonzero()[0] + int(low)).astype(y.dtype)
            complete = len(classes) == len(present)
            return classes, offsets if complete else (present.cumsum() - 1)[offsets]
    return _hashed_labels(y) if y.dtype.kind in "OT" else _sorted_labels(y)


def as_offset(offset: Any, n_rows: int, n_scores: int) -> Array:
    """Return a finite offset for each row, with a column for each of several scores."""
    require_unmasked(offset, "offset")
    values = np.asarray(at_hand(offset), dtype=float)
    shape = (n_rows, n_scores) if n_scores > 1 else (n_rows,)
    if values.shape not in ((), shape, (n_rows, n_scores)):
        each = f" and each of the {n_scores} classes or targets" * (n_scores > 1)
        raise ValueError(
            f"offset needs a number for each row{each}: shape {shape}. "
            f"Got {values.shape}."
        )
    values = values.reshape(shape) if values.ndim else np.full(shape, values)
    _require_finite(values, "offset")
    return values


def as_weights(
    sample_weight: Any, n_rows: int, allow_all_zero: bool = False
) -> Array | None:
    """Return finite, non-negative float64 weights that are not all zero."""
    if sample_weight is None:
        return None
    require_unmasked(sample_weight, "sample_weight")
    weights = np.asarray(at_hand(sample_weight), dtype=float)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.ndim != 1:
        raise ValueError(
            f"Sample weights must be 1D array or scalar, not {weights.shape}."
        )
    require_length(len(weights), n_rows, "sample_weight")
    _require_finite(weights, "sample_weight")
    if weights[row := weights.argmin()] < 0:
        raise ValueError(f"sample_weight is negative in row {row}: {weights[row]}.")
    if not (allow_all_zero or weights.any()):
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights


def with_class_weight(
    class_weight: Any, classes: Array, codes: Array, weights: Array | None
) -> Array | None:
    """Multiply the rows' weights by those of their classes."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, dict):
        labels = classes.tolist()
        unknown = [label for label in class_weight if label not in labels]
        if unknown and any(label not in class_weight for label in labels):
            raise ValueError(
                f"class_weight names {unknown}, but the classes are {labels}."
            )
        by_class = np.array([class_weight.get(label, 1) for label in labels], float)
        if not (valid := np.isfinite(by_class) & (by_class >= 0)).all():
            label = labels[valid.argmin()]
            raise ValueError(
                f"class_weight for {label!r} is {class_weight[label]}; it must be "
                "finite and not negative."
            )
    elif class_weight == "balanced":
        totals = np.bincount(codes, weights, len(classes))
        by_class = totals.sum() / np.count_nonzero(totals) / np.where(totals, totals, 1)
    else:
        raise ValueError(
            f"class_weight must be a dict, 'balanced' or None, not {class_weight!r}."
        )
    return by_class[codes] if weights is None else by_class[codes] * weights


def weighted_classes(
    classes: Array, codes: Array, weights: Array | None
) -> tuple[Array, Array]:
    """Leave out classes with no weight, and require two that have some."""
    counted = ""
    if weights is not None and not (kept := np.bincount(codes, weights) > 0).all():
        classes, codes = classes[kept], np.maximum(kept.cumsum() - 1, 0)[codes]
        counted = " with a weight above zero"
    if len(classes) < 2:
        found = (
            f"only one class{counted}: {classes.tolist()[0]!r}"
            if len(classes)
            else f"no class{counted}"
        )
        raise ValueError(f"A classifier needs at least 2 classes, but y has {found}.")
    return classes, codes


def _sorted_labels(y: Array) -> tuple[Array, Array]:
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported as labels.")
    if y.dtype.kind in "Mm":
        _require_finite(y, "y")
    classes = np.unique(y)
    return classes, np.searchsorted(classes, y)


def _hashed_labels(y: Array) -> tuple[Array, Array]:
    labels = y.tolist()
    distinct = set(labels)
    for label in distinct:
        if _is_missing(label):
            row = next(i for i, value in enumerate(labels) if value is label)
            raise ValueError(f"y has a missing label ({label}) in row {row}.")
    if all(isinstance(label, float) for label in distinct):
        return as_labels(y.astype(float), len(y))
    try:
        ordered = sorted(distinct)
    except TypeError:
        if len(kinds := sorted({type(label).__name__ for label in distinct})) > 1:
            raise ValueError(
                f"Unknown label type: y mixes {' and '.join(kinds)}. Use one type."
            ) from None
        ordered = sorted(distinct, key=repr)
    position = {label: k for k, label in enumerate(ordered)}
    codes = np.fromiter(map(position.__getitem__, labels), np.intp, len(labels))
    return np.fromiter(ordered, object), codes


def _is_missing(label: Any) -> bool:
    """None, or a value such as NaN or pandas' NA, which does not equal itself."""
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)


def require_given(y: Any) -> None:
    if y is None:
        raise ValueError(
            "This estimator requires y to be passed, but the target y is None."
        )
    if sparse.issparse(y):
        raise TypeError("y is sparse, but dense data is required. Use y.toarray().")
    require_unmasked(y, "y")


def require_length(length: int, n_rows: int, name: str) -> None:
    if length != n_rows:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: X has "
            f"{n_rows} rows, but {name} has {length}."
        )


def _require_finite(values: Array, name: str) -> None:
    if not (finite := np.isfinite(values)).all():
        where = tuple(np.argwhere(~finite)[0])
        what = "NaN" if np.isnan(values[where]) else "infinity"
        column = f", column {where[1]}" if len(where) > 1 else ""
        raise ValueError(f"Input {name} contains {what} in row {where[0]}{column}.")
