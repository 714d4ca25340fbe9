"""Give a model from `snapline.fit` what the plots read of an estimator and its rows."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from snapline.plot.rows import PlottedRows
from snapline.plot.style import Limits, padded
from snapline.tables.columns import Columns, is_missing, take, take_all
from snapline.tables.fitted import FittedTable
from snapline.tables.inferring.rows import are_complete
from snapline.tables.inputs.new_rows import read_rows
from snapline.tables.predicting.predictor import Predictor
from snapline.tables.reading import Numbers, ReadOptions, join
from snapline.tables.terms.encoders import LevelEncoder, RankEncoder
from snapline.tables.terms.features import design_matrix
from snapline.tables.words import match_names


def table_rows(model: FittedTable, X: Any, y: Any, max_rows: int | None) -> PlottedRows:
    """Sample a dataframe's rows, and find the model's columns. `y` may be among them.

    A row is left out if it lacks the target, or if the model cannot predict it.
    """
    if not hasattr(X, "columns"):
        if y is not None and len(model.needed_columns) == 1:  # texts or embeddings
            return PlottedRows(X, y, max_rows)
        raise ValueError("To draw a model from snapline.fit, pass X as a dataframe.")
    rows, target = PlottedRows(X, y, max_rows), model.target
    columns = _read(model, rows, model.sources([target.column]) * (y is None))
    usable = np.ones(rows.count, bool)
    needed = [target.column] * (y is None and target.column in columns)
    if model.formula:
        usable = are_complete(model.encoding, columns, rows.count)
    absorbed = [name for each in model.absorbed for name in each.columns]
    for name in needed + target.offset_columns + absorbed:
        usable &= ~is_missing(columns[name])
    rows.narrow(usable)
    if needed:
        known = target.encode(take(columns[target.column], np.flatnonzero(usable)))
        rows.y = (
            np.array(model.classes)[known] if model.classes else target.unlogged(known)
        )
        rows.target = _predicted(model)
    found = match_names(model.needed_columns, rows.names)
    levels = absorbed + [
        each.column
        for each in model.encoding.columns
        if isinstance(each, LevelEncoder | RankEncoder)
    ]
    rows.categorical = {rows.names[found[name]] for name in levels if name in found}
    bounds = _bounds(model, take_all(columns, np.flatnonzero(usable)))
    rows.bounds = {rows.names[found[k]]: v for k, v in bounds.items() if k in found}
    if len(found) == len(model.needed_columns):  # or else it has no header
        rows.inputs = [rows.names[position] for position in sorted(found.values())]
    return rows


def _bounds(model: FittedTable, columns: Columns) -> dict[str, Limits]:
    """Keep to the data on a side where a factor, such as a logarithm, soon fails."""
    factors = [*model.formula.computed.values()] if model.formula else []

    def is_defined(name: str, value: float, count: int) -> bool:
        moved = columns | {name: Numbers(np.full(count, value))}
        return not any(np.isnan(each.numbers(moved)).any() for each in factors)

    bounds = {}
    for name in {name for each in factors for name in each.leaves()}:
        if isinstance(column := columns[name], Numbers):
            low, high = padded(column.values, 0)
            below, above = padded(column.values, 0.5)
            bounds[name] = (
                -np.inf if is_defined(name, below, len(column.values)) else low,
                np.inf if is_defined(name, above, len(column.values)) else high,
            )
    return bounds


def _predicted(model: FittedTable) -> str:
    """Name what `predict` gives, which is never a logarithm."""
    name = model.target.column
    if model.target.log_shift is None:
        return name
    return name.partition("(")[2].removesuffix(")")


def _read(model: FittedTable, rows: PlottedRows, also: list[str]) -> Columns:
    table = read_rows(model, rows.native, ReadOptions(), also=also)
    prepared = Predictor.of(model, None).prepared
    return join([dict(prepared(piece).columns) for piece in table.parts])


def terms_of(model: FittedTable, rows: PlottedRows) -> Any:
    """Return the matrix that the model's coefficients multiply."""
    return design_matrix(model.encoding.features(_read(model, rows, [])))


def penalty_path(model: FittedTable) -> Any:
    """Stand in for an estimator's `path_`. Only the chosen alpha has coefficients."""
    penalty = model.record.penalty
    if len(penalty.tried) < 2:
        raise ValueError(
            "This model's penalty was not chosen by validation. Fit it with "
            'penalty="ridge" or "lasso".'
        )
    alphas, errors = np.array(penalty.tried).T
    coefs = np.full((len(alphas), *model.coef.shape), np.nan)
    coefs[np.abs(alphas - penalty.alpha).argmin()] = model.coef
    return SimpleNamespace(
        values=alphas,
        coefs=coefs,
        errors=errors,
        best=penalty.alpha,
        parameter="alpha",
        error_name="validation loss",
    )
