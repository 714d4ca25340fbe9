"""Choose how to minimise a smooth loss that is not quadratic."""

import numpy as np

from snapline.arrays import Array
from snapline.data import MemorySource
from snapline.objective import Objective, Parameters
from snapline.solvers.conditioning.cholesky import IllConditioned
from snapline.solvers.smooth import separation
from snapline.solvers.smooth.curvature import Curvature, fits_in_a_matrix
from snapline.solvers.smooth.newton import newton
from snapline.solvers.smooth.quasi_newton import quasi_newton
from snapline.solvers.smooth.stopping import has_many_coefficients
from snapline.solvers.solution import Convergence, Solution, Status

_SMALL_WORK = 4e6  # multiplications
_MAX_NEWTON_SIZE = 4000
_MAX_STEPS = 5000
_ROWS_PER_PARAMETER = 200


def hessian_is_cheap(objective: Objective) -> bool:
    """Whether the exact Hessian costs little more than a gradient."""
    return objective.source.n_rows * objective.size**2 <= _SMALL_WORK


def minimise_smooth(
    objective: Objective, start: Parameters | None, gap: float
) -> Solution:
    """Minimise from `start`, and afresh if that is too poor to recover from."""
    solution = _minimise(objective, start, gap)
    if start is not None and solution.convergence.status is Status.STALLED:
        return _minimise(objective, None, gap)
    return solution


def _minimise(objective: Objective, start: Parameters | None, gap: float) -> Solution:
    """Use Newton's method where it is cheap, or where quasi-Newton steps fail."""
    theta = objective.start(start)
    if hessian_is_cheap(objective):
        return newton(objective, theta)

    may_separate = separation.is_possible(objective)
    many = has_many_coefficients(objective)
    has_matrix = fits_in_a_matrix(objective)
    if many and may_separate and objective.basis is None:
        if separated := _separated_by_signs(objective):
            return separated
        if has_matrix:
            raise IllConditioned  # nothing cheaper would notice redundant columns

    rough = _fit_to_sample(objective, theta) if start is None and not many else None
    curvature = Curvature(objective, evenly=rough is not None)
    theta = theta if rough is None else rough
    can_fall_back = has_matrix and objective.size <= _MAX_NEWTON_SIZE
    max_steps = _MAX_STEPS
    if can_fall_back and (may_separate or not many):
        max_steps = 40 if may_separate and not many else 200
    # A small gap is no evidence where the optimum may lie at infinity.
    stop_at = gap if many and not may_separate else None
    solution = quasi_newton(objective, theta, stop_at, max_steps, curvature)
    if solution.convergence.status is not Status.STALLED or not can_fall_back:
        return solution
    if may_separate and (separated := _separated_by_signs(objective)):
        return separated
    return newton(objective, solution.theta)


def _separated_by_signs(objective: Objective) -> Solution | None:
    direction = separation.by_signs(objective)
    if direction is None:
        return None
    return Solution(direction, Convergence(Status.SEPARATED, 0, "Newton decrement", 0))


def _fit_to_sample(objective: Objective, theta: Array) -> Array | None:
    """Do the first, rough steps on a small share of the rows, if they are many."""
    source = objective.source
    n_rows = min(_ROWS_PER_PARAMETER * objective.size + 2000, source.n_rows // 12)
    if n_rows < 20 * objective.size + 1000:
        return None
    X, y, weights, _ = source.sample(n_rows)
    sample = objective.replace(source=MemorySource(X, y, weights))
    # The sample may be separable, or miss a column, where the whole is not.
    typical = sample.source.total_weight / n_rows
    extra = typical * np.maximum(objective.units, 1e-100) ** 2
    sample.ridge *= n_rows / source.n_rows
    sample.ridge += extra if sample.ridge.ndim == 1 else np.diag(extra)
    solution = quasi_newton(sample, theta, 1e-3, 30, Curvature(sample, evenly=True))
    return solution.theta
