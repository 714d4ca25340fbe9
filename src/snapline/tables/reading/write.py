"""Write a table's rows as they came, with new columns beside them."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.files import atomic_write
from snapline.tables.reading.cells import Workspace, explained, literal, stamp
from snapline.tables.reading.sources import PARQUET_SUFFIXES
from snapline.tables.reading.table import Table, Text

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
# A sign followed by nothing but digits, their marks and a unit cannot call a function.
_FORMULA = r"^[\s\x00-\x1f]*[-=+@]|^[\t\r]"
_HARMLESS = r" *[-+]+[$€£]?([0-9][0-9.,' ]*|[.,][0-9]+)?([eE][-+]?[0-9]+)? ?[%$€£]? *"


def write_table(
    path: str | os.PathLike[str],
    table: Table | None,
    new_columns: Mapping[str, NDArray[Any] | Text],
) -> None:
    """Write CSV, TSV (either with .gz) or Parquet, by the suffix, whole or not at all.

    In CSV and TSV, text that a spreadsheet would run as a formula gets a leading `'`.
    """
    suffix = check_output(path)
    as_text = suffix in _SEPARATORS
    workspace = table.cells.workspace if table else Workspace()
    arrays: dict[str, NDArray[Any]] = {}

    def sql_for(column: NDArray[Any] | Text) -> str:
        if isinstance(column, np.ndarray) and column.dtype.kind in "OUS":
            levels, codes = np.unique(column.astype(str), return_inverse=True)
            column = Text(codes.astype(np.int32), levels.tolist())
        key = f"n{len(arrays)}"
        if not isinstance(column, Text):
            arrays[key] = np.ascontiguousarray(column)
            return key
        arrays[key] = np.ascontiguousarray(column.codes + 1)
        labels = map(_defused, column.levels) if as_text else column.levels
        return f"([{', '.join(map(literal, labels))}]::VARCHAR[])[{key}]"

    columns = {}
    if table:
        for source, as_read in table.cells.stamps.items():
            if stamp(source) != as_read:
                raise ValueError(f"{source.name} has changed since it was read.")
        types = table.cells.types
        for i, name in enumerate(table.cells.names):
            typed = table.columns.get(name)
            while name in new_columns or name in columns:
                name += " (input)"
            if types[i] == "varchar" and typed and not isinstance(typed, Text):
                # Every cell was read as a value, so none is a formula.
                plain = f"nullif(c{i}, '')"
                safe = (
                    _as_safe_text(f"c{i}", "varchar")
                    if table.options.missing
                    else plain
                )
                columns[name] = safe if as_text else sql_for(typed.values)
            elif as_text:
                columns[name] = _as_safe_text(f"c{i}", types[i])
            else:
                columns[name] = f"c{i}"
    columns |= {name: sql_for(column) for name, column in new_columns.items()}
    lengths = {len(array) for array in arrays.values()} | (
        {table.n_rows} if table else set()
    )
    if len(lengths) > 1:
        raise ValueError(f"The columns to write differ in length: {sorted(lengths)}.")

    sources = [f"({table.cells.query})"] if table else []
    sources += [workspace.register(arrays)] if arrays else []
    names = [_defused(name) if as_text else name for name in columns]
    selected = ", ".join(
        f"{sql} AS {_in_quotes(name)}"
        for name, sql in zip(names, columns.values(), strict=True)
    )
    query = f"SELECT {selected} FROM {' POSITIONAL JOIN '.join(sources)}"
    with atomic_write(path) as draft, explained(f"Cannot write `{path}`"):
        settings = _csv_settings(names, suffix, draft) if as_text else "FORMAT parquet"
        target = literal(draft.absolute())
        workspace.database.execute(
            f"COPY ({query}) TO {target} ({settings}, USE_TMP_FILE false)"
        )


def check_output(path: str | os.PathLike[str]) -> str:
    """Return the suffix that gives an output file's format, or refuse the name."""
    name = Path(path).name.lower()
    if (suffix := Path(name.removesuffix(".gz")).suffix) in _SEPARATORS:
        return suffix
    if name.endswith(PARQUET_SUFFIXES):
        return ".parquet"
    if not Path(name).suffix:  # such as /dev/stdout
        return ".csv"
    raise ValueError(
        f"Cannot tell a format from the name `{path}`. End it in .csv, .tsv, .csv.gz, "
        ".tsv.gz or .parquet."
    )


def _csv_settings(names: list[str], suffix: str, path: Path) -> str:
    separator = _SEPARATORS[suffix]
    # DuckDB's own header would rename `X` beside `x`.
    header = separator.join(
        _in_quotes(name) if re.search(f'["\n\r{separator}]', name) else name
        for name in names
    )
    compression = "gzip" if path.suffix.lower() == ".gz" else "none"
    return f"""FORMAT csv, DELIMITER {literal(separator)}, COMPRESSION {compression},
        HEADER false, PREFIX {literal(header + chr(10))}, SUFFIX {literal(chr(10))}"""


def _in_quotes(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _defused(text: str) -> str:
    risky = re.match(_FORMULA, text) and not re.fullmatch(_HARMLESS, text)
    return f"'{text}" if risky else text


def _as_safe_text(column: str, sql_type: str) -> str:
    """`_defused` in SQL. The comparisons spare most cells the regular expressions."""
    if sql_type not in ("varchar", "enum", "blob", "union", "variant"):
        return column
    text = f"{column}::VARCHAR"
    return f"""CASE WHEN {text} >= 'A' OR ({text} >= '.' AND {text} < '=') THEN {text}
        WHEN regexp_full_match({text}, {literal(_HARMLESS)}) THEN {text}
        WHEN regexp_matches({text}, {literal(_FORMULA)}) THEN '''' || {text}
        ELSE nullif({text}, '') END"""
