"""Estimate a family's ancillary parameters, by Newton's method on their profile.

The profile is the least objective at given ancillary parameters. Its gradient is the
objective's own, at the best coefficients. Its Hessian is the objective's less a
`coupling` through the coefficients, which the steps learn by symmetric rank-one
updates. So any solver serves for the coefficients, under any penalty.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from snapline.arrays import Array
from snapline.families import Separable
from snapline.objective import Objective, Parameters
from snapline.objective.ancillary import expand_in_ancillary, guessed
from snapline.objective.margins import may_separate
from snapline.solvers.line_search import armijo
from snapline.solvers.newton.separation import separates
from snapline.solvers.newton.start import sample_rows
from snapline.solvers.quantile.bands import TooManyCoefficients
from snapline.solvers.solution import TOLERANCE, Solution, Status, leading_columns

Solver = Callable[..., Solution]  # of an objective, a start, `lender` and `rough`

_MAX_STEPS = 100
_PATIENCE = 20  # steps of the coefficients, after which a limit is worth a try
_ROUGH = 1e-3  # a gap that will do for a sample
# This gap will do after a step that is so far, where a pass reads so many entries.
_ON_THE_WAY, _FAR, _DEAR = 1e-6, 0.03, 10**5
_NOISE = 1e-10  # in the value, which the coefficients' own error accounts for
_SLACK = 1e-5  # the same, in the margins along a step


class _Point(NamedTuple):
    objective: Objective
    solution: Solution
    value: float
    gradient: Array
    hessian: Array
    following: Array
    is_rough: bool


def profiled(
    objective: Objective, solve: Solver, start: Parameters | None, gap: float | None
) -> Solution:
    """Return the joint optimum. `solve` finds the coefficients' at a fixed family."""
    if objective.family.has_units:
        objective, start = _first_scale(objective, solve, start)
    rough = _rough_gap(objective)
    found = solve(objective, start, rough=rough)
    if found.convergence.status is Status.SEPARATED:
        return found
    if (family := guessed(objective, found.parameters)) is not objective.family:
        objective = objective.replace(family=family)
        found = solve(objective, found.parameters)
    if not family.ancillary.size:
        return found._replace(family=family)

    point, coupling = (
        _expanded(objective, found, rough),
        np.zeros((family.ancillary.size,) * 2),
    )
    iterations, status = found.convergence.iterations, Status.STALLED
    has_tried_limit, before = False, np.inf
    for count in range(_MAX_STEPS):
        if not _is_positive(point.hessian - coupling):
            coupling = 0 * coupling
        step = _newton_step(point, coupling)
        decrement = float(point.gradient @ step)
        sizes = 1 if family.has_units else np.maximum(np.abs(family.ancillary), 1)
        size = np.abs(step / sizes).max()
        is_settled = size <= TOLERANCE and not point.is_rough
        if is_settled or (gap and decrement <= gap * abs(point.value) / 100):
            status = point.solution.convergence.status
            break
        length = float(np.linalg.norm(step))
        # Towards an optimum the steps shrink, and towards a limit they do not.
        is_slow = (count > 1 or iterations > _PATIENCE) and length > 0.7 * before
        before = length
        if is_slow and not has_tried_limit and (limit := family.limit_along(-step)):
            has_tried_limit = True
            if at_limit := _if_optimal(objective.replace(family=limit), solve):
                return at_limit
        attempt = partial(_attempt, solve, point, step, decrement)
        if (lower := armijo(attempt, decrement, max_trials=30)) is None:
            break
        iterations += lower.solution.convergence.iterations
        if (ray := _ray(point, lower)) is not None:
            return ray
        if not (family := lower.objective.family).ancillary.size:  # at its boundary
            point, status = lower, lower.solution.convergence.status
            break
        coupling, point = _learnt(coupling, point, lower), lower

    found = point.solution
    if status is Status.STALLED and not found.unsettled:
        found = found._replace(unsettled=leading_columns(objective, found.parameters))
    convergence = found.convergence._replace(status=status, iterations=iterations)
    return found._replace(convergence=convergence, family=family)


def _if_optimal(limit: Objective, solve: Solver) -> Solution | None:
    with suppress(TooManyCoefficients):
        if (found := solve(limit, None)).converged:
            return found._replace(family=limit.family)
    return None


def _first_scale(
    objective: Objective, solve: Solver, start: Parameters | None
) -> tuple[Objective, Parameters | None]:
    """Start from a sample's fit, since a scale's first guess may be far off."""
    if not objective.family.is_smooth:  # an earlier fit's limit need not be this one's
        constant = objective.to_user(objective.start())
        objective = objective.replace(family=guessed(objective, constant))
    if start or not (n_rows := sample_rows(objective)):
        return objective, start
    rough = profiled(objective.on_sample(n_rows), solve, None, _ROUGH)
    if not (rough.converged and rough.family and rough.family.ancillary.size):
        return objective, None
    return objective.replace(family=rough.family), rough.parameters


def _rough_gap(objective: Objective) -> float | None:
    """Return the gap that will do on the way, if any. It could hide separation."""
    has_scale = objective.family.has_units and objective.family.ancillary.size
    return _ON_THE_WAY if has_scale and objective.n_stored > _DEAR else None


def _expanded(objective: Objective, found: Solution, rough: float | None) -> _Point:
    expansion = expand_in_ancillary(objective, objective.start(found.parameters))
    return _Point(objective, found, *expansion, rough is not None)


def _newton_step(point: _Point, coupling: Array) -> Array:
    """Go downhill where the profile is concave too, and by no more than is safe."""
    values, vectors = np.linalg.eigh(point.hessian - coupling)
    step = vectors @ (point.gradient @ vectors / (np.abs(values) + 1e-300))
    return step * point.objective.family.safe_share(-step)


def _attempt(
    solve: Solver, point: _Point, step: Array, decrement: float, length: float
) -> tuple[_Point, float]:
    """Return the point some way along a step, and the fall in the profile."""
    family = point.objective.family
    moved = point.objective.replace(family=family.at(family.ancillary - length * step))
    theta = moved.start(point.solution.parameters) - length * step @ point.following
    if lender := point.solution.preconditioner:
        lender.age = 0  # the passes were spent on other values, not for want of rows
    rough = _rough_gap(moved) if np.abs(step).max() > _FAR else None
    found = solve(moved, moved.to_user(theta), lender=lender, rough=rough)
    trial = _expanded(moved, found, rough)
    fall = point.value - trial.value
    if abs(fall) <= _NOISE * abs(point.value) and trial.gradient.size:
        fall = length * (decrement + trial.gradient @ step) / 2  # the slope decides
    return trial, fall


def _learnt(coupling: Array, before: _Point, after: _Point) -> Array:
    """Correct the coupling so that it accounts for the last change in the gradient."""
    move = after.objective.family.ancillary - before.objective.family.ancillary
    hessian = (before.hessian + after.hessian) / 2
    miss = (hessian - coupling) @ move - (after.gradient - before.gradient)
    if abs(miss @ move) <= 1e-6 * np.linalg.norm(miss) * np.linalg.norm(move):
        return coupling
    return coupling + np.outer(miss, miss) / (miss @ move)


def _is_positive(matrix: Array) -> bool:
    return bool(np.linalg.eigvalsh(matrix)[0] > 0)


def _ray(before: _Point, after: _Point) -> Solution | None:
    """Return the proof of separation, if the last step helped rows and hurt none."""
    objective = after.objective
    if not may_separate(objective):
        return None
    old, new = (objective.start(each.solution.parameters) for each in (before, after))
    along = cast(Separable, objective.family).moving_from(before.objective.family)
    if along is None or not separates(
        objective.replace(family=along), new - old, _SLACK
    ):
        return None
    convergence = after.solution.convergence._replace(status=Status.SEPARATED)
    return Solution(objective.to_user(new - old), convergence, family=along)
