"""Find columns that give the target away, alone or in an exact sum."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lstsq

from snapline.tables.columns import (
    Columns,
    Floats,
    as_numbers,
    as_text,
    is_missing,
    numbers_in,
    take,
)
from snapline.tables.record import Leak
from snapline.tables.terms.roles import Role
from snapline.tables.terms.target import Target
from snapline.tables.words import figure, listed

SAMPLE_ROWS = 10_000
FEWEST_ROWS = 20  # in fewer, chance alone can look like a leak
MOST_SUMMED_COLUMNS, MOST_ROUNDED_PARTS = 500, 6
# The share of the target's variation that a leak may leave unexplained.
UNEXPLAINED = {"classification": 0.02, "regression": 0.001, "sum": 1e-5}


def find_leaks(
    columns: Columns, roles: dict[str, Role], target: Target, y: NDArray
) -> list[Leak]:
    rows = _sample(y, target)
    y, leaks, numbers = y[rows], [], {}
    outcome = y if target.classes else _ranks(y)
    allowed = UNEXPLAINED[target.task]
    if not target.classes:
        # Series that grow through time follow each other as closely as the rows' order
        # does. That order leaves nothing unexplained in a table sorted by the target.
        by_order = _unexplained(rows, outcome, has_levels=False, is_numeric=True)
        allowed = min(allowed, by_order / 10 or allowed)
    for name, role in roles.items():
        # A number that moves smoothly through time is not leaked by the date.
        if role.kind == "vectors" or (role.kind == "date" and not target.classes):
            continue
        column = take(columns[name], rows)
        has_levels = not role.is_number and role.kind != "date"
        key = as_text(column).codes if has_levels else as_numbers(column)
        present = ~is_missing(column)
        parts: list[Any] = [slice(None), *[present] * int(0.5 < present.mean() < 1)]
        unexplained = min(
            _unexplained(key[part], outcome[part], has_levels, not target.classes)
            for part in parts
        )
        if unexplained < allowed:
            leaks.append(Leak([name], f"`{name}` alone gives `{target.column}` away."))
        elif role.is_number and present.mean() > 0.8:
            numbers[name] = as_numbers(column)
    if target.classes:  # a total from 0 to 9, say, is taken for classes
        if target.is_binary or not (values := numbers_in(target.names)):
            return leaks
        y = np.array(values)[y]
    return leaks + _exact_sum(numbers, target.column, y)


def _sample(y: NDArray, target: Target) -> NDArray[np.intp]:
    """Return some rows in random order, with a fair number from each class."""
    rows = np.random.default_rng(0).permutation(len(y))
    if target.classes and len(y) > SAMPLE_ROWS:
        chance = (SAMPLE_ROWS / len(target.classes) / np.bincount(y))[y]
        return np.random.default_rng(0).permutation(
            np.flatnonzero(rows < chance * len(y))
        )
    return rows[:SAMPLE_ROWS]


def _ranks(y: Floats) -> Floats:
    _, level, counts = np.unique(y, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[level]


def _unexplained(
    key: NDArray, outcome: NDArray, has_levels: bool, is_numeric: bool
) -> float:
    """How much the target differs between rows that are neighbours in a column.

    It is 1 for a column that says nothing, and 0 for one that fixes the target by any
    rule: a copy, a logarithm, a cut-off, or being filled in for only one class.
    """

    def differences(values: NDArray) -> NDArray:
        return np.diff(values) ** 2 if is_numeric else np.diff(values) != 0

    if len(key) < FEWEST_ROWS:
        return 1.0
    order = np.argsort(key)  # the rows are shuffled, so ties fall anyhow
    found, least = differences(outcome[order]), differences(np.sort(outcome)).sum()
    by_chance = differences(outcome).sum()
    if has_levels:  # levels have no order, so only rows of one level are neighbours
        alike = np.diff(key[order]) == 0
        found, least, by_chance = found[alike], 0, by_chance * alike.mean()
        if alike.mean() < 0.5:
            return 1.0
    if by_chance < least + 6:  # a class or two of very few rows
        return 1.0
    return (found.sum() - least) / (by_chance - least)


def _exact_sum(numbers: dict[str, Floats], target: str, y: Floats) -> list[Leak]:
    """Look for numeric columns whose weighted sum is the target, but for rounding."""
    names = list(numbers)
    if not 1 <= len(names) <= MOST_SUMMED_COLUMNS:
        return []
    table = np.column_stack([*numbers.values(), y])
    table = table[~np.isnan(table).any(axis=1)][: 500 + 4 * len(names)]
    n_distinct = len({row.tobytes() for row in table})
    if n_distinct < len(names) + 10 or np.ptp(table[:, -1]) == 0:
        return []
    scale = table.std(axis=0)
    scale[scale == 0] = 1
    table = table / scale

    def fit(chosen: list[int]) -> tuple[Floats, Floats]:
        centred = table - table.mean(axis=0)
        coef = lstsq(centred[:, chosen], centred[:, -1], 1e-9, lapack_driver="gelsy")[0]
        return coef, (centred[:, chosen] @ coef - centred[:, -1]) ** 2

    every = list(range(len(names)))
    # One mistyped row in a hundred does not make a sum any less of a leak.
    table = table[np.argsort(fit(every)[1])[: len(table) - len(table) // 100]]
    coef, errors = fit(every)
    if errors.mean() > UNEXPLAINED["sum"] * table[:, -1].var():
        return []
    # Leave out, the least first, the columns that the sum does not need.
    allowed = 2 * errors.mean() + 1e-16
    chosen = [i for i in np.argsort(abs(coef)).tolist() if abs(coef[i]) > 1e-8]
    for i in chosen[:100]:
        if (rest := [j for j in chosen if j != i]) and fit(rest)[1].mean() < allowed:
            chosen = rest
    if len(chosen) > MOST_ROUNDED_PARTS and allowed > 1e-10:  # just a very good fit
        return []
    chosen.sort()
    coef, mean = fit(chosen)[0], table.mean(axis=0)
    constant = mean[-1] - coef @ mean[chosen]
    summed = [names[i] for i in chosen]
    formula = _formula(
        summed,
        coef * scale[-1] / scale[chosen],
        constant * scale[-1] * (abs(constant) > 1e-3),
    )
    return [Leak(summed, f"A sum gives `{target}` away: it is {formula}.")]


def _formula(names: list[str], coef: Floats, constant: float) -> str:
    if len(names) > 6:
        return f"a weighted sum of {listed(names)}"
    factors = [{"1": "", "-1": "-"}.get(figure(c), f"{figure(c)} * ") for c in coef]
    parts = [f"{factor}`{name}`" for factor, name in zip(factors, names, strict=True)]
    return " + ".join(parts + [figure(constant)] * bool(constant)).replace("+ -", "- ")
