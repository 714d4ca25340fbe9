"""Open a Stata, SPSS or SAS file, with its value labels."""

from pathlib import Path
from typing import Any

from snapline.tables.reading.sources.grid import as_cell, open_columns, spelling
from snapline.tables.reading.sources.piece import Opened
from snapline.tables.reading.table import Layout, ReadOptions
from snapline.tables.words import listed, match_names, printable

READERS = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".por": "por"}
READERS |= {".sas7bdat": "sas7bdat", ".xpt": "xport"}


def open_statistical(
    path: Path, name: str, options: ReadOptions, like: Layout | None
) -> Opened:
    data, labels = _read(path, name, options.encoding)
    columns = {column: [*map(as_cell, values)] for column, values in data.items()}
    names, learnt = [*columns], like["columns"] if like else {}
    kinds = {names[i]: learnt[n]["kind"] for n, i in match_names(learnt, names).items()}
    orders, partly = {}, []
    for column in filter(labels.get, names):
        words = {as_cell(value): str(word) for value, word in labels[column].items()}
        cells, distinct = columns[column], {*columns[column]} - {""}
        used = [value for value in words if value in distinct]
        is_coded = 2 * len(used) > len(distinct)
        if kinds.get(column, "text" if is_coded else "number") == "text":
            columns[column] = [words.get(cell) or spelling(cell) for cell in cells]
            codes = sorted(distinct, key=lambda code: (isinstance(code, str), code))
            orders[column] = [words.get(code) or spelling(code) for code in codes]
        else:
            partly += [f"{column}: {spelling(v)} is {words[v]}" for v in used]
    header, pieces = open_columns(name, columns)
    header.types = ["enum" if column in orders else "varchar" for column in names]
    header.orders = orders
    if partly:
        header.notes.append(
            f"Columns in which few values have labels are read as numbers: "
            f"{listed(partly)}. Pass a value to --missing if it means no answer."
        )
    return header, pieces


def _read(path: Path, name: str, encoding: str | None) -> tuple[Any, dict[str, Any]]:
    """Return the columns, and the labels of each one's values."""
    try:
        import pyreadstat
    except ImportError:
        raise ImportError(
            f'{name} needs the `stats` extra. Run `pip install ".[stats]"` in a copy '
            "of snapline."
        ) from None
    kind = READERS[path.suffix.lower()]
    read = getattr(pyreadstat, f"read_{kind}")
    settings: dict[str, Any] = {"encoding": encoding} if encoding else {}
    settings["output_format"] = "dict"
    # SAS keeps its labels in a catalogue beside the data.
    beside = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
    catalogue = next(filter(Path.exists, beside), None) if kind == "sas7bdat" else None
    faults = pyreadstat.ReadstatError, pyreadstat.PyreadstatError
    try:
        data, about = read(path, **settings)
        if not catalogue:
            return data, about.variable_value_labels
        known = pyreadstat.read_sas7bcat(catalogue, **settings)[1].value_labels
    except (*faults, ValueError, OverflowError) as error:
        raise ValueError(
            f"{name} is damaged, or not what its suffix says: {printable(str(error))}"
        ) from None
    return data, {n: known.get(form) for n, form in about.variable_to_label.items()}
