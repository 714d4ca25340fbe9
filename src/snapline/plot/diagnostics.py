"""How well a classifier predicts: confusion, ROC, calibration and thresholds."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from sklearn import metrics
from sklearn.calibration import calibration_curve

from snapline.plot import legends, models, style
from snapline.plot.labels import Classes, classes_of
from snapline.plot.rows import MAX_ROWS, PlottedRows

MAX_CONFUSION_CLASSES = 150


def confusion(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    normalize: bool = False,
    max_rows: int | None = MAX_ROWS,
    ax: Axes | None = None,
) -> Axes:
    """Count the rows by actual and predicted class, or `normalize` them to shares.

    >>> from snapline import LogisticRegression
    >>> X, y = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
    >>> confusion(LogisticRegression().fit(X, y), X, y).images[0].get_array().tolist()
    [[2, 0], [0, 2]]
    """
    rows = models.labelled_rows(model, X, y, max_rows)
    predicted = models.predict_labels(model, rows.native)
    known = Classes(model, rows.y, predicted)
    count = len(known)
    if count > MAX_CONFUSION_CLASSES:
        raise ValueError(
            f"confusion holds {MAX_CONFUSION_CLASSES} classes, not {count}."
        )
    cells = count * known.codes(rows.y) + known.codes(predicted)
    table = np.bincount(cells, minlength=count**2).reshape(count, count)
    accuracy = f"Accuracy {np.trace(table) / rows.count:.1%}"
    if normalize:
        table = table / np.maximum(table.sum(axis=1, keepdims=True), 1)

    side = float(np.clip(3.6 + 0.25 * count, 4.4, 11))
    ax = style.fitted_axes(ax, (side + 0.4, side))
    image = ax.imshow(table, cmap="Purples", vmin=0, interpolation="nearest")
    if count <= 20:
        _write_cells(ax, table, ".0%" if normalize else ",d")
    else:
        ax.figure.colorbar(image, ax=ax)
    names = [style.shorten(value, 24) for value in known.plain_values]
    look: dict[str, Any] = {"size": min(10, 480 / count), **style.AS_TYPED}
    ax.set_yticks(range(count), names, **look)
    if count * max(map(len, names)) > 36:
        look |= {"rotation": 45 if count <= 20 else 90, "rotation_mode": "xtick"}
    ax.set_xticks(range(count), names, **look)
    style.label(ax, "Predicted", "Actual", style.lines(accuracy, rows.sample_note()))
    return ax


def _write_cells(ax: Axes, table: np.ndarray, form: str) -> None:
    """Write the cells' values. A large table omits zeros, so mistakes stand out."""
    is_small = len(table) <= 4
    for row, column in np.argwhere((table > 0) | is_small):
        value = table[row, column]
        color = "white" if value > table.max() / 2 else style.INK
        text = ax.text(column, row, format(value, form), ha="center", va="center")
        text.set(color=color, size=12 if is_small else 8, in_layout=False)


def roc(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    max_rows: int | None = MAX_ROWS,
    ax: Axes | None = None,
) -> Axes:
    """Draw the ROC curve of the positive class, or of each class against the rest.

    >>> from sklearn.linear_model import Perceptron
    >>> X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
    >>> roc(Perceptron().fit(X, y), X, y).get_legend().get_texts()[0].get_text()
    'class 1 (AUC 1.000)'
    """
    rows = models.labelled_rows(model, X, y, max_rows)
    scores = _ranking_scores(model, rows.native)
    known, actual, codes = _scored_classes(model, rows, scores)
    ax, handles, areas = style.plain_axes(ax), [], []
    for code in codes:
        false, true, _ = metrics.roc_curve(actual == code, scores[:, code])
        areas.append(metrics.auc(false, true))
        name = f"{style.shorten(known.names[code], 24)} (AUC {areas[-1]:.3f})"
        color = known.colors[code]
        handles += ax.plot(false, true, color=color, lw=2, label=name, gid="curve")
    if scores.shape[1] == 2:
        flagged = models.predict_labels(model, rows.native) == known.values[1]
        rates = flagged[actual != 1].mean(), flagged[actual == 1].mean()
        look: dict[str, Any] = {"color": style.INK, "gid": "threshold"}
        handles += ax.plot(*rates, "o", label="the model's threshold", **look)
    handles.append(_diagonal(ax, "chance"))
    area = "Mean area" if len(areas) > 1 else "Area"
    title = f"{area} under the curve {np.mean(areas):.3f}", rows.sample_note()
    style.label(ax, "False positive rate", "True positive rate", style.lines(*title))
    legends.legend(ax, handles, loc="lower right", ncols=1 + len(handles) // 14)
    return ax


def calibration(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    bins: int = 10,
    max_rows: int | None = MAX_ROWS,
    ax: Axes | None = None,
) -> Axes:
    """Draw how often a class occurs against its predicted probability.

    The `bins` hold equal numbers of rows. With more than two classes, the curve is that
    of each row's most probable class.

    >>> from snapline import LogisticRegression
    >>> X, y = [[0], [1], [2], [3]], ["no", "yes", "no", "yes"]
    >>> calibration(LogisticRegression().fit(X, y), X, y, bins=2).get_xlabel()
    'Predicted probability of yes'
    """
    rows = models.labelled_rows(model, X, y, max_rows)
    chances = models.probabilities(model, rows.native)
    known, actual, _ = _scored_classes(model, rows, chances)
    if chances.shape[1] == 2:
        name, color = style.shorten(known.names[1]), known.colors[1]
        occurred, chance = actual == 1, chances[:, 1]
    else:
        name, color = "the likeliest class", style.INK
        occurred, chance = actual == chances.argmax(axis=1), chances.max(axis=1)
    observed, expected = calibration_curve(
        occurred, chance, pos_label=True, n_bins=bins, strategy="quantile"
    )
    ax = style.plain_axes(ax)
    handles = ax.plot(expected, observed, "o-", color=color, label="model", gid="curve")
    handles.append(_diagonal(ax, "perfectly calibrated"))
    x_name = f"Predicted probability of {name}"
    style.label(ax, x_name, "Observed share", rows.sample_note())
    legends.beside_data(ax, handles)
    return ax


def thresholds(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    positive: Any = None,
    max_rows: int | None = MAX_ROWS,
    ax: Axes | None = None,
) -> Axes:
    """Draw precision and recall against the threshold, and mark the model's own.

    With more than two classes, `positive` names the one to set against the rest.

    >>> from snapline import LogisticRegression
    >>> X, y = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
    >>> thresholds(LogisticRegression().fit(X, y), X, y).get_title()
    'At threshold 0.5: precision 1.00, recall 1.00'
    """
    rows = models.labelled_rows(model, X, y, max_rows)
    is_chance = models.has_probabilities(model)
    read = models.probabilities if is_chance else _ranking_scores
    scores = read(model, rows.native)
    known, actual, _ = _scored_classes(model, rows, scores)
    choices = known.values[: scores.shape[1]]
    if positive is None and len(choices) == 2:
        positive = choices[1]
    if positive not in choices:
        raise ValueError(f"Choose a class with positive=, one of {choices}.")
    code = choices.index(positive)
    if code not in actual:
        raise ValueError(f"No row in use has the class {positive!r}.")
    precision, recall, cuts = metrics.precision_recall_curve(
        actual == code, scores[:, code], drop_intermediate=False
    )

    ax, handles, title = style.plain_axes(ax), [], ""
    # A threshold between two scores acts like the higher one.
    x = np.r_[0 if is_chance else cuts[0], cuts]
    for name, values, look in [("precision", precision, "-"), ("recall", recall, "--")]:
        color = known.colors[code] if name == "precision" else style.INK
        heights = np.r_[values[0], values[:-1]]
        handles += ax.step(x, heights, look, color=color, lw=2, label=name, gid=name)
    if len(choices) == 2:
        own = (models.threshold_of if is_chance else models.score_threshold_of)(model)
        if not code:
            own = 1 - own if is_chance else 0 - own
        at = np.searchsorted(cuts, own)
        hits = f"{precision[at]:.2f}" if at < len(cuts) else "undefined"
        title = f"At threshold {own:.3g}: precision {hits}, recall {recall[at]:.2f}"
        line = ax.axvline(own, color=style.GREY, ls=":", label="the model's threshold")
        line.set_gid("threshold")
        handles.append(line)
    if is_chance:
        ax.set_xlim(0, 1)
    ax.set(ylim=(-0.02, 1.02), yticks=np.linspace(0, 1, 6))
    measure = "probability" if is_chance else "score"
    x_name = f"Threshold on the {measure} of {style.shorten(known.names[code])}"
    style.label(ax, x_name, "Share", style.lines(title, rows.sample_note()))
    legends.beside_data(ax, handles)
    return ax


def _ranking_scores(model: Any, X: Any) -> np.ndarray:
    """Return a column for each class, higher where that class is likelier."""
    # Two classes rank best by the raw score: probabilities round to 0 and 1.
    if hasattr(model, "decision_function"):
        scores = np.asarray(model.decision_function(X))
        if scores.ndim == 1:
            return np.column_stack([-scores, scores])
        if not models.has_probabilities(model):
            return scores
    return models.probabilities(model, X)


def _scored_classes(
    model: Any, rows: PlottedRows, scores: np.ndarray
) -> tuple[Classes, np.ndarray, list[int]]:
    """Return the classes, each row's class, and the classes that can have a curve."""
    known, positions = Classes(model, rows.y), range(scores.shape[1])
    if not classes_of(model) and set(known.values) <= set(positions):
        known = Classes(None, positions)
    if len(known) < len(positions):
        raise ValueError(
            f"The model scores {len(positions)} classes and has no classes_ to name "
            f"them, and y has only {known.values}."
        )
    actual = known.codes(rows.y)
    present = np.unique(actual)
    codes = [code for code in present.tolist() if code < scores.shape[1]]
    if scores.shape[1] == 2:
        codes = [1] * (1 in codes)
    if len(present) < 2 or not codes:
        remedy = " Pass max_rows=None to use every row." * (rows.count < rows.total)
        found = [known.values[code] for code in present]
        raise ValueError(
            f"This plot needs rows of the positive class and of another, "
            f"but y has only {found}.{remedy}"
        )
    return known, actual, codes


def _diagonal(ax: Axes, name: str) -> Line2D:
    ticks = np.linspace(0, 1, 6)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=ticks, yticks=ticks)
    return ax.plot([0, 1], [0, 1], ":", color=style.GREY, zorder=1, label=name)[0]
