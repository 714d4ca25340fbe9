"""Some rows of a CSV file. DuckDB reads them, and `csv` finds lines and faults."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

from snapline.errors import counted
from snapline.tables.reading.delimited.cuts import MAX_ROW_BYTES
from snapline.tables.reading.delimited.decoding import ENCODINGS, as_utf8
from snapline.tables.reading.delimited.header import Row
from snapline.tables.reading.delimited.text_files import TextFile
from snapline.tables.reading.formats.cells import Piece, Query, T
from snapline.tables.reading.workspace import (
    Unreadable,
    literal,
    new_workspace,
    path_literal,
    scratch_file,
)
from snapline.tables.words import quoted

EMPTY_ROWS, QUOTED, UNQUOTED = "empty rows", "quoted", "unquoted"


def disagree(findings: set[str]) -> bool:
    """Whether the pieces of one file were read in ways that exclude each other."""
    return findings >= {*ENCODINGS} or findings >= {QUOTED, UNQUOTED}


def csv_reader(lines: Iterable[str], separator: str, **dialect: Any) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **dialect)


class _OpenQuote(ValueError):
    """A quote does not close at the end of its cell."""


@dataclass(frozen=True, kw_only=True)
class Body(Piece):
    """The rows from byte `begin` up to byte `end`."""

    text: TextFile
    begin: int
    end: int
    separator: str
    width: int
    keep_empty: bool
    is_loose: bool  # padded in a way that is beyond DuckDB
    encodings: Sequence[str] = ENCODINGS
    quotes: bool = True
    first_row: int | None = None  # of a sheet, in which a row may have several lines

    def _run(self, work: Callable[[Query], T]) -> T:
        data, encoding = self._read()
        found = {encoding, QUOTED} if self.quotes and b'"' in data else {encoding}
        # DuckDB skips a blank line, which in one column is a row.
        blank = self.width == 1 and (b"\n\n" in data or data.startswith(b"\n"))
        if self.quotes and not (self.is_loose or blank):
            try:
                return self._query(data, found, work)
            except Unreadable:
                pass
        try:
            data = self._strict(data)
        except _OpenQuote:
            if self.separator != "\t":  # many programs write TSV with no quoting
                raise
            data = replace(self, quotes=False)._strict(data)
            found = {encoding, UNQUOTED}
        return self._query(data, found, work)

    def plain_lines(self, separator: str) -> bytes | None:
        if separator != self.separator or self.is_loose or self.order or self.constants:
            return None
        data = self._read()[0]
        self.check()
        # Not every reader takes a quote that is padded, or is a letter like any other.
        if b'"' in data and (not self.quotes or b' "' in data or b'" ' in data):
            return None
        return data + b"\n" * (not data.endswith(b"\n"))

    def settled(self, findings: set[str]) -> Self:
        encodings = ("cp1252",) if "cp1252" in findings else ENCODINGS
        return replace(self, encodings=encodings, quotes=UNQUOTED not in findings)

    def where(self, row: int) -> str:
        rows = self._rows(self._read()[0], strict=False)
        lines = (line for line, cells in rows if self._is_kept(cells))
        number = self._number(next(islice(lines, row, None)))
        return f"{'line' if self.first_row is None else 'row'} {number} of {self.name}"

    def _read(self) -> tuple[bytes, str]:
        self.check()
        return as_utf8(self.text.read(self.begin, self.end), self.name, self.encodings)

    def _query(self, data: bytes, found: set[str], work: Callable[[Query], T]) -> T:
        columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(self.width))
        padding = b'[%b \xc2\xa0"]+(?:\n|$)' % re.escape(self.separator.encode())
        empty = re.match(padding, data) or re.search(b"\n" + padding, data)
        with (
            scratch_file(data) as path,
            new_workspace(f"{self.name} cannot be read") as workspace,
        ):
            # With the default nullstr, DuckDB lets a row have extra empty cells.
            sql = f"""FROM read_csv({path_literal(path)},
                columns={{{columns}}}, delim={literal(self.separator)}, header=false,
                quote='"', escape='"', auto_detect=false, hive_partitioning=false,
                strict_mode=true, nullstr=chr(0), max_line_size={MAX_ROW_BYTES},
                buffer_size={max(len(data), MAX_ROW_BYTES) + 1}, new_line='\\n')"""
            if empty and not self.keep_empty:  # looking always would slow every query
                filled = (f"nullif(ltrim(c{i}), '')" for i in range(self.width))
                sql += f" WHERE coalesce({', '.join(filled)}) NOTNULL"
                if self.separator.encode() in empty[0]:
                    found = found | {EMPTY_ROWS}
            types = ["varchar"] * self.width
            query = Query(workspace, sql, types, frozenset(found))
            return work(query._replace(has_underscores=b"_" in data))

    def _strict(self, data: bytes) -> bytes:
        """Write the rows again as strict CSV, or name their fault."""
        file = io.StringIO(newline="")
        writer = csv.writer(file, delimiter=self.separator, lineterminator="\n")
        for line, cells in self._rows(data):
            if len(cells) == self.width or (self.width == 1 and not cells):
                writer.writerow(cells or [""])
            elif "".join(cells).strip():
                raise ValueError(
                    f"Line {self._number(line)} of {self.name} has "
                    f"{counted(len(cells), 'cell')} where the table has {self.width}: "
                    f"{quoted(self.separator.join(cells))}. Mend or delete it; "
                    "a cell that holds the separator needs quotes."
                )
        return file.getvalue().encode()

    def _is_kept(self, cells: Row) -> bool:
        if self.keep_empty:
            return self.width == max(len(cells), 1)
        return any(cell.strip(" \xa0") for cell in cells)

    def _number(self, line: int) -> int:
        """Number one of this piece's lines as the whole file does."""
        if self.first_row is None:
            return self.text.lines_before(self.begin) + line + 1
        return self.first_row + line

    def _within_limit(self, lines: Iterable[bytes]) -> Iterator[str]:
        for number, line in enumerate(lines):
            if len(line) > MAX_ROW_BYTES:
                raise ValueError(
                    f"Line {self._number(number)} of {self.name} is longer than the "
                    f"limit of {MAX_ROW_BYTES // 10**6} MB for one row."
                )
            yield line.decode()

    def _rows(self, data: bytes, strict: bool = True) -> Iterator[tuple[int, Row]]:
        line = 0
        lines = self._within_limit(io.BytesIO(data))
        quoting = csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE
        reader = csv_reader(lines, self.separator, strict=strict, quoting=quoting)
        try:
            for count, cells in enumerate(reader, 1):
                yield line, cells
                line = reader.line_num if self.first_row is None else count
        except csv.Error:
            raise _OpenQuote(
                f"Line {self._number(line)} of {self.name} opens a quote that does not "
                'close at the end of its cell. Inside quotes, write a quote as "".'
            ) from None
