import numpy as np
import pandas as pd
import polars as pl
import pytest

import snapline as sl
from snapline import plot
from tests.plot.reading import by_hand, drawn, vertices, words

TOTAL = 1_000_000
X = np.linspace([-3, 1], [3, -1], TOTAL)
y = (X[:, 0] > 0).astype(int)


@pytest.mark.parametrize(
    "draw",
    [
        plot.decision_boundary,
        plot.surface,
        plot.sigmoid,
        plot.fit_curve,
        plot.confusion,
        plot.roc,
        plot.calibration,
        plot.thresholds,
        plot.residuals,
    ],
)
def test_large_input_is_sampled_and_the_plot_says_so(draw, monkeypatch):
    rows = X[:, :1] if draw in (plot.sigmoid, plot.fit_curve) else X
    model = by_hand(np.ones(rows.shape[1]), 0)
    if draw in (plot.fit_curve, plot.residuals):
        model = sl.Ridge().fit(rows[::1000], y[::1000])
    sizes, predict = [0], model.predict
    monkeypatch.setattr(model, "predict", lambda X: sizes.append(len(X)) or predict(X))
    assert "sample of" in (text := words(draw(model, rows, y)))
    assert "of 1,000,000 rows" in text
    assert max(sizes) <= 50_000


@pytest.mark.parametrize(
    ("frame", "series"), [(pd.DataFrame, pd.Series), (pl.DataFrame, pl.Series)]
)
def test_a_sample_spans_sorted_rows_and_keeps_their_labels(frame, series):
    ax = plot.classes(frame({"a": X[:, 0], "b": X[:, 1]}), series(y))
    left, right = (line.get_xdata() for line in drawn(ax, "points"))
    assert left.max() < 0 < right.min()
    assert (len(left), len(right)) == pytest.approx((1000, 1000), abs=100)


def test_a_rare_class_stays_in_sight():
    rare = np.isin(np.arange(40_000), [5, 20_000, 39_000])
    assert len(drawn(plot.classes(X[:40_000], rare), "points")[1].get_xdata()) == 3


def test_max_rows_none_counts_every_row():
    ax = plot.confusion(by_hand([1, 0], 0), X, y, max_rows=None)
    assert ax.images[0].get_array().tolist() == [[TOTAL / 2, 0], [0, TOTAL / 2]]
    assert "sample" not in words(ax)


def test_a_pandas_index_plays_no_part():
    frame = pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, 6]}, index=[7, 7, 0])
    ax = plot.classes(
        frame, pd.Series(["u", "v", "v"], index=[2, 1, 0], dtype="category")
    )
    assert vertices(ax, "points").tolist() == [[1, 4], [2, 5], [3, 6]]


@pytest.mark.parametrize("value", [0, 1e-8, 1.7e9])
def test_a_constant_column_has_an_axis_around_it(value):
    low, high = plot.classes([[value, 0], [value, 1]], [0, 1]).get_xlim()
    assert low < value < high
