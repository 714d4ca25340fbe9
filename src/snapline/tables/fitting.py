"""`snapline.fit`: from a table to a validated model."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables import limits
from snapline.tables.columns import as_numbers, as_text, is_missing
from snapline.tables.decisions import (
    column_uses,
    penalty_reason,
    validation_method,
    weight_notes,
)
from snapline.tables.encoding import Recipe
from snapline.tables.examples import Examples, declared_orders, training_table
from snapline.tables.folds import Folds, grouped_folds, shuffled_folds, timed_folds
from snapline.tables.leaks import find_leaks
from snapline.tables.model import TableModel
from snapline.tables.options import Options
from snapline.tables.penalties import Penalties
from snapline.tables.reading import Table, Text
from snapline.tables.roles import assign_roles
from snapline.tables.scores import Predictions
from snapline.tables.summary import Penalty, Score, Summary, finite
from snapline.tables.target import Target, recognise_target
from snapline.tables.thresholds import ThresholdRule
from snapline.tables.validation import Validator
from snapline.tables.words import counted

# One hold-out replaces cross-validation where a fifth of the rows is plenty, or where
# it is enough and the model is large.
PLENTY_OF_ROWS, ENOUGH_ROWS, LARGE_MODEL = 20_000, 5_000, 2_000
PLENTY_OF_EVENTS, PLENTY_OF_GROUPS = 500, 100


def fit(data: Any, target: str | None = None, **options: Any) -> TableModel:
    """Fit and validate a linear model that predicts the column `target` of a table.

    `data` is a file, a glob, or a pandas or Polars frame. The options are those of
    `snapline fit`, and docs/tables.md lists them.

    >>> import pandas as pd
    >>> flats = pd.DataFrame({"area": [30, 45, 52, 64, 70, 85, 91, 99, 108, 120]})
    >>> flats["rent"] = 200 + 12 * flats["area"]
    >>> fit(flats, target="rent").predict(pd.DataFrame({"area": [100]})).round()
    array([1400.])
    """
    table, asked = training_table(data, Options(target=target, **options))
    name = str(asked.target)
    examples = Examples.of(table, name, asked.weight)
    columns, n = dict(examples.columns), len(examples.weights)
    if n < limits.FEWEST_ROWS:
        raise ValueError(
            f"{table.name} has {counted(n, 'row')} with a value of `{name}`, and a "
            f"validated model needs at least {limits.FEWEST_ROWS}."
        )
    goal, target_notes = recognise_target(name, columns[name], asked)
    y = goal.encode(columns.pop(name))
    roles, left_out = assign_roles(columns, asked, declared_orders(data))
    columns = {name: columns[name] for name in roles}
    recipe = Recipe.of(roles, columns, n, asked)
    size = recipe.count_terms(columns) * max(1, len(goal.classes) - goal.is_binary)
    if size > limits.COEFFICIENTS:
        raise ValueError(
            f"The model would have about {size:,} coefficients, and the limit is "
            f"{limits.COEFFICIENTS:,}. --drop the columns with the most levels."
        )

    rule = ThresholdRule.parse(asked.threshold)
    penalties = Penalties.of(asked.penalty, bool(goal.classes), n, size)
    folds = _folds(table, examples, asked, goal, y, size)
    validator = Validator(
        columns, y, examples.weights, goal, recipe, penalties, rule, folds
    )
    encoding, design = validator.design(slice(None))
    design.check()
    if asked.penalty == "none":
        design.fit(penalties, 0)  # refuses separated classes before validation starts
    choice = validator.choose(folds.all)
    obstacle = design.obstacle if choice.needs_no_penalty else None
    step = choice.step(not obstacle)
    line = design.fit(penalties, step)
    tried = [*zip(design.strengths(penalties), choice.losses.tolist(), strict=True)]
    rows, held_out, baseline = validator.validate()

    summary = Summary(
        source=table.name,
        rows_read=table.n_rows,
        rows_used=n,
        class_rows=np.bincount(y).tolist() if goal.classes else [],
        leaks=find_leaks(columns, roles, goal, y),
        notes=[
            *table.notes,
            *examples.notes,
            *target_notes,
            *weight_notes(asked.weight, examples.columns),
        ],
        columns=column_uses(table.names, name, roles, left_out, columns, encoding),
        penalty=Penalty(
            penalties.kind if line.strength else "none",
            line.strength,
            penalty_reason(asked.penalty, line, obstacle, penalties.tries_none),
            tried[:-1] if obstacle else tried,
        ),
        threshold_reason=rule.describe(),
        costs=rule.costs,
        validation=validation_method(folds, asked, len(rows)),
        scores=_scores(held_out, baseline, folds.batch[rows], rule),
        term_spreads=design.spreads().tolist(),
        uncertainty=None if line.strength else design.uncertainty(),
    )
    layout = table.layout()
    needed = {*roles, name, asked.weight}
    layout["columns"] = {k: v for k, v in layout["columns"].items() if k in needed}
    return TableModel(
        target=goal,
        weight=asked.weight,
        layout=layout,
        encoding=encoding,
        term_names=design.terms,
        coef=line.coef,
        intercept=line.intercept,
        threshold=choice.thresholds[step],
        summary=summary,
        held_out=held_out,
    )


def _folds(
    table: Table,
    examples: Examples,
    asked: Options,
    goal: Target,
    y: NDArray,
    size: int,
) -> Folds:
    is_large = len(y) >= (ENOUGH_ROWS if size > LARGE_MODEL else PLENTY_OF_ROWS)
    if goal.is_binary and np.bincount(y).min() < PLENTY_OF_EVENTS:
        is_large = False
    if asked.group is not None:
        groups = as_text(examples.columns[asked.group])
        is_large &= len(groups.levels) >= PLENTY_OF_GROUPS
        folds = grouped_folds(asked.group, groups.codes, asked.seed)
    elif asked.time is not None:
        folds = timed_folds(asked.time, _times(table, examples, asked.time))
    else:
        folds = shuffled_folds(y if goal.classes else np.zeros(len(y)), asked.seed)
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


def _scores(
    model: Predictions, baseline: Predictions, batches: NDArray, rule: ThresholdRule
) -> dict[str, Score]:
    errors = model.standard_errors(batches, rule.costs)
    # A constant ranks nothing, though it differs a little from fold to fold.
    base = baseline.scores(rule.costs) | {"roc_auc": 0.5}
    if baseline.probability is not None:  # whatever the threshold, the best to be had
        commonest = replace(baseline, predicted=baseline.probability.argmax(axis=1))
        base["accuracy"] = commonest.scores()["accuracy"]
    return {
        name: Score(finite(value), finite(errors[name]), finite(base[name]))
        for name, value in model.scores(rule.costs).items()
    }
