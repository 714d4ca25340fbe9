"""Deal a tall table's rows into folds, each row by what it alone holds."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import Column, Ngrams, as_numbers
from snapline.tables.learning.examples import Examples
from snapline.tables.options import Options
from snapline.tables.reading import Text
from snapline.tables.tall.sampling import scrambled
from snapline.tables.validating.folds import (
    BATCHES,
    FOLDS,
    Folds,
    grouped_folds,
    timed_folds,
)
from snapline.tables.words import folded

MANY_GROUPS = 2_000  # chance alone deals so many evenly


@dataclass(frozen=True)
class Dealer:
    """Keys each row by its time, its group, the columns `alike`, or its number.

    A row then goes where the nearest of `edges` below its key went in `dealt`. Without
    those, it goes by a hash of the key.
    """

    seed: int
    time: str | None
    group: str | None
    alike: Sequence[str]
    edges: NDArray | None = None
    dealt: Folds | None = None

    @classmethod
    def of(cls, options: Options, alike: Sequence[str] = ()) -> "Dealer":
        return cls(options.seed, options.time, options.group, alike)

    def fitted(self, sample: Examples) -> "Dealer":
        """Deal times, or a few groups, as evenly as this sample shows how to."""
        keys = self.keys(sample)
        edges, first = np.unique(keys, return_index=True)
        if self.time is not None:
            folds = timed_folds(self.time, keys)
        elif self.group is not None and len(edges) < MANY_GROUPS:
            folds = grouped_folds(self.group, keys, self.seed)
        else:
            return self
        places = np.array([folds.fold[first], folds.batch[first]])
        changes = np.diff(places, prepend=-1).any(axis=0)
        dealt = replace(folds, fold=places[0, changes], batch=places[1, changes])
        return replace(self, edges=edges[changes], dealt=dealt)

    def deal(self, batch: Examples) -> Folds:
        keys = self.keys(batch)
        if self.edges is None or self.dealt is None:
            turn = scrambled(keys, self.seed + 1) % np.uint64(FOLDS * BATCHES)
            return Folds(turn.astype(np.intp) % FOLDS, turn.astype(np.intp) % BATCHES)
        at = np.searchsorted(self.edges[1:], keys, "right")
        return replace(self.dealt, fold=self.dealt.fold[at], batch=self.dealt.batch[at])

    def keys(self, batch: Examples) -> NDArray:
        if self.time is not None:
            return as_numbers(batch.columns[self.time])
        if not (alike := self.alike if self.group is None else [self.group]):
            return batch.positions
        keys = np.zeros(len(batch.positions), np.uint64)
        for name in alike:
            keys = scrambled(keys ^ _bits(batch.columns[name]))
        return keys


def _bits(column: Column) -> NDArray[np.uint64]:
    """Return a number for each row, the same in any piece that has the same value."""
    if isinstance(column, Text):
        spellings = (folded(each).encode(errors="replace") for each in column.levels)
        return np.array([*map(zlib.crc32, spellings), 0], np.uint64)[column.codes]
    if isinstance(column, Ngrams):
        names = (each.encode(errors="replace") for each in column.positions)
        return (column.values @ np.fromiter(map(zlib.crc32, names), float)).astype("u8")
    return np.nan_to_num(as_numbers(column) + 0.0, nan=np.inf).view(np.uint64)
