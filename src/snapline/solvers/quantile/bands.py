"""Solve the linear programme on the few rows whose side of the fit is in doubt.

The programme is solved on a band of rows around a first fit, while the others are taken
to stay on their sides (Portnoy and Koenker, 1997). If they do, that is the optimum. Any
that cross join the band.
"""

from typing import NamedTuple, cast

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.data import storage
from snapline.families import Location
from snapline.objective import Objective
from snapline.objective.band import Band, band_around, count_in_band
from snapline.objective.objective import MAX_WIDTH
from snapline.solvers.quantile.approach import approach
from snapline.solvers.quantile.framing import (
    boxed,
    held_columns,
    require_sound,
    step_programme,
)
from snapline.solvers.quantile.programme import Optimum, Programme, interior_point
from snapline.solvers.quantile.vertex import to_vertex
from snapline.solvers.solution import Convergence, Solution, Status

# The duality gap to aim for, and the gap and imbalance that prove an optimum.
_EXACT, _PROOF = 1e-13, 1e-7
_ROWS_PER_COLUMN, _FEWEST_ROWS = 50, 1000  # in a band
_MAX_ROUNDS = 100
_ROUNDING = 1e-14  # in an effect, as a share of the targets' spread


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
        require_sound(objective, storage.gram(band.Z, band.weights))
        found = _exact(step_programme(objective, theta, band))
        return _proof(objective, theta, band, found)

    theta, width, box = approach(objective, theta, size)
    thetas, steps = theta, 0
    for _ in range(_MAX_ROUNDS):
        band = band_around(objective, thetas, width)
        progress.report(f"{len(band.weights):,} rows near the fit")
        programme = boxed(objective, step_programme(objective, theta, band), box)
        found, ranges = _exact(programme), programme.high - programme.low
        steps, thetas = steps + found.steps, np.vstack([thetas, theta + found.x])
        if (np.abs(found.duals) > _PROOF * ranges)[-2 * objective.width :].any():
            box = 4 * box  # whose walls held the step back
        elif count_in_band(objective, thetas, width) <= len(band.weights):
            break
    else:
        found = found._replace(gap=1.0)
    return _proof(objective, theta, band, found._replace(steps=steps))


def _exact(programme: Programme) -> Optimum:
    return to_vertex(programme, interior_point(programme, _EXACT))


def _proof(objective: Objective, theta: Array, band: Band, found: Optimum) -> Proof:
    """Make the zeros exact, and weigh the evidence."""
    theta, count = theta + found.x, len(band.weights)
    rounding = _ROUNDING * objective.family.unit
    noise = theta[0] * (np.abs(theta[0]) * objective.units < rounding)
    if (np.abs(band.Z @ noise) < 10 * rounding).all():  # no huge cell relies on it
        theta -= noise
    held = held_columns(objective)
    theta[0, held[found.is_fitted[count : count + len(held)]]] = 0
    family, duals = cast(Location, objective.family), found.duals[:count]
    outside = (objective.total_weight - band.weights.sum()) * family.slopes[1] ** 2
    squares = (duals @ (duals / band.weights) + outside) / objective.total_weight
    evidence = max(found.gap, found.imbalance, squares - family.most_squared_slope)
    status = Status.CONVERGED if evidence <= _PROOF else Status.STALLED
    convergence = Convergence(status, found.steps, "relative duality gap", evidence)
    solution = Solution(objective.to_user(theta), convergence, theta=theta)
    return Proof(solution, band.positions, -duals)
