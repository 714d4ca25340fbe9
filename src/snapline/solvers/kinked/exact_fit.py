"""Fit wide data exactly with the shortest non-negative coefficients, by the dual."""

import numpy as np
from scipy.linalg import lapack

from snapline.arrays import Array
from snapline.data import storage
from snapline.objective import Objective, Parameters
from snapline.solvers.solution import TOLERANCE, Convergence, Solution, Status

# Columns for each row from which an exact fit is likely, and the most entries to copy.
_WIDE, _MAX_ENTRIES = 2, 2**21
_MAX_STEPS, _PATIENCE, _LEAST_SHARE = 80, 20, 1e-11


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
    X, y, *_ = source.sample(n_rows)
    y = np.array(y[:, 0], float)
    columns = np.array(storage.to_dense(X).T, float, order="C")
    means, level = np.zeros(n_columns), 0.0
    if coordinates.has_intercept:
        columns -= coordinates.centre[:, None]  # first, to keep the digits
        means, level = columns.mean(1), y.mean()
        columns, y = columns - means[:, None], y - level
        means += coordinates.centre
    if not (found := _positive_combination(columns, y, coordinates.has_intercept)):
        return None
    coef, convergence = found
    parameters = Parameters(coef[None], np.array([level - coef @ means]))
    return Solution(parameters, convergence, (tuple(range(n_columns)),))


def _positive_combination(
    columns: Array, y: Array, is_centred: bool
) -> tuple[Array, Convergence] | None:
    """Find coef = max(columns @ mix, 0) with coef @ columns = y, if it is clear-cut."""
    used, n_rows = np.ones(len(columns), bool), len(y)
    mix, reached = np.zeros(n_rows), np.zeros(len(columns))  # columns @ mix
    # A fading ridge lets columns in large units settle before those in small ones.
    ridge, too_few = 1e-2 * float(np.vdot(columns, columns)) / n_rows, 0
    for steps in range(1, _MAX_STEPS + 1):
        part = columns[used]
        kernel = part.T @ part
        # Centred columns say nothing of the mean of the combination.
        kernel += is_centred * kernel.trace() / n_rows**2
        kernel.flat[:: n_rows + 1] += ridge
        lower, aim, failed = lapack.dposv(kernel, y, 1)
        least = lower.diagonal().min() ** 2
        too_few += len(part) + is_centred < n_rows
        if failed or not least > _LEAST_SHARE * kernel.max() or too_few > _PATIENCE:
            break
        coef = columns @ aim
        if not ridge and ((coef > 0) == used).all():
            for _ in range(3):
                change = part @ lapack.dpotrs(lower, y - coef[used] @ part, 1)[0]
                coef[used] += change
                if (error := float(np.abs(change / coef[used]).max())) <= TOLERANCE:
                    evidence = Status.CONVERGED, steps, "refinement residual", error
                    is_clear = ((coef > 0) == used).all()
                    return (coef.clip(0), Convergence(*evidence)) if is_clear else None
            break
        length, step, move = 1.0, aim - mix, coef - reached
        # A full step can go round in circles, so look for the dual's least on its line.
        for _ in range(4 if steps > 2 else 0):
            moving = move * (reached + length * move > 0)
            slope = (reached + length * move) @ moving
            slope += (ridge * (mix + length * step) - y) @ step
            if slope <= 0:
                break
            length -= slope / (move @ moving + ridge * step @ step)
        mix, reached = mix + length * step, reached + length * move
        used = reached > 0
        if length > 0.3:
            has_enough = np.count_nonzero(used) >= n_rows and ridge < 0.1 * least
            ridge = 0.0 if has_enough else ridge / 5
    return None
