"""The Gram matrix of level codes: the weights, summed by pair of levels."""

from itertools import combinations
from typing import Any, Self

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import storage


class CrossTabs:
    """The share of a Gram matrix from a block of `LevelCodes`, formed only at need.

    Writing a square matrix takes far longer than tabulating a block. So a share that
    is added to another goes straight into that one's matrix.
    """

    def __init__(self, block: Matrix, weights: Array | None) -> None:
        self.block, self.weights = block, weights
        self._sums: Array | None = None

    def __add__(self, other: "CrossTabs") -> Self:
        sums = self._half()
        if other._sums is None:
            other._add_to(sums)
        else:
            sums += other._sums
        return self

    def whole(self) -> Array:
        """Return the Gram matrix, by filling in what mirrors the sums."""
        gram, numeric = self._half(), self.block.numeric
        for first, second in combinations(self.block.spans, 2):
            gram[second, first] = gram[first, second].T
        gram[:, numeric] = gram[numeric].T
        return gram

    def _half(self) -> Array:
        """Return the rows of the numeric columns, and the tables above the diagonal."""
        if self._sums is None:
            self._sums = np.zeros((self.block.shape[1],) * 2)
            self._add_to(self._sums)
        return self._sums

    def _add_to(self, sums: Array) -> None:
        block, levels, dense = self.block, self.block.levels, self.block.dense
        weights = np.ones(len(dense)) if self.weights is None else self.weights
        crossed = storage.weighted_sums((dense * weights[:, None]).T, levels)
        crossed[:, block.numeric] = storage.gram(dense, self.weights)
        sums[block.numeric] += crossed
        squares = levels if block.values is None else (block**2).levels
        np.einsum("ii->i", sums)[...] += storage.weighted_sums(weights, squares)

        # A row with no level has an entry of zero, which may go to any cell.
        columns = levels.indices.reshape(block.codes.shape).T.astype(np.intp, "C")
        entries = levels.data.reshape(block.codes.shape).T
        if not (is_all_ones := (levels.data == 1).all()):
            entries = entries.copy()
        starts = columns * len(sums)
        for a, b in combinations(range(len(columns)), 2):
            own = weights if is_all_ones else weights * entries[a] * entries[b]
            _add_at(sums.ravel(), starts[a] + columns[b], own)


def _add_at(sums: Array, cells: Array, weights: Array) -> None:
    if len(sums) < len(cells):  # a fresh table is cheap, and lets other threads run
        sums += np.bincount(cells, weights, len(sums))
    else:
        np.add.at(sums, cells, weights)


def formed(total: Any) -> Any:
    """Return the result of a pass, with a matrix in the place of any cross-tabs."""
    if type(total) is tuple:
        return tuple(map(formed, total))
    return total.whole() if type(total) is CrossTabs else total
