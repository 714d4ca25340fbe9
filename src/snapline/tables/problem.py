"""Everything that is settled about a table before the first fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables import limits
from snapline.tables.columns import (
    Column,
    Columns,
    Embedded,
    Floats,
    Ngrams,
    Rows,
    Vectors,
    as_numbers,
    as_text,
    is_missing,
)
from snapline.tables.examples import Examples, declared_orders, training_table
from snapline.tables.options import Options
from snapline.tables.reading import Table, Text
from snapline.tables.target import Target, recognise_target
from snapline.tables.terms import contents
from snapline.tables.terms.encoding import Recipe
from snapline.tables.terms.roles import assign_roles
from snapline.tables.validating.folds import (
    FOLDS,
    Folds,
    copied_rows,
    grouped_folds,
    shuffled_folds,
    timed_folds,
)
from snapline.tables.validating.penalties import ROWS_TO_SPARE, Penalties
from snapline.tables.validating.thresholds import ThresholdRule
from snapline.tables.words import counted

# One hold-out replaces cross-validation where a fifth of the rows is plenty, or where
# it is enough and the model is large.
PLENTY_OF_ROWS, ENOUGH_ROWS, LARGE_MODEL = 20_000, 5_000, 2_000
PLENTY_OF_EVENTS, PLENTY_OF_GROUPS = 500, 100


@dataclass(frozen=True)
class Problem:
    table: Table
    options: Options
    target: Target
    columns: Columns  # those in the model, for the rows in use
    kept: Rows  # their positions in the table
    y: NDArray
    weights: Floats
    recipe: Recipe
    penalties: Penalties
    rule: ThresholdRule
    folds: Folds
    left_out: dict[str, str]  # the reason for each column
    notes: list[str]

    @property
    def is_probe(self) -> bool:
        return _is_probe(self.columns)

    @classmethod
    def of(cls, data: Any, options: Options) -> "Problem":
        table, options = training_table(data, options)
        name = str(options.target)
        converted = contents.for_training(table, options, data)
        examples = Examples.of(converted, name, options.weight)
        if (n := len(examples.weights)) < limits.FEWEST_ROWS:
            raise ValueError(
                f"A validated model needs at least {limits.FEWEST_ROWS} rows, and "
                f"{table.name} has {counted(n, 'row')} with a value of `{name}`."
            )
        others = dict(examples.columns)
        target, target_notes = recognise_target(name, others[name], options)
        y = target.encode(others.pop(name))
        roles, left_out = assign_roles(others, options, declared_orders(data))
        columns = {each: others[each] for each in roles}
        recipe = Recipe.of(roles, columns, n, target.n_scores, options)
        size = recipe.count_terms(columns) * target.n_scores
        if size > limits.COEFFICIENTS:
            raise ValueError(
                f"The model would have about {size:,} coefficients, and the limit is "
                f"{limits.COEFFICIENTS:,}. --drop the columns with the most levels."
            )
        notes = [*converted.notes, *examples.notes, *target_notes]
        if options.weight is not None:
            notes.append(
                _weight_note(options.weight, as_numbers(others[options.weight]))
            )
        copies = _copies(columns, y, size, options)
        if copies is not None:
            notes.append(
                f"Found {counted(n - copies.max() - 1, 'row')} equal to another in "
                "every column used. Validation keeps such copies in one fold."
            )
        return cls(
            table=table,
            options=options,
            target=target,
            columns=columns,
            kept=examples.kept,
            y=y,
            weights=examples.weights,
            recipe=recipe,
            penalties=Penalties.of(
                options.penalty, bool(target.classes), n, size, _is_probe(columns)
            ),
            rule=ThresholdRule.parse(options.threshold),
            folds=_folds(table, examples, options, target, y, size, copies),
            left_out=left_out,
            notes=notes,
        )


def _is_probe(columns: Columns) -> bool:
    return any(isinstance(each, Embedded | Ngrams) for each in columns.values())


def _weight_note(name: str, weights: Floats) -> str:
    if np.any(weights % 1):
        return f"The weights in `{name}` have fractions, so only their ratios count."
    return (
        f"The weights in `{name}` count copies of a row: {weights.sum():,.0f} in all."
    )


def _copies(
    columns: Columns, y: NDArray, size: int, options: Options
) -> NDArray[np.intp] | None:
    """Find copied rows, where the model is large enough to learn them by heart."""
    if options.group or options.time or len(y) > ROWS_TO_SPARE * size:
        return None
    vectors = [each for each in columns.values() if isinstance(each, Vectors)]
    if not all(isinstance(each, Embedded | Ngrams) for each in vectors):
        return None  # a LIBSVM file's rows are often a few levels, spelled out
    # Two texts or pictures are seldom the same by chance, unless they are a few stock
    # phrases, which new rows will repeat too.
    copies = copied_rows([y, *map(_cells, columns.values())], by_chance=not vectors)
    return None if vectors and copies is not None and _are_few(copies, y) else copies


def _are_few(copies: NDArray[np.intp], y: NDArray) -> bool:
    """Whether there are too few distinct rows for each fold to have each class."""
    n_classes = 1 if y.dtype.kind == "f" else y.max() + 1
    return bool(copies.max() + 1 < 2 * FOLDS * n_classes)


def _cells(column: Column) -> NDArray:
    """Return a number for each row, which is equal where the values are."""
    if isinstance(column, Vectors):
        rows = column.values
        if isinstance(column, Ngrams):
            rows = np.split(rows.indices, rows.indptr[1:-1])
        seen: dict[bytes, int] = {}
        return np.array([seen.setdefault(r.tobytes(), len(seen)) for r in rows])
    return column.codes if isinstance(column, Text) else as_numbers(column)


def _folds(
    table: Table,
    examples: Examples,
    options: Options,
    target: Target,
    y: NDArray,
    size: int,
    copies: NDArray[np.intp] | None,
) -> Folds:
    is_large = len(y) >= (ENOUGH_ROWS if size > LARGE_MODEL else PLENTY_OF_ROWS)
    if target.is_binary and np.bincount(y).min() < PLENTY_OF_EVENTS:
        is_large = False
    if options.group is not None:
        groups = as_text(examples.columns[options.group])
        is_large &= len(groups.levels) >= PLENTY_OF_GROUPS
        folds = grouped_folds(options.group, groups.codes, options.seed)
    elif options.time is not None:
        folds = timed_folds(options.time, _times(table, examples, options.time))
    else:
        strata = y if target.classes else np.zeros(len(y))
        folds = shuffled_folds(strata, options.seed, copies)
    return replace(folds, hold_out=is_large)


def _times(table: Table, examples: Examples, name: str) -> NDArray:
    column = examples.columns[name]
    if isinstance(column, Text):
        raise ValueError(
            f"--time needs dates or numbers, and `{name}` holds text, such as "
            f"`{column.levels[0]}`."
        )
    if (missing := is_missing(column)).any():
        row = int(np.arange(table.n_rows)[examples.kept][missing.argmax()])
        raise ValueError(f"The time `{name}` is missing on {table.where(row)}.")
    return as_numbers(column)
