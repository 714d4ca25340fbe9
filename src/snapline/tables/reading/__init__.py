"""Turn files and dataframes into typed tables.

`sources` opens each kind of file as pieces of untyped rows, `values` decides from all
the pieces what each column holds, and `read` joins the two.
"""

from snapline.tables.reading.pieces import TableParts, join
from snapline.tables.reading.read import open_table, read_table
from snapline.tables.reading.sources.opening import read_by_workers
from snapline.tables.reading.sources.paths import find_files, is_files, is_table_folder
from snapline.tables.reading.table import (
    Column,
    Dates,
    Numbers,
    ReadOptions,
    Table,
    Text,
)

__all__ = [
    "Column",
    "Dates",
    "Numbers",
    "ReadOptions",
    "Table",
    "TableParts",
    "Text",
    "find_files",
    "is_files",
    "is_table_folder",
    "join",
    "open_table",
    "read_by_workers",
    "read_table",
]
