"""An approximate inverse for the effects of one factor, given those of the groups.

Two factors make a graph, whose vertices are levels and whose edges are rows, and the
normal equations are its Laplacian. Eliminating a vertex joins all its neighbours, so an
exact Cholesky factor can fill in. Joining them by a random tree, with the same expected
weights, keeps it sparse on any graph (Gao, Kyng and Spielman, 2023).
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from snapline.arrays import Array
from snapline.compiled import Kernel
from snapline.models.absorbing.sweep import inverses

_GOLDEN_RATIO = 0.6180339887498949


class ApproximateCholesky:
    """`table` has the weight of each group at each level; `totals`, each level's."""

    def __init__(self, table: sparse.csr_array, totals: Array) -> None:
        size = table.shape[1]
        table.sum_duplicates()
        table.eliminate_zeros()
        table = table[np.diff(table.indptr) > 1]  # a group at one level joins none
        # Levels with few edges go first, and ties are scattered.
        degrees = np.bincount(table.indices, minlength=size)
        self.order = np.argsort(degrees + np.arange(size) * _GOLDEN_RATIO % 1)
        self.place = np.argsort(self.order)
        ends, rows, shares, pivots = _eliminate.in_order(
            100 * table.nnz + 20 * size,
            table.indptr.astype(np.intp),
            self.place[table.indices],
            table.data,
            size,
        )
        lower = sparse.eye_array(size, format="csc")
        lower -= sparse.csc_array((shares, rows, ends), (size, size))
        self.lower = splu(lower, "NATURAL", 0, relax=1, panel_size=1)
        self.inverse_pivots = inverses(pivots)[:, None]
        self.component = connected_components(lower, directed=False)[1][self.place]
        whole = np.bincount(self.component, totals)[self.component]
        self.shares = totals * inverses(whole)

    def solve(self, sums: Array) -> Array:
        """Return effects for each row of `sums`, with mean 0 in each connected set."""
        sums = sums - self.shares * self._over_components(sums)
        half = self.lower.solve(sums.take(self.order, 1).T) * self.inverse_pivots
        effects = self.lower.solve(half, "T").T.take(self.place, 1)
        return effects - self._over_components(effects * self.shares)

    def _over_components(self, values: Array) -> Array:
        sums = np.array([np.bincount(self.component, row) for row in values])
        return sums.take(self.component, 1)


@Kernel
def _eliminate(
    starts: Array, far: Array, weights: Array, size: int
) -> tuple[Array, Array, Array, Array]:
    """Eliminate the groups and then the levels. Return the levels' part of L D L'.

    An edge is in a linked list at the end that goes first, and `far` is its other end.
    The tree that replaces a vertex takes over the places of its edges.
    """
    n_groups, following = len(starts) - 1, np.arange(1, len(far) + 1)
    first, seen = np.full(n_groups + size, -1), np.full(size, -1)
    for group in range(n_groups):
        first[group], following[starts[group + 1] - 1] = starts[group], -1
    ends, pivots = np.zeros(size + 1, np.intp), np.zeros(size)
    rows, shares, count = np.empty(size, np.intp), np.empty(size), 0
    edges, draw = np.empty(size, np.intp), 1

    for vertex in range(n_groups + size):
        degree, edge = 0, first[vertex]
        while edge >= 0:  # collect its edges, merging those to the same level
            if seen[far[edge]] < 0:
                seen[far[edge]], edges[degree], degree = edge, edge, degree + 1
            else:
                weights[seen[far[edge]]] += weights[edge]
            edge = following[edge]
        own = edges[:degree][np.argsort(weights[edges[:degree]], kind="mergesort")]
        levels, strengths = far[own], weights[own]
        running = np.cumsum(strengths)
        total = running[-1] if degree else 0.0

        for i in range(degree):
            seen[levels[i]] = -1
        for i in range(degree - 1):  # join each neighbour to one that is heavier
            draw = draw * 48271 % 2147483647  # Park and Miller's random numbers
            heavier = total - running[i]
            j = np.searchsorted(running, running[i] + heavier * draw / 2147483647)
            other, edge = levels[min(max(j, i + 1), degree - 1)], own[i]
            near = n_groups + min(levels[i], other)
            far[edge] = max(levels[i], other)
            weights[edge] = strengths[i] * (heavier / total)
            following[edge], first[near] = first[near], edge

        if vertex >= n_groups:
            if count + degree > len(rows):
                rows = np.concatenate((rows, rows))
                shares = np.concatenate((shares, shares))
            for i in range(degree):
                rows[count + i], shares[count + i] = levels[i], strengths[i] / total
            count += degree
            ends[vertex - n_groups + 1], pivots[vertex - n_groups] = count, total
    return ends, rows[:count], shares[:count], pivots
