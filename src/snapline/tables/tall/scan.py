"""The first pass over a tall table: what each column holds, and a sample of rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline import progress
from snapline.tables import spellings
from snapline.tables.learning.examples import (
    Examples,
    Meaning,
    require_times,
)
from snapline.tables.learning.statistics import ColumnStatistics, unused_notes
from snapline.tables.options import Options
from snapline.tables.reading import Table
from snapline.tables.tall.assignment import FoldAssignment
from snapline.tables.tall.counts import count_columns
from snapline.tables.tall.sampling import Drawn, Lottery, is_tall, sample_size
from snapline.tables.tall.texts import letters_in_a_row, with_ngrams
from snapline.tables.terms import contents
from snapline.tables.validating.folds import FEWEST_FOLDS

_ANCHORS = 500


def scan(table: Table, options: Options, width: int) -> ColumnStatistics:
    """`width` counts the columns, and any letters that are known to be in a row."""
    chance, lottery = sample_size(width) / table.n_rows, Lottery()
    counting = table.parts.map(partial(_count, options, chance), table.starts)
    progress.report("counting levels and missing values")
    n_rows, unused, weight, count, counts, drawn = counting.total()
    batch, is_still_tall = drawn.joined(), is_tall(n_rows, width)
    if is_still_tall and _may_lack_folds(batch, options):
        lottery = Lottery(_anchors(table, options))
    if 2 * n_rows < table.n_rows or not is_still_tall or lottery.anchors:
        chance = sample_size(width) / n_rows if is_still_tall else 1.0
        draw = partial(_draw, options, lottery, chance)
        batch = table.parts.map(draw, table.starts).total().joined()

    by_name = dict(zip(batch.columns, counts, strict=True))
    digests = {name: by_name[name].digest(each) for name, each in batch.columns.items()}
    prose = contents.free_text(digests, options)
    if texts := [*options.ngrams, *prose]:
        if is_still_tall:
            width = len(table.columns) + letters_in_a_row(batch.columns, texts)
            chance = min(chance, sample_size(width) / n_rows)
        batch = with_ngrams(lottery.thinned(batch, chance), texts)
        digests |= {name: batch.columns[name] for name in texts}

    notes = [*table.notes, *map(contents.ngram_note, prose)]
    notes += [
        contents.empty_note(name, by_name[name].missing, [*rows], table)
        for name in texts
        if (rows := by_name[name].first_gaps)
    ]
    notes += unused_notes(table, options, unused)
    if not is_still_tall:
        return ColumnStatistics.of(batch, options, notes)
    sensitive = spellings.case_sensitive(digests, options)
    sample = replace(batch, columns=spellings.merge_all(batch.columns, sensitive)[0])
    # Where the sample stands for a column, as for ids, its levels are merged already.
    counted = {k: each for k, each in digests.items() if each is not batch.columns[k]}
    counted, merges = spellings.merge_all(counted, sensitive)
    return ColumnStatistics(
        columns=sample.columns | counted,
        missing={name: each.missing for name, each in by_name.items()},
        n_rows=n_rows,
        count=count,
        total_weight=weight,
        case_sensitive=sensitive,
        notes=notes + merges,
        sample=sample,
        chance=chance,
        anchors=lottery.anchors,
        countless={name for name, each in by_name.items() if each.is_countless},
    )


def _may_lack_folds(sample: Examples, options: Options) -> bool:
    """Whether two groups or times fill nearly all of it. Validation needs a third."""
    if options.group is None and options.time is None:
        return False
    sizes = np.unique(FoldAssignment.of(options).keys(sample), return_counts=True)[1]
    return bool(np.sort(sizes)[: 1 - FEWEST_FOLDS].sum() < _ANCHORS)


def _anchors(table: Table, options: Options) -> list[int]:
    """Find the first row of each group or time, up to a limit."""
    found = table.parts.map(partial(_first_rows, options), table.starts).gather()
    return _firsts(*map(np.concatenate, zip(*found, strict=True)))[1].tolist()


def _firsts(keys: NDArray, positions: NDArray) -> tuple[NDArray, NDArray]:
    first = np.unique(keys, return_index=True)[1][:_ANCHORS]
    return keys[first], positions[first]


# What follows runs where the pieces are.


def batch_of(options: Options, piece: Table, start: int) -> tuple[Examples, Any]:
    return Examples.of(piece, Meaning.of(options), start)


def _first_rows(options: Options, piece: Table, start: int) -> tuple[NDArray, NDArray]:
    batch = batch_of(options, piece, start)[0]
    return _firsts(FoldAssignment.of(options).keys(batch), batch.positions)


def _draw(
    options: Options, lottery: Lottery, chance: float, piece: Table, start: int
) -> Drawn:
    return lottery.draw(batch_of(options, piece, start)[0], chance)


def _count(options: Options, chance: float, piece: Table, start: int) -> tuple:
    batch, unused = batch_of(options, piece, start)
    if options.time is not None:
        require_times(piece, batch, options.time, start)
    return (
        len(batch.weights),
        unused,
        float(batch.weights.sum()),
        batch.count(options.frequency),
        count_columns(batch, options),
        Lottery().draw(batch, chance),
    )
