"""Models set by hand, and the way from scores to decisions."""

from enum import Enum

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn import metrics
from sklearn.datasets import load_iris

import snapline as sl

by_hand = sl.LogisticRegression.from_parameters


def test_lesson_2_with_one_input():
    model = by_hand(coef=[0.15], intercept=3.0)
    assert_allclose(model.boundary().point, [-20])
    quantiles = norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    X = np.r_[-50 + 20 * quantiles, 50 + 30 * quantiles][:, None]
    assert round(model.score(X, np.repeat([0, 1], 20_000)), 3) == 0.962


def test_lesson_2_with_two_inputs():
    model = by_hand([0.037, 0.085], 0.07)
    line = model.boundary()
    assert_allclose([line.slope, line.intercept], [-37 / 85, -70 / 85])
    reach = line.distance([[20, 8], [-10, -13]]) * [1, -1]
    assert round(norm.cdf(reach / 10).mean(), 3) == 0.941
    X, y = sl.datasets.gaussian_classes(2, 50_000, random_state=0)
    assert model.score(X, y) == pytest.approx(0.941, abs=0.003)


@pytest.mark.parametrize(
    ("coef", "intercept", "text"),
    [
        ([-2], 0, "the point x0 = 0"),
        ([2, 0], -6, "the line x0 = 3"),
        ([0, 2], 6, "the line x1 = -3"),
        ([2, -4, 1], 1, "the plane x2 = -2 x0 + 4 x1 - 1"),
        ([0, 0], 0, "no boundary: every input is in the positive class"),
        ([0], -1, "no boundary: every input is in the negative class"),
    ],
)
def test_a_boundary_reads_well(coef, intercept, text):
    assert str(by_hand(coef, intercept).boundary()) == text


def test_what_a_boundary_lacks_is_explained():
    with pytest.raises(ValueError, match="vertical"):
        by_hand([1, 0]).boundary().slope  # noqa: B018
    with pytest.raises(ValueError, match="no boundary"):
        by_hand([0, 0]).boundary().point  # noqa: B018
    with pytest.raises(ValueError, match=r"boundary\(0, 1\)"):
        by_hand(np.eye(3)).boundary()
    assert (
        str(by_hand(np.eye(3), [0, 0, 5]).boundary(0, 2)) == "the plane x2 = 1 x0 - 5"
    )


@pytest.mark.parametrize("threshold", [0.01, 0.3, 0.5, 0.9])
def test_the_boundary_and_the_predictions_follow_the_threshold(threshold):
    model = by_hand([1.5, -2], 0.3, threshold=threshold)
    boundary = model.boundary()
    assert_allclose(model.predict_proba([boundary.point])[0, 1], threshold)
    X = np.random.default_rng(0).normal(0, 3, (500, 2))
    assert_array_equal(model.predict(X), boundary.distance(X) >= 0)
    assert_array_equal(model.predict(X), model.predict_top_k(X, 2)[:, 0])


def test_a_probability_exactly_on_the_threshold_is_positive():
    model, X = by_hand([1.0]), np.linspace(-9, 9, 101)[:, None]
    for row, probability in zip(X, model.predict_proba(X)[:, 1], strict=True):
        assert model.set_params(threshold=probability).predict([row]) == 1


@pytest.mark.parametrize("classes", [[-1, 1], [False, True], [1, 2], ["yes", "no"]])
def test_labels_of_any_kind(classes):
    model = by_hand([1.0], classes=classes)
    assert model.predict([[-1], [0]]).tolist() == classes
    assert model.evaluate([[-1], [1], [2]], [classes[0], *classes])["precision"] == 0.5


def test_regressors_keep_the_shapes_and_names_given():
    model = sl.Ridge.from_parameters([[1, 2], [3, 4]], [0, 1], feature_names=["a", "b"])
    assert model.predict(pd.DataFrame({"a": [1], "b": [1]})).tolist() == [[3, 8]]
    with pytest.raises(ValueError, match="same order"):
        model.predict(pd.DataFrame({"b": [1], "a": [1]}))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: by_hand([1, 2]).predict([[1, 2, 3]]), "3 features.*expecting 2"),
        (lambda: by_hand([1, 2], [1, 2]), "intercept must be one number"),
        (lambda: by_hand([np.nan]), "NaN"),
        (lambda: by_hand([]), "a weight for each input"),
        (lambda: by_hand([1], classes=[1, 2, 3]), "2 different labels"),
        (lambda: by_hand([1], threshold=30), "from 0 to 1"),
        (lambda: by_hand(np.eye(3), threshold=0.3), "over two classes"),
        (lambda: by_hand([1]).score([[1], [2]], [-1, 1]), "label -1.*classes="),
        (lambda: by_hand([1]).predict_top_k([[1]], 3), "from 1 to 2"),
    ],
)
def test_bad_input_says_what_was_expected(action, message):
    with pytest.raises(ValueError, match=message):
        action()


@pytest.mark.parametrize("first_row", [0, 50], ids=["three classes", "two"])
def test_evaluate_agrees_with_scikit_learn(first_row):
    X, y = (part[first_row:] for part in load_iris(return_X_y=True))
    X, y, weights = X[:, :2], y - y.min(), np.arange(len(y)) % 3 + 1
    model = sl.LogisticRegression().fit(X, y)
    labels, chances = model.predict(X), model.predict_proba(X)
    average = {"average": "binary" if first_row else "macro", "sample_weight": weights}
    assert model.evaluate(X, y, weights) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, labels, sample_weight=weights),
            "precision": metrics.precision_score(y, labels, **average),
            "recall": metrics.recall_score(y, labels, **average),
            "f1": metrics.f1_score(y, labels, **average),
            "log_loss": metrics.log_loss(y, chances, sample_weight=weights),
            "roc_auc": metrics.roc_auc_score(
                y,
                chances[:, 1] if first_row else chances,
                multi_class="ovr",
                sample_weight=weights,
            ),
        }
    )


@pytest.mark.parametrize("kind", [sl.LogisticRegression, sl.Perceptron])
@pytest.mark.parametrize("labels", [(3, 7), (False, True), Enum("Size", "SMALL BIG")])
def test_score_takes_any_labels_that_fit_takes(kind, labels):
    X, y = [[-2], [-1], [1], [2]], np.array(list(labels), object).repeat(2)
    model = kind().fit(X, y)
    assert model.score(X, y[[0, 1, 2, 0]]) == 0.75
    assert model.score(X, y[[0, 1, 2, 0], None], [1, 1, 2, 4]) == 0.5


def test_score_counts_an_unseen_class_as_wrong_but_refuses_another_type():
    model = sl.LogisticRegression().fit([[-1], [1]], [0, 1])
    assert model.score([[-1], [1]], [0, 2]) == 0.5
    with pytest.raises(ValueError, match="label '0'"):
        model.score([[-1], [1]], ["0", "1"])
    with pytest.raises(ValueError, match="mixes text and numbers"):
        sl.Perceptron.from_parameters([1], classes=[0, "yes"])


def test_distance_checks_the_columns():
    line = sl.Perceptron.from_parameters([3, 4], feature_names=["a", "b"]).boundary()
    frame = pd.DataFrame({"a": [5], "b": [0]})
    assert line.distance(frame).tolist() == [3]
    with pytest.raises(ValueError, match="in that order"):
        line.distance(frame[["b", "a"]])
    with pytest.raises(ValueError, match="rows of length 2"):
        line.distance([[1, 2, 3]])
