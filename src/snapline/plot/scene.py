"""Gather what the pictures of a classifier share: columns, classes and mistakes."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.special import logit
from sklearn.base import is_regressor

from snapline.plot import models, style
from snapline.plot.labels import CROWD, Classes, points_to_draw
from snapline.plot.regions import Window
from snapline.plot.rows import Features, placed
from snapline.plot.style import Limits


class Scene:
    """A classifier and the rows to draw with it, on one or two columns."""

    def __init__(
        self,
        model: Any,
        X: Any,
        y: Any,
        features: Features,
        limits: Sequence[Limits | None],
        max_rows: int | None,
    ) -> None:
        if not hasattr(model, "predict"):
            raise TypeError(
                f"The first argument must be a model, but {type(model).__name__} has "
                "no predict. To draw the data alone, use plot.classes."
            )
        is_table = models.is_table_model(model)
        if (is_table and not model.classes) or (
            hasattr(model, "__sklearn_tags__") and is_regressor(model)
        ):
            raise ValueError(
                f"{type(models.final_step(model)).__name__} is a regression model and "
                "has no classes. Draw it with fit_curve or residuals."
            )
        self.model, self.has_rows = model, X is not None
        if X is None and not is_table:
            X, y = _rows_around_boundary(model, limits), None
        self.rows = rows = models.plotted_rows(model, X, y, max_rows)
        self.columns = models.model_columns(model, rows, features, [len(limits)])
        if not self.has_rows:
            self.model = model = models.without_names(model)
        self.finite = placed(self.columns)
        self.limits = [
            _checked(given)
            if given is not None
            else rows.within_bounds(c, style.padded(c.values[self.finite]))
            for given, c in zip(limits, self.columns, strict=True)
        ]
        predicted = models.predict_labels(model, rows.only(self.finite))
        self.classes = Classes(model, rows.y, predicted)
        self.predicted = np.zeros(rows.count, dtype=int)
        self.predicted[self.finite] = self.classes.codes(predicted)
        self.actual = self.predicted if rows.y is None else self.classes.codes(rows.y)
        self.drawn = points_to_draw(self.actual, self.finite)
        self.wrong = (self.predicted != self.actual)[self.drawn]

    @property
    def view(self) -> Window:
        """The model, seen through the current limits."""
        return Window(self.model, self.rows, self.columns, self.limits)

    @property
    def coordinates(self) -> list[np.ndarray]:
        """The drawn rows' values in each shown column."""
        return [column.values[self.drawn] for column in self.columns]

    @property
    def accuracy(self) -> str:
        """The share of right predictions, in words, if there are labels."""
        if self.rows.y is None:
            return ""
        right = (self.predicted == self.actual)[self.finite]
        wrong = np.count_nonzero(~right)
        return f"Accuracy {right.mean():.1%} ({wrong:,} of {len(right):,} wrong)"

    def ring_mistakes(self, ax: Axes, *coordinates: Any) -> list[Line2D]:
        """Ring the drawn rows that the model gets wrong, if there are labels."""
        if self.rows.y is None:
            return []
        size, edge = (6, 0.5) if len(self.drawn) > CROWD else (10, 0.9)
        return ax.plot(
            *(values[self.wrong] for values in coordinates),
            "o",
            markersize=size,
            markerfacecolor="none",
            markeredgecolor=style.INK,
            markeredgewidth=edge,
            label="mistake",
            gid="mistakes",
        )

    def notes(self, points: bool) -> list[str]:
        """Say what the picture leaves out."""
        drawn = len(self.drawn) if points else None
        held = self.rows.held_note(self.columns)
        return [held, *self.rows.point_notes(self.finite, drawn)]

    def no_boundary(self, code: int) -> str:
        """Say why the picture has one colour."""
        name = style.shorten(self.classes.names[code], 24)
        return f"No boundary in view: all is predicted as {name}"

    def require_two_classes(self, plot: str) -> None:
        """Refuse a model that one sigmoid cannot describe."""
        if len(self.classes) != 2:
            raise ValueError(
                f"{plot} draws two classes, but there are {len(self.classes)}: "
                f"{self.classes.values[:6]}. Use decision_boundary for more."
            )


def _checked(limits: Limits) -> Limits:
    low, high = (
        float(dates.date2num(end) if isinstance(end, date | np.datetime64) else end)
        for end in limits
    )
    if not (np.isfinite(high - low) and low < high):
        raise ValueError(f"Limits must be finite, the lower one first: {limits}.")
    return low, high


def _rows_around_boundary(model: Any, limits: Sequence[Limits | None]) -> np.ndarray:
    """Stand in for missing data: two corners of a window that holds the boundary."""
    if all(given is not None for given in limits):
        return np.transpose([_checked(given) for given in limits if given is not None])
    if not hasattr(model, "coef_"):
        window = "xlim=" + " and ylim=" * (len(limits) - 1)
        raise ValueError(f"Pass X, or {window}, to say where to draw this model.")
    coef = models.weights_of(model)
    intercept = np.broadcast_to(model.intercept_, len(coef))
    if len(coef) > 1:
        coef, intercept = coef[1:] - coef[0], intercept[1:] - intercept[0]
    centre = np.linalg.lstsq(coef, -intercept)[0]
    # A score of 6 either way takes the sigmoid from 0.002 to 0.998.
    cut = abs(logit(np.clip(models.threshold_of(model), 1e-15, 1 - 1e-15)))
    reach = max(6, cut + 2) / (np.linalg.norm(coef, axis=1).max() or 1)
    return np.array([centre - reach, centre + reach])
