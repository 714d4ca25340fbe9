"""Choose the kinds of step for a smooth objective that is not quadratic.

| Problem                                    | Steps                          |
|--------------------------------------------|--------------------------------|
| The Hessian costs little more than a pass  | Cholesky                       |
| Penalised, in memory, and not tall         | Conjugate gradients            |
| Otherwise                                  | L-BFGS, from a fit to a sample |

Whatever stalls hands its point to the next surer kind.
"""

import math
from contextlib import suppress

from snapline.arrays import Array
from snapline.objective import Objective, Parameters
from snapline.objective.extremes import is_wild
from snapline.objective.margins import by_signs, may_separate
from snapline.objective.products import HessianProducts
from snapline.solvers.conditioning.cholesky import (
    Cholesky,
    IllConditioned,
    require_conditioned,
)
from snapline.solvers.newton.loop import newton
from snapline.solvers.newton.schedule import Level, Schedule
from snapline.solvers.newton.start import discriminant, fit_to_sample, sample_rows
from snapline.solvers.newton.steps import CholeskySteps, ConjugateSteps, LbfgsSteps
from snapline.solvers.solution import Convergence, Solution, Status

_SMALL_WORK = 3e6  # multiplications for a Hessian
_MAX_CHOLESKY_SIZE = 4000
# So many multiplications for each entry cost about as much as reading it from a file.
_READING = 1000
# The passes that a first preconditioner may cost, for each kind of step.
_CONJUGATE_BUDGET, _LBFGS_BUDGET = 8, 15
_MAX_STEPS = 5000


def minimise_smooth(
    objective: Objective,
    start: Parameters | None,
    gap: float | None,
    lender: Schedule | None = None,
) -> Solution:
    """Minimise from `start`, and afresh if that is too poor to recover from.

    The `lender` is the preconditioner that a like fit ended with.
    """
    # SciPy's sparse products take longer than BLAS on small or nearly full rows.
    most = min(4 * objective.n_stored + 2**17, 2**20)
    is_small = objective.n_rows * objective.n_columns <= most
    if objective.is_sparse and objective.is_held and is_small:
        objective = objective.densified()
    theta = None if start is None else objective.start(start)
    if theta is not None and is_wild(objective, theta):
        theta = None
    solution = _minimise(objective, theta, gap, lender)
    if theta is not None and solution.convergence.status is Status.STALLED:
        return _minimise(objective, None, gap, None)
    return solution


def _minimise(
    objective: Objective,
    theta: Array | None,
    gap: float | None,
    lender: Schedule | None,
) -> Solution:
    is_cold, theta = theta is None, objective.start() if theta is None else theta
    if objective.n_rows * objective.size**2 <= _SMALL_WORK and not gap:
        return newton(objective, theta, CholeskySteps(objective))
    if _suits_conjugate_gradients(objective):
        schedule = _schedule(objective, lender, _CONJUGATE_BUDGET)
        # A Hessian that is poor in float32 need not mean dependent columns.
        with suppress(IllConditioned):
            steps = ConjugateSteps(objective, schedule, is_near=not is_cold)
            found = newton(objective, theta, steps, gap)
            if found.converged:
                return found._replace(preconditioner=schedule)
            theta, is_cold, lender = found.theta, False, None
    return _by_lbfgs(objective, theta, gap, lender, is_cold)


def _suits_conjugate_gradients(objective: Objective) -> bool:
    is_plain = objective.penalty.l2 and objective.basis is None
    if not (is_plain and HessianProducts.is_affordable(objective)):
        return False
    if not objective.has_many_coefficients:
        is_tall = objective.is_sparse and objective.n_rows > 100 * objective.size
        return not (is_tall or sample_rows(objective))
    # On sparse rows, a product costs as much as a step of L-BFGS.
    is_square = objective.n_scores == 1 or objective.n_rows <= 5 * objective.width
    return is_square and not objective.is_sparse


def _by_lbfgs(
    objective: Objective,
    theta: Array,
    gap: float | None,
    lender: Schedule | None,
    is_cold: bool,
) -> Solution:
    is_large, can_separate = objective.has_many_coefficients, may_separate(objective)
    if is_large and can_separate:
        if objective.basis is None and (separated := _separated_by_signs(objective)):
            return separated
        if objective.fits_in_a_matrix:  # nothing later would notice redundant columns
            require_conditioned(objective, Cholesky(objective.gram()))

    rough = fit_to_sample(objective, theta) if is_cold and not is_large else None
    theta = theta if rough is None else rough
    reading = _READING * (objective.width + 100)
    if objective.is_streamed and objective.size**2 <= reading:
        return newton(objective, theta, CholeskySteps(objective))
    budget = _LBFGS_BUDGET if gap else math.inf
    evenly = rough is not None or (is_cold and objective.has_cross_tabs)
    schedule = _schedule(objective, lender, budget, evenly)
    has_axes = Level.AXES in schedule.levels
    if is_cold and gap and has_axes and objective.ends_in_intercept:
        theta = discriminant(objective, schedule.shared_axes())

    can_fall_back = objective.fits_in_a_matrix and objective.size <= _MAX_CHOLESKY_SIZE
    patience = _MAX_STEPS if gap else 40 if can_separate and not is_large else 200
    limit = patience if can_fall_back else _MAX_STEPS
    # A fit to a sample is wrong by far more than float32 is, for a few steps yet.
    steps = LbfgsSteps(objective, schedule, limit, gap, 3 * (rough is not None))
    found = newton(objective, theta, steps, gap)
    # An old Hessian still counts rows that have crossed their knots, and so can hide
    # any distance from the optimum.
    if objective.family.is_piecewise and not is_large:
        return newton(objective, found.theta, CholeskySteps(objective))
    if found.convergence.status is not Status.STALLED or not can_fall_back:
        return found._replace(preconditioner=schedule)
    if can_separate and (separated := _separated_by_signs(objective)):
        return separated
    return newton(objective, found.theta, CholeskySteps(objective))


def _schedule(
    objective: Objective, lender: Schedule | None, budget: float, evenly: bool = False
) -> Schedule:
    is_alike = (
        lender and objective.penalty.l2 and lender.objective.size == objective.size
    )
    if lender and is_alike and lender.objective.basis is objective.basis is None:
        return lender.lent_to(objective)
    return Schedule(objective, budget, evenly)


def _separated_by_signs(objective: Objective) -> Solution | None:
    if (direction := by_signs(objective)) is None:
        return None
    return Solution(direction, Convergence(Status.SEPARATED, 0, "Newton decrement", 0))
