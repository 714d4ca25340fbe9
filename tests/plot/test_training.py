from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import snapline as sl
from snapline import plot
from snapline.datasets import noisy_sine
from tests.plot.reading import by_hand, drawn, legend, vertices, words

RECORD = {
    "loss": [3, 2],
    "val_loss": [4, 5],
    "accuracy": [0.5, 0.7],
    "coef": [[1], [2]],
}


@pytest.mark.parametrize(
    "source",
    [RECORD, SimpleNamespace(history_=RECORD), SimpleNamespace(history=RECORD)],
)
def test_history_counts_epochs_from_one(source):
    train, validation = plot.history(source).lines
    assert train.get_xydata().tolist() == [[1, 3], [2, 2]]
    assert validation.get_xydata().tolist() == [[1, 4], [2, 5]]
    (line,) = plot.history(source, "accuracy").lines
    assert line.get_ydata().tolist() == [0.5, 0.7]


def test_history_says_what_there_is_to_draw():
    with pytest.raises(ValueError, match=r"no 'mse'.*'accuracy'"):
        plot.history(RECORD, "mse")
    with pytest.raises(ValueError, match="GradientDescent"):
        plot.history(by_hand([1], 0))


def test_validation_curve_scores_fitted_models():
    train, test = noisy_sine()
    models = [
        make_pipeline(PolynomialFeatures(degree), sl.LinearRegression()).fit(*train)
        for degree in (1, 9)
    ]
    ax = plot.validation_curve([1, 9], train, test, models=models)
    assert vertices(ax, "train")[:, 1] == pytest.approx([0.2850785367, 0])
    assert vertices(ax, "test")[:, 1] == pytest.approx([0.2900790866, 0.0871740568])
    assert vertices(ax, "best")[0, 0] == 9
    assert ax.get_ylim()[0] > 1e-4, "rounding error must not stretch the axis"


def test_validation_curve_of_classifiers_is_the_error_rate():
    rows = [[-1], [1], [2], [3]], [0, 1, 1, 1]
    models = [by_hand([1], 0), by_hand([1], -2.5)]
    ax = plot.validation_curve([1, 2], rows, rows, models=models)
    assert vertices(ax, "test")[:, 1].tolist() == [0, 0.5]


def test_penalties_get_a_log_scale_that_holds_zero():
    folds = [[1, 3], [4, 6], [0, 2]]
    ax = plot.validation_curve([100, 0, 0.01], [3, 1, 2], folds, parameter="alpha")
    assert ax.get_xscale() == "symlog"
    assert vertices(ax, "test").tolist() == [[0, 5], [0.01, 1], [100, 2]]
    with pytest.raises(ValueError, match="each of the 2 values"):
        plot.validation_curve([1, 2], [3, 1, 2], folds)


def cross_validated(coefs, folds=3, **attributes):
    errors = np.array([[5, 6, 7], [1, 2, 3], [2, 4, 6]])[:, :folds]
    tried = SimpleNamespace(
        parameter="C",
        values=[100, 1, 0.01],
        coefs=coefs,
        errors=errors,
        error_name="log loss",
        best=1,
    )
    return SimpleNamespace(path_=tried, **attributes)


@pytest.mark.parametrize(("folds", "means"), [(3, [4, 2, 6]), (1, [2, 1, 5])])
def test_path_draws_coefficients_and_errors(folds, means):
    model = cross_validated(
        [[[1, -8]], [[0.5, -4]], [[0, -1]]], folds, feature_names_in_=["a", "$b$"]
    )
    upper, lower = plot.path(model)
    assert legend(upper) == ["$b$", "a"]
    assert drawn(upper, "coefficient")[0].get_xydata().tolist() == [
        [0.01, -1],
        [1, -4],
        [100, -8],
    ]
    assert lower.lines[0].get_ydata().tolist() == means
    assert vertices(upper, "best")[0, 0] == vertices(lower, "best")[0, 0] == 1
    assert (lower.get_xscale(), lower.get_ylabel()) == ("log", "Log loss")
    assert "to the left" in lower.get_xlabel()


def test_path_of_a_wide_softmax_names_its_largest_coefficients():
    coefs = np.zeros((3, 3, 5000))
    coefs[:, 2, 77] = 1
    upper, _ = plot.path(cross_validated(coefs, classes_=["a", "b", "c"]))
    assert legend(upper)[0] == "x77 (c)"
    assert "The 200 largest of 15,000" in words(upper)
    with pytest.raises(ValueError, match="LassoCV"):
        plot.path(by_hand([1], 0))


@pytest.mark.parametrize(
    "name", ["RidgeCV", "LassoCV", "ElasticNetCV", "LogisticRegressionCV"]
)
def test_path_passes_through_the_fitted_coefficients(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 2))
    y = X @ [3, -1] + 2 * rng.normal(size=120)
    model = getattr(sl, name)().fit(X, y > 0 if name.startswith("Logistic") else y)
    upper, _ = plot.path(model)
    chosen = vertices(upper, "best")[0, 0]
    heights = [
        np.interp(chosen, *line.get_data()) for line in drawn(upper, "coefficient")
    ]
    assert heights == pytest.approx(model.coef_.ravel(), rel=1e-3)
