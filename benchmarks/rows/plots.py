"""Plots of a fitted model, from a new figure to its pixels."""

import io
from functools import partial

import numpy as np

from benchmarks.race import Row


def _blobs(rows):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=rows)
    return rng.normal(size=(rows, 2)) + y[:, None] * [2.0, 1.5], y


def _ours(model, X, y):
    from snapline import plot

    return plot.decision_boundary(model, X, y)


def _display_in_full(model, X, y):
    """Everything that snapline draws, from one grid of the default size."""
    from sklearn.inspection import DecisionBoundaryDisplay

    shown = DecisionBoundaryDisplay.from_estimator(
        model, X, response_method="predict_proba", levels=[0, 0.5, 1], alpha=0.2
    )
    ax, wrong = shown.ax_, model.predict(X) != y
    ax.clabel(ax.contour(shown.xx0, shown.xx1, shown.response, [0.1, 0.5, 0.9]))
    for label in model.classes_:
        ax.scatter(*X[y == label].T, edgecolor="white", label=f"class {label}")
    ax.scatter(*X[wrong].T, facecolor="none", edgecolor="black", label="mistake")
    title = f"Accuracy {1 - wrong.mean():.1%} ({wrong.sum()} of {len(y)} wrong)"
    ax.set(xlabel="x0", ylabel="x1", title=title)
    ax.legend(loc="upper center", ncols=3)
    return ax


def _rendered(draw, *arguments):
    ax = draw(*arguments)
    ax.figure.canvas.draw()
    return ax


def _ours_as_png(*arguments):
    from snapline import plot

    ax = _ours(*arguments)
    plot.to_png(ax)
    return ax


def _display_as_png(*arguments):
    """Saved as a notebook saves a figure."""
    ax = _display_in_full(*arguments)
    ax.figure.savefig(io.BytesIO(), format="png", bbox_inches="tight")
    return ax


def _drawing(draw, X, y):
    import matplotlib.pyplot as plt
    from sklearn import linear_model

    plt.switch_backend("agg")
    plt.close("all")
    # Both sides draw the same model, so that only the drawing differs.
    model = linear_model.LogisticRegression().fit(X[:1000], y[:1000])
    return lambda: (model, draw(model, X, y))


def _misleading_share(answer, X, y):
    """Return 1 plus the share of the picture whose colour tells the wrong side."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    model, ax = answer
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    spots = ax.transAxes.transform(np.random.default_rng(0).random((5000, 2)))
    sides = model.predict(ax.transData.inverted().transform(spots))
    across, up = spots.astype(int).T
    pixels = np.asarray(canvas.buffer_rgba())[::-1][up, across]
    colors = np.unique(pixels, axis=0, return_inverse=True)[1].ravel()
    counts = np.stack([np.bincount(colors, sides == side) for side in (0, 1)])
    return 1 + counts.min(axis=0).sum() / len(spots)


def _race(name, goal, rows, ours, peer_name, peer):
    data, peers = partial(_blobs, rows), {peer_name: lambda: peer}
    return Row(name, goal, data, lambda: ours, peers, _misleading_share, _drawing, 0.05)


OURS = partial(_rendered, _ours)
FULL = "DecisionBoundaryDisplay, in full", partial(_rendered, _display_in_full)

ROWS = [
    _race("Plot a boundary, 10,000 rows", 2, 10_000, OURS, *FULL),
    _race("Plot to PNG for a slider", 2, 400, _ours_as_png, FULL[0], _display_as_png),
]
