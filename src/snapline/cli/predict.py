"""`snapline predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from snapline.cli import arguments as shared
from snapline.cli.messages import tell
from snapline.errors import counted


@shared.taking_data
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
    reasons: Annotated[
        int | None,
        typer.Option(metavar="K", help="Add the K columns that moved each score most."),
    ] = None,
    interval: Annotated[
        str | None,
        typer.Option(
            metavar="mean|observation",
            help="Add the interval of each row's mean, or of a new observation.",
        ),
    ] = None,
    level: shared.Level = 0.95,
    encoder: shared.Encoder = None,
    **reading: Any,
) -> None:
    """Write every row of a table, in order, with its prediction."""
    from snapline.tables.reading import refuse_overwriting

    refuse_overwriting([model], [out])
    loaded = shared.table_model(model, encoder)
    rows = loaded.write_predictions(
        data, out, top_k, reasons=reasons, interval=interval, level=level, **reading
    )
    shared.tell_if_unwatched(loaded)
    tell(f"Wrote {counted(rows, 'row')} to {out}")
