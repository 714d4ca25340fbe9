"""The sigmoid over two columns, in three dimensions."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch
from mpl_toolkits.mplot3d.art3d import Poly3DCollection
from scipy.special import logit

from snapline.plot import legends, models, style
from snapline.plot.boundaries import decision_boundary
from snapline.plot.regions import SQUARE, Regions, Window, clip, find_regions, grid
from snapline.plot.rows import MAX_ROWS, Features
from snapline.plot.scene import Scene
from snapline.plot.style import Limits

MESH_CELLS = 40
WIRES = 11


def surface(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    features: Features = None,
    points: bool = True,
    elevation: float = 22,
    azimuth: float = -42,
    xlim: Limits | None = None,
    ylim: Limits | None = None,
    max_rows: int | None = MAX_ROWS,
    ax: Any = None,
) -> Any:
    """Draw the positive class's probability over two columns, and the boundary.

    Rows sit at the height of their label. `elevation` and `azimuth` place the eye, in
    degrees. `ax` must have ``projection="3d"``.

    >>> from snapline import LogisticRegression
    >>> X, y = [[0, 0], [1, 0], [2, 3], [3, 3]], [0, 0, 1, 1]
    >>> surface(LogisticRegression().fit(X, y), X, y).get_zlabel()
    'P(class 1)'
    """
    if ax is not None and ax.name != "3d":
        raise ValueError('surface needs 3-D axes: make ax with projection="3d".')
    scene = Scene(model, X, y, features, [xlim, ylim], max_rows)
    scene.require_two_classes("surface")
    view, known, points = scene.view, scene.classes, points and scene.has_rows
    regions = find_regions(view)
    facets, sides = _facets(view, regions)
    if not regions.borders:
        sides = [known.values.index(*regions.areas)] * len(facets)

    if ax is None:
        ax = style.new_figure().add_axes((0, 0.04, 1, 0.88), projection="3d")
    # Matplotlib sorts whole artists by depth, which would hide points at random.
    ax.computed_zorder = False
    colors = [to_rgba(known.colors[side], 0.4) for side in sides]
    sheet = Poly3DCollection(facets, facecolors=colors, lw=0, antialiased=False)
    sheet.set(gid="surface", zorder=1)
    ax.add_collection3d(sheet, autolim=False)
    ax.plot(*_wires(view).T, color="white", lw=0.6, zorder=1.5)

    handles: list[Any] = known.shade_keys(0.4)
    if points:
        actual = scene.actual[scene.drawn]
        handles = known.scatter(ax, actual, *scene.coordinates, actual)
        for handle in handles:
            handle.set_markersize(0.8 * handle.get_markersize())
    notes = scene.notes(points)
    if regions.borders:
        handles.append(_boundary_plane(ax, view, regions))
    else:
        notes.insert(0, scene.no_boundary(sides[0]))

    ax.set(xlim=scene.limits[0], ylim=scene.limits[1], zlim=(0, 1), zticks=[0, 0.5, 1])
    for column, axis in zip(scene.columns, (ax.xaxis, ax.yaxis), strict=True):
        column.format_ticks(axis, count=4)
        axis.labelpad = 9
    x_name, y_name = (style.shorten(column.name, 28) for column in scene.columns)
    style.label(ax, x_name, y_name, scene.accuracy)
    ax.set_zlabel(f"P({style.shorten(known.names[1], 20)})", **style.AS_TYPED)
    ax.tick_params(labelsize=style.SMALL, pad=0)
    ax.view_init(elevation, azimuth)
    if abs(elevation) > 75:  # Seen end-on, the height's labels would pile up.
        ax.set(zticks=[], zlabel="")
    legends.legend(ax, handles, borderaxespad=0.1)
    legends.note(ax, notes, at=(-0.2, -0.04))
    return ax


def surface_and_boundary(
    model: Any, X: Any = None, y: Any = None, *, ax: Any = None, **options: Any
) -> tuple[Any, Any]:
    """Draw `surface` beside `decision_boundary`, which is the same seen from above.

    `ax` is a pair of axes, the first 3-D. Other options are those of `surface`.

    >>> from snapline import LogisticRegression
    >>> X, y = [[0, 0], [1, 0], [2, 3], [3, 3]], [0, 0, 1, 1]
    >>> [ax.name for ax in surface_and_boundary(LogisticRegression().fit(X, y), X, y)]
    ['3d', 'rectilinear']
    """
    if ax is None:
        figure = style.new_figure((10.5, 4.6))
        ax = (
            figure.add_axes((0, 0.05, 0.47, 0.86), projection="3d"),
            figure.add_axes((0.575, 0.12, 0.41, 0.79)),
        )
    solid, flat = style.pair(ax, "surface_and_boundary")
    surface(model, X, y, ax=solid, **options)
    shared = {k: v for k, v in options.items() if k not in ("elevation", "azimuth")}
    return solid, decision_boundary(model, X, y, ax=flat, **shared)


def _lift(view: Window, points: np.ndarray) -> np.ndarray:
    """Put points of the unit square on the surface."""
    return np.column_stack([view.to_data(points), view.probabilities(points)[:, 1]])


def _facets(view: Window, regions: Regions) -> tuple[list[np.ndarray], list[int]]:
    """Tile the surface with flat pieces, and tell the predicted class of each."""
    if regions.planes is not None:
        strips = _strips(regions.planes)
        corners = _lift(view, np.vstack(strips))
        middles = np.array([strip.mean(axis=0) for strip in strips])
        sides = view.labels(middles) == view.model.classes_[1]
        ends = np.cumsum([len(strip) for strip in strips])
        return np.split(corners, ends[:-1]), sides.astype(int).tolist()

    corners = grid(MESH_CELLS - 1) * (1 - 1 / MESH_CELLS)
    tiles = _lift(view, (corners[:, None] + SQUARE / MESH_CELLS).reshape(-1, 2))
    above = np.array([0, 0, 1, -models.threshold_of(view.model)])
    pieces = [
        (piece, side)
        for tile in tiles.reshape(-1, 4, 3)
        for side, piece in enumerate([clip(tile, -above), clip(tile, above)])
        if len(piece) and (side or tile[:, 2].min() < -above[3])
    ]
    return [piece for piece, _ in pieces], [side for _, side in pieces]


def _strips(planes: np.ndarray) -> list[np.ndarray]:
    """Cut the unit square along the boundary, where a linear model is level."""
    threshold, score = planes
    heights = SQUARE @ score[:2] + score[2]
    levels = np.r_[logit(np.linspace(0, 1, 41)[1:-1]), -7, -5, 5, 7, threshold[2]]
    inner = np.unique(levels[(levels > heights.min()) & (levels < heights.max())])
    edges = np.r_[heights.min() - 1, inner, heights.max() + 1]
    return [
        clip(clip(SQUARE, score - [0, 0, low]), [0, 0, high] - score)
        for low, high in pairwise(edges)
    ]


def _wires(view: Window) -> np.ndarray:
    """Return a net of lines on the surface, which lets the eye read its shape."""
    across, along = np.meshgrid(np.linspace(0, 1, 120), np.linspace(0, 1, WIRES))
    one_way = np.stack([across, along], axis=-1)
    net = np.concatenate([one_way, one_way[..., ::-1]])
    lifted = _lift(view, net.reshape(-1, 2)).reshape(len(net), -1, 3)
    gaps = np.full((len(net), 1, 3), np.nan)
    return np.concatenate([lifted, gaps], axis=1).reshape(-1, 3)


def _boundary_plane(ax: Any, view: Window, regions: Regions) -> Patch:
    """Stand a wall on each border, and mark where it cuts the surface."""
    walls = []
    for border in regions.borders:
        x, y = view.to_data(border).T
        height = np.full(len(x), models.threshold_of(view.model))
        ax.plot(x, y, height, color=style.INK, lw=2, zorder=3, gid="boundary")
        floor, ceiling = (np.column_stack([x, y, np.full(len(x), z)]) for z in (0, 1))
        walls.append(np.vstack([floor, ceiling[::-1]]))
    look: dict[str, Any] = {"facecolor": (0, 0, 0, 0.1), "edgecolor": style.GREY}
    plane = Poly3DCollection(walls, lw=0.8, zorder=1.7, gid="plane", **look)
    ax.add_collection3d(plane, autolim=False)
    return Patch(label="boundary", **look)
