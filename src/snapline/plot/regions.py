"""Find where a classifier predicts each class, on the plane of two columns.

The geometry is worked out on the unit square, so the columns' units never matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from contourpy import FillType, LineType, contour_generator
from matplotlib.path import Path
from scipy.ndimage import uniform_filter1d

from snapline.plot import models
from snapline.plot.rows import Column, PlottedRows
from snapline.plot.style import Limits

SQUARE = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])
COARSE_CELLS = 100
FINE_CELLS_PER_COARSE = 6


@dataclass
class Window:
    """A model, seen through a window on one or two of its columns."""

    model: Any
    rows: PlottedRows
    columns: Sequence[Column]
    limits: Sequence[Limits]

    def to_data(self, points: np.ndarray) -> np.ndarray:
        """Map points of the unit square to the columns' units."""
        low, high = np.transpose(self.limits)
        return low + points * (high - low)

    def to_unit(self, points: np.ndarray) -> np.ndarray:
        """Map points in the columns' units to the unit square."""
        low, high = np.transpose(self.limits)
        return (points - low) / (high - low)

    def path(self, lines: Sequence[np.ndarray]) -> np.ndarray:
        """Join lines on the unit square into one x and y: NaN lifts the pen."""
        pieces = [part for line in lines for part in (line, [[np.nan, np.nan]])]
        return self.to_data(np.vstack(pieces[:-1])).T

    def inputs(self, points: np.ndarray) -> Any:
        """Make the model's input for points of the unit square."""
        return self.rows.varying(self.columns, self.to_data(points))

    def labels(self, points: np.ndarray) -> np.ndarray:
        """Predict the label at each point."""
        return models.predict_labels(self.model, self.inputs(points))

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        """Predict the probability of each class at each point."""
        return models.probabilities(self.model, self.inputs(points))


@dataclass
class Regions:
    """The area of each predicted label, and the lines between the areas."""

    areas: dict[Any, Path]
    borders: list[np.ndarray]
    # For a linear model: each class's score at (u, v) is its row times (u, v, 1).
    planes: np.ndarray | None = None


def find_regions(view: Window) -> Regions:
    """Return exact polygons for a linear model, and traced outlines for any other."""
    return _linear_regions(view) or _traced_regions(view)


def grid(cells: int) -> np.ndarray:
    """Return the corners of a grid on the unit square, row by row."""
    steps = np.linspace(0, 1, cells + 1)
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)


def clip(polygon: np.ndarray, plane: np.ndarray) -> np.ndarray:
    """Keep the part of a convex polygon where ``plane @ (*point, 1) >= 0``."""
    heights = (polygon @ plane[:-1] + plane[-1]).tolist()
    kept = []
    for index, height in enumerate(heights):
        before = heights[index - 1]
        if (before < 0) != (height < 0):
            start, end = polygon[index - 1], polygon[index]
            kept.append(start + before / (before - height) * (end - start))
        if height >= 0:
            kept.append(polygon[index])
    return np.reshape(kept, (-1, len(plane) - 1))


def _linear_regions(view: Window) -> Regions | None:
    """Read straight boundaries off the scores, and check them against `predict`.

    Asking the model rather than its `coef_` serves scaled pipelines and slices too.
    """
    model = view.model
    if not (hasattr(model, "decision_function") and hasattr(model, "classes_")):
        return None
    probes = np.vstack([[[0, 0], [1, 0], [0, 1]], grid(6)])
    scores = np.asarray(model.decision_function(view.inputs(probes)), float)
    scores = scores.reshape(len(probes), -1)
    if scores.shape[1] == 1:
        cut = np.clip(models.score_threshold_of(model), -1e300, 1e300)
        scores = np.column_stack([np.full(len(probes), cut), scores])
    planes = np.column_stack([scores[1] - scores[0], scores[2] - scores[0], scores[0]])
    misfit = np.abs(probes @ planes[:, :2].T + planes[:, 2] - scores).max()
    labels = np.asarray(model.classes_).tolist()
    if len(planes) != len(labels) or not misfit <= 1e-5 * np.abs(planes[:, :2]).max():
        return None

    polygons = {}
    for code, plane in enumerate(planes):
        polygon = SQUARE
        for rival in np.delete(planes, code, axis=0):
            polygon = clip(polygon, plane - rival)
        if _area(polygon) > 1e-12:  # A class may only touch a corner or an edge.
            polygons[code] = polygon
    just_inside = [p + 1e-4 * (p.mean(axis=0) - p) for p in polygons.values()]
    expected = [labels[code] for code, polygon in polygons.items() for _ in polygon]
    if view.labels(np.vstack(just_inside)).tolist() != expected:
        return None

    borders = []
    for code, rival in combinations(polygons, 2):
        polygon, gap = polygons[code], planes[code] - planes[rival]
        tied = np.abs(polygon @ gap[:2] + gap[2]) <= 1e-9 * np.abs(gap).max()
        if tied.sum() > 1:
            borders.append(polygon[tied])
    areas = {
        labels[code]: Path(np.vstack([polygon, polygon[:1]]), closed=True)
        for code, polygon in polygons.items()
    }
    return Regions(areas, borders, planes)


def _area(polygon: np.ndarray) -> float:
    u, v = polygon.T
    return abs(u @ np.roll(v, 1) - v @ np.roll(u, 1)) / 2


def _traced_regions(view: Window) -> Regions:
    """Predict on a coarse grid, then pixel by pixel only where the label changes."""
    position: dict[Any, int] = {}

    def codes_at(points: np.ndarray) -> np.ndarray:
        labels = view.labels(points).tolist()
        return np.array([position.setdefault(v, len(position)) for v in labels])

    coarse = codes_at(grid(COARSE_CELLS)).reshape(COARSE_CELLS + 1, -1)
    if len(position) > 200:
        raise ValueError(
            f"{type(view.model).__name__}.predict gives numbers rather than classes. "
            "To draw a regression, use fit_curve or residuals."
        )
    corner = coarse[:-1, :-1]
    mixed = (
        (corner != coarse[1:, :-1])
        | (corner != coarse[:-1, 1:])
        | (corner != coarse[1:, 1:])
    )
    cells = COARSE_CELLS * FINE_CELLS_PER_COARSE
    parent = np.minimum(np.arange(cells + 1) // FINE_CELLS_PER_COARSE, COARSE_CELLS - 1)
    fine = corner[parent][:, parent]
    v, u = np.nonzero(mixed[parent][:, parent])
    if len(u):
        fine[v, u] = codes_at(np.column_stack([u, v]) / cells)

    areas, borders = {}, []
    for label, code in position.items():
        tracer = contour_generator(
            z=fine == code,
            fill_type=FillType.ChunkCombinedCode,
            line_type=LineType.Separate,
        )
        outline: Any = tracer.filled(0.5, 2)
        (vertices,), (path_codes,) = outline
        if vertices is not None:
            areas[label] = Path(vertices / cells, path_codes)
            if code:  # The first area's border is that of its neighbours.
                borders += [_smoothed(line) / cells for line in tracer.lines(0.5)]
    return Regions(areas, borders)


def _smoothed(line: Any) -> np.ndarray:
    """Take the pixel steps out of a traced line."""
    inner = uniform_filter1d(line, 7, axis=0, mode="nearest")[1:-1]
    return np.vstack([line[0], inner, line[-1]])
