"""Arguments that several commands share."""

import csv
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from snapline.cli.messages import tell

if TYPE_CHECKING:
    from snapline.tables.model import TableModel


def option(help: str, metavar: str | None, panel: str, *flags: str) -> Any:
    return typer.Option(
        *flags, help=help, metavar=metavar, rich_help_panel=panel, show_default=False
    )


READING = "Reading, where the file leaves it open"
PROBES = "Text, pictures and embeddings"
LARGE = "Large data"

Data = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA...",
        help="CSV, TSV, Parquet, xlsx, JSON Lines, Stata, SPSS, SAS or LIBSVM files, "
        "a .npy file, a glob, or a folder of tables or pictures.",
    ),
]
Model = Annotated[
    Path,
    typer.Argument(metavar="MODEL", help="A model file from `snapline fit --save`."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Level = Annotated[float, typer.Option(help="The coverage of intervals.", metavar="P")]
Encoder = Annotated[
    str | None, option("Where the model's encoder is now.", "NAME", PROBES)
]
Labels = Annotated[
    Path | None, option("The labels of a .npy file's rows.", "FILE", PROBES)
]


DATA_OPTIONS = {
    "sheet": (str, option("The sheet of a workbook.", "NAME", READING)),
    "header": (
        bool,
        option(
            "Whether the first row holds names.", None, READING, "--header/--no-header"
        ),
    ),
    "separator": (str, option("What separates cells.", "CHAR", READING)),
    "encoding": (str, option("Such as cp1252.", "NAME", READING)),
    "decimal": (str, option("The decimal mark: . or ,", "CHAR", READING)),
    "date_order": (str, option("dmy, mdy or ymd.", "ORDER", READING)),
    "missing": (
        list[str],
        option("Another word for a missing value.", "WORD", READING),
    ),
    "not_missing": (
        list[str],
        option("A cell such as NA or 999 that is real.", "WORD", READING),
    ),
    "keep_totals": (
        bool,
        option("Use rows that look like totals.", None, READING, "--keep-totals"),
    ),
    "first_index": (
        int,
        option("The index of a LIBSVM file's first feature.", "0|1", READING),
    ),
    "memory": (str, option("The memory for data, by default 500MB.", "SIZE", LARGE)),
    "scheduler": (
        str,
        option("A Dask scheduler, whose workers read DATA.", "ADDRESS", LARGE),
    ),
}


def taking_data(command: Callable[..., None]) -> Callable[..., None]:
    """Put `DATA_OPTIONS` in the place of `**reading`, and unwrap a lone path."""

    @wraps(command)
    def run(memory: str | None, scheduler: str | None, **arguments: Any) -> None:
        from snapline.data import budget

        first, *others = paths = arguments["data"] or [None]
        arguments["data"] = [*map(Path, paths)] if others else first
        with ExitStack() as stack:
            if memory is not None:
                stack.enter_context(budget.memory_budget(memory))
            if scheduler is not None:
                from snapline.data.scheduler import connect
                from snapline.tables.reading import read_by_workers

                stack.enter_context(connect(scheduler))
                stack.enter_context(read_by_workers())
            command(**{k: v for k, v in arguments.items() if v is not None})

    *own, _ = signature(command).parameters.values()
    shared = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[how])
        for name, how in DATA_OPTIONS.items()
    ]
    run.__signature__ = Signature([*own, *shared])  # type: ignore[attr-defined]
    return run


def table_model(path: Path, encoder: str | None = None) -> "TableModel":
    from snapline.loading import load
    from snapline.tables.model import TableModel

    model = load(path)
    if not isinstance(model, TableModel):
        raise ValueError(
            f"`{path}` holds a {type(model).__name__}, which takes arrays. Use it in "
            "Python, with snapline.load. This command takes a model of `snapline fit`."
        )
    return model if encoder is None else model.with_encoder(encoder)


def tell_if_unwatched(model: "TableModel") -> None:
    from snapline.tables.drift.comparison import CANNOT_CHECK

    if model.profile is None:
        tell(f"Note: {CANNOT_CHECK}")


def split(text: str, mark: str = ",") -> list[str]:
    """Split a list in which an item may be quoted, as in a CSV file."""
    return next(csv.reader([text], delimiter=mark, skipinitialspace=True))
