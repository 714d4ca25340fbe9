"""Validation holds its rows whatever the budget, so refuse to overrun the user's."""

from math import ceil
from typing import Any

from snapline.data import budget
from snapline.data.cluster import is_dask
from snapline.tables.options import Options
from snapline.tables.reading import Table, TableParts
from snapline.tables.rows.sampling import is_tall

# Measured peaks: for a cell of a column, a stored number of the design matrix, and a
# letter of free text.
CELL_BYTES, NUMBER_BYTES, LETTER_BYTES = 40, 20, 120
# What comes on top of the budget, so that no budget has to shrink the usual sample.
SPARE_BYTES, SPARE_IF_TALL = 300 * 10**6, 600 * 10**6


def is_bound(table: Table, options: Options, data: Any) -> bool:
    """A budget that the user set binds files and Dask dataframes, unless embedded."""
    is_in_memory = hasattr(data, "shape") and not is_dask(data)
    if is_in_memory or not isinstance(table, TableParts):
        return False
    if options.embeds and table.is_large and is_tall(table.n_rows, len(table.columns)):
        raise ValueError(
            f"Embeddings are fitted in memory, and {table.name} is too large for "
            "that, or on a cluster. Leave out --embed and --encoder, or fit on "
            "this machine with a larger --memory."
        )
    return budget.is_set() and not options.embeds


def require(
    name: str, n_rows: int, is_sample: bool, cells: int, numbers: int, letters: int = 0
) -> None:
    """Check that these rows fit, each with so many cells, numbers and letters."""
    each = CELL_BYTES * cells + NUMBER_BYTES * numbers + LETTER_BYTES * letters
    needed = n_rows * each - (SPARE_IF_TALL if is_sample else SPARE_BYTES)
    if needed > budget.limit():
        size = f"{ceil(needed / 10**8) * 100}MB"
        raise ValueError(
            f"The memory budget of {budget.limit() / 10**6:.0f}MB is too small for "
            f"{name}: validation must hold {n_rows:,} rows, which take "
            f"{each / 1000:,.0f} kB each. Add --memory {size}."
        )
