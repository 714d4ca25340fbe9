"""A source's cells as a DuckDB query: what every format is turned into."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any

from snapline.tables.reading.words import is_missing, quoted, tidy

MAX_COLUMNS = 10_000
HEAD_ROWS = 200  # enough to see a file's shape; kinds are decided from all rows


class Workspace:
    """A private database and folder. Both vanish with the last table that uses them."""

    def __init__(self) -> None:
        import duckdb

        self._folder = tempfile.mkdtemp(prefix="snapline-")
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        self._count = 0
        self.database = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "temp_directory": self._folder,
            }
        )
        self.run("SET enable_progress_bar = false")

    def new_name(self) -> str:
        self._count += 1
        return f"part{self._count}"

    def new_file(self) -> Path:
        return Path(self._folder, self.new_name())

    def register(self, data: Any) -> str:
        """Make a dataframe, an Arrow stream or a dict of arrays a table, by name."""
        self.database.register(name := self.new_name(), data)
        return name

    def run(self, statement: str) -> None:
        self.database.execute(statement)

    def arrays(self, query: str) -> dict[str, Any]:
        return self.database.sql(query).fetchnumpy()

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.database.sql(query).fetchall()


@dataclass
class Cells:
    """Rows not yet typed. The query calls the columns in `names` c0, c1, ..."""

    name: str
    workspace: Workspace
    query: str
    names: list[str]
    where: Callable[[int], str]
    head: list[list[str]]  # the first rows as text, in which to see the spelling
    notes: list[str] = field(default_factory=list)
    headerless: bool = False
    separator: str | None = None
    unnamed: list[int] = field(default_factory=list)
    # Of the files that the query reads in place, with no private copy.
    stamps: dict[Path, tuple[int, int]] = field(default_factory=dict)
    # Called when the query fails: mend the source or name the fault.
    repair: Callable[[], None] = lambda: None

    @cached_property
    def types(self) -> list[str]:
        return [kind.id for kind in self.workspace.database.sql(self.query).types]

    def sample(self, position: int) -> list[str]:
        """Return the first values of a column of text."""
        cells = (row[position] for row in self.head)
        return list(islice(filterfalse(is_missing, cells), 30))


def column_names(header: list[str], source: str) -> list[str]:
    """Tidy a header, name its blanks by position, and refuse repeats."""
    check_width(len(header), source)
    positions: dict[str, int] = {}
    for position, cell in enumerate(header, 1):
        name = " ".join(tidy(cell).split()) or f"column {position}"
        if positions.setdefault(name, position) != position:
            raise ValueError(
                f"Columns {positions[name]} and {position} of {source} are both named "
                f"{quoted(name)}. Rename one, or pass --no-header if the row is data."
            )
    return list(positions)


def stamp(path: Path) -> tuple[int, int]:
    """Return what changes when a file is written."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def check_width(width: int, source: str) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(
            f"{source} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "For wider data, use a LIBSVM file or give an array to an estimator."
        )


def literal(text: object) -> str:
    """Quote text for SQL. Bound parameters would make DuckDB import pandas."""
    return "'" + str(text).replace("'", "''") + "'"


@contextmanager
def explained(failure: str) -> Iterator[None]:
    """Turn DuckDB's errors into one line that starts with `failure`."""
    import duckdb

    try:
        yield
    except duckdb.Error as error:
        raise ValueError(f"{failure}: {str(error).splitlines()[0]}") from None
