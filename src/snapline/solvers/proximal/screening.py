"""Fit a path on the few dense columns that are likely to be used.

A batch of penalties is fitted on a copy of those, and one pass then checks all the
fits against every other column.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective
from snapline.objective.subsets import most_copied, on_columns, whole_gradients
from snapline.objective.sums import summed
from snapline.penalties import Penalty
from snapline.solvers.proximal.continuation import in_turn
from snapline.solvers.solution import Solution, widened

BATCH, SPARE_COLUMNS = 20, 250
# A weak penalty alone lets in far more columns than can stay, which is slow to undo.
_STAGE_RATIO = 3.0


def screened(
    objective: Objective,
    penalties: Sequence[Penalty],
    theta: Array,
    gap: float | None,
    is_cold: bool,
) -> Iterator[Solution]:
    """Yield what `in_turn` would."""
    count = objective.n_columns
    intercept, is_used = np.arange(count, objective.width), theta[:, :count].any(0)
    columns = np.union1d(np.flatnonzero(is_used), 0)
    at, part = np.append(columns, intercept), objective.select(columns)
    gradient = whole_gradients(objective, part, at, theta[None, :, at])
    if not np.isfinite(gradient).all():
        raise FloatingPointError
    urgency = _urgency(objective, gradient, penalties[:1])[0]
    stages = _stages(penalties[0], urgency) if is_cold else []
    ahead, n_stages, batch, steps = [*stages, *penalties], len(stages), BATCH, 0
    spare, good = SPARE_COLUMNS, 1
    while ahead:
        n_before, is_used = int(is_used.sum()), theta[:, :count].any(0)
        n_used = int(is_used.sum())
        # Rounding can make violators of which none joins, as in a perfect fit.
        spare = SPARE_COLUMNS if good else spare * (1 if n_used > n_before else 2)
        size = n_used + spare + max(2 * (n_used - n_before), n_used // 2)
        if size > min(2 * count // 3, most_copied(objective)):  # too few are left out
            yield from list(in_turn(objective, ahead, theta, gap))[n_stages:]
            return
        ranks = np.where(is_used, -np.inf, -urgency)
        columns = np.sort(np.argpartition(ranks, size)[:size])
        at = np.append(columns, intercept)
        part = on_columns(objective.under(ahead[0]), columns)
        rows = summed(part) if part.family.is_quadratic else part
        found = list(in_turn(rows, ahead[:batch], theta[:, at], gap))

        thetas = np.array([each.theta for each in found])
        gradients = whole_gradients(objective, part, at, thetas)
        urgencies = _urgency(objective, gradients, ahead[:batch])
        urgencies[:, columns] = urgencies[:, columns].clip(max=1)
        holds = urgencies.max(1) <= 1 + 1e-9
        good = len(found) if holds.all() else int(holds.argmin())
        for k, solution in enumerate(found[:good]):
            steps += solution.convergence.iterations
            if k >= n_stages:
                ended, steps = solution.convergence._replace(iterations=steps), 0
                yield widened(solution._replace(convergence=ended), columns, count)
        ahead, n_stages = ahead[good:], max(n_stages - good, 0)
        batch, last = min(2 * good + 2, BATCH), min(good, len(found) - 1)
        theta = np.zeros_like(theta)
        theta[:, at] = thetas[last]
        # Later fits show what is to come, but the first one's violators go first.
        urgency = urgencies[last:].max(0)
        urgency += urgency.max() * (urgencies[last] > 1)


def _urgency(
    objective: Objective, gradients: Array, penalties: Sequence[Penalty]
) -> Array:
    """Return, for each penalty and column, the largest gradient over its threshold."""
    count, first = objective.n_columns, penalties[0]
    gradients = gradients[..., :count]
    sizes = (-gradients if first.positive else np.abs(gradients)).max(1)
    weights = objective.penalty.weights(count) if first.l1 else np.ones(count)
    sizes /= objective.coordinates.scaled(weights) + 1e-300
    thresholds = np.array([[penalty.l1] for penalty in penalties])
    if not first.l1:  # any gradient beyond rounding is then a violation
        thresholds = 1e-14 * np.abs(sizes).max(1, keepdims=True).clip(max=1e100)
    sizes /= thresholds + 1e-300
    return sizes.clip(max=1e100, out=sizes)  # an unpenalised column's may be infinite


def _stages(penalty: Penalty, urgency: Array) -> list[Penalty]:
    """Return stronger penalties to fit first."""
    if not penalty.l1:
        return []
    # In mixed units the most urgent columns say little, so look further down the list.
    ratio = np.sort(urgency)[-min(len(urgency), 10)].clip(1, 1e12)
    count = int(np.log(ratio) // np.log(_STAGE_RATIO))
    return [penalty.times(_STAGE_RATIO**k) for k in range(count, 0, -1)]
