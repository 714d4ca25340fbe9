"""Coordinates in which any columns, even redundant ones, are well conditioned."""

import numpy as np
from scipy import linalg

from snapline.arrays import Array
from snapline.objective import Objective

# The error of `gram_root`, as a share of a centred column's norm, with a margin.
_ROOT_ERROR = 1e-13


def whiten(objective: Objective) -> tuple[Array, tuple[tuple[int, ...], ...]]:
    """Return a basis for theta, and the groups of redundant columns.

    In the basis, Z.T @ W @ Z plus the penalty's Hessian is a multiple of the
    identity. It spans only coefficients that are at right angles, in the user's
    units, to every redundancy, and the shortest optimum is among those.
    """
    coordinates = objective.coordinates
    root = gram_root(objective)
    noise = _noise(objective, root)
    null = _null_space(root, noise.copy(), coordinates.has_intercept)
    null = null[: coordinates.n_columns]
    groups = sorted(tuple(np.flatnonzero(vector).tolist()) for vector in null.T)
    if objective.penalty.l2:  # which settles a group, unless rounding drowns it
        drowned = noise**2 > objective.ridge
        groups = [g for g in groups if len(g) > 1 and drowned[list(g)].any()]

    factor = coordinates.scaled(np.ones(coordinates.n_columns))
    factor[factor == 0] = 1
    allowed = _at_right_angles(null * factor[:, None]) / factor[:, None]
    if coordinates.has_intercept:
        allowed = linalg.block_diag(allowed, 1.0)
    stacked = np.vstack([root @ allowed, np.sqrt(objective.ridge)[:, None] * allowed])
    triangle = np.linalg.qr(stacked, mode="r")
    basis = linalg.solve_triangular(triangle, allowed.T, trans="T").T
    return basis * np.sqrt(objective.source.total_weight), tuple(groups)


def gram_root(objective: Objective) -> Array:
    """Return R with R.T @ R = Z.T @ W @ Z, as accurate as a QR factorisation of Z.

    A Gram matrix hides directions that are 1e-8 of the longest. The first one
    shows how to stretch those, and the second measures them (as in Cholesky QR2).
    """
    gram = objective.gram()
    if not np.isfinite(gram).all():
        raise FloatingPointError
    norms = np.sqrt(gram.diagonal())
    divisors = np.where(norms > 0, norms, 1)
    values, vectors = np.linalg.eigh(gram / divisors / divisors[:, None])
    lengths = np.sqrt(np.maximum(values, 1e-15 * max(values[-1], 1)))
    stretched = objective.replace(basis=vectors / lengths / divisors[:, None])
    values, rotation = np.linalg.eigh(stretched.gram())
    inner = np.sqrt(np.maximum(values, 0))[:, None] * rotation.T
    return inner @ (lengths[:, None] * vectors.T * norms)


def rounding_of(objective: Objective) -> float:
    """Return the relative error that the user's numbers may already carry.

    With a penalty, the optimum for float32 numbers is sound as they stand.
    """
    rough = objective.source.dtype == np.float32 and not objective.penalty.l2
    return 1.2e-7 if rough else 1e-15


def _noise(objective: Objective, root: Array) -> Array:
    """Return, for each column, the norm of what could be rounding error in it."""
    coordinates = objective.coordinates
    norms = np.linalg.norm(root, axis=0)
    centre = coordinates.centre + objective.source.origin
    offsets = coordinates.padded(np.abs(coordinates.scaled(centre)), 0)
    magnitudes = norms + offsets * np.sqrt(objective.source.total_weight)
    noise = _ROOT_ERROR * norms + rounding_of(objective) * magnitudes
    return np.where(noise > 0, noise, 1)


def _null_space(root: Array, noise: Array, has_intercept: bool) -> Array:
    """Return, as columns, sparse combinations of Z's columns that are only noise."""
    if has_intercept:
        noise[-1] *= 1e-8  # makes the intercept the first pivot, so that it stays
    triangle, order = linalg.qr(root / noise, mode="r", pivoting=True)
    rank = int((np.abs(triangle.diagonal()) > 1).sum())
    inverse = linalg.solve_triangular(triangle[:rank, :rank], np.eye(rank))
    recipes = inverse @ triangle[:rank, rank:]
    recipes[np.abs(recipes) < np.linalg.norm(inverse, axis=1)[:, None]] = 0
    null = np.empty((len(noise), len(noise) - rank))
    null[order] = np.vstack([-recipes, np.eye(null.shape[1])])
    return null / noise[:, None]


def _at_right_angles(null: Array) -> Array:
    """Return a basis for the vectors at right angles to the columns of `null`.

    Pivoting makes the columns in the smallest units the dependent ones, which keeps
    the entries near 1 or below, whatever the units.
    """
    n_columns, n_null = null.shape
    if not n_null:
        return np.eye(n_columns)
    order, lower, _ = linalg.lu(null, p_indices=True)
    dependent = linalg.solve_triangular(
        lower[:n_null], -lower[n_null:].T, trans="T", lower=True
    )
    return np.vstack([dependent, np.eye(n_columns - n_null)])[order]
