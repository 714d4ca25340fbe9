"""Sort the distinct cells of a column of text, and number each cell by them."""

import os
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")


def ranked(cells: list[str]) -> tuple[list[str], NDArray[np.int32]]:
    """Return the distinct cells in order, and the position of each cell among them."""
    keys = _sorting_keys(cells)
    order = keys.argsort()
    is_new = np.ones(len(cells) + 1, bool)
    is_new[1:-1] = np.diff(keys[order]) > 0
    # Only the cells that share a key are left for Python to compare.
    tied = ~(is_new[:-1] & is_new[1:])
    order[tied] = sorted(order[tied].tolist(), key=cells.__getitem__)
    ordered, is_new = np.array(cells, object)[order], is_new[:-1]
    unsure = np.flatnonzero(~is_new)
    is_new[unsure] = ordered[unsure] != ordered[unsure - 1]
    places = np.empty(len(cells), np.int32)
    places[order] = np.cumsum(is_new) - 1
    return ordered[is_new].tolist(), places


def _sorting_keys(cells: list[str]) -> NDArray[np.uint64]:
    """Pack the first eight letters in which the cells differ, keeping their order."""
    guess = len(os.path.commonprefix(cells[:: len(cells) // 50 + 1]))  # noqa: RUF071
    width = min(guess, 24) + 8
    letters = np.array(cells, f"U{width}").view(np.uint32).reshape(-1, width)
    is_shared = (letters[:, :-8] == letters[:1, :-8]).all(axis=0)
    letters = letters[:, np.cumprod(is_shared).sum() :][:, :8]
    if letters.max(initial=0) >= 255:  # past such a letter, a byte tells nothing
        letters = np.where(np.maximum.accumulate(letters, axis=1) < 255, letters, 255)
    return letters.astype(np.uint8, order="C").view(">u8").ravel().astype(np.uint64)


def recoded(codes: NDArray[np.int32], places: NDArray[Any]) -> NDArray[np.int32]:
    """Replace each code by its entry of `places`. A missing cell stays -1."""
    return np.append(places, -1).astype(np.int32).take(codes)


def numbered_by_first(cells: Sequence[T]) -> tuple[list[T], NDArray[np.int32]]:
    """Return the distinct cells as they come, and the position of each among them."""
    distinct = list(dict.fromkeys(cells))
    if len(distinct) == len(cells):
        return distinct, np.arange(len(cells), dtype=np.int32)
    index = dict(zip(distinct, range(len(distinct)), strict=True))
    return distinct, np.fromiter(map(index.__getitem__, cells), np.int32, len(cells))
