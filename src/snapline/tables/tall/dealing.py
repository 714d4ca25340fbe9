"""Deal a tall table's rows into folds, each row by what it alone holds."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import Column, Ngrams, as_numbers
from snapline.tables.options import Options
from snapline.tables.reading import Text
from snapline.tables.tall.sampling import Batch, scrambled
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
    """Gives each row a key: its time, a hash of the columns `alike`, or its number.

    A row then goes where the nearest of `edges` below its key went in `dealt`. Without
    those, it goes by a hash of the key.
    """

    seed: int
    time: str | None
    alike: list[str]
    edges: NDArray | None = None
    dealt: Folds | None = None

    @classmethod
    def of(cls, sample: Batch, options: Options, alike: list[str]) -> "Dealer":
        alike = alike if options.group is None else [options.group]
        dealer = cls(options.seed, options.time, alike)
        keys = dealer._keys(sample)
        edges, first = np.unique(keys, return_index=True)
        if options.time is not None:
            folds = timed_folds(options.time, keys)
        elif options.group is not None and len(edges) < MANY_GROUPS:
            folds = grouped_folds(options.group, keys, options.seed)
        else:
            return dealer
        places = np.array([folds.fold[first], folds.batch[first]])
        changes = np.diff(places, prepend=-1).any(axis=0)
        dealt = replace(folds, fold=places[0, changes], batch=places[1, changes])
        return replace(dealer, edges=edges[changes], dealt=dealt)

    def deal(self, batch: Batch) -> Folds:
        keys = self._keys(batch)
        if self.edges is None or self.dealt is None:
            turn = scrambled(keys, self.seed + 1) % np.uint64(FOLDS * BATCHES)
            return Folds(turn.astype(np.intp) % FOLDS, turn.astype(np.intp) % BATCHES)
        at = np.searchsorted(self.edges[1:], keys, "right")
        return replace(self.dealt, fold=self.dealt.fold[at], batch=self.dealt.batch[at])

    def _keys(self, batch: Batch) -> NDArray:
        if self.time is not None:
            return as_numbers(batch.columns[self.time])
        if not self.alike:
            return batch.positions
        keys = np.zeros(len(batch.positions), np.uint64)
        for name in self.alike:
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
