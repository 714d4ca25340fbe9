"""Newton's method with a kink, stripped down for small and well-conditioned problems.

Their time would otherwise go on bookkeeping. Whatever is in the least doubt is left to
`proximal_newton`.
"""

import numpy as np
from scipy.linalg import lapack

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.penalties import Kink
from snapline.solvers.kinked.active_set import Gram
from snapline.solvers.solution import TOLERANCE, Convergence, Solution, Status

_MAX_SIDE, _MAX_WORK = 200, 2e7
# A classifier needs a Hessian at each step, so it gains sooner from a working set.
_CLASSIFIER_SIDE = 130
_MAX_STEPS, _MAX_SWAPS = 20, 15
# The least share of its squares that a column in use must have to itself, and the
# least gap, beside the gradient's scale, between a zero's pull and the kink's hold.
_LEAST_SHARE, _MARGIN = 1e-4, 1e-9


def is_small(objective: Objective) -> bool:
    """Whether the whole Hessian is cheap, and the optimum likely to be unique."""
    size, n_rows = objective.size, objective.source.n_rows
    side = (
        _MAX_SIDE if objective.loss.is_quadratic or n_rows < size else _CLASSIFIER_SIDE
    )
    if not objective.penalty.is_bounding:  # about half of the columns are held at zero
        side = min(side, 2 * n_rows)
    few = size <= side and n_rows * (size + 20) * size <= _MAX_WORK
    return few and objective.loss.n_scores == 1 and not objective.source.is_streamed


def direct_newton(
    objective: Objective, theta: Array, kink: Kink
) -> tuple[Solution, Point] | None:
    """Return the optimum and the last point evaluated, or None if in doubt."""
    is_quadratic, point = objective.loss.is_quadratic, objective.expand(theta)
    hessian, previous = point.hessian, np.inf
    signs = kink.signs(theta[0], point.gradient[0], 0.0)
    value = point.value + kink.value(theta[0])
    for steps in range(1, _MAX_STEPS + 1):
        x, gradient = point.theta[0], point.gradient[0]
        if (found := _step(hessian, gradient, x, kink, signs)) is None:
            return None
        step, signs, excess = found
        theta = point.theta + step
        decrement = abs(kink.change(x, gradient, step))
        if decrement < 1e-9 * value:
            # Where the Hessian is fresh, each step squares the error.
            rate = 1.0 if is_quadratic else (decrement / previous) ** 0.5 or 1.0
            size = objective.relative_size(step[None], theta)
            if size * min(10 * rate, 1.0) <= TOLERANCE:
                norms = np.sqrt(hessian.diagonal())
                scale = _MARGIN * (np.abs(x) @ norms + value**0.5) + decrement**0.5
                if ((excess > -scale * norms) & (signs == 0) & ~kink.free).any():
                    return None
                evidence = steps, "Newton decrement", decrement / value
                convergence = Convergence(Status.CONVERGED, *evidence)
                parameters = objective.to_user(theta)
                return Solution(parameters, convergence, theta=theta), point
        if is_quadratic:
            point = objective.evaluate(theta)
        else:
            point = objective.expand(theta)
            hessian = point.hessian
        before, value, previous = value, point.value + kink.value(theta[0]), decrement
        if not (value <= before * (1 + 1e-12) and (steps < 3 or not is_quadratic)):
            return None
    return None


def _step(
    hessian: Array, gradient: Array, x: Array, kink: Kink, signs: Array
) -> tuple[Array, Array, Array] | None:
    """Return the step to the model's optimum, and the signs and `excess` there.

    Guess the signs, solve for them, and correct all the wrong ones at once. Where that
    goes round in circles or meets repeated columns, the active-set method guesses.
    """
    failed = False
    for swaps in range(_MAX_SWAPS + 1):
        if is_last := failed or swaps == _MAX_SWAPS:
            step = Gram(hessian.copy()).minimise(kink, x, gradient, 0 * x, 0.0)
            signs = np.sign(x + step) * ~kink.free
        face = np.logical_or(signs, kink.free).nonzero()[0]
        step = -x
        step[face] = 0
        if len(face):
            part = hessian.take(face, 0).take(face, 1)
            slopes = gradient + hessian @ step + kink.strength * signs
            lower, along, failed = lapack.dposv(part, slopes[face], 1)
            if failed and not is_last:
                continue
            step[face] = -along
        pull = gradient + hessian @ step
        excess = kink.excess(pull)
        wrong = np.where(signs, signs * (x + step) <= 0, excess > 0) & ~kink.free
        if not (failed or np.count_nonzero(wrong)):
            is_sound = not len(face) or (
                (lower.diagonal() ** 2 / part.diagonal()).min() > _LEAST_SHARE
            )
            return (step, signs, excess) if is_sound else None
        if is_last:
            break
        signs = np.where(wrong, np.sign(pull) * (np.abs(signs) - 1), signs)
    return None
