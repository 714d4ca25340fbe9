"""What the objective asks of data, wherever that data lives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from snapline.arrays import Array, Matrix

T = TypeVar("T")
_GOLDEN_RATIO = 0.6180339887498949


class Rows(NamedTuple):
    """A block of examples in memory, and where in its source it starts.

    `offset` is added to the scores, and has a column for each if there are several.
    Only standard errors need the last two
    arrays: how many equal observations a row stands for, which its weight includes,
    and the ids of its clusters, a column for each way of clustering.
    """

    X: Matrix
    y: Array
    weights: Array | None = None
    offset: Array | None = None
    frequency: Array | None = None
    clusters: Array | None = None
    start: int = 0

    def pick(self, X: Matrix, chosen: slice | Array, start: int = 0) -> "Rows":
        """Return the chosen rows, given their part of X."""
        others: list[Any] = [None if v is None else v[chosen] for v in self[1:-1]]
        return Rows._make([X, *others, start])

    def with_offset(self, scores: Array) -> Array:
        """Add the offset to scores, of which several models' may be stacked."""
        if self.offset is None or self.offset.ndim == 1:
            return scores if self.offset is None else scores + self.offset
        offset = self.offset.T
        return (scores.reshape(-1, *offset.shape) + offset).reshape(scores.shape)


class Source(ABC):
    """Examples that are visited block by block. Every weight is positive."""

    n_rows: int
    n_columns: int
    n_stored: int
    total_weight: float
    is_weighted: bool
    has_offset: bool
    is_sparse: bool
    dtype: np.dtype[Any]
    names: Sequence[str] | None
    # Whether the rows lie in files or on other machines. Passes are then dear, and a
    # visitor may run on a copy of what it holds, so it must return all that it finds.
    is_streamed = False
    # Whether sparse rows are level codes, whose Gram matrix costs only a few passes.
    is_coded = False
    # Each column's lowest and highest entry, where those are known without a pass.
    ranges: tuple[Array, Array] | None = None
    # What was subtracted from each column, whose entries were rounded at that size.
    origin: Array | float = 0.0

    @abstractmethod
    def reduce(self, visit: Callable[[Rows], T], block_rows: int) -> T:
        """Apply `visit` to blocks of about `block_rows` rows and `add` the results."""

    @abstractmethod
    def sample(self, n_rows: int) -> Rows:
        """Return up to `n_rows` rows, spread over the source and always the same."""

    @abstractmethod
    def take(self, rows: Array, boost: Array | None = None) -> "Source":
        """Return a source of these rows, with their weights multiplied by `boost`."""

    @abstractmethod
    def select(self, columns: slice | Array) -> "Source":
        """Return a source of these columns."""

    @abstractmethod
    def map_rows(self, change: Callable[[Rows], Rows]) -> "Source":
        """Return a source of changed rows. Their X and weights stay as they are."""

    @abstractmethod
    def beside(self, **arrays: Array | None) -> "Source":
        """Return a source with these arrays of `Rows`, such as `offset`.

        They have an entry for each row that was given, even one without weight.
        """

    @abstractmethod
    def require_finite(self) -> None:
        """Raise ValueError at the first NaN or infinity, naming its row and column."""


class ChosenNames(Sequence[str]):
    """The names of some columns, which are only looked up for a message."""

    def __init__(self, names: Sequence[str] | None, columns: Array) -> None:
        self.names, self.columns = names, columns

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, position: Any) -> Any:
        column = self.columns[position]
        return f"x{column}" if self.names is None else self.names[column]


def spread_rows(length: int, count: int) -> Array:
    """Pick a row from each of `count` stretches, at offsets that follow no period."""
    steps = np.arange(count + 1)
    edges = steps * length // count
    offsets = np.modf(steps[:-1] * _GOLDEN_RATIO)[0] * (edges[1:] - edges[:-1])
    return edges[:-1] + offsets.astype(np.intp)


def by_value(keys: Array) -> list[tuple[int, Array]]:
    """Return each distinct key, in order, with the positions that hold it."""
    order = np.argsort(keys, kind="stable")
    values, firsts = np.unique(keys[order], return_index=True)
    return list(zip(values.tolist(), np.split(order, firsts[1:]), strict=False))


def add(total: Any, part: Any, in_place: bool = False) -> Any:
    """Add two blocks' results: tuples entry by entry, arrays in float64.

    `in_place` is for a total that an earlier `add` made.
    """
    if type(total) is tuple:
        return tuple(add(*pair, in_place) for pair in zip(total, part, strict=True))
    if isinstance(total, np.ndarray):
        return np.add(total, part, total if in_place else None, dtype=np.float64)
    return total + part
