"""Cut X, y and the weights into matching parts, where X is Dask's or in a file."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import Rows, checks, cluster, mapped
from snapline.data.part_source import PartSource
from snapline.data.parts import LocalParts, Parts
from snapline.estimators.arguments import inputs, targets

Reader = Callable[[Any, int], tuple[Array, Any]]


class _Checked(NamedTuple):
    """A part's targets and weights, and what the caller must know of them."""

    y: Array
    weights: Array | None
    summary: Any


class Pieces:
    """The parts of X that have rows, and beside each its checked y and weights.

    `read(y, n_rows)` checks a part's y, and returns it with a note on it. `notes` holds
    those, each with the part's total weight for every value of y if y holds codes.
    """

    def __init__(
        self, X: Matrix, names: Array | None, y: Any, weights: Any, read: Reader
    ) -> None:
        self.names = None if names is None else list(names)
        targets.require_given(y)
        parts, lengths, (y, weights) = _held(X, y, weights)
        edges = np.cumsum([0, *lengths])
        if not edges[-1]:
            raise ValueError("X has no rows.")
        filled = np.flatnonzero(lengths).tolist()
        self.X, edges = parts.pick(filled), np.unique(edges)
        self.checked: Parts[Any] = self.X.map(
            partial(_check, read, self.names),
            _cut(y, edges, "y"),
            _cut(weights, edges, "sample_weight"),
            edges[:-1].tolist(),
        ).keep()
        self.notes = self.checked.map(_summary).gather()
        for note in self.notes:
            if isinstance(note, Exception):
                raise note

    def source(self, *each: Sequence[Any]) -> PartSource:
        """Return the rows. `each` gives a part's target and factor for each code."""
        checked = self.checked.map(_decoded, *each).keep() if each else self.checked
        return PartSource(self.X.map(_rows, checked), self.names, reserve=0)


def counting_from(first: int, error: Exception) -> Exception:
    """Return an error about a part, with its row counted in the whole."""
    message = re.sub(
        r"(?<= [Rr]ow )\d+", lambda m: str(first + int(m[0])), str(error), count=1
    )
    return type(error)(message)


def _held(X: Matrix, *others: Any) -> tuple[Parts[Matrix], list[int], list[Any]]:
    """Return the parts of X and their lengths. Dask's `others` come back held too."""
    if isinstance(X, mapped.Mapped):
        spans = list(pairwise([*range(0, len(X), X.piece_rows), len(X)]))
        local = LocalParts(partial(X.piece, *span) for span in spans)
        return local, [stop - start for start, stop in spans], list(others)

    lazy = [X.data] * (X.held is None) + [*filter(cluster.is_dask, others)]
    given = [cluster.DaskParts.of(data) for data in lazy]
    if X.is_frame and X.held is None:
        given[0] = given[0].map(_try_matrix)
    held = map(_with_lengths, lazy, cluster.keep_together(*given) if given else [])
    parts, lengths = X.held = X.held or next(held)
    values = [next(held) if cluster.is_dask(other) else other for other in others]
    return parts.map(inputs.as_part), lengths, values


class _Held(NamedTuple):
    parts: Parts[Any]
    lengths: list[int]


def _with_lengths(data: Any, parts: Parts[Any]) -> _Held:
    if hasattr(data, "chunks") and not np.isnan(data.shape[0]):
        return _Held(parts, list(data.chunks[0]))
    lengths: list[Any] = parts.map(_length).gather()
    for position, length in enumerate(lengths):
        if isinstance(length, Exception):
            raise counting_from(sum(lengths[:position]), length)
    return _Held(parts, lengths)


def _cut(values: Any, edges: Array, name: str) -> Any:
    """Return the values for the rows between each pair of edges."""
    spans = list(pairwise(edges.tolist()))
    if values is None or np.isscalar(values):
        return [values] * len(spans)
    if not isinstance(values, _Held):
        values = mapped.streamed(targets.as_array(values))
        targets.require_length(len(values), edges[-1], name)
        if isinstance(values, mapped.Mapped):
            return [values.piece(*span) for span in spans]
        return [values[start:stop] for start, stop in spans]

    theirs = np.cumsum([0, *values.lengths])
    targets.require_length(theirs[-1], edges[-1], name)
    firsts = np.searchsorted(theirs, edges[:-1], "right") - 1
    groups = map(range, firsts, np.searchsorted(theirs, edges[1:]))
    skips = (edges[:-1] - theirs[firsts]).tolist()
    return values.parts.group(groups).map(_joined, skips, np.diff(edges).tolist())


# What follows runs where the parts are. It returns bad input's errors, not to raise
# them, so that the caller hears of the first one and the workers log none.


def _try_matrix(part: Any) -> Matrix | Exception:
    try:
        return inputs.as_part(part)
    except (TypeError, ValueError) as error:
        return error


def _length(part: Any) -> int | Exception:
    return part if isinstance(part, Exception) else part.shape[0]


def _joined(pieces: list[Any], skip: int, length: int) -> Array:
    arrays = [np.asanyarray(piece) for piece in pieces if len(piece)]
    join = np.ma.concatenate if any(map(np.ma.is_masked, arrays)) else np.concatenate
    return (arrays[0] if len(arrays) == 1 else join(arrays))[skip : skip + length]


def _check(
    read: Reader, names: list[str] | None, X: Matrix, y: Any, weights: Any, first: int
) -> _Checked | Exception:
    y, weights = (
        v[:].copy() if isinstance(v, mapped.Mapped) else v for v in (y, weights)
    )
    try:
        y, note = read(y, X.shape[0])
        weights = targets.as_weights(weights, len(y), allow_all_zero=True)
        if weights is not None and not weights.all():
            checks.require_finite(X, names)  # no pass will see the rows without weight
    except (TypeError, ValueError) as error:
        return counting_from(first, error)
    totals = np.bincount(y, weights) if y.dtype.kind == "u" else None
    return _Checked(np.ascontiguousarray(y), weights, (note, totals))


def _summary(checked: _Checked | Exception) -> Any:
    return checked if isinstance(checked, Exception) else checked.summary


def _decoded(checked: _Checked, values: Array, factors: Array | None) -> _Checked:
    codes, weights, _ = checked
    if factors is not None:
        weights = factors[codes] * (1 if weights is None else weights)
    return _Checked(values[codes], weights, None)


def _rows(X: Matrix, checked: _Checked) -> Rows:
    return Rows(X, checked.y, checked.weights)
