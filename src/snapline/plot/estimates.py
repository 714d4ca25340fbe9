"""Estimates with their intervals, for one model or several."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from snapline.models.inference.side_by_side import (
    Series,
    chosen_terms,
    on_references,
    series_of,
)
from snapline.plot import legends, style

MAX_INTERVALS = 240
_WIDEST_LOG = 30  # of a ratio; an interval that goes further runs off the plot


def forest(
    models: Any,
    names: Sequence[str] | None = None,
    *,
    terms: Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    ratios: bool | None = None,
    top: int = 30,
    ax: Axes | None = None,
) -> Axes:
    """Draw each term's estimate as a point, and its interval as a line.

    `models`, `names`, `terms` and `labels` are as for `snapline.compare`, and one model
    needs no list. Without `terms`, the first `top` are drawn, and no intercept.
    `ratios` draws exp(estimate) on a log scale, as is the default for odds and rates.

    >>> from snapline import LinearRegression
    >>> X, y = [[1], [2], [3], [4], [5]], [2.1, 3.9, 6.2, 7.8, 10.0]
    >>> forest(LinearRegression().fit(X, y).summary(X, y)).get_xlabel()
    'Estimate, with its 95% interval'
    """
    series, notes = series_of(models, names), []
    shown = chosen_terms(series, terms)
    if terms is None and len(shown) > top:
        notes.append(f"The first {max(top, 0)} of {len(shown):,} terms")
        shown = shown[: max(top, 0)]
    if not 0 < (count := len(shown) * len(series)) <= MAX_INTERVALS:
        raise ValueError(
            f"This plot holds 1 to {MAX_INTERVALS} estimates, not {count:,}. "
            "Choose them with terms= or top=."
        )
    keys = "estimate", "low", "high"
    figures = np.array(
        [[[s.terms.get(t, {}).get(k) for t in shown] for k in keys] for s in series],
        float,
    )
    kinds = {each.summary.ratio if each.summary else "" for each in series}
    ratio = kinds.pop() if len(kinds) == 1 else ""
    ratios = bool(ratio) if ratios is None else ratios
    has_interval = np.isfinite(figures[:, 1])
    if (np.isfinite(figures[:, 0]) & ~has_interval).any():
        notes.append("A hollow point has no standard error")

    notes += [note.removesuffix(".") for note in on_references(series, shown)]

    step = max(0.3, 0.13 * len(series) + 0.14)
    ax = style.fitted_axes(ax, (6.4, max(1.4 + step * len(shown), 2.2)))
    ax.axvline(1.0 * ratios, color=style.GREY, lw=0.9, ls="--", gid="null")
    if ratios:
        figures = np.exp(figures.clip(-_WIDEST_LOG, _WIDEST_LOG))
    handles = [_draw(ax, series, k, figures[k]) for k in range(len(series))]
    if ratios:
        _log_scale(ax)
    ticks = [style.shorten((labels or {}).get(name, name), 32) for name in shown]
    ax.set_yticks(range(len(shown)), ticks, **style.AS_TYPED)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(shown) - 0.5, -0.5)
    for row in range(1, len(shown), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", lw=0, zorder=0)

    measure = (ratio.capitalize() or "exp(estimate)") if ratios else "Estimate"
    levels = {each.summary.level if each.summary else 0 for each in series}
    coverage = f"{100 * max(levels):g}% " * (len(levels) == 1 and 0 not in levels)
    measure += f", with its {coverage}interval" * bool(has_interval.any())
    style.label(ax, measure, "", style.lines(*notes))
    if len(series) > 1:
        beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1}
        legends.legend(ax, handles, **beside)
    return ax


def _draw(ax: Axes, series: Sequence[Series], k: int, figures: np.ndarray) -> Any:
    """Draw one series, a little below the one before. Shapes differ, for print."""
    estimates, low, high = figures
    places = np.arange(len(estimates)) + 0.75 * ((k + 0.5) / len(series) - 0.5)
    color = style.class_colors(len(series))[k]
    shape, scale = style.MARKERS[k % len(style.MARKERS)]
    is_alone = len({each.label for each in series}) == 1
    name = ": ".join(filter(None, [series[k].label * (not is_alone), series[k].output]))
    has = np.isfinite(low)
    ax.hlines(places[has], low[has], high[has], color=color, lw=1.6, gid="intervals")
    look: dict[str, Any] = {"color": color, "markersize": 5.5 * scale, "label": name}
    ax.plot(estimates[~has], places[~has], shape, mfc="white", gid="untested", **look)
    return ax.plot(estimates[has], places[has], shape, gid="estimates", **look)[0]


def _log_scale(ax: Axes) -> None:
    """Ratios often span less than a power of ten, where that scale has no ticks."""
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    if high < 5 * low:
        ax.xaxis.set_major_locator(style.FewTicks(6))
    elif high < 300 * low:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.minorticks_off()
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:,.9g}")
