"""`snapline evaluate`."""

import json
from typing import Any

import typer

from snapline.cli import arguments as shared


@shared.taking_data
def evaluate(
    model: shared.Model,
    data: shared.Data,
    as_json: shared.Json = False,
    labels: shared.Labels = None,
    encoder: shared.Encoder = None,
    **reading: Any,
) -> None:
    """Score a model on a table that has the target."""
    from snapline.tables.explaining.screen import evaluation_screen

    loaded = shared.table_model(model, encoder)
    result = loaded.evaluate(data, labels, **reading)
    shared.tell_if_unwatched(loaded)
    typer.echo(json.dumps(result) if as_json else evaluation_screen(loaded, result))
