"""The Bayesian covariance of an additive fit, whose bands allow for smoothing bias.

Nychka (1988) and Marra and Wood (2012) show that such bands have about their stated
coverage, on average along a curve. The strengths are taken as known.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, sparse

from snapline.arrays import Array
from snapline.data import Rows
from snapline.families import Family
from snapline.models.inference.clusters import ClusterSums
from snapline.models.smoothing.likelihood import Likelihood, derivatives
from snapline.models.smoothing.reml import AdditiveFit


def covariance_root(
    likelihood: Likelihood, found: AdditiveFit, count: float, is_robust: bool
) -> tuple[Array, int]:
    """Return a root for the u of one score and then any ancillary parameters.

    A robust one takes the variance of the gradient from the rows, or from their
    clusters if they have any. The number of clusters comes with it.
    """
    family, priors = found.family, likelihood.priors
    own, extra = len(priors.group), family.ancillary.size
    ridge = priors.spread(np.array([*found.strengths.values()]))
    penalty = np.diag(np.pad(ridge, (0, extra)))

    def lowered(rows: Array) -> Array:
        return np.hstack([priors.lowered(rows), rows[:, rows.shape[1] - extra :]])

    hessian, meat = likelihood.total(partial(_sums, family, is_robust), found.u)
    bread = linalg.cho_factor(lowered(lowered(hessian).T) + penalty)
    correction, n_clusters = count / max(count - found.freedom.sum(), 1), 0
    if not is_robust:
        scale = found.dispersion**0.5 if family.has_dispersion else 1
        return scale * linalg.solve_triangular(bread[0], np.eye(own + extra)), 0
    if isinstance(meat, ClusterSums):
        n_clusters = len(sums := meat.total())
        meat, correction = sums.T @ sums, correction * len(sums) / max(len(sums) - 1, 1)
    variance = correction * lowered(lowered(meat).T) + found.dispersion * penalty
    values, vectors = np.linalg.eigh(variance)
    return linalg.cho_solve(bread, vectors * values.clip(0) ** 0.5), n_clusters


def _sums(
    family: Family, is_robust: bool, scores: Array, rows: Rows
) -> tuple[Any, Any]:
    """Return the Hessian, and the squares of the gradients or their sums by cluster."""
    X, weights = rows.X, np.asarray(rows.weights)
    (slopes,), (curvature,) = derivatives(family, scores, rows)
    others = mixed = np.empty((0, len(weights)))
    corner = np.empty((0, 0))
    if family.ancillary.size:
        _, others, mixed, corner = family.in_ancillary(scores, rows.y, weights)
    others = others * weights

    def bordered(own: Array, crossed: Array, corner: Any) -> Array:
        edge = X.sums(crossed)
        return np.block([[X.gram(own), edge.T], [edge, corner]])

    hessian = bordered(curvature, mixed * weights, corner)
    if rows.clusters is not None:
        gradients = X.matrix.multiply(slopes[:, None])
        both = sparse.hstack([gradients, sparse.csr_array(others.T)], "csr")
        return hessian, ClusterSums.of(rows.clusters[:, 0], sparse.csr_array(both))
    if not is_robust:
        return hessian, 0
    once = others / (counts := 1 if rows.frequency is None else rows.frequency)
    return hessian, bordered(slopes**2 / counts, once * slopes, once @ others.T)
