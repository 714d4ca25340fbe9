"""Turn files and dataframes into typed tables."""

from snapline.tables.reading.formats.finding import is_table_folder
from snapline.tables.reading.pieces import TableParts, join
from snapline.tables.reading.read import open_table, read_table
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
    "is_table_folder",
    "join",
    "open_table",
    "read_table",
]
