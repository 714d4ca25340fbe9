"""Data in pieces that need not be in memory together, nor on this machine."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial, reduce
from typing import Any, Generic, TypeVar

from snapline import progress
from snapline.data import budget
from snapline.data.source import T, add
from snapline.data.spill import Store
from snapline.data.threads import serial_blas

P = TypeVar("P")


class Parts(ABC, Generic[P]):
    """Pieces of data, in order.

    Functions on pieces may run on any thread or machine, and more than once. They
    must change nothing, and hold nothing large.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __iter__(self) -> Iterator[P]:
        """Bring the pieces here, a few at a time."""

    @abstractmethod
    def map(self, function: Callable[..., T], *each: Iterable[Any]) -> "Parts[T]":
        """Return `function(piece, *its entries of each)` for every piece, lazily.

        Each has an entry for every piece: a list, or parts that lie in the same place.
        """

    @abstractmethod
    def pick(self, positions: Iterable[int]) -> "Parts[P]":
        """Return only these pieces, lazily."""

    @abstractmethod
    def group(self, groups: Iterable[Iterable[int]]) -> "Parts[list[P]]":
        """Return a list of pieces for each group of positions, lazily."""

    @abstractmethod
    def keep(self) -> "Parts[P]":
        """Compute the pieces once, and hold them for as long as the result lives."""

    def gather(self) -> list[P]:
        """Return all the pieces, which should be small."""
        return [piece for piece in self]

    def total(self) -> P:
        """Add up the pieces, in order."""
        return reduce(add, self)

    def __getitem__(self, position: int) -> P:
        return self.pick([position]).gather()[0]


class LocalParts(Parts[P]):
    """Pieces on this machine, each given as a function that loads it.

    >>> words = LocalParts.kept(["snap", "line"])
    >>> words.map(str.upper).gather(), words.map(len).total(), words[1]
    (['SNAP', 'LINE'], 8, 'line')
    """

    def __init__(self, loaders: Iterable[Callable[[], P]]) -> None:
        self._loaders = list(loaders)

    @classmethod
    def kept(cls, pieces: Iterable[T]) -> "LocalParts[T]":
        """Hold a stream of pieces: in memory within the budget, on disk beyond it."""
        store = Store()
        try:
            return LocalParts(map(store.put, pieces))
        except BaseException:
            store.close()  # a traceback, which a notebook keeps, would hold it open
            raise

    def __len__(self) -> int:
        return len(self._loaders)

    def __iter__(self) -> Iterator[P]:
        if len(self) == 1:
            yield self._loaders[0]()
            return
        with serial_blas as available:
            n_threads = min(available, budget.pieces_at_once())
            with ThreadPoolExecutor(n_threads) as pool:
                coming: deque[Future[P]] = deque()
                for index in range(len(self)):
                    first, last = index + len(coming), index + n_threads
                    for load in self._loaders[first : last + 1]:
                        coming.append(pool.submit(copy_context().run, load))
                    yield coming.popleft().result()
                    progress.advance((index + 1) / len(self))

    def map(self, function: Callable[..., T], *each: Iterable[Any]) -> "LocalParts[T]":
        columns = (
            column._loaders
            if isinstance(column, LocalParts)
            else [partial(same, entry) for entry in column]
            for column in (self, *each)
        )
        return LocalParts(
            partial(_apply, function, loaders) for loaders in zip(*columns, strict=True)
        )

    def pick(self, positions: Iterable[int]) -> "LocalParts[P]":
        return LocalParts(self._loaders[position] for position in positions)

    def group(self, groups: Iterable[Iterable[int]]) -> "LocalParts[list[P]]":
        return LocalParts(
            partial(_apply, listed, self.pick(group)._loaders) for group in groups
        )

    def keep(self) -> "LocalParts[P]":
        return self.kept(self)


def listed(*pieces: P) -> list[P]:
    return list(pieces)


def same(value: T) -> T:
    return value


def _apply(function: Callable[..., T], loaders: Sequence[Callable[[], Any]]) -> T:
    return function(*(load() for load in loaders))
