"""What estimators that learn step by step share: their examples, and their checks."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from snapline.arrays import Array, Matrix
from snapline.data import MemorySource, checks, storage
from snapline.estimators.arguments import inputs, parameters
from snapline.progress import Progress


def count(model: Any, name: str, optional: bool = False) -> Any:
    """Return an argument that must be a whole number above zero."""
    value = getattr(model, name)
    if optional and value is None:
        return None
    if not (isinstance(value, int | np.integer) and value > 0):
        raise parameters.invalid(model, name, "a whole number of 1 or more")
    return int(value)


def positive(model: Any, name: str) -> float:
    if not 0 < (value := parameters.number(model, name)) < np.inf:
        raise parameters.invalid(model, name, "a finite number above 0")
    return value


def generator(random_state: Any, stream: int = 0) -> np.random.Generator:
    """Return a generator for any of the forms that `random_state` takes."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if not isinstance(random_state, int | np.integer):
        random_state = check_random_state(random_state).randint(2**31)
    if random_state < 0:
        raise ValueError(f"random_state must be 0 or more, not {random_state}.")
    return np.random.default_rng(int(random_state) + (stream << 32))


def training_set(
    X: Matrix, y: Array, weights: Array | None, names: Array | None
) -> MemorySource:
    if not storage.is_sparse(X) and math.prod(X.shape) <= storage.BLOCK_ENTRIES:
        X = np.ascontiguousarray(X[:])  # one copy serves every epoch
    source = MemorySource(X, y, weights, None if names is None else list(names))
    if source.n_rows < X.shape[0]:  # no pass will see the rows without weight
        checks.require_finite(X, source.names)
    return source


def validation_set(
    X_val: Any, y_val: Any, train: MemorySource, encode: Callable[[Any, int], Array]
) -> MemorySource | None:
    """Return the validation rows, with `encode(y_val, n_rows)` as their targets."""
    if X_val is None and y_val is None:
        return None
    if X_val is None or y_val is None:
        raise ValueError("A validation set needs both X_val and y_val.")
    try:
        inputs.require_same_order(X_val, y=y_val)
        X, names = inputs.as_matrix(X_val)
        if X.shape[1] != train.n_columns:
            raise ValueError(f"X has {X.shape[1]} columns, not {train.n_columns}.")
        if not (names is None or train.names is None or list(names) == train.names):
            raise ValueError("X must have the training columns, in the same order.")
        checks.require_finite(X, train.names)
        y = encode(y_val, X.shape[0])
        if y.shape[1:] != train.y.shape[1:]:
            raise ValueError(f"y has {y.shape[1]} columns, not {train.y.shape[1]}.")
    except ValueError as error:
        raise ValueError(f"In the validation set: {error}") from None
    return MemorySource(X, y, None, train.names)


@contextmanager
def running(title: str, verbose: Any, source: MemorySource) -> Iterator[Progress]:
    """Show progress, and trace numbers that are not finite to their cause."""
    try:
        with np.errstate(all="ignore"), Progress(title, always=bool(verbose)) as bar:
            yield bar
    except FloatingPointError:
        checks.require_finite(source.X, source.names)
        raise ValueError(
            "The data overflow. Divide the largest columns, targets or weights by a "
            "power of ten."
        ) from None
