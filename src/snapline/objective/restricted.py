"""The objective's curvature along a few entries of theta, in the forms solvers use."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from snapline.arrays import Array, Matrix
from snapline.data import Rows, storage
from snapline.losses import Loss
from snapline.objective.objective import Objective, gram_rows
from snapline.objective.shifts import tied_columns

# Picking out more than this share of the columns takes longer than reading them all.
_WORTH_PICKING = 0.15


class Restricted:
    """The Hessian at `theta`, in the rows and columns that `chosen` lists.

    `chosen` holds rising positions in `theta.ravel()`, and includes every intercept
    and every entry that is not zero. Entry i belongs to score `scores[i]` and to
    column `columns[i]` of `objective`, which keeps only the columns in use.
    `twins` marks the entries whose columns `find_twins` did. `damping` is added to
    the diagonal of the others.
    """

    def __init__(
        self,
        objective: Objective,
        theta: Array,
        chosen: Array,
        twins: Array,
        damping: Array | float = 0.0,
    ) -> None:
        self.scores, self.columns = np.divmod(chosen, objective.width)
        used = self.whole_columns = self.columns
        if len(theta) > 1:
            used, self.columns = np.unique(used, return_inverse=True)
        else:
            self.columns = np.arange(len(used))
        self.whole, self._whole_theta, self.theta = objective, theta, theta[:, used]
        self._kept = used[used < objective.coordinates.n_columns]
        self.twins = twins[self.whole_columns]
        self.ridge = objective.ridge[self.whole_columns] + damping * ~self.twins
        # Visitors may be sent to other processes, so they must not hold `self`.
        self._of_rows = partial(_of_rows, objective.loss, self.theta)

    @cached_property
    def objective(self) -> Objective:
        every = len(self._kept) == self.whole.coordinates.n_columns
        return self.whole if every else self.whole.select(self._kept)

    def matrix(self, dtype: DTypeLike) -> Array:
        """Return the Hessian, with products in `dtype`."""
        edges = np.searchsorted(self.scores, np.arange(len(self.theta) + 1))
        of_rows, scores, columns = self._of_rows, self.scores, self.columns

        def visit(Z: Matrix, rows: Rows) -> Array:
            own, coupling = of_rows(Z, rows)
            if coupling is None:
                return storage.gram(Z, None if own is None else own[0])
            assert own is not None
            by_entry = storage.to_dense(Z).T[columns]
            hessian = -storage.gram((by_entry * coupling.astype(dtype)[scores]).T)
            for k, block in enumerate(map(slice, edges[:-1], edges[1:])):
                hessian[block, block] = storage.gram(by_entry[block].T, own[k])
            return hessian

        hessian = self.objective.reduce_matrix(visit, self._block_rows, dtype)
        hessian = hessian.astype(float, copy=False)
        for tie in self._ties(hessian.diagonal()):
            members = tie.nonzero()[0]
            hessian[np.ix_(members, members)] += tie[members[0]] ** 2
        hessian.flat[:: len(hessian) + 1] += self.ridge
        return hessian

    def root(self) -> Array:
        """Return R with R.T @ R = Hessian, by QR, which keeps twice the digits."""
        of_rows, scores, columns = self._of_rows, self.scores, self.columns

        def visit(Z: Matrix, rows: Rows) -> _Triangle:
            (own, coupling), Z = of_rows(Z, rows), storage.to_dense(Z)
            if coupling is None:
                return _Triangle(Z if own is None else Z * np.sqrt(own.T))
            # With probabilities p, diag(p) - outer(p, p) is the variance of a draw.
            total, sums = _Triangle(np.empty((0, len(scores)))), coupling.sum(0)
            chances = (coupling / sums)[scores].T
            for k, share in enumerate(np.sqrt(coupling * sums)):
                deviations = (scores == k) - chances
                total += _Triangle(share[:, None] * deviations * Z[:, columns])
            return total

        total = self.objective.reduce_matrix(visit, self._block_rows)
        extra = [np.diag(np.sqrt(self.ridge)), *self._ties((total.rows**2).sum(0))]
        return (total + _Triangle(np.vstack(extra))).rows

    def twin_roots(self) -> Iterator[tuple[Array, Array]]:
        """Yield each score's twin entries, and the `root` of their Hessian."""
        for k in range(len(self.theta)):
            members = (self.twins & (self.scores == k)).nonzero()[0]
            columns = self.columns[members]
            columns = columns[columns < len(self._kept)]
            if not columns.size:
                continue
            visit = partial(_weighted_rows, self.row_roots(k))
            narrow = self.whole.select(self._kept[columns])
            total = narrow.reduce_matrix(visit, narrow.block_rows(float))
            ridge = _Triangle(np.diag(np.sqrt(self.ridge[members])))
            yield members, (total + ridge).rows

    def row_roots(self, k: int) -> Array:
        """Return the root of each row's curvature along score k alone."""
        own, coupling = self.by_row
        return np.sqrt((own[k] - coupling[k] ** 2 if coupling.size else own[k]).clip(0))

    def times(self, direction: Array) -> Array:
        """Return the Hessian times a direction, in one pass."""
        objective, columns = self.whole, self.whole_columns
        if len(self._kept) < _WORTH_PICKING * objective.width:
            objective, columns = self.objective, self.columns
        spread_out = np.zeros((len(self.theta), objective.width))
        spread_out[self.scores, columns] = direction
        if objective.source.is_streamed:  # nothing is kept for each row
            theta = self._whole_theta if objective is self.whole else self.theta
            visit = partial(_bend_afresh, objective.loss)
            product = objective.sweep(np.vstack([spread_out, theta]), visit)[1]
        else:
            product = objective.sweep(spread_out, partial(_bend, *self.by_row))[1]
        return product[self.scores, columns] + self.ridge * direction

    def diagonal(self) -> Array:
        """Return the Hessian's diagonal."""
        of_rows = self._of_rows

        def visit(Z: Matrix, rows: Rows) -> Array:
            own = of_rows(Z, rows)[0]
            own = np.ones((1, len(rows.y))) if own is None else own
            return storage.weighted_sums(own, Z**2)

        sums = self.objective.reduce_matrix(visit, self.objective.block_rows(float))
        return sums[self.scores, self.columns] + self.ridge

    def by_column(self, every: bool) -> sparse.csc_array:
        """Copy a sparse Z's columns in use, or `every` one, in float32 if enough."""
        dtype = np.float64 if self.twins.any() else np.float32
        coordinates, kept = self.whole.coordinates, self._kept
        coordinates = coordinates if every else coordinates.select(kept)

        def visit(rows: Rows) -> list[sparse.csc_array]:
            Z = coordinates.standardise(rows.X if every else rows.X[:, kept], dtype)
            Z = Z.tocsc()
            parts = Z.data, Z.indices.astype(np.int32), Z.indptr.astype(np.int32)
            return [sparse.csc_array(parts, Z.shape)]

        # Going block by block spares a float64 copy of the columns.
        blocks = self.whole.source.reduce(visit, self.whole.block_rows(float) // 4 + 1)
        shape = self.whole.source.n_rows, coordinates.width
        Z = sparse.csc_array(shape, dtype=dtype)
        counts = sum(np.diff(block.indptr).astype(np.intp) for block in blocks)
        Z.indptr = np.append(0, np.cumsum(counts))
        index = np.int32 if Z.indptr[-1] < 2**31 else np.intp
        Z.indptr = Z.indptr.astype(index)
        Z.data, Z.indices = np.empty(Z.nnz, dtype), np.empty(Z.nnz, index)
        ends, first_row = Z.indptr[:-1].copy(), 0
        while blocks:  # SciPy's vstack would hold several copies at once
            block = blocks.pop(0)
            counts = np.diff(block.indptr)
            places = (ends - block.indptr[:-1]).repeat(counts) + np.arange(block.nnz)
            Z.data[places], Z.indices[places] = block.data, block.indices + first_row
            ends += counts
            first_row += block.shape[0]
        return Z

    @cached_property
    def by_row(self) -> tuple[Array, Array]:
        """(own, c): row i's Hessian in its scores is diag(own[:, i]) - outer(c, c).

        Where the scores are not coupled, c has no rows.
        """
        loss = self.whole.loss
        blocks = self.whole.reduce_scores(
            self._whole_theta, lambda scores, rows: [_by_row(loss, scores, rows)]
        )
        own, coupling = (np.hstack(parts) for parts in zip(*blocks, strict=True))
        return own, coupling

    def _ties(self, diagonal: Array) -> Iterator[Array]:
        """Yield rows that give curvature to adding one number to all of a column.

        That changes no softmax loss. Where no entry is at zero, the best number is
        known exactly (`objective.shifts`), so a step need not look for it.
        """
        if self.objective.loss.is_relative:
            for column in tied_columns(self.objective, self.theta).nonzero()[0]:
                members = self.columns == column
                yield members * np.sqrt(diagonal[members].min() / len(self.theta))

    @property
    def _block_rows(self) -> int:
        return gram_rows(len(self.columns))


def _of_rows(
    loss: Loss, theta: Array, Z: Matrix, rows: Rows
) -> tuple[Array | None, Array | None]:
    if loss.is_quadratic:
        return None if rows.weights is None else rows.weights[None], None
    return _of_scores(loss, storage.times(theta.astype(Z.dtype), Z), rows)


def _of_scores(loss: Loss, scores: Array, rows: Rows) -> tuple[Array, Array | None]:
    """Return the loss's weighted curvature and coupling."""
    scores = rows.with_offset(scores.astype(float, copy=False))
    slopes = loss.evaluate(scores, rows.y)[1]
    own, coupling = loss.curvature(scores, slopes), loss.coupling(slopes)
    if rows.weights is None:
        return own, coupling
    if coupling is not None:
        coupling = coupling * np.sqrt(rows.weights)
    return own * rows.weights, coupling


def _by_row(loss: Loss, scores: Array, rows: Rows) -> tuple[Array, Array]:
    own, coupling = _of_scores(loss, scores, rows)
    return (own, own[:0]) if coupling is None else (own + coupling**2, coupling)


def _bend(own: Array, coupling: Array, moves: Array, rows: Rows) -> tuple[float, Array]:
    """Multiply the moves in each row's scores by that row's Hessian."""
    part = np.s_[:, rows.start : rows.start + len(rows.y)]
    bent = own[part] * moves
    if coupling.size:
        bent -= coupling[part] * (coupling[part] * moves).sum(0)
    return 0.0, bent


def _bend_afresh(loss: Loss, stacked: Array, rows: Rows) -> tuple[float, Array]:
    """The same, given the moves above the scores themselves."""
    moves, scores = stacked[: loss.n_scores], stacked[loss.n_scores :]
    bent = _bend(*_by_row(loss, scores, rows), moves, rows._replace(start=0))[1]
    return 0.0, np.vstack([bent, bent])


@dataclass
class _Triangle:
    """Rows that stand for their Gram matrix, and add up as Gram matrices do."""

    rows: Array

    def __add__(self, other: "_Triangle") -> "_Triangle":
        stacked = np.vstack([self.rows, other.rows])
        return _Triangle(np.asarray(np.linalg.qr(stacked, mode="r")))


def _weighted_rows(factors: Array, Z: Matrix, rows: Rows) -> _Triangle:
    part = factors[rows.start : rows.start + len(rows.y), None]
    return _Triangle(part * storage.to_dense(Z))
