"""Leave-one-out ridge regression through the rows' inner products, for wide data.

With K the inner products, let C be the inverse of K + alpha * I, less the part that
the intercept explains. Row i's left-out residual is (C @ y)[i] / C[i, i], and no
leverage has to be taken from one.
"""

from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from snapline.arrays import Array
from snapline.data import storage
from snapline.models.selection.held_out import unstack
from snapline.objective import Objective, Parameters
from snapline.objective.columns import ColumnBlocks
from snapline.objective.coordinates import NEAR
from snapline.solvers.conditioning.cholesky import inverse_of

_LEAST_EIGENVALUE = 1e-8
# An entry of C's diagonal keeps seven digits above this share of the largest.
_LEAST_SHARE = 1e-9
_EPSILON = 2.2e-16
# An inverse for each of so many alphas costs less than the eigenvectors.
_FEW_ALPHAS = 8


class InnerProducts:
    """The inner products of the rows, each scaled by the root of its weight."""

    def __init__(self, objective: Objective) -> None:
        self.columns = columns = ColumnBlocks(objective, near=1)
        # A single product, unlike a square, loses little to a column's distance from 0.
        self.uncentred = (
            columns if not columns.is_shifted else ColumnBlocks(objective, NEAR)
        )
        y, self.weights = columns.y, columns.weights
        self.has_intercept = objective.coordinates.has_intercept
        self.roots = np.ones(len(y)) if self.weights is None else np.sqrt(self.weights)
        self.shares = self.roots**2 / objective.source.total_weight
        self.y_mean = self.shares @ y * self.has_intercept
        self.y = (y - self.y_mean).T * self.roots
        products = self._products(None)
        if not np.isfinite(products).all():
            raise FloatingPointError
        self.matrix = self._shifted(products, 0.0)
        self._conditions: dict[float, float] = {}

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        # Not SciPy's, whose BLAS threads would contend with those that NumPy has woken.
        values, vectors = np.linalg.eigh(self.matrix)
        del self.matrix
        return values, vectors

    def rounding_error(self, alpha: float) -> float:
        """Estimate the relative error of working from the inner products."""
        if alpha in self._conditions:
            return _EPSILON * self._conditions[alpha]
        values = self._spectrum[0]
        return float(_EPSILON * (values[-1] + alpha) / (max(values[0], 0.0) + alpha))

    def leave_one_out(
        self, alphas: Array
    ) -> tuple[Array, Array, list[Parameters] | None]:
        """Return the residuals, the doubtful rows, and the models if they are accurate.

        `alphas` is a band. A doubtful row's residual is zero.
        """
        right = np.vstack([self.y, self.roots])
        found = self._by_cholesky(alphas, right)
        is_plain = (
            bool(found)
            or self.rounding_error(alphas[0]) <= _EPSILON / _LEAST_EIGENVALUE
        )
        solved, diagonal = found or self._by_eigenvectors(alphas, right, is_plain)
        duals, constant = solved[:, :-1], solved[:, -1:]
        least = _LEAST_SHARE * diagonal[0].max()
        if self.has_intercept and is_plain:
            share = constant / (constant @ self.roots)[..., None]
            duals -= (duals @ self.roots)[..., None] * share
            diagonal -= (constant * share)[:, 0]
        doubtful = np.flatnonzero(diagonal[0] <= least)
        diagonal[:, doubtful] = np.inf
        residuals = duals / (diagonal * self.roots)[:, None]
        trusted = is_plain and not doubtful.size
        return residuals, doubtful, self._models(duals) if trusted else None

    def _by_cholesky(self, alphas: Array, right: Array) -> tuple[Array, Array] | None:
        """Return `right` times each inverse, and their diagonals, for a few alphas."""
        if len(alphas) > _FEW_ALPHAS or "_spectrum" in vars(self):
            return None
        solved, diagonals, norm = [], [], np.abs(self.matrix).sum(0).max()
        least = None  # of the matrix's eigenvalues, as the weakest alpha shows it
        for alpha in alphas.tolist():
            shifted = self.matrix.copy()
            np.einsum("ii->i", shifted)[...] += alpha
            lower, failed = lapack.dpotrf(shifted.T, lower=1, overwrite_a=1)
            if least is None:
                least = max(lapack.dpocon(lower, 1, "L")[0] - alpha, 0.0)
            if (
                failed
                or not (ratio := (least + alpha) / (norm + alpha)) > _LEAST_EIGENVALUE
            ):
                return None
            self._conditions[alpha] = float(1 / ratio)
            solved.append(lapack.dpotrs(lower, right.T, lower=1)[0].T)
            root = inverse_of(lower)
            diagonals.append(np.einsum("ij,ij->j", root, root))
        return np.array(solved), np.array(diagonals)

    def _by_eigenvectors(
        self, alphas: Array, right: Array, is_plain: bool
    ) -> tuple[Array, Array]:
        """Return the same for any number of alphas, and in any units."""
        if is_plain:
            values, vectors = self._spectrum
            gains = 1 / (values + alphas[:, None])
        else:
            root = self._graded_root(alphas[0])
            if self.has_intercept:  # before squaring, which would lose twice the digits
                along = self.roots @ root
                root -= np.outer(root @ along, along / (along @ along))
            values, vectors = np.linalg.eigh(root @ root.T)
            gains = values / (1 + (alphas[:, None] - alphas[0]) * values)
        along = right @ vectors * gains[:, None]
        solved = (along.reshape(-1, len(vectors)) @ vectors.T).reshape(along.shape)
        return solved, gains @ np.square(vectors).T

    def _shifted(self, products: Array, alpha: float) -> Array:
        """Add the penalty, and fill the direction that centring has emptied."""
        fill = self.has_intercept * products.trace() / len(products)
        shifted = np.outer(np.sqrt(self.shares) * fill, np.sqrt(self.shares))
        shifted += products
        np.einsum("ii->i", shifted)[...] += alpha
        return shifted

    def _graded_root(self, alpha: float) -> Array:
        """Return N, with N @ N.T the inverse of K + alpha * I, in any units.

        ColumnBlocks in large units would drown the rest in the inner products. They are
        taken in by Householder QR instead, which keeps the digits of small
        rows if it pivots and meets the large rows first (Cox and Higham, 1998).
        """
        by_size = np.argsort(self._sizes)
        count = np.searchsorted(
            self._sizes[by_size].cumsum(), 0.1 * alpha / _LEAST_EIGENVALUE
        )
        small = self._shifted(self._products(by_size[:count]), alpha)
        triangle, order = linalg.cholesky(small), np.arange(len(small))
        for first in range(count, len(by_size), self.columns.size):
            chosen = by_size[first : first + self.columns.size]
            large = storage.to_dense(self.columns.take(chosen))
            rows = np.vstack([large * self.roots, triangle[:, np.argsort(order)]])
            rows = rows[np.argsort(-np.abs(rows).max(1))]
            triangle, order = linalg.qr(rows, mode="r", pivoting=True)
            triangle = triangle[: len(order)]
        return lapack.dtrtri(triangle)[0][np.argsort(order)]

    @cached_property
    def _sizes(self) -> Array:
        """Each column's weighted sum of squares."""
        parts = self.columns.reduce(lambda block, _: [block**2 @ self.roots**2])
        return np.concatenate(parts)

    def _products(self, chosen: Array | None) -> Array:
        products = self.columns.products(chosen)
        if self.weights is not None:
            products *= np.outer(self.roots, self.roots)
        return products

    def _models(self, duals: Array) -> list[Parameters]:
        mixes = np.vstack(
            [duals.reshape(-1, len(self.roots)) * self.roots, self.shares]
        )
        sums = self.uncentred.combine(mixes)
        coef, means = sums[:-1], (sums[-1] + self.uncentred.centre) * self.has_intercept
        intercept = np.tile(self.y_mean, len(duals)) - coef @ means
        return unstack(Parameters(coef, intercept), len(duals))
