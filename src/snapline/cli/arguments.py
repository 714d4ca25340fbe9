"""Arguments that several commands share."""

import csv
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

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
    str,
    typer.Argument(
        metavar="DATA",
        help="A CSV, TSV, Parquet, xlsx, LIBSVM or .npy file, a glob, "
        "or a folder of tables or pictures.",
    ),
]
Model = Annotated[
    Path,
    typer.Argument(metavar="MODEL", help="A model file from `snapline fit --save`."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Encoder = Annotated[
    str | None, option("Where the model's encoder is now.", "NAME", PROBES)
]
Labels = Annotated[
    Path | None, option("The labels of a .npy file's rows.", "FILE", PROBES)
]
Sheet = Annotated[str | None, option("The sheet of a workbook.", "NAME", READING)]
Header = Annotated[
    bool | None,
    option("Whether the first row holds names.", None, READING, "--header/--no-header"),
]
Separator = Annotated[str | None, option("What separates cells.", "CHAR", READING)]
Encoding = Annotated[str | None, option("Such as cp1252.", "NAME", READING)]
Decimal = Annotated[str | None, option("The decimal mark: . or ,", "CHAR", READING)]
Missing = Annotated[
    list[str] | None, option("Another word for a missing value.", "WORD", READING)
]
NotMissing = Annotated[
    list[str] | None, option("A word such as NA that is a level.", "WORD", READING)
]
DateOrder = Annotated[str | None, option("dmy, mdy or ymd.", "ORDER", READING)]
Memory = Annotated[
    str | None, option("The memory for data, by default 500MB.", "SIZE", LARGE)
]
Scheduler = Annotated[
    str | None, option("A Dask scheduler, whose workers read DATA.", "ADDRESS", LARGE)
]


@contextmanager
def resources(memory: str | None, scheduler: str | None) -> Iterator[None]:
    """Work within `--memory`, and on the cluster of `--scheduler`."""
    from snapline.data import budget

    with ExitStack() as stack:
        if memory is not None:
            stack.enter_context(budget.memory_budget(memory))
        if scheduler is not None:
            from snapline.data.scheduler import connect
            from snapline.tables.reading.formats.sources import read_by_workers

            stack.enter_context(connect(scheduler))
            stack.enter_context(read_by_workers())
        yield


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


def refuse_overwriting(inputs: list[Any], outputs: list[Path | None]) -> None:
    """Refuse an output that is also an input, or another output."""
    from snapline.tables.reading.formats.finding import find_files

    taken = {os.path.realpath(os.path.expanduser(path)) for path in inputs}
    for source in inputs:
        with suppress(ValueError, OSError):  # reading will say what is wrong
            taken.update(map(os.path.realpath, find_files(source)))
    for path in filter(None, outputs):
        if (real := os.path.realpath(path.expanduser())) in taken:
            raise ValueError(f"`{path}` is given twice, and would be overwritten.")
        taken.add(real)


def split(text: str, mark: str = ",") -> list[str]:
    """Split a list in which an item may be quoted, as in a CSV file."""
    return next(csv.reader([text], delimiter=mark, skipinitialspace=True))


def reading_options(arguments: dict[str, Any]) -> dict[str, Any]:
    from snapline.tables.reading import ReadOptions

    given = {each.name: arguments[each.name] for each in fields(ReadOptions)}
    return {name: value for name, value in given.items() if value is not None}
