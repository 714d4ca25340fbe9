"""Errors and warnings as plain messages on standard error."""

import functools
import io
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from typing import Any

import typer

from snapline.tables.flags import AT_COMMAND_LINE


def tell(message: object) -> None:
    """A message may quote a cell, which must not steer the terminal."""
    typer.echo(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", str(message)), err=True)


def reporting_bad_input(command: Callable[..., None]) -> Callable[..., None]:
    """Make bad input end `command` with one message and exit status 2."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # it may lack a table's letters
            sys.stdout.reconfigure(errors="backslashreplace")
        with warnings.catch_warnings(), _tidy_on_kill():
            warnings.showwarning = lambda message, *_, **__: tell(f"Note: {message}")
            try:
                _speaking_of_flags(command, **arguments)
            except BrokenPipeError:  # Typer ends quietly, as after `| head`
                raise
            except (ValueError, OSError, ImportError) as error:
                tell(f"Error: {error}")
                raise typer.Exit(2) from None

    return run


def _speaking_of_flags(command: Callable[..., None], **arguments: Any) -> None:
    context = copy_context()
    context.run(AT_COMMAND_LINE.set, True)
    context.run(command, **arguments)


@contextmanager
def _tidy_on_kill() -> Iterator[None]:
    """Unwind on `kill` or a closed terminal as on Ctrl-C, so no draft is left."""
    with ExitStack() as stack:
        for number in signal.Signals:
            if (
                number.name in ("SIGTERM", "SIGHUP")
                and signal.getsignal(number) == signal.SIG_DFL  # `nohup` ignores one
                and threading.current_thread() is threading.main_thread()
            ):
                signal.signal(number, lambda caught, _: sys.exit(128 + caught))
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield
