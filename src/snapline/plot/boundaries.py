"""Classes and decision boundaries on the plane of two columns."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from snapline.plot import legends, models, style
from snapline.plot.contours import draw_contours
from snapline.plot.labels import Classes, jittered, points_to_draw
from snapline.plot.regions import find_regions
from snapline.plot.rows import MAX_ROWS, Features, PlottedRows, frame, placed
from snapline.plot.scene import Scene
from snapline.plot.style import Limits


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
    rows = PlottedRows(X, y, max_rows)
    columns = [rows.column(index) for index in rows.find(features, [1, 2])]
    finite = placed(columns)
    actual = np.zeros(rows.count, dtype=int) if y is None else rows.y
    known = Classes(SimpleNamespace(classes_=labels), actual)
    if y is None:
        known.colors = [style.GREY]
    codes = known.codes(actual)
    drawn = points_to_draw(codes, finite)
    coordinates = [column.values[drawn] for column in columns]
    limits = [style.padded(column.values[finite]) for column in columns]
    if len(columns) == 1:  # Each class gets a strip, which a tick names.
        ax = style.fitted_axes(ax)
        known.scatter(ax, codes[drawn], *coordinates, jittered(codes[drawn], 0.2))
        frame(ax, columns, [*limits, (-0.6, len(known) - 0.4)])
        names = [style.shorten(name) if y is not None else "" for name in known.names]
        ax.set_yticks(range(len(known)), names, **style.AS_TYPED)
        handles = []
    else:
        ax = style.plain_axes(ax)
        handles = known.scatter(ax, codes[drawn], *coordinates)
        frame(ax, columns, limits)
    notes = rows.point_notes(finite, len(drawn))
    legends.beside_data(ax, [] if y is None else handles, notes)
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
        names = [*scene.classes.names, "boundary", "mistake"]
        roomy = legends.with_room(ax, scene.limits[1], names, notes)
        scene.limits[1] = scene.rows.within_bounds(scene.columns[1], roomy)
    view, known = scene.view, scene.classes
    regions = find_regions(view)
    known.include(regions.areas)
    title = scene.accuracy
    if not regions.borders:
        only = known.values.index(next(iter(regions.areas)))
        title = style.lines(scene.no_boundary(only), title)
    frame(ax, scene.columns, scene.limits, title)

    for label, area in regions.areas.items():
        color = style.tint(known.colors[known.values.index(label)])
        outline = Path(view.to_data(np.asarray(area.vertices)), area.codes)
        ax.add_artist(PathPatch(outline, fc=color, lw=0, zorder=0.1, gid="region"))
    handles: list[Any] = [] if points else known.shade_keys()
    if points:
        handles += known.scatter(ax, scene.actual[scene.drawn], *scene.coordinates)
        handles += scene.ring_mistakes(ax, *scene.coordinates)
    if regions.borders:
        line = Line2D(*view.path(regions.borders), color=style.INK, linewidth=1.8)
        line.set(gid="boundary", label="boundary")
        handles.append(ax.add_line(line))
    if contours and models.has_probabilities(model):
        draw_contours(ax, scene, regions, points)
    legends.legend(ax, handles)
    legends.note(ax, notes)
    return ax
