"""`snapline export`."""

from pathlib import Path
from typing import Annotated

import typer

from snapline.cli import arguments as shared
from snapline.cli.messages import tell


def export(
    model: shared.Model,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A .sql or .py file to write.")
    ],
    dialect: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="duckdb (the default), sqlite, postgres, or another of sqlglot's.",
        ),
    ] = None,
    table: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The table to read, by default `data`."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="A column to select too, such as an id."),
    ] = None,
) -> None:
    """Write a model as one SQL query, or as a Python module that needs no library."""
    from snapline.loading import load
    from snapline.tables.reading import refuse_overwriting

    refuse_overwriting([model], [out])
    load(model).export(out, dialect=dialect, table=table, keep=keep or ())
    tell(f"Wrote {out}")
