"""Turn files and dataframes into typed tables, and write tables back."""

from snapline.tables.reading.libsvm import first_libsvm_index, is_libsvm, read_libsvm
from snapline.tables.reading.pieces import TableParts, join
from snapline.tables.reading.read import open_table, read_table
from snapline.tables.reading.sources import is_table_folder
from snapline.tables.reading.table import (
    Column,
    Dates,
    Numbers,
    ReadOptions,
    Table,
    Text,
)
from snapline.tables.reading.write import Output

__all__ = [
    "Column",
    "Dates",
    "Numbers",
    "Output",
    "ReadOptions",
    "Table",
    "TableParts",
    "Text",
    "first_libsvm_index",
    "is_libsvm",
    "is_table_folder",
    "join",
    "open_table",
    "read_libsvm",
    "read_table",
]
