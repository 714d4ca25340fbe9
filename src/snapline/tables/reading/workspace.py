"""DuckDB, which parses and writes each piece of a table."""

import errno
import glob
import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from snapline.files import making_room


class QueryError(ValueError):
    """DuckDB could not run a query."""


class Workspace:
    """One thread's connection to the database."""

    def __init__(self, connection: Any) -> None:
        self.connection, self._count = connection, count()

    def register(self, data: Any) -> str:
        """Make a dataframe, an Arrow stream or a dict of arrays a table, by name."""
        self.connection.register(name := f"part{next(self._count)}", data)
        return name

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(query).fetchall()

    def copy(self, query: str, path: Path, settings: str) -> None:
        """Write a query's rows to a file. A full disk is not the fault of the rows."""
        import duckdb

        target = literal(path.absolute())
        try:
            self.connection.execute(
                f"COPY ({query}) TO {target} ({settings}, USE_TMP_FILE false)"
            )
        except duckdb.IOException as error:
            if str(path.absolute()) not in str(error):
                raise
            # Some of these errors come wrapped in JSON.
            reason = str(error).rpartition(": ")[2].partition('"')[0]
            raise OSError(errno.EIO, reason, str(path)) from None


class Query(NamedTuple):
    """SQL for a piece's rows, whose columns are c0, c1, ..."""

    workspace: Workspace
    sql: str
    types: list[str]  # DuckDB's names for them
    findings: frozenset[str] = frozenset()  # how a text file turned out to be written
    has_underscores: bool = True  # false if no cell has one
    zones: Mapping[int, str] = {}  # of the columns of times that DuckDB has in UTC

    @classmethod
    def of(cls, workspace: Workspace, table: str, width: int) -> "Query":
        sql = f"FROM {table} AS source({', '.join(f'c{i}' for i in range(width))})"
        return cls(
            workspace, sql, [kind.id for kind in workspace.connection.sql(sql).types]
        )

    def arrays(self, selected: list[str]) -> dict[str, Any]:
        query = f"SELECT {', '.join(selected)} FROM ({self.sql})"
        return self.workspace.connection.execute(query).fetchnumpy()


class Temporary:
    """A file that vanishes with the last piece that holds this."""

    def __init__(self) -> None:
        with making_room():
            handle, name = tempfile.mkstemp(prefix="snapline-")
        os.close(handle)
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)

    @contextmanager
    def filling(self) -> Iterator[Path]:
        try:
            yield self.path
        except BaseException:
            self.path.unlink(missing_ok=True)  # a notebook keeps the traceback
            raise


@cache
def _database(process: int) -> Any:
    """Pieces are read side by side, so the database needs no threads of its own."""
    import duckdb

    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            # The first turns `try_cast` into a cast that fails. The others take a time
            # that grows as the square of the number of columns.
            "disabled_optimizers": "type_pushdown, common_subexpressions, in_clause",
            "enable_external_file_cache": False,
            "temp_directory": "",
            "threads": 1,
        }
    )


@contextmanager
def new_workspace(failure: str) -> Iterator[Workspace]:
    """Connect, and turn DuckDB's errors into one line that starts with `failure`."""
    import duckdb

    try:
        with _database(os.getpid()).cursor() as connection:
            connection.execute("SET enable_progress_bar = false")
            # Or each piece of a Parquet file would hold all of its row group.
            connection.execute("SET disable_parquet_prefetching = true")
            yield Workspace(connection)
    except (duckdb.Error, UnicodeDecodeError) as error:
        if isinstance(error, duckdb.FatalException | duckdb.InternalException):
            _database.cache_clear()  # these leave the database unusable
        reason = "".join(filter(str.isprintable, str(error).partition("\n")[0]))
        raise QueryError(f"{failure}: {reason}") from None
    except RuntimeError as error:
        if isinstance(error.__cause__, KeyboardInterrupt | SystemExit):
            raise error.__cause__ from None
        if "conversion error" in str(error):  # how DuckDB's names fail to reach Python
            raise QueryError(f"{failure}: a name in it is not UTF-8.") from None
        raise


@contextmanager
def scratch_file(content: bytes = b"") -> Iterator[Path]:
    """DuckDB takes only files, so a piece passes through one."""
    with tempfile.TemporaryDirectory(prefix="snapline-") as folder:
        with making_room():
            (path := Path(folder, "piece")).write_bytes(content)
        yield path


def literal(text: object) -> str:
    """Quote text for SQL. Bound parameters would make DuckDB import pandas."""
    return "'" + str(text).replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    """Name one file to DuckDB, which takes any path for a glob."""
    return literal(glob.escape(str(path.absolute())))
