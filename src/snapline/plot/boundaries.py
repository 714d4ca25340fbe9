"""Classes and decision boundaries on the plane of two columns."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from scipy.special import logit

from snapline.plot import models, style
from snapline.plot.labels import Classes, jitter, points_to_draw
from snapline.plot.regions import View, find_regions, grid, level_lines
from snapline.plot.rows import MAX_ROWS, Column, Features, Rows, missing_note, placed
from snapline.plot.scene import Scene
from snapline.plot.style import Limits

# Moves on the unit square that take a label just off its line.
BESIDE = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) * [0.085, 0.032]


def classes(
    X: Any,
    y: Any = None,
    *,
    features: Features = None,
    labels: Sequence[Any] | None = None,
    max_rows: int | None = MAX_ROWS,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows as points coloured by class, on two columns or along one.

    Without `y` the points are grey: that is all a clustering method sees.
    `labels` lists the classes in a model's order, to match its colours in any case.

    >>> ax = classes([[0, 1], [1, 0], [2, 2]], ["cat", "dog", "cat"])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['cat', 'dog']
    """
    rows = Rows(X, y, max_rows)
    columns = [rows.column(index) for index in rows.find(features, [1, 2])]
    finite = placed(columns)
    actual = np.zeros(rows.count, dtype=int) if y is None else rows.y
    known = Classes(SimpleNamespace(classes_=labels), actual)
    if y is None:
        known.colors = [style.GREY]
    codes = known.codes(actual)
    drawn = points_to_draw(codes, finite)
    coordinates = [column.values[drawn] for column in columns]

    ax = style.plain_axes(ax) if len(columns) == 2 else style.fitted_axes(ax)
    limits = [style.padded(column.values[finite]) for column in columns]
    if len(columns) == 1:
        coordinates.append(codes[drawn] + jitter(len(drawn), 0.2))
        limits.append((-0.6, len(known) - 0.4))
    notes = [missing_note(finite), rows.sample_note(len(drawn) + (~finite).sum())]
    limits[1] = style.footroom(ax, limits[1], notes)
    handles = known.scatter(ax, codes[drawn], *coordinates)
    if y is not None and len(columns) == 2:
        limits[1] = style.headroom(ax, limits[1], known.names)
        style.legend(ax, handles)
    frame(ax, columns, limits)
    if len(columns) == 1:
        names = [style.shorten(name) if y is not None else "" for name in known.names]
        ax.set_yticks(range(len(known)), names, **style.AS_TYPED)
    style.note(ax, *notes)
    return ax


def decision_boundary(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    features: Features = None,
    points: bool = True,
    contours: bool = True,
    xlim: Limits | None = None,
    ylim: Limits | None = None,
    max_rows: int | None = MAX_ROWS,
    ax: Axes | None = None,
) -> Axes:
    """Shade where the model predicts each class, and ring the rows it gets wrong.

    `model` is any object with `predict`. The dashed `contours` join points of equal
    probability. With more columns than two, `features` picks two and holds the rest.

    >>> from snapline import LogisticRegression
    >>> X, y = [[0, 0], [1, 0], [2, 3], [3, 3]], [0, 0, 1, 1]
    >>> decision_boundary(LogisticRegression().fit(X, y), X, y).get_title()
    'Accuracy 100.0% (0 of 4 wrong)'
    """
    scene = Scene(model, X, y, features, [xlim, ylim], max_rows)
    points = points and scene.has_rows
    ax = style.plain_axes(ax)
    notes = scene.notes(points)
    if ylim is None:
        scene.limits[1] = style.footroom(ax, scene.limits[1], notes)
        names = [*scene.classes.names, "boundary", "mistake"]
        scene.limits[1] = style.headroom(ax, scene.limits[1], names)
    view = scene.view
    regions = find_regions(view)
    known = scene.classes
    known.include(regions.areas)

    for label, area in regions.areas.items():
        color = style.tint(known.colors[known.values.index(label)])
        outline = Path(view.to_data(np.asarray(area.vertices)), area.codes)
        ax.add_artist(PathPatch(outline, fc=color, lw=0, zorder=0.1, gid="region"))
    handles: list[Any] = shade_keys(known)
    if points:
        handles = known.scatter(ax, scene.actual[scene.drawn], *scene.coordinates)
        handles += scene.ring_mistakes(ax, *scene.coordinates)
    title = scene.accuracy
    if regions.borders:
        line = _joined(view, regions.borders, color=style.INK, linewidth=1.8)
        line.set(gid="boundary", label="boundary")
        handles.append(ax.add_line(line))
    else:
        only = known.values.index(next(iter(regions.areas)))
        title = f"{scene.no_boundary(only)}\n{title}".strip()
    if contours and models.has_probabilities(model):
        crowd = view.to_unit(np.column_stack(scene.coordinates))
        wrong = (scene.predicted != scene.actual)[scene.drawn] & points
        vital = np.vstack([crowd[wrong], *map(_dotted, regions.borders)])
        cells = 20 if regions.planes is not None and len(known) == 2 else 80
        _probability_contours(
            ax, view, known, crowd if points else crowd[:0], vital, cells
        )

    frame(ax, scene.columns, scene.limits, title)
    style.legend(ax, handles)
    style.note(ax, *notes)
    return ax


def frame(
    ax: Axes, columns: Sequence[Column], limits: Sequence[Limits], title: str = ""
) -> None:
    """Set the limits, ticks and names of axes that show columns."""
    ax.set_xlim(limits[0])
    ax.set_ylim(limits[1])
    for column, axis in zip(columns, (ax.xaxis, ax.yaxis), strict=False):
        column.format_ticks(axis)
    names = [style.shorten(column.name, 56) for column in columns]
    style.label(ax, names[0], "".join(names[1:]), title)


def shade_keys(known: Classes, strength: float = 0.2) -> list[Patch]:
    """Make legend entries for the shaded areas."""
    return [
        Patch(facecolor=style.tint(color, strength), edgecolor=color, label=name)
        for color, name in zip(known.colors, known.names, strict=True)
    ]


def _joined(view: View, lines: Sequence[np.ndarray], **options: Any) -> Line2D:
    """Make one artist of several lines: NaN lifts the pen between them."""
    pieces = [part for line in lines for part in (line, [[np.nan, np.nan]])]
    x, y = view.to_data(np.vstack(pieces[:-1])).T
    return Line2D(x, y, **options)


def _dotted(line: np.ndarray) -> np.ndarray:
    """Return points along a line, straight or traced."""
    return np.linspace(line[0], line[1], 60) if len(line) == 2 else line[::8]


def _probability_contours(
    ax: Axes,
    view: View,
    known: Classes,
    crowd: np.ndarray,
    vital: np.ndarray,
    cells: int,
) -> None:
    """Draw where each class has probability 0.9, and 0.5 if that is no boundary.

    Labels avoid the `crowd` if they can, and those of 0.9 never cover a `vital` point.
    """
    chances = view.probabilities(grid(cells))
    wanted = [(code, 0.9) for code in range(chances.shape[1])]
    if len(wanted) == 2 and models.threshold_of(view.model) != 0.5:
        wanted.insert(0, (1, 0.5))
    for code, level in wanted:
        # Log-odds are linear for a logistic model, so tracing them is exact.
        odds = logit(np.clip(chances[:, code], 1e-15, 1 - 1e-15))
        odds = odds.reshape(cells + 1, -1)
        saturated = np.abs(odds) > 30
        lines = level_lines(np.ma.masked_array(odds, saturated), logit(level))
        if not lines:
            continue
        color = known.colors[code] if level > 0.5 else style.GREY
        name = f"{level:.0%} {style.shorten(known.names[code], 14)}"
        line = _joined(view, lines, color=color, linewidth=1.1, linestyle="--")
        line.set(gid="contour", label=name, zorder=1.5)
        ax.add_line(line)
        spots = np.vstack(lines)
        spot = _clearest(spots, crowd, vital)
        if spot is None and level == 0.5:
            spot = _clearest(spots, np.vstack([crowd, vital]), vital[:0])
        elif spot is None:  # Beside the line, where the class is likelier still.
            spots = np.vstack([spots + shift for shift in BESIDE]).clip(0, 1)
            spots = spots[view.probabilities(spots)[:, code] > level]
            spot = _clearest(spots, crowd, vital)
        if spot is not None:
            corners = (2 * grid(2) - 1) * [0.08, 0.02]
            vital = np.vstack([vital, spot + corners])
            x, y = view.to_data(spot)
            place: dict[str, Any] = {
                "ha": "center",
                "va": "center",
                "bbox": style.BACKING,
            }
            ax.text(x, y, name, fontsize=8, color=style.INK, **place, **style.AS_TYPED)


def _clearest(
    spots: np.ndarray, crowd: np.ndarray, vital: np.ndarray
) -> np.ndarray | None:
    """Pick the spot for a label that is farthest from all points, if one is free."""
    inside = (np.abs(spots - [0.5, 0.48]) < [0.41, 0.36]).all(axis=1)
    spots = spots[inside][:: max(1, inside.sum() // 24)]
    spots = spots[_clearance(spots, vital) > 0.025]
    if not len(spots):
        return None
    return spots[_clearance(spots, np.vstack([crowd, vital])).argmax()]


def _clearance(spots: np.ndarray, points: np.ndarray) -> np.ndarray:
    # A label is about three times as wide as it is high.
    across = np.abs(spots[:, :1] - points[:, 0]) / 3
    up = np.abs(spots[:, 1:] - points[:, 1])
    return np.maximum(across, up).min(axis=1, initial=np.inf)
