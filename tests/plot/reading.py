"""Read back what a plot drew."""

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.text import Text

import snapline as sl
from snapline import plot


def by_hand(coef, intercept, threshold=0.5):
    return sl.LogisticRegression.from_parameters(
        coef=coef, intercept=intercept, threshold=threshold
    )


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def vertices(ax, gid):
    points = np.vstack([line.get_xydata() for line in drawn(ax, gid)])
    return points[np.isfinite(points).all(axis=1)]


def words(ax):
    """All the text of the figure, after rendering it."""
    ax.figure.canvas.draw()
    return "\n".join(text.get_text() for text in ax.figure.findobj(Text))


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def shaded_class(ax, points, count=2):
    """Tell from the rendered pixels which class's colour lies under each point."""
    for artist in [*ax.lines, *ax.texts, ax.get_legend()]:
        artist.set_visible(False)
    ax.figure.canvas.draw()
    across, up = ax.transData.transform(points).astype(int).T
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1][up, across, :3] / 255
    # Mixing with white keeps the direction of a colour's distance from white.
    inks = 1 - np.array([to_rgb(color) for color in plot.class_colors(count)])
    likeness = _unit(1 - pixels) @ _unit(inks).T
    return np.where(likeness.max(axis=1) > 0.999, likeness.argmax(axis=1), -1)


def spots(ax, count=400):
    """Random points within the axes, in the data's units."""
    inside = np.random.default_rng(0).uniform(0.02, 0.98, (count, 2))
    return (ax.transAxes - ax.transData).transform(inside)


def _unit(vectors):
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
