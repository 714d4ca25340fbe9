"""Open a table for a formula: only the columns that it names, and those it derives."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial, reduce
from itertools import chain
from math import prod
from typing import Any

from msgspec import structs

from snapline.data import budget
from snapline.data.cluster import is_dask
from snapline.tables.columns import numbers_in
from snapline.tables.formula.parsing import ParsedFormula, parse
from snapline.tables.inputs import folders, libsvm, stored
from snapline.tables.options import ROW_MEANINGS, Options
from snapline.tables.reading import TableParts, Text, is_table_folder, open_table
from snapline.tables.reading.sources.frames import FRAME
from snapline.tables.reading.sources.opening import Source, open_source
from snapline.tables.reading.sources.piece import Header, column_names
from snapline.tables.terms.expressions import TRUTHS, Amount, Arithmetic, Expression
from snapline.tables.terms.formula import Formula
from snapline.tables.words import listed

_NO_TEXTS = "A formula takes no free text or embeddings."
_IN_ITS_PLACE = {
    "target": "The target goes before the `~`.",
    "drop": "Subtract the column, as in y ~ . - id.",
    "keep": "A formula keeps every column that it names.",
    "categorical": "Write C(column).",
    "continuous": "A formula takes numbers as numbers.",
    "discrete": "A formula takes numbers as numbers.",
    "pool_below": "A formula pools no levels.",
    "degree": "Write poly(x, 2) or I(x**2).",
    "interact": "Write a * b.",
    **dict.fromkeys(["embed", "ngrams", "encoder", "labels"], _NO_TEXTS),
}


def open_for_formula(
    data: Any, options: Options
) -> tuple[TableParts, Options, ParsedFormula, Formula]:
    """The options that come back name the target, the offset and the categorical."""
    _refuse_conflicts(data, options)
    if names := _plain_names(data):
        options, parsed = _parsed(options, names)
        formula, offset = _formula(parsed, options)
        frame = data[formula.columns]
        is_held = not is_dask(frame) and needs_no_pieces(len(frame), parsed, options)
        source = open_source(Source.held(frame) if is_held else frame, options, None)
    else:
        source = open_source(data, options, None)
        options, parsed = _parsed_for_header(options, source.header)
        formula, offset = _formula(parsed, options)
    header = source.header
    target = parsed.response.label
    if options.ordinal.keys() - {target}:
        raise ValueError(
            "With --formula, --ordinal is only for the target. For a term, write "
            "C(column), or make a column of the ranks."
        )
    levels = [each.label for each in parsed.factors if each.kind == "levels"]
    plain = [each.label for each in parsed.factors if each.kind == "column"]
    ids = [*chain(*parsed.absorbed), *options.cluster]
    levels += _held_as_text(plain + ids, header)
    is_class = options.task == "classification" or target in options.ordinal
    is_class &= target in header.names
    values = (parsed.response, *parsed.factors, *parsed.offsets)
    in_terms = [name for each in values for name in each.columns]
    table = open_table(
        source,
        options,
        text=levels + [target] * is_class,
        amounts=in_terms,
        ids={*ids} - {*in_terms},
        drop=[name for name in header.names if name not in formula.columns],
    )
    # As in R, levels that differ only in case are different levels.
    texts = [name for name in in_terms + ids if isinstance(table.columns[name], Text)]
    is_amount = options.task == "regression" or (parsed.absorbed and not is_class)
    if is_amount and _holds_truths(target, header):
        derived = {**formula.derived, target: parsed.response.of}
        formula = structs.replace(formula, derived=derived)
    options = replace(options, target=target, offset=offset, categorical=texts)
    return table, options, parsed, formula


def needs_no_pieces(n_rows: int, parsed: ParsedFormula, options: Options) -> bool:
    """Whether to hold all the rows at once, which spares a sample and its passes."""
    n_terms = sum(prod(each.degree or 1 for each in term) for term in parsed.terms)
    is_affordable = 8 * n_rows * (4 + 2 * n_terms) <= budget.held_bytes()
    return bool(parsed.absorbed) or (is_affordable and not options.validates)


def _held_as_text(names: list[str], header: Header) -> list[str]:
    """Numbers that a dataframe holds as text, as after astype(str), are levels."""
    heads = dict(zip(header.names, header.head, strict=True))
    return [
        name
        for name in names
        if header.name == FRAME and numbers_in([*filter(None, heads[name])])
    ]


def _holds_truths(name: str, header: Header) -> bool:
    if name not in header.names:
        return False
    position = header.names.index(name)
    cells = {cell.lower() for cell in header.head[position]}
    return header.types[position] == "boolean" or not cells.isdisjoint(TRUTHS)


def _refuse_conflicts(data: Any, options: Options) -> None:
    if not isinstance(options.formula, str):
        raise ValueError('`formula` takes text, such as "y ~ a + b".')
    defaults = Options()
    for name in (each.name for each in fields(Options) if each.name in _IN_ITS_PLACE):
        given, default = getattr(options, name), getattr(defaults, name)
        if given is not None and (default is None or (given and given != default)):
            raise ValueError(
                f"--{name.replace('_', '-')} cannot go with --formula. "
                + _IN_ITS_PLACE[name]
            )
    is_pictures = not is_table_folder(data) and folders.is_picture_folder(data)
    if stored.is_stored(data) or is_pictures or libsvm.is_libsvm(data):
        raise ValueError("--formula needs a table with named columns.")


def _plain_names(data: Any) -> list[str]:
    """Name a dataframe's columns, if the reader would name them just so.

    The frame can then pick those wanted, and the others cost nothing.
    """
    kind = type(data)
    is_known = kind.__module__.startswith(("pandas", "polars", "dask"))
    if not is_known or kind.__name__ != "DataFrame":
        return []
    names = [*data.columns]
    is_plain = all(isinstance(name, str) for name in names)
    return names if is_plain and column_names(names, FRAME) == names else []


def _parsed(
    options: Options, names: list[str], unnamed: Sequence[str] = ()
) -> tuple[Options, ParsedFormula]:
    options = options.with_names_from(names)
    spoken_for = [*_row_columns(options), *unnamed]
    return options, parse(str(options.formula), names, spoken_for)


def _parsed_for_header(
    options: Options, header: Header
) -> tuple[Options, ParsedFormula]:
    try:
        return _parsed(options, header.names, [header.names[i] for i in header.unnamed])
    except ValueError as error:
        if not header.headerless or "There is no column" not in str(error):
            raise
        raise ValueError(
            f"{error} {header.name} seems to have no header. If it has, add --header."
        ) from None


def _row_columns(options: Options) -> list[str]:
    single = (getattr(options, role) for role in (*ROW_MEANINGS, "group", "time"))
    return [name for name in (*single, *options.cluster) if name is not None]


def _formula(parsed: ParsedFormula, options: Options) -> tuple[Formula, str | None]:
    """Return it with the name of the column that is the sum of all the offsets."""
    response, derived = parsed.response, {}
    if response.kind != "column":
        derived[response.label] = response.of
    offsets: list[tuple[str, Expression]] = [
        (each.label.removeprefix("offset(")[:-1].strip(), each.of)
        for each in parsed.offsets
    ]
    if options.offset is not None:
        offsets.append((options.offset, Amount(options.offset)))
    offset = " + ".join(label for label, _ in offsets) or None
    if offset is not None:
        total = reduce(partial(Arithmetic, "+"), (of for _, of in offsets))
        if isinstance(total, Amount):
            offset = total.column
        else:
            derived[offset] = total
    columns = [*dict.fromkeys(parsed.columns + _row_columns(options))]
    if both := derived.keys() & columns:
        raise ValueError(f"{listed(both)} is both a column and a calculation.")
    for role in ROW_MEANINGS:
        if getattr(options, role) == response.label:
            raise ValueError(
                f"`{response.label}` cannot be both the target and --{role}."
            )
    computed = {
        each.label: each.of
        for each in parsed.factors
        if each.kind in ("number", "poly", "smooth")
    }
    smooths = {each.label: each.knots for each in parsed.factors if each.knots}
    formula = Formula(parsed.text, columns, derived, computed, parsed.absorbed, smooths)
    return formula, offset
