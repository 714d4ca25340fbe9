"""Give a model from `snapline.fit` what the plots read of an estimator and its rows."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from snapline.plot.rows import PlottedRows
from snapline.tables.columns import Columns, is_missing, take
from snapline.tables.fitted import FittedTable
from snapline.tables.inferring.rows import are_complete
from snapline.tables.inputs.new_rows import read_rows
from snapline.tables.predicting.predictor import Predictor
from snapline.tables.reading import ReadOptions, join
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
    for name in needed + target.offset_columns:
        usable &= ~is_missing(columns[name])
    rows.narrow(usable)
    if needed:
        known = target.encode(take(columns[target.column], np.flatnonzero(usable)))
        rows.y = (
            np.array(model.classes)[known] if model.classes else target.unlogged(known)
        )
        rows.target = _predicted(model)
    found = match_names(model.needed_columns, rows.names)
    rows.categorical = {
        rows.names[found[each.column]]
        for each in model.encoding.columns
        if isinstance(each, LevelEncoder | RankEncoder) and each.column in found
    }
    if len(found) == len(model.needed_columns):  # or else it has no header
        rows.inputs = [rows.names[position] for position in sorted(found.values())]
    return rows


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
            'penalty="auto", "ridge" or "lasso".'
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
