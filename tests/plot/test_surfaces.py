import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex
from scipy.special import expit
from sklearn.linear_model import Perceptron
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import snapline as sl
from snapline import plot
from snapline.datasets import gaussian_classes
from snapline.plot import surfaces
from tests.plot.reading import by_hand, drawn, vertices

X, y = gaussian_classes(2)
COEF, BIAS = np.array([0.037, 0.085]), 0.07


@pytest.fixture
def sheets(monkeypatch):
    """The corners and colours given to 3-D collections, which keep them private."""
    made, original = [], surfaces.Poly3DCollection

    def record(corners, **options):
        made.append((corners, options.get("facecolors")))
        return original(corners, **options)

    monkeypatch.setattr(surfaces, "Poly3DCollection", record)
    return made


def assert_coloured_by_side(facets, colors, threshold):
    sides = [plot.class_colors(2).index(to_hex(color)) for color in colors]
    assert set(sides) == {0, 1}
    for facet, side in zip(facets, sides, strict=True):
        assert ((facet[:, 2] - threshold) * (2 * side - 1) > -1e-9).all()


def test_the_surface_is_the_sigmoid_and_the_plane_cuts_it_at_the_threshold(sheets):
    ax = plot.surface(by_hand(COEF, BIAS, threshold=0.3), X, y)
    (facets, colors), ((wall,), _) = sheets
    corners = np.vstack(facets)
    assert corners[:, 2] == pytest.approx(expit(corners[:, :2] @ COEF + BIAS))
    assert_coloured_by_side(facets, colors, 0.3)
    assert expit(wall[:, :2] @ COEF + BIAS) == pytest.approx(0.3)
    assert set(wall[:, 2]) == {0, 1}
    positives = np.transpose(drawn(ax, "points")[1].get_data_3d())
    assert np.array_equal(positives, np.column_stack([X, y])[y == 1])


def test_a_curved_model_has_a_surface_too(sheets):
    model = make_pipeline(PolynomialFeatures(2), sl.LogisticRegression()).fit(X / 20, y)
    plot.surface(model, X / 20, y)
    (facets, colors), _ = sheets
    corners = np.vstack(facets)
    assert corners[:, 2] == pytest.approx(
        model.predict_proba(corners[:, :2])[:, 1], abs=0.02
    )
    assert_coloured_by_side(facets, colors, 0.5)


def test_both_views_show_the_same_boundary():
    solid, flat = plot.surface_and_boundary(
        by_hand(COEF, BIAS), X, y, points=False, azimuth=9
    )
    (line,) = drawn(solid, "boundary")
    ends = np.vstack([np.transpose(line.get_data_3d()[:2]), vertices(flat, "boundary")])
    assert ends @ COEF + BIAS == pytest.approx(0, abs=1e-12)
    assert not drawn(solid, "points") + drawn(flat, "points")
    assert solid.azim == 9


def test_surface_says_what_it_needs():
    with pytest.raises(ValueError, match='projection="3d"'):
        plot.surface(by_hand(COEF, BIAS), ax=plt.subplots()[1])
    with pytest.raises(ValueError, match="Perceptron has no predict_proba"):
        plot.surface(Perceptron().fit(X, y), X, y)


def test_the_view_from_above_has_no_height_labels():
    ax = plot.surface(by_hand([1, 1], 0), elevation=90)
    assert (len(ax.get_zticks()), ax.get_zlabel()) == (0, "")
