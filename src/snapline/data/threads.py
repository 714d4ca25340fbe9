"""Share a pass over the data between threads."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from contextvars import copy_context
from functools import cache, cached_property, partial
from typing import Any, Generic

from threadpoolctl import ThreadpoolController

from snapline import progress
from snapline.data.source import T, add

_MANY_CELLS = 2_000_000


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@cache
def multiplies_in_place() -> bool:
    """Whether BLAS has kernels that multiply small matrices without copying them."""
    kinds = {library.get("architecture") for library in _blas().info()}
    return bool(kinds & {"SkylakeX", "Cooperlake", "SapphireRapids"})


def _set_blas_threads(counts: list[int]) -> None:
    for library, count in zip(_blas().lib_controllers, counts, strict=True):
        library.set_num_threads(count)
        # For OpenBLAS, threadpoolctl heeds no other thread until this one lets go.
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


class _SerialBlas:
    """Hold BLAS at one thread while any pass runs; give the count that it had.

    That count is the user's wish, from OMP_NUM_THREADS, joblib or threadpoolctl.
    """

    def __init__(self) -> None:
        self.counts: list[int] = []
        self.lock, self.holders = threading.Lock(), 0
        self.pool = ThreadPoolExecutor(os.cpu_count())

    def __enter__(self) -> int:
        with self.lock:
            if not self.holders:
                self.counts = [each.num_threads for each in _blas().lib_controllers]
                self._limit([1] * len(self.counts))
            self.holders += 1
            return min(self.counts or [os.cpu_count() or 1])

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                self._limit(self.counts)

    def _limit(self, counts: list[int]) -> None:
        try:
            _set_blas_threads(counts)
        except KeyboardInterrupt:
            _set_blas_threads(self.counts)
            raise

    def after_fork(self) -> None:
        """Forget the parent's passes, whose threads the child does not have."""
        if self.holders:
            _set_blas_threads(self.counts)
        self.lock, self.holders = threading.Lock(), 0
        self.pool = ThreadPoolExecutor(os.cpu_count())


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.after_fork)


class unlocked_property(cached_property[T]):
    """A cached property that threads can work out for several objects at once.

    Until Python 3.12, a `cached_property` has one lock for all of them.
    """

    def __init__(self, function: Callable[[Any], T]) -> None:
        super().__init__(function)
        self.lock = nullcontext()


class Background(Generic[T]):
    """A call for a spare thread. If none has begun it, `result` makes it itself.

    So a pass within a pass never waits for a thread.
    """

    def __init__(self, function: Callable[..., T], *arguments: Any) -> None:
        # The pool keeps a task after its end, so making the call empties this list.
        self.pending = [partial(copy_context().run, partial(function, *arguments))]
        try:
            self.future = serial_blas.pool.submit(self._call)
        except RuntimeError as error:  # pools close when the main thread ends
            if "shutdown" not in str(error):
                raise
            self.future = Future()

    def _call(self) -> T:
        return self.pending.pop()()

    def result(self) -> T:
        return self._call() if self.future.cancel() else self.future.result()

    def abandon(self) -> None:
        if not self.future.cancel():
            wait([self.future])
        self.pending.clear()


def sum_over_ranges(visit: Callable[[int, int], T], length: int, size: int) -> T:
    """Add up `visit(start, stop)` over ranges of at most `size` that cover `length`.

    Each thread takes a fixed share in order, so the result is repeatable.
    """
    if length <= size:
        return visit(0, length)
    stopped = threading.Event()

    def run(share: int) -> Any:
        first, last = length * share // n_threads, length * (share + 1) // n_threads
        count = -((first - last) // size)
        total = None
        for index in range(count):
            if stopped.is_set():
                break
            start, stop = (
                first + (last - first) * i // count for i in (index, index + 1)
            )
            part = visit(start, stop)
            total = add(total, part, index > 1) if index else part
            if share == 0:
                progress.advance((index + 1) / count)
        return total

    with serial_blas as available:
        n_threads, others = min(available, -(-length // size)), []
        try:
            for share in range(1, n_threads):
                others.append(Background(run, share))
            total = run(0)
            for other in others:
                total = add(total, other.result())
            return total
        except BaseException:
            stopped.set()  # on Ctrl-C or an error, the others leave after one block
            for other in others:
                other.abandon()
            raise


def map_columns(visit: Callable[[Any], T], columns: Sequence, n_rows: int) -> list[T]:
    """Visit each column, on several threads if there are millions of cells."""

    def visit_range(start: int, stop: int) -> list[T]:
        return [*map(visit, columns[start:stop])]

    return sum_over_ranges(visit_range, len(columns), _MANY_CELLS // (n_rows + 1) + 1)
