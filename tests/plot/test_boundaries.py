from datetime import date
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.colors import to_hex
from scipy import sparse
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.linear_model import Perceptron, RidgeClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import snapline as sl
from snapline import plot
from snapline.datasets import gaussian_classes
from tests.plot.reading import (
    by_hand,
    drawn,
    legend,
    shaded_class,
    spots,
    vertices,
    words,
)

X, y = gaussian_classes(2)
COEF, BIAS = np.array([0.037, 0.085]), 0.07


class Disc:
    """Has nothing but predict."""

    def predict(self, X):
        return np.where(np.hypot(*np.transpose(X)) < 15, "in", "out")


@pytest.mark.parametrize("seed", range(12))
def test_boundary_and_sides_are_right_in_any_units(seed):
    rng = np.random.default_rng(seed)
    scale = rng.choice([1e-8, 1, 3600, 1e12], 2)
    shift = scale * rng.choice([0, -40, 5e5], 2)
    weights = rng.normal(size=2) * [1, seed % 4 > 0]
    threshold = rng.uniform(0.35, 0.65)
    model = by_hand(weights / scale, -weights @ (shift / scale), threshold)
    rows = shift + scale * rng.normal(0, 6, (80, 2))
    ax = plot.decision_boundary(model, rows, rng.integers(2, size=80))

    def chance(points):
        return expit((points - shift) / scale @ weights)

    assert chance(vertices(ax, "boundary")) == pytest.approx(threshold, abs=1e-6)
    points = spots(ax)
    points = points[np.abs(chance(points) - threshold) > 0.1]
    assert (shaded_class(ax, points) == (chance(points) >= threshold)).all()


def test_contours_lie_at_the_probability_that_they_state():
    ax = plot.decision_boundary(by_hand(COEF, BIAS, threshold=0.3), X, y)
    levels = {"90% class 0": 0.1, "90% class 1": 0.9, "50% class 1": 0.5}
    assert {text.get_text() for text in ax.texts} == set(levels)
    for line in drawn(ax, "contour"):
        chances = expit(line.get_xydata() @ COEF + BIAS)
        assert chances == pytest.approx(levels.pop(line.get_label()))
    assert not levels


def test_exactly_the_mistakes_are_ringed():
    ax = plot.decision_boundary(by_hand(COEF, BIAS), X, y)
    wrong = (X @ COEF + BIAS >= 0) != y
    assert np.array_equal(vertices(ax, "mistakes"), X[wrong])
    assert f"({wrong.sum()} of 400 wrong)" in ax.get_title()


@pytest.mark.parametrize(
    "model",
    [sl.LogisticRegression(), Perceptron(), SVC(kernel="linear"), SVC()],
    ids=repr,
)
@pytest.mark.parametrize("count", [3, 5])
def test_each_of_k_regions_has_its_class_colour(model, count):
    rows, labels = make_blobs(150, centers=count, random_state=3)
    ax = plot.decision_boundary(model.fit(rows, labels), rows, labels)
    colors = [to_hex(line.get_color()) for line in drawn(ax, "points")]
    assert colors == plot.class_colors(count)
    points = spots(ax)
    assert np.mean(shaded_class(ax, points, count) == model.predict(points)) > 0.98


def test_any_object_with_predict_is_traced_to_a_pixel():
    ax = plot.decision_boundary(Disc(), X, Disc().predict(X))
    assert np.hypot(*vertices(ax, "boundary").T) == pytest.approx(15, abs=0.2)
    assert shaded_class(ax, [[0, 0], [30, 0]]).tolist() == [0, 1]


def test_a_wrapper_that_moves_the_threshold_moves_the_boundary():
    inner = sl.LogisticRegression()
    model = FixedThresholdClassifier(
        inner, threshold=1.0, response_method="decision_function"
    )
    ax = plot.decision_boundary(model.fit(X, y), X, y)
    assert model.decision_function(vertices(ax, "boundary")) == pytest.approx(
        1, abs=0.1
    )


@pytest.mark.parametrize(
    ("coef", "bias", "side"),
    [([0, 0], 0, 1), ([0, 0], -1, 0), ([1, 1], 900, 1), ([1, 0], -900, 0)],
)
@pytest.mark.parametrize("draw", [plot.decision_boundary, plot.surface])
def test_with_no_boundary_in_view_the_plot_stays_on_the_data(draw, coef, bias, side):
    ax = draw(by_hand(coef, bias), X, y)
    assert f"No boundary in view: all is predicted as class {side}" in words(ax)
    assert not drawn(ax, "boundary")
    assert np.ptp(ax.get_xlim()) < 1.2 * np.ptp(X[:, 0])
    if draw is plot.decision_boundary:
        assert (shaded_class(ax, spots(ax)) == side).all()


def test_a_very_steep_model_draws_no_false_contours():
    ax = plot.decision_boundary(by_hand([1e4, 1e4], 0), X, y)
    assert vertices(ax, "boundary").sum(axis=1) == pytest.approx(0, abs=1e-9)
    assert not drawn(ax, "contour")


def test_without_data_the_view_holds_the_boundary():
    ax = plot.decision_boundary(by_hand([2, 0], -1000))
    assert vertices(ax, "boundary")[:, 0] == pytest.approx(500)
    assert not drawn(ax, "points")
    with pytest.raises(ValueError, match="Pass X, or xlim= and ylim="):
        plot.decision_boundary(Disc())
    ax = plot.decision_boundary(Disc(), xlim=(-20, 20), ylim=(-30, 30))
    assert (ax.get_ylim(), legend(ax)[-1]) == ((-30, 30), "boundary")


def test_hiding_the_points_keeps_the_view():
    shown, hidden = (
        plot.decision_boundary(by_hand(COEF, BIAS), X, y, points=points)
        for points in (True, False)
    )
    assert shown.axis() == hidden.axis()
    assert not drawn(hidden, "points")


@pytest.mark.parametrize(
    "kind", [pd.DataFrame, pl.DataFrame, np.array, sparse.csr_array]
)
def test_features_slices_a_wider_model_at_the_medians(kind):
    third = np.random.default_rng(0).exponential(20, 400)
    table = {"a": X[:, 0], "b": third, "c": X[:, 1]}
    named = kind in (pd.DataFrame, pl.DataFrame)
    rows = kind(table if named else np.column_stack(list(table.values())))
    model = sl.LogisticRegression().fit(rows, y)
    with pytest.raises(ValueError, match=r"shows 2 columns, but X has 3.*features="):
        plot.decision_boundary(model, rows, y)
    ax = plot.decision_boundary(
        model, rows, y, features=["c", "a"] if named else [2, 0]
    )
    c, a = vertices(ax, "boundary").T
    scores = model.coef_ @ [a, np.full(2, np.median(third)), c] + model.intercept_
    assert scores == pytest.approx(0, abs=1e-9)
    assert (ax.get_xlabel(), ax.get_ylabel()) == (("c", "a") if named else ("x2", "x0"))
    assert "other columns are held" in words(ax)


def test_a_model_finds_its_columns_in_a_wider_frame():
    frame = pd.DataFrame({"id": "row", "b": X[:, 1], "a": X[:, 0]})
    named = sl.LogisticRegression().fit(frame[["a", "b"]], y)
    unnamed = sl.LogisticRegression().fit(X, y)
    first = plot.decision_boundary(named, frame, y)
    second = plot.decision_boundary(unnamed, frame, y, features=["a", "b"])
    assert vertices(first, "boundary") == pytest.approx(vertices(second, "boundary"))
    assert plot.decision_boundary(named).get_xlabel() == "a"
    with pytest.raises(ValueError, match=r"lacks: \['a'\]"):
        plot.decision_boundary(named, frame[["id", "b"]], y)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_a_text_column_is_held_at_its_commonest_value(kind):
    frame = kind({"a": X[:, 0], "b": X[:, 1], "town": ["x", "y", "y", "y"] * 100})
    encode = make_column_transformer(
        (OneHotEncoder(), ["town"]), remainder=StandardScaler()
    )
    model = make_pipeline(encode, sl.LogisticRegression()).fit(frame, y)
    a, b = vertices(
        plot.decision_boundary(model, frame, y, features=["a", "b"]), "boundary"
    ).T
    chances = model.predict_proba(kind({"a": a, "b": b, "town": ["y", "y"]}))
    assert chances == pytest.approx(0.5)
    with pytest.raises(ValueError, match="'town' cannot go on an axis"):
        plot.decision_boundary(model, frame, y, features=["a", "town"])


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_dates_are_drawn_as_dates(zone):
    cut = pd.Timestamp("2024-03-01", tz=zone)

    class Later:
        def predict(self, frame):
            return frame["when"] > cut

    frame = pd.DataFrame({"when": cut + pd.to_timedelta(X[:, 0], "D"), "b": X[:, 1]})
    ax = plot.decision_boundary(Later(), frame, y == 1)
    assert vertices(ax, "boundary")[:, 0] == pytest.approx(
        cut.timestamp() / 86400, abs=0.2
    )
    assert "Mar" in words(ax)


def test_a_class_keeps_its_colour_where_the_rows_lack_another():
    rows, labels = make_blobs(60, centers=3, random_state=0)
    model, last = sl.LogisticRegression().fit(rows, labels), labels == 2
    for ax in (
        plot.decision_boundary(model, rows[last], labels[last]),
        plot.classes(rows[last], labels[last], labels=model.classes_),
    ):
        (line,) = (line for line in drawn(ax, "points") if len(line.get_xdata()))
        assert line.get_color() == plot.class_colors(3)[2]


@pytest.mark.parametrize("labels", [y[:, None], np.eye(2)[y], y * 1.0, list(y)])
def test_labels_come_in_any_usual_form(labels):
    zeros, ones = drawn(plot.classes(X, labels), "points")
    assert np.array_equal(zeros.get_xydata(), X[:200])
    assert ones.get_label() == "class 1"


def test_classes_draws_one_column_as_strips_and_no_labels_as_grey():
    x, height = drawn(plot.classes(X[:, 0], y), "points")[1].get_data()
    assert np.array_equal(x, X[200:, 0])
    assert height == pytest.approx(1, abs=0.2)
    (line,) = drawn(plot.classes(X), "points")
    assert line.get_color() not in plot.class_colors(12)


def test_rows_with_missing_values_are_counted_on_the_plot():
    rows = X.copy()
    rows[:3, 0] = np.nan, np.inf, np.nan
    ax = plot.decision_boundary(by_hand(COEF, BIAS), rows, y)
    assert len(vertices(ax, "points")) == 397
    assert "missing or infinite value: 3" in words(ax)


@pytest.mark.parametrize(
    ("rows", "labels", "options", "message"),
    [
        (X, y[1:], {}, "X has 400 rows but y"),
        (X[:0], y[:0], {}, "needs rows and columns"),
        (X * np.nan, y, {}, "No row has a finite value"),
        (X, np.where(y, "a", "b"), {}, "the model's classes are"),
        (X, np.where(y, np.nan, 0), {}, "missing labels"),
        (X, pd.Series([1, None] * 200, dtype="Int64"), {}, "missing labels"),
        (X[:, :1], y, {}, "takes 2 columns, but X has 1"),
        (X, y, {"features": ["x0", "age"]}, "features= has 'age'"),
        (X, y, {"features": [0, 0]}, "each once"),
        (X, y, {"xlim": (1, 1)}, "lower one first"),
    ],
)
def test_bad_input_is_named(rows, labels, options, message):
    with pytest.raises(ValueError, match=message):
        plot.decision_boundary(by_hand(COEF, BIAS), rows, labels, **options)


def test_a_regression_is_sent_to_the_right_plot():
    with pytest.raises(ValueError, match="fit_curve"):
        plot.decision_boundary(sl.Ridge().fit(X, y), X, y)
    with pytest.raises(ValueError, match="fit_curve"):
        plot.classes(X, X[:, 0])


def test_data_in_place_of_the_model_is_named():
    with pytest.raises(TypeError, match="must be a model"):
        plot.decision_boundary(X, y)


@pytest.mark.parametrize(("coef", "bias"), [([1, 1], -2), ([1, 0], -1)])
@pytest.mark.parametrize("draw", [plot.decision_boundary, plot.surface])
def test_a_boundary_that_only_touches_the_view(draw, coef, bias):
    ax = draw(by_hand(coef, bias), xlim=(-1, 1), ylim=(-1, 1))
    for line in drawn(ax, "boundary"):
        x0, x1 = line.get_data_3d()[:2] if ax.name == "3d" else line.get_data()
        assert coef[0] * x0 + coef[1] * x1 + bias == pytest.approx(0, abs=0.01)
    assert drawn(ax, "boundary") or "predicted as class 0" in words(ax)


@pytest.mark.parametrize(
    "wrapped",
    [
        GridSearchCV(sl.LogisticRegression(), {"threshold": [0.9]}, cv=2),
        TunedThresholdClassifierCV(sl.LogisticRegression(), thresholds=[1e-9, 0.9]),
    ],
)
def test_a_threshold_that_a_search_chose_is_the_one_drawn(wrapped):
    model = wrapped.fit(X, y)
    (mark,) = drawn(plot.thresholds(model, X, y), "threshold")
    assert mark.get_xdata()[0] == 0.9
    (cut,) = drawn(plot.surface(model, X, y), "boundary")
    assert cut.get_data_3d()[2] == pytest.approx(0.9)


def test_without_rows_the_view_holds_an_extreme_threshold():
    (line,) = drawn(plot.sigmoid(by_hand([1], 0, threshold=0.999)), "boundary")
    assert line.get_xdata()[0] == pytest.approx(np.log(999))


@pytest.mark.parametrize("kind", [pd.Timestamp, np.datetime64, date.fromisoformat])
def test_limits_may_be_dates(kind):
    days = pd.DataFrame({"day": pd.to_datetime(X[:, 0], unit="D"), "x": X[:, 1]})
    late = SimpleNamespace(predict=lambda rows: rows["day"] > "1970-01-06")
    ax = plot.decision_boundary(
        late, days, xlim=(kind("1970-01-01"), kind("1970-01-11"))
    )
    assert ax.get_xlim() == (0, 10)
    assert vertices(ax, "boundary")[:, 0] == pytest.approx(5, abs=0.03)


@pytest.mark.parametrize(("scale", "threshold"), [(1, 0.5), (4, 0.9), (40, 0.5)])
def test_contour_labels_cover_neither_the_boundary_nor_a_mistake(scale, threshold):
    ax = plot.decision_boundary(by_hand(scale * COEF, BIAS, threshold), X, y)
    ax.figure.canvas.draw()
    line = np.linspace(*vertices(ax, "boundary"), 500)
    vital = ax.transData.transform(np.vstack([line, vertices(ax, "mistakes")]))
    labels = [text for text in ax.texts if text.get_text().startswith("90%")]
    assert len(labels) == 2
    for text in labels:
        assert not text.get_window_extent().count_contains(vital)


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("has_chances", [True, False])
def test_a_threshold_on_the_decision_function_is_a_score(positive, has_chances):
    inner = sl.LogisticRegression() if has_chances else RidgeClassifier()
    method = "decision_function" if has_chances else "auto"
    model = FixedThresholdClassifier(
        inner, threshold=2.0, response_method=method, pos_label=positive
    ).fit(X, y)
    (mark,) = drawn(plot.thresholds(model, X, y, positive=positive), "threshold")
    expected = 1 / (1 + np.exp(-2)) if has_chances else 2
    assert mark.get_xdata()[0] == pytest.approx(expected)
    line = vertices(plot.decision_boundary(model, X, y), "boundary")
    assert model.decision_function(line) == pytest.approx(2 if positive else -2)
