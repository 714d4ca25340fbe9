"""Promises that every plot keeps."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from PIL import Image

import snapline as sl
from snapline import plot
from snapline.datasets import gaussian_classes
from tests.plot.reading import drawn, vertices

# As a formula, this would fail to render.
ODD = r"_$\a_b$"
rows, codes = gaussian_classes(2, 30)
X = pd.DataFrame({ODD: rows[:, 0] * 1e-8, "time": 1.7e9 + rows[:, 1] * 1e4})
y = pd.Series(np.where(codes, ODD, "No"))
amount = pd.Series(rows[:, 1] * -1e4, name=ODD)


def classifier():
    return sl.LogisticRegression().fit(X, y)


def regressor():
    return sl.Ridge().fit(X, amount)


PLOTS = {
    "classes": lambda **k: plot.classes(X, y, **k),
    "strips": lambda **k: plot.classes(X, y, features="time", **k),
    "boundary": lambda **k: plot.decision_boundary(classifier(), X, y, **k),
    "sigmoid": lambda **k: plot.sigmoid(classifier(), X, y, features="time", **k),
    "surface": lambda **k: plot.surface(classifier(), X, y, **k),
    "fit_curve": lambda **k: plot.fit_curve(regressor(), X, amount, features=0, **k),
    "validation": lambda **k: plot.validation_curve(
        [1, 2], [2, 1], [3, 4], parameter=ODD, **k
    ),
    "history": lambda **k: plot.history({ODD: [-0.00125, 0.001]}, ODD, **k),
    "coefficients": lambda **k: plot.coefficients(classifier(), **k),
    "images": lambda **k: plot.weight_images(classifier(), (1, 2), **k),
    "residuals": lambda **k: plot.residuals(regressor(), X, amount, **k),
    "confusion": lambda **k: plot.confusion(classifier(), X, y, **k),
    "roc": lambda **k: plot.roc(classifier(), X, y, **k),
    "calibration": lambda **k: plot.calibration(classifier(), X, y, **k),
    "thresholds": lambda **k: plot.thresholds(classifier(), X, y, **k),
}


@pytest.mark.parametrize("name", PLOTS)
def test_names_are_shown_as_typed_and_nothing_is_clipped(name):
    figure = PLOTS[name]().figure
    figure.canvas.draw()
    texts = [text for text in figure.findobj(Text) if ODD in text.get_text()]
    assert any(text.get_visible() for text in texts)
    if name != "surface":
        box = figure.get_tightbbox()
        assert figure.bbox_inches.count_contains(box.corners()) == 4


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_draws_on_the_given_axes_and_never_shows(name, monkeypatch):
    monkeypatch.setattr(plt, "show", pytest.fail)
    settings = dict(plt.rcParams)
    ax = plt.figure().add_subplot(projection="3d" if name == "surface" else None)
    assert PLOTS[name](ax=ax) is ax
    assert ax.has_data()
    assert len(plt.get_fignums()) == 1
    assert dict(plt.rcParams) == settings


@pytest.mark.parametrize("count", [2, 10])
def test_the_legend_and_the_note_cover_no_point(count):
    points = np.random.default_rng(0).random((5000, 2))
    ax = plot.classes(points, np.arange(5000) % count)
    ax.figure.canvas.draw()
    pixels = ax.transData.transform(vertices(ax, "points"))
    for cover in [ax.get_legend(), *drawn(ax, "note")]:
        assert cover.get_window_extent().count_contains(pixels) == 0


@pytest.mark.parametrize("count", [2, 12, 77])
def test_every_class_has_its_own_colour(count):
    assert len(set(plot.class_colors(count))) == count


@pytest.mark.parametrize("dpi", [72, 100, 137])
def test_to_png_gives_the_figures_pixels_and_closes_it(dpi):
    with plt.rc_context({"figure.dpi": dpi, "savefig.bbox": "tight"}):
        axes = plot.softmax([1, 2])
        axes[0].figure.canvas.draw()
        expected = np.array(axes[0].figure.canvas.buffer_rgba())[..., :3]
        assert np.array_equal(Image.open(io.BytesIO(plot.to_png(axes))), expected)
    assert not plt.get_fignums()


def test_a_legend_is_measured_afresh_at_each_drawing():
    ax = plot.activations(["sigmoid"])
    hinting, widths = plt.rcParams["text.hinting"], []
    for text in ("short", "a name that is a good deal longer"):
        ax.get_legend().get_texts()[0].set_text(text)
        ax.figure.canvas.draw()
        widths.append(ax.get_legend().legendPatch.get_width())
    assert widths[1] > 2 * widths[0]
    assert plt.rcParams["text.hinting"] == hinting
