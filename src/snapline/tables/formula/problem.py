"""Settle a formula's rows, target and terms, with none of the automatic surveys."""

from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from snapline.tables import limits
from snapline.tables.columns import Column
from snapline.tables.formula import absorbing
from snapline.tables.formula.opening import needs_no_pieces, open_for_formula
from snapline.tables.formula.parsing import ParsedFormula
from snapline.tables.formula.plan import ordered_levels, plan_of
from snapline.tables.inputs.training_rows import declared_categories
from snapline.tables.learning.problem import Problem
from snapline.tables.options import Options
from snapline.tables.reading import Numbers, Table, TableParts, Text
from snapline.tables.rows import memory_check
from snapline.tables.rows.examples import Meaning
from snapline.tables.rows.frequencies import written_out
from snapline.tables.rows.sampling import is_tall
from snapline.tables.rows.scan import scan
from snapline.tables.rows.statistics import ColumnStatistics
from snapline.tables.terms.expressions import Arithmetic, Call, Constant, Expression
from snapline.tables.terms.formula import Formula
from snapline.tables.terms.roles import Categories
from snapline.tables.terms.suggestion import suggested_loss
from snapline.tables.terms.target import Target, TooLittleToLearn, recognise_target
from snapline.tables.words import counted


def specified(data: Any, options: Options) -> Problem:
    opened, options, parsed, formula = open_for_formula(data, options)
    if formula.absorbed:
        absorbing.refuse_options(options)
        absorbing.require_memory(opened, len(parsed.terms), data)
    if not (parsed.terms or parsed.has_intercept or parsed.absorbed):
        raise ValueError("The formula has no intercept and no term to estimate.")
    if formula.smooths:
        _refuse_beside_smooths(formula, options)
    if not parsed.terms and options.penalty != "none":
        raise ValueError(f"--penalty {options.penalty} needs a term to shrink.")
    is_bound = memory_check.is_bound(opened, options, data)
    table = _prepared(opened, options, parsed, formula)
    stats = scan(
        table, options, meaning=Meaning.of(options)._replace(required=formula.columns)
    )
    _check_references(parsed, stats, options)
    categories = declared_categories(data, opened)
    target, options, notes = _target(parsed, stats, options, categories)
    notes += suggested_loss(target, stats.sample.columns, options, categories)
    plan = plan_of(parsed, stats, options, categories)
    if target.family.has_thresholds and not parsed.has_intercept:
        raise ValueError("An ordinal model's thresholds are its intercept. Keep it.")
    if formula.smooths and target.n_scores > 1:
        raise ValueError("s() is for numbers, ratings or two classes. Use --curves.")
    if formula.absorbed:
        absorbing.require_memory(table, plan.count_terms(stats.columns), data)
    uses = dict.fromkeys(formula.sources([target.column]), "target")
    uses |= dict.fromkeys(formula.sources(target.offset_columns), "offset")
    uses |= {name: "fixed effects" for effect in formula.absorbed for name in effect}
    uses |= options.row_columns
    unused = {name: uses.get(name, "not in the formula") for name in table.names}
    left_out = {name: use for name, use in unused.items() if name not in plan.roles}
    found = Problem.planned(
        table, options, opened.n_rows, stats, target, plan, left_out, notes, is_bound
    )
    return replace(found, formula=formula)


def _refuse_beside_smooths(formula: Formula, options: Options) -> None:
    others = {
        "fixed effects. Write C(column) for them": formula.absorbed,
        "--firth": options.firth,
        "--penalty, since REML chooses its own": options.penalty != "none",
        "--loss quantile": options.family and not options.family.is_smooth,
        "two ways of clustering": len(options.cluster) > 1,
        f"{options.errors} errors. Ask for HC1": options.errors in ("HC2", "HC3"),
    }
    for other, is_given in others.items():
        if is_given:
            raise ValueError(f"s() cannot go with {other}.")


def _prepared(
    opened: TableParts, options: Options, parsed: ParsedFormula, formula: Formula
) -> Table:
    """Add the derived columns. The rows are joined, unless that would take too much."""
    table: Any = opened
    if options.frequency is not None:
        table = written_out(table, options.frequency, parsed.response.columns[0])
    is_at_hand = table.source.is_held or not table.is_large
    is_ample = is_at_hand and needs_no_pieces(table.n_rows, parsed, options)
    if is_ample or formula.absorbed or not is_tall(table.n_rows, len(table.columns)):
        return formula.applied(table.whole())
    empty = formula.applied(Table.of(table.name, 0, table.columns))
    return replace(
        table, columns=empty.columns, unranked=table.unranked.map(formula.applied)
    )


def _check_references(
    parsed: ParsedFormula, stats: ColumnStatistics, options: Options
) -> None:
    terms = {name for factor in parsed.factors for name in factor.columns}
    for name in options.reference.keys() - {options.target}:
        if name not in terms or not isinstance(stats.columns[name], Text):
            raise ValueError(
                f"--reference needs levels, and the formula has none of `{name}`. "
                f"Write C({name})."
            )


def _target(
    parsed: ParsedFormula,
    stats: ColumnStatistics,
    options: Options,
    categories: dict[str, Categories],
) -> tuple[Target, Options, list[str]]:
    """Numbers are amounts unless there are two. The first class is the reference."""
    name, notes = str(options.target), []
    column, shift = stats.columns[name], _log_shift(parsed.response.of)
    try:
        if stats.n_rows < (fewest := limits.FEWEST_ROWS if options.validates else 2):
            raise TooLittleToLearn(
                f"This fit needs at least {fewest} complete rows, and has "
                f"{counted(stats.n_rows, 'row')}."
            )
        is_open = options.task is None and options.loss == "auto"
        if is_open and isinstance(column, Numbers) and options.positive is None:
            if shift is None and not parsed.absorbed and _has_two_values(column):
                notes.append(
                    f"`{name}` has two values, so the model is logistic. For least "
                    "squares, add --task regression."
                )
            else:
                options = replace(options, task="regression")
        is_classes = options.task != "regression" and options.loss == "auto"
        if is_classes and options.positive is None and name not in options.reference:
            first = ordered_levels(column, categories.get(name))[0]
            options = replace(options, reference={**options.reference, name: first})
        target, more = recognise_target(
            name, column, options, name in stats.countless, categories.get(name)
        )
    except TooLittleToLearn as error:
        raise ValueError(" ".join([str(error), *stats.notes])) from None
    if target.family.is_quadratic:
        target = structs.replace(target, log_shift=shift)
    return target, options, notes + more * options.validates


def _has_two_values(column: Column) -> bool:
    assert isinstance(column, Numbers)
    values = column.values
    return len(np.unique(values[:100])) <= 2 and len(np.unique(values)) == 2


def _log_shift(response: Expression) -> float | None:
    """Return c, if the response is log(y + c)."""
    match response:
        case Call("log1p", _):
            return 1.0
        case Call(
            "log", Arithmetic("+", Constant(c), _) | Arithmetic("+", _, Constant(c))
        ):
            return c
        case Call("log", _):
            return 0.0
    return None
