"""The rows of a CSV file. DuckDB reads them, and `csv` finds lines and faults."""

import csv
import glob
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from snapline.files import atomic_write
from snapline.tables.reading.cells import literal
from snapline.tables.reading.header import Row
from snapline.tables.reading.words import counted, quoted

MAX_ROW_BYTES = 2_000_000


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
    has_empty: bool  # looking for empty rows in SQL would slow every query

    def query(self) -> str:
        columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(self.width))
        # With the default nullstr, DuckDB lets a row have extra empty cells.
        query = f"""FROM read_csv({literal(glob.escape(str(self.path)))},
            columns={{{columns}}}, delim={literal(self.separator)}, header=false,
            quote='"', escape='"', auto_detect=false, hive_partitioning=false,
            strict_mode=true, nullstr=chr(0), max_line_size={MAX_ROW_BYTES})"""
        if self.keep_empty or not self.has_empty:
            return query
        filled = ", ".join(f"nullif(ltrim(c{i}), '')" for i in range(self.width))
        return f"{query} WHERE coalesce({filled}) NOTNULL"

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

    def _within_limit(self, lines: Iterable[str]) -> Iterator[str]:
        for number, line in enumerate(lines, self.first):
            if len(line.encode()) > MAX_ROW_BYTES:
                raise ValueError(
                    f"Line {number} of {self.name} is longer than the limit of "
                    f"{MAX_ROW_BYTES // 10**6} MB for one row."
                )
            yield line

    def _rows(
        self, strict: bool = False, quotes: bool = True
    ) -> Iterator[tuple[int, Row]]:
        line = self.first
        with self.path.open(encoding="utf-8", newline="") as file:
            reader = csv.reader(
                self._within_limit(file),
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
