"""Deal rows into folds, and say which folds train and which one validates."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snapline.tables.words import counted

FOLDS = 5
BATCHES = 21  # for standard errors; shares no factor with FOLDS, so each fold has all
FEWEST_FOLDS = 3  # one to fit, one to choose the penalty, one to score

Chosen = tuple[int, ...]


@dataclass(frozen=True)
class Folds:
    """Each row's fold and batch. Rows of one group, or one time, share both."""

    fold: NDArray[np.intp]
    batch: NDArray[np.intp]
    in_order: bool = False  # validate only on folds after those that train
    hold_out: bool = False  # validate only on the last fold

    @property
    def all(self) -> Chosen:
        return tuple(range(self.fold.max() + 1))

    def rows(self, folds: Chosen) -> NDArray[np.intp]:
        return np.flatnonzero(np.isin(self.all, folds)[self.fold])

    def splits(self, folds: Chosen) -> list[tuple[Chosen, int]]:
        """List the (training folds, validation fold) pairs to be had from `folds`."""
        if self.in_order:
            splits = [(folds[:i], folds[i]) for i in range(1, len(folds))]
        else:
            splits = [
                (folds[:i] + folds[i + 1 :], held) for i, held in enumerate(folds)
            ]
        return splits[-1:] if self.hold_out else splits


def shuffled_folds(strata: NDArray, seed: int, copies: NDArray | None = None) -> Folds:
    """Deal the rows out like cards, a stratum at a time, so that folds are alike.

    Rows with the same number in `copies` are one card.
    """
    if copies is not None:
        cards = shuffled_folds(strata[np.unique(copies, return_index=True)[1]], seed)
        return Folds(cards.fold[copies], cards.batch[copies])
    order = np.random.default_rng(seed).permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    turn = np.empty_like(order)
    turn[order] = np.arange(len(order))
    return Folds(turn % FOLDS, turn % BATCHES)


def grouped_folds(name: str, groups: NDArray, seed: int) -> Folds:
    """Deal out whole groups, the largest first."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    _check_enough(len(sizes), f"--group `{name}`", "group")
    order = np.random.default_rng(seed).permutation(len(sizes))
    turn = np.argsort(order[np.argsort(-sizes[order], kind="stable")])[group]
    return Folds(turn % FOLDS, turn % BATCHES)


def timed_folds(name: str, times: NDArray) -> Folds:
    """Cut time into stretches with about as many rows each."""
    _, moment, sizes = np.unique(times, return_inverse=True, return_counts=True)
    _check_enough(len(sizes), f"--time `{name}`", "distinct time")
    elapsed = (np.cumsum(sizes) - sizes / 2) / len(times)
    fold = np.unique((elapsed * FOLDS).astype(int), return_inverse=True)[1]
    if fold[-1] + 1 < FEWEST_FOLDS:  # a few times hold nearly all the rows
        fold = np.arange(len(sizes)) * min(FOLDS, len(sizes)) // len(sizes)
    batch = (elapsed * FOLDS * BATCHES / 3).astype(np.intp)
    return Folds(fold[moment], batch[moment], in_order=True)


def _check_enough(count: int, option: str, noun: str) -> None:
    if count < FEWEST_FOLDS:
        raise ValueError(
            f"{option} has {counted(count, noun)}, and validation needs {FEWEST_FOLDS}."
        )
