"""`snapline compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

FORMATS = {".txt": "text", ".md": "markdown", ".html": "html", ".tex": "latex"}


def _several(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, show_default=False)


def compare(
    models: Annotated[
        list[Path], typer.Argument(metavar="MODEL...", help="Model files.")
    ],
    names: Annotated[
        list[str] | None,
        _several("--name", "NAME", "A heading for each model, else its file's name."),
    ] = None,
    terms: Annotated[
        list[str] | None, _several("--term", "TERM", "Show only these, in this order.")
    ] = None,
    statistics: Annotated[
        list[str] | None, _several("--statistic", "KEY", "Such as r2 or bic.")
    ] = None,
    digits: Annotated[int, typer.Option(metavar="N", help="Decimals.")] = 3,
    stars: Annotated[bool, typer.Option(help="Mark small p-values.")] = True,
    format: Annotated[
        str | None,
        typer.Option(metavar="|".join(FORMATS.values()), help="Else as --out ends."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the table here.")
    ] = None,
) -> None:
    """Set saved models side by side, as text, Markdown, HTML or LaTeX."""
    from snapline.files import atomic_write
    from snapline.loading import load
    from snapline.models.inference import comparison
    from snapline.tables.reading import refuse_overwriting

    format = format or FORMATS.get(out.suffix.lower() if out else ".txt")
    if format not in FORMATS.values():
        raise ValueError(f"Give --format, as one of {', '.join(FORMATS.values())}.")
    if names and len(names) != len(models):
        raise ValueError(f"Give --name once for each of the {len(models)} models.")
    table = comparison.compare(
        [*map(load, models)],
        names or [path.stem for path in models],
        terms=terms or None,
        statistics=statistics or comparison.USUAL_STATISTICS,
        digits=digits,
        stars=stars,
    )
    text = getattr(table, f"to_{format}")()
    if out is None:
        typer.echo(text)
        return
    refuse_overwriting([*models], [out])
    with atomic_write(out) as draft:
        declaration = '<meta charset="utf-8">\n' * (format == "html")
        draft.write_text(f"{declaration}{text}\n", encoding="utf-8")
