"""Figures as the list of dicts that users read, and as text."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.models.inference.layout import TextTable, table_text
from snapline.models.inference.measures import p_value_text

FIGURES = ("estimate", "std_error", "p_value", "low", "high")


def records(
    names: Sequence[str], outputs: Sequence[dict[str, Any]], figures: dict[str, Array]
) -> list[dict[str, Any]]:
    """Return a dict for each output and name: the rows and columns of `figures`."""
    cells = np.array(list(figures.values())).transpose(1, 2, 0)
    rows = np.where(np.isnan(cells), None, cells).tolist()  # type: ignore[call-overload]
    return [
        {"term": name, **output, **dict(zip(figures, values, strict=True))}
        for output, row in zip(outputs, rows, strict=True)
        for name, values in zip(names, row, strict=True)
    ]


def terms_text(terms: Sequence[dict[str, Any]]) -> str:
    """Lay out dicts like those of `terms`."""
    styles = dict(zip(FIGURES, (".6g", ".6g", "p", ".6g", ".6g"), strict=True))
    rows = [
        [
            (f"{term['class']}: " if "class" in term else "") + term["term"],
            *(
                figure_text(np.float64(term[key]).item(), styles[key])
                for key in FIGURES
            ),
        ]
        for term in terms
    ]
    header = ["term", "estimate", "std error", "p-value", "low", "high"]
    return table_text(TextTable("", header, rows))


def ancillary_table(terms: Sequence[dict[str, Any]]) -> TextTable:
    keys = [k for k in FIGURES if any(term[k] is not None for term in terms)]
    rows = [
        [term["term"], *(figure_text(np.float64(term[k]).item(), ".6g") for k in keys)]
        for term in terms
    ]
    return TextTable("", ["parameter", *(k.replace("_", " ") for k in keys)], rows)


def figure_text(value: float, style: str) -> str:
    if math.isnan(value):
        return "-"
    if style == "p":
        return p_value_text(value)
    return format(value + 0.0, style)
