"""The encoders and terms that a formula asks for."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import prod

import numpy as np

from snapline.data.parts import LocalParts, Parts, same
from snapline.tables import limits
from snapline.tables.columns import Column, Columns, as_numbers, as_text, numbers_in
from snapline.tables.formula.coding import coded
from snapline.tables.formula.factors import Factor
from snapline.tables.formula.parsing import ParsedFormula
from snapline.tables.formula.polynomials import polynomials
from snapline.tables.options import Options
from snapline.tables.reading import Dates, Text
from snapline.tables.rows.examples import Examples
from snapline.tables.rows.statistics import ColumnStatistics
from snapline.tables.spellings import matching
from snapline.tables.terms import tree
from snapline.tables.terms.encoding import Encoder, Encoding
from snapline.tables.terms.plan import TermPlan
from snapline.tables.terms.roles import NOMINAL, Categories, Role, find_level
from snapline.tables.terms.slopes import is_comparison
from snapline.tables.terms.strict_encoders import (
    StrictDateEncoder,
    StrictLevelEncoder,
    StrictNumberEncoder,
)


@dataclass(frozen=True)
class FormulaPlan(TermPlan):
    """Nothing is filled in or pooled, so every fold has the same encoding."""

    encoding: Encoding

    def count_terms(self, columns: Columns) -> int:
        return len(self.encoding.names())

    def learn(self, columns: Columns, known: Mapping[str, Encoder] = {}) -> Encoding:
        return self.encoding


def plan_of(
    parsed: ParsedFormula,
    stats: ColumnStatistics,
    options: Options,
    categories: dict[str, Categories],
) -> FormulaPlan:
    names = dict.fromkeys(name for each in parsed.factors for name in each.columns)
    encoders: dict[str, Encoder] = {}
    roles = {}
    for name in names:
        column = stats.columns[name]
        if not isinstance(column, Text):
            encoders[name] = _of_numbers(name, column)
            roles[name] = Role("date" if isinstance(column, Dates) else "continuous")
            continue
        if name in stats.countless or len(column.levels) > limits.LEVELS:
            raise ValueError(
                f"`{name}` has over {limits.LEVELS:,} levels, too many for terms. To "
                "absorb them as fixed effects, put it after a `|`."
            )
        levels = ordered_levels(column, categories.get(name))
        if name in options.reference:
            first = find_level(name, levels, options.reference[name])
            levels.sort(key=lambda level: level != first)
        encoders[name] = StrictLevelEncoder(name, [*levels], [], [], levels[0])
        roles[name] = NOMINAL
    terms = _terms(parsed, stats, options.frequency, encoders) or [tree.Zero()]
    has_intercept = parsed.has_intercept and not parsed.absorbed
    encoding = Encoding([*encoders.values()], terms, has_intercept)
    term_names = Counter(["intercept"] * parsed.has_intercept + encoding.names())
    ((name, count),) = term_names.most_common(1)
    if count > 1:
        raise ValueError(f"Two terms would be named `{name}`. Rename the column.")
    return FormulaPlan(roles, [], 0, 0, encoding)


def ordered_levels(column: Column, declared: Categories | None) -> list[str]:
    """Return the levels in a dataframe's order of categories, or else sorted."""
    levels = as_text(column).levels
    levels = sorted(levels, key=float) if numbers_in(levels) else sorted(levels)
    key, order = matching(levels), declared.levels if declared else []
    position = {key(level): i for i, level in enumerate(order)}
    return sorted(levels, key=lambda level: position.get(key(level), len(order)))


def _of_numbers(name: str, column: Column) -> Encoder:
    values = as_numbers(column)
    low, high = float(np.min(values)), float(np.max(values))
    kind = StrictDateEncoder if isinstance(column, Dates) else StrictNumberEncoder
    return kind(name, (low + high) / 2, False, low, high)


def _terms(
    parsed: ParsedFormula,
    stats: ColumnStatistics,
    frequency: str | None,
    encoders: dict[str, Encoder],
) -> list[tree.Term]:
    nodes: dict[Factor, list[tree.Term]] = {}
    n_levels: dict[Factor, int] = {}
    alike: dict[Factor, Factor] = {}  # text is categorical with or without C()
    for factor in parsed.factors:
        name = factor.columns[0]
        encoder = encoders[name]
        has_levels = isinstance(encoder, StrictLevelEncoder)
        is_amount = factor.kind == "column" and _is_read_for_levels(name, parsed, stats)
        if factor.kind == "poly":
            nodes[factor] = [*polynomials(factor, _pieces(stats), frequency)]
        elif factor.kind in ("number", "smooth") or is_amount:
            nodes[factor] = [tree.Computed(factor.label, factor.of)]
            if is_comparison(factor.of):  # false and true are levels, as in R
                n_levels[factor] = 2
        elif has_levels:
            alike[factor] = same_levels = Factor("levels", factor.of, name)
            nodes[same_levels] = [tree.Value(name)]
            n_levels[same_levels] = _count_levels(encoder)
        else:
            nodes[factor] = [tree.Value(name)]

    asked = [[*dict.fromkeys(alike.get(f, f) for f in term)] for term in parsed.terms]
    for term in asked:
        if (size := prod(n_levels.get(f, f.degree or 1) for f in term)) > limits.LEVELS:
            raise ValueError(
                f"`{':'.join(factor.label for factor in term)}` makes {size:,} terms, "
                f"and the limit is {limits.LEVELS:,}."
            )
    return [
        factors[0] if len(factors) == 1 else tree.Interaction([*factors])
        for part in coded(
            asked, n_levels, parsed.has_intercept or bool(parsed.absorbed)
        )
        for factors in product(
            *(_with_first_level(*nodes[f]) if part[f] else nodes[f] for f in part)
        )
    ]


def _with_first_level(later: tree.Term) -> list[tree.Term]:
    if isinstance(later, tree.Value):
        return [tree.AllLevels(later.column)]
    return [tree.Not(later), later]


def _is_read_for_levels(
    name: str, parsed: ParsedFormula, stats: ColumnStatistics
) -> bool:
    """Whether a column of numbers is text only because C() names it too."""
    column = stats.columns[name]
    is_declared = any(f.kind == "levels" and f.label == name for f in parsed.factors)
    return is_declared and isinstance(column, Text) and bool(numbers_in(column.levels))


def _count_levels(encoder: Encoder) -> int:
    assert isinstance(encoder, StrictLevelEncoder)
    if len(encoder.levels) == 1:
        raise ValueError(
            f"`{encoder.column}` is `{encoder.levels[0]}` in every complete row, so it "
            "has no effect to estimate. Take it out of the formula."
        )
    return len(encoder.levels)


def _pieces(stats: ColumnStatistics) -> Parts[Examples]:
    if stats.is_tall:
        return stats.pieces(row_bytes=64)
    return LocalParts([partial(same, stats.sample)])
