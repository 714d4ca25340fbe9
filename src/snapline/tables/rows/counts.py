"""What a tall table's columns hold, in sums that add up over its pieces."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables import limits
from snapline.tables.columns import (
    Column,
    Extent,
    NumberSketch,
    Tally,
    is_missing,
    spelled,
)
from snapline.tables.inputs.contents import MOST_PLACES
from snapline.tables.options import Options
from snapline.tables.reading import Dates, Numbers, Text
from snapline.tables.rows.examples import Examples
from snapline.tables.terms.roles import may_name_levels


@dataclass(frozen=True)
class Counts:
    """What a stretch of a column holds. Beyond `most` levels, none are listed.

    `first_missing` are the table's rows in which a column of text is first empty.
    """

    missing: int
    extent: Extent
    most: int
    levels: dict[Any, int] | None
    first_missing: tuple[int, ...] = ()

    @classmethod
    def of(
        cls, column: Column, most: int, positions: NDArray, frequencies: NDArray | None
    ) -> "Counts":
        """Levels count each row by its frequency."""
        levels: dict[Any, int] | None = None
        if isinstance(column, Text):
            found = np.bincount(column.codes + 1, frequencies, len(column.levels) + 1)
            missing, *counts = found.astype(int).tolist()
            if np.count_nonzero(counts) <= most:
                levels = {k: n for k, n in zip(column.levels, counts, strict=True) if n}
            rows = positions[is_missing(column) if missing else slice(0)]
            first_missing = tuple(rows[: MOST_PLACES + 1].tolist())
            return cls(missing, Extent(), most, levels, first_missing)
        absent = is_missing(column)
        values = column.values[~absent] if absent.any() else column.values
        if most and len(np.unique(values[: 2 * most])) <= most:
            distinct, repeats = np.unique(values, return_counts=True)
            if len(distinct) <= most:
                if frequencies is not None:
                    level = np.searchsorted(distinct, values)
                    repeats = np.bincount(level, frequencies[~absent]).astype(int)
                levels = dict(zip(distinct.tolist(), repeats.tolist(), strict=True))
        return cls(len(absent) - len(values), Extent.of(values), most, levels)

    def __add__(self, later: "Counts") -> "Counts":
        levels = None
        if self.levels is not None and later.levels is not None:
            (levels := Counter(self.levels)).update(later.levels)
        return Counts(
            self.missing + later.missing,
            self.extent + later.extent,
            self.most,
            None if levels is None or len(levels) > self.most else levels,
            (self.first_missing + later.first_missing)[: MOST_PLACES + 1],
        )

    @property
    def is_countless(self) -> bool:
        return self.levels is None and self.most > 0 and self.extent.are_whole

    def sketch(self, sample: Column) -> Column:
        """Return a short column that roles and encoders can take for the whole."""
        if isinstance(sample, Text):
            return sample if self.levels is None else self._tally(self.levels)
        extent, levels = self.extent, self.levels
        if extent.count and extent.low == extent.high:
            levels = {extent.low.item(): extent.count}
        ends = [extent.low, extent.high] * bool(extent.count)
        is_date = isinstance(sample, Dates)
        known = np.array(ends if is_date else [*(levels or ends)], sample.values.dtype)
        blank = np.array([None] * bool(self.missing), sample.values.dtype)
        unseen = np.setdiff1d(known, sample.values[np.isin(sample.values, known)])
        values: Any = np.hstack([sample.values, unseen, blank])
        if is_date:
            return replace(sample, values=values)
        tally = None if levels is None else self._tally(levels)
        return NumberSketch(values, extent=extent, tally=tally)

    def _tally(self, levels: dict[Any, int]) -> Tally:
        ordered = sorted(levels)
        repeats = np.array([self.missing, *(levels[level] for level in ordered)])
        codes = np.flatnonzero(repeats).astype(np.int32) - 1
        return Tally(codes, [*map(spelled, ordered)], repeats=repeats[codes + 1])


def count_columns(batch: Examples, options: Options) -> tuple[Counts, ...]:
    as_levels = {*options.categorical, *options.ordinal, *options.reference}
    as_levels |= {str(options.group), *options.cluster}
    frequencies = batch.frequencies(options.frequency)

    def most_levels(name: str, column: Column) -> int:
        if isinstance(column, Numbers) and name == options.target:
            return limits.CLASSES
        if options.formula and name != options.group:  # whose levels are read as text
            return limits.LEVELS * (isinstance(column, Text) and name in as_levels)
        could_be = isinstance(column, Numbers) and (
            name in as_levels or may_name_levels(name)
        )
        return limits.LEVELS * (could_be or isinstance(column, Text))

    return tuple(
        Counts.of(column, most_levels(name, column), batch.positions, frequencies)
        for name, column in batch.columns.items()
    )
