"""Gradient descent and Adam, as solvers of the regression and logistic estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

import snapline as sl
from snapline import compiled
from snapline.data import batches
from snapline.solvers.stepwise import history

LESSON = make_classification(100, 2, n_informative=2, n_redundant=0, random_state=42)
RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 4)) * (RNG.random((150, 4)) < 0.6)
SCORES = X @ RNG.normal(size=(4, 3)) + RNG.normal(1, 1, (150, 3))
WEIGHTS = RNG.integers(0, 4, 150)
PROBLEMS = {
    "least squares": (sl.LinearRegression(), SCORES[:, 0]),
    "ridge, three targets": (sl.Ridge(alpha=30, fit_intercept=False), SCORES),
    "logistic": (sl.LogisticRegression(C=0.1), SCORES[:, 0] > 1),
    "softmax": (sl.LogisticRegression(C=0.1), SCORES.argmax(1)),
}
every_problem = pytest.mark.parametrize(("model", "y"), PROBLEMS.values(), ids=PROBLEMS)


def stepping(model, solver):
    return clone(model).set_params(solver=solver)


def test_lesson_3():
    model = sl.LogisticRegression(C=np.inf, solver=sl.GradientDescent(0.01, 1000))
    model.fit(*LESSON)
    got = [*model.coef_[0], *model.intercept_, model.history_["loss"][-1]]
    figures = [1.9497966860, -0.3008122422, 0.0108762598, 0.1701260417]
    assert_allclose(got, figures, rtol=0, atol=1e-10)
    scores = model.evaluate(*LESSON)
    got = [scores[name] for name in ("accuracy", "precision", "recall")]
    assert_allclose(got, [0.97, 0.9608, 0.98], atol=5e-5)


@every_problem
def test_descent_ends_at_the_exact_optimum(model, y):
    exact = clone(model).fit(X, y, WEIGHTS)
    steps = stepping(model, sl.GradientDescent(0.5, 300, track_gap=True))
    steps.fit(X, y, WEIGHTS)
    assert_allclose(steps.coef_, exact.coef_, atol=1e-6)
    assert_allclose(steps.predict(X), exact.predict(X), atol=1e-6)
    assert steps.history_["gap"][-1] < 1e-12 < steps.history_["gap"][0]
    assert steps.history_["coef"].shape == (300, *exact.coef_.shape)
    assert steps.history_["intercept"].shape == (300, *np.shape(exact.intercept_))
    assert not hasattr(steps.set_params(solver=model.solver).fit(X, y), "history_")


def test_adam_on_batches_is_the_published_rule():
    y, Z = SCORES[:, 0], np.c_[X, np.ones(150)]
    theta, mean, square = np.zeros((3, 5))
    for t, start in enumerate([*range(0, 150, 32)] * 3, 1):
        rows = slice(start, start + 32)
        gradient = 2 * (Z[rows] @ theta - y[rows]) @ Z[rows] / len(y[rows])
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        theta = theta - 0.01 * mean / (1 - 0.9**t) / np.sqrt(square / (1 - 0.999**t))
    solver = sl.Adam(0.01, 3, epsilon=1e-20, shuffle=False)
    model = sl.LinearRegression(solver=solver).fit(X, y)
    assert_allclose([*model.coef_, model.intercept_], theta, rtol=1e-10)


@every_problem
@pytest.mark.slow
def test_storage_blocks_and_compiling_change_nothing(model, y, monkeypatch):
    model = stepping(model, sl.Adam(0.05, 3, batch_size=7, random_state=0))
    expected = model.fit(X, y, WEIGHTS).coef_
    for form in (sparse.csc_matrix, np.asfortranarray, pd.DataFrame):
        assert_allclose(model.fit(form(X), y, WEIGHTS).coef_, expected, rtol=1e-9)
    monkeypatch.setattr(batches, "_BLOCK_ENTRIES", 300)
    monkeypatch.setattr(compiled, "SMALL_JOB", 0)
    form = sparse.csr_array if y.dtype == bool else np.asarray
    assert_allclose(model.fit(form(X), y, WEIGHTS).coef_, expected, rtol=1e-9)


def test_the_seed_sets_the_start_and_the_order():
    def fit(seed, **options):
        solver = sl.GradientDescent(epochs=2, random_state=seed, **options)
        return sl.LogisticRegression(solver=solver).fit(*LESSON).coef_

    for options in ({"start": "random"}, {"batch_size": 8}):
        assert_array_equal(fit(1, **options), fit(1, **options))
        assert (fit(1, **options) != fit(2, **options)).all()


def test_early_stopping_keeps_the_best_epoch_of_the_validation_set():
    y = np.where(SCORES[:, 0] > 1, "high", "low")
    solver = sl.GradientDescent(0.5, 5000, patience=4)
    model = sl.LogisticRegression(C=np.inf, solver=solver, threshold=0.4)
    record = model.fit(X[:12], y[:12], X_val=X[12:], y_val=y[12:]).history_
    assert record["val_loss"].argmin() == len(record["loss"]) - 5
    assert_array_equal(model.coef_, record["coef"][-5])
    assert_allclose(
        record["val_loss"][-5], log_loss(y[12:], model.predict_proba(X[12:]))
    )
    assert record["val_accuracy"][-5] == model.score(X[12:], y[12:])


def test_a_huge_history_leaves_out_the_weights(monkeypatch):
    monkeypatch.setattr(history, "MAX_RECORDED_WEIGHTS", 10)
    model = sl.Ridge(solver=sl.Adam(epochs=3)).fit(X, SCORES[:, 0])
    assert [*model.history_] == ["loss", "mse"]


def test_the_learning_rate_can_be_searched():
    model = sl.Ridge(solver=sl.GradientDescent(epochs=20))
    search = GridSearchCV(model, {"solver__learning_rate": [1e-4, 0.2]})
    assert search.fit(X, SCORES[:, 0]).best_params_ == {"solver__learning_rate": 0.2}


def test_verbose_draws_a_bar(capsys):
    sl.Ridge(solver=sl.Adam(epochs=2, verbose=1)).fit(X, SCORES)
    assert "epoch 1/2, loss" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("model", "scale"),
    [
        (sl.LinearRegression(solver=sl.GradientDescent(1.02, 3)), 1),
        (sl.LinearRegression(solver=sl.GradientDescent(batch_size=8)), 1000),
        (sl.LinearRegression(solver=sl.Adam(100, 2)), 1000),
        (sl.LogisticRegression(solver=sl.GradientDescent(1, 20)), 10_000),
        (sl.LogisticRegression(C=1e-6, solver=sl.GradientDescent(1)), 1),
    ],
)
@pytest.mark.filterwarnings("error")
def test_divergence_gives_the_epoch_and_the_remedy(model, scale):
    with pytest.raises(sl.DivergenceError, match=r"epoch \d+.*Lower learning_rate"):
        model.fit(X * scale, SCORES[:, 0] > 0)
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({"solver": sl.Adam(0)}, {}, "learning_rate"),
        ({"solver": sl.Adam(epochs=2.5)}, {}, "whole number"),
        ({"solver": "adam"}, {}, r"Adam\(\)"),
        ({"l1_ratio": 1}, {}, "L1 penalty"),
        ({"solver": "lbfgs"}, {"X_val": X}, "no epochs"),
        ({}, {"X_val": X}, "both"),
        ({}, {"X_val": X[:, :2], "y_val": X[:, 0] > 0}, "2 columns, not 4"),
        ({}, {"X_val": X[:2], "y_val": [0, 7]}, "validation set.*label 7"),
        ({}, {"X": np.where(X[9, 2] == X, np.nan, X)}, "NaN in row"),
    ],
)
def test_bad_input_names_the_cause(options, given, message):
    model = sl.LogisticRegression(**{"solver": sl.Adam(epochs=1), **options})
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": SCORES[:, 0] > 0, **given})
