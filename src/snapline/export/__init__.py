"""Translate a fitted model to SQL, or to Python that needs only the standard library.

A model is first lowered to a `program.Program`: one small tree from a record's values
to its prediction. `sql` and `python` write that tree out, and `closures` runs it.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from snapline.export.program import Program
from snapline.files import atomic_write


def write(
    program: Program,
    path: str | os.PathLike[str],
    dialect: str | None = None,
    table: str | None = None,
    keep: Sequence[str] = (),
) -> None:
    """Write SQL or Python, as the file's name says."""
    suffix = Path(path).suffix.lower()
    if suffix == ".sql":
        from snapline.export.sql import query

        keep = [keep] if isinstance(keep, str) else keep
        table = "data" if table is None else table
        text = query(program, "duckdb" if dialect is None else dialect, table, keep)
    elif suffix != ".py":
        raise ValueError(
            f"Cannot tell a language from the name `{path}`. End it in .sql or .py."
        )
    elif dialect is not None or table is not None or keep:
        raise ValueError(
            f"A dialect, a table and columns to keep are for SQL, and `{path}` is "
            "Python. Leave them out, or end the name in .sql."
        )
    else:
        from snapline.export.python import module

        text = module(program)
    with atomic_write(path) as draft:
        draft.write_bytes(text.encode())  # or Windows would change a level's line ends
