"""What each column and pair adds to the score of a model with curves."""

from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from snapline.plot import legends, style

MOST_PANELS = 48
_ACROSS, _PANEL = 3, (3.7, 2.9)
_MOST_LABELS = 12
_MONTHS = {0: "Jan", 90: "Apr", 181: "Jul", 273: "Oct"}
_BULK = 0.002  # of the rows at each end, which do not set the vertical range


def effects(
    model: Any, *, top: int = 12, of_class: Any = None, ax: Any = None
) -> np.ndarray:
    """Draw the `top` curves and pairs of a model from `snapline.fit`, by importance.

    A curve is what its column adds to the score, with a 95% band, above the spread of
    the training rows. A pair is a heat map of what it adds to both columns' own curves,
    in grey where there were no rows.
    Of three or more classes, each has a line, and a heat map shows `of_class`.
    `ax` takes one axes for each panel.

    >>> import numpy as np, pandas as pd, snapline as sl
    >>> x = np.linspace(0, 6, 200)
    >>> table = pd.DataFrame({"x": x, "y": np.sin(x) + np.cos(99 * x) / 9})
    >>> effects(sl.fit(table, formula="y ~ s(x)"))[0].get_xlabel()
    'x'
    """
    if not (curves := getattr(getattr(model, "record", None), "curves", None)):
        raise ValueError(
            "This plot needs a model from snapline.fit with curves=True, or with s(x) "
            "in its formula. For a straight one, use plot.forest."
        )
    if top not in range(1, MOST_PANELS + 1):
        raise ValueError(f"top must be from 1 to {MOST_PANELS}. Got {top!r}.")
    panels = ranked_shapes(curves)[:top]
    names = model.target.names if len(model.coef) > 1 else []
    scores = [*range(len(model.coef))]
    if of_class is not None:
        if not names or of_class not in model.classes:
            raise ValueError(f"of_class must be one of several classes: {names}.")
        scores = [model.classes.index(of_class)]
    axes = _grid(len(panels)) if ax is None else np.ravel(ax)[: len(panels)]
    limits = _limits([shape for shape in panels if shape.std_errors], scores)
    for own, shape in zip(axes, panels, strict=False):
        title = f"importance {style.number(shape.importance, 2)}"
        title += f", {shape.effective_df:.1f} df"
        x, *y = (style.shorten(scale.name, 34) for scale in shape.scales)
        if y:
            shown = max(scores, key=lambda k: np.std(shape.values[k]))
            _heat_map(own, shape, shown)
            title += f": {style.shorten(names[shown], 14)}" if names else ""
        else:
            _curve(own, shape, scores, names)
            own.set_ylim(limits)
        style.label(own, x, y[0] if y else _unit(model), title)
        own.title.set_fontsize(style.SMALL)
    if (
        names
        and len(scores) <= _MOST_LABELS
        and (lined := [a for a in axes if a.lines])
    ):
        handles = [line for line in lined[0].lines if line.get_gid() == "effect"]
        legends.legend(lined[0], handles, loc="best", ncols=1, fontsize=8)
    return axes


def ranked_shapes(curves: list[Any]) -> list[Any]:
    shapes = (shape for each in curves for shape in each.shapes)
    return sorted(shapes, key=lambda shape: -shape.importance)


def _grid(count: int) -> np.ndarray:
    across, down = min(count, _ACROSS), -(-count // _ACROSS)
    size = max(across * _PANEL[0], 4.8), max(down * _PANEL[1], 3.4)
    figure = style.new_figure(size, "constrained")
    return np.array([figure.add_subplot(down, across, i + 1) for i in range(count)])


def _unit(model: Any) -> str:
    if model.classes:
        return "class score" if len(model.coef) > 1 else "log-odds"
    name = style.shorten(model.target.column, 24)
    return f"log mean {name}" if model.target.has_log_link else name


def _limits(shapes: list[Any], scores: list[int]) -> style.Limits:
    """Give all curves one scale, which the bands of a few far rows do not stretch."""
    ends = [0.0]
    for shape in shapes:
        values, errors = np.array([shape.values, shape.std_errors])[:, scores]
        is_common = np.greater(shape.scales[0].shares, _BULK)
        ends += [*values.ravel(), *(values + 2 * errors * is_common).ravel()]
        ends += [*(values - 2 * errors * is_common).ravel()]
    low, high = style.padded(np.array(ends))
    return low - 0.12 * (high - low), high


def _curve(ax: Axes, shape: Any, scores: list[int], names: list[str]) -> None:
    (scale,) = shape.scales
    x, shares = _places(scale), np.array(scale.shares)
    ax.axhline(0, color=style.PALE, lw=0.8, zorder=0)
    for k in scores:
        color = style.class_colors(len(shape.values))[k]
        y, margin = np.array(shape.values[k]), 1.96 * np.array(shape.std_errors[k])
        label = style.shorten(names[k], 20) if names else None
        if scale.kind == "levels":
            at = x + 0.5 * ((scores.index(k) + 0.5) / len(scores) - 0.5)
            ax.vlines(at, y - margin, y + margin, color=color, lw=1.2, gid="band")
            ax.plot(at, y, "o", color=color, ms=3.5, label=label, gid="effect")
        else:
            look: dict[str, Any] = {
                "color": color,
                "alpha": 0.2,
                "lw": 0,
                "gid": "band",
            }
            ax.fill_between(x, y - margin, y + margin, **look)
            ax.plot(x, y, color=color, lw=1.5, label=label, gid="effect")
    density = shares / np.diff(edges := _edges(x, scale.kind == "levels"))
    heights = 0.1 * density / np.quantile(density, 0.95)
    look = {"transform": ax.get_xaxis_transform(), "color": style.PALE, "gid": "spread"}
    ax.fill_between(
        edges, np.append(heights, 0).clip(0, 0.12), step="post", lw=0, **look
    )
    _ticks(ax.xaxis, scale, x)


def _heat_map(ax: Axes, shape: Any, score: int) -> None:
    """Knots are evenly spaced here, so that the rows are spread about evenly too."""
    values = np.array(shape.values[score])
    values[shape.unseen] = np.nan
    values = values.reshape(len(shape.scales[0].shares), -1).T
    top = np.nanmax(np.abs(values), initial=0) or 1
    ax.set_facecolor(style.PALE)
    image = ax.imshow(
        values, "RdBu_r", aspect="auto", origin="lower", vmin=-top, vmax=top
    )
    ax.figure.colorbar(image, ax=ax).ax.tick_params(labelsize=8)
    for axis, scale in zip((ax.xaxis, ax.yaxis), shape.scales, strict=True):
        _labelled(axis, scale.labels or [_text(scale, at) for at in scale.points], 6)


def _places(scale: Any) -> np.ndarray:
    if scale.kind == "levels":
        return np.arange(len(scale.labels))
    return np.multiply(scale.points, 24 if scale.kind == "day" else 1)


def _edges(x: np.ndarray, has_levels: bool) -> np.ndarray:
    if has_levels or len(x) == 1:
        return np.append(x - 0.5, x[-1] + 0.5)
    return np.concatenate([x[:1], x[:-1] / 2 + x[1:] / 2, x[-1:]])


def _ticks(axis: Any, scale: Any, x: np.ndarray) -> None:
    axis.set_tick_params(labelsize=8)
    if scale.kind == "levels":
        _labelled(axis, scale.labels, _MOST_LABELS)
    elif scale.kind == "year":
        axis.set_ticks([*_MONTHS], [*_MONTHS.values()])
    elif scale.kind == "date":
        axis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=6))
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        axis.set_major_locator(style.FewTicks(4))


def _text(scale: Any, point: float) -> str:
    if scale.kind == "number":
        return style.number(point, 4 if abs(point) > 10 else 3)
    if scale.kind == "day":
        return f"{24 * point:.0f}h"
    day = np.datetime64(int(point), "D")
    return f"{day.item():%d %b}" if scale.kind == "year" else str(day)


def _labelled(axis: Any, labels: list[str], most: int) -> None:
    most = max(most, len(labels) * (len(labels) <= 8))
    shown = range(0, len(labels), -(-len(labels) // most))
    texts = [style.shorten(labels[j], 14) for j in shown]
    is_tight = axis.axis_name == "x" and len(texts) * max(map(len, texts)) > 30
    slant = (
        {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_tight else {}
    )
    axis.set_ticks(shown, texts, fontsize=8, **slant, **style.AS_TYPED)
