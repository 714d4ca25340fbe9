"""What Parquet files and dataframes share: columns with types and names."""

from collections.abc import Iterator

from snapline.tables.reading.formats.cells import (
    HEAD_ROWS,
    Header,
    Query,
    column_names,
)
from snapline.tables.reading.workspace import Workspace
from snapline.tables.words import tidy

TEXT_TYPES = ("varchar", "enum", "boolean")


def typed_query(workspace: Workspace, table: str, width: int) -> Query:
    sql = f"FROM {table} AS source({', '.join(f'c{i}' for i in range(width))})"
    return Query(workspace, sql, workspace.types(sql))


def typed_header(name: str, names: list[str], query: Query) -> Header:
    names = column_names(names, name)
    texts = [
        f"c{i}::VARCHAR" if kind in TEXT_TYPES else "''"
        for i, kind in enumerate(query.types)
    ]
    head = query.workspace.rows(
        f"SELECT {', '.join(texts)} {query.sql} LIMIT {HEAD_ROWS}"
    )
    tidied = [[tidy(cell or "") for cell in row] for row in head]
    return Header(name, names, tidied, query.types)


def stretches(groups: list[int], size: int) -> Iterator[tuple[int, int]]:
    """Join small groups of rows and split large ones. Yield each start and length."""
    first = waiting = 0
    for group in groups:
        if waiting and waiting + group > size:
            yield first, waiting
            first, waiting = first + waiting, 0
        for left in range(round(group / size), 1, -1):
            yield first, (count := group // left)
            first, group = first + count, group - count
        waiting += group
    if waiting:
        yield first, waiting
