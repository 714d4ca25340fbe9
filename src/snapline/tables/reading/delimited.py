"""Open CSV and its kin. DuckDB reads the bulk; `csv` finds the start and the faults."""

import csv
import glob
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from snapline.files import atomic_write
from snapline.tables.reading.cells import (
    HEAD_ROWS,
    Cells,
    Workspace,
    check_width,
    column_names,
    literal,
)
from snapline.tables.reading.header import (
    Row,
    find_start,
    is_units_row,
    is_value,
    usual_width,
)
from snapline.tables.reading.table import Layout, ReadOptions
from snapline.tables.reading.words import counted, is_missing, quoted, tidy

MAX_ROW_BYTES = 2_000_000
_HEAD_CHARACTERS = 200_000
_SEPARATORS = {
    "\t": "tabs",
    ";": "semicolons",
    "|": "bars",
    ",": "commas",
    " ": "spaces",
}


@dataclass
class Body:
    """A private UTF-8 copy of a file's rows, which cannot change while it is in use."""

    name: str
    path: Path
    separator: str
    width: int
    unit: str  # "line", or "row" of a sheet
    first: int  # the number of its first line in the original
    keep_empty: bool

    def query(self) -> str:
        columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(self.width))
        # With the default nullstr, DuckDB lets a row have extra empty cells.
        query = f"""FROM read_csv({literal(glob.escape(str(self.path)))},
            columns={{{columns}}}, delim={literal(self.separator)}, header=false,
            quote='"', escape='"', auto_detect=false, hive_partitioning=false,
            strict_mode=true, nullstr=chr(0), max_line_size={MAX_ROW_BYTES})"""
        filled = ", ".join(f"nullif(ltrim(c{i}), '')" for i in range(self.width))
        return query if self.keep_empty else f"{query} WHERE coalesce({filled}) NOTNULL"

    def where(self, row: int) -> str:
        lines = (line for line, cells in self._rows() if self._is_kept(cells))
        return f"{self.unit} {next(islice(lines, row, None))} of {self.name}"

    def repair(self) -> None:
        """Write the copy again as strict CSV, on the same lines, or name its fault."""
        try:
            self._rewrite(quotes=True)
        except csv.Error as error:
            if self.separator != "\t":  # many programs write TSV with no quoting
                raise ValueError(str(error)) from None
            self._rewrite(quotes=False)

    def _rewrite(self, quotes: bool) -> None:
        with (
            atomic_write(self.path) as draft,
            draft.open("w", encoding="utf-8", newline="") as file,
        ):
            writer = csv.writer(file, delimiter=self.separator, lineterminator="\n")
            for line, cells in self._rows(strict=True, quotes=quotes):
                if len(cells) != self.width and "".join(cells).strip():
                    raise ValueError(
                        f"Line {line} of {self.name} has {counted(len(cells), 'cell')} "
                        f"where the table has {self.width}: "
                        f"{quoted(self.separator.join(cells))}. Mend or delete it; "
                        "a cell that holds the separator needs quotes."
                    )
                writer.writerow(cells if len(cells) == self.width else [])

    def _is_kept(self, cells: Row) -> bool:
        if self.keep_empty:
            return self.width == max(len(cells), 1)
        return any(cell.strip(" \xa0") for cell in cells)

    def _rows(
        self, strict: bool = False, quotes: bool = True
    ) -> Iterator[tuple[int, Row]]:
        line = self.first
        with self.path.open(encoding="utf-8", newline="") as file:
            reader = csv.reader(
                file,
                delimiter=self.separator,
                skipinitialspace=True,
                strict=strict,
                quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
            )
            try:
                for count, cells in enumerate(reader, 1):
                    yield line, cells
                    line = self.first + (
                        reader.line_num if self.unit == "line" else count
                    )
            except csv.Error:
                raise csv.Error(
                    f"Line {line} of {self.name} opens a quote that does not close at "
                    'the end of its cell. Inside quotes, write a quote as "".'
                ) from None


def open_delimited(
    text: str,
    name: str,
    workspace: Workspace,
    options: ReadOptions,
    like: Layout | None,
    unit: str = "line",
) -> Cells:
    """Find the table in a file's text."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    separator = options.separator or _find_separator(text, like)
    head = list(_head(text, separator))
    rows = [[tidy(cell) for cell in row] for row, _ in head]
    if not any(map(any, rows)):
        raise ValueError(f"{name} is empty, or has no table in its first rows.")
    check_width(max(map(len, rows)), name)
    start = find_start(rows, options.header, like)
    if start.header:
        header = (rows[start.row] + [""] * start.width)[: start.width]
    else:
        header = [str(position + 1) for position in range(start.width)]
    unnamed = [position for position, cell in enumerate(header) if not cell]
    if not start.header and not any(
        row[start.width - 1 :] != [""] for row in rows if any(row)
    ):
        unnamed.append(start.width - 1)  # each row ends in a separator

    skipped = start.row + start.header
    below = [*rows[skipped:], []]
    units = start.header and is_units_row(below[0], below[1:])
    units &= like is None or not all(map(is_missing, below[0]))  # else a row to score
    skipped += units
    begin = head[skipped - 1][1] if skipped else 0
    first = 1 + (text.count("\n", 0, begin) if unit == "line" else skipped)
    # New rows are scored even if all their cells are empty, but not those at the end.
    keep_empty = like is not None
    body = Body(
        name, workspace.new_file(), separator, start.width, unit, first, keep_empty
    )
    with body.path.open("w", encoding="utf-8", newline="") as file:
        end = _end_of_data(text, separator)
        for offset in range(begin, end, 2**20):
            file.write(text[offset : min(offset + 2**20, end)])
    if separator == " " or '  "' in text[begin : head[-1][1]]:  # beyond DuckDB
        body.repair()

    notes = []
    if separator not in ",\t":
        notes.append(f"Cells are separated by {_SEPARATORS.get(separator, 'colons')}.")
    if titles := [row for row in rows[: start.row] if any(row)]:
        notes.append(
            f"Skipped {counted(len(titles), unit)} above the table, starting "
            f"{quoted(' '.join(titles[0]).strip())}."
        )
    if units:
        notes.append("Skipped the row of units below the header.")
    if not start.header:
        notes.append(f"No header was found, so columns are named 1 to {start.width}.")
    return Cells(
        name=name,
        workspace=workspace,
        query=body.query(),
        names=column_names(header, name),
        where=body.where,
        head=[row for row in rows[skipped:] if len(row) == start.width],
        notes=notes,
        headerless=not start.header,
        separator=separator,
        unnamed=unnamed,
        repair=body.repair,
    )


def _head(text: str, separator: str) -> Iterator[tuple[Row, int]]:
    """Yield the first rows, each with the offset at which it ends."""
    end = 0

    def lines() -> Iterable[str]:
        nonlocal end
        for match in re.finditer(".+\n?|\n", text):
            end = match.end()
            yield match[0]

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # a runaway quote, which `Body.repair` will name
        for count, row in enumerate(islice(reader, HEAD_ROWS)):
            yield row, end
            if end > _HEAD_CHARACTERS and count >= 10:
                return


def _find_separator(text: str, like: Layout | None) -> str:
    """Take what splits most rows alike. Commas lose ties: they can be decimal."""

    def evenness(separator: str) -> float:
        rows = [row for row, _ in islice(_head(text, separator), 50) if row]
        width, count = usual_width(rows)
        return count / len(rows) if width > 1 else 0

    if like and like.get("separator") == ";":  # one column, perhaps with decimal commas
        rows = [row for row, _ in islice(_head(text, ";"), 50)]
        if rows and len(rows[0]) == 1 and tidy(rows[0][0]) in like["columns"]:
            return ";"
    if evenness(best := max("\t;|,", key=evenness)):
        return best
    words = [word for row, _ in _head(text, " ") for word in row if word]
    return " " if evenness(" ") and 2 * sum(map(is_value, words)) > len(words) else ","


def _end_of_data(text: str, separator: str) -> int:
    """Find where the empty rows that spreadsheets leave at the end begin."""
    end = len(text)
    while end > 0:
        start = text.rfind("\n", 0, end - 1) + 1
        if text[start:end].strip(f"{separator} \n"):
            break
        end = start
    return end
