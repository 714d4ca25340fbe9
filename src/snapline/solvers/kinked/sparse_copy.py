"""Hessians that are too large to form, applied on a copy of sparse columns."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from snapline.arrays import Array
from snapline.data import storage
from snapline.objective.restricted import Restricted
from snapline.solvers.conditioning.cholesky import Cholesky
from snapline.solvers.kinked.streamed import Streamed

# A fit's first products, which pay for no factors.
_PATIENCE = 200
# In all the factors. Those of several scores leave out their coupling, and gain less.
_MAX_ENTRIES_OF_ONE, _MAX_ENTRIES_OF_SEVERAL = 1.2e7, 3e6
# The share of a face that may change while its factors serve on.
_DRIFT = 0.02
# Rare words often repeat each other, so a face's block is singular without this.
_DAMPING = 1e-5


class SparseCopy(Streamed):
    """A Hessian that is applied on `Z`, in which entry i has the column `columns[i]`.

    The preconditioner is a factor for each score's entries on the face. Products pay
    for the factors, so these take no longer than the products have.
    """

    Z: sparse.csc_array
    columns: Array

    def __init__(self, restricted: Restricted) -> None:
        super().__init__(restricted)
        self._factors: dict[int, tuple[Array, Cholesky]] = {}
        self._factored = np.zeros(len(self.columns), bool)

    def _preconditioner(self, face: Array) -> Callable[[Array], Array]:
        rescale, kept = self._rescaler(face), face & ~self.restricted.twins
        if self.products >= _PATIENCE:
            self._renew(kept)
        if np.count_nonzero(kept != self._factored) > _DRIFT * np.count_nonzero(kept):
            return rescale

        def precondition(residual: Array) -> Array:
            steered, on_face = rescale(residual), face * residual / self.norms
            for members, factor in self._factors.values():
                solved = factor.solve(on_face[members].astype(np.float32))
                steered[members] = solved / self.norms[members]
            return steered * face

        return precondition

    def _renew(self, kept: Array) -> None:
        """Factorise for the scores whose entries have changed, if that is paid for."""
        scores = self.restricted.scores
        changed = np.unique(scores[kept != self._factored])
        if (price := self._prices(kept)[changed].sum()) > self.products - _PATIENCE:
            return
        self.products -= int(price)
        for k in changed:
            self._factors.pop(k, None)  # frees its memory
            if (members := (kept & (scores == k)).nonzero()[0]).size:
                self._factors[k] = members, Cholesky(self._block(k, members))
        self._factored = kept

    def _prices(self, kept: Array) -> Array:
        """Estimate the time that each score's factor would take, in products."""
        scores, n_rows = self.restricted.scores, self.Z.shape[0]
        stored = np.diff(self.Z.indptr)[self.columns]
        sides, entries = np.bincount(scores, kept), np.bincount(scores, stored * kept)
        most = _MAX_ENTRIES_OF_ONE if len(sides) == 1 else _MAX_ENTRIES_OF_SEVERAL
        if sides @ sides > most:
            return np.full(len(sides), np.inf)
        # In the time that a product spends on one stored entry.
        grams = np.minimum(2 * entries**2 / n_rows, n_rows * sides**2 / 400)
        costs = 3e5 + grams + 2 * sides**2 + sides**3 / 1000
        return costs / (stored.sum() + 2 * n_rows * len(sides))

    def _block(self, k: int, members: Array) -> Array:
        """Return one score's block of the Hessian, scaled to a diagonal of ones."""
        Z = self.Z[:, self.columns[members]].astype(float)
        Z.data *= self.restricted.row_roots(k)[Z.indices]
        Z.data /= self.norms[members].repeat(np.diff(Z.indptr))
        block = storage.gram(Z.astype(np.float32))
        np.fill_diagonal(block, 1 + _DAMPING)
        return block


class SmallSparse(SparseCopy):
    """A Hessian for one score, applied by SciPy: such fits end before Numba loads."""

    MAX_ENTRIES = 2**20

    def __init__(self, restricted: Restricted, Z: sparse.csc_array | None) -> None:
        """Use `Z`, an earlier model's copy of all the columns, if it is given."""
        whole = restricted.whole
        if Z is None:
            X = whole.source.sample(whole.source.n_rows).X
            Z = whole.coordinates.standardise(X).tocsc()
        self.Z, self.columns = Z, restricted.whole_columns
        self.chosen = Z[:, self.columns]
        self.rows, self.curvature = self.chosen.T, restricted.by_row[0][0]
        super().__init__(restricted)

    def _diagonal(self) -> Array:
        return self.rows.power(2) @ self.curvature + self.restricted.ridge

    def times(self, direction: Array) -> Array:
        bent = self.rows @ (self.curvature * (self.chosen @ direction))
        return bent + self.restricted.ridge * direction
