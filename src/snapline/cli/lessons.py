"""`snapline lessons`."""

import os
import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from snapline.cli.messages import tell
from snapline.lessons.catalogue import LESSONS, Lesson, find


def lessons(
    name: Annotated[
        str | None, typer.Argument(help="A lesson's name or number. Default: all.")
    ] = None,
    listing: Annotated[
        bool, typer.Option("--list", help="Name the lessons, one a line.")
    ] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port; 0 takes a free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    copy: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write editable copies here, and stop."),
    ] = None,
    ipynb: Annotated[
        bool, typer.Option("--ipynb", help="Make the copies for Jupyter, not marimo.")
    ] = False,
) -> None:
    """Learn linear models in the browser, with sliders and checked exercises."""
    chosen = None if name is None else find(name)
    if listing:
        typer.echo("\n".join(lesson.name for lesson in LESSONS))
        return
    if not find_spec("marimo") or (ipynb and not find_spec("ipywidgets")):
        raise ValueError(
            "The lessons need packages that are not installed. "
            'Run `pip install ".[lessons]"` in a copy of snapline.'
        )
    if copy or ipynb:
        _copy([chosen] if chosen else list(LESSONS), copy or Path(), ipynb)
    else:
        from snapline.lessons.server import serve

        serve(chosen, port, browser, _announce)
        # A normal exit would wait for ever for the thread behind each open page.
        os._exit(0)


def _announce(address: str) -> None:
    tell("The lessons are at this address. Keep it private; Ctrl-C stops them.")
    typer.echo(address)


def _copy(chosen: list[Lesson], folder: Path, ipynb: bool) -> None:
    from snapline.lessons.copies import copy

    copies = copy(chosen, folder, ipynb)
    for path, is_new in copies.items():
        if is_new:
            typer.echo(path)
        else:
            tell(f"Kept `{path}` as it is. For a fresh copy, name another folder.")
    editor = "jupyter lab" if ipynb else "marimo edit"
    tell(f"To edit: {editor} {shlex.quote(str(next(iter(copies))))}")
    tell("Then run all cells, to see the sliders and pictures.")
