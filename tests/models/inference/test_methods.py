"""What `summary()` shows, what it withholds, and what it refuses."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

import snapline as sl
from snapline.solvers import Status

KINDS = pytest.mark.parametrize("n_classes", [0, 2, 3])


def unpenalised(n_classes):
    return sl.LogisticRegression(C=np.inf) if n_classes else sl.LinearRegression()


def assert_withheld(summary, reason):
    assert reason in summary.withheld
    assert reason in " ".join(str(summary).split())
    assert "aic" not in summary.statistics
    for term in summary.terms:
        assert np.isfinite(term["estimate"])
        assert {term[key] for key in ("std_error", "p_value", "low", "high")} == {None}


@KINDS
def test_without_data_the_terms_are_the_parameters(draw, n_classes):
    model = unpenalised(n_classes).fit(*draw(n_classes))
    summary = model.summary(names=["a", "b", "c"])
    expected = np.column_stack([model.intercept_, np.atleast_2d(model.coef_)])
    assert [term["estimate"] for term in summary.terms] == expected.ravel().tolist()
    assert [term["term"] for term in summary.terms[:4]] == ["intercept", "a", "b", "c"]
    assert summary.terms[-1].get("class") == (2 if n_classes == 3 else None)
    assert summary.convergence.startswith("Reached the optimum")
    assert_withheld(summary, "summary(X, y)")


@pytest.mark.parametrize(
    ("name", "arguments", "words", "reason"),
    [
        ("Ridge", {"alpha": 3}, "+ 3 * sum of squared", "penalty"),
        ("LogisticRegression", {"C": 2}, "+ 0.25 * sum of squared", "penalty"),
        ("LogisticRegression", {"l1_ratio": 1}, "+ 1 * sum of absolute", "penalty"),
        ("LinearRegression", {"positive": True}, "zero or above", "positive=False"),
        ("Lasso", {"alpha": 0.2}, "+ 0.2 * sum of absolute coefficients.", "penalty"),
        ("ElasticNet", {}, "absolute coefficients + 0.25 * sum of squared", "penalty"),
        ("RidgeCV", {"alphas": [7.0]}, "+ 7 * sum of squared", "penalty"),
        ("LassoCV", {"alphas": [0.3]}, "+ 0.3 * sum of absolute", "penalty"),
        ("ElasticNetCV", {"alphas": [0.4]}, "+ 0.1 * sum of squared", "penalty"),
        ("LogisticRegressionCV", {"Cs": [4.0]}, "(C=4). Cross-validation", "penalty"),
        ("SGDRegressor", {"alpha": 0.2}, "error + 0.1 * sum of squared", "penalty"),
        ("SGDClassifier", {}, "hinge loss of each class against", "not fitted by"),
        ("SGDClassifier", {"loss": "log_loss"}, "against the rest", "not fitted by"),
        ("Perceptron", {"max_iter": 5}, "misclassified", "not fitted by"),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_each_model_states_its_objective_and_why_it_has_no_p_values(
    draw, name, arguments, words, reason
):
    model = getattr(sl, name)(**arguments)
    X, y = draw(3 if hasattr(model, "decision_function") else 0)
    for summary in model.fit(X, y).summary(), model.summary(X, y):
        assert words in summary.objective
        assert_withheld(summary, reason)


def test_a_model_without_probabilities_reports_accuracy_and_no_odds():
    X, y = [[0], [1], [2], [3]], ["a", "a", "b", "b"]
    summary = sl.Perceptron().fit(X, y).summary(X, ["a", "b", "b", "b"])
    assert summary.statistics == {"accuracy": 0.75}
    assert "0 mistakes" in summary.convergence
    assert "odds" not in str(summary)


def test_steps_get_standard_errors_only_once_they_are_at_the_optimum(draw, figures):
    X, y = draw()
    X /= X.std(0)
    early, late = (
        sl.LinearRegression(solver=sl.GradientDescent(0.2, epochs=epochs)).fit(X, y)
        for epochs in (5, 500)
    )
    assert "5 epochs" in early.summary().convergence
    assert_withheld(early.summary(X, y), "default solver")
    exact = sl.LinearRegression().fit(X, y).summary(X, y)
    assert figures(late.summary(X, y))[:, 1] == pytest.approx(figures(exact)[:, 1])


def test_a_penalty_of_zero_is_no_penalty(draw, figures):
    X, y = draw()
    expected = figures(sl.LinearRegression().fit(X, y).summary(X, y))
    assert figures(sl.Ridge(0).fit(X, y).summary(X, y)) == pytest.approx(expected)


def test_a_fit_that_stalled_has_no_p_values(draw):
    X, y = draw(2)
    model = unpenalised(2).fit(X, y)
    model.convergence_ = model.convergence_._replace(status=Status.STALLED)
    assert_withheld(model.summary(X, y), "did not reach")


@KINDS
@pytest.mark.parametrize(
    "change",
    [
        lambda X, y: (X[1:], y[1:]),
        lambda X, y: (np.vstack([X, X]), np.tile(y, 2)),
        lambda X, y: (X, y, np.linspace(0.5, 1.5, len(y))),
        lambda X, y: (X, y[::-1]),
        lambda X, y: (X * 1.01, y),
        lambda X, y: (X[:, ::-1], y),
        lambda X, y: (np.vstack([X[1:2], X[1:]]), y),
    ],
)
def test_other_data_get_scores_but_no_standard_errors(draw, n_classes, change):
    X, y = draw(n_classes)
    summary = unpenalised(n_classes).fit(X, y).summary(*change(X, y))
    assert_withheld(summary, "X, y and weights")
    assert np.isfinite(summary.statistics["deviance" if n_classes else "r2"])


def test_r2_on_other_data_is_the_score(draw):
    model, other = sl.Ridge().fit(*draw()), draw(seed=1)
    assert model.summary(*other).statistics["r2"] == pytest.approx(model.score(*other))


@KINDS
def test_the_order_of_the_rows_does_not_matter(draw, figures, n_classes):
    X, y = draw(n_classes)
    model = unpenalised(n_classes).fit(X, y)
    expected = figures(model.summary(X, y))
    assert figures(model.summary(X[::-1], y[::-1])) == pytest.approx(expected)


def test_parameters_far_along_a_separating_direction_are_no_optimum():
    X, y = [[0], [0], [0], [0], [1], [1]], [0, 1, 0, 1, 1, 1]
    model = sl.LogisticRegression.from_parameters([25.0], 0.0, C=np.inf)
    assert_withheld(model.summary(X, y), "not the optimum")


@pytest.mark.parametrize(
    "name",
    [
        *("Ridge", "Lasso", "ElasticNet", "LogisticRegression"),
        *("RidgeCV", "LassoCV", "ElasticNetCV", "LogisticRegressionCV"),
        *("Perceptron", "SGDRegressor", "SGDClassifier"),
    ],
)
def test_given_parameters_are_called_so(name):
    model = getattr(sl, name).from_parameters([2, -1], 10)
    summary = model.summary([[0, 1], [1, 0], [2, 2]], [0, 1, 1])
    assert [term["estimate"] for term in summary.terms] == [10, 2, -1]
    assert_withheld(summary, "given or loaded")


def test_too_few_rows_leave_no_noise_to_estimate(draw):
    X, y = draw()
    model = sl.LinearRegression()
    assert_withheld(model.fit(X[:4], y[:4]).summary(X[:4], y[:4]), "4 rows leave none")


def test_class_weights_count_as_repeated_rows(draw, figures):
    X, y = draw(2)
    model = sl.LogisticRegression(C=np.inf, class_weight={1: 3}).fit(X, y)
    expected = unpenalised(2).fit(X, y, 1 + 2 * y).summary(X, y, 1 + 2 * y)
    assert figures(model.summary(X, y)) == pytest.approx(figures(expected))
    assert "Class weights" in str(model.summary(X, y))


def test_a_very_wide_model_prints_briefly_and_forms_no_square_matrix():
    X = sparse.random_array((50, 200_000), density=1e-4, rng=0)
    y = np.arange(50.0)
    summary = sl.Ridge().fit(X, y).summary(X, y)
    assert len(str(summary).splitlines()) < 120
    assert "199,901 more terms" in str(summary)


def test_names_stay_text(draw):
    X, y = draw(3)
    X = pd.DataFrame(X, columns=["<script>alert(1)</script>", "a\n\x1b[2Jb", "x&y"])
    labels = np.array(["<i>", "<u>", "<img src=x>"])[y]
    summary = unpenalised(3).fit(X, labels).summary(X, labels, baseline="<i>")
    page = summary._repr_html_()
    assert not any(tag in page for tag in ("<script", "<i>", "<u>", "<img"))
    assert "&lt;script&gt;" in page
    assert "x&amp;y" in page
    assert "a\\n\\x1b[2Jb" in str(summary)


def test_a_summary_can_be_pickled_and_holds_no_rows(draw):
    X, y = draw(n_rows=20_000)
    summary = sl.LinearRegression().fit(X, y).summary(X, y)
    stored = pickle.dumps(summary)
    assert len(stored) < 10_000
    assert pickle.loads(stored).terms == summary.terms


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, X, y: m.summary(X), "requires y"),
        (lambda m, X, y: m.summary(y=y), "needs X"),
        (lambda m, X, y: m.summary(X[:, 1:], y), "2 features"),
        (lambda m, X, y: m.summary(X, y[1:]), "150 rows, but y has 149"),
        (lambda m, X, y: m.summary(X, y + 1), "y holds 3"),
        (lambda m, X, y: m.summary(X * [1, np.nan, 1], y), "NaN in row 0, column `x1`"),
        (lambda m, X, y: m.summary(names=["a"]), "1 name, but the model has 3"),
        (lambda m, X, y: m.summary(X, y, level=95), "between 0 and 1"),
        (lambda m, X, y: m.summary(X, y, errors="HC4"), "'HC2' or 'HC3'"),
        (lambda m, X, y: m.summary(X, y, frequency=0 * y + 1.5), "1.5 in row 0"),
        (lambda m, X, y: m.summary(X, y, frequency=0 * y - 1), "-1 in row 0"),
        (lambda m, X, y: m.summary(X, y, cluster=0 * y), "two clusters"),
        (lambda m, X, y: m.summary(X, y, cluster=[None, *y[1:]]), "missing in row 0"),
        (lambda m, X, y: m.summary(X, y, cluster=y[1:]), "`cluster`"),
        (lambda m, X, y: m.summary(X, y, cluster=y, errors="HC3"), "not both"),
        (lambda m, X, y: m.summary(baseline="a"), r"classes are \[0, 1, 2\]"),
    ],
)
def test_bad_input_is_named(draw, call, message):
    X, y = draw(3)
    with pytest.raises(ValueError, match=message):
        call(unpenalised(3).fit(X, y), X, y)


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        sl.Ridge().summary()
