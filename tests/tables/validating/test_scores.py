import numpy as np
import pytest
from sklearn import metrics

from snapline.models.scores.predictions import Predictions


@pytest.mark.parametrize("seed", range(4))
def test_two_class_scores_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    chance = rng.integers(1, 20, 300) / 20  # with ties
    y, weights = (rng.random(300) < chance).astype(int), rng.uniform(0.1, 3, 300)
    called, w = chance >= 0.3, {"sample_weight": weights}
    scores = Predictions.of(y, weights, np.c_[1 - chance, chance], 0.3).scores([1, 5])
    (_, alarms), (misses, _) = metrics.confusion_matrix(y, called, normalize="all", **w)
    assert scores == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, called, **w),
            "log_loss": metrics.log_loss(y, chance, **w),
            "roc_auc": metrics.roc_auc_score(y, chance, **w),
            "precision": metrics.precision_score(y, called, **w),
            "recall": metrics.recall_score(y, called, **w),
            "f1": metrics.f1_score(y, called, **w),
            "cost": alarms + 5 * misses,
        }
    )


def test_many_class_and_regression_scores_are_scikit_learns():
    rng = np.random.default_rng(0)
    chances, y = rng.dirichlet(np.ones(4), 200), rng.integers(4, size=200)
    weights = rng.uniform(0.1, 3, 200)
    called, w = chances.argmax(axis=1), {"sample_weight": weights}
    assert Predictions.of(y, weights, chances, None).scores() == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, called, **w),
            "log_loss": metrics.log_loss(y, chances, **w),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, called, **w),
        }
    )
    y, guess = rng.normal(size=(2, 200))
    assert Predictions.of(y, weights, guess, None).scores() == pytest.approx(
        {
            "r2": metrics.r2_score(y, guess, **w),
            "rmse": metrics.root_mean_squared_error(y, guess, **w),
            "mae": metrics.mean_absolute_error(y, guess, **w),
        }
    )


def test_the_jackknife_of_a_mean_is_its_textbook_standard_error():
    errors = np.random.default_rng(0).exponential(size=30)
    predictions = Predictions(errors, np.ones(30), np.zeros(30))
    found = predictions.standard_errors(np.arange(30))["mae"]
    assert found == pytest.approx(errors.std(ddof=1) / np.sqrt(30))


def test_a_score_that_one_class_cannot_give_is_nan():
    chances = np.array([[0.9, 0.1], [0.4, 0.6]])
    scores = Predictions.of(np.zeros(2, int), np.ones(2), chances, 0.5).scores()
    assert np.isnan(scores["roc_auc"])
    assert scores["accuracy"] == 0.5


def test_roc_auc_compares_rows_of_one_fold_only():
    chance = np.array([0.8, 0.9, 0.1, 0.2, 0.3, 0.4, 0.5])
    y, fold = np.array([0, 0, 0, 1, 0, 0, 1]), np.array([0, 0, 1, 1, 1, 2, 2])
    held = Predictions(y, np.ones(7), y, np.c_[1 - chance, chance], fold)
    assert held.scores()["roc_auc"] == pytest.approx(2 / 3)
