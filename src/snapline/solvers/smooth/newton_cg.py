"""Newton's method with conjugate gradients, for penalised fits of middling size.

Forming the Hessian would take longer here than all the products with it.
"""

import math
from functools import partial

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.data import storage
from snapline.objective import Objective, Point
from snapline.solvers.conjugate_steps import Estimate, conjugate_steps
from snapline.solvers.line_search import backtrack
from snapline.solvers.smooth import rough_hessian
from snapline.solvers.smooth.ladder import Ladder
from snapline.solvers.smooth.rough_hessian import RoughHessian
from snapline.solvers.smooth.stopping import (
    CLOSE,
    effect,
    is_gentle,
    penalty_bound,
    share_left,
)
from snapline.solvers.solution import TOLERANCE, Convergence, Solution, Status

_MAX_STEPS = 40
# Relative decrements: down to which float32 gradients will do, and at which
# parameters have usually settled.
_ROUGH, _SETTLED = 1e-4, 1e-19
# Each step leaves a share of the squared residual that lies between these.
_TIGHTEST, _LOOSEST = 1e-8, 0.03
# The penalty's bounds are loose, so they may exceed what is wanted by this factor.
_SLACK = 10
# A penalty that is so many times flatter than the data bounds no error usefully.
_FAINT = 1e8
# With less effect than this, the intercepts' residual hides the coefficients'.
_HIDDEN = 1e-4


def suits(objective: Objective) -> bool:
    """Whether the rows are at hand, with a penalty that can prove the result.

    With several scores, even an unproved result spares most of the dear Hessians.
    """
    is_at_hand = objective.basis is None and rough_hessian.is_affordable(objective)
    if not (is_at_hand and objective.penalty.l2):
        return False
    return objective.loss.n_scores > 1 or not _is_faint(objective)


def _is_faint(objective: Objective) -> bool:
    source, coordinates = objective.source, objective.coordinates
    largest = math.sqrt(_FAINT * objective.penalty.l2 / source.total_weight)
    if coordinates.spread.max() < largest:
        return False
    # A rare column's spread is that of its few entries, which add little curvature.
    sizes = np.abs(storage.to_dense(source.sample(15).X) - coordinates.centre)
    return bool(np.median(sizes, 0).max() >= largest)


def newton_cg(
    objective: Objective, theta: Array, gap: float | None, ladder: Ladder, is_near: bool
) -> Solution:
    """Stop at a relative objective `gap` or, if None, when all parameters settle.

    It stalls where float32 is too coarse, where the penalty is too faint to prove the
    result or leaves the columns next to no effect, and once the Hessian itself would
    have been cheaper.
    """
    hessian, is_exact = RoughHessian(objective, ladder), is_near
    point, status = hessian.evaluate(theta, is_exact), Status.STALLED
    goal, relative, rate, steps = gap / 10 if gap else _SETTLED, np.inf, 1.0, 0
    while steps < _MAX_STEPS and hessian.products < 100 + objective.size:
        is_sound = hessian.move_to(point, is_far=relative > CLOSE)
        if not (is_sound and (found := _step(hessian, point, goal))):
            break
        ladder.count(found.products)
        steps, previous = steps + 1, relative
        relative = float(found.decrement / point.value)
        rate = min(math.sqrt(max(relative / previous, found.left)), 1)
        progress.report(f"Newton step {steps}, relative gap {relative:.0e}")
        theta = point.theta - found.step
        if is_exact and _is_settled(objective, point, found, rate, gap):
            if (doubt := _doubt(objective, point, gap)) <= 1:
                status = Status.CONVERGED
            if not 1 < doubt < 1 / _TIGHTEST or rate == 1:
                break
            goal = min(goal, relative / doubt / 10)

        noise = 1e-11 if is_exact else 1e-6
        is_exact = is_exact or relative < _ROUGH
        evaluate = partial(hessian.evaluate, is_exact=is_exact)
        lower = backtrack(evaluate, point, found.step, found.decrement, noise)
        theta = (point := lower or point).theta
        if not lower or (is_exact and not gap and effect(objective, theta) < _HIDDEN):
            break
    convergence = Convergence(status, steps, "Newton decrement", relative)
    if gap:
        left = relative * share_left(rate)
        convergence = Convergence(status, steps, "relative objective gap", left)
    return Solution(objective.to_user(theta), convergence, theta=theta)


def _step(hessian: RoughHessian, point: Point, goal: float) -> Estimate | None:
    """Solve as closely as Newton's own error deserves, and no closer than the goal."""
    found = None
    for found in conjugate_steps(hessian.times, hessian.solve, point.gradient):
        relative = found.decrement / point.value
        if found.left <= min(max(relative, goal / relative, _TIGHTEST), _LOOSEST):
            break
    return found


def _is_settled(
    objective: Objective, point: Point, found: Estimate, rate: float, gap: float | None
) -> bool:
    """Whether this step ends the fit, if errors go on shrinking at about `rate`."""
    relative, left = found.decrement / point.value, share_left(rate)
    if gap:
        is_small = relative * left <= gap
    else:
        is_small = relative <= CLOSE and (
            objective.relative_size(found.step, point.theta) * left <= TOLERANCE
        )
    return is_small and is_gentle(objective, found.step, point.theta)


def _doubt(objective: Objective, point: Point, gap: float | None) -> float:
    """Return how many times the squared gradient is too large to prove the result.

    Products can miss a flat direction, but none is flatter than the penalty.
    """
    fall = penalty_bound(objective, point.gradient)
    if gap:
        return fall / (_SLACK * gap * point.value)
    coef, spread = objective.to_user(point.theta).coef, objective.coordinates.spread
    allowed = _SLACK * 1e-6 * np.abs(coef * spread).max() / spread.max()
    return 2 * fall / objective.penalty.l2 / allowed**2
