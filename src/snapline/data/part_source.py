"""A source for data that lies in parts: in files, or on other machines."""

import copy
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from snapline.arrays import Array
from snapline.data import budget, checks, storage
from snapline.data.allocator import reusing_memory
from snapline.data.cross_tabs import formed
from snapline.data.memory import MemorySource
from snapline.data.parts import Parts
from snapline.data.source import (
    ChosenNames,
    Rows,
    Source,
    T,
    add,
    by_value,
    spread_rows,
)
from snapline.data.threads import serial_blas

ALWAYS_AFFORDABLE = 64 * 10**6


class Contents(NamedTuple):
    """What a part holds. `length` alone counts the rows without weight too."""

    n_rows: int
    n_columns: int
    n_stored: int
    total_weight: float
    is_weighted: bool
    has_offset: bool
    is_sparse: bool
    is_coded: bool
    dtype: np.dtype[Any]
    length: int
    spare: Rows | None


class PartSource(Source):
    """Rows that are visited where their parts lie.

    Unless their `contents` are known, making one opens every part to count its rows.
    That also sets some aside, up to `reserve` bytes in all, so that `sample` need not
    open the parts again. `passes` counts the calls to `reduce`, with those on any
    source made from this one by the share of the rows that they read. `take` puts its
    rows in the order of their parts.

    >>> from snapline.data.parts import LocalParts
    >>> pieces = (Rows(np.ones((n, 2)), np.arange(n)) for n in (3, 0, 2))
    >>> source = PartSource(LocalParts.kept(pieces))
    >>> source.n_rows, int(source.reduce(lambda rows: rows.y.sum(), 2)), source.passes
    (5, 4, 1.0)
    """

    is_streamed = True

    def __init__(
        self,
        parts: Parts[Rows],
        names: Sequence[str] | None = None,
        reserve: int | None = None,
        contents: list[Contents] | None = None,
    ) -> None:
        self.names = names
        reserve = budget.piece_bytes() if reserve is None else reserve
        self._count(parts, contents or _survey(parts, reserve))
        self._all_rows, self._rows_read = self.n_rows, [0]

    def _count(self, parts: Parts[Rows], found: list[Contents]) -> None:
        filled = [i for i, contents in enumerate(found) if contents.n_rows]
        if not filled:
            raise ValueError("The data has no rows, or none with a weight above zero.")
        fields = zip(*(found[i] for i in filled), strict=True)
        lengths, widths, stored, weights, weighted, offsets, are_sparse, *more = fields
        are_coded, dtypes, _, spares = more
        self.has_offset, self.is_coded = any(offsets), all(are_coded)
        if len({*widths}) > 1:
            raise ValueError(
                f"Some parts of the data have {min(widths)} columns, and others "
                f"{max(widths)}."
            )
        self.parts, self._edges = parts.pick(filled), np.cumsum([0, *lengths])
        self.n_rows, self.n_columns = sum(lengths), widths[0]
        self.n_stored, self.total_weight = sum(stored), sum(weights)
        self.is_weighted, self.is_sparse = any(weighted), any(are_sparse)
        self.dtype = np.result_type(*{*dtypes})
        # Messages count the rows without weight too.
        edges = np.cumsum([0, *(each.length for each in found)]).tolist()
        self._spans = [slice(*edges[i : i + 2]) for i in filled]
        if self.is_sparse != all(are_sparse) or self.is_weighted != all(weighted):
            alike = partial(_alike, self.is_sparse, self.is_weighted)
            self.parts = self.parts.map(alike)
        self._spares = list(spares)

    @property
    def passes(self) -> float:
        return self._rows_read[0] / self._all_rows

    def reduce(self, visit: Callable[[Rows], T], block_rows: int) -> T:
        self._rows_read[0] += self.n_rows
        work = partial(_reduce, visit, block_rows, np.geterr())
        return self.parts.map(work, self._edges[:-1].tolist()).total()

    def sample(self, n_rows: int) -> Rows:
        n_rows = min(n_rows, self.n_rows)
        size = self.dtype.itemsize * self.n_stored * n_rows // self.n_rows
        if size > max(budget.limit(), ALWAYS_AFFORDABLE):
            raise ValueError(
                f"This fit needs {n_rows:,} rows ({size / 1e6:,.0f} MB) in memory "
                "together, which is over the budget. Raise it with "
                "snapline.memory_budget or --memory."
            )
        spread = spread_rows(self.n_rows, n_rows)
        counts = np.diff(np.searchsorted(spread, self._edges)).tolist()
        spares = self._spares
        short = [
            i
            for i, (count, spare) in enumerate(zip(counts, spares, strict=True))
            if count > (len(spare.y) if spare else 0)
        ]
        if short:
            fetched = self.parts.pick(short).map(_sample, [counts[i] for i in short])
            spares = [*spares]
            for i, rows in zip(short, fetched.gather(), strict=True):
                spares[i] = rows
        samples = [
            _alike(self.is_sparse, self.is_weighted, _opened(spare).sample(count))
            for spare, count in zip(spares, counts, strict=True)
            if spare and count
        ]
        X, *others, _ = zip(*samples, strict=True)
        joined = [None if each[0] is None else np.concatenate(each) for each in others]
        if not self.is_sparse:
            return Rows._make([np.concatenate(X), *joined, 0])
        return Rows._make([sparse.vstack([x.tocsr() for x in X], "csr"), *joined, 0])

    def take(self, rows: Array, boost: Array | None = None) -> Self:
        homes = by_value(np.searchsorted(self._edges, rows, "right") - 1)
        within = [_compact(rows[group] - self._edges[home]) for home, group in homes]
        boosts = [None if boost is None else boost[group] for _, group in homes]
        parts = self.parts.pick(home for home, _ in homes)
        return self._of(parts.map(_taken, within, boosts))

    def select(self, columns: slice | Array) -> Self:
        kept, change = np.arange(self.n_columns)[columns], partial(_columns, columns)
        other = copy.copy(self)
        other.parts, other.n_columns = self.parts.map(change), len(kept)
        other.n_stored = self.n_stored * len(kept) // self.n_columns  # if sparse, about
        other.names = ChosenNames(self.names, kept)
        other.ranges, other._spares = None, [s and change(s) for s in self._spares]
        return other

    def beside(self, **arrays: Array | None) -> Self:
        given = {name: values for name, values in arrays.items() if values is not None}
        cut = [{k: v[span] for k, v in given.items()} for span in self._spans]
        other = copy.copy(self)
        other.parts, other._spares = self.parts.map(_beside, cut), [None] * len(cut)
        other.has_offset |= "offset" in given
        return other

    def map_rows(self, change: Callable[[Rows], Rows]) -> Self:
        """Return a source of `change(part)`, which is worked out anew in each pass."""
        return self._of(self.parts.map(change))

    def require_finite(self) -> None:
        find = partial(_first_fault, self.names)
        for fault in self.parts.map(
            find, [span.start for span in self._spans]
        ).gather():
            if fault:
                raise fault

    def _of(self, parts: Parts[Rows]) -> Self:
        other = copy.copy(self)
        other._count(parts, _survey(parts, 0))
        other.ranges = None
        return other


def _survey(parts: Parts[Rows], reserve: int) -> list[Contents]:
    return parts.map(partial(contents_of, reserve // (len(parts) or 1))).gather()


def _compact(rows: Array) -> Array | slice:
    """Return positions in the form that is least to send, since each pass does."""
    if (np.diff(rows) == 1).all():
        return slice(int(rows[0]), int(rows[-1]) + 1)
    return rows.astype(np.min_scalar_type(rows.max()))


# What follows runs where the parts are.


def _opened(part: Rows) -> MemorySource:
    return MemorySource.of(part)


def contents_of(reserve: int, part: Rows) -> Contents:
    """Count a part's rows, and spare about `reserve` bytes of them."""
    source = _opened(part)
    count = reserve * source.n_rows // (8 * (source.n_stored + source.n_rows) + 1)
    counts = {field: getattr(source, field) for field in Contents._fields[:-2]}
    spare = _sample(part, count) if count else None
    return Contents(**counts, length=len(part.y), spare=spare)


def _alike(is_sparse: bool, is_weighted: bool, part: Rows) -> Rows:
    if is_sparse and not storage.is_sparse(part.X):
        part = part._replace(X=sparse.csr_array(part.X[:], dtype=float))
    if is_weighted and part.weights is None:
        part = part._replace(weights=np.ones(len(part.y)))
    return part


def _reduce(
    visit: Callable[[Rows], T], block_rows: int, errors: Any, part: Rows, first: int
) -> T:
    source = _opened(part)
    count = -(-source.n_rows // block_rows)
    edges = (source.n_rows * i // count for i in range(count + 1))

    def visit_block(span: tuple[int, int]) -> T:
        rows = source.rows(*span)
        # An array that came over the network may lie askew, which BLAS cannot use.
        X = rows.X if source.is_sparse else np.require(rows.X, requirements="A")
        return visit(rows._replace(X=X, start=first + rows.start))

    with serial_blas, reusing_memory(), np.errstate(**errors):
        return formed(reduce(add, map(visit_block, pairwise(edges))))


def _taken(part: Rows, rows: Array | slice, boost: Array | None) -> Rows:
    source = _opened(part)
    if isinstance(rows, slice):
        if boost is None and rows == slice(0, source.n_rows):
            return part
        rows = np.arange(rows.start, rows.stop)
    return source.take(rows.astype(np.intp), boost).held


def _beside(part: Rows, arrays: dict[str, Any]) -> Rows:
    return part._replace(**arrays)


def _columns(columns: slice | Array, part: Rows) -> Rows:
    return part._replace(X=storage.take_columns(part.X, columns))


def _sample(part: Rows, n_rows: int) -> Rows:
    """Return rows that hold on to no file and to no larger array."""
    return copy.deepcopy(_opened(part).sample(n_rows))


def _first_fault(
    names: Sequence[str] | None, part: Rows, first: int
) -> ValueError | None:
    try:
        checks.require_finite(part.X, names, first)
    except ValueError as fault:
        return fault
    return None
