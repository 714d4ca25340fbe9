"""`snapline predict`."""

from pathlib import Path
from typing import Annotated

import typer

from snapline.cli import arguments as shared
from snapline.cli.messages import tell
from snapline.errors import counted


def predict(
    model: shared.Model,
    data: shared.Data,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A CSV, TSV or Parquet file to write.")
    ],
    top_k: Annotated[
        int | None,
        typer.Option(metavar="K", help="Write only each row's K leading classes."),
    ] = None,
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
    """Write every row of a table, in order, with its prediction."""
    reading = shared.reading_options(locals())
    shared.refuse_overwriting([model, data], [out])
    loaded = shared.table_model(model, encoder)
    with shared.resources(memory, scheduler):
        rows = loaded.write_predictions(data, out, top_k, **reading)
    tell(f"Wrote {counted(rows, 'row')} to {out}")
