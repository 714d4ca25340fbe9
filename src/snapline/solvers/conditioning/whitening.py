"""Coordinates in which any columns, even redundant ones, are well conditioned."""

import numpy as np
from scipy import linalg

from snapline.arrays import Array
from snapline.objective import Objective
from snapline.solvers.conditioning.recipes import Recipes, orthonormal

# The error of `gram_root`, as a share of a centred column's norm, with a margin.
_ROOT_ERROR = 1e-13

Groups = tuple[tuple[int, ...], ...]


def whiten(objective: Objective) -> tuple[Array, Groups]:
    """Return a basis for theta, and the groups of redundant columns.

    In the basis, Z.T @ W @ Z plus the penalty's Hessian is a multiple of the
    identity. It spans only coefficients that follow their columns' recipes, and the
    shortest optimum is among those.
    """
    root = gram_root(objective)
    allowed, groups = allowed_weights(objective, root)
    if objective.coordinates.has_intercept:
        allowed = linalg.block_diag(allowed, 1.0)
    stacked = np.vstack([root @ allowed, np.sqrt(objective.ridge)[:, None] * allowed])
    triangle = np.linalg.qr(stacked, mode="r")
    basis = linalg.solve_triangular(triangle, allowed.T, trans="T").T
    return basis * np.sqrt(objective.source.total_weight), groups


def allowed_weights(objective: Objective, root: Array) -> tuple[Array, Groups]:
    """Return a basis for the weights that follow the recipes, and the open groups."""
    coordinates, count = objective.coordinates, objective.coordinates.n_columns
    factor, noise = coordinates.scaled(np.ones(count)), _noise(objective, root)
    factor = coordinates.padded(np.where(factor, factor, 1), 1)
    X = root / factor  # in the user's units, in which the optimum is the shortest
    first = count if coordinates.has_intercept else None
    found = Recipes(lambda scale: X / scale, noise / factor, len(X), first)
    is_column = found.chosen < count
    chosen = found.chosen[is_column]
    recipes = found.of(X.T, slice(None))[:count, is_column]
    groups = sorted(
        tuple(sorted([j, *chosen[recipes[j] != 0].tolist()]))
        for j in np.setdiff1d(np.arange(count), chosen).tolist()
    )
    if objective.penalty.l2:  # which settles a group, unless rounding drowns it
        drowned = noise**2 > objective.ridge
        groups = [g for g in groups if len(g) > 1 and drowned[list(g)].any()]
    return orthonormal(recipes) / factor[:count, None], tuple(groups)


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
