"""Training as a film."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from snapline.files import atomic_write
from snapline.plot import models, style
from snapline.plot.boundaries import decision_boundary
from snapline.plot.regression import fit_curve
from snapline.plot.sigmoids import sigmoid

FINAL_PAUSE_MS = 1_500


def animate(
    model: Any,
    X: Any,
    y: Any,
    path: str | os.PathLike[str],
    *,
    frames: int = 40,
    fps: float = 8,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Save a GIF of the boundary or curve as training moved it. `ax` keeps the end.

    The model needs a `history_`. Early epochs get more of the `frames`, since they move
    most, and `fps` of them show in a second. Other options go to `decision_boundary`,
    `sigmoid` or `fit_curve`.

    >>> from tempfile import TemporaryDirectory
    >>> from snapline import GradientDescent, LogisticRegression
    >>> X, y = [[0, 0], [1, 0], [2, 3], [3, 3]], [0, 0, 1, 1]
    >>> model = LogisticRegression(solver=GradientDescent(epochs=3)).fit(X, y)
    >>> with TemporaryDirectory() as folder:
    ...     animate(model, X, y, f"{folder}/training.gif").get_title()[:12]
    'Epoch 3 of 3'
    """
    if Path(path).suffix.lower() != ".gif":
        raise ValueError(f"animate writes a GIF, so the path must end in .gif: {path}")
    if frames < 1 or not 0 < fps <= 50:
        raise ValueError(f"Need frames >= 1 and 0 < fps <= 50, not {frames} and {fps}.")
    record = models.history_of(model)
    total = models.recorded_epochs(model)
    draw: Any = fit_curve
    if hasattr(model, "classes_"):
        features = options.get("features")
        shown = model.n_features_in_ if features is None else np.size(features)
        draw = sigmoid if shown == 1 else decision_boundary

    ax, pictures = style.plain_axes(ax), []
    for epoch in _epochs(total, frames):
        for artist in [*ax.lines, *ax.patches, *ax.texts]:
            artist.remove()
        draw(models.at_epoch(model, epoch), X, y, ax=ax, **options)
        heading = f"Epoch {epoch:,} of {total:,}"
        if "loss" in record:
            heading += f",  loss {style.number(record['loss'][epoch - 1])}"
        scores = ax.get_title().splitlines()[-1:]
        style.label(ax, ax.get_xlabel(), ax.get_ylabel(), style.lines(heading, *scores))
        pictures.append(style.snapshot(ax.get_figure(root=True)))

    first, *rest = pictures
    pauses = [1000 / fps] * len(rest) + [FINAL_PAUSE_MS]
    with atomic_write(path) as draft:
        first.save(draft, save_all=True, append_images=rest, duration=pauses, loop=0)
    return ax


def _epochs(total: int, frames: int) -> list[int]:
    """Choose different epochs, ever farther apart, that end with the last."""
    frames = min(frames, total)
    if frames == 1:
        return [total]
    skipped = (total - frames) * np.linspace(0, 1, frames) ** 3
    return (np.arange(1, frames + 1) + skipped.round().astype(int)).tolist()
