"""The first pass over a tall table: what each column holds, and a sample of rows."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from snapline import progress
from snapline.tables import limits
from snapline.tables.columns import (
    Column,
    Columns,
    Digest,
    Extent,
    Tally,
    is_missing,
    level_counts,
    spelled,
    take_all,
)
from snapline.tables.learning.examples import (
    Census,
    Examples,
    merge_all_spellings,
    require_times,
    unused_notes,
    usable_rows,
)
from snapline.tables.options import Options
from snapline.tables.reading import Dates, Numbers, Table, TableParts, Text
from snapline.tables.tall.sampling import Batch, Drawn, is_tall, sample_size
from snapline.tables.tall.texts import letters_in_a_row, with_ngrams
from snapline.tables.terms import contents
from snapline.tables.terms.roles import may_name_levels


def take_census(table: TableParts, options: Options) -> Census:
    n_columns = len(table.columns)
    chance = sample_size(n_columns) / table.n_rows
    counting = table.parts.map(partial(_count, options, chance), table.starts)
    progress.report("counting levels and missing values")
    n_rows, unused, (weight, fractions), counts, drawn = counting.total()
    is_still_tall = is_tall(n_rows, n_columns)
    if 2 * n_rows < table.n_rows or not is_still_tall:  # the sample has fallen short
        chance = sample_size(n_columns) / n_rows if is_still_tall else 1.0
        drawn = table.parts.map(partial(_draw, options, chance), table.starts).total()

    batch = drawn.joined()
    by_name = dict(zip(batch.columns, counts, strict=True))
    digests = {name: by_name[name].digest(each) for name, each in batch.columns.items()}
    prose = contents.free_text(digests, options)
    if texts := [*options.ngrams, *prose]:
        if is_still_tall:
            width = n_columns + letters_in_a_row(batch, texts)
            chance = min(chance, sample_size(width) / n_rows)
        batch = with_ngrams(batch.thinned(chance), texts)
        digests |= {name: batch.columns[name] for name in texts}

    digests, merges = merge_all_spellings(digests)
    notes = unused_notes(unused, table.columns, str(options.target), options.weight)
    notes = [*map(contents.ngram_note, prose), *notes, *merges]
    weights = batch.weights / (weight / n_rows if fractions else 1.0)
    sample = Examples(
        merge_all_spellings(batch.columns)[0], weights, batch.positions, notes
    )
    if not is_still_tall:
        return Census.of(sample, options.weight)
    return Census(
        columns=digests,
        missing={name: count.missing for name, count in by_name.items()},
        n_rows=n_rows,
        total_weight=weight,
        has_fractional_weights=bool(fractions),
        notes=notes,
        sample=sample,
        chance=chance,
        countless={name for name, count in by_name.items() if count.is_countless},
    )


@dataclass(frozen=True)
class _Count:
    """What a stretch of a column holds. Beyond `most` levels, none are listed."""

    missing: int
    extent: Extent
    most: int
    levels: dict[Any, int] | None

    @classmethod
    def of(cls, column: Column, most: int) -> "_Count":
        levels: dict[Any, int] | None = None
        if isinstance(column, Text):
            *counts, missing = level_counts(column).tolist()
            if np.count_nonzero(counts) <= most:
                levels = {k: n for k, n in zip(column.levels, counts, strict=True) if n}
            return cls(missing, Extent(), most, levels)
        gaps = is_missing(column)
        values = column.values[~gaps] if gaps.any() else column.values
        if most:
            distinct, repeats = np.unique(values, return_counts=True)
            if len(distinct) <= most:
                levels = dict(zip(distinct.tolist(), repeats.tolist(), strict=True))
        return cls(len(gaps) - len(values), Extent.of(values), most, levels)

    def __add__(self, later: "_Count") -> "_Count":
        levels = None
        if self.levels is not None and later.levels is not None:
            levels = dict(self.levels)
            for level, count in later.levels.items():
                levels[level] = levels.get(level, 0) + count
        return _Count(
            self.missing + later.missing,
            self.extent + later.extent,
            self.most,
            None if levels is None or len(levels) > self.most else levels,
        )

    @property
    def is_countless(self) -> bool:
        return self.levels is None and self.most > 0 and self.extent.are_whole

    def digest(self, sample: Column) -> Column:
        """Return a short column that roles and encoders can take for the whole."""
        if isinstance(sample, Text):
            return sample if self.levels is None else self._tally(self.levels)
        extent, levels = self.extent, self.levels
        if extent.count and extent.low == extent.high:
            levels = {extent.low.item(): extent.count}
        ends = [extent.low, extent.high] * bool(extent.count)
        is_date = isinstance(sample, Dates)
        known = np.array(ends if is_date else [*(levels or ends)], sample.values.dtype)
        gap = np.array([None] * bool(self.missing), sample.values.dtype)
        unseen = np.setdiff1d(known, sample.values[np.isin(sample.values, known)])
        values: Any = np.hstack([sample.values, unseen, gap])
        if is_date:
            return replace(sample, values=values)
        tally = None if levels is None else self._tally(levels)
        return Digest(values, extent=extent, tally=tally)

    def _tally(self, levels: dict[Any, int]) -> Tally:
        ordered = sorted(levels)
        repeats = np.array([self.missing, *(levels[level] for level in ordered)])
        codes = np.flatnonzero(repeats).astype(np.int32) - 1
        return Tally(codes, [*map(spelled, ordered)], repeats=repeats[codes + 1])


# What follows runs where the pieces are.


def batch_of(options: Options, piece: Table, start: int) -> tuple[Batch, Any]:
    """Return a piece's rows in use, and count the others."""
    kept, weights, unused = usable_rows(piece, str(options.target), options.weight)
    positions = np.arange(start, start + piece.n_rows)[kept]
    return Batch(take_all({**piece.columns}, kept), weights, positions), unused


def _draw(options: Options, chance: float, piece: Table, start: int) -> Drawn:
    return batch_of(options, piece, start)[0].draw(chance)


def _count(options: Options, chance: float, piece: Table, start: int) -> tuple:
    batch, unused = batch_of(options, piece, start)
    weights = batch.weights
    if options.time is not None:
        require_times(piece, batch.columns, options.time, batch.positions - start)
    may_be_ratios = options.weight is not None and not options.is_poisson
    fractions = may_be_ratios and np.count_nonzero(weights % 1)
    return (
        len(weights),
        unused,
        (float(weights.sum()), int(fractions)),
        _counts(batch.columns, options),
        batch.draw(chance),
    )


def _counts(columns: Columns, options: Options) -> tuple[_Count, ...]:
    as_levels = {*options.categorical, *options.ordinal, options.group}

    def most_levels(name: str, column: Column) -> int:
        if isinstance(column, Numbers) and name == options.target:
            return limits.CLASSES
        could_be = isinstance(column, Numbers) and (
            name in as_levels or may_name_levels(name)
        )
        return limits.LEVELS * (could_be or isinstance(column, Text))

    return tuple(
        _Count.of(column, most_levels(name, column)) for name, column in columns.items()
    )
