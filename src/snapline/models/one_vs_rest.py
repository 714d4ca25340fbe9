"""Fit a support vector machine for each class against the rest."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from snapline.arrays import Array
from snapline.compiled import SMALL_JOB
from snapline.data import Rows
from snapline.data.threads import sum_over_ranges
from snapline.errors import SeparationError, name_columns
from snapline.families import Binomial, SquaredHinge
from snapline.models.fitting import Fit
from snapline.objective import Objective, Parameters
from snapline.objective.knots import loose_columns
from snapline.solvers import Convergence, Solution, Status, solve
from snapline.solvers.choice import unpenalised_part
from snapline.solvers.dual_descent import DualDescent
from snapline.solvers.solution import FAINT, GAP, join_targets, leading_columns

# With so little slack a margin is as good as hard. Rounding would blur much less.
_LEAST_SLACK = 1e-8
# Below this penalty, beside a row's weight, L-BFGS crawls from knot to knot.
_WEAK = 0.1


def fit_each_class(
    objective: Objective,
    families: Sequence[SquaredHinge],
    labels: Sequence[object],
    gap: float = GAP,
) -> Fit:
    """Minimise the objective with each family in turn, and stack the solutions.

    They share the rows, their centring and scaling, and any standardised copy.
    """
    objective = objective.replace(design=objective.design)
    each = [objective.replace(family=family) for family in families]
    if objective.source.has_offset and len(each) > 1:
        each = [
            own.with_rows(partial(_with_offset_of, k)) for k, own in enumerate(each)
        ]
    for own, family in zip(each, families, strict=True):
        _require_overlap(own, family, labels)
    quick = _by_duals(each, gap) if _suits_duals(each) else [None] * len(each)
    solutions = [
        found or _solve(own, gap) for found, own in zip(quick, each, strict=True)
    ]
    return Fit(objective, join_targets(solutions)._replace(preconditioner=None))


def _suits_duals(each: list[Objective]) -> bool:
    """Whether these are sparse words, of many classes or under a weak L2 penalty."""
    objective, penalty = each[0], each[0].penalty
    is_plain = penalty.is_smooth and penalty.is_uniform and objective.is_held
    is_words = objective.is_sparse and objective.has_many_coefficients
    is_large = len(each) > 1 and len(each) * objective.n_stored > SMALL_JOB
    is_weak = penalty.l2 * objective.n_rows < _WEAK * objective.total_weight
    return is_plain and is_words and (is_large or is_weak)


def _by_duals(each: list[Objective], gap: float) -> list[Solution | None]:
    descent = DualDescent(each[0])

    def fit(k: int, _: int) -> list[Solution | None]:
        rows = each[k].source.sample(each[k].n_rows)
        return [descent.solve(each[k].family, rows, gap)]

    return sum_over_ranges(fit, len(each), 1)


def _solve(objective: Objective, gap: float) -> Solution:
    """Where the classes are separated, a huge C gives the hard margin.

    The objective for a unit of weight then bounds each row's slack. Where that is too
    little to compute with, a smaller C gives the same margin to seven digits.
    """
    found, stretch = solve(objective, None, gap), 1.0
    while (slack := _slack(objective, found)) < _LEAST_SLACK / 10:
        objective = objective.under(objective.penalty.times(_LEAST_SLACK / slack))
        found, stretch = solve(objective, None, gap), 1 + 4 * _LEAST_SLACK
    if loose := loose_columns(objective, found.parameters):
        ended = Convergence(Status.STALLED, found.convergence.iterations, FAINT, 1.0)
        found = found._replace(convergence=ended, unsettled=loose)
    stretched = (stretch * part for part in found.parameters)  # which leaves no slack
    return found._replace(parameters=Parameters(*stretched))


def _slack(objective: Objective, found: Solution) -> float:
    """Return the objective for a typical row's weight, unless nothing is penalised."""
    penalty, coef = objective.penalty, np.abs(found.parameters.coef[0])
    sizes = penalty.l1 * coef + penalty.l2 / 2 * coef**2
    value = sizes @ penalty.weights(objective.n_columns)
    weight = objective.total_weight / objective.n_rows
    if not 0 < value < _LEAST_SLACK * weight:
        return np.inf
    plain = objective.under(penalty.times(0))
    return float(value + plain.evaluate(plain.start(found.parameters)).value) / weight


def _require_overlap(
    objective: Objective, family: SquaredHinge, labels: Sequence[object]
) -> None:
    """Refuse unpenalised columns that separate, as they would a logistic regression."""
    if objective.penalty.is_uniform:
        return
    logistic = objective.with_rows(partial(_with_signs, family))
    free = unpenalised_part(logistic.replace(family=Binomial()))
    if free and free.convergence.status is Status.SEPARATED:
        columns = [*leading_columns(objective, free.parameters, 1e-6)]
        raise SeparationError(
            f"{name_columns(columns, objective.source.names)} can separate some or all "
            f"rows of `{labels[family.positive]}` from the rest at no cost, so ever "
            "larger coefficients fit equally well. Set penalty_factor above 0 there.",
            columns,
        )


def _with_offset_of(k: int, rows: Rows) -> Rows:
    offset: Array = rows.offset  # type: ignore[assignment]
    return rows._replace(offset=offset[:, k])


def _with_signs(family: SquaredHinge, rows: Rows) -> Rows:
    return rows._replace(y=family.knots(rows.y))
