"""Diagrams of the ideas behind a linear predictor."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from scipy.special import logit

from snapline.activations import sigmoid
from snapline.plot import style

WIDTH = 9.0
Point = tuple[float, float]


class Sheet:
    """Axes for a diagram. Its units are inches at full size; text shrinks with it."""

    def __init__(self, ax: Axes | None, height: float) -> None:
        if ax is None:
            ax = style.new_figure((WIDTH, height)).add_axes((0, 0, 1, 1))
        ax.set(xlim=(0, WIDTH), ylim=(0, height), aspect="equal")
        ax.set_axis_off()
        across, up = style.size_in_points(ax)
        self.ax, self.scale = ax, min(across / WIDTH, up / height) / 72

    def text(self, at: Point, text: str, size: float = 10, **options: Any) -> None:
        """Write centred text."""
        look = {"ha": "center", "va": "center", "color": style.INK, **style.AS_TYPED}
        self.ax.text(*at, text, size=size * self.scale, **look | options)

    def box(
        self, at: Point, size: Point, color: str, title: str, body: str = ""
    ) -> None:
        """Draw a box centred on `at`, with a title and, below it, a body."""
        (x, y), (width, height) = at, size
        corner = x - width / 2, y - height / 2
        shape = "round,pad=0,rounding_size=0.08"
        look: dict[str, Any] = {"fc": style.tint(color, 0.13), "ec": color, "lw": 1.3}
        self.ax.add_artist(FancyBboxPatch(corner, width, height, shape, **look))
        top = y + height / 2
        self.text((x, top - 0.22 if body else y), title, 11.5, weight="bold")
        if body:
            self.text((x, top - 0.44), body, va="top", linespacing=1.4)

    def arrow(self, start: Point, end: Point) -> None:
        """Draw an arrow."""
        look: dict[str, Any] = {"color": style.GREY, "mutation_scale": 14 * self.scale}
        self.ax.add_artist(FancyArrowPatch(start, end, arrowstyle="-|>", **look))


def data_kinds(*, ax: Axes | None = None) -> Axes:
    """Draw the four kinds of data, and the task that predicting each one makes.

    >>> "Ordinal" in [text.get_text() for text in data_kinds().texts]
    True
    """
    sheet = Sheet(ax, 4.3)
    sheet.box((4.5, 3.95), (2.2, 0.45), style.GREY, "A column of data")
    families = [
        (2.28, style.BLUE, "Numerical: amounts", "regression"),
        (6.72, style.ORANGE, "Categorical: labels", "classification"),
    ]
    kinds = [
        ("Discrete", "counted in steps\n\nrooms: 1, 2, 3"),
        ("Continuous", "measured on a scale\n\nheight: 1.62, 1.785"),
        ("Nominal", "names with no order\n\ncat, dog, owl"),
        ("Ordinal", "names with an order\n\nlow < mid < high"),
    ]
    for index, (x, color, family, task) in enumerate(families):
        sheet.arrow((4.5 + (x - 4.5) / 4, 3.72), (x, 3.25))
        sheet.box((x, 3.0), (2.6, 0.45), color, family)
        for shift, kind in zip((-1.08, 1.08), kinds[2 * index :], strict=False):
            sheet.arrow((x + shift / 3, 2.77), (x + shift, 2.32))
            sheet.box((x + shift, 1.68), (2.0, 1.24), color, *kind)
            sheet.arrow((x + shift, 1.05), (x + shift / 2, 0.62))
        sheet.box((x, 0.38), (3.7, 0.45), style.GREY, f"Predicting it is {task}")
    return sheet.ax


def five_parts(*, ax: Axes | None = None) -> Axes:
    """Draw the five parts of a learning problem, each with an example.

    >>> "Algorithm" in [text.get_text() for text in five_parts().texts]
    True
    """
    sheet = Sheet(ax, 4.5)
    task = "What should be predicted?  A house's price, from its area"
    sheet.box((4.5, 4.0), (8.6, 0.8), style.BLUE, "Task", task)
    choices = [
        ("Experience", "What do we learn from?\n\nPast sales: area and price"),
        ("Function space", "Which rules may we try?\n\nAll lines: a · area + b"),
        ("Performance measure", "How good is a rule?\n\nMean squared error"),
    ]
    for x, choice in zip((1.55, 4.5, 7.45), choices, strict=True):
        sheet.arrow((x, 3.59), (x, 3.17))
        sheet.box((x, 2.52), (2.7, 1.26), style.ORANGE, *choice)
        sheet.arrow((x, 1.88), (x, 1.42))
    search = (
        "How do we find the rule that performs best on the experience?\n\n"
        "Least squares, or gradient descent on a and b"
    )
    sheet.box((4.5, 0.77), (8.6, 1.26), style.GREEN, "Algorithm", search)
    return sheet.ax


def score_to_label(
    score: float = 1.0, threshold: float = 0.5, *, ax: Axes | None = None
) -> Axes:
    """Follow one score through the sigmoid and the threshold to a label.

    >>> "class 0" in [t.get_text() for t in score_to_label(1.0, threshold=0.8).texts]
    True
    """
    if not (np.isfinite(score) and 0 <= threshold <= 1):
        raise ValueError(
            f"Need a finite score and 0 <= threshold <= 1, not {score} and {threshold}."
        )
    chance = float(sigmoid(score))
    code = int(score >= logit(threshold))
    color = style.class_colors(2)[code]
    sheet = Sheet(ax, 3.1)
    ax = sheet.ax
    stages = [
        (1.0, 1.8, "Score", "z = w · x + b"),
        (3.55, 2.5, "Sigmoid", f"p = 1 / (1 + exp({style.MINUS}z))"),
        (6.15, 1.9, "Threshold", f"is p ≥ {threshold:.3g}?"),
    ]
    for x, width, title, formula in stages:
        sheet.box((x, 1.55), (width, 2.9), style.PALE, title, formula)
        sheet.arrow((x + width / 2, 1.55), (x + width / 2 + 0.4, 1.55))
    sheet.box((8.2, 1.55), (1.4, 0.8), color, f"class {code}")

    # The three small pictures share the heights of probability 0 and 1.
    floor, ceiling = 0.7, 2.1
    level, cut = np.interp([chance, threshold], [0, 1], [floor, ceiling])
    reach = max(6, abs(score))
    dot: dict[str, Any] = {"color": style.INK, "markersize": 8 * sheet.scale}
    ax.plot(
        [0.3, 1.7, np.nan, 1, 1], [1.4, 1.4, np.nan, 1.33, 1.47], c=style.GREY, lw=1
    )
    sheet.text((1, 1.2), "0", 9)
    ax.plot(1 + 0.7 * score / reach, 1.4, "o", **dot)

    z = np.linspace(-reach, reach, 201)
    ax.plot(3.6 + z / reach, floor + (ceiling - floor) * sigmoid(z), c=style.INK)
    x = 3.6 + score / reach
    ax.plot([x, x, 4.6], [floor, level, level], ":", color=style.GREY, lw=1)
    ax.plot(x, level, "o", **dot)
    for height, text in [(floor, "0"), (ceiling, "1")]:
        ax.plot([2.6, 4.6], [height, height], color=style.PALE, lw=0.8, zorder=1.5)
        sheet.text((2.47, height), text, 9)
        sheet.text((5.42, height), text, 9)

    for side, low, high in [(0, floor, cut), (1, cut, ceiling)]:
        shade = style.tint(style.class_colors(2)[side], 0.55)
        ax.fill_between([5.55, 5.95], low, high, color=shade, lw=0, zorder=1.5)
        if high - low > 0.12:
            sheet.text((6.5, (low + high) / 2), f"gives {side}", 9)
    ax.plot([5.5, 6.05], [cut, cut], color=style.INK, lw=1.5)
    ax.plot(5.75, level, "o", **dot)

    readings = f"z = {style.number(score)}", f"p = {chance:.3f}", ("no", "yes")[code]
    for (x, *_), reading in zip(stages, readings, strict=True):
        sheet.text((x, 0.36), reading, 12)
    return ax
