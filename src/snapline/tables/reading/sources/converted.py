"""Open JSON Lines, DuckDB relations and Arrow streams, by way of a Parquet copy.

Each can be read only from start to end, and a copy can be read in pieces.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from snapline.files import making_room
from snapline.tables.reading.sources.delimited import EmptyFile
from snapline.tables.reading.sources.parquet import open_parquet
from snapline.tables.reading.sources.piece import Opened
from snapline.tables.reading.table import Layout, ReadOptions
from snapline.tables.reading.workspace import (
    Temporary,
    Workspace,
    literal,
    new_workspace,
    path_literal,
)

JSON_SUFFIXES = (".jsonl", ".ndjson", ".jsonl.gz", ".ndjson.gz", ".json")
_SETTINGS = "FORMAT parquet, COMPRESSION uncompressed, ROW_GROUP_SIZE 30720"


def open_json(
    path: Path, name: str, options: ReadOptions, like: Layout | None
) -> Opened:
    def write(workspace: Workspace, copy: Path) -> None:
        source = f"{path_literal(path)}, records=true, hive_partitioning=false"
        found = workspace.connection.sql(
            f"FROM read_json({source}, sample_size=-1, field_appearance_threshold=0, "
            "map_inference_threshold=-1)"
        )
        # Text stays text, so that its dates are read as those of any other file.
        kept = ("bigint", "double", "boolean", "list", "struct", "map")
        columns = ", ".join(
            f"{literal(column)}: {literal(kind if kind.id in kept else 'VARCHAR')}"
            for column, kind in zip(found.columns, found.types, strict=True)
        )
        workspace.copy(
            f"FROM read_json({source}, columns={{{columns}}})", copy, _SETTINGS
        )

    if path.is_file() and not path.stat().st_size:
        raise EmptyFile(f"{name} is empty.")
    return _copied(name, f"{name} is not JSON with a record on each line", write, like)


def is_stream(source: Any) -> bool:
    """Whether it is a relation, or Arrow data that is not held as a frame is."""
    streams = "DuckDBPyRelation", "RecordBatch", "RecordBatchReader"
    return type(source).__name__ in streams


def open_stream(source: Any, like: Layout | None) -> Opened:
    def write(workspace: Workspace, copy: Path) -> None:
        stream = SimpleNamespace(__arrow_c_stream__=source.__arrow_c_stream__)
        if hasattr(source, "write_parquet"):  # on the relation's own connection
            source.write_parquet(str(copy), row_group_size=30720)
        else:
            workspace.copy(f"FROM {workspace.register(stream)}", copy, _SETTINGS)

    return _copied("the table", "The table cannot be read", write, like)


def _copied(
    name: str,
    failure: str,
    write: Callable[[Workspace, Path], None],
    like: Layout | None,
) -> Opened:
    copy = Temporary()
    with copy.filling() as path:
        with making_room(), new_workspace(failure) as workspace:
            write(workspace, path)
        header, pieces = open_parquet(path, name, ReadOptions(), like)
    # With no stamp, the pieces stay on this machine.
    return header, [replace(piece, stamp=None, copy=copy) for piece in pieces]  # type: ignore[call-arg]
