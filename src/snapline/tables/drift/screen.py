"""The table that `snapline drift` prints."""

from typing import Any

from snapline.tables.drift.comparison import shown
from snapline.tables.words import counted, printable

_VERDICTS = {True: "DRIFTED", False: "", None: "not compared"}


def drift_screen(entries: list[dict[str, Any]]) -> str:
    rows = [["column", "measure", "training", "new", ""], *map(_row, entries)]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    lines = [
        "  ".join(map("{:{}{}}".format, row, "<<>><", widths)).rstrip() for row in rows
    ]
    *columns, predictions = (bool(each["drifted"]) for each in entries)
    summary = (
        f"Drift in {sum(columns)} of {counted(len(columns), 'column')}, and "
        f"{'' if predictions else 'not '}in the predictions."
    )
    return "\n".join(
        [*lines, "", summary if any([*columns, predictions]) else "No drift."]
    )


def _row(entry: dict[str, Any]) -> list[str]:
    measure = entry["measure"] or ""
    figures = [measure and shown(measure, entry[side]) for side in ("training", "new")]
    cells = [entry["column"], measure, *figures, _VERDICTS[entry["drifted"]]]
    return [*map(printable, cells)]
