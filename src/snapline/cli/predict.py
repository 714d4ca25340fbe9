"""`snapline predict`."""

from pathlib import Path
from typing import Annotated

import typer

from snapline.cli import arguments as shared
from snapline.cli.messages import tell


def predict(
    model: shared.Model,
    data: shared.Data,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A CSV, TSV or Parquet file to write.")
    ],
    sheet: shared.Sheet = None,
    header: shared.Header = None,
    separator: shared.Separator = None,
    encoding: shared.Encoding = None,
    decimal: shared.Decimal = None,
    date_order: shared.DateOrder = None,
    missing: shared.Missing = None,
) -> None:
    """Write every row of a table, in order, with its prediction."""
    reading = shared.reading_options(locals())
    shared.refuse_overwriting([model, data], [out])
    rows = shared.table_model(model).write_predictions(data, out, **reading)
    tell(f"Wrote {rows:,} row{'s' * (rows != 1)} to {out}")
