"""Grids of alphas beside the mean loss, and the path of fits along one."""

from collections.abc import Sequence
from numbers import Integral
from types import SimpleNamespace
from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.data import Source
from snapline.estimators.arguments import parameters
from snapline.estimators.base import report_trouble
from snapline.families import Family
from snapline.models.fitting import Fit, as_fit
from snapline.models.selection import solve_path
from snapline.models.selection.grid import largest_l1
from snapline.objective import Objective
from snapline.penalties import Penalty

# scikit-learn's alpha for data that no column helps to predict.
_RESOLUTION = 1e-15


def mixed(alpha: float, l1_ratio: float, positive: bool = False) -> Penalty:
    return Penalty(alpha * (1 - l1_ratio), alpha * l1_ratio, positive)


def grid_of(
    owner: Any, objective: Objective, ratios: list[float]
) -> tuple[Array, Array]:
    """Return falling values from `alphas` and `eps`, and each ratio's divisor."""
    if not isinstance(owner.alphas, Integral):
        listed = parameters.listed(
            owner, "alphas", "finite numbers of 0 or more", 0, parameters.LARGEST
        )
        return np.sort(listed)[::-1], np.ones((len(ratios), 1))
    count = int(parameters.number(owner, "alphas", 1))
    eps = parameters.number(owner, "eps", parameters.SMALLEST, 1)
    if 0 in ratios:
        raise ValueError(
            "With l1_ratio=0 no alpha makes every coefficient zero, so a grid has "
            "nowhere to start. List the alphas, or use RidgeCV."
        )
    largest = largest_l1(objective) / objective.total_weight
    if not np.isfinite(largest):
        raise FloatingPointError
    grid = np.geomspace(1, eps, count) * (largest or _RESOLUTION)
    return grid, np.array(ratios)[:, None]


class Path(SimpleNamespace):
    """The arguments of `path`, under a name for messages."""


def fit_path(
    model: Any,
    source: Source,
    family: Family,
    alphas: Any,
    eps: float,
    labels: Sequence[object] = (),
) -> tuple[Array, list[Fit]]:
    """Return the alphas and their fits, with the other arguments of an estimator."""
    ratio = parameters.number(model, "l1_ratio", 0, 1)
    positive = hasattr(model, "positive") and parameters.flag(model, "positive")
    with model._objective_on(source, family, mixed(1.0, ratio, positive)) as objective:
        grid, divisors = grid_of(Path(alphas=alphas, eps=eps), objective, [ratio])
        grid = grid / divisors[0]
        summed = (grid * source.total_weight).tolist()
        penalties = [mixed(each, ratio, positive) for each in summed]
        solutions = solve_path(objective, penalties)
        path = [
            as_fit(objective.under(penalty), solution, labels)
            for penalty, solution in zip(penalties, solutions, strict=True)
        ]
        report_trouble(min(path, key=lambda found: found.solution.converged))
    return grid, path
