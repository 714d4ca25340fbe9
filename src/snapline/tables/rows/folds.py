"""Assign rows to folds, and say which folds train and which one validates."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import as_numbers
from snapline.tables.rows.examples import Examples
from snapline.tables.rows.identities import hashed, identities
from snapline.tables.rows.sampling import scrambled
from snapline.tables.words import counted

FOLDS = 5
BATCHES = 21  # for standard errors; shares no factor with FOLDS, so each fold has all
FEWEST_FOLDS = 3  # one to fit, one to choose the penalty, one to score
MANY_GROUPS = 2_000  # chance alone spreads so many evenly

Chosen = tuple[int, ...]
Numbering = NDArray[np.intp]


@dataclass(frozen=True)
class RowKey:
    """What rows share if they must share a fold: a time, a group, or all of `alike`."""

    time: str | None = None
    group: str | None = None
    alike: Sequence[str] = ()
    case_sensitive: Collection[str] = ()

    def __call__(self, rows: Examples) -> NDArray:
        if self.time is not None:
            return as_numbers(rows.columns[self.time])
        if (group := self.group) is not None:
            case_matters = group in self.case_sensitive
            return identities(rows.columns[group], rows.positions, case_matters)
        keys = np.zeros(len(rows.positions), np.uint64)
        for name in self.alike:
            keys = scrambled(keys ^ hashed(rows.columns[name]))
        return keys if self.alike else rows.positions


@dataclass(frozen=True)
class Folds:
    """A rule that gives any piece's rows their folds and batches, by their keys.

    A row takes the places of the nearest of `edges` below its key or, without those,
    goes by a hash of the key. To `hold_out` is to validate only on the last fold.
    """

    key: RowKey
    seed: int
    count: int
    hold_out: bool
    edges: NDArray | None = None
    places: Numbering | None = None

    @classmethod
    def of(
        cls,
        key: RowKey,
        sample: Examples,
        strata: NDArray | None,
        seed: int = 0,
        hold_out: bool = False,
    ) -> "Folds":
        """Balance the folds as far as the sample shows how to.

        `strata`, which each fold gets its share of, are given only with all the rows.
        """
        keys, first, sizes = np.unique(key(sample), True, return_counts=True)
        within = f" in a sample of {sizes.sum():,} rows" * (strata is None)
        if key.time is not None:
            _check_enough(len(keys), f"--time `{key.time}`", "distinct time", within)
            places = _stretches(sizes)
        elif key.group is not None and (strata is not None or len(keys) < MANY_GROUPS):
            _check_enough(len(keys), f"--group `{key.group}`", "group", within)
            places = _places(_turns(-sizes, seed))
        elif strata is not None:
            places = _places(_turns(strata[first], seed))
        else:
            return cls(key, seed, FOLDS, hold_out)
        changes = np.diff(places, prepend=-1).any(axis=0)
        count = int(places[0].max()) + 1
        return cls(key, seed, count, hold_out, keys[changes], places[:, changes])

    @property
    def in_order(self) -> bool:
        """Whether a fold is validated only by the folds before it."""
        return self.key.time is not None

    @property
    def all(self) -> Chosen:
        return tuple(range(FEWEST_FOLDS if self.hold_out else self.count))

    def assign(self, rows: Examples) -> tuple[Numbering, Numbering]:
        """Return each row's fold and batch."""
        keys = self.key(rows)
        if self.edges is None or self.places is None:
            turns = scrambled(keys, self.seed + 1) % np.uint64(FOLDS * BATCHES)
            fold, batch = _places(turns.astype(np.intp))
        else:
            fold, batch = self.places[:, np.searchsorted(self.edges[1:], keys, "right")]
        # Beside a hold-out, the first folds are only ever used together.
        return np.maximum(fold - (self.count - len(self.all)), 0), batch

    def splits(self, folds: Chosen) -> list[tuple[Chosen, int]]:
        """List the (training folds, validation fold) pairs to be had from `folds`."""
        if self.in_order:
            splits = [(folds[:i], folds[i]) for i in range(1, len(folds))]
        else:
            splits = [(_without(folds, held), held) for held in folds]
        return splits[-1:] if self.hold_out else splits

    def few_splits(self, folds: Chosen) -> list[tuple[Chosen, int]]:
        """List splits that leave out a pair of folds, of which there are only three.

        Each fold of a pair tunes the model that scores the other.
        """
        if self.in_order or self.hold_out or self.count < FOLDS:
            return self.splits(folds)
        pairs = [(fold, (fold ^ 1) % FOLDS) for fold in self.all]
        if folds != self.all:
            pairs = [(partner, fold) for fold, partner in pairs if fold not in folds]
        return [(_without(self.all, *pair), pair[0]) for pair in pairs]


def _without(folds: Chosen, *left_out: int) -> Chosen:
    return tuple(fold for fold in folds if fold not in left_out)


def _turns(strata: NDArray, seed: int) -> Numbering:
    """Number things at random, a stratum at a time, so that the folds are alike."""
    order = np.random.default_rng(seed).permutation(len(strata))
    turns = np.empty_like(order)
    turns[order[np.argsort(strata[order], kind="stable")]] = np.arange(len(order))
    return turns


def _places(turns: Numbering) -> Numbering:
    return np.array([turns % FOLDS, turns % BATCHES])


def _stretches(sizes: Numbering) -> Numbering:
    """Cut times, which have `sizes` rows, into stretches with about as many each."""
    elapsed = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    fold = np.unique((elapsed * FOLDS).astype(int), return_inverse=True)[1]
    if fold[-1] + 1 < FEWEST_FOLDS:  # a few times hold nearly all the rows
        fold = np.arange(len(sizes)) * min(FOLDS, len(sizes)) // len(sizes)
    return np.array([fold, (elapsed * FOLDS * BATCHES / 3).astype(np.intp)])


def _check_enough(count: int, option: str, noun: str, within: str) -> None:
    if count < FEWEST_FOLDS:
        raise ValueError(
            f"{option} has {counted(count, noun)}{within}, and validation needs "
            f"{FEWEST_FOLDS}."
        )
