"""Some rows of a text file. DuckDB reads them, once they are strict CSV."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np

from snapline.errors import counted
from snapline.tables.reading.sources.cuts import MAX_ROW_BYTES
from snapline.tables.reading.sources.pattern import Row, is_comment
from snapline.tables.reading.sources.piece import Fetched, Piece, T
from snapline.tables.reading.sources.text import (
    ENCODINGS,
    TextFile,
    as_utf8,
    count_of,
    encoding_notes,
)
from snapline.tables.reading.values.cells import POINT, USUAL_MISSING, Plan, fetch
from snapline.tables.reading.workspace import (
    Query,
    QueryError,
    literal,
    new_workspace,
    path_literal,
    scratch_file,
)
from snapline.tables.words import quoted

# What a piece may find out about its file, beside the encoding.
EMPTY_ROWS, QUOTED, BACKSLASHED, UNQUOTED = "empty", "quoted", "backslashed", "unquoted"
_QUOTINGS = QUOTED, BACKSLASHED, UNQUOTED


def disagree(findings: set[str]) -> bool:
    """Whether the pieces of one file were read in ways that exclude each other."""
    return findings >= {*ENCODINGS} or len(findings.intersection(_QUOTINGS)) > 1


def notes_on(name: str, findings: set[str]) -> list[str]:
    empty = ["Skipped rows in which every cell is empty."] * (EMPTY_ROWS in findings)
    return encoding_notes(name, findings) + empty


class _OpenQuote(Exception):
    """A quote does not close at the end of its cell. It holds the row's line."""


def _split(
    data: bytes, separator: str, quoting: str, strict: bool
) -> Iterator[tuple[int, Row]]:
    """Yield each row's line and cells."""
    text, line = data.decode().removeprefix("\ufeff"), 0
    if quoting == BACKSLASHED:  # as Spark writes
        text = re.sub(r'\\(["\\])', lambda found: found[1].replace('"', '""'), text)
    if separator == " ":
        text = re.sub(" +$", "", text.replace("\t", " "), flags=re.MULTILINE)
        # The sign of a comment is no cell of its own.
        text = re.sub("(?m)^(#+|%+|//|!) +", "#\xa0", text)
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_NONE if quoting == UNQUOTED else csv.QUOTE_MINIMAL,
    )
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num
    except csv.Error:
        raise _OpenQuote(line) from None


def _quoted_rows(
    data: bytes, separator: str, quotings: Sequence[str]
) -> tuple[list[tuple[int, Row]], str]:
    """Split rows in the first way of quoting that leaves no quote open."""
    # Many programs write TSV with no quoting.
    applies = {QUOTED: True, BACKSLASHED: b'\\"' in data, UNQUOTED: separator == "\t"}
    lines: list[int] = []
    for quoting in [each for each in quotings if applies[each]] or [QUOTED]:
        try:
            return [*_split(data, separator, quoting, strict=True)], quoting
        except _OpenQuote as error:
            lines += error.args
    raise _OpenQuote(max(lines))


def split_rows(
    data: bytes, separator: str, quotings: Sequence[str] = _QUOTINGS
) -> list[tuple[int, Row]]:
    """Return each row's line and cells, as far as they can be made out."""
    with suppress(_OpenQuote):
        return _quoted_rows(data, separator, quotings)[0]
    rows: list[tuple[int, Row]] = []
    with suppress(_OpenQuote):  # reading the rows will name the fault
        rows += _split(data, separator, QUOTED, strict=False)
    return rows


@dataclass(frozen=True, kw_only=True)
class Lines(Piece):
    """The rows from byte `begin` up to byte `end`."""

    text: TextFile
    begin: int
    end: int
    separator: str
    width: int
    keep_empty: bool
    is_loose: bool  # padded in a way that is beyond DuckDB
    encodings: Sequence[str] = ENCODINGS
    quotings: Sequence[str] = _QUOTINGS

    def fetch(self, plans: Mapping[int, Plan]) -> Fetched:
        """Have DuckDB parse plain decimals at once, which is quicker than a cast."""
        doubles = {i for i, plan in plans.items() if plan.text_cast == POINT}
        if self._is_plain and 2 * len(doubles) >= self.width > 1:
            with suppress(QueryError):
                if fetched := self._fetch_doubles(plans, doubles):
                    return fetched
        return super().fetch(plans)

    def _fetch_doubles(
        self, plans: Mapping[int, Plan], doubles: set[int]
    ) -> Fetched | None:
        data, encoding = self._read()
        if b'"' in data or b"_" in data:
            return None
        n_rows, columns = self._query(data, set(), partial(fetch, plans=plans), doubles)
        # Once it is told of missing values, DuckDB allows extra empty cells.
        is_ragged = count_of(self.separator, data) != n_rows * (self.width - 1)
        if is_ragged or any(columns[i].spellings for i in doubles):
            return None
        values: list[Any] = [columns[i].values for i in doubles]
        if np.isnan(values).all(axis=0).any() and self._empty_row(data):
            return None
        for i in doubles:
            columns[i].cast = POINT
        return n_rows, columns, frozenset([encoding])

    @property
    def _is_plain(self) -> bool:
        """Whether the lines hold the table's cells as they are, and in its order."""
        return not (self.is_loose or self.order or self.constants)

    def _run(self, work: Callable[[Query], T]) -> T:
        data, encoding = self._read()
        has_quotes = b'"' in data
        # DuckDB skips a blank line, which in one column is a row.
        blank = self.width == 1 and (b"\n\n" in data or data.startswith(b"\n"))
        if (QUOTED in self.quotings or not has_quotes) and not (self.is_loose or blank):
            with suppress(QueryError):
                return self._query(data, {encoding, QUOTED * has_quotes}, work)
        data, quoting = self._strict(data)
        is_telling = has_quotes and QUOTED in self.quotings
        return self._query(data, {encoding, quoting * is_telling}, work)

    def settled(self, findings: set[str]) -> Self:
        encodings = ENCODINGS[1:] if "cp1252" in findings else self.encodings
        quotings = [each for each in _QUOTINGS[1:] if each in findings][-1:]
        return replace(self, encodings=encodings, quotings=quotings or self.quotings)

    def plain_lines(self, separator: str) -> bytes | None:
        if separator != self.separator or not self._is_plain:
            return None
        data = self._read()[0]
        self.check()
        # Not every reader takes a quote that is padded, or is a letter like any other.
        is_padded = b'"' in data and (b' "' in data or b'" ' in data)
        if is_padded or (b'"' in data and QUOTED not in self.quotings):
            return None
        return data + b"\n" * (not data.endswith(b"\n"))

    def where(self, row: int) -> str:
        rows = split_rows(self._read()[0], self.separator, self.quotings)
        lines = (line for line, cells in rows if self._is_kept(cells))
        return f"line {self._number(next(islice(lines, row, None)))} of {self.name}"

    def _read(self) -> tuple[bytes, str]:
        self.check()
        return as_utf8(self.text.read(self.begin, self.end), self.name, self.encodings)

    def _empty_row(self, data: bytes) -> re.Match[bytes] | None:
        padding = b'[%b \xc2\xa0"]+(?:\n|$)' % re.escape(self.separator.encode())
        return re.match(padding, data) or re.search(b"\n" + padding, data)

    def _query(
        self,
        data: bytes,
        found: set[str],
        work: Callable[[Query], T],
        doubles: Set[int] = frozenset(),
    ) -> T:
        types = ["double" if i in doubles else "varchar" for i in range(self.width)]
        columns = ", ".join(f"c{i}: '{kind}'" for i, kind in enumerate(types))
        texts = ", ".join(f"'c{i}'" for i in range(self.width) if i not in doubles)
        nulls = f"[{USUAL_MISSING}]" + f", force_not_null=[{texts}]" * bool(texts)
        with (
            scratch_file(data) as path,
            new_workspace(f"{self.name} cannot be read") as workspace,
        ):
            sql = f"""FROM read_csv({path_literal(path)},
                columns={{{columns}}}, delim={literal(self.separator)}, header=false,
                quote='"', escape='"', auto_detect=false, hive_partitioning=false,
                strict_mode=true, nullstr={nulls if doubles else "chr(0)"},
                max_line_size={MAX_ROW_BYTES}, new_line='\\n',
                buffer_size={max(len(data), MAX_ROW_BYTES) + 1})"""
            # Looking for empty rows always would slow every query.
            if not (doubles or self.keep_empty) and (empty := self._empty_row(data)):
                filled = (f"nullif(ltrim(c{i}), '')" for i in range(self.width))
                sql += f" WHERE coalesce({', '.join(filled)}) NOTNULL"
                found = found | {EMPTY_ROWS * (self.separator.encode() in empty[0])}
            return work(Query(workspace, sql, types, frozenset(found), b"_" in data))

    def _strict(self, data: bytes) -> tuple[bytes, str]:
        """Write the rows again as strict CSV, or name their fault."""
        for line, text in enumerate(io.BytesIO(data)):
            if len(text) > MAX_ROW_BYTES:
                raise self._fault(
                    line,
                    f"is longer than the limit of {MAX_ROW_BYTES / 1e6:g} MB a row.",
                )
        try:
            rows, quoting = _quoted_rows(data, self.separator, self.quotings)
        except _OpenQuote as error:
            raise self._fault(
                error.args[0],
                "opens a quote that does not close at the end of its cell. Inside "
                'quotes, write a quote as "".',
            ) from None
        file = io.StringIO(newline="")
        writer = csv.writer(file, delimiter=self.separator, lineterminator="\n")
        for line, cells in rows:
            if max(len(cells), 1) == self.width:
                writer.writerow(cells or [""])
            elif "".join(cells).strip() and not is_comment(cells):
                raise self._fault(
                    line,
                    f"has {counted(len(cells), 'cell')} where the table has "
                    f"{self.width}: {quoted(self.separator.join(cells))}. Mend or "
                    "delete it; a cell that holds the separator needs quotes.",
                )
        return file.getvalue().encode(), quoting

    def _is_kept(self, cells: Row) -> bool:
        is_filled = self.keep_empty or any(cell.strip(" \xa0") for cell in cells)
        return is_filled and max(len(cells), 1) == self.width

    def _number(self, line: int) -> int:
        """Number one of this piece's lines as the whole file does."""
        return self.text.lines_before(self.begin) + line + 1

    def _fault(self, line: int, fault: str) -> ValueError:
        return ValueError(f"Line {self._number(line)} of {self.name} {fault}")
