"""`snapline show`."""

import json
from typing import Annotated

import typer

from snapline.cli import arguments as shared


def show(
    model: shared.Model,
    everything: Annotated[
        bool, typer.Option("--all", help="List every column and effect.")
    ] = False,
    as_json: shared.Json = False,
) -> None:
    """Print what `snapline fit` printed for a saved model."""
    from snapline.loading import load
    from snapline.tables.explaining import explanation, screen
    from snapline.tables.model import TableModel

    if as_json:
        typer.echo(json.dumps(explanation.as_json(shared.table_model(model))))
    elif isinstance(loaded := load(model), TableModel):
        typer.echo(screen.screen(loaded, everything))
    else:
        typer.echo(loaded.summary())
