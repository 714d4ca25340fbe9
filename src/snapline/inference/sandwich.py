"""Robust variances, which hold when the rows' own variances differ.

HC3 is the sum of the squared changes in a term when one row is left out (MacKinnon
and White, 1985). Beyond least squares, the change is that of one Newton step. A row of
weight k is k rows, left out one at a time. HC0 is the same, not `corrected` for the
row's leverage.
"""

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import Rows, storage
from snapline.inference.likelihood import Curved, Gaussian, block_rows, weights_of

# A row with a leverage this near 1 is fitted exactly, and hides its own variance.
_HIDDEN = 1e-8


def of_gaussian(fit: Gaussian, basis: Array, terms: Array, corrected: bool) -> Array:
    """Return the variance, for each target, of terms of unit length on the basis."""
    objective, theta, shift = fit.objective, fit.theta, fit.shift

    def visit(Z: Matrix, rows: Rows) -> tuple[Array, Array]:
        U = Z @ basis
        spare = 1 - corrected * np.einsum("ij,ij->i", U, U)
        hidden = spare < _HIDDEN
        errors = storage.times(theta, Z) - (rows.y - shift).T
        left_out = np.square(errors / np.where(hidden, np.inf, spare))
        influence = U @ terms.T
        influence *= influence
        weights = weights_of(rows)
        return left_out * weights @ influence, weights[hidden] @ influence[hidden]

    return _where_seen(*objective.reduce_matrix(visit, block_rows(objective.size)))


def of_curved(fit: Curved, basis: Array, terms: Array, corrected: bool) -> Array:
    """Return the variance of terms of unit length on the columns of `fit.root`."""
    objective, loss, theta = fit.objective, fit.objective.loss, fit.theta
    n_scores = loss.n_scores
    roots = fit.root.reshape(n_scores, basis.shape[1], -1)
    own, has_exposures = np.arange(n_scores), fit.has_exposures

    def visit(Z: Matrix, rows: Rows) -> tuple[Array, Array]:
        scores = storage.times(theta, Z)
        slopes = loss.evaluate(scores, rows.y)[1]
        U = (Z @ basis @ roots).swapaxes(0, 1)  # row, score, direction
        curvature = np.zeros((len(U), n_scores, n_scores))
        if (coupling := loss.coupling(slopes)) is not None:
            curvature -= coupling.T[:, :, None] * coupling.T[:, None, :]
        curvature[:, own, own] = loss.curvature(scores, slopes).T
        weights = weights_of(rows)
        if has_exposures:  # the row is left out whole
            curvature *= np.asarray(weights)[:, None, None]
            slopes, weights = slopes * weights, np.ones(len(U))
        spare = np.eye(n_scores) - corrected * curvature @ (U @ U.swapaxes(1, 2))
        hidden = np.linalg.det(spare) < _HIDDEN**n_scores
        spare[hidden] = np.eye(n_scores)
        left_out = np.linalg.solve(spare, slopes.T[:, :, None])[:, :, 0]
        influence = np.square(np.einsum("ik,ikj->ij", left_out, U) @ terms.T)
        return weights @ influence, weights[hidden] @ influence[hidden]

    size = n_scores * objective.size
    return _where_seen(*objective.reduce_matrix(visit, block_rows(size)))


def _where_seen(variance: Array, hidden: Array) -> Array:
    """A term that rests on a row with a hidden variance has no estimate."""
    return np.where(hidden > 100 * _HIDDEN**2, np.nan, variance)
