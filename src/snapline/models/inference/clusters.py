"""Sums over the rows of each cluster, which add up over blocks of rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from snapline.arrays import Array, Matrix
from snapline.data import storage

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def groupings(clusters: Array) -> list[Array]:
    """Return a key for each row: by each column and, of two, by both together."""
    keys = [*clusters.astype(np.uint64, copy=False).T]
    if len(keys) == 1:
        return keys
    mixed = keys[0] * _MIXER
    return [*keys, (mixed ^ (mixed >> np.uint64(32))) * _MIXER + keys[1]]


@dataclass(frozen=True)
class ClusterSums:
    """Pairs of keys and sums. A cluster may be in several, until they are merged."""

    parts: list[tuple[Array, Array]]

    @classmethod
    def of(cls, keys: Array, values: Matrix, factors: Array | None = None) -> Self:
        distinct, position = _distinct(keys)
        factors = np.ones(len(keys)) if factors is None else factors
        member = sparse.csc_array(
            (factors, position, np.arange(len(keys) + 1)), (len(distinct), len(keys))
        )
        sums = member @ (values.tocsr() if storage.is_sparse(values) else values)
        return cls([(distinct, sums.toarray() if sparse.issparse(sums) else sums)])

    def __add__(self, other: "ClusterSums") -> "ClusterSums":
        both = ClusterSums(self.parts + other.parts)
        first, *later = (len(keys) for keys, _ in both.parts)
        # Merging only when the size has doubled keeps the whole cost in proportion.
        return both._merged() if sum(later) > first else both

    def _merged(self) -> "ClusterSums":
        return self.of(*map(np.concatenate, zip(*self.parts, strict=True)))

    def total(self) -> Array:
        """Return a row for each cluster."""
        return self._merged().parts[0][1]


def _distinct(keys: Array) -> tuple[Array, Array]:
    """As `np.unique` with the inverse, but keys that lie close together are counted."""
    if not len(keys) or keys.max() - (low := keys.min()) > 2 * len(keys):
        return np.unique(keys, return_inverse=True)
    steps = (keys - low).astype(np.intp)
    is_present = np.bincount(steps) > 0
    distinct = low + np.flatnonzero(is_present).astype(keys.dtype)
    return distinct, (is_present.cumsum() - 1).take(steps)
