"""Lines of equal probability, each with a label where it hides the least."""

import numpy as np
from contourpy import LineType, contour_generator
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.special import logit

from snapline.plot import models, style
from snapline.plot.regions import Regions, Window, grid
from snapline.plot.scene import Scene

# On the unit square: points that outline a label, and moves that take it off its line.
LABEL = (2 * grid(2) - 1) * [0.08, 0.02]
BESIDE = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) * [0.085, 0.032]


def draw_contours(ax: Axes, scene: Scene, regions: Regions, points: bool) -> None:
    """Draw where each class has probability 0.9, and 0.5 if that is no boundary.

    Labels avoid the crowd of points if they can. Those of 0.9 never cover what is
    vital: a mistake, the boundary or another label.
    """
    view, known = scene.view, scene.classes
    crowd = view.to_unit(np.column_stack(scene.coordinates))
    vital = np.vstack([crowd[scene.wrong & points], *map(_dotted, regions.borders)])
    crowd = crowd if points else crowd[:0]
    # Log-odds are linear for a logistic model, so tracing them on few cells is exact.
    cells = 20 if regions.planes is not None and len(known) == 2 else 80
    odds = logit(np.clip(view.probabilities(grid(cells)), 1e-15, 1 - 1e-15))
    wanted = [(code, 0.9) for code in range(odds.shape[1])]
    if len(wanted) == 2 and models.threshold_of(view.model) != 0.5:
        wanted.insert(0, (1, 0.5))
    for code, level in wanted:
        if not (lines := _trace(odds[:, code].reshape(cells + 1, -1), logit(level))):
            continue
        color = known.colors[code] if level > 0.5 else style.GREY
        name = f"{level:.0%} {style.shorten(known.names[code], 14)}"
        line = Line2D(*view.path(lines), c=color, lw=1.1, ls="--", zorder=1.5)
        ax.add_artist(line).set(gid="contour", label=name)
        spot = _label_spot(view, np.vstack(lines), code, level, crowd, vital)
        if spot is not None:
            vital = np.vstack([vital, spot + LABEL])
            x, y = view.to_data(spot)
            text = ax.text(x, y, name, size=8, color=style.INK, **style.AS_TYPED)
            text.set(ha="center", va="center", bbox=style.BACKING)


def _trace(odds: np.ndarray, level: float) -> list[np.ndarray]:
    """Trace one level of the log-odds on a grid, where they are not saturated."""
    heights = np.ma.masked_array(odds, np.abs(odds) > 30)
    tracer = contour_generator(z=heights, line_type=LineType.Separate)
    return [np.asarray(line) / (len(odds) - 1) for line in tracer.lines(level)]


def _dotted(line: np.ndarray) -> np.ndarray:
    """Return points along a line, straight or traced."""
    return np.linspace(line[0], line[1], 60) if len(line) == 2 else line[::8]


def _label_spot(
    view: Window,
    line: np.ndarray,
    code: int,
    level: float,
    crowd: np.ndarray,
    vital: np.ndarray,
) -> np.ndarray | None:
    """Place a label on its line, or else beside it, where the class is likelier."""
    spot = _clearest(line, crowd, vital)
    if spot is not None:
        return spot
    if level == 0.5:
        return _clearest(line, np.vstack([crowd, vital]), vital[:0])
    spots = np.vstack([line + shift for shift in BESIDE]).clip(0, 1)
    return _clearest(spots[view.probabilities(spots)[:, code] > level], crowd, vital)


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
