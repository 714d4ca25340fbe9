"""The look that all plots share: colours, figures, axes and their text."""

import io
from functools import cache
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.offsetbox import OffsetBox
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter
from PIL import Image

# Okabe and Ito's palette, continued from Paul Tol's "muted": both colour-blind safe.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#999933", "#882255", "#44aa99", "#ddcc77", "#777777"),
)
BLUE, ORANGE, GREEN = PALETTE[:3]
INK, GREY, PALE = "#222222", "#666666", "#bbbbbb"
# Each shape, with the size at which it looks as large as the circle.
MARKERS = (("o", 1.0), ("^", 1.2), ("s", 0.92), ("D", 0.85), ("v", 1.2), ("P", 1.2))

# Keeps Matplotlib from reading the dollar signs in a user's text as a formula.
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
BACKING = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1.5}
SMALL = 9
MINUS = "\N{MINUS SIGN}"

Limits = tuple[float, float]


class FewTicks(MaxNLocator):
    """Round ticks, with none beyond the view: each one takes time to make."""

    def __init__(self, count: int) -> None:
        super().__init__(count, steps=[1, 2, 2.5, 5, 10], min_n_ticks=3)

    def tick_values(self, vmin: float, vmax: float) -> Any:
        ticks = np.asarray(super().tick_values(vmin, vmax))
        return ticks[np.abs(2 * ticks - vmin - vmax) <= abs(vmax - vmin) * (1 + 1e-9)]


class QuickFigure(Figure):
    """A figure that spends less of its time on text.

    Letters are not fitted to the pixel grid, which takes an eighth of a plot's time and
    spaces small text unevenly. A legend's parts are measured once, not five times.
    """

    def draw(self, renderer: Any) -> None:
        legends = filter(None, (ax.get_legend() for ax in self.axes))
        parts = [part for legend in legends for part in legend.findobj(OffsetBox)]
        hinting = mpl.rcParams["text.hinting"]
        try:
            mpl.rcParams["text.hinting"] = "no_hinting"
            for part in parts:
                vars(part)["get_bbox"] = cache(part.get_bbox)
            super().draw(renderer)
        finally:
            mpl.rcParams["text.hinting"] = hinting
            for part in parts:
                vars(part).pop("get_bbox", None)


def new_figure(size: Limits | None = None, layout: Any = "none") -> Figure:
    """Open a figure in pyplot, so that notebooks and `plt.show` find it."""
    return plt.figure(figsize=size, layout=layout, FigureClass=QuickFigure)


def class_colors(count: int) -> list[str]:
    """Return the colours that every plot gives to `count` classes, in sorted order.

    >>> class_colors(2)
    ['#0072b2', '#e69f00']
    """
    if count <= len(PALETTE):
        return list(PALETTE[:count])
    return [to_hex(c) for c in mpl.colormaps["viridis"](np.linspace(0, 1, count))]


def tint(color: str, strength: float = 0.2) -> tuple[float, float, float]:
    """Mix a colour with white."""
    red, green, blue = (1 - strength * (1 - channel) for channel in to_rgb(color))
    return red, green, blue


def number(value: float, digits: int = 3) -> str:
    """Write a number briefly, with a true minus sign."""
    if 10**digits <= abs(value) < 1e6:
        text = f"{value:,.0f}"
    else:
        text = f"{value + 0.0:.{digits}g}"
    return text.replace("-", MINUS)


def sum_of(weight: float, variable: str, bias: float) -> str:
    """Write out ``weight * variable + bias``."""
    sign = MINUS if bias < 0 else "+"
    return f"{number(weight)} {variable} {sign} {number(abs(bias))}"


def shorten(name: object, width: int = 40) -> str:
    """Cut the middle out of a long name, since similar names differ at either end."""
    text = str(name)
    if len(text) <= width:
        return text
    return text[: width // 2] + "…" + text[-(width // 2 - 1) :]


def plain_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or new axes with fixed margins.

    Measuring the margins would take as long as the drawing, and would make the
    picture jump while a slider moves.
    """
    if ax is None:
        figure = new_figure()
        figure.subplotpars.update(left=0.15, right=0.96, bottom=0.115, top=0.9)
        ax = figure.add_subplot()
        ax.ticklabel_format(axis="y", scilimits=(-3, 6))  # Keeps them in the margin.
    return ax


def fitted_axes(ax: Axes | None, size: Limits | None = None) -> Axes:
    """Return `ax`, or new axes whose margins grow to hold long labels."""
    return ax or new_figure(size, "constrained").add_subplot()


def pair(ax: Any, plot: str) -> tuple[Any, Any]:
    """Return the two axes of a plot with two panels."""
    if np.shape(ax) != (2,):
        raise ValueError(f"{plot} draws two plots: pass ax as a pair of axes.")
    return ax[0], ax[1]


def label(ax: Axes, x: str = "", y: str = "", title: str = "") -> None:
    """Name the axes and the plot."""
    ax.set_xlabel(x, **AS_TYPED)
    ax.set_ylabel(y, **AS_TYPED)
    # A fixed height spares Matplotlib a search for what the title might touch.
    # It lowers the title of 3-D axes by 8%, which would put it on the legend.
    height = 1.09 if ax.name == "3d" else 1.0
    letters = max(map(len, title.splitlines()), default=1)
    size = np.clip(size_in_points(ax)[0] / (0.55 * letters), 8, 11)
    ax.set_title(title, y=height, fontsize=size, **AS_TYPED)
    # An offset such as +1.7e9 goes in the margin, where the title cannot cover it.
    ax.yaxis.get_offset_text().set(horizontalalignment="right", fontsize=8)


def lines(*texts: str) -> str:
    """Put the texts that are not empty one below another."""
    return "\n".join(filter(None, texts))


def size_in_points(ax: Axes) -> Limits:
    """Return the width and height of the axes."""
    return 72 * ax.bbox.width / ax.figure.dpi, 72 * ax.bbox.height / ax.figure.dpi


def padded(values: np.ndarray, margin: float = 0.06) -> Limits:
    """Return limits a little wider than the values, in whatever units they come."""
    low, high = float(np.min(values)), float(np.max(values))
    size = max(abs(low), abs(high))
    if high - low <= 1e-13 * size:
        return low - (size or 1) / 2, high + (size or 1) / 2
    return low - margin * (high - low), high + margin * (high - low)


def plain_log_ticks(axis: Any) -> None:
    """Write 0.01 for a power of ten: Matplotlib's formulas are slow to typeset."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    axis.set_minor_formatter(NullFormatter())


def to_png(drawn: Any) -> bytes:
    """Render what a plot returned as a PNG, and close its figure.

    This draws once and compresses lightly, so it suits a plot that a slider redraws.

    >>> from snapline import plot
    >>> plot.to_png(plot.activations())[1:4]
    b'PNG'
    """
    figure = np.ravel(drawn)[0].get_figure(root=True)
    buffer = io.BytesIO()
    snapshot(figure).save(buffer, format="png", compress_level=1)
    plt.close(figure)
    return buffer.getvalue()


def snapshot(figure: Any) -> Image.Image:
    """Render a figure at its own size, whatever the backend and saving settings."""
    pixels = io.BytesIO()
    with mpl.rc_context({"savefig.bbox": None, "savefig.transparent": False}):
        figure.savefig(pixels, format="rgba", dpi=figure.dpi)
    size = int(figure.bbox.width + 1e-8), int(figure.bbox.height + 1e-8)
    return Image.frombuffer("RGBA", size, pixels.getvalue()).convert("RGB")
