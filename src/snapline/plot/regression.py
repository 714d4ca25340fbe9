"""A regression's curve along one column, and its residuals."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from snapline.families import Location, Quantile
from snapline.plot import legends, models, style
from snapline.plot.labels import CROWD
from snapline.plot.rows import (
    MAX_ROWS,
    Column,
    Features,
    frame,
    placed,
    sample,
)
from snapline.plot.style import Limits


def fit_curve(
    model: Any,
    X: Any,
    y: Any = None,
    X_test: Any = None,
    y_test: Any = None,
    *,
    truth: Callable[[np.ndarray], Any] | None = None,
    features: Features = None,
    ylim: Limits | None = None,
    max_rows: int | None = MAX_ROWS,
    ax: Axes | None = None,
) -> Axes:
    """Draw a regression along one column, with the training rows and any test rows.

    `truth` is the function behind the data, if known. The title gives the mean squared
    errors and the norm of the coefficients. For a polynomial, pass the whole pipeline.

    >>> from snapline import LinearRegression
    >>> X, y = [[0], [1], [2], [3]], [0, 3, 4, 3]
    >>> fit_curve(LinearRegression().fit(X, y), X, y).get_title()
    'Train MSE 1,  coefficient norm 1'
    """
    sets = {"train": models.plotted_rows(model, X, y, max_rows)}
    if X_test is not None:
        sets["test"] = models.plotted_rows(model, X_test, y_test, max_rows)
    is_alone = X_test is None and y_test is not None
    if is_alone or any(rows.y is None for rows in sets.values()):
        raise ValueError("Pass y with X, and y_test with X_test.")
    points, scores, notes = {}, [], []
    for name, rows in sets.items():
        (column,) = models.model_columns(model, rows, features, [1])
        target = Column(0, sets["train"].target, rows.numeric_target())
        finite = placed([column, target])
        actual = target.values[finite]
        points[name] = np.column_stack([column.values[finite], actual])
        predicted = models.predict_numbers(model, rows.only(finite))
        error = np.mean((predicted - actual) ** 2)
        # An exact fit leaves only rounding, which would read as a real error.
        error *= error > 1e-20 * np.var(actual)
        scores.append(f"{name} MSE {style.number(error)}")
        remarks = rows.point_notes(finite, actual[sample(len(actual))].size)
        notes += [f"{remark} ({name})" for remark in remarks if remark]
    if hasattr(models.final_step(model), "coef_"):
        norm = float(np.linalg.norm(models.weights_of(model)))
        scores.append(f"coefficient norm {style.number(norm)}")

    ax = style.plain_axes(ax)
    handles = [_points(ax, name, pairs) for name, pairs in points.items()]
    every_x, heights = np.vstack(list(points.values())).T
    x = np.linspace(every_x.min(), every_x.max(), 601)
    if truth is not None:
        true = np.broadcast_to(np.ravel(truth(x)), x.shape)
        heights = np.r_[heights, true]
        handles += ax.plot(x, true, "--", c=style.GREEN, label="true curve")
        handles[-1].set_gid("truth")
    fitted = np.ravel(model.predict(sets["train"].varying([column], x[:, None])))
    handles += ax.plot(x, fitted, color=style.INK, lw=2, label="fit", gid="curve")

    # The limits follow the data: an overfitted curve may swing far beyond them.
    notes.insert(0, sets["train"].held_note([column]))
    if ylim is None:
        names = [handle.get_label() for handle in handles]
        ylim = legends.with_room(ax, style.padded(heights, 0.15), names, notes)
    title = ",  ".join(scores).replace("train", "Train", 1)
    frame(ax, [column, target], [style.padded(every_x, 0.03), ylim], title)
    legends.legend(ax, handles)
    legends.note(ax, notes)
    return ax


def _points(ax: Axes, name: str, pairs: np.ndarray) -> Any:
    """Draw a set's rows. A few training rows are larger, and lie above the curve."""
    is_train = name == "train"
    are_few = is_train and len(pairs) < 60
    return ax.plot(
        *pairs[sample(len(pairs))].T,
        "o" if is_train else "^",
        color=style.BLUE if is_train else style.ORANGE,
        markersize=7 if are_few else 3 if len(pairs) > CROWD else 6,
        markeredgecolor="white",
        markeredgewidth=0.4,
        zorder=2.5 if are_few else 1.9 if is_train else 1.8,
        label=name,
        gid=name,
    )[0]


def residuals(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    pearson: bool | None = None,
    max_rows: int | None = MAX_ROWS,
    ax: Axes | None = None,
) -> Axes:
    """Draw each row's error against its prediction. A good fit leaves no pattern.

    `pearson` divides each error by the root of the variance that the model's family
    gives it, or else a Poisson count's. That is the default where the variance depends
    on the mean.

    >>> from snapline import LinearRegression
    >>> X, y = [[0], [1], [2], [3]], [0, 3, 4, 3]
    >>> residuals(LinearRegression().fit(X, y), X, y).get_title()
    'Root mean squared error 1'
    """
    rows = models.labelled_rows(model, X, y, max_rows)
    predicted = models.predict_numbers(model, rows.native)
    errors = rows.numeric_target() - predicted
    if not np.isfinite(errors).all():
        raise ValueError("y or its prediction is missing or infinite in some rows.")
    title = f"Root mean squared error {style.number(np.sqrt(np.mean(errors**2)))}"
    if isinstance(family := models.family_of(model), Location):
        name = "Pinball loss" if isinstance(family, Quantile) else "Mean absolute error"
        title = f"{name} {style.number(family.misses(errors).mean())}"
    measure = f"Residual (actual {style.MINUS} predicted)"
    variance = family.variance(predicted)
    if variance is not None if pearson is None else pearson:
        variance = predicted if variance is None else variance
        if variance.min() < 0:
            raise ValueError("Pearson residuals need predictions of zero or more.")
        errors = errors / np.sqrt(np.maximum(variance, 1e-300))
        divisor = "predicted" if variance is predicted else "variance"
        measure = f"(actual {style.MINUS} predicted) / \N{SQUARE ROOT}{divisor}"

    drawn = sample(rows.count)
    x, errors = predicted[drawn], errors[drawn]
    name = f"Predicted {style.shorten(rows.target)}"
    ax = style.plain_axes(ax)
    limits = [style.padded(x), style.padded(np.r_[errors, 0])]
    frame(ax, [Column(0, name, x), Column(1, measure, errors)], limits, title)
    ax.axhline(0, color=style.INK, lw=1, ls="--")
    ax.plot(x, errors, "o", c=style.BLUE, ms=4, mew=0, alpha=0.55, gid="points")
    legends.beside_data(ax, [], [rows.sample_note(len(x))])
    return ax
