"""One self-erasing line that shows how a long job is going."""

import sys
import time
from contextvars import ContextVar
from typing import Self

QUIET_SECONDS = 1.5
_REDRAW_SECONDS = 0.1
_BAR = 20

_current: ContextVar["Progress | None"] = ContextVar("progress", default=None)


class Progress:
    """While open, draw what `report` and `advance` say on standard error.

    Quick jobs draw nothing, nor do jobs outside a terminal or notebook unless
    `always` is set. A job inside another job reports on the outer one's line.
    """

    def __init__(self, title: str, always: bool = False) -> None:
        self.title, self.always = title, always
        self.status, self.width = "", 0

    def __enter__(self) -> Self:
        self.began = time.monotonic()
        self.due = self.began + (0 if self.always else QUIET_SECONDS)
        self.token = _current.set(_current.get() or self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self.token)
        if self.width:
            print("\r" + " " * self.width, end="\r", file=sys.stderr, flush=True)

    def draw(self, fraction: float | None) -> None:
        now = time.monotonic()
        if now < self.due or not (self.always or _watched()):
            return
        self.due = now + _REDRAW_SECONDS
        bar = "" if fraction is None else f" [{'#' * round(_BAR * fraction):<{_BAR}}]"
        line = f"{self.title} {now - self.began:.0f}s{bar} {self.status}"[:79]
        self.width = max(self.width, len(line))
        print("\r" + line.ljust(self.width), end="", file=sys.stderr, flush=True)


def report(status: str, fraction: float | None = None) -> None:
    """Say what the job is doing, and how much of it is done if that is known."""
    if progress := _current.get():
        progress.status = status
        progress.draw(fraction)


def advance(fraction: float) -> None:
    """Say how much of the current pass over the data is done."""
    if progress := _current.get():
        progress.draw(fraction)


def _watched() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith(("ipykernel", "marimo"))
    return sys.stderr is not None and (in_notebook or sys.stderr.isatty())
