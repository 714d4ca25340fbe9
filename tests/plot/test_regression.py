import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import snapline as sl
from snapline import plot
from snapline.datasets import noisy_sine
from tests.plot.reading import vertices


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


def test_residuals_are_actual_minus_predicted():
    model = sl.LinearRegression.from_parameters(coef=[2.0], intercept=1.0)
    ax = plot.residuals(model, [[0], [1]], [[4], [-1]])
    assert vertices(ax, "points").tolist() == [[1, 3], [3, -4]]
    assert ax.get_title().endswith("3.54")
    with pytest.raises(ValueError, match="missing or infinite"):
        plot.residuals(model, [[0], [1]], [4, np.nan])


def test_residuals_of_counts_are_in_standard_deviations():
    model = sl.PoissonRegressor.from_parameters([np.log(4)])
    points = vertices(plot.residuals(model, [[1], [2]], [8, 4]), "points")
    np.testing.assert_allclose(points, [[4, 2], [16, -3]])


def test_a_tables_model_of_counts_gets_the_same_residuals():
    table = pd.DataFrame({"x": [0.5, 1.5] * 10, "n": [2, 12, 6, 20] * 5})
    model = sl.fit(table, target="n", loss="poisson", penalty="none")
    points = vertices(plot.residuals(model, table[["x"]], table["n"]), "points")
    np.testing.assert_allclose(points[:2], [[4, -1], [16, -1]])
