"""What Parquet files and dataframes share: columns with types and names."""

from collections.abc import Iterator, Sequence

from snapline.tables.reading.formats.cells import HEAD_ROWS, Header, Query, column_names
from snapline.tables.reading.workspace import Workspace
from snapline.tables.words import tidy

TEXT_TYPES = ("varchar", "enum", "boolean")


def typed_query(workspace: Workspace, table: str, width: int) -> Query:
    sql = f"FROM {table} AS source({', '.join(f'c{i}' for i in range(width))})"
    return Query(workspace, sql, workspace.types(sql))


def typed_header(name: str, names: list[str], query: Query) -> Header:
    names = column_names(names, name)
    texts = [i for i, kind in enumerate(query.types) if kind in TEXT_TYPES]
    selected = "".join(f"c{i}::VARCHAR, " for i in texts)
    rows = query.workspace.rows(f"SELECT {selected} true {query.sql} LIMIT {HEAD_ROWS}")
    head: list[Sequence[str]] = [()] * len(names)
    for i, cells in zip(texts, zip(*rows, strict=True), strict=False):
        head[i] = [tidy(cell or "") for cell in cells]
    return Header(name, names, head, query.types)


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
