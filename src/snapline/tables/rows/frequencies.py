"""Write out the rows that a frequency stands for, so that all else treats them alike.

Where that would make very many, each written row still stands for several, and the
column of frequencies says for how many.
"""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.data.parts import Parts
from snapline.tables.columns import Floats, is_missing, take_all
from snapline.tables.options import Options
from snapline.tables.reading import Numbers, Table, TableParts
from snapline.tables.reading.pieces import Where
from snapline.tables.rows.examples import checked_numbers
from snapline.tables.rows.scan import scan
from snapline.tables.terms.roles import labels_rows

MOST_WRITTEN, MOST_GROWTH = 500_000, 4  # rows, or else times the table's own


def written_out(table: Table, name: str, target: str) -> Table:
    """Return the table with each row repeated as often as the column `name` says."""
    counts = table.parts.map(partial(_frequencies, name, target))
    total = int(counts.map(np.sum).total())
    if not total:
        raise ValueError(f"The frequency `{name}` is 0 in every row.")
    unit = -(-total // max(MOST_WRITTEN, MOST_GROWTH * table.n_rows))
    write = partial(_written, name, target, unit)
    if not isinstance(table, TableParts):
        return write(table, slice(None))

    positions, spans = [], []
    most = table.source.header.rows_in_piece()
    for position, size in enumerate(counts.map(partial(_n_written, unit)).gather()):
        edges = [*range(0, size, most), size]
        spans += [slice(*pair) for pair in pairwise(edges)]
        positions += [position] * (len(edges) - 1)
    pieces = table.unranked.pick(positions).map(write, spans)
    *starts, n_rows = np.cumsum([0, *(s.stop - s.start for s in spans)]).tolist()
    where = Where(starts, [partial(_place_in, pieces, i) for i in range(len(starts))])
    return replace(table, n_rows=n_rows, unranked=pieces, starts=starts, where=where)


def row_labels(table: Table, options: Options) -> list[str]:
    """Name the columns that label the rows, which written out would pass for levels."""
    if not isinstance(table, TableParts):
        return []
    stats = scan(table, options)
    free = stats.columns.keys() - options.columns_with_a_role
    return [n for n in free if stats.n_rows and labels_rows(n, stats.columns[n])]


def _frequencies(name: str, target: str, table: Table) -> Floats:
    """A row without a target needs none, and is kept to be counted as left out."""
    labelled = ~is_missing(table.columns[target])
    values = checked_numbers(table, name, "frequency", labelled)
    return np.where(labelled, values, 1.0)


def _n_written(unit: int, counts: Floats) -> int:
    return int(np.ceil(counts / unit).sum())


def _written(name: str, target: str, unit: int, table: Table, span: slice) -> Table:
    """Return this span of a piece's written rows. A row's last copy takes the rest."""
    counts = _frequencies(name, target, table)
    ends = np.ceil(counts / unit).cumsum().astype(np.intp)
    written = np.arange(*span.indices(ends[-1]))
    rows = np.searchsorted(ends, written, "right")
    columns: Any = take_all({**table.columns}, rows)
    is_last = written == ends[rows] - 1
    columns[name] = Numbers(np.where(is_last, (counts[rows] - 1) % unit + 1, unit))
    where = partial(_place_of, table.where, rows)
    return replace(table, n_rows=len(rows), columns=columns, where=where)


def _place_of(where: Any, rows: NDArray[np.intp], row: int) -> str:
    return where(int(rows[row]))


def _place_in(pieces: Parts[Table], piece: int, row: int) -> str:
    return pieces[piece].where(row)
