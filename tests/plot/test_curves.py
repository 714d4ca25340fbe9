import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import Perceptron
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import snapline as sl
from snapline import plot
from snapline.datasets import gaussian_classes, noisy_sine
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


@pytest.mark.parametrize(
    ("degree", "model", "title"),
    [
        (1, sl.LinearRegression(), "0.285,  test MSE 0.29,  coefficient norm 0.213"),
        (9, sl.LinearRegression(), "0,  test MSE 0.0872,  coefficient norm 1.29"),
        (9, sl.Ridge(alpha=1), "0.0242,  test MSE 0.0843,  coefficient norm 0.528"),
    ],
)
def test_fit_curve_shows_the_course_figures(degree, model, title):
    (x, target), test = noisy_sine()
    model = make_pipeline(PolynomialFeatures(degree), model).fit(x, target[:, None])
    ax = plot.fit_curve(model, x, target[:, None], *test, truth=np.sin)
    assert ax.get_title() == f"Train MSE {title}"
    assert np.array_equal(vertices(ax, "train"), np.column_stack([x, target]))
    assert np.array_equal(vertices(ax, "test"), np.column_stack(test))
    across, fitted = vertices(ax, "curve").T
    assert fitted == pytest.approx(model.predict(across[:, None]).ravel())
    assert vertices(ax, "truth")[:, 1] == pytest.approx(np.sin(across))


def test_a_wild_curve_does_not_flatten_the_data():
    (x, target), _ = noisy_sine(16)
    model = make_pipeline(PolynomialFeatures(15), sl.LinearRegression()).fit(x, target)
    ax = plot.fit_curve(model, x, target, x * 1.3, target)
    assert np.abs(vertices(ax, "curve")[:, 1]).max() > 100
    assert np.ptp(ax.get_ylim()) < 2 * np.ptp(target)


@pytest.mark.parametrize("power", [1, 2])
def test_knobs(power):
    x, height = vertices(plot.knobs(-1.5, 2, power=power), "curve").T
    assert height == pytest.approx(-1.5 * x**power + 2)


@pytest.mark.parametrize("spread", [1, 1e4, 1e-6])
def test_a_long_title_and_a_timestamp_offset_stay_apart_and_in_view(spread):
    rng = np.random.default_rng(0)
    x, stamps = (
        rng.normal(0, 1e-8, (30, 1)),
        1.7e9 * (1 + spread * rng.random(30) / 1e8),
    )
    ax = plot.fit_curve(sl.LinearRegression().fit(x, stamps), x, stamps, x, stamps)
    ax.figure.canvas.draw()
    title, offset = (t.get_window_extent() for t in (ax.title, ax.yaxis.offsetText))
    assert 0 <= offset.x0 < offset.x1 <= title.x0 < title.x1 <= ax.figure.bbox.x1


@pytest.mark.parametrize("draw", [plot.fit_curve, plot.residuals])
def test_a_regression_plot_of_named_classes_points_to_other_plots(draw):
    x, names = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
    with pytest.raises(ValueError, match="predicts classes, not numbers"):
        draw(sl.LogisticRegression().fit(x, names), x, [0, 0, 1, 1])
