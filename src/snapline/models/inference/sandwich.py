"""Robust variances, which hold when rows differ in variance or come in clusters.

HC0 is the sum over observations of their squared influence on a term, and HC1 is that
times n / (n - k). HC2 and HC3 first divide each residual by a power of 1 - leverage
(MacKinnon and White, 1985), so that HC3 sums the squared changes as each observation is
left out. Beyond least squares, the change is that of one Newton step.

Clustered variances add up the influences within a cluster before squaring.
"""

from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np
from scipy.linalg import lapack

from snapline.arrays import Array, Matrix
from snapline.data import Rows, budget, storage
from snapline.families import Family
from snapline.models.inference.clusters import ClusterSums, groupings
from snapline.models.inference.columns import Geometry
from snapline.models.inference.likelihood import (
    LeastSquaresFit,
    LikelihoodFit,
    block_rows,
    weights_of,
)
from snapline.models.inference.sampling import LEVERAGE_POWERS
from snapline.objective.objective import scores_at

# A row with a leverage this near 1 is fitted exactly, and hides its own variance.
HIDDEN = 1e-8


class Sandwich:
    """Roots of robust covariances, in coordinates where the information is 1.

    Of several least-squares targets, it is for one `target`.
    """

    def __init__(
        self,
        fit: LeastSquaresFit | LikelihoodFit,
        columns: Geometry,
        target: int = 0,
    ) -> None:
        self.objective = fit.objective
        self.count, self.is_gaussian = fit.count, isinstance(fit, LeastSquaresFit)
        family, basis = fit.objective.family, columns.basis
        if isinstance(fit, LeastSquaresFit):
            theta, shift = fit.theta[[target]], fit.shift[target]
            roots = np.eye(columns.rank)[None]
        else:
            theta, shift = fit.theta, 0.0
            roots = fit.root.reshape(family.n_scores, columns.rank, -1)
        self.n_parameters = columns.rank * (len(theta) - family.is_relative)
        self.n_parameters += fit.n_effects or 0
        self.has_effects = fit.n_effects is not None
        # Sums on Z's own columns stay sparse, where they keep enough digits.
        turn = None if columns.is_well_conditioned else basis
        roots = basis @ roots if turn is None else roots
        self.influence = _Influence(family, theta, target, shift, turn, roots)
        self._bread = roots.reshape(-1, roots.shape[-1]).T
        if isinstance(fit, LikelihoodFit) and family.ancillary.size:
            self._bread = np.hstack([self._bread, fit.ancillary_root.T])
            self.n_parameters += family.ancillary.size
        self._block_rows = block_rows(len(theta) * theta.size)

    def robust(self, kind: str) -> tuple[Array, Array]:
        """Return the root, and the directions of the rows with a hidden variance."""
        visit = partial(self.influence.squares, LEVERAGE_POWERS[kind])
        meat, hidden = self.objective.reduce_matrix(visit, self._block_rows)
        root = self._root(meat)
        if kind == "HC1":
            root *= np.sqrt(np.divide(self.count, self.count - self.n_parameters))
        return root, np.vstack(hidden)

    def clustered(
        self, least: float, n_nested: int = 0
    ) -> tuple[list[Array], tuple[int, ...]]:
        """Return a root for each of `groupings`, and each way's number of clusters.

        The small-sample factors are Stata's: G / (G - 1), and for least squares also
        (n - 1) / (n - k). With fixed effects they are fixest's: both in any family,
        with the smallest G, and a k without the nested effects. An error below `least`
        is only rounding.
        """
        meats, counts = self._cluster_squares()
        factors = counts / np.maximum(counts - 1, 1)
        if self.has_effects:
            factors[:] = factors.max()
        if self.is_gaussian or self.has_effects:
            factors *= (self.count - 1) / (self.count - self.n_parameters + n_nested)
        # The influences add up to zero, which leaves one direction fewer than clusters.
        roots = [
            self._root(meat * factor, least)[:, : count - 1]
            for meat, factor, count in zip(meats, factors, counts, strict=True)
        ]
        return roots, tuple(counts[:2].tolist())

    def _cluster_squares(self) -> tuple[Array, Array]:
        """Take a share of the clusters in each pass, if all would not fit in memory."""
        source, size = self.objective.source, self._bread.shape[1]
        rounds = 1
        if 16 * size * source.n_rows > budget.limit():
            found = source.reduce(_cluster_keys, self._block_rows)
            n_sums = sum(len(each.total()) for each in found)
            rounds = ceil(16 * size * n_sums / budget.limit())
        meats, counts = np.zeros(1), np.zeros(1, int)
        for turn in range(rounds):
            visit = partial(self.influence.cluster_sums, turn, rounds)
            found = self.objective.reduce_matrix(visit, self._block_rows)
            sums = [each.total() for each in found]
            meats = meats + np.array([each.T @ each for each in sums])
            counts = counts + np.array([*map(len, sums)])
        return meats, counts

    def _root(self, meat: Array, least: float = 0.0) -> Array:
        """Factorise with pivots, leaving out the directions with the `least` error."""
        covariance = self._bread @ meat @ self._bread.T
        if not np.isfinite(covariance).all():
            raise FloatingPointError
        rounding = 1e-16 * covariance.trace()
        lower, order, rank, _ = lapack.dpstrf(covariance, max(least**2, rounding), 1)
        return np.tril(lower)[np.argsort(order), :rank]


@dataclass(frozen=True)
class _Influence:
    """Measures blocks of rows, wherever they lie. It holds no rows itself.

    With A = Z @ basis, an observation's influence is its slopes times A @ roots.
    """

    family: Family
    theta: Array
    target: int
    shift: float
    basis: Array | None
    roots: Array

    def squares(self, power: float, Z: Matrix, rows: Rows) -> tuple[Array, list[Array]]:
        """Return the sum of squares, and the directions of the rows that hide."""
        A, slopes, curvature = self._of_rows(Z, rows)
        frequency = 1.0 if rows.frequency is None else rows.frequency
        weights = np.asarray(weights_of(rows)) / frequency  # of one observation
        hidden = np.empty((0, self.roots.shape[-1]))
        if power:
            U = np.stack([np.asarray(A @ root) for root in self.roots], axis=1)
            curvature = curvature * weights[:, None, None]
            slopes, is_hidden = _for_leverage(slopes, curvature, U, power)
            hidden = U[is_hidden].reshape(-1, U.shape[-1])
            hidden /= np.linalg.norm(hidden, axis=1, keepdims=True)
        A, factors = _spread(A, slopes)
        return storage.gram_share(A, frequency * (factors * weights) ** 2), [hidden]

    def cluster_sums(
        self, turn: int, rounds: int, Z: Matrix, rows: Rows
    ) -> tuple[ClusterSums, ...]:
        assert rows.clusters is not None
        A, factors = _spread(*self._of_rows(Z, rows)[:2])
        factors = factors * np.asarray(weights_of(rows))
        sums = []
        for keys in groupings(rows.clusters):
            own = slice(None) if rounds == 1 else np.flatnonzero(keys % rounds == turn)
            sums.append(ClusterSums.of(keys[own], A[own], factors[own]))
        return tuple(sums)

    def _of_rows(self, Z: Matrix, rows: Rows) -> tuple[Matrix, Array, Array]:
        """Return A, the slopes, and each row's Hessian in its scores."""
        Z, y = Z if storage.is_sparse(Z) else np.asarray(Z), np.asarray(rows.y)
        A = Z if self.basis is None else Z @ self.basis
        scores = np.asarray(scores_at(self.theta, Z, rows))
        if self.family.is_quadratic:
            errors = scores - (y[:, self.target] - self.shift)
            return A, errors, np.ones((len(y), 1, 1))
        slopes, own = self.family.evaluate(scores, y)[1], np.arange(len(scores))
        if self.family.ancillary.size:  # which have columns of their own in A
            more = self.family.in_ancillary(scores, y, np.ones(len(y))).slopes
            A = np.hstack([storage.to_dense(A) * slopes.T, more.T])
            return A, np.ones_like(slopes), np.empty(0)
        curvature = np.zeros((len(y), len(own), len(own)))
        if (coupling := self.family.coupling(slopes)) is not None:
            curvature -= coupling.T[:, :, None] * coupling.T[:, None, :]
        curvature[:, own, own] = self.family.information(scores, y, slopes).T
        return A, slopes, curvature


def _cluster_keys(rows: Rows) -> tuple[ClusterSums, ...]:
    assert rows.clusters is not None
    nothing = np.empty((len(rows.clusters), 0))
    return tuple(ClusterSums.of(keys, nothing) for keys in groupings(rows.clusters))


def _spread(A: Matrix, slopes: Array) -> tuple[Matrix, Array]:
    """Return rows and factors whose products are each score's slopes times A."""
    if len(slopes) == 1:
        return A, slopes[0]
    A = storage.to_dense(A)
    return np.hstack([A * own[:, None] for own in slopes]), np.ones(len(A))


def _for_leverage(
    slopes: Array, curvature: Array, U: Array, power: float
) -> tuple[Array, Array]:
    """Return the slopes over (1 - leverage)^power, and the rows whose leverage is 1.

    With several scores, a row's leverage is the matrix curvature @ U @ U.T.
    """
    if len(slopes) == 1:
        spare = 1 - curvature[:, 0, 0] * np.vecdot(U[:, 0], U[:, 0])
        is_hidden = spare < HIDDEN
        return slopes / np.where(is_hidden, np.inf, spare) ** power, is_hidden
    values, vectors = np.linalg.eigh(curvature)
    R = vectors * np.sqrt(values.clip(0))[:, None, :]
    RG = R.mT @ (U @ U.mT)
    leverages, axes = np.linalg.eigh(RG @ R)
    is_hidden = leverages[:, -1] > 1 - HIDDEN
    leverages = leverages.clip(1e-300, 1 - HIDDEN)
    growth = np.expm1(-power * np.log1p(-leverages)) / leverages
    change = R @ (axes * growth[:, None, :]) @ axes.mT @ RG @ slopes.T[:, :, None]
    return (slopes + change[:, :, 0].T) * ~is_hidden, is_hidden
