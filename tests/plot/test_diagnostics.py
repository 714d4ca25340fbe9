import numpy as np
import pytest
from scipy.special import logit
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Perceptron
from sklearn.pipeline import make_pipeline

import snapline as sl
from snapline import plot
from tests.plot.reading import by_hand, drawn, legend, vertices

# The model's probabilities are these, so every figure below can be counted by hand.
CHANCES = np.array([0.1, 0.2, 0.4, 0.6, 0.7, 0.9])
X, y = logit(CHANCES)[:, None], np.array([0, 0, 1, 0, 1, 1])


def test_confusion_has_actual_classes_as_rows():
    model = by_hand([1], 0, threshold=0.3)
    assert plot.confusion(model, X, y).images[0].get_array().tolist() == [
        [2, 1],
        [0, 3],
    ]
    shares = plot.confusion(model, X, y, normalize=True).images[0].get_array()
    assert shares.tolist() == [[2 / 3, 1 / 3], [0, 1]]


def test_confusion_writes_each_count_in_its_cell_and_omits_zeros_among_many():
    ax = plot.confusion(by_hand([1], 0, threshold=0.3), X, y)
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(0, 0): "2", (1, 0): "1", (0, 1): "0", (1, 1): "3"}
    model = sl.LogisticRegression.from_parameters(np.eye(5))
    ax = plot.confusion(model, np.eye(5)[[0, 0, 4]], [0, 0, 2])
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(0, 0): "2", (4, 2): "1"}


def test_roc_has_the_area_and_the_models_own_point():
    ax = plot.roc(by_hand([1], 0, threshold=0.3), X, y)
    false, true = vertices(ax, "curve").T
    assert np.trapezoid(true, false) == pytest.approx(8 / 9)
    assert legend(ax)[0] == "class 1 (AUC 0.889)"
    assert vertices(ax, "threshold").tolist() == [[1 / 3, 1]]


def test_roc_ranks_rows_whose_probabilities_round_to_one():
    assert plot.roc(by_hand([1], 100), X, y).get_title().endswith("0.889")


def test_calibration_sets_observed_against_predicted():
    curve = vertices(plot.calibration(by_hand([1], 0), X, y, bins=2), "curve")
    assert curve == pytest.approx(np.array([[0.7 / 3, 1 / 3], [2.2 / 3, 2 / 3]]))


def test_thresholds_gives_precision_and_recall_at_every_cut():
    ax = plot.thresholds(by_hand([1], 0, threshold=0.3), X, y)
    assert ax.get_title() == "At threshold 0.3: precision 0.75, recall 1.00"
    (precision,), (recall,) = drawn(ax, "precision"), drawn(ax, "recall")
    for cut in [0.05, 0.15, 0.3, 0.5, 0.65, 0.8]:
        hits = y[cut <= CHANCES]
        for line, expected in [(precision, hits.mean()), (recall, hits.sum() / 3)]:
            assert np.interp(cut, *line.get_path().vertices.T) == pytest.approx(
                expected
            )


def test_thresholds_for_the_first_class_and_beyond_every_row():
    ax = plot.thresholds(by_hand([1], 0, threshold=0.3), X, y, positive=0)
    assert ax.get_title() == "At threshold 0.7: precision 1.00, recall 0.67"
    ax = plot.thresholds(by_hand([1], 0, threshold=0.95), X, y)
    assert ax.get_title() == "At threshold 0.95: precision undefined, recall 0.00"


def test_many_classes():
    rows, labels = make_blobs(90, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    model = sl.LogisticRegression().fit(rows, labels)
    curves = drawn(plot.roc(model, rows, labels), "curve")
    assert [line.get_color() for line in curves] == plot.class_colors(3)
    assert all([0, 1] in line.get_xydata().tolist() for line in curves)
    assert (vertices(plot.calibration(model, rows, labels), "curve")[:, 1] == 1).all()
    with pytest.raises(ValueError, match="positive="):
        plot.thresholds(model, rows, labels)
    assert (
        plot.thresholds(model, rows, labels, positive=2)
        .get_xlabel()
        .endswith("class 2")
    )


def test_a_model_without_probabilities_is_cut_on_its_score():
    model = Perceptron().fit(X, y)
    assert "score" in plot.thresholds(model, X, y).get_xlabel()
    with pytest.raises(ValueError, match="no predict_proba"):
        plot.calibration(model, X, y)


def test_a_pipeline_that_reads_text():
    texts, moods = ["good", "fine good", "bad", "so bad"], ["up", "up", "down", "down"]
    model = make_pipeline(CountVectorizer(), sl.LogisticRegression()).fit(texts, moods)
    assert plot.confusion(model, texts, moods).get_title() == "Accuracy 100.0%"
    assert plot.coefficients(model, texts).get_yticklabels()[0].get_text() in (
        "good",
        "bad",
    )


@pytest.mark.parametrize("draw", [plot.roc, plot.calibration, plot.thresholds])
def test_one_class_alone_is_refused(draw):
    with pytest.raises(ValueError, match=r"y has only \[0\]"):
        draw(by_hand([1], 0), X, y * 0)


def test_a_tables_model_keeps_its_own_positive_class():
    class Table:
        classes, threshold = ("good", "bad"), 0.5

        def predict_proba(self, X):
            return np.column_stack([1 - CHANCES, CHANCES])

        def predict(self, X):
            return np.where(CHANCES >= 0.5, "bad", "good")

    assert (
        legend(plot.roc(Table(), X, np.where(y, "bad", "good")))[0] == "bad (AUC 0.889)"
    )
