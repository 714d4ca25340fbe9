"""The objective on a few of many columns, which is all that an L1 fit moves."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from snapline.arrays import Array, Matrix
from snapline.data import MemorySource, Rows, storage
from snapline.families import Family
from snapline.objective.coordinates import NEAR
from snapline.objective.design import StoredDesign
from snapline.objective.objective import Objective, scores_at

_COPIED_ENTRIES = 6 * 2**20  # beside a tenth of X
_KEPT_SLOPES = 2**21


def most_copied(objective: Objective) -> int:
    """Return how many dense columns are small enough to copy."""
    return (_COPIED_ENTRIES + objective.n_stored // 10) // objective.n_rows


def on_columns(objective: Objective, columns: Array) -> Objective:
    """Return the objective of these columns of dense rows in memory, on a copy."""
    part = objective.select(columns)
    source, coordinates = part.source, part.coordinates
    assert isinstance(source, MemorySource)
    Z = np.empty((part.n_rows, part.width), order="F")

    def fill(rows: Rows) -> int:
        coordinates.standardise(rows.X, out=Z[rows.start : rows.start + len(rows.y)])
        return 0

    source.reduce(fill, storage.BLOCK_ENTRIES // part.width + 1)
    copy = MemorySource.of(source.held._replace(X=Z))
    return part.replace(design=StoredDesign(copy, coordinates, None))


def whole_gradients(
    objective: Objective, part: Objective, at: Array, thetas: Array
) -> Array:
    """Return the loss's gradient in every column, at each of a part's `thetas`.

    `at` says where the part's entries lie in a row of the whole's theta. One pass
    serves them all.
    """
    family, flat = objective.family, thetas.reshape(-1, part.width)
    shape = *thetas.shape[:2], objective.width
    source, coordinates = objective.source, objective.coordinates
    is_few = len(flat) * objective.n_rows <= _KEPT_SLOPES
    if is_few and type(source) is MemorySource and coordinates.offset <= NEAR:
        blocks = part.reduce_scores(flat, lambda *block: [_slopes(family, *block)])
        slopes = np.hstack(blocks)
        sums = storage.combine_rows(slopes, source.X)
        return coordinates.pull_back(sums, slopes.sum(1)).reshape(shape)
    whole = np.zeros((len(flat), objective.width))
    whole[:, at] = flat
    sums = objective.sweep(whole, lambda *block: (0, _slopes(family, *block)))[1]
    return sums.reshape(shape)


def _slopes(family: Family, scores: Array, rows: Rows) -> Array:
    """Return the weighted slopes of several models, whose scores are stacked."""
    count = family.n_scores
    if count == 1:
        slopes = family.evaluate(scores, rows.y)[1]
    else:
        each = (scores[k : k + count] for k in range(0, len(scores), count))
        slopes = np.concatenate([family.evaluate(own, rows.y)[1] for own in each])
    return slopes if rows.weights is None else slopes * rows.weights


def hessian_of(
    objective: Objective, theta: Array, entries: Array, dtype: DTypeLike
) -> Array:
    """Return the loss's Hessian in these rising entries of `theta.ravel()`.

    They include all that are not zero, and any intercepts.
    """
    if objective.sums is not None:
        return objective.sums.hessian.take(entries, 0).take(entries, 1)
    part, theta, scores, columns = _part_for(objective, theta, entries)
    family, theta = objective.family, theta.astype(dtype)
    edges = np.searchsorted(scores, np.arange(len(theta) + 1))

    def visit(Z: Matrix, rows: Rows) -> Array:
        own, shares = _curvature(family, scores_at(theta, Z, rows), rows)
        if shares is None:
            is_plain = family.is_quadratic and rows.weights is None
            return storage.gram_share(Z, None if is_plain else own[0])
        by_entry = storage.to_dense(Z).T[columns]
        roots = np.sqrt(own * shares, dtype=dtype)
        hessian = -storage.gram((by_entry * roots[scores]).T)
        diagonal = _diagonal(own, shares)
        for k, block in enumerate(map(slice, edges[:-1], edges[1:])):
            hessian[block, block] = storage.gram(by_entry[block].T, diagonal[k])
        return hessian

    hessian = part.reduce_matrix(visit, part.gram_rows(len(entries)), dtype)
    return hessian.astype(float, copy=False)


class SparseHessian(NamedTuple):
    """The same Hessian, unformed. Entry e is column `columns[e]` of Z, in `scores[e]`.

    In its scores, row i's Hessian is diag(own) - outer(own, shares), or diag(own) if
    there are no `shares`.
    """

    Z: sparse.csc_array
    scores: Array
    columns: Array
    own: Array
    shares: Array | None

    @property
    def diagonal(self) -> Array:
        """Each row's second derivative in each score."""
        return self.own if self.shares is None else _diagonal(self.own, self.shares)

    def block(self, entries: Array, curvature: Array, norms: Array) -> Array:
        """Form the part for some entries of one score, over their norms, in float32."""
        Z = self.Z[:, self.columns[entries]].astype(float)
        Z.data *= np.sqrt(curvature)[Z.indices] / norms.repeat(np.diff(Z.indptr))
        return storage.gram(Z.astype(np.float32))


class ColumnCopy(NamedTuple):
    """Some rising `columns` of Z, stored by column."""

    Z: sparse.csc_array
    columns: Array


def copy_columns(
    objective: Objective, entries: Array, earlier: ColumnCopy | None
) -> ColumnCopy:
    """Return a copy that has these entries' columns, and if it can, the earlier one.

    A few frequent columns hold most of a sparse matrix, so all of that is copied.
    """
    columns = np.unique(entries % objective.width)
    if earlier and np.isin(columns, earlier.columns).all():
        return earlier
    if objective.is_sparse and objective.is_held:
        columns = np.arange(objective.width)
    else:
        objective = objective.select(columns[columns < objective.n_columns])
    Z = objective.coordinates.standardise(objective.source.sample(objective.n_rows).X)
    return ColumnCopy(
        sparse.csc_array(Z.tocsr() if objective.is_sparse else Z), columns
    )


def sparse_hessian_of(
    objective: Objective, theta: Array, entries: Array, copy: ColumnCopy
) -> SparseHessian:
    family = objective.family
    blocks = objective.reduce_scores(theta, lambda *block: [_curvature(family, *block)])
    own, shares = (
        None if part[0] is None else np.hstack(part)
        for part in zip(*blocks, strict=True)
    )
    assert own is not None
    scores, columns = np.divmod(entries, objective.width)
    places = copy.columns.searchsorted(columns)
    return SparseHessian(copy.Z, scores, places, own, shares)


def _part_for(
    objective: Objective, theta: Array, entries: Array
) -> tuple[Objective, Array, Array, Array]:
    """Return the entries' columns alone: objective, theta, and each entry's place."""
    scores, columns = np.divmod(entries, objective.width)
    used, columns = np.unique(columns, return_inverse=True)
    if len(used) == objective.width:
        return objective, theta, scores, columns
    chosen, design = used[used < objective.n_columns], objective.design
    part = objective.select(chosen)
    if type(design) is StoredDesign:
        stored = design.source.select(used)
        part = part.replace(design=StoredDesign(stored, part.coordinates, None))
    return part, theta[:, used], scores, columns


def _curvature(family: Family, scores: Array, rows: Rows) -> tuple[Array, Array | None]:
    slopes = family.evaluate(scores, rows.y)[1]
    shares = family.coupling(slopes)
    own = family.curvature(scores, rows.y, slopes) if shares is None else shares
    return own if rows.weights is None else own * rows.weights, shares


def _diagonal(own: Array, shares: Array) -> Array:
    """Return own * (1 - shares), with its digits where a share is near 1."""
    is_minor = shares <= 0.5
    return own * np.where(is_minor, 1 - shares, (shares * is_minor).sum(0))
