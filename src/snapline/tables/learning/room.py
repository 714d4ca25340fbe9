"""Validation holds its rows whatever the memory budget, so refuse what overruns it."""

from dataclasses import dataclass
from math import ceil
from typing import Any, Self

from snapline.data import budget
from snapline.data.cluster import is_dask
from snapline.tables.options import Options
from snapline.tables.reading import Table, TableParts
from snapline.tables.tall.sampling import is_tall, sample_size

# Measured peaks: for a cell of a column, a stored number of the design matrix, and a
# letter of free text.
CELL_BYTES, NUMBER_BYTES, LETTER_BYTES = 40, 20, 120
# What comes on top of the budget, so that no budget has to shrink the usual sample.
SPARE_BYTES, SPARE_IF_TALL = 300 * 10**6, 600 * 10**6


@dataclass(frozen=True)
class Room:
    name: str
    n_rows: int
    n_columns: int
    is_bounded: bool

    @classmethod
    def of(cls, table: Table, options: Options, data: Any) -> Self:
        """The budget binds files and Dask dataframes, unless they are embedded."""
        shape = table.n_rows, len(table.columns)
        is_in_memory = hasattr(data, "shape") and not is_dask(data)
        if is_in_memory or not isinstance(table, TableParts):
            return cls(table.name, *shape, is_bounded=False)
        if options.embeds and table.is_large and is_tall(*shape):
            raise ValueError(
                f"Embeddings are fitted in memory, and {table.name} is too large for "
                "that, or on a cluster. Leave out --embed and --encoder, or fit on "
                "this machine with a larger --memory."
            )
        return cls(table.name, *shape, is_bounded=not options.embeds)

    def require_for_cells(self, letters: int) -> None:
        """Check what the table's shape shows, before any row is encoded."""
        is_sample = is_tall(self.n_rows, width := self.n_columns + letters)
        held = sample_size(width) if is_sample else self.n_rows
        self.require(held, is_sample, self.n_columns, self.n_columns, letters)

    def require(
        self, n_rows: int, is_sample: bool, cells: int, numbers: int, letters: int = 0
    ) -> None:
        """Check that these rows fit, each with so many cells, numbers and letters."""
        each = CELL_BYTES * cells + NUMBER_BYTES * numbers + LETTER_BYTES * letters
        needed = n_rows * each - (SPARE_IF_TALL if is_sample else SPARE_BYTES)
        if self.is_bounded and needed > budget.limit():
            size = f"{ceil(needed / 10**8) * 100}MB"
            raise ValueError(
                f"The memory budget of {budget.limit() / 10**6:.0f}MB is too small for "
                f"{self.name}: validation must hold {n_rows:,} rows, which take "
                f"{each / 1000:,.0f} kB each. Add --memory {size}, or in Python call "
                f'snapline.memory_budget("{size}").'
            )
