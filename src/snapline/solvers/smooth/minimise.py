"""Choose how to minimise a smooth loss that is not quadratic."""

from snapline.arrays import Array
from snapline.data import MemorySource, Rows
from snapline.losses import Softmax
from snapline.objective import Objective, Parameters
from snapline.solvers.conditioning.cholesky import Cholesky, require_conditioned
from snapline.solvers.smooth import rough_hessian, separation, truncated_newton
from snapline.solvers.smooth.axes import discriminant
from snapline.solvers.smooth.curvature import Curvature
from snapline.solvers.smooth.newton import newton
from snapline.solvers.smooth.newton_cg import newton_cg
from snapline.solvers.smooth.quasi_newton import quasi_newton
from snapline.solvers.smooth.stopping import has_many_coefficients
from snapline.solvers.solution import Convergence, Solution, Status

_SMALL_WORK = 4e6  # multiplications
_MAX_NEWTON_SIZE = 4000
# So many multiplications for each entry cost about as much as reading it from a file.
_READING = 1000
_MAX_STEPS = 5000
_ROWS_PER_PARAMETER = 200
_STREAMED_SAMPLE = 2**20  # entries


def minimise_smooth(
    objective: Objective,
    start: Parameters | None,
    gap: float,
    curvature: Curvature | None = None,
) -> Solution:
    """Minimise from `start`, and afresh if that is too poor to recover from.

    A `curvature` that is given may have been borrowed, and may be lent afterwards.
    """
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
    objective = _dense_if_faster(objective)
    source, theta = objective.source, objective.start(start)
    if start is not None and _is_wild(objective, theta):
        start, theta = None, objective.start()
    if source.n_rows * objective.size**2 <= _SMALL_WORK:
        return newton(objective, theta)
    is_large, is_cold = has_many_coefficients(objective), start is None
    if _is_middling(objective):
        found = newton_cg(objective, theta, gap if is_large else None, not is_cold)
        if found.converged:
            return found
        if found.convergence.iterations:
            theta, is_cold = found.theta, False
    if is_large:
        curvature = curvature or Curvature(objective)
        return _minimise_large(objective, theta, gap, curvature, is_cold)

    rough = _fit_to_sample(objective, theta) if is_cold else None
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
    if not source.is_sparse or source.n_rows * source.n_columns > most:
        return objective
    X, y, weights, _ = source.sample(source.n_rows)
    return objective.replace(source=MemorySource(X.toarray(), y, weights))


def _is_middling(objective: Objective) -> bool:
    """Whether a penalised fit has too few rows to sample, and few enough to copy."""
    if not (objective.penalty.l2 and objective.basis is None):
        return False
    if has_many_coefficients(objective):
        is_drawn = truncated_newton.suits(objective)
        if objective.source.is_sparse or (
            is_drawn and not truncated_newton.passes_to_wait(objective)
        ):
            return False
    return rough_hessian.is_affordable(objective) and not _sample_rows(objective)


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
    if truncated_newton.suits(objective) and curvature.axes:
        if passes := truncated_newton.passes_to_wait(objective):
            found = quasi_newton(objective, theta, gap, passes, curvature)
            if found.converged:
                return found
            theta = found.theta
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


def _sample_rows(objective: Objective) -> int:
    """Return how many rows the first, rough steps should use, or 0 for all."""
    source = objective.source
    n_rows = min(_ROWS_PER_PARAMETER * objective.size + 2000, source.n_rows // 12)
    if source.is_streamed:  # a pass saved is worth a larger sample
        n_rows = min(_STREAMED_SAMPLE // objective.width, source.n_rows // 2)
    return n_rows if n_rows >= 20 * objective.size + 1000 else 0


def _fit_to_sample(objective: Objective, theta: Array) -> Array | None:
    if not (n_rows := _sample_rows(objective)):
        return None
    sample = objective.miniature(n_rows)
    solution = quasi_newton(sample, theta, 1e-3, 30, Curvature(sample, evenly=True))
    return None if _is_wild(objective, solution.theta) else solution.theta


def _is_wild(objective: Objective, theta: Array) -> bool:
    """Whether a steep loss is higher here than for a constant, or overflows.

    Newton's steps come down an exponential only one unit at a time.
    """
    if not (loss := objective.loss).is_steep:
        return False
    constant = objective.start()[:, -1:]

    def visit(scores: Array, rows: Rows) -> float:
        rise = loss.evaluate(scores, rows.y)[0] - loss.evaluate(constant, rows.y)[0]
        return (rise if rows.weights is None else rise * rows.weights).sum()

    return not objective.reduce_scores(theta, visit, objective.rough_dtype) <= 0
