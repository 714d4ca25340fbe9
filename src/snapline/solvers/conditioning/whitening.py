"""Coordinates in which any columns, even redundant ones, are well conditioned."""

import numpy as np
from scipy import linalg

from snapline.arrays import Array
from snapline.objective import Objective
from snapline.objective.rounding import data_rounding, removed_centres
from snapline.solvers.conditioning.dependencies import Dependencies, orthonormal

# The error of `gram_root`, as a share of a centred column's norm, with a margin.
_ROOT_ERROR = 1e-13
_UNPENALISED = 1e-40  # stands for a penalty factor of 0, as a share of the largest

Groups = tuple[tuple[int, ...], ...]


def whiten(objective: Objective) -> tuple[Array, Groups]:
    """Return a basis for theta, and the groups of redundant columns.

    In the basis, Z.T @ W @ Z plus the penalty's Hessian is a multiple of the
    identity. It spans only coefficients that follow their columns' linear
    dependencies, and the shortest optimum is among those.
    """
    root = gram_root(objective)
    allowed, groups = allowed_weights(objective, root)
    if objective.coordinates.has_intercept:
        allowed = linalg.block_diag(allowed, 1.0)
    stacked = np.vstack([root @ allowed, np.sqrt(objective.ridge)[:, None] * allowed])
    triangle = np.linalg.qr(stacked, mode="r")
    basis = linalg.solve_triangular(triangle, allowed.T, trans="T").T
    return basis * np.sqrt(objective.total_weight), groups


def allowed_weights(objective: Objective, root: Array) -> tuple[Array, Groups]:
    """Return a basis for weights that follow the dependencies, and the open groups."""
    coordinates, count = objective.coordinates, objective.coordinates.n_columns
    factor, noise = coordinates.scaled(np.ones(count)), _noise(objective, root)
    factor = np.where(factor, factor, 1)
    if not objective.penalty.is_uniform:  # a lighter penalty is as a larger unit
        weights = objective.penalty.weights(count)
        factor *= np.sqrt(np.maximum(weights / (weights.max() or 1), _UNPENALISED))
    factor = coordinates.padded(factor, 1)
    X = root / factor  # in the user's units, in which the optimum is the shortest
    first = count if coordinates.has_intercept else None
    found = Dependencies(lambda scale: X / scale, noise / factor, min(X.shape), first)
    is_column = found.chosen < count
    chosen = found.chosen[is_column]
    combinations = found.of(X.T, slice(None))[:count, is_column]
    groups = sorted(
        tuple(sorted([j, *chosen[combinations[j] != 0].tolist()]))
        for j in np.setdiff1d(np.arange(count), chosen).tolist()
    )
    if objective.penalty.l2:  # which settles a group, unless rounding drowns it
        drowned = noise**2 > objective.ridge
        groups = [g for g in groups if len(g) > 1 and drowned[list(g)].any()]
    return orthonormal(combinations) / factor[:count, None], tuple(groups)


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


def _noise(objective: Objective, root: Array) -> Array:
    """Return, for each column, the norm of what could be rounding error in it."""
    coordinates = objective.coordinates
    norms = np.linalg.norm(root, axis=0)
    centre = removed_centres(objective)
    offsets = coordinates.padded(np.abs(coordinates.scaled(centre)), 0)
    magnitudes = norms + offsets * np.sqrt(objective.total_weight)
    noise = _ROOT_ERROR * norms + data_rounding(objective) * magnitudes
    return np.where(noise > 0, noise, 1)
