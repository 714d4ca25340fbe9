"""Of the non-negative coefficients that fit equally well, find the shortest."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from snapline.arrays import Array
from snapline.data import storage
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty
from snapline.solvers.solution import TOLERANCE, Convergence, Solution, Status

MAX_TIED = 2000
_SLACK = 1e-9
# Columns for each row from which an exact fit is likely, and the most entries to copy.
_WIDE, _MAX_ENTRIES = 1.8, 2**21
_MAX_STEPS, _LEAST_SHARE = 40, 1e-6


def shortest_exact_fit(objective: Objective) -> Solution | None:
    """Return the shortest coefficients that leave no error, if they are easily found.

    They are the positive part of a combination of the rows, and any such coefficients
    that fit are the shortest. Newton's method looks for the combination.
    """
    source, coordinates = objective.source, objective.coordinates
    n_rows, n_columns = source.n_rows, source.n_columns
    if (
        objective.penalty.is_bounding
        or not objective.loss.is_quadratic
        or not 2 < n_rows < min(n_columns / _WIDE, _MAX_ENTRIES / n_columns)
    ):
        return None
    X, y, _, _ = source.sample(n_rows)
    y = -objective.loss.evaluate(np.zeros((1, n_rows)), y)[1][0]
    columns = np.array(storage.to_dense(X).T, float, order="C")
    means, level = np.zeros(n_columns), 0.0
    if coordinates.has_intercept:
        columns -= coordinates.centre[:, None]  # first, to keep the digits
        means, level = columns.mean(1), y.mean()
        columns, y = columns - means[:, None], y - level
        means += coordinates.centre
    used = np.ones(n_columns, bool)
    for steps in range(1, _MAX_STEPS + 1):
        part = columns[used]
        kernel = part.T @ part
        # Centred columns say nothing of the mean of the combination.
        kernel += coordinates.has_intercept * kernel.trace() / n_rows**2
        lower, mix, failed = lapack.dposv(kernel, y, 1)
        shares = lower.diagonal() ** 2 / kernel.diagonal()
        if failed or not shares.min() > _LEAST_SHARE:
            return None
        coef = columns @ mix
        if ((coef > 0) == used).all():
            change = part @ lapack.dpotrs(lower, y - coef[used] @ part, 1)[0]
            error = float(np.abs(change / coef[used]).max())
            coef[used] += change
            coef = coef.clip(0)[None]
            evidence = Convergence(
                Status.CONVERGED, steps, "refinement residual", error
            )
            parameters = Parameters(coef, level - coef @ means)
            tied = (tuple(range(n_columns)),)
            return Solution(parameters, evidence, tied) if error <= TOLERANCE else None
        used = coef > 0
    return None


def shortest_positive(
    objective: Objective,
    solution: Solution,
    has_repeats: bool,
    solve: Callable[[Objective], Solution],
) -> Solution:
    """Shorten an unpenalised optimum for one target, and name the redundant columns.

    `has_repeats` says that the columns in use are known to be dependent.
    Only columns with no gradient can carry weight. A vanishing ridge penalty shows
    which of them do, and on those the constraint no longer matters.
    """
    coordinates, theta = objective.coordinates, objective.start(solution.parameters)
    point, total = objective.evaluate(theta), objective.source.total_weight
    fit = np.abs(theta[0]) @ objective.units
    scale = total * fit + np.sqrt(2 * point.value * total)
    level = np.abs(point.gradient[0]) <= _SLACK * scale * objective.units
    in_use = solution.parameters.coef[0] > 0
    tied = (level[: coordinates.n_columns] | in_use).nonzero()[0]
    if not solution.converged or not (has_repeats or len(tied) > in_use.sum()):
        return solution
    if len(tied) > MAX_TIED:
        return solution

    def unconstrained(columns: Array) -> tuple[Solution, Parameters | None]:
        """Return the shortest fit on these columns, and it in full if it is optimal."""
        found = solve(objective.select(columns).replace(penalty=Penalty()))
        coef = np.zeros((1, coordinates.n_columns))
        coef[:, columns] = found.parameters.coef
        coef[np.abs(coef) * coordinates.spread < 1e-14 * fit] = 0
        parameters = Parameters(coef, found.parameters.intercept)
        value = objective.evaluate(objective.start(parameters)).value
        as_good = np.sqrt(value) <= np.sqrt(point.value) + 1e-12 * scale / np.sqrt(
            total
        )
        return found, parameters if as_good and coef.min() >= 0 else None

    found, shortest = unconstrained(tied)
    redundant = tuple(tuple(tied[list(group)].tolist()) for group in found.redundant)
    if not redundant:
        return solution
    # The ridge must be faint beside the smallest column, yet show beside the largest.
    squares = total * coordinates.spread[tied] ** 2
    strengths = np.maximum(
        np.array([1e-11, 1e-7]) * squares.min(), 1e-19 * squares.max()
    )
    for l2 in np.unique(strengths)[::-1]:
        if shortest is None and in_use.any():
            vanishing = Penalty(l2=l2, positive=True)
            ridge = solve(objective.select(tied).replace(penalty=vanishing))
            shortest = unconstrained(tied[ridge.parameters.coef[0] > 0])[1]
    return solution._replace(
        parameters=shortest or solution.parameters, redundant=redundant
    )
