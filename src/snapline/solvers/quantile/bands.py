"""Solve the linear programme on the few rows whose side of the fit is in doubt.

A fit to a sample, and Newton steps on a smoothed loss, come close to the optimum. The
programme is then solved on a band of rows around that fit, while the others are taken
to stay on their sides. If they do, that is the optimum. Any that cross join the band.
"""

from typing import NamedTuple, cast

import numpy as np
from scipy import sparse

from snapline import progress
from snapline.arrays import Array, Matrix
from snapline.data import budget, storage
from snapline.data.part_source import ALWAYS_AFFORDABLE
from snapline.families import Location
from snapline.objective import Objective
from snapline.objective.band import Band, band_around, count_in_band
from snapline.objective.objective import MAX_WIDTH
from snapline.solvers.conditioning.cholesky import (
    Cholesky,
    IllConditioned,
    inverse_of,
    least_sound_eigenvalue,
    require_conditioned,
)
from snapline.solvers.proximal.active_set import ActiveSet
from snapline.solvers.quantile.programme import Optimum, Programme, interior_point
from snapline.solvers.quantile.vertex import to_vertex
from snapline.solvers.solution import Convergence, Solution, Status

# The duality gaps to aim for, and the gap and imbalance that prove an optimum.
_EXACT, _FOR_SAMPLE, _PROOF = 1e-13, 1e-9, 1e-7
_ROUNDING = 1e-15
_TIED = 1e-7  # a residual in the sample's fit, as a share of the targets' spread
_ROWS_PER_COLUMN, _FEWEST_ROWS = 50, 1000  # in a band
_MAX_NEWTON_STEPS = 10
# The interior-point method squares the columns' condition, and worsens it further.
_WELL_CONDITIONED = 1e-5


class TooManyCoefficients(ValueError):
    """The interior-point method's square matrix would not be affordable."""


class Proof(NamedTuple):
    """A solution, and the weighted slopes of the rows in its band that balance it."""

    solution: Solution
    positions: Array
    slopes: Array


def by_bands(objective: Objective) -> Proof:
    """Return the optimum of the pinball loss, under any L1 and L2 penalty."""
    if objective.width > MAX_WIDTH:
        raise TooManyCoefficients(
            f"Quantile regression can solve for {MAX_WIDTH:,} coefficients at once, "
            f"and this fit needs {objective.width:,}. Use a stronger L1 penalty, "
            "which leaves most at zero, or Huber's loss."
        )
    theta, size = objective.start(), _ROWS_PER_COLUMN * objective.width + _FEWEST_ROWS
    if objective.n_rows <= 3 * size:
        band = band_around(objective, theta, np.inf)
        _require_conditioned(objective, storage.gram(band.Z, band.weights))
        return _proof(
            objective, theta, band, _exact(_programme(objective, theta, band))
        )

    theta, width, box = _approach(objective, theta, size)
    band, thetas, steps = band_around(objective, theta, width), theta, 0
    while True:
        progress.report(f"{len(band.weights):,} rows near the fit")
        boxed = _boxed(objective, _programme(objective, theta, band), box)
        found, walls = _exact(boxed), slice(-2 * objective.width, None)
        steps, thetas = steps + found.steps, np.vstack([thetas, theta + found.x])
        if (np.abs(found.duals) > _PROOF * (boxed.high - boxed.low))[walls].any():
            box = 4 * box
        elif count_in_band(objective, thetas, width) <= len(band.weights):
            return _proof(objective, theta, band, found._replace(steps=steps))
        band = band_around(objective, thetas, width)


def _exact(programme: Programme) -> Optimum:
    return to_vertex(programme, interior_point(programme, _EXACT))


def _programme(objective: Objective, theta: Array, band: Band) -> Programme:
    """Return the problem of a step from theta. An L1 term adds a row a column."""
    low, high = np.outer(cast(Location, objective.family).slopes, band.weights)
    gradient = band.gradient + objective.shrinkage(theta)[0]
    noise = _ROUNDING * (np.abs(theta[0]) @ objective.units + objective.family.unit)
    programme = Programme(*band[:2], low, high, gradient, objective.ridge, noise)
    if not (held := _held_columns(objective)).size:
        return programme
    units = objective.units[held]
    slopes = objective.l1_term.thresholds[held] / units
    rows = _axes(objective)[held]
    return programme.with_rows(rows, -theta[0, held] * units, -slopes, slopes)


def _boxed(objective: Objective, programme: Programme, box: Array) -> Programme:
    """Add walls that keep a step from running off where the band has no rows."""
    units, zeros = _units(objective), np.zeros(objective.width)
    row_weight = objective.total_weight / objective.n_rows
    slopes = 2 * np.abs(programme.gradient) / units + row_weight
    rows = sparse.vstack([_axes(objective)] * 2, "csr")
    walls = np.append(box * units, -box * units)
    low, high = np.append(-slopes, zeros), np.append(zeros, slopes)
    return programme.with_rows(rows, walls, low, high)


def _held_columns(objective: Objective) -> Array:
    if not objective.penalty.l1:
        return np.empty(0, np.intp)
    return np.flatnonzero(objective.l1_term.thresholds)


def _units(objective: Objective) -> Array:
    return np.where(objective.units, objective.units, 1)


def _axes(objective: Objective) -> Matrix:
    """Return a row for each entry of theta, in the units of the scores."""
    return sparse.diags_array(_units(objective), format="csr")


def _proof(objective: Objective, theta: Array, band: Band, found: Optimum) -> Proof:
    theta, count = theta + found.x, len(band.weights)
    held = _held_columns(objective)
    theta[0, held[found.is_fitted[count : count + len(held)]]] = 0
    family, duals = cast(Location, objective.family), found.duals[:count]
    outside = (objective.total_weight - band.weights.sum()) * family.slopes[1] ** 2
    squares = (duals @ (duals / band.weights) + outside) / objective.total_weight
    evidence = max(found.gap, found.imbalance, squares - family.most_squared_slope)
    status = Status.CONVERGED if evidence <= _PROOF else Status.STALLED
    convergence = Convergence(status, found.steps, "relative duality gap", evidence)
    solution = Solution(objective.to_user(theta), convergence, theta=theta)
    return Proof(solution, band.positions, -duals)


def _require_conditioned(objective: Objective, gram: Array) -> None:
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


def _require_room(objective: Objective, tied: float) -> None:
    """Rows that lie on the fit are all in its band, which must be in memory."""
    needed = 8 * tied * (objective.n_stored + 20 * objective.n_rows)
    if objective.is_streamed and needed > max(budget.limit(), ALWAYS_AFFORDABLE):
        raise ValueError(
            f"About {tied:.0%} of the targets are tied at this quantile, and the fit "
            f"needs those rows ({needed / 1e6:,.0f} MB) in memory together. Raise the "
            "budget with snapline.memory_budget or --memory."
        )


def _approach(
    objective: Objective, theta: Array, size: int
) -> tuple[Array, float, Array]:
    """Come near the optimum. Return the width of a band of `size` rows, and a box."""
    share, least = size / objective.n_rows, _TIED * objective.family.unit
    sample = objective.on_sample(size)
    rows = band_around(sample, theta, np.inf)
    gram, squares = storage.gram(rows.Z), rows.Z * rows.Z
    _require_conditioned(objective, gram * (objective.total_weight / objective.n_rows))
    found = interior_point(_programme(sample, theta, rows), _FOR_SAMPLE)
    theta, sizes = theta + found.x, np.sort(np.abs(rows.residuals - rows.Z @ found.x))
    # The fit passes through some rows, and beyond them the residuals lie about evenly.
    twentieth = sizes[objective.width + size // 20]
    width = max(twentieth * 20 * share, least)
    _require_room(objective, np.mean(sizes[objective.width :] <= least))

    # One more row with an entry of the usual size in each column, however rare that is.
    usual = (squares * squares).sum(0) / (gram.diagonal() + 1e-300)
    prior = np.diag(np.maximum(usual, _units(objective) ** 2))
    if twentieth > least:
        theta, width = _smoothed_steps(objective, theta, width, size, prior)
    root = inverse_of(np.tril(Cholesky((gram + prior) / size).lower))
    return theta, max(width, least), 2 * width * np.linalg.norm(root, axis=0)


def _smoothed_steps(
    objective: Objective, theta: Array, width: float, size: int, prior: Array
) -> tuple[Array, float]:
    """Take Newton steps on the loss with its corner rounded off over the band."""
    (low, high), step = cast(Location, objective.family).slopes, 0 * theta
    row_weight, lowest = objective.total_weight / objective.n_rows, np.inf
    term = objective.l1_term if objective.penalty.l1 else None
    for _ in range(_MAX_NEWTON_STEPS):
        Z, residuals, weights, _, value, gradient = band_around(objective, theta, width)
        bend = (high - low) / (2 * width)
        gradient = gradient - (weights * ((low + high) / 2 + bend * residuals)) @ Z
        point = objective.penalised(theta, value, gradient[None])
        if (value := point.value + (term.value(theta[0]) if term else 0)) > lowest:
            theta, step = theta - step / 2, step / 2
            continue
        curvature = bend * (storage.gram(Z, weights) + row_weight * prior)
        lowest, curvature = value, objective.with_ridge(curvature)
        if term:
            model = ActiveSet(curvature)
            step = model.minimise(term, theta[0], point.gradient[0], 0.0, 0.0)[None]
        else:
            step = -Cholesky(curvature).solve(point.gradient)
        theta, moves = theta + step, np.abs(Z @ step[0])
        if not size / 4 < len(moves) < 4 * size or moves.mean() > width / 3:
            width *= np.clip(size / (len(moves) + 1), 1 / 8, 8)
            continue
        return theta, width * size / len(moves)
    return theta, width
