"""Formulas with no data: activations, softmax, and a curve set by hand."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from snapline import activations as formulas
from snapline.plot import legends, style

CURVES = {
    "sigmoid": ("sigmoid(z)", style.BLUE, "-"),
    "tanh": ("tanh(z)", style.ORANGE, "-"),
    "tanh_probability": ("(1 + tanh z) / 2", style.GREEN, "--"),
    "step": ("step(z)", style.INK, ":"),
}


def activations(
    names: str | Sequence[str] = tuple(CURVES),
    *,
    score: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw activation functions against the score z, and mark their values at `score`.

    The names are "sigmoid", "tanh", "tanh_probability" and "step".

    >>> activations(["sigmoid", "tanh"], score=0).get_title()
    'At z = 0:  sigmoid 0.5,  tanh 0'
    """
    names = [names] if isinstance(names, str) else list(names)
    if not names or not set(names) <= set(CURVES):
        raise ValueError(
            f"Choose activations from {list(CURVES)}, not {names}. "
            "Softmax takes several scores: draw it with plot.softmax."
        )
    reach = max(6, 1.1 * abs(score or 0))
    z = np.unique(np.r_[np.linspace(-6, 6, 241), -1e-9, 0, -reach, reach])
    ax = _crossed_axes(ax)
    handles, readings = [], []
    for name in names:
        function, (text, color, dashes) = getattr(formulas, name), CURVES[name]
        handles += ax.plot(z, function(z), dashes, c=color, lw=2, label=text, gid=name)
        if score is not None:
            value = float(function(score))
            short = name.replace("_probability", " as P")
            ax.plot(score, value, "o", color=color, markersize=7)
            readings.append(f"{short} {style.number(value, 2)}")
    title = "" if score is None else f"At z = {style.number(score)}:  "
    ax.set_xlim(-reach, reach)
    ax.set_yticks([-1, -0.5, 0, 0.5, 1] if "tanh" in names else [0, 0.25, 0.5, 0.75, 1])
    style.label(ax, "Score z", "Output", title + ",  ".join(readings))
    legends.beside_data(ax, handles)
    return ax


def softmax(
    scores: Any, names: Sequence[Any] | None = None, *, ax: Any = None
) -> tuple[Axes, Axes]:
    """Draw a score for each class beside the probabilities that softmax gives.

    `names` names the classes. `ax` is a pair of axes.

    >>> left, right = softmax([0, np.log(3)], ["cat", "dog"])
    >>> [round(float(bar.get_height()), 2) for bar in right.patches]
    [0.25, 0.75]
    """
    scores = np.squeeze(np.asarray(scores, float))
    if scores.ndim != 1 or not 2 <= len(scores) <= 30 or not np.isfinite(scores).all():
        raise ValueError(f"scores must be one row of 2 to 30 finite numbers: {scores}.")
    places = range(len(scores))
    names = places if names is None else names
    if len(names) != len(scores):
        raise ValueError(f"There are {len(names)} names for {len(scores)} scores.")
    if ax is None:
        figure = style.new_figure((8, 3.6))
        margins = {"left": 0.09, "right": 0.98, "bottom": 0.2, "wspace": 0.28}
        ax = figure.subplots(1, 2, gridspec_kw=margins)
    left, right = style.pair(ax, "softmax")

    chances = formulas.softmax(scores)
    ticks = [style.shorten(name, 12) for name in names]
    look: dict[str, Any] = dict(style.AS_TYPED)
    if len(ticks) * max(map(len, ticks)) > 32:
        look |= {"rotation": 40, "rotation_mode": "xtick", "size": 8}
    for panel, values, texts in [
        (left, scores, [style.number(score, 2) for score in scores]),
        (right, chances, [f"{chance:.2f}" for chance in chances]),
    ]:
        bars = panel.bar(places, values, color=style.class_colors(len(values)))
        if len(values) <= 12:
            panel.bar_label(bars, texts, padding=2, size=10 if len(values) < 7 else 7)
        panel.set_xticks(places, ticks, **look)
    reach = max(6, 1.2 * np.abs(scores).max())
    left.axhline(0, color=style.INK, lw=0.8)
    left.set_ylim(-reach, reach)
    right.set(ylim=(0, 1.1), yticks=[0, 0.25, 0.5, 0.75, 1])
    style.label(left, "Class", "Score z", "Scores: any numbers")
    style.label(right, "Class", "Probability", "Softmax: exp(z) / sum of exp(z)")
    return left, right


def knobs(a: float, b: float, *, power: int = 1, ax: Axes | None = None) -> Axes:
    """Draw ``a * x**power + b`` on fixed axes, to show what each parameter does.

    >>> knobs(2, 1, power=2).get_title()
    'y = 2 x² + 1'
    """
    if power not in (1, 2, 3):
        raise ValueError(f"power must be 1, 2 or 3, not {power!r}.")
    ax = _crossed_axes(ax)
    variable = ("x", "x²", "x³")[power - 1]
    x = np.linspace(-3, 3, 601)
    ax.plot(x, a * x**power + b, color=style.INK, lw=2, gid="curve")
    rise = f"a = {style.number(a)}: the rise from 0 to 1"
    start = f"b = {style.number(b)}: the height at 0"
    ax.plot([0, 1], [b, b], color=style.GREY, lw=1, ls=":")
    handles = ax.plot([1, 1], [b, a + b], color=style.ORANGE, lw=3, label=rise)
    handles += ax.plot(0, b, "o", color=style.BLUE, markersize=8, label=start)
    reach = max(10, 1.3 * abs(b), 1.3 * abs(a + b))
    ax.set(xlim=(-3, 3), ylim=(-reach, reach))
    style.label(ax, "x", "y", f"y = {style.sum_of(a, variable, b)}")
    legends.legend(ax, handles)
    return ax


def _crossed_axes(ax: Axes | None) -> Axes:
    ax = style.plain_axes(ax)
    ax.axhline(0, color=style.PALE, lw=0.8)
    ax.axvline(0, color=style.PALE, lw=0.8)
    return ax
