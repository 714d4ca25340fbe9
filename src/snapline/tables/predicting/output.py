"""Write a table's rows as they came, with new columns beside them, piece by piece."""

import glob
import gzip
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from snapline.data import budget
from snapline.files import atomic_write, explaining, making_room, write_all
from snapline.tables.predicting.formulas import (
    defused,
    defused_in_sql,
    may_hold_formula,
)
from snapline.tables.reading.sources.paths import PARQUET_SUFFIXES
from snapline.tables.reading.sources.piece import Piece
from snapline.tables.reading.sources.text import count_of
from snapline.tables.reading.table import Table, Text
from snapline.tables.reading.workspace import (
    Query,
    Workspace,
    literal,
    new_workspace,
    scratch_file,
)

NewColumns = Mapping[str, NDArray[Any] | Text]

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


class Encoded(NamedTuple):
    """Some rows in the output's format, with no header."""

    names: list[str]
    content: bytes


@dataclass(frozen=True)
class Output:
    """A CSV, TSV (either with .gz) or Parquet file, written whole or not at all.

    Its pieces can be encoded on any thread or worker. In CSV and TSV, text that a
    spreadsheet would run as a formula gets a leading `'`.
    """

    path: str
    separator: str | None  # Parquet has none
    is_packed: bool

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> Self:
        name = Path(path).name.lower()
        suffix = Path(name.removesuffix(".gz")).suffix or ".csv"  # as for /dev/stdout
        if suffix not in _SEPARATORS and not name.endswith(PARQUET_SUFFIXES):
            raise ValueError(
                f"Cannot tell a format from the name `{path}`. End it in .csv, .tsv, "
                ".csv.gz, .tsv.gz or .parquet."
            )
        return cls(os.fspath(path), _SEPARATORS.get(suffix), name.endswith(".gz"))

    def encode(
        self, piece: Piece | None, table: Table | None, added: NewColumns
    ) -> Encoded:
        """Encode the cells of a piece, which `table` has read, and new columns."""
        if piece is None or table is None:
            names, content = list(added), self._alone(added)
        else:
            names = _output_names(table, added)
            content = self._appended(piece, table, added) or piece.run(
                lambda rows: self._encode(rows.workspace, rows, table, added)
            )
        return Encoded(names, self._packed(content))

    def write(self, pieces: Iterable[Encoded]) -> None:
        with atomic_write(self.path) as draft:
            if self.separator:
                self._write_text(draft, pieces, self.separator)
            else:
                self._write_parquet(draft, pieces)

    @property
    def _failure(self) -> str:
        return f"Cannot write `{self.path}`"

    def _alone(self, added: NewColumns) -> bytes:
        with new_workspace(self._failure) as workspace:
            return self._encode(workspace, None, None, added)

    def _appended(self, piece: Piece, table: Table, added: NewColumns) -> bytes | None:
        """Add the new cells to lines that can stay as they are, with no parsing."""
        separator = self.separator
        if not separator or not (lines := piece.plain_lines(separator)):
            return None
        mark = separator.encode()
        if count_of("\n", lines) != table.n_rows or may_hold_formula(lines, mark):
            return None
        ends = self._alone(added).splitlines()
        if len(ends) != table.n_rows:  # a class has a line end in its name
            return None
        return lines.replace(b"%", b"%%").replace(b"\n", mark + b"%b\n") % tuple(ends)

    def _encode(
        self,
        workspace: Workspace,
        rows: Query | None,
        table: Table | None,
        added: NewColumns,
    ) -> bytes:
        as_text = self.separator is not None
        arrays: dict[str, NDArray[Any]] = {}

        def sql_for(column: NDArray[Any] | Text) -> str:
            key = f"n{len(arrays)}"
            if not isinstance(column, Text):
                arrays[key] = np.ascontiguousarray(column)
                if column.dtype != object:
                    return key
                text = f"nullif({key}::VARCHAR, '')"
                return defused_in_sql(text, "varchar") if as_text else text
            arrays[key] = np.ascontiguousarray(column.codes + 1)
            labels = map(defused, column.levels) if as_text else column.levels
            return f"([{', '.join(map(literal, labels))}]::VARCHAR[])[{key}]"

        columns = []
        if rows and table:
            for i, name in enumerate(table.cells or []):
                typed, kind = table.columns.get(name), rows.types[i]
                values = getattr(typed, "values", None) if kind == "varchar" else None
                if not as_text:
                    columns.append(f"c{i}" if values is None else sql_for(values))
                elif values is not None and not table.options.missing:  # no formulas
                    columns.append(f"nullif(c{i}, '')")
                else:
                    columns.append(defused_in_sql(f"c{i}", kind))
        columns += map(sql_for, added.values())

        sources = [f"({rows.sql})"] if rows else []
        sources += [workspace.register(arrays)] if arrays else []
        selected = ", ".join(f"{sql} AS o{i}" for i, sql in enumerate(columns))
        query = f"SELECT {selected} FROM {' POSITIONAL JOIN '.join(sources)}"
        settings = "FORMAT parquet, COMPRESSION uncompressed"
        if as_text:
            settings = f"FORMAT csv, DELIMITER '{self.separator}', HEADER false"
        with scratch_file() as path:
            with making_room():
                workspace.copy(query, path, settings)
            return path.read_bytes()

    def _packed(self, content: bytes) -> bytes:
        """Several gzip streams, one after another, are one gzip file."""
        return gzip.compress(content, 4, mtime=0) if self.is_packed else content

    def _write_text(self, draft: Path, pieces: Iterable[Encoded], mark: str) -> None:
        with draft.open("wb", buffering=0) as file:
            for number, (names, content) in enumerate(pieces):
                if not number:
                    header = mark.join(
                        _in_quotes(name) if re.search(f'["\n\r{mark}]', name) else name
                        for name in map(defused, names)
                    )
                    content = self._packed(f"{header}\n".encode()) + content
                with explaining(self._failure):
                    write_all(file.fileno(), content)

    def _write_parquet(self, draft: Path, pieces: Iterable[Encoded]) -> None:
        with scratch_file() as start:
            for number, piece in enumerate(pieces):
                with making_room():
                    start.with_name(f"{number:09}.part").write_bytes(piece.content)
            pattern = literal(f"{glob.escape(str(start.parent))}/*.part")
            names = (
                f"o{i} AS {_in_quotes(name)}" for i, name in enumerate(piece.names)
            )
            # Files of one table may have stored a column in different types.
            query = f"""SELECT {", ".join(names)} FROM
                read_parquet({pattern}, union_by_name=true, hive_partitioning=false)"""
            rows = max(
                2048, min(122_880, budget.piece_bytes() // (8 * len(piece.names)))
            )
            with new_workspace(self._failure) as workspace:
                workspace.copy(query, draft, f"FORMAT parquet, ROW_GROUP_SIZE {rows}")


def _output_names(table: Table, added: NewColumns) -> list[str]:
    names: dict[str, None] = {}
    for name in table.cells or []:
        while name in added or name in names:
            name += " (input)"
        names[name] = None
    return [*names, *added]


def _in_quotes(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
