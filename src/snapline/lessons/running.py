"""Run a learner's code: stop it if it never ends, and put its errors into words."""

import builtins
import ctypes
import linecache
import math
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np

import snapline as sl

FILENAME = "<your answer>"

# By a phrase of the error's message.
HINTS = {
    "ellipsis": "Replace each `...` with your own code.",
    "truth value of an array": (
        "`if` can test only one value, and here it got a whole array. Compare the "
        "array itself, as in `(scores >= 0).astype(int)`, or use `np.where`."
    ),
    "converted to python scalar": (
        "This function takes one number, and it got an array. For `math.exp`, write "
        "`np.exp`; for `int(a)`, write `a.astype(int)`."
    ),
    "bitwise_xor": "In Python a power is `**`. The sign `^` means something else.",
    "for ^": "In Python a power is `**`. The sign `^` means something else.",
    "could not be broadcast": (
        "Two arrays have shapes that do not fit together. Print their `.shape`. "
        "`*` multiplies entry by entry, and `@` multiplies and adds up."
    ),
    "matmul": (
        "For `A @ B`, the last size of `A` must equal the first of `B`. Print their "
        "`.shape`; `X.T` swaps the rows and columns of `X`."
    ),
    "name 'exp'": "Write `np.exp`.",
    "name 'log'": "Write `np.log`.",
    "name 'e'": "Write `np.exp(a)` for e to the power a.",
    "is not defined": (
        "Python does not know that name. Check its spelling, put text in quotes, and "
        "define any helper in this same answer."
    ),
    "not aligned": (
        "For `np.dot(A, B)`, the last size of `A` must equal the first of `B`. Print "
        "their `.shape`, and try the other order."
    ),
    "indent": "Start the lines of one block with the same number of spaces.",
}


class TooSlow(BaseException):
    """Not an Exception, so that a learner's `except Exception` lets it through."""


def definitions(code: str) -> dict[str, Any]:
    """Run code that may use `np`, `math`, `sl` and `sigmoid`; return what it defines.

    >>> definitions("two = int(np.sqrt(4))")["two"]
    2
    """
    linecache.cache[FILENAME] = (len(code), None, code.splitlines(True), FILENAME)
    # As built-ins these stay out of the result, so none can pass for the answer.
    given = {"np": np, "math": math, "sl": sl, "sigmoid": sl.sigmoid}
    known = vars(builtins) | given | {"input": _no_input}
    names = {"__builtins__": known, "__name__": "answer"}
    exec(compile(code, FILENAME, "exec"), names)
    return names


def _no_input(prompt: str = "") -> NoReturn:
    raise RuntimeError("input() cannot be used here; the check passes in the values")


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise TooSlow in this thread once the time is up, and again if it is swallowed.

    A lesson does not run in the main thread, so no signal can reach it.
    """
    thread, done = ctypes.c_ulong(threading.get_ident()), threading.Event()

    def watch(wait: float) -> None:
        while not done.wait(wait):
            interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
            interrupt(thread, ctypes.py_object(TooSlow))
            wait = 0.5

    watcher = threading.Thread(target=watch, args=[seconds], daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def explain(error: BaseException) -> tuple[str, str]:
    """Return advice on an error, and Python's own account with the line at fault."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename == FILENAME][-1:]
    place = "".join(f"Line {frame.lineno}: {frame.line}\n" for frame in own)
    message = "".join(traceback.format_exception_only(error)).strip()
    hints = [hint for phrase, hint in HINTS.items() if phrase in message.lower()]
    return " ".join(["Your code stopped with an error.", *hints[:1]]), place + message
