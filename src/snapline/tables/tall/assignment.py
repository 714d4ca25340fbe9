"""Deal a tall table's rows into folds, each row by what it alone holds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import as_numbers
from snapline.tables.learning.examples import Examples
from snapline.tables.options import Options
from snapline.tables.tall.sampling import scrambled
from snapline.tables.validating.folds import (
    BATCHES,
    FOLDS,
    Folds,
    grouped_folds,
    timed_folds,
)
from snapline.tables.validating.identities import hashed, identities

MANY_GROUPS = 2_000  # chance alone deals so many evenly


@dataclass(frozen=True)
class FoldAssignment:
    """Keys each row by its time, its group, the columns `alike`, or its number.

    A row then goes where the nearest of `edges` below its key went in `dealt`. Without
    those, it goes by a hash of the key.
    """

    seed: int
    time: str | None
    group: str | None
    alike: Sequence[str]
    case_sensitive: Collection[str]
    edges: NDArray | None = None
    dealt: Folds | None = None

    @classmethod
    def of(
        cls,
        options: Options,
        alike: Sequence[str] = (),
        case_sensitive: Collection[str] = (),
    ) -> "FoldAssignment":
        return cls(options.seed, options.time, options.group, alike, case_sensitive)

    def fitted(self, sample: Examples) -> "FoldAssignment":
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
        if (group := self.group) is not None:
            case_matters = group in self.case_sensitive
            ids = identities(batch.columns[group], batch.positions, case_matters)
            return scrambled(ids)
        if not self.alike:
            return batch.positions
        keys = np.zeros(len(batch.positions), np.uint64)
        for name in self.alike:
            keys = scrambled(keys ^ hashed(batch.columns[name]))
        return keys
