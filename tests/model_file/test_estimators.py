import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import snapline as sl
from snapline.estimators.saving import ESTIMATORS

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 17)) * np.logspace(-2, 3, 17)
SCORES = (X / X.std(axis=0))[:, :3] + rng.normal(size=(90, 3))
METHODS = ("predict", "predict_proba", "decision_function")


@pytest.fixture
def reloaded(tmp_path):
    def through_a_file(model):
        model.save(tmp_path / "model.json")
        return sl.load(tmp_path / "model.json")

    return through_a_file


def assert_same_answers(model, loaded, X):
    for method in (name for name in METHODS if hasattr(model, name)):
        for rows in (X, X[:1]):
            ours, theirs = (getattr(each, method)(rows) for each in (model, loaded))
            np.testing.assert_array_equal(ours, theirs, strict=ours.dtype != object)


def test_every_public_estimator_is_listed():
    public = {name: getattr(sl, name) for name in sl.__all__ if name[0].isupper()}
    assert set(ESTIMATORS) == {
        name
        for name, kind in public.items()
        if issubclass(kind, BaseEstimator) and hasattr(kind, "predict")
    }


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_loaded_estimator_predicts_the_same_to_the_last_bit(name, dtype, reloaded):
    model, inputs = getattr(sl, name)(), X.astype(dtype)
    is_positive = model.__sklearn_tags__().target_tags.positive_only
    targets = [np.exp(SCORES[:, 0] / 2) if is_positive else SCORES[:, 0]]
    if is_classifier(model):
        labels = np.array(["low", "medium", "high"])
        targets = [SCORES[:, 0] > 0, labels[SCORES.argmax(axis=1)]]
    elif model.__sklearn_tags__().target_tags.multi_output:
        targets += [SCORES, SCORES[:, :1]]
    for y in targets:
        loaded = reloaded(model.fit(inputs, y))
        assert type(loaded) is type(model)
        assert loaded.coef_.shape == model.coef_.shape
        assert_same_answers(model, loaded, inputs)


def test_the_arguments_survive_in_strict_json(reloaded, tmp_path):
    steps = sl.Adam(learning_rate=0.003, epochs=5)
    model = sl.LogisticRegression(
        C=np.inf, threshold=0.2, class_weight={0: 1, 1: 3.5}, solver=steps
    )
    loaded = reloaded(model.fit(X, (SCORES[:, 0] > 0) * 1))
    assert (loaded.C, loaded.threshold, loaded.class_weight) == (
        np.inf,
        0.2,
        {0: 1, 1: 3.5},
    )
    assert loaded.solver.get_params() == steps.get_params()
    assert_same_answers(model, loaded, X)
    json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)


def test_column_names_and_the_chosen_penalty_survive(reloaded):
    frame = pd.DataFrame(X).add_prefix("c")
    model = sl.LassoCV(cv=KFold(3)).fit(frame, SCORES[:, 0])
    loaded = reloaded(model)
    assert loaded.alpha_ == model.alpha_
    assert list(loaded.feature_names_in_) == list(frame)
    assert_same_answers(model, loaded, frame)


def test_an_unfitted_estimator_is_not_saved(reloaded):
    with pytest.raises(NotFittedError):
        reloaded(sl.Ridge())


@pytest.mark.parametrize(
    "change",
    [
        {"estimator": "load"},
        {"parameters": {"solver": {"solver": "fit", "parameters": {}}}},
    ],
)
def test_a_file_can_name_only_estimators_and_solvers(tmp_path, change):
    path = tmp_path / "model.json"
    sl.Ridge().fit(X, SCORES).save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ValueError, match="not one of snapline's classes"):
        sl.load(path)
