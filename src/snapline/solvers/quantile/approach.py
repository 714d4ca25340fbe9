"""Come near the optimum: fit a sample, then take Newton steps on a smoothed loss."""

from typing import cast

import numpy as np

from snapline.arrays import Array
from snapline.data import budget, storage
from snapline.data.part_source import ALWAYS_AFFORDABLE
from snapline.families import Location
from snapline.objective import Objective
from snapline.objective.band import band_around
from snapline.solvers.conditioning.cholesky import Cholesky, inverse_of
from snapline.solvers.proximal.active_set import ActiveSet
from snapline.solvers.quantile.framing import entry_units, require_sound, step_programme
from snapline.solvers.quantile.programme import interior_point

_FOR_SAMPLE = 1e-9  # a duality gap
_TIED = 1e-7  # a residual in the sample's fit, as a share of the targets' spread
_MAX_NEWTON_STEPS = 10


def approach(
    objective: Objective, theta: Array, size: int
) -> tuple[Array, float, Array]:
    """Return theta, the width of a band of `size` rows, and a box for the last step."""
    share, least = size / objective.n_rows, _TIED * objective.family.unit
    sample = objective.on_sample(size)
    rows = band_around(sample, theta, np.inf)
    gram, squares = storage.gram(rows.Z), rows.Z * rows.Z
    require_sound(objective, gram * (objective.total_weight / objective.n_rows))
    found = interior_point(step_programme(sample, theta, rows), _FOR_SAMPLE)
    theta, sizes = theta + found.x, np.sort(np.abs(rows.residuals - rows.Z @ found.x))
    # The fit passes through some rows, and beyond them the residuals lie about evenly.
    twentieth = sizes[objective.width + size // 20]
    width = max(twentieth * 20 * share, least)
    _require_room(objective, float(np.mean(sizes[objective.width :] <= least)))

    # One more row with an entry of the usual size in each column, however rare that is.
    usual = (squares * squares).sum(0) / (gram.diagonal() + 1e-300)
    prior = np.diag(np.maximum(usual, entry_units(objective) ** 2))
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


def _require_room(objective: Objective, tied: float) -> None:
    """Rows that lie on the fit are all in its band, which must be in memory."""
    needed = 8 * tied * (objective.n_stored + 20 * objective.n_rows)
    if objective.is_streamed and needed > max(budget.limit(), ALWAYS_AFFORDABLE):
        raise ValueError(
            f"About {tied:.0%} of the targets are tied at this quantile, and the fit "
            f"needs those rows ({needed / 1e6:,.0f} MB) in memory together. Raise the "
            "budget with snapline.memory_budget or --memory."
        )
