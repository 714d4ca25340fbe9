"""A classifier's probability along one column."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from scipy.special import expit

from snapline.plot import legends, models, style
from snapline.plot.labels import Classes, jittered
from snapline.plot.regions import Window
from snapline.plot.rows import MAX_ROWS, Features, frame
from snapline.plot.scene import Scene
from snapline.plot.style import MINUS, Limits

STEPS = np.linspace(0, 1, 601)


def sigmoid(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    features: Features = None,
    points: bool = True,
    color_by: Literal["label", "prediction"] = "label",
    xlim: Limits | None = None,
    max_rows: int | None = MAX_ROWS,
    ax: Axes | None = None,
) -> Axes:
    """Draw the positive class's probability along one column, with the boundary.

    Rows sit at the height of their label, jittered. `color_by="prediction"` rings the
    mistakes. A model without probabilities, such as a perceptron, is drawn as a step.

    >>> from snapline import LogisticRegression
    >>> X, y = [[-3], [-1], [5], [7]], [0, 0, 1, 1]
    >>> ax = sigmoid(LogisticRegression().fit(X, y), X, y)
    >>> ax.get_legend().get_texts()[-1].get_text()
    'boundary at 2'
    """
    if color_by not in ("label", "prediction"):
        raise ValueError(f"color_by is 'label' or 'prediction', not {color_by!r}.")
    scene = Scene(model, X, y, features, [xlim], max_rows)
    view, known, (column,) = scene.view, scene.classes, scene.columns
    predicted = view.labels(STEPS[:, None])
    known.include(predicted.tolist())
    scene.require_two_classes("sigmoid")
    points = points and scene.has_rows
    cuts, sides = _crossings(view, known, known.codes(predicted))
    ax = style.plain_axes(ax)

    edges = view.to_data(np.r_[0, cuts, 1][:, None])[:, 0]
    for start, end, side in zip(edges, edges[1:], sides, strict=False):
        color = style.tint(known.colors[side], 0.16)
        ax.axvspan(start, end, color=color, lw=0, zorder=0.1, gid="region")
    handles: list[Any] = known.shade_keys()
    if points:
        actual = scene.actual[scene.drawn]
        spots = scene.coordinates[0], jittered(actual, 0.06)
        by_label = color_by == "label" and scene.rows.y is not None
        codes = actual if by_label else scene.predicted[scene.drawn]
        handles = known.scatter(ax, codes, *spots)
        if not by_label:
            for handle in handles:
                handle.set_label(f"predicted {handle.get_label()}")
            handles += scene.ring_mistakes(ax, *spots)

    # Extra steps beside each boundary keep a steep curve smooth.
    close = np.add.outer(cuts, np.linspace(-1, 1, 40) ** 3 / 100).ravel()
    steps = np.unique(np.r_[STEPS, close].clip(0, 1))[:, None]
    positive = style.shorten(known.names[1], 24)
    if models.has_probabilities(model):
        heights, height_name = view.probabilities(steps)[:, 1], f"P({positive})"
        threshold = models.threshold_of(model)
        ax.axhline(threshold, color=style.GREY, lw=0.9, ls=":", gid="threshold")
    else:
        heights, height_name = known.codes(view.labels(steps)), f"Predicted {positive}"
    ax.plot(view.to_data(steps)[:, 0], heights, color=style.INK, lw=2, gid="curve")

    lines = [ax.axvline(x, color=style.INK, lw=1.2, ls="--") for x in edges[1:-1]]
    for line in lines:
        line.set(gid="boundary", label="boundary")
    if len(lines) == 1 and not column.is_date:
        lines[0].set_label(f"boundary at {_position(edges[1], scene.limits[0])}")
    handles += lines[:1]

    notes = scene.notes(points)
    if not lines:
        notes.insert(0, scene.no_boundary(sides[0]))
    title = style.lines(_formula(view, height_name), scene.accuracy)
    frame(ax, scene.columns, [scene.limits[0], (-0.12, 1.1)], title)
    ax.set_ylabel(height_name, **style.AS_TYPED)
    ax.set_yticks([0, 0.25, 0.5, 0.75, 1])
    legends.beside_data(ax, handles, notes)
    return ax


def _crossings(
    view: Window, known: Classes, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find where the prediction changes, and the class on each stretch between."""
    before = np.flatnonzero(np.diff(codes))
    cuts, width = STEPS[before], STEPS[1]
    for _ in range(5 if len(cuts) else 0):
        width /= 100
        trials = np.add.outer(cuts, width * np.arange(1, 101))
        found = known.codes(view.labels(trials.reshape(-1, 1)))
        unchanged = found.reshape(trials.shape) == codes[before, None]
        cuts = cuts + width * unchanged.cumprod(axis=1).sum(axis=1)
    return cuts, np.r_[codes[0], codes[before + 1]]


def _position(value: float, limits: Limits) -> str:
    """Write a position as finely as the axis can show it."""
    decimals = 3 - int(np.floor(np.log10(limits[1] - limits[0])))
    return style.number(round(value, decimals), 12)


def _formula(view: Window, name: str) -> str:
    """Write out the probability, if it is the sigmoid of a straight line."""
    model, (column,) = view.model, view.columns
    methods = "decision_function", "predict_proba"
    if column.is_date or not all(hasattr(model, method) for method in methods):
        return ""
    steps = STEPS[::60, None]
    x = view.to_data(steps)
    inputs = view.rows.varying([column], np.vstack([[0.0], x]))
    bias, *scores = np.ravel(model.decision_function(inputs))
    weight = (scores[-1] - scores[0]) / (x[-1, 0] - x[0, 0])
    line = expit(weight * x[:, 0] + bias)
    if not np.allclose(line, view.probabilities(steps)[:, 1], atol=1e-4):
        return ""
    score = style.sum_of(weight, "x", bias)
    if weight and np.abs(x).min() > 10 * np.ptp(x):
        # Far from zero, as with timestamps, a rounded bias would misplace the curve.
        root = _position(abs(bias / weight), view.limits[0])
        sign = "+" if bias / weight > 0 else MINUS
        score = f"{style.number(weight)} (x {sign} {root})"
    return f"{name} = 1 / (1 + exp({MINUS}z)),  z = {score}"
