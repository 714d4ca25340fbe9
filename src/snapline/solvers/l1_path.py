"""Fit many strengths of an L1 penalty in turn, each from the one before."""

from collections.abc import Iterable, Iterator

import numpy as np

from snapline.objective import Objective, Point
from snapline.penalties import Penalty
from snapline.solvers.exact import solve
from snapline.solvers.kinked.minimise import first_point, stopping_gap, with_duality_gap
from snapline.solvers.kinked.proximal_newton import kink_of, proximal_newton
from snapline.solvers.kinked.vanishing import is_vanishing
from snapline.solvers.kinked.working_set import WorkingSet
from snapline.solvers.solution import GAP, Solution


@np.errstate(all="ignore")
def largest_l1(objective: Objective) -> float:
    """Return the least `Penalty.l1` at which every coefficient is zero."""
    coordinates = objective.coordinates
    theta = objective.start()
    if coordinates.has_intercept and objective.loss.is_quadratic:
        slopes = objective.evaluate(theta).gradient[:, -1]
        theta[:, -1] -= slopes / objective.source.total_weight
    elif coordinates.has_intercept:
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
        if not penalty.l1 or is_vanishing(objective):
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
                working.is_stale = True
            solution, point = proximal_newton(
                objective, point, working, stopping_gap(objective, gap)
            )
            solution = with_duality_gap(objective, solution, point)
        yield solution
