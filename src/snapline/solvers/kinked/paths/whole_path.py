"""Fit a lasso path to six digits from Gram matrices, as far as they have the digits."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective
from snapline.penalties import Penalty
from snapline.solvers.conditioning.cholesky import Cholesky
from snapline.solvers.kinked.duality import duality_gap
from snapline.solvers.kinked.paths.gram_path import expect_fits, path_from_sums
from snapline.solvers.kinked.paths.screening import screened_path, unpenalised_sums

# All the columns are worth a Gram matrix if they are few, or few for each penalty.
_MAX_SIDE, _FEW_COLUMNS, _FEW_EACH = 2000, 200, 20
# The least curvature, where each column's own is 1, at which rounding is harmless.
_WEAKEST = 1e-5


def whole_path(
    objective: Objective, penalties: Sequence[Penalty]
) -> tuple[Array, Array]:
    """Return coefficients and duality gaps for the first penalties, while it is sure.

    The objective has one target, and neither an intercept nor a penalty of its own.
    """
    n_rows, width = objective.source.n_rows, objective.width
    penalties = [penalty for penalty in penalties if penalty.l1]
    none, used = (np.empty((0, width)), np.empty(0)), np.arange(width)
    expect_fits(len(penalties), min(n_rows, width))
    if not penalties or objective.coordinates.factor is not None:
        return none
    if width <= max(_FEW_COLUMNS, min(n_rows, _MAX_SIDE, _FEW_EACH * len(penalties))):
        sums = unpenalised_sums(objective, objective.start())
        thetas = path_from_sums(objective, sums, sums.hessian.diagonal(), penalties)
        coefs = none[0] if thetas is None else thetas[:, 0]
    else:
        fits = screened_path(objective, penalties)
        coefs = np.vstack([none[0], *(fit.coef for fit in fits)])
        used = np.union1d(0, np.flatnonzero(coefs.any(0)))
        sums = unpenalised_sums(objective.select(used), np.zeros((1, len(used))))
    if not len(coefs):
        return none
    x, (l2, l1, _) = coefs[:, used], np.array(penalties[: len(coefs)]).T[..., None]
    count = len(x)
    # What holds for all the columns that are ever used holds for each fit's.
    if not _is_sound(sums.hessian, np.abs(x).max(0), l2.min()):
        each = map(partial(_is_sound, sums.hessian), x, l2[:, 0])
        count = len(list(takewhile(bool, each)))
    gradients = x @ sums.hessian + l2 * x + sums.gradient
    values = sums.value + np.vecdot(x, gradients + sums.gradient) / 2
    gaps = duality_gap(x, gradients, values, l1, penalties[0].positive)
    return coefs[:count], gaps[:count]


def _is_sound(gram: Array, x: Array, l2: float) -> bool:
    """Whether the columns that x uses are far from dependent."""
    if not len(face := x.nonzero()[0]):
        return True
    part = gram.take(face, 0).take(face, 1)
    part.flat[:: len(face) + 1] += l2
    return Cholesky(part).weakest() > _WEAKEST
