"""Fit many strengths of an L1 penalty in turn, each from the one before."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.penalties import Kink, Penalty
from snapline.solvers.exact import solve
from snapline.solvers.kinked.active_set import Gram
from snapline.solvers.kinked.minimise import first_point, stopping_gap, with_duality_gap
from snapline.solvers.kinked.proximal_newton import kink_of, proximal_newton
from snapline.solvers.kinked.working_set import WorkingSet
from snapline.solvers.solution import GAP, Solution

_LOOK_AHEAD = 32


@np.errstate(all="ignore")
def largest_l1(objective: Objective) -> float:
    """Return the least `Penalty.l1` at which every coefficient is zero."""
    coordinates = objective.coordinates
    theta = objective.start()
    if coordinates.has_intercept:
        # So strong a penalty leaves only the intercept.
        nothing = objective.select(np.arange(1)).replace(penalty=Penalty(l1=1e200))
        theta[:, -1] = solve(nothing).parameters.intercept
    gradient = objective.evaluate(theta).gradient
    if not np.isfinite(gradient).all():
        raise FloatingPointError
    unit = objective.penalty._replace(l1=1.0)
    kink = kink_of(objective.replace(penalty=unit))
    pulls = (kink.excess(gradient.ravel()) + kink.strength) / kink.strength
    return float(pulls[kink.strength > 0].max(initial=0.0))


def l1_path(
    objective: Objective, penalties: Iterable[Penalty], gap: float = GAP
) -> Iterator[Solution]:
    """Yield the optimum for each penalty, for one target. Strongest first is fastest.

    Each fit starts with the gradient and the Hessian that the last one ended with.
    """
    point: Point | None = None
    working = WorkingSet()
    for penalty in penalties:
        before, objective = objective, objective.replace(penalty=penalty)
        if not penalty.l1:
            point = None
            yield solve(objective, None, gap)
            continue
        with np.errstate(all="ignore"), objective.threads():
            if point is None or penalty.positive != before.penalty.positive:
                point, working = first_point(objective, None), WorkingSet()
            elif penalty.l2 != before.penalty.l2:
                change = objective.shrinkage(point.theta) - before.shrinkage(
                    point.theta
                )
                value = point.value + 0.5 * float(np.vdot(point.theta, change))
                point = Point(point.theta, value, point.gradient + change)
                working.change_ridge(objective.ridge - before.ridge)
            solution, point = proximal_newton(
                objective, point, working, stopping_gap(objective, gap)
            )
            solution = with_duality_gap(objective, solution, point)
        yield solution


@np.errstate(all="ignore")
def gram_path(gram: Array, moments: Array, penalties: Sequence[Penalty]) -> Array:
    """Minimise coef @ gram @ coef / 2 - moments @ coef + each penalty, with no data.

    >>> gram_path(np.eye(2), np.array([3.0, -1.0]), [Penalty(l1=2), Penalty(l1=0.5)])
    array([[ 1. ,  0. ],
           [ 2.5, -0.5]])
    """
    size = len(moments)
    moments = moments * (gram.diagonal() > 0)
    coefs, coef = np.zeros((len(penalties), size)), np.zeros(size)
    l2s, l1s, positives = np.array(penalties, float).reshape(-1, 3).T
    model, free, l2, index = Gram(gram.copy()), np.zeros(size, bool), 0.0, 0
    while index < len(penalties):
        l1, positive = l1s[index], bool(positives[index])
        if l2s[index] != l2:
            model.add_ridge(np.full(size, l2s[index] - l2))
            l2 = l2s[index]
        kink = Kink(np.full(size, l1), free, positive)
        coef = coef.clip(0) if positive else coef
        effects = coef * model.norms
        noise = 1e-15 * (
            (effects @ effects) ** 0.5 * model.norms + np.abs(moments) + l1
        )
        coef = coef + model.minimise(kink, coef, model.times(coef) - moments, noise, 0)
        coefs[index] = coef
        index += 1

        # Until a coefficient meets or leaves zero, the optimum moves on a line.
        ahead = np.s_[index : index + _LOOK_AHEAD]
        alike = (l2s[ahead] == l2) & (positives[ahead] == positive)
        if alike.any() and (tangent := model.tangent(coef)) is not None:
            falls = l1 - l1s[ahead, None]
            line = coef + falls * tangent
            gradients = model.times(coef) - moments + falls * model.times(tangent)
            holds = np.where(
                coef, line * coef > 0, kink.excess(gradients) + falls <= noise
            )
            count = int(np.logical_and.accumulate(alike & holds.all(1)).sum())
            coefs[index : index + count] = line[:count]
            index += count
            if count < len(line) and alike[count]:
                coef = np.where(line[count] * coef > 0, line[count], 0.0)
    return coefs
