"""`snapline evaluate`."""

import json

import typer

from snapline.cli import arguments as shared


def evaluate(
    model: shared.Model,
    data: shared.Data,
    as_json: shared.Json = False,
    labels: shared.Labels = None,
    encoder: shared.Encoder = None,
    sheet: shared.Sheet = None,
    header: shared.Header = None,
    separator: shared.Separator = None,
    encoding: shared.Encoding = None,
    decimal: shared.Decimal = None,
    date_order: shared.DateOrder = None,
    missing: shared.Missing = None,
    not_missing: shared.NotMissing = None,
    memory: shared.Memory = None,
    scheduler: shared.Scheduler = None,
) -> None:
    """Score a model on a table that has the target."""
    reading = shared.reading_options(locals())
    from snapline.tables.explaining.screen import evaluation_screen

    loaded = shared.table_model(model, encoder)
    with shared.resources(memory, scheduler):
        result = loaded.evaluate(data, labels, **reading)
    typer.echo(json.dumps(result) if as_json else evaluation_screen(loaded, result))
