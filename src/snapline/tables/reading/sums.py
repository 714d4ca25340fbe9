"""Find the rows that are sums of others, which would be fitted as enormous cases."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.errors import counted
from snapline.tables.reading.pieces import TableParts
from snapline.tables.reading.table import Numbers, Table, Text

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_TOTAL = re.compile(
    r"(?i)\b((sub)?totals?|sum|summe|(ins)?gesamt|totale|totaal|all)\b"
    r"|^(mean|average|avg|median|min(imum)?|max(imum)?|sd|std?\.? ?(dev)?)\W*$"
)
_STATISTICS = np.mean, np.median, np.min, np.max, partial(np.std, ddof=1)
_COLUMNS = 16  # that are compared
_SEARCHED_ROWS = 20_000  # in a taller table, only the first and last may be sums
_LONGEST_RUN = 1000
# Each further row in a matching sum is a point of evidence, and a label is five.
_LABEL, _PROOF = 5, 10


def without_sums(table: TableParts) -> TableParts:
    """Empty the rows of totals and subtotals, which then have no target."""
    if table.options.keep_totals:
        return table
    names = [name for name, c in table.columns.items() if isinstance(c, Numbers)]
    names = names[: _COLUMNS // 2] + names[_COLUMNS // 2 :][-_COLUMNS // 2 :]
    with np.errstate(all="ignore"):
        search = _search if table.n_rows <= _SEARCHED_ROWS else _search_ends
        rows = search(table, names) if names else []
    if not rows:
        return table
    note = (
        f"Left out {counted(len(rows), 'row')} of totals or statistics of other rows"
        f"{', starting with' if len(rows) > 1 else ':'} {table.where(rows[0])}. "
        "Such rows count as having no target. To use them, add --keep-totals"
    )
    unranked = table.unranked.map(partial(_emptied, np.array(rows)), table.starts)
    return replace(table, unranked=unranked, notes=[*table.notes, note])


def _search(table: TableParts, names: list[str]) -> list[int]:
    pieces = table.unranked.map(partial(_numbers, names, slice(None))).gather()
    values, labelled = map(np.concatenate, zip(*pieces, strict=True))
    rows = np.arange(table.n_rows)
    while True:
        own = values[rows], labelled[rows]
        below = [-1 - row for row in _subtotals(own[0][::-1], own[1][::-1])]
        found = _subtotals(*own) or below or _grand_total(*own) or _summaries(*own)
        if not found:
            return np.setdiff1d(np.arange(table.n_rows), rows).tolist()
        rows = np.delete(rows, found)


def _search_ends(table: TableParts, names: list[str]) -> list[int]:
    """Add up the columns only if the first or last row dwarfs its neighbours."""
    rows = []
    ends = (0, 0, slice(100)), (len(table.starts) - 1, -1, slice(None, -101, -1))
    for piece, row, near in ends:
        values, labelled = table.unranked.pick([piece]).map(
            partial(_numbers, names, near)
        )[0]
        largest = abs(values[1:]).max(axis=0, initial=0)
        if np.sum(abs(values[0]) > 10 * largest) + labelled[0] >= 2:
            sums = table.unranked.map(partial(_sums, names)).total() - values[0]
            matches = _are_equal(values[:1], sums, labelled[:1]) & (values[0] != 0)
            matches |= labelled[0] & _rival(values[:1], sums)
            if matches.sum() + labelled[0] >= 2:
                rows.append(row % table.n_rows)
    return rows


def _summaries(values: Floats, labelled: Mask) -> list[int]:
    """Find the few rows that are called, and are, a total or statistic of the rest."""
    rows, rest = np.flatnonzero(labelled), values[~labelled]
    if not 0 < len(rows) <= len(_STATISTICS) + 1 or len(rest) < _PROOF:
        return []
    own, sizes = values[rows], abs(rest)
    dwarfs = _rival(own, sizes.sum(axis=0)) & (abs(own) > 3 * sizes.max(axis=0))
    statistics = np.array([statistic(rest, axis=0) for statistic in _STATISTICS])
    # By the spread, since all of a narrow column's values are near its mean in ratio.
    matches = (abs(statistics[:, None] - own) < rest.std(axis=0) / 15) & (own != 0)
    matches &= [len(np.unique(column)) >= _PROOF for column in rest.T]  # not by chance
    count = matches.sum(axis=2).max(axis=0)
    is_statistic = (count > 1) & (2 * count > np.count_nonzero(own, axis=1))
    return rows[is_statistic | (dwarfs.sum(axis=1) > 1)].tolist()


def _grand_total(values: Floats, labelled: Mask) -> list[int]:
    """Find a row, anywhere, that is the sum of all the others."""
    rows = np.unique(abs(values).argmax(axis=0))
    terms = np.count_nonzero(values, axis=0) - 1
    matches = _are_equal(
        values[rows], values.sum(axis=0) - values[rows], labelled[rows]
    )
    own, second = abs(values[rows]), np.sort(abs(values), axis=0)[-2:][0]
    doubles = np.isclose(own, 2 * second)  # 1, 2, 4, ... nearly add up to the next
    matches &= (own > second) & (terms > 1) & ~doubles
    evidence = matches @ (terms - 1) + _LABEL * labelled[rows]
    is_sum = (matches.sum(axis=1) + labelled[rows] >= 2) | (evidence > 2 * _PROOF)
    return rows[is_sum & (evidence >= _PROOF)].tolist()


def _subtotals(values: Floats, labelled: Mask) -> list[int]:
    """Find the rows that add up the runs above them, if named or filling the table."""
    rows, start, evidence = [], 0, 0
    while len(run := values[start : start + _LONGEST_RUN]) > 1:
        above, own, is_named = run[:-1], run[1:], labelled[start + 1 : start + len(run)]
        terms = np.cumsum(above != 0, axis=0)
        is_larger = abs(own) > np.maximum.accumulate(abs(above), axis=0)
        matches = _are_equal(own, above.cumsum(axis=0), is_named) & (own != 0)
        matches &= is_larger | (is_named[:, None] & (terms == 1))
        count = matches.sum(axis=1)
        is_most = 2 * count > np.count_nonzero(own, axis=1)
        if not (is_sum := is_most & (count + is_named > 1)).any():
            break
        at = int(is_sum.argmax())
        if points := matches[at] @ (terms[at] - 1):
            evidence += points + _LABEL * is_named[at]
        rows.append(start + at + 1)
        start = rows[-1] + 1
    is_level = labelled.sum() > 2 * len(rows)  # as in a total or partial transplant
    fill_table = len(rows) > 1 and 4 * start > 3 * len(values)
    is_proved = evidence >= 2 * _PROOF and (fill_table or labelled[rows].all())
    return rows if is_proved and not is_level else []


def _are_equal(values: Floats, sums: Floats, labelled: Mask) -> Mask:
    """The rows of a published table are rounded, and so do not quite add up."""
    return abs(sums - values) <= np.where(labelled, 5e-3, 1e-4)[:, None] * abs(values)


def _rival(values: Floats, sums: Floats) -> Mask:
    """A named total need not add up: some of its rows may be hidden or withheld."""
    return abs(values) > abs(sums) / 2


def _numbers(names: list[str], rows: slice, piece: Table) -> tuple[Floats, Mask]:
    """Return the numbers of some rows, and which of those are called totals."""
    values = np.column_stack([_values(piece, name)[rows] for name in names])
    labelled = np.zeros(len(values), bool)
    for column in piece.columns.values():
        if isinstance(column, Text):
            used = np.unique(codes := column.codes[rows]).tolist()
            short = (c for c in used if c >= 0 and len(column.levels[c]) < 60)
            labelled |= np.isin(
                codes, [c for c in short if _TOTAL.search(column.levels[c])]
            )
    return np.nan_to_num(values), labelled


@np.errstate(all="ignore")
def _sums(names: list[str], piece: Table) -> Floats:
    return np.array([np.nansum(_values(piece, name)) for name in names])


def _values(piece: Table, name: str) -> Floats:
    column = piece.columns[name]
    assert isinstance(column, Numbers)
    return column.values


def _emptied(rows: NDArray[np.intp], piece: Table, start: int) -> Table:
    is_sum = np.isin(np.arange(piece.n_rows) + start, rows)
    columns: dict[str, Any] = {**piece.columns}
    for name, column in columns.items():
        if isinstance(column, Text):
            columns[name] = replace(column, codes=np.where(is_sum, -1, column.codes))
        else:
            nan = np.array(None, column.values.dtype)
            columns[name] = replace(column, values=np.where(is_sum, nan, column.values))
    return replace(piece, columns=columns)
