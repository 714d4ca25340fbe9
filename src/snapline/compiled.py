"""Kernels: plain Python functions that Numba compiles when a job is large enough.

Whatever plain functions a kernel calls by name are compiled with it, as are functions
given as its first arguments. So a formula is written once, for arrays and for loops.
"""

import hashlib
import inspect
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, reduce, wraps
from itertools import takewhile
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

# Python runs this many lines of arithmetic in the half second that Numba takes to load.
SMALL_JOB = 2_000_000
# Beside that wait: loading one more kernel from the disk, and compiling one.
_ONE_MORE, _COMPILING = 0.02, 6
# Up to this many turns, scalars are quicker than a NumPy call.
_SHORT_LOOP = 4
# The other fastmath flags assume that NaN and infinity never occur.
_REORDERING = {"reassoc", "contract"}
_OPTIONS: Any = {"error_model": "numpy"}

_stand_ins: dict[Callable[..., Any], Callable[..., Any]] = {}
_in_use: set[Any] = set()
_lock = threading.RLock()


class Kernel:
    """A function with a `plain` and a `compiled` form, which releases the GIL.

    Sums may be reordered, so keep compensated sums out of kernels. Ctrl-C is seen only
    between calls, so keep each call short.

    >>> @Kernel
    ... def total(values):
    ...     return sum(values)
    >>> total.for_job(3)([1, 2, 3])
    6
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.plain = function
        self.__doc__ = function.__doc__
        self._lines_run: Counter[Any] = Counter()

    def for_job(self, steps: float) -> Callable[..., Any]:
        """Return the form for a job that would run about `steps` lines of Python.

        For results that must repeat to the bit although the two forms round
        differently: the choice depends on the job alone.
        """
        return self.plain if steps <= SMALL_JOB else self.compiled

    def compiled(self, *arguments: Any) -> Any:
        return self._call(self._form(arguments, reorders=True), arguments)

    def _pays(self, steps: float, arguments: tuple[Any, ...]) -> bool:
        """Count a job, and say if the jobs so far outlast the wait for compiled code.

        `steps` is the job's time without that code, in lines of Python. So nobody waits
        for Numba longer than the work would have taken.
        """
        form = self._form(arguments, reorders=False)
        self._lines_run[form] += int(steps)
        lines = self._lines_run[form]
        if form in _in_use or lines > _COMPILING * SMALL_JOB:
            return True
        return lines > SMALL_JOB * (_ONE_MORE if _in_use else 1) and _is_on_disk(*form)

    def in_order(self, steps: float, *arguments: Any) -> Any:
        """Run in Python until compiled code pays.

        Nothing is reordered, so the result is the same to the bit either way, provided
        that the kernel keeps to loops, arithmetic, `summed` and the `math` module.
        """
        if self._pays(steps, arguments):
            return self._call(self._form(arguments, reorders=False), arguments)
        return self.plain(*arguments)

    def _form(self, arguments: tuple[Any, ...], reorders: bool) -> tuple[Any, ...]:
        """Return all that calls for a compilation of its own."""
        functions = tuple(takewhile(FunctionType.__instancecheck__, arguments))
        return self.plain, functions, reorders, _type_of(arguments)

    def _call(self, form: tuple[Any, ...], arguments: tuple[Any, ...]) -> Any:
        _in_use.add(form)
        return _dispatcher(*form)(arguments[len(form[1]) :])


def _type_of(value: Any) -> Any:
    """Tell apart the arguments that Numba does, without loading it."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        layout = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
        return value.dtype.char, value.ndim, layout, flags.writeable
    if isinstance(value, tuple):
        return tuple(map(_type_of, value))
    return "float" if isinstance(value, float) else type(value).__name__


def prefetch(values: Any, position: int) -> None:
    """Have compiled code bring a flat position into the cache, without waiting."""


def compiled_as(loops: Callable[..., Any]) -> Callable[[F], F]:
    """Have kernels compile `loops` in place of a function that only suits NumPy."""

    def decorate(function: F) -> F:
        _stand_ins[function] = loops
        return function

    return decorate


def only_compiled(hint: F) -> F:
    """Have Python skip a function whose one use is to speed up compiled code."""

    @wraps(hint)
    def skip(*_: Any) -> None:
        pass

    return compiled_as(hint)(cast(F, skip))


def _each_in_turn(start: Any, stop: Any) -> range:
    """An index that might be negative would keep the loop from being vectorised."""
    return range(np.uintp(start), np.uintp(stop))


@compiled_as(_each_in_turn)
def each(start: Any, stop: Any) -> Iterable[Any]:
    """Give the indices for a loop whose turns are independent of each other.

    In Python a long loop gets them as one slice, so that its body runs once, in NumPy.
    """
    return range(start, stop) if stop - start <= _SHORT_LOOP else (slice(start, stop),)


def _single_term(term: Any) -> Any:
    return term


@compiled_as(_single_term)
def summed(terms: Any) -> Any:
    """Add up what a turn of `each` gives, from the left as the compiled loop does."""
    return np.add.accumulate(terms)[-1] if terms.ndim else terms


@cache
def _is_on_disk(*form: Any) -> bool:
    dispatcher = _dispatcher(*form)
    folder, name = dispatcher.stats.cache_path, dispatcher.py_func.__qualname__
    return folder is not None and any(Path(folder).glob(f"*{name}-*.nbi"))


def _dispatcher(*form: Any) -> Any:
    with _lock:
        _hold_during_fork(_lock)
        return _make_dispatcher(*form)


@cache
def _make_dispatcher(
    kernel: Any, functions: tuple[Any, ...], reorders: bool, types: Any
) -> Any:
    import numba
    from numba.core.compiler_lock import global_compiler_lock

    _hold_during_fork(global_compiler_lock)
    reached = _reach([kernel, *functions], {})
    for function in reached:
        _register(function)

    call = reduce(_partial, functions, kernel)

    def entry(values: tuple[Any, ...]) -> Any:
        return call(*values)

    # The cache goes by this name, and would not notice a change in another file.
    fingerprint = _fingerprint(reached, functions, types)
    entry.__qualname__ = f"{kernel.__name__}_{fingerprint}_{reorders:d}"
    fastmath: Any = reorders and _REORDERING  # the functions that it calls inherit this
    dispatcher = numba.njit(entry, nogil=True, fastmath=fastmath, **_OPTIONS)
    with suppress(RuntimeError):  # no folder is writable: compile in each process
        dispatcher.enable_caching()
    return dispatcher


@cache
def _hold_during_fork(lock: Any) -> None:
    """A child forked in mid-compilation would inherit a lock that nobody releases."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire,
            after_in_parent=lock.release,
            after_in_child=lock.release,
        )


def _partial(function: Any, first: Any) -> Any:
    """Fix the first argument: Numba cannot cache code that is handed a function."""

    def bound(*others: Any) -> Any:
        return function(first, *others)

    _register(bound)
    return bound


def _reach(functions: Iterable[Any], found: dict[Any, str]) -> dict[Any, str]:
    """Map these functions, and all that they call, to their code and constants."""
    for function in functions:
        if function not in found:
            body = _stand_ins.get(function, function)
            used = [body.__globals__.get(name) for name in body.__code__.co_names]
            constants = [value for value in used if isinstance(value, int | float)]
            found[function] = f"{inspect.getsource(body)}{constants}"
            _reach(filter(inspect.isfunction, used), found)
    return found


def _fingerprint(reached: dict[Any, str], functions: Iterable[Any], types: Any) -> str:
    parts = [*reached.values(), *(each.__name__ for each in functions), str(types)]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]


@cache
def _register(function: Any) -> None:
    from numba.extending import overload

    body = _stand_ins.get(function, function)
    if function is prefetch:
        body = _prefetch_instruction()
    options: Any = {**_OPTIONS, "forceinline": True}
    overload(function, jit_options=options, strict=False)(wraps(body)(lambda *_: body))


def _prefetch_instruction() -> Callable[..., None]:
    from llvmlite import ir
    from numba import types
    from numba.core import cgutils
    from numba.extending import intrinsic

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        vector = context.make_array(signature.args[0])(context, builder, given[0])
        entry = builder.bitcast(builder.gep(vector.data, [given[1]]), cgutils.voidptr_t)
        # For reading, into every level of the cache, as data.
        operands = [entry, *map(cgutils.int32_t, (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(
            builder.module, kind, "llvm.prefetch.p0"
        )
        builder.call(function, operands)

    def typed(_: Any, values: Any, position: Any) -> Any:
        return types.void(values, types.intp), generate

    instruction: Any = intrinsic(typed)

    def body(values: Any, position: int) -> None:
        instruction(values, position)

    return body
