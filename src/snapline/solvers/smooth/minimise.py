"""Choose how to minimise a smooth loss that is not quadratic.

Small problems take Newton's method, middling ones Newton-CG, and tall ones L-BFGS from
a fit to a sample. Whatever stalls hands its point to a surer, dearer method.
"""

from contextlib import suppress

from snapline.arrays import Array
from snapline.data import MemorySource
from snapline.losses import Softmax
from snapline.objective import Objective, Parameters
from snapline.solvers.conditioning.cholesky import (
    Cholesky,
    IllConditioned,
    require_conditioned,
)
from snapline.solvers.smooth import newton_cg, separation, truncated_newton
from snapline.solvers.smooth.axes import discriminant
from snapline.solvers.smooth.curvature import Curvature
from snapline.solvers.smooth.ladder import Ladder
from snapline.solvers.smooth.newton import newton
from snapline.solvers.smooth.quasi_newton import quasi_newton
from snapline.solvers.smooth.start import fit_to_sample, is_wild, sample_rows
from snapline.solvers.smooth.stopping import effect, has_many_coefficients
from snapline.solvers.solution import Convergence, Solution, Status

_SMALL_WORK = 4e6  # multiplications
_MAX_NEWTON_SIZE = 4000
# Up to this size, folds that share a Hessian are quickest by quasi-Newton steps.
_CHEAP_TO_SHARE = 128
# So many multiplications for each entry cost about as much as reading it from a file.
_READING = 1000
_MAX_STEPS = 5000
# A gap in the objective says little of coefficients with less effect than this.
_SLIGHT = 0.1


def minimise_smooth(
    objective: Objective,
    start: Parameters | None,
    gap: float,
    curvature: Curvature | None = None,
    ladder: Ladder | None = None,
    enough: float | None = None,
) -> Solution:
    """Minimise from `start`, and afresh if that is too poor to recover from.

    A `curvature` or `ladder` that is given may have served like fits, and serve more.
    A middling fit may stop at a gap that is `enough`, before its parameters settle.
    """
    objective = _dense_if_faster(objective)
    if start is not None and is_wild(objective, objective.start(start)):
        start = None
    if _is_middling(objective, curvature is not None):
        ladder = ladder or Ladder(objective)
        theta, is_near = objective.start(start), start is not None
        if enough and effect(objective, theta) < _SLIGHT:
            enough = None
        wanted = gap if has_many_coefficients(objective) else enough
        found = newton_cg.newton_cg(objective, theta, wanted, ladder, is_near)
        # A Hessian that is poor at this point need not mean dependent columns.
        with suppress(IllConditioned):
            if found.convergence.iterations and not found.converged:
                found = _minimise(objective, found.parameters, gap, curvature)
        if found.converged:
            return found
    solution = _minimise(objective, start, gap, curvature)
    if start is not None and solution.convergence.status is Status.STALLED:
        return _minimise(objective, None, gap, None)
    return solution


def _minimise(
    objective: Objective,
    start: Parameters | None,
    gap: float,
    curvature: Curvature | None,
) -> Solution:
    """Use Newton's method where the Hessian costs little more than a pass."""
    source, theta, is_cold = objective.source, objective.start(start), start is None
    if source.n_rows * objective.size**2 <= _SMALL_WORK:
        return newton(objective, theta)
    if has_many_coefficients(objective):
        curvature = curvature or Curvature(objective)
        return _minimise_large(objective, theta, gap, curvature, is_cold)

    rough = fit_to_sample(objective, theta) if is_cold else None
    theta = theta if rough is None else rough
    if source.is_streamed and objective.size**2 <= _READING * (objective.width + 100):
        return newton(objective, theta)
    curvature = curvature or Curvature(objective, evenly=rough is not None)
    patience = 40 if separation.is_possible(objective) else 200
    return _quasi_newton_first(objective, theta, None, patience, curvature)


def _dense_if_faster(objective: Objective) -> Objective:
    """SciPy's sparse products take longer than BLAS on small or nearly full rows."""
    source = objective.source
    most = min(4 * source.n_stored + 2**17, 2**20)
    is_held = source.is_sparse and not source.is_streamed
    if not is_held or source.n_rows * source.n_columns > most:
        return objective
    return objective.replace(source=MemorySource.dense_copy(source))


def _is_middling(objective: Objective, is_shared: bool) -> bool:
    """Whether Newton-CG applies, and no method that samples rows would be faster."""
    source, size = objective.source, objective.size
    is_small = source.n_rows * size**2 <= _SMALL_WORK / 2
    is_lent = is_shared and size <= _CHEAP_TO_SHARE
    if is_small or is_lent or not newton_cg.suits(objective):
        return False
    if not has_many_coefficients(objective):
        is_tall = source.is_sparse and source.n_rows > 100 * size
        return not (is_tall or sample_rows(objective))
    if source.is_sparse:  # a product costs as much as a quasi-Newton step
        return False
    if objective.loss.n_scores == 1:
        return True
    is_drawn = truncated_newton.suits(objective)
    is_drawn = is_drawn and not truncated_newton.passes_to_wait(objective)
    return source.n_rows <= 5 * objective.width and not is_drawn


def _minimise_large(
    objective: Objective, theta: Array, gap: float, curvature: Curvature, is_cold: bool
) -> Solution:
    """Minimise with so many coefficients that no Hessian is formed, if it can be."""
    if separation.is_possible(objective):
        if objective.basis is None and (separated := _separated_by_signs(objective)):
            return separated
        if curvature.has_matrix:  # nothing later would notice redundant columns
            require_conditioned(objective, Cholesky(objective.gram()))
        # A small gap is no evidence where the optimum may lie at infinity.
        return _quasi_newton_first(objective, theta, None, 200, curvature)

    has_classes = isinstance(objective.loss, Softmax) and objective.ends_in_intercept
    if is_cold and has_classes and curvature.axes:
        theta = discriminant(objective, curvature.axes)
    is_drawn = truncated_newton.suits(objective) and curvature.has_matrix
    if is_drawn and (passes := truncated_newton.passes_to_wait(objective)):
        found = quasi_newton(objective, theta, gap, passes, curvature)
        if found.converged:
            return found
        theta = found.theta
    if is_drawn and curvature.axes:
        found = truncated_newton.truncated_newton(objective, theta, gap, curvature.axes)
        if found.converged and not curvature.blind_to:
            return found
        theta, gap = found.theta, gap / 100  # so hard a fit hides how far it has to go
    return _quasi_newton_first(objective, theta, gap, _MAX_STEPS, curvature)


def _quasi_newton_first(
    objective: Objective,
    theta: Array,
    gap: float | None,
    patience: int,
    curvature: Curvature,
) -> Solution:
    """Take quasi-Newton steps and, if `patience` of them fail, Newton's own."""
    if not (curvature.has_matrix and objective.size <= _MAX_NEWTON_SIZE):
        return quasi_newton(objective, theta, gap, _MAX_STEPS, curvature)
    solution = quasi_newton(objective, theta, gap, patience, curvature)
    if solution.convergence.status is not Status.STALLED:
        return solution
    if separation.is_possible(objective) and (found := _separated_by_signs(objective)):
        return found
    return newton(objective, solution.theta)


def _separated_by_signs(objective: Objective) -> Solution | None:
    direction = separation.by_signs(objective)
    if direction is None:
        return None
    return Solution(direction, Convergence(Status.SEPARATED, 0, "Newton decrement", 0))
