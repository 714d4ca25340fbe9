"""Open a Stata, SPSS or SAS file, with its value labels."""

from pathlib import Path

from snapline.tables.reading.sources.grid import as_cell, open_columns, spelling
from snapline.tables.reading.sources.piece import Opened
from snapline.tables.reading.table import Layout, ReadOptions
from snapline.tables.words import listed, match_names, printable

READERS = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".por": "por"}
READERS |= {".sas7bdat": "sas7bdat", ".xpt": "xport"}


def open_statistical(
    path: Path, name: str, options: ReadOptions, like: Layout | None
) -> Opened:
    try:
        import pyreadstat
    except ImportError:
        raise ImportError(
            f'{name} needs the `stats` extra. Run `pip install ".[stats]"` in a copy '
            "of snapline."
        ) from None
    read = getattr(pyreadstat, f"read_{READERS[path.suffix.lower()]}")
    encoding = {"encoding": options.encoding} if options.encoding else {}
    try:
        data, about = read(path, output_format="dict", **encoding)
        labels = about.variable_value_labels
        # SAS keeps its labels in a catalogue beside the data.
        for catalogue in (
            path.with_name("formats.sas7bcat"),
            path.with_suffix(".sas7bcat"),
        ):
            if path.suffix.lower() == ".sas7bdat" and catalogue.exists():
                known = pyreadstat.read_sas7bcat(catalogue, output_format="dict")[
                    1
                ].value_labels
                labels = {
                    n: known[f]
                    for n, f in about.variable_to_label.items()
                    if f in known
                }
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        ValueError,
        OverflowError,
    ) as error:
        raise ValueError(
            f"{name} is damaged, or not what its suffix says: {printable(str(error))}"
        ) from None

    columns = {column: [*map(as_cell, values)] for column, values in data.items()}
    names, learnt = [*columns], like["columns"] if like else {}
    kinds = {names[i]: learnt[n]["kind"] for n, i in match_names(learnt, names).items()}
    labelled, partly = [], []
    for column in (each for each in names if labels.get(each)):
        words = {as_cell(value): str(word) for value, word in labels[column].items()}
        distinct = {*columns[column]} - {""}
        is_coded = 2 * len(distinct & words.keys()) > len(distinct)
        if kinds.get(column, "text" if is_coded else "number") == "text":
            columns[column] = [
                words.get(cell) or spelling(cell) for cell in columns[column]
            ]
            labelled.append(column)
        else:
            partly += [
                f"{column}: {spelling(v)} is {words[v]}" for v in words if v in distinct
            ]
    header, pieces = open_columns(name, columns)
    header.types = ["enum" if column in labelled else "varchar" for column in names]
    if partly:
        header.notes.append(
            f"Columns in which few values have labels are read as numbers: "
            f"{listed(partly)}. Pass a value to --missing if it means no answer."
        )
    return header, pieces
