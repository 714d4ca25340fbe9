"""Refuse a last row of sums, which would be fitted as one enormous case."""

import re
from functools import partial

import numpy as np
from numpy.typing import NDArray

from snapline.data.source import add
from snapline.tables.reading.pieces import TableParts
from snapline.tables.reading.table import Numbers, Table, Text


def refuse_totals(table: TableParts) -> None:
    *above, last = range(len(table.starts))
    labelled, values, below = table.unranked.map(_last_row)[last]
    if len(values) + labelled < 2:
        return
    others = table.unranked.pick(above).map(partial(_sums, list(values)))
    sums, counts = add(others.total(), below) if above else below
    ends = np.array(list(values.values()))
    with np.errstate(all="ignore"):
        is_sum = (counts > 5) & (abs((sums - ends) / ends - 1) < 1e-4)
    if is_sum.sum() + labelled >= 2:
        raise ValueError(
            f"The last row, {table.where(table.n_rows - 1)}, holds the totals of the "
            "rows above it. Delete it."
        )


def _last_row(table: Table) -> tuple[bool, dict[str, float], tuple[NDArray, NDArray]]:
    """Return whether it is called a total, its possible sums, and this piece's own."""
    labelled = any(
        re.search(r"(?i)\b(totals?|sum|summe)\b", column.levels[column.codes[-1]])
        for column in table.columns.values()
        if isinstance(column, Text) and column.codes[-1] >= 0
    )
    values = {
        name: column.values[-1]
        for name, column in table.columns.items()
        if isinstance(column, Numbers)
        and abs(column.values[-1]) > np.fmax.reduce(abs(column.values[:-1]), initial=0)
    }
    return labelled, values, _sums(list(values), table)


@np.errstate(over="ignore", invalid="ignore")
def _sums(names: list[str], table: Table) -> tuple[NDArray, NDArray]:
    columns = [table.columns[name] for name in names]
    values = [np.nan_to_num(c.values) for c in columns if isinstance(c, Numbers)]
    return np.array([*map(np.sum, values)]), np.array([*map(np.count_nonzero, values)])
