"""Errors and weights against the epoch, the degree or the penalty."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from snapline.plot import legends, style
from snapline.plot import models as read
from snapline.plot.labels import Classes, as_labels, classes_of
from snapline.plot.rows import MAX_ROWS, PlottedRows

METRIC_NAMES = {"mse": "Mean squared error", "gap": "Loss above the optimum"}
MAX_PATH_LINES = 200


def history(source: Any, metric: str = "loss", *, ax: Axes | None = None) -> Axes:
    """Draw a metric by epoch, for the training set and any validation set.

    `source` is a model with `history_`, what a Keras-style `fit` returned, or a dict.

    >>> history({"loss": [0.9, 0.5, 0.4], "val_loss": [1.0, 0.7, 0.75]}).get_title()
    'After 3 epochs: train 0.4, validation 0.75'
    """
    record = read.history_of(source)
    recorded = [key for key in record if key not in ("coef", "intercept")]
    if metric not in recorded:
        raise ValueError(f"The history has no {metric!r}. Choose from {recorded}.")
    metric = metric.removeprefix("val_")
    curves = {
        name: (np.asarray(record[key], float), color)
        for name, key, color in [
            ("train", metric, style.BLUE),
            ("validation", f"val_{metric}", style.ORANGE),
        ]
        if key in record
    }
    epochs = max(len(values) for values, _ in curves.values())
    if not epochs:
        raise ValueError("The history is empty: no epoch has run.")

    ax = style.plain_axes(ax)
    marker = "o" if epochs <= 30 else ""
    handles = [
        ax.plot(np.arange(len(v)) + 1, v, marker=marker, ms=4, c=color, label=name)[0]
        for name, (v, color) in curves.items()
    ]
    _scale_errors(ax, np.concatenate([v for v, _ in curves.values()]))
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    last = ", ".join(f"{name} {style.number(v[-1])}" for name, (v, _) in curves.items())
    title = f"After {epochs:,} epoch{'s' * (epochs > 1)}: {last}"
    style.label(ax, "Epoch", METRIC_NAMES.get(metric, metric.capitalize()), title)
    legends.beside_data(ax, handles)
    return ax


def validation_curve(
    values: Any,
    train: Any,
    test: Any,
    *,
    models: Sequence[Any] | None = None,
    parameter: str = "degree",
    error_name: str | None = None,
    max_rows: int | None = MAX_ROWS,
    ax: Axes | None = None,
) -> Axes:
    """Draw training and test error against a degree or a penalty, and mark the best.

    `train` and `test` hold an error for each value, or a row of errors over folds.
    Or pass one fitted model for each value as `models`, and `train` and `test` as
    ``(X, y)`` pairs: the error is then the mean squared error or the error rate.
    `parameter` and `error_name` label the axes.

    >>> validation_curve([1, 2, 3], [0.5, 0.2, 0.1], [0.6, 0.3, 0.4]).get_title()
    'Lowest test error 0.3, at degree = 2'
    """
    values, notes = np.asarray(values, float), []
    if models is not None:
        if len(models) != len(values) or not (len(train) == len(test) == 2):
            raise ValueError(
                "With models=, pass one model for each value, "
                "and train and test as (X, y) pairs."
            )
        pairs, errors = (train, test), np.empty((2, len(models)))
        for k, model in enumerate(models):
            sets = [read.plotted_rows(model, X, y, max_rows) for X, y in pairs]
            errors[:, k] = [_error(model, rows) for rows in sets]
            notes = [rows.sample_note() for rows in sets]
        train, test = errors
        kind = "Error rate" if classes_of(models[0]) else "Mean squared error"
        error_name = error_name or kind
    train, test = _by_fold(values, train, "train"), _by_fold(values, test, "test")

    ax = style.plain_axes(ax)
    handles = [
        _error_curve(ax, values, train, "train", style.BLUE),
        _error_curve(ax, values, test, "test", style.ORANGE),
    ]
    means = test.mean(axis=1)
    best = np.nanargmin(means)
    handles.append(_mark_best(ax, values[best], "best"))
    _scale_values(ax, values)
    _scale_errors(ax, np.r_[train.mean(axis=1), means], floor=means[best] / 100)
    if (train.mean(axis=1) < ax.get_ylim()[0]).any():
        notes.append("Train error falls below the axis, towards 0")
    title = (
        f"Lowest test error {style.number(means[best])}, "
        f"at {parameter} = {style.number(values[best])}"
    )
    style.label(ax, parameter, error_name or "Error", title)
    legends.beside_data(ax, handles)
    legends.note(ax, notes)
    return ax


def path(
    model: Any, *, top: int = 8, names: Sequence[str] | None = None, ax: Any = None
) -> tuple[Axes, Axes]:
    """Draw a cross-validated model's coefficients and error against the penalty.

    The `top` largest coefficients are named. `ax` is a pair of axes.

    >>> from snapline import RidgeCV
    >>> model = RidgeCV(alphas=[1, 10, 100]).fit([[0], [1], [2], [3]], [0, 1, 2, 3])
    >>> weights, errors = path(model)
    >>> weights.get_title()
    'Cross-validation chose alpha = 1'
    """
    remedy = "Fit a cross-validated estimator, such as RidgeCV or LassoCV."
    if read.is_table_model(model):
        from snapline.plot.tables import penalty_path

        tried = penalty_path(model)
    else:
        tried = read.require(model, "path_", remedy)
    values, coefs = np.asarray(tried.values, float), np.asarray(tried.coefs)
    errors = _by_fold(values, tried.errors, "path_.errors")
    terms = read.weight_names(model, coefs.shape[-1], names)
    coefs = coefs.reshape(len(values), -1)
    if ax is None:
        figure = style.new_figure((7.6, 6), "constrained")
        ax = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    upper, lower = style.pair(ax, "path")

    # Largest at the chosen value first; those that are zero there, by their peak.
    chosen = np.abs(coefs[np.abs(values - tried.best).argmin()])
    ranked = np.lexsort([-np.nanmax(np.abs(coefs), axis=0), -chosen])[:MAX_PATH_LINES]
    outputs = Classes(model).score_names(coefs.shape[1] // len(terms))
    order, top = np.argsort(values), min(max(top, 0), len(style.PALETTE))
    handles = []
    for rank, index in enumerate(ranked):
        (line,) = upper.plot(values[order], coefs[order, index], gid="coefficient")
        line.set_marker("o" if np.isnan(coefs[:, index]).any() else "")
        if rank < top:
            output, term = divmod(index, len(terms))
            name = style.shorten(terms[term], 26)
            name += f" ({style.shorten(outputs[output], 11)})" * (len(outputs) > 1)
            line.set(color=style.PALETTE[rank], label=name)
            handles.append(line)
        else:
            line.set(color=style.PALE, linewidth=0.7, zorder=1)
    if len(ranked) > top:
        handles.append(Line2D([], [], color=style.PALE, lw=0.7, label="others"))
    if len(ranked) < coefs.shape[1]:
        legends.note(upper, [f"The {len(ranked)} largest of {coefs.shape[1]:,}"])
    upper.axhline(0, color=style.GREY, lw=0.6, zorder=1)
    _mark_best(upper, tried.best, "chosen")
    title = f"Cross-validation chose {tried.parameter} = {style.number(tried.best)}"
    style.label(upper, "", "Coefficient", title)
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1}
    legends.legend(upper, handles, **beside)

    name = "validation" if errors.shape[1] == 1 else "mean ± standard error"
    handles = [_error_curve(lower, values, errors, name, style.ORANGE)]
    handles.append(_mark_best(lower, tried.best, "chosen"))
    stronger = "left" if tried.parameter == "C" else "right"
    x_name = f"{tried.parameter} (stronger penalty to the {stronger})"
    style.label(lower, x_name, tried.error_name[:1].upper() + tried.error_name[1:])
    for panel in ax:
        _scale_values(panel, values)
    legends.beside_data(lower, handles)
    return upper, lower


def _error(model: Any, rows: PlottedRows) -> float:
    if classes_of(model):
        return np.mean(read.predict_labels(model, rows.native) != as_labels(rows.y))
    predicted = np.reshape(model.predict(rows.native), rows.y.shape)
    return np.mean((predicted - rows.y) ** 2)


def _by_fold(values: np.ndarray, errors: Any, name: str) -> np.ndarray:
    """Arrange errors with a row for each value and a column for each fold."""
    errors = np.asarray(errors, float)
    if values.ndim != 1 or errors.shape[:1] != values.shape or not errors.size:
        raise ValueError(
            f"{name} needs an error for each of the {values.size} values, "
            f"but its shape is {errors.shape}."
        )
    return errors.reshape(len(values), -1)


def _error_curve(
    ax: Axes, values: np.ndarray, errors: np.ndarray, name: str, color: str
) -> Line2D:
    """Draw the mean over folds, in a band of one standard error."""
    order, folds = np.argsort(values), errors.shape[1]
    x, mean = values[order], errors[order].mean(axis=1)
    if folds > 1:
        spread = errors[order].std(axis=1, ddof=1) / np.sqrt(folds)
        ax.fill_between(x, mean - spread, mean + spread, color=color, alpha=0.2, lw=0)
    marker = "o" if len(x) <= 30 else ""
    return ax.plot(x, mean, marker=marker, ms=4, color=color, label=name, gid=name)[0]


def _mark_best(ax: Axes, value: float, name: str) -> Line2D:
    return ax.axvline(value, color=style.INK, lw=1, ls="--", label=name, gid="best")


def _scale_values(ax: Axes, values: np.ndarray) -> None:
    """Give penalties that span orders of magnitude a log scale, which may hold 0."""
    positive = values[(values > 0) & np.isfinite(values)]
    if len(positive) and positive.max() > 50 * positive.min() and values.min() >= 0:
        if values.min() > 0:
            ax.set_xscale("log")
        else:
            least = 10 ** np.floor(np.log10(positive.min()))
            ax.set_xscale("symlog", linthresh=least)
            ax.set_xlim(-0.3 * least, 1.5 * positive.max())
        style.plain_log_ticks(ax.xaxis)
    elif (values == values.round()).all():
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _scale_errors(ax: Axes, errors: np.ndarray, floor: float = 0) -> None:
    """Use a log scale where large errors would flatten the rest.

    An exact fit's error is only rounding, so errors below `floor` run off the bottom.
    """
    errors = errors[np.isfinite(errors)]
    if not len(errors):
        return
    low, high = max(errors.min(), floor), errors.max()
    if low > 0 and high > 200 * low:
        ax.set_yscale("log")
        ax.set_ylim(low / 1.5, high * 1.5)
        style.plain_log_ticks(ax.yaxis)
