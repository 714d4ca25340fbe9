"""A model's output along one column: sigmoids, fitted curves and curves set by hand."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from scipy.special import expit

from snapline.plot import models, style
from snapline.plot.boundaries import frame, shade_keys
from snapline.plot.labels import jitter
from snapline.plot.regions import View
from snapline.plot.rows import (
    MAX_POINTS,
    MAX_ROWS,
    Column,
    Features,
    Rows,
    missing_note,
    placed,
    sample,
)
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
    known.include(view.labels(STEPS[:, None]).tolist())
    scene.require_two_classes("sigmoid")
    points = points and scene.has_rows
    cuts, sides = _crossings(view, scene)
    ax = style.plain_axes(ax)

    edges = view.to_data(np.r_[0, cuts, 1][:, None])[:, 0]
    for start, end, side in zip(edges, edges[1:], sides, strict=False):
        color = style.tint(known.colors[side], 0.16)
        ax.axvspan(start, end, color=color, lw=0, zorder=0.1, gid="region")
    handles: list[Any] = shade_keys(known)
    if points:
        actual = scene.actual[scene.drawn]
        spots = scene.coordinates[0], actual + jitter(len(actual), 0.06)
        by_label = color_by == "label" and y is not None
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

    names = [handle.get_label() for handle in handles]
    notes = scene.notes(points)
    if not lines:
        notes.insert(0, scene.no_boundary(sides[0]))
    heights_shown = style.footroom(ax, (-0.12, 1.1), notes)
    heading = filter(None, [_formula(view, height_name), scene.accuracy])
    limits = [scene.limits[0], style.headroom(ax, heights_shown, names)]
    frame(ax, scene.columns, limits, "\n".join(heading))
    ax.set_ylabel(height_name, **style.AS_TYPED)
    ax.set_yticks([0, 0.25, 0.5, 0.75, 1])
    style.legend(ax, handles)
    style.note(ax, *notes)
    return ax


def _crossings(view: View, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """Find where the prediction changes, and the class on each stretch between."""
    codes = scene.classes.codes(view.labels(STEPS[:, None]))
    before = np.flatnonzero(np.diff(codes))
    cuts, width = STEPS[before], STEPS[1]
    for _ in range(5 if len(cuts) else 0):
        width /= 100
        trials = np.add.outer(cuts, width * np.arange(1, 101))
        found = scene.classes.codes(view.labels(trials.reshape(-1, 1)))
        unchanged = found.reshape(trials.shape) == codes[before, None]
        cuts = cuts + width * unchanged.cumprod(axis=1).sum(axis=1)
    return cuts, np.r_[codes[0], codes[before + 1]]


def _position(value: float, limits: Limits) -> str:
    """Write a position as finely as the axis can show it."""
    decimals = 3 - int(np.floor(np.log10(limits[1] - limits[0])))
    return style.number(round(value, decimals), 12)


def _formula(view: View, name: str) -> str:
    """Write out the probability, if it is the sigmoid of a straight line."""
    model, (column,) = view.model, view.columns
    has_sigmoid = hasattr(model, "decision_function") and hasattr(
        model, "predict_proba"
    )
    if column.is_date or not has_sigmoid:
        return ""
    steps = STEPS[::60, None]
    x = view.to_data(steps)
    inputs = view.rows.varying([column], np.vstack([[0.0], x]))
    bias, *scores = np.ravel(model.decision_function(inputs))
    weight = (scores[-1] - scores[0]) / (x[-1, 0] - x[0, 0])
    line = expit(weight * x[:, 0] + bias)
    if not np.allclose(line, view.probabilities(steps)[:, 1], atol=1e-4):
        return ""
    score = _line(weight, "x", bias)
    if weight and np.abs(x).min() > 10 * np.ptp(x):
        # Far from zero, as with timestamps, a rounded bias would misplace the curve.
        root = _position(abs(bias / weight), view.limits[0])
        sign = "+" if bias / weight > 0 else MINUS
        score = f"{style.number(weight)} (x {sign} {root})"
    return f"{name} = 1 / (1 + exp({MINUS}z)),  z = {score}"


def _line(weight: float, variable: str, bias: float) -> str:
    sign = MINUS if bias < 0 else "+"
    return f"{style.number(weight)} {variable} {sign} {style.number(abs(bias))}"


def fit_curve(
    model: Any,
    X: Any,
    y: Any,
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
    if y is None or (X_test is None) != (y_test is None):
        raise ValueError("Pass y with X, and y_test with X_test.")
    sets = {"train": Rows(X, y, max_rows)}
    if X_test is not None:
        sets["test"] = Rows(X_test, y_test, max_rows)
    columns, targets, scores, notes = {}, {}, [], []
    for name, rows in sets.items():
        (column,) = models.model_columns(model, rows, features, [1])
        target = Column(0, rows.target, rows.numeric_target())
        finite = placed([column, target])
        predicted = models.predict_numbers(model, rows.only(finite))
        error = np.mean((predicted - target.values[finite]) ** 2)
        # An exact fit leaves only rounding, which would read as a real error.
        error *= error > 1e-20 * np.var(target.values[finite])
        scores.append(f"{name} MSE {style.number(error)}")
        columns[name], targets[name] = column.values[finite], target.values[finite]
        shown = min(finite.sum(), MAX_POINTS) + (~finite).sum()
        remarks = filter(None, [missing_note(finite), rows.sample_note(shown)])
        notes += [f"{remark} ({name})" for remark in remarks]
    if hasattr(models.final_step(model), "coef_"):
        norm = float(np.linalg.norm(models.weights_of(model)))
        scores.append(f"coefficient norm {style.number(norm)}")

    ax = style.plain_axes(ax)
    handles = [_points(ax, name, columns[name], targets[name]) for name in sets]
    every_x = np.concatenate(list(columns.values()))
    x = every_x.min() + STEPS * np.ptp(every_x)
    heights = list(targets.values())
    if truth is not None:
        heights.append(np.broadcast_to(np.ravel(truth(x)), x.shape))
        look: dict[str, Any] = {"color": style.GREEN, "ls": "--", "gid": "truth"}
        handles += ax.plot(x, heights[-1], label="true curve", **look)
    train = sets["train"]
    fitted = np.ravel(model.predict(train.varying([column], x[:, None])))
    handles += ax.plot(x, fitted, color=style.INK, lw=2, label="fit", gid="curve")

    # The limits follow the data: an overfitted curve may swing far beyond them.
    notes.insert(0, train.held_note([column]))
    if ylim is None:
        names = [handle.get_label() for handle in handles]
        ylim = style.footroom(ax, style.padded(np.concatenate(heights), 0.15), notes)
        ylim = style.headroom(ax, ylim, names)
    title = ",  ".join(scores).replace("train", "Train", 1)
    target = Column(0, train.target, targets["train"])
    frame(ax, [column, target], [style.padded(every_x, 0.03), ylim], title)
    style.legend(ax, handles)
    style.note(ax, *notes)
    return ax


def _points(ax: Axes, name: str, x: np.ndarray, y: np.ndarray) -> Any:
    drawn = sample(len(x), MAX_POINTS)
    is_train = name == "train"
    return ax.plot(
        x[drawn],
        y[drawn],
        "o" if is_train else "^",
        color=style.BLUE if is_train else style.ORANGE,
        markersize=3 if len(x) > 600 else 7 if is_train and len(x) < 60 else 6,
        markeredgecolor="white",
        markeredgewidth=0.4,
        zorder=(2.5 if len(x) < 60 else 1.9) if is_train else 1.8,
        label=name,
        gid=name,
    )[0]


def knobs(a: float, b: float, *, power: int = 1, ax: Axes | None = None) -> Axes:
    """Draw ``a * x**power + b`` on fixed axes, to show what each parameter does.

    >>> knobs(2, 1, power=2).get_title()
    'y = 2 x² + 1'
    """
    if power not in (1, 2, 3):
        raise ValueError(f"power must be 1, 2 or 3, not {power!r}.")
    ax = style.plain_axes(ax)
    variable = ("x", "x²", "x³")[power - 1]
    x = 6 * STEPS - 3
    ax.axhline(0, color=style.PALE, lw=0.8)
    ax.axvline(0, color=style.PALE, lw=0.8)
    ax.plot(x, a * x**power + b, color=style.INK, lw=2, gid="curve")
    rise = f"a = {style.number(a)}: the rise from 0 to 1"
    start = f"b = {style.number(b)}: the height at 0"
    ax.plot([0, 1], [b, b], color=style.GREY, lw=1, ls=":")
    handles = ax.plot([1, 1], [b, a + b], color=style.ORANGE, lw=3, label=rise)
    handles += ax.plot(0, b, "o", color=style.BLUE, markersize=8, label=start)
    reach = max(10, 1.3 * abs(b), 1.3 * abs(a + b))
    ax.set(xlim=(-3, 3), ylim=(-reach, reach))
    style.label(ax, "x", "y", f"y = {_line(a, variable, b)}")
    style.legend(ax, handles)
    return ax
