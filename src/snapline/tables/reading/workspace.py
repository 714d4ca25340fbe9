"""DuckDB, which parses and writes each piece of a table."""

import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from snapline.files import making_room


class Unreadable(ValueError):
    """DuckDB could not run a query."""


class Workspace:
    """One thread's connection to the database."""

    def __init__(self, connection: Any) -> None:
        self.connection, self._count = connection, count()

    def register(self, data: Any) -> str:
        """Make a dataframe, an Arrow stream or a dict of arrays a table, by name."""
        self.connection.register(name := f"part{next(self._count)}", data)
        return name

    def types(self, query: str) -> list[str]:
        return [kind.id for kind in self.connection.sql(query).types]

    def arrays(self, query: str) -> dict[str, Any]:
        return self.connection.execute(query).fetchnumpy()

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
            raise OSError(f"Cannot write to `{path.parent}`: {reason}.") from None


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
            yield Workspace(connection)
    except (duckdb.Error, UnicodeDecodeError) as error:
        if isinstance(error, duckdb.FatalException | duckdb.InternalException):
            _database.cache_clear()  # these leave the database unusable
        reason = "".join(filter(str.isprintable, str(error).partition("\n")[0]))
        raise Unreadable(f"{failure}: {reason}") from None
    except RuntimeError as error:
        if isinstance(error.__cause__, KeyboardInterrupt | SystemExit):
            raise error.__cause__ from None
        if "conversion error" in str(error):  # how DuckDB's names fail to reach Python
            raise Unreadable(f"{failure}: a name in it is not UTF-8.") from None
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
