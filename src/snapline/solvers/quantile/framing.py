"""Write the objective near some parameters as a programme for the step from them."""

from typing import cast

import numpy as np
from scipy import sparse

from snapline.arrays import Array, Matrix
from snapline.families import Location
from snapline.objective import Objective
from snapline.objective.band import Band
from snapline.solvers.conditioning.cholesky import (
    Cholesky,
    IllConditioned,
    least_sound_eigenvalue,
    require_conditioned,
)
from snapline.solvers.quantile.programme import Programme

_ROUNDING = 1e-15
# The interior-point method squares the columns' condition, and worsens it further.
_WELL_CONDITIONED = 1e-5


def step_programme(objective: Objective, theta: Array, band: Band) -> Programme:
    """The band's rows come first, then a row for each of `held_columns`."""
    low, high = np.outer(cast(Location, objective.family).slopes, band.weights)
    gradient = band.gradient + objective.shrinkage(theta)[0]
    noise = _ROUNDING * (np.abs(theta[0]) @ objective.units + objective.family.unit)
    programme = Programme(*band[:2], low, high, gradient, objective.ridge, noise)
    if not (held := held_columns(objective)).size:
        return programme
    units = objective.units[held]
    slopes = objective.l1_term.thresholds[held] / units
    rows = _axes(objective)[held]
    return programme.with_rows(rows, -theta[0, held] * units, -slopes, slopes)


def boxed(objective: Objective, programme: Programme, box: Array) -> Programme:
    """Add walls that keep a step from running off where the band has no rows."""
    units, zeros = entry_units(objective), np.zeros(objective.width)
    row_weight = objective.total_weight / objective.n_rows
    slopes = 2 * np.abs(programme.gradient) / units + row_weight
    rows = sparse.vstack([_axes(objective)] * 2, "csr")
    walls = np.append(box * units, -box * units)
    low, high = np.append(-slopes, zeros), np.append(zeros, slopes)
    return programme.with_rows(rows, walls, low, high)


def held_columns(objective: Objective) -> Array:
    """Return the columns that an L1 term pulls towards zero."""
    if not objective.penalty.l1:
        return np.empty(0, np.intp)
    return np.flatnonzero(objective.l1_term.thresholds)


def entry_units(objective: Objective) -> Array:
    return np.where(objective.units, objective.units, 1)


def _axes(objective: Objective) -> Matrix:
    """Return a row for each entry of theta, in the units of the scores."""
    return sparse.diags_array(entry_units(objective), format="csr")


def require_sound(objective: Objective, gram: Array) -> None:
    """Raise unless the columns, as some rows' `gram` shows them, need no whitening."""
    if objective.basis is not None or objective.penalty.l1:
        return
    least = max(_WELL_CONDITIONED, least_sound_eigenvalue(objective))
    if Cholesky(objective.with_ridge(gram)).smallest_eigenvalue() >= least:
        return
    factor = Cholesky(objective.with_ridge(objective.gram()))
    require_conditioned(objective, factor)
    if factor.smallest_eigenvalue() < least and not objective.is_sparse:
        raise IllConditioned
