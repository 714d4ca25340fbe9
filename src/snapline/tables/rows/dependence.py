"""Notice rows that are not independent: a time series, or a subject's repeated rows.

Shuffled folds would score such a row with a model that had seen its neighbours.
"""

import shlex
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import (
    Column,
    Columns,
    Floats,
    Vectors,
    as_numbers,
    extent_of,
    is_missing,
)
from snapline.tables.options import Options
from snapline.tables.reading import Dates, Numbers
from snapline.tables.rows.folds import FEWEST_FOLDS
from snapline.tables.rows.identities import identities
from snapline.tables.rows.statistics import ColumnStatistics
from snapline.tables.terms.roles import (
    names_cycle,
    names_namesakes,
    names_subjects,
    names_times,
)
from snapline.tables.words import counted

FEWEST_TIMES = 20
FEWEST_SUBJECTS = 15  # fewer are levels, such as a chain's stores
FEWEST_REPEATS = 0.05  # of the rows; fewer are namesakes
FEW_UNDATED = 0.1  # of a series' rows
MOSTLY = 0.7  # of the steps between working days are one day


def with_folds(
    stats: ColumnStatistics, options: Options, left_out: dict[str, str]
) -> tuple[Options, list[str]]:
    """Set `time` or `group` where the rows call for it, and say so."""
    if options.group is not None or options.time is not None or options.shuffle:
        return options, []
    columns: Columns = {
        name: column
        for name, column in stats.sample.columns.items()
        if name != options.target and not isinstance(column, Vectors)
    }
    times = [name for name in columns if _is_time(name, stats)]
    time = next((name for name in times if not stats.missing[name]), None)
    subjects = {
        name: count
        for name in columns
        if (count := _count_subjects(name, stats, options, left_out.get(name)))
    }
    # In a panel, with several rows to a time, it is the subjects that give rows away.
    if time and (not subjects or _are_distinct(as_numbers(columns[time]))):
        return replace(options, time=time), [
            f"The rows are a time series by `{time}`, so each is scored by a model of "
            "earlier ones. If their order means nothing, add --shuffle."
        ]
    if not subjects:
        return options, _undated_note(times, stats) or _panel_note(
            columns, stats, options
        )
    group = min(
        subjects, key=lambda name: (name not in options.cluster, subjects[name])
    )
    return replace(options, group=group), [
        f"`{group}` repeats, so validation keeps the rows of each one together, and "
        "the scores are for new ones. For ones already seen, add --shuffle."
    ]


def _undated_note(times: list[str], stats: ColumnStatistics) -> list[str]:
    return [
        f"The rows look like a time series by `{name}`, but it is missing in "
        f"{counted(stats.missing[name], 'row')}, so validation shuffles them and may "
        "flatter a forecast. Fill in or remove those to validate forward."
        for name in times[:1]
    ]


def _panel_note(
    columns: Columns, stats: ColumnStatistics, options: Options
) -> list[str]:
    """Name a column whose values each have one row in most of some periods.

    A state or a firm may be wanted as a term, so the choice is left to the user.
    """
    if options.cluster or options.frequency is not None:
        return []
    sample = stats.sample
    times = [n for n, c in columns.items() if isinstance(c, Dates) or names_times(n)]
    units = [
        name
        for name, column in columns.items()
        if times and name not in times and not stats.missing[name]
        if not isinstance(column, Numbers) or extent_of(column).are_whole
    ]

    @cache
    def codes(name: str) -> NDArray[np.intp]:
        ids = identities(columns[name], sample.positions, name in stats.case_sensitive)
        return np.unique(ids, return_inverse=True)[1]

    for time, unit in product(times, units):
        n_times, n_units = codes(time).max() + 1, codes(unit).max() + 1
        if (
            n_times > 1
            and FEWEST_SUBJECTS <= n_units < MOSTLY * stats.n_rows
            and stats.n_rows >= MOSTLY * n_times * n_units
            and _are_distinct(codes(unit) * n_times + codes(time))
        ):
            return [
                f"The rows look like a panel of `{unit}` by `{time}`, and are taken as "
                f"independent. If those of one `{unit}` are alike, the scores and "
                f"errors mislead: add --group {shlex.quote(unit)}"
            ]
    return []


def _is_time(name: str, stats: ColumnStatistics) -> bool:
    column = stats.sample.columns[name]
    is_named = isinstance(column, Numbers) and names_times(name)
    if not (is_named or isinstance(column, Dates)):
        return False
    if stats.missing[name] > FEW_UNDATED * stats.n_rows:
        return False
    times = as_numbers(column)[~is_missing(column)]
    moments, counts = np.unique(times, return_counts=True)
    is_sorted = (np.diff(times) >= 0).all() or (np.diff(times) <= 0).all()
    if is_named and counts.max() > 1:  # a year, beside its months or quarters
        is_long = len(times) >= FEWEST_TIMES and not stats.missing[name]
        return is_long and _is_year(times, moments, stats)
    if len(moments) < FEWEST_TIMES:
        return False
    steps = np.diff(moments)
    is_regular = np.mean(abs(steps / np.median(steps) - 1) < 0.15) >= MOSTLY
    is_balanced = np.bincount(counts).max() >= MOSTLY * len(counts)
    if stats.is_tall and counts.mean() >= FEWEST_TIMES:
        # A sample of equal counts varies less than random arrivals, which are Poisson.
        is_balanced = counts.var() / counts.mean() < 1 - 3 * np.sqrt(2 / len(counts))
    # A sample has no regular steps. A number in order may be a duration, not a date.
    return bool(
        (is_regular and is_balanced) or (is_sorted and (stats.is_tall or not is_named))
    )


def _is_year(times: Floats, years: Floats, stats: ColumnStatistics) -> bool:
    """Whether these are years in a run, and some of the calendar tells rows apart."""
    if len(years) < FEWEST_FOLDS or years[0] < 1500 or np.any(np.diff(years) != 1):
        return False
    parts = [
        identities(column, stats.sample.positions, False)
        for name, column in stats.sample.columns.items()
        if names_cycle(name)
    ]
    rows = np.column_stack([times.astype(np.uint64), *parts])
    return bool(parts) and len(np.unique(rows, axis=0)) == len(rows)


def _are_distinct(values: NDArray) -> bool:
    return len(np.unique(values)) == len(values)


def _count_subjects(
    name: str, stats: ColumnStatistics, options: Options, left_out: str | None
) -> int:
    """Return how many subjects a column names, if it does so and they repeat."""
    is_cluster = left_out == "clusters"
    is_free = (
        left_out in (None, "row number", "dropped") and name not in options.categorical
    )
    is_id = left_out == "identifier" and not names_namesakes(name)
    if not (is_cluster or is_id or (is_free and names_subjects(name))):
        return 0
    column: Column = stats.sample.columns[name]
    if is_missing(column).mean() > 0.5:
        return 0
    ids = identities(column, stats.sample.positions, name in stats.case_sensitive)
    count = len(np.unique(ids))
    # A sample holds another of a subject's rows only by the same chance.
    repeats = (len(ids) - count) / len(ids) / stats.chance
    fewest = FEWEST_FOLDS if is_cluster else FEWEST_SUBJECTS
    return count if count >= fewest and repeats >= FEWEST_REPEATS else 0
