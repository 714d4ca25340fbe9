"""Say, by column name, what kept a fit from a single finite optimum."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from snapline.errors import SeparationError, name_columns
from snapline.objective import Objective, Parameters, margins
from snapline.penalties import Penalty
from snapline.solvers.choice import solve
from snapline.solvers.solution import (
    CHUNK_ROUNDING,
    FAINT,
    ROUNDING,
    Solution,
    Status,
    leading_columns,
)

_GROUPS_SHOWN = 5
# Refitting to find a few columns that are enough is worth at most this many entries.
_REFIT_ENTRIES = 10**6


@np.errstate(all="ignore")
def separation_error(
    objective: Objective, solution: Solution, labels: Sequence[object]
) -> SeparationError:
    """Return the error for a solution whose status is SEPARATED. Counts lack labels."""
    source = objective.source
    direction = solution.parameters
    counts = margins.count_separated(objective, direction)
    # A single level is a plainer culprit than the mix of columns that equals it.
    may_be_mixed = solution.convergence.iterations and counts.sum() < source.n_rows
    if (
        may_be_mixed
        and objective.penalty.is_uniform
        and (plain := margins.by_signs(objective))
    ):
        direction, counts = plain, margins.count_separated(objective, plain)
    columns = [*leading_columns(objective, direction, 1e-6)]
    if not len(labels):
        return _zeros_error(direction, columns, source.names, counts.sum())
    rows = ""
    remedy = "Set a finite C" + (" or firth=True" if len(counts) == 2 else "")
    if objective.family.has_ancillary:
        remedy = "Set alpha above 0"
    if counts.sum() == source.n_rows:
        columns = _enough_columns(objective, columns)
    else:
        rows = f"{counts.sum():,} {'row' if counts.sum() == 1 else 'rows'}"
        if np.count_nonzero(counts) == 1:
            label = labels[int(counts.argmax())]
            rows += f", {'all ' if counts.sum() > 1 else ''}`{label}`"
        rows, remedy = f" ({rows})", f"{remedy}, or drop or merge what is named"
    verb = "separates" if len(columns) == 1 else "separate"
    return SeparationError(
        f"{name_columns(columns, source.names)} {verb} the classes{rows}, so no finite "
        f"estimate exists without a penalty. {remedy}.",
        columns,
    )


def _zeros_error(
    direction: Parameters, columns: list[int], names: Any, n_rows: int
) -> SeparationError:
    """Name the columns that can lower the means of zeros for ever, and no others."""
    listed, is_one = name_columns(columns, names), len(columns) == 1
    rows = "1 row" if n_rows == 1 else f"{n_rows:,} rows"
    counts = "count is 0" if n_rows == 1 else "counts are all 0"
    finding = f"{listed} {'sets' if is_one else 'set'} apart {rows} whose {counts}"
    # The level that the others are compared with has no column of its own.
    if np.allclose(direction.coef[0, columns], -direction.intercept, atol=0):
        finding = f"Where {listed} {'is' if is_one else 'are'} 0 ({rows}), the {counts}"
    return SeparationError(
        f"{finding}, so no finite estimate exists without a penalty. Set alpha above "
        "0, or drop or merge what is named.",
        columns,
    )


def _enough_columns(objective: Objective, columns: list[int]) -> list[int]:
    """Return a few of the leading columns, if those alone separate the classes."""
    entries = objective.source.n_rows * objective.family.n_scores**2
    for count in (1, 2, 3, 5, 8):
        if count >= len(columns) or count * entries > _REFIT_ENTRIES:
            break
        fewer = objective.select(np.array(columns[:count])).replace(penalty=Penalty())
        solution = solve(fewer)
        if solution.convergence.status is not Status.SEPARATED:
            continue
        fewer = fewer.replace(family=solution.family or fewer.family)
        counts = margins.count_separated(fewer, solution.parameters)
        if counts.sum() == objective.source.n_rows:
            kept = [*leading_columns(fewer, solution.parameters, 1e-6)]
            return [columns[j] for j in kept]
    return columns


def redundancy_message(objective: Objective, solution: Solution) -> str | None:
    """Describe redundant columns that leave the optimum open, if there are any.

    A column of ones goes unmentioned: it is the usual way to write an intercept.
    """
    source = objective.source
    centre = objective.coordinates.centre + source.origin
    groups = [g for g in solution.redundant if len(g) != 1 or centre[g[0]] != 1]
    if not groups:
        return None
    facts = describe_redundancy(groups, source.names, source.n_rows)
    remedy = "strengthen the" if objective.penalty.is_bounding else "add a"
    return (
        f"Redundant columns: {facts}. Many coefficients fit equally well, and these "
        f"are the shortest. Drop a column from each group, or {remedy} penalty."
    )


def describe_redundancy(
    groups: Sequence[Sequence[int]], names: Sequence[str] | None, n_rows: float
) -> str:
    """Name the columns that are constant, and the groups that are dependent."""
    constant = [group[0] for group in groups if len(group) == 1]
    tied = [group for group in groups if len(group) > 1]
    facts = [
        f"{name_columns(group, names)} are linearly dependent"
        for group in tied[:_GROUPS_SHOWN]
    ]
    if len(tied) > _GROUPS_SHOWN:
        facts.append(f"so are {len(tied) - _GROUPS_SHOWN:,} more groups")
    involved = sorted({j for group in tied for j in group})
    if len(involved) >= n_rows:
        rows = "1 row" if n_rows == 1 else f"{n_rows:,} rows"
        facts = [f"{rows} cannot tell {name_columns(involved, names)} apart"]
    if constant:
        verb = "is" if len(constant) == 1 else "are"
        facts.append(f"{name_columns(constant, names)} {verb} constant")
    return "; ".join(facts)


def stall_message(objective: Objective, solution: Solution) -> str:
    """Describe a solution whose status is STALLED."""
    _, iterations, measure, evidence = solution.convergence
    columns = name_columns(solution.unsettled, objective.source.names)
    if measure == CHUNK_ROUNDING:
        return (
            f"Some columns nearly repeat others, so the coefficients of {columns} may "
            "have fewer than six digits: partial_fit cannot read the rows again to "
            "correct its rounding. Use fit, which can, or strengthen the penalty."
        )
    if measure == FAINT:
        return (
            f"Other coefficients of {columns} fit as well, up to rounding: the rows "
            "inside the margin leave them open, and the penalty is too faint to "
            "choose. Lower C, or scale these columns down."
        )
    if measure == ROUNDING:
        return (
            f"The coefficients of {columns} may have fewer than six digits: these "
            "columns so nearly repeat others that rounding can move them. Drop or "
            "combine such columns, or strengthen the penalty."
        )
    return (
        f"The fit did not reach the optimum: after {iterations:,} steps its {measure} "
        f"is {evidence:.1e}{f', and {columns} had not settled' if columns else ''}. "
    ) + (
        objective.family.on_stall
        or "Strengthen the penalty, or drop columns that nearly repeat others."
    )
