"""Give each class its position, and so its colour, and draw its points."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from snapline.plot import style
from snapline.plot.rows import sample

MAX_CLASSES, MAX_FRACTIONAL_CLASSES = 1_000, 24
MIN_POINTS_PER_CLASS = 20
CROWD = 600  # More points than this are drawn smaller.


class Classes:
    """A model's classes in its own order, or else the sorted labels of the data."""

    def __init__(self, model: Any, y: Any = None, predicted: Any = None) -> None:
        known = classes_of(model)
        given = set() if y is None else _distinct(y)
        if known and given and given.isdisjoint(known):
            raise ValueError(
                f"y has labels such as {_sorted(given)[:5]}, "
                f"but the model's classes are {known[:5]}."
            )
        self.values: list[Any] = known
        self.include(given if predicted is None else given | _distinct(predicted))

    def include(self, labels: Iterable[Any]) -> None:
        """Add the labels that are new, after the others."""
        self.values += _sorted(set(labels).difference(self.values))
        fractions = any(isinstance(v, float) and v % 1 for v in self.values)
        if len(self) > (MAX_FRACTIONAL_CLASSES if fractions else MAX_CLASSES):
            raise ValueError(
                f"There are {len(self):,} different labels, too many to be classes. "
                "To draw a regression, use fit_curve or residuals."
            )
        self.colors = style.class_colors(len(self))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def names(self) -> list[str]:
        """What a legend calls each class: a bare number would say too little."""
        return [v if isinstance(v, str) else f"class {v}" for v in self.plain_values]

    @property
    def plain_values(self) -> list[Any]:
        """The labels, with 1.0 written as 1."""
        return [
            int(v) if isinstance(v, float) and v.is_integer() else v
            for v in self.values
        ]

    def score_names(self, count: int) -> list[str]:
        """Name each of a model's `count` scores."""
        if len(self) == 2 and count == 1:
            return [f"{self.names[1]} against {self.names[0]}"]
        return self.names or [f"output {index}" for index in range(count)]

    def codes(self, y: Any) -> np.ndarray:
        """Return the position of each label."""
        position = {value: code for code, value in enumerate(self.values)}
        labels = as_labels(y)
        if labels.dtype == object:
            return np.array([position[label] for label in labels], dtype=int)
        distinct = _unique(labels)
        codes = np.array([position[label] for label in distinct.tolist()])
        return codes[np.searchsorted(distinct, labels)]

    def scatter(self, ax: Axes, codes: np.ndarray, *coordinates: Any) -> list[Line2D]:
        """Draw each class's points. Shapes differ too, for print without colour."""
        size, edge = (3.5, 0.2) if len(codes) > CROWD else (5.5, 0.4)
        handles = []
        for code, (shape, scale) in zip(range(len(self)), cycle(style.MARKERS)):
            # A line's markers are stamped from one picture, much faster than `scatter`.
            handles += ax.plot(
                *(values[codes == code] for values in coordinates),
                shape,
                markersize=scale * size,
                markeredgecolor="white",
                markeredgewidth=edge,
                color=self.colors[code],
                label=self.names[code],
                gid="points",
                zorder=2 - np.mean(codes == code) / 10,  # Rare classes go on top.
            )
        return handles

    def shade_keys(self, strength: float = 0.2) -> list[Patch]:
        """Make legend entries for the classes' shaded areas."""
        return [
            Patch(facecolor=style.tint(color, strength), edgecolor=color, label=name)
            for color, name in zip(self.colors, self.names, strict=True)
        ]


def classes_of(model: Any) -> list[Any]:
    """Return the classes of an estimator or a table's model; a regression has none."""
    classes = getattr(model, "classes_", getattr(model, "classes", None))
    return [] if classes is None else np.asarray(classes).tolist()


def points_to_draw(codes: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Sample the usable rows, topped up so that a rare class stays in sight."""
    rows = np.flatnonzero(usable)
    chosen = rows[sample(len(rows))]
    counts = np.bincount(codes[chosen], minlength=codes.max() + 1)
    rare = [
        rows[codes[rows] == code][:MIN_POINTS_PER_CLASS]
        for code in np.flatnonzero(counts < MIN_POINTS_PER_CLASS)
    ]
    return _unique(np.concatenate([chosen, *rare]))


def jittered(codes: np.ndarray, spread: float) -> np.ndarray:
    """Add offsets that part overlapping points, the same ones each time."""
    return codes + np.random.default_rng(0).uniform(-spread, spread, len(codes))


def as_labels(y: Any) -> np.ndarray:
    """Flatten a column of labels; one-hot rows and probabilities give a position."""
    y = np.asarray(y)
    if y.ndim == 2 and y.shape[1] > 1:
        return y.argmax(axis=1)
    return y.ravel()


def _distinct(y: Any) -> set[Any]:
    labels = as_labels(y)
    found = set(labels if labels.dtype == object else _unique(labels).tolist())
    # NaN and pandas' NA do not equal themselves.
    if any(v is None or str(v == v) != "True" for v in found):
        raise ValueError("y has missing labels. Drop those rows first.")
    return found


def _unique(values: np.ndarray) -> np.ndarray:
    # Asking for counts makes NumPy sort, several times quicker here than its hashing.
    return np.unique(values, return_counts=True)[0]


def _sorted(labels: set[Any]) -> list[Any]:
    return sorted(labels, key=lambda label: (isinstance(label, str), label))
