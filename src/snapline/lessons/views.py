"""Pictures and tables that the lessons put together from `snapline.plot`."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from snapline import plot
from snapline.measures import mean_squared_error
from snapline.plot import style


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a Markdown table, with floats to four decimals.

    >>> print(table(["Fit", "MSE"], [["line", 0.28507]]))
    | Fit | MSE |
    | :-- | --: |
    | line | 0.2851 |
    """
    lines = [header, [":--"] + ["--:"] * (len(header) - 1), *rows]
    cells = ([f"{c:.4f}" if isinstance(c, float) else str(c) for c in r] for r in lines)
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def regression_scores(fits: dict[str, tuple[Any, Any, Any]]) -> str:
    """Tabulate, by name, a pipeline with its training pair and its test pair."""
    rows = [
        [
            name,
            *(mean_squared_error(y, model.predict(X)) for X, y in pairs),
            np.linalg.norm(model[-1].coef_),
        ]
        for name, (model, *pairs) in fits.items()
    ]
    return table(["Fit", "Train MSE", "Test MSE", "Coefficient norm"], rows)


def classifier_scores(models: dict[str, Any], X: Any, y: Any) -> str:
    """Tabulate, by name, the weights and scores of classifiers with two inputs."""
    measures = ["accuracy", "precision", "recall"]
    rows = []
    for name, model in models.items():
        scores = model.evaluate(X, y)
        shares = [f"{scores[measure]:.1%}" for measure in measures]
        rows.append([name, *model.coef_[0], model.intercept_[0], *shares])
    return table(["Fit", "w₀", "w₁", "Bias", *map(str.capitalize, measures)], rows)


def training(model: Any, X: Any, y: Any, epoch: int, metric: str = "loss") -> Any:
    """Draw the boundary after an epoch, beside that epoch's place in the history."""
    values = model.history_[metric]
    epoch = min(epoch, len(values))
    left, right = _pair()
    plot.decision_boundary(plot.at_epoch(model, epoch), X, y, contours=False, ax=left)
    plot.history(model, metric, ax=right)
    right.plot(epoch, values[epoch - 1], "o", color=style.ORANGE, markersize=9)
    right.get_legend().remove()
    title = f"Epoch {epoch:,} of {len(values):,}: {metric} {values[epoch - 1]:.4g}"
    style.label(right, "Epoch", right.get_ylabel(), title)
    return left, right


def with_and_without_labels(X: Any, y: Any) -> Any:
    """Draw the rows as a supervised learner sees them, and as clustering does."""
    left, right = _pair()
    plot.classes(X, y, ax=left).set_title("Supervised: inputs with labels", size=11)
    plot.classes(X, ax=right).set_title("Clustering: the inputs alone", size=11)
    right.set_ylim(left.get_ylim())
    return left, right


def samples(X: Any, y: Any, names: Sequence[object]) -> Any:
    """Draw the first picture of each class. A row of X holds a square of pixels."""
    side = math.isqrt(X.shape[1])
    axes = style.new_figure((8.4, 1.15)).subplots(1, len(names))
    axes[0].figure.subplots_adjust(left=0.01, right=0.99, bottom=0.02, top=0.78)
    for code, (ax, name) in enumerate(zip(axes, names, strict=True)):
        ax.imshow(X[np.argmax(y == code)].reshape(side, side), cmap="gray_r")
        ax.set(xticks=[], yticks=[])
        ax.set_title(str(name), size=style.SMALL)
    return axes


def _pair() -> Any:
    margins = {"left": 0.08, "right": 0.98, "bottom": 0.13, "top": 0.87, "wspace": 0.24}
    return style.new_figure((8.6, 4.1)).subplots(1, 2, gridspec_kw=margins)
