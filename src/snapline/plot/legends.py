"""Legends along the top of a plot, notes at its foot, and the room that both need."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from snapline.plot import style
from snapline.plot.style import SMALL, Limits

MAX_ENTRIES = 24


def beside_data(ax: Axes, handles: Sequence[Artist], notes: Sequence[str] = ()) -> None:
    """Add a legend and notes to a finished plot, and make room for them."""
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(np.array(ax.get_ylim()))
    limits = with_room(ax, (low, high), [h.get_label() for h in handles], notes)
    ax.set_ylim(*scale.inverted().transform(np.array(limits)))
    legend(ax, handles)
    note(ax, notes)


def with_room(
    ax: Axes, limits: Limits, names: Sequence[object], notes: Sequence[str]
) -> Limits:
    """Widen y limits, so that a legend of these names and the notes hide no data."""
    line = SMALL / style.size_in_points(ax)[1]
    top, foot = 0.0, min(1.5 * line * sum(map(bool, notes)), 0.3)
    if 0 < len(names) <= MAX_ENTRIES:
        rows = math.ceil(len(names) / _columns(ax, names))
        top = min(line * (1.5 * rows + 0.9), 0.5)
    low, high = limits
    span = (high - low) / (1 - top - foot)
    return low - foot * span, high + top * span


def legend(ax: Axes, handles: Sequence[Artist], **options: Any) -> None:
    """Add a legend, by default as a strip along the top."""
    if not 0 < len(handles) <= MAX_ENTRIES:
        return
    names = [style.shorten(handle.get_label()) for handle in handles]
    defaults: dict[str, Any] = {
        "loc": "upper center",
        "ncols": _columns(ax, names),
        "fontsize": SMALL,
        "handlelength": 1.5,
        "handletextpad": 0.4,
        "columnspacing": 1.0,
        "framealpha": 0.9,
        "edgecolor": "#dddddd",
        "fancybox": False,
    }
    for text in ax.legend(handles, names, **defaults | options).get_texts():
        text.set_parse_math(False)
        text.set_usetex(False)


def note(ax: Axes, notes: Sequence[str], at: Limits = (0.015, 0.015)) -> None:
    """Write the notes that are not empty in the lower left corner."""
    if text := style.lines(*notes):
        # 3-D axes have a `text` of their own, which takes three coordinates.
        written = Axes.text(ax, *at, text, transform=ax.transAxes, **style.AS_TYPED)
        written.set(va="bottom", size=SMALL, color=style.INK, bbox=style.BACKING)
        written.set(zorder=10, gid="note")


def _columns(ax: Axes, names: Sequence[object]) -> int:
    widths = [SMALL * (0.58 * len(style.shorten(name)) + 2.9) for name in names]
    for columns in range(len(names), 1, -1):
        needed = sum(part.max() for part in np.array_split(np.array(widths), columns))
        if needed < style.size_in_points(ax)[0]:
            return math.ceil(len(names) / math.ceil(len(names) / columns))
    return 1
