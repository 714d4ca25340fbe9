"""The rows' levels, in the order in which demeaning visits them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from snapline.arrays import Array


class Factors(NamedTuple):
    """The levels of the rows in use, which are sorted by the largest factor.

    The factors are in `order` of size. The first one's levels are the groups, whose
    rows begin at `starts`. The levels of the `others` are numbered on from one factor
    to the next, so that one vector holds all their effects. `counts` has, for each
    factor, the rows in use at each of the caller's codes.
    """

    rows: slice | Array
    order: list[int]
    starts: Array
    others: tuple[Array, ...]
    counts: list[Array]

    @classmethod
    def of(
        cls, codes: Sequence[Array], counts: Sequence[Array], is_kept: Array
    ) -> "Factors":
        """`counts` are the kept rows of each level."""
        order = sorted(range(len(codes)), key=lambda k: -np.count_nonzero(counts[k]))
        present = [counts[k] > 0 for k in order]
        rows = _sorted_rows(codes[order[0]], is_kept)
        others, first = [], 0
        for k, levels in zip(order[1:], present[1:], strict=True):
            numbers = np.zeros(len(counts[k]), np.uint32)
            numbers[levels] = np.arange(first, first := first + int(levels.sum()))
            others.append(numbers.take(codes[k][rows]))
        starts = np.append(0, counts[order[0]][present[0]].cumsum())
        return cls(rows, order, starts, tuple(others), [counts[k] for k in order])

    @property
    def sizes(self) -> list[int]:
        return [int(np.count_nonzero(levels)) for levels in self.counts]

    @property
    def n_groups(self) -> int:
        return len(self.starts) - 1

    def totals(self, weights: Array | None) -> Array:
        """Return the weight of each level, of which the groups come first."""
        if weights is None:
            return np.concatenate([own[own > 0] for own in self.counts], dtype=float)
        size = sum(self.sizes[1:])
        levels = (np.bincount(own, weights, size) for own in self.others)
        return np.append(self.group_totals(weights), sum(levels, np.zeros(size)))

    def group_totals(self, weights: Array | None) -> Array:
        if weights is None:
            return np.diff(self.starts)
        return np.add.reduceat(weights, self.starts[:-1])

    def by_group(self, values: Array) -> Array:
        """Repeat each group's value for its rows."""
        return np.repeat(values, np.diff(self.starts))

    def add_up(self, effects: Array) -> Array:
        """Return each row's sum of effects, of which the groups' come first."""
        total = self.by_group(effects[: self.n_groups])
        for levels in self.others:
            total += effects[self.n_groups :].take(levels)
        return total

    def of_movers(self) -> "Factors":
        """Return the groups that span several levels, as `rows` of these rows."""
        moves = np.zeros(self.starts[-1], bool)
        for levels in self.others:
            moves[1:] |= levels[1:] != levels[:-1]
        moves[self.starts[:-1]] = False
        is_mover = np.logical_or.reduceat(moves, self.starts[:-1])
        if is_mover.mean() > 0.5:  # leaving out the others would save little
            return self._replace(rows=slice(None))
        rows = np.flatnonzero(self.by_group(is_mover))
        starts = np.append(0, np.diff(self.starts)[is_mover].cumsum())
        others = tuple(levels.take(rows) for levels in self.others)
        return self._replace(rows=rows, starts=starts, others=others)

    def n_nested(self, clusters: Array) -> int:
        """Count the effects of factors whose every level lies within one cluster."""
        ids = [np.ascontiguousarray(each) for each in clusters.T]
        groups = self.by_group(np.arange(self.n_groups))
        return sum(
            size - 1
            for levels, size in zip([groups, *self.others], self.sizes, strict=True)
            if any(_is_nested(levels, each) for each in ids)
        )


def _sorted_rows(groups: Array, is_kept: Array) -> slice | Array:
    rows = slice(None) if is_kept.all() else np.flatnonzero(is_kept)
    groups = groups[rows]
    if (groups[:-1] <= groups[1:]).all():
        return rows
    # Transposing a sparse matrix is a counting sort, which takes linear time.
    ones, ends = np.ones(len(groups), bool), np.arange(len(groups) + 1)
    order = sparse.csr_array((ones, groups, ends)).tocsc().indices.astype(np.intp)
    return order if isinstance(rows, slice) else rows[order]


def _is_nested(levels: Array, clusters: Array) -> bool:
    for stop in (10_000, None):  # the first rows mostly settle that it is not
        own, ids = levels[:stop].astype(np.intp), clusters[:stop]
        cluster_of = np.empty(own.max() + 1, ids.dtype)
        cluster_of[own] = ids
        if (cluster_of.take(own) != ids).any():
            return False
    return True
