"""Turn files and dataframes into typed tables, and write tables back."""

from snapline.tables.reading.libsvm import first_libsvm_index, is_libsvm, read_libsvm
from snapline.tables.reading.read import read_table
from snapline.tables.reading.table import (
    Column,
    Dates,
    Numbers,
    ReadOptions,
    Table,
    Text,
)
from snapline.tables.reading.write import check_output, write_table

__all__ = [
    "Column",
    "Dates",
    "Numbers",
    "ReadOptions",
    "Table",
    "Text",
    "check_output",
    "first_libsvm_index",
    "is_libsvm",
    "read_libsvm",
    "read_table",
    "write_table",
]
