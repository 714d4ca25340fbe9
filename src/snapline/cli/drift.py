"""`snapline drift`."""

import json
from typing import Any

import typer

from snapline.cli import arguments as shared


@shared.taking_data
def drift(
    model: shared.Model,
    data: shared.Data,
    as_json: shared.Json = False,
    encoder: shared.Encoder = None,
    **reading: Any,
) -> None:
    """Say how a table's columns and predictions differ from those of training."""
    from snapline.tables.drift.screen import drift_screen

    found = shared.table_model(model, encoder).drift(data, **reading)
    whole = {"drifted": any(each["drifted"] for each in found), "columns": found}
    typer.echo(json.dumps(whole) if as_json else drift_screen(found))
