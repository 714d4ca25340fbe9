import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import Perceptron
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import snapline as sl
from snapline import plot
from snapline.datasets import gaussian_classes
from tests.plot.reading import by_hand, drawn, legend, shaded_class, vertices, words

X, y = gaussian_classes(1)
MINUS = "\N{MINUS SIGN}"


@pytest.mark.parametrize("threshold", [0.5, 0.2])
@pytest.mark.parametrize("sign", [1, -1])
def test_sigmoid_crosses_the_threshold_at_the_boundary(threshold, sign):
    ax = plot.sigmoid(by_hand([0.15 * sign], 3 * sign, threshold), X, y)
    x, chance = vertices(ax, "curve").T
    assert chance == pytest.approx(expit(sign * (0.15 * x + 3)))
    cut = vertices(ax, "boundary")[0, 0]
    assert expit(sign * (0.15 * cut + 3)) == pytest.approx(threshold, abs=1e-9)
    assert vertices(ax, "threshold")[0, 1] == threshold
    assert shaded_class(
        ax, [[cut - sign * 3, 0.7], [cut + sign * 3, 0.7]]
    ).tolist() == [0, 1]


def test_sigmoid_states_its_formula_and_boundary():
    ax = plot.sigmoid(by_hand([0.15], 3))
    assert ax.get_title().endswith("z = 0.15 x + 3")
    assert legend(ax)[-1] == f"boundary at {MINUS}20"


def test_a_formula_on_timestamps_keeps_the_boundary_exact():
    ax = plot.sigmoid(by_hand([0.5], -0.5 * 1_700_000_012), X + 1.7e9, y)
    assert f"z = 0.5 (x {MINUS} 1700000012)" in ax.get_title()


@pytest.mark.parametrize("color_by", ["label", "prediction"])
def test_points_sit_at_their_label_in_the_chosen_colour(color_by):
    ax = plot.sigmoid(by_hand([0.15], 3), X, y, color_by=color_by)
    positive = y == 1 if color_by == "label" else X[:, 0] >= -20
    x, height = drawn(ax, "points")[1].get_data()
    assert np.array_equal(x, X[positive, 0])
    assert height == pytest.approx(y[positive], abs=0.06)
    assert height.std() > 0.01


@pytest.mark.parametrize(
    ("weight", "bias", "side"), [(0, 0, 1), (0, -2, 0), (1, 900, 1)]
)
def test_sigmoid_without_a_boundary_in_view(weight, bias, side):
    ax = plot.sigmoid(by_hand([weight], bias), X, y)
    assert vertices(ax, "curve")[:, 1] == pytest.approx(expit(bias))
    assert "No boundary in view" in words(ax)
    assert shaded_class(ax, [[0, 0.3]]) == side


def test_a_perceptron_is_drawn_as_a_step():
    model = Perceptron().fit(X, y)
    ax = plot.sigmoid(model, X, y)
    assert set(vertices(ax, "curve")[:, 1]) == {0, 1}
    cut = -model.intercept_[0] / model.coef_[0, 0]
    assert vertices(ax, "boundary")[0, 0] == pytest.approx(cut)


def test_a_curved_score_has_two_boundaries_and_no_formula():
    model = make_pipeline(PolynomialFeatures(2), sl.LogisticRegression())
    model.fit(X / 50, np.abs(X[:, 0]) > 50)
    ax = plot.sigmoid(model, X / 50)
    cuts = np.unique(vertices(ax, "boundary")[:, 0])
    assert model.predict_proba(cuts[:, None]) == pytest.approx(np.full((2, 2), 0.5))
    assert "exp" not in ax.get_title()


def test_sigmoid_refuses_what_it_cannot_show():
    with pytest.raises(ValueError, match="features="):
        plot.sigmoid(by_hand([1, 1], 0), *gaussian_classes(2))
    with pytest.raises(ValueError, match="two classes, but there are 3"):
        plot.sigmoid(sl.LogisticRegression().fit(X, np.arange(400) % 3), X)
    with pytest.raises(ValueError, match="color_by"):
        plot.sigmoid(by_hand([1], 0), color_by="class")
