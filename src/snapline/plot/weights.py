"""A model's coefficients, as bars or as pictures."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patches import Patch
from scipy import sparse

from snapline.plot import legends, models, style
from snapline.plot.labels import Classes
from snapline.plot.rows import MAX_ROWS, Features, PlottedRows, find_features

MAX_BARS = 240
MAX_IMAGES = 100


def coefficients(
    model: Any,
    X: Any = None,
    *,
    features: Features = None,
    top: int = 20,
    names: Sequence[str] | None = None,
    max_rows: int | None = MAX_ROWS,
    ax: Axes | None = None,
) -> Axes:
    """Draw the `top` largest coefficients as bars, or those that `features` names.

    With `X`, each is multiplied by its column's standard deviation, which makes columns
    in different units comparable. A bar has the colour of the class that it favours.

    >>> from snapline import LinearRegression
    >>> model = LinearRegression().fit([[0, 0], [1, 0], [0, 1]], [0, 1, -3])
    >>> ax = coefficients(model, names=["age", "debt"])
    >>> [tick.get_text() for tick in ax.get_yticklabels()]
    ['debt', 'age']
    """
    weights, measure, notes = models.weights_of(model), "Coefficient", []
    terms = models.weight_names(model, weights.shape[1], names)
    if X is not None:
        rows = models.plotted_rows(model, X, None, max_rows)
        weights = weights * _spread(model, rows, weights.shape[1])
        measure = "Coefficient \N{MULTIPLICATION SIGN} standard deviation of the column"
        notes.append(rows.sample_note())
    if features is not None:
        shown = find_features(terms, features)
    else:
        room = max(1, 60 // len(weights)) if len(weights) > 1 else top
        count = max(0, min(top, room))
        shown = np.argsort(-np.abs(weights).max(axis=0), kind="stable")[:count].tolist()
        if len(shown) < len(terms):
            notes.insert(0, f"The {len(shown)} largest of {len(terms):,} coefficients")
    bars = len(shown) * len(weights)
    if not 0 < bars <= MAX_BARS:
        raise ValueError(
            f"This plot holds 1 to {MAX_BARS} bars, not {bars:,}. "
            "Choose columns with features= or top=."
        )

    height = 1.5 + len(shown) * max(0.26, 0.12 * len(weights) + 0.1)
    ax = style.fitted_axes(ax, (6.4, max(height, 2.4)))
    draw = _signed_bars if len(weights) == 1 else _grouped_bars
    handles = draw(ax, weights[:, shown], Classes(model))
    ax.axvline(0, color=style.INK, lw=0.8)
    ticks = [style.shorten(terms[index], 32) for index in shown]
    ax.set_yticks(range(len(shown)), ticks, **style.AS_TYPED)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    style.label(ax, measure, "", style.lines(*notes))
    legends.beside_data(ax, handles)
    return ax


def _spread(model: Any, rows: PlottedRows, width: int) -> np.ndarray:
    """Return the standard deviation of each column that the coefficients multiply."""
    models.keep_inputs(model, rows)
    X = rows.native
    if models.is_table_model(model):
        from snapline.plot.tables import terms_of

        X = terms_of(model, rows)
    if len(getattr(model, "steps", ())) > 1:
        X = model[:-1].transform(X)
    if getattr(last := models.final_step(model), "levels_", None):
        X = last._new_rows(X)[0]
    if X.shape[1] != width:
        raise ValueError(f"The model takes {width} columns, but X has {X.shape[1]}.")
    if not hasattr(X, "tocsr"):
        return np.nanstd(np.asarray(X, float), axis=0)
    X = sparse.csr_array(X.tocsr(), dtype=float)
    return np.sqrt(np.maximum((X * X).mean(axis=0) - X.mean(axis=0) ** 2, 0))


def _signed_bars(ax: Axes, weights: np.ndarray, known: Classes) -> list[Any]:
    (values,) = weights
    colors = np.where(values < 0, *style.class_colors(2))
    bars = ax.barh(range(len(values)), values, height=0.7, color=colors)
    texts = [style.number(value) for value in values]
    ax.bar_label(bars, texts, padding=3, fontsize=style.SMALL)
    low, high = min(values.min(), 0), max(values.max(), 0)
    room = 0.22 * (high - low) or 1
    ax.set_xlim(low - room * (low < 0), high + room)
    return [
        Patch(color=color, label=f"favours {name}")
        for color, name in zip(known.colors, known.names, strict=True)
    ]


def _grouped_bars(ax: Axes, weights: np.ndarray, known: Classes) -> list[Any]:
    height = 0.8 / len(weights)
    places = np.arange(weights.shape[1]) - 0.4 + height / 2
    colors = style.class_colors(len(weights))
    names = known.score_names(len(weights))
    return [
        ax.barh(places + code * height, row, height, fc=colors[code], label=names[code])
        for code, row in enumerate(weights)
    ]


def weight_images(
    model: Any,
    shape: tuple[int, int] | None = None,
    *,
    names: Sequence[str] | None = None,
    ax: Any = None,
) -> Any:
    """Draw each class's weights as a picture, on one shared colour scale.

    `shape` is a picture's height and width, by default a square. `names` names the
    classes. `ax` is one axes for all the pictures, or one for each.

    >>> from types import SimpleNamespace
    >>> len(weight_images(SimpleNamespace(coef_=np.eye(3, 16))).images)
    3
    """
    weights = models.weights_of(model)
    count, pixels = weights.shape
    shape = shape or (math.isqrt(pixels),) * 2
    if len(shape) != 2 or math.prod(shape) != pixels:
        raise ValueError(
            f"{pixels:,} weights do not fill a picture of shape {shape}. "
            "Pass shape=(height, width)."
        )
    if count > MAX_IMAGES:
        raise ValueError(f"This plot holds {MAX_IMAGES} pictures, not {count:,}.")
    titles = Classes(model).score_names(count) if names is None else list(names)
    if len(titles) != count:
        raise ValueError(f"names= has {len(titles)} names for {count} pictures.")
    reach = np.abs(weights).max() or 1
    shared = Normalize(-reach, reach)
    look = {"cmap": "RdBu_r", "norm": shared, "interpolation": "nearest"}
    pictures = weights.reshape(count, *shape)
    if ax is None or isinstance(ax, Axes):
        return _mosaic(ax, pictures, titles, look)
    if np.size(ax) < count:
        raise ValueError(f"ax has {np.size(ax)} axes for {count} pictures.")
    for panel, picture, title in zip(np.ravel(ax), pictures, titles, strict=False):
        panel.imshow(picture, **look)
        panel.set(xticks=[], yticks=[])
        style.label(panel, title=style.shorten(title, 16))
    return ax


def _mosaic(
    ax: Axes | None, pictures: np.ndarray, titles: Sequence[str], look: dict[str, Any]
) -> Axes:
    count, height, width = pictures.shape
    across = min(count, max(5, math.ceil(math.sqrt(count))))
    down, tall = math.ceil(count / across), height / width
    scale = min(max(1.35, 3.2 / across), 7 / (down * (tall + 0.3)))
    size = max(across * scale + 1.3, 3), max(down * (tall + 0.3) * scale, 2.4)
    ax = style.fitted_axes(ax, size)
    for index, (picture, title) in enumerate(zip(pictures, titles, strict=True)):
        left, top = 1.1 * (index % across), (tall + 0.3) * (index // across)
        image = ax.imshow(picture, extent=(left, left + 1, top + tall, top), **look)
        text = style.shorten(title, 40 if count == 1 else 16)
        place: dict[str, Any] = {"ha": "center", "va": "bottom", **style.AS_TYPED}
        ax.text(left + 0.5, top - 0.03, text, size=min(10, 8 * scale), **place)
    ax.set(xlim=(0, 1.1 * across - 0.1), ylim=(down * (tall + 0.3) - 0.3, -0.22))
    ax.set_axis_off()
    meaning = "Weight (red favours the class)"
    ax.figure.colorbar(image, ax=ax, shrink=0.85, label=meaning)
    return ax
