"""The `snapline` command, with one module for each of its commands.

Commands import the library inside their functions, so that `--help` answers at once.
"""

import atexit
import gc
from collections.abc import Callable
from typing import Annotated

import typer

from snapline.cli.compare import compare
from snapline.cli.drift import drift
from snapline.cli.evaluate import evaluate
from snapline.cli.export import export
from snapline.cli.fit import fit
from snapline.cli.inference import margins, test
from snapline.cli.lessons import lessons
from snapline.cli.messages import reporting_bad_input
from snapline.cli.predict import predict
from snapline.cli.show import show

app = typer.Typer(no_args_is_help=True, add_completion=False)


def _version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"snapline {version('snapline')}")
        raise typer.Exit


Version = typer.Option("--version", help="Print the version.", callback=_version)


@app.callback()
def snapline(version: Annotated[bool, Version] = False) -> None:
    """Linear models that reach the true optimum, fast, and show their work."""
    # Searching the libraries' objects for garbage takes a tenth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


COMMANDS: list[Callable[..., None]] = [
    fit,
    predict,
    evaluate,
    drift,
    export,
    show,
    test,
    margins,
    compare,
    lessons,
]
for command in COMMANDS:
    app.command()(reporting_bad_input(command))
