"""Errors and warnings as plain messages on standard error."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import typer


def tell(message: object) -> None:
    typer.echo(str(message), err=True)


def reporting_bad_input(command: Callable[..., None]) -> Callable[..., None]:
    """Make bad input end `command` with one message and exit status 2."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"Note: {message}")
            try:
                command(**arguments)
            except BrokenPipeError:  # Typer ends quietly, as after `| head`
                raise
            except (ValueError, OSError, ImportError) as error:
                tell(f"Error: {error}")
                raise typer.Exit(2) from None

    return run
