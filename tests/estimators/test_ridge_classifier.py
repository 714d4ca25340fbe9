import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model, metrics
from sklearn.model_selection import StratifiedKFold

import snapline as sl
from tests.problems import draw

ALPHAS = [0.1, 30.0, 3000.0]


def problem(kind):
    X, y = draw(0, 90, 6, 2 if kind == "two" else 3, awkward=False)
    labels = np.column_stack([y == 0, y > 0, X[:, 0] > 0]).astype(int)
    return X, labels if kind == "labels" else np.array(["a", "b", "c"])[y]


kinds = pytest.mark.parametrize("kind", ["two", "three", "labels"])


@kinds
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("RidgeClassifier", {"alpha": 3.0, "class_weight": "balanced"}),
        ("RidgeClassifierCV", {"alphas": ALPHAS, "store_cv_results": True}),
        ("RidgeClassifierCV", {"alphas": ALPHAS, "cv": 3}),
        ("RidgeClassifierCV", {"alphas": ALPHAS, "cv": 3, "scoring": "f1_macro"}),
    ],
)
def test_they_are_scikit_learns(name, options, fit_intercept, kind, tmp_path):
    X, y = problem(kind)
    weights = None if "class_weight" in options else np.linspace(0.5, 2, len(y))
    ours, theirs = (
        getattr(module, name)(fit_intercept=fit_intercept, **options).fit(X, y, weights)
        for module in (sl, linear_model)
    )
    for key in ("coef_", "intercept_", "alpha_", "best_score_", "cv_results_"):
        if hasattr(theirs, key):
            assert_allclose(getattr(ours, key), getattr(theirs, key), 1e-8, strict=True)
    ours.save(tmp_path / "model.json")
    for model in (ours, sl.load(tmp_path / "model.json")):
        assert_array_equal(model.predict(X), theirs.predict(X), strict=True)
        assert model.score(X, y) == theirs.score(X, y)


@kinds
@pytest.mark.parametrize(
    "store", [sparse.csr_array, lambda X: da.from_array(X, (50, 6))]
)
@pytest.mark.parametrize(
    "model", [sl.RidgeClassifier(), sl.RidgeClassifierCV(), sl.RidgeClassifierCV(cv=3)]
)
def test_sparse_and_streamed_rows_give_the_same_fit(model, store, kind):
    X, y = problem(kind)
    assert_allclose(model.fit(store(X), y).coef_, model.fit(X, y).coef_, atol=1e-9)


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_a_search_with_an_offset_and_factors_scores_the_refitted_models(scoring, cv):
    X, y = problem("two")
    y, offset, factors = y == "b", np.sin(np.arange(90)), [0, 1, 2, 3, 4, 5]

    def held_out(test):
        model = sl.RidgeClassifier(30.0, penalty_factor=factors)
        rows, labels, known = (np.delete(v, test, 0) for v in (X, y, offset))
        model.fit(rows, labels, offset=known)
        return model.decision_function(X[test], offset=offset[test])

    def score(y, scores):
        is_ranked = scoring == "roc_auc"
        return (
            metrics.roc_auc_score(y, scores)
            if is_ranked
            else np.mean(y == (scores >= 0))
        )

    if cv:
        folds = StratifiedKFold(cv).split(X, y)
        expected = np.mean([score(y[test], held_out(test)) for _, test in folds])
    else:
        expected = score(y, np.concatenate([held_out([i]) for i in range(90)]))
    search = sl.RidgeClassifierCV(
        [30.0], cv=cv, scoring=scoring, penalty_factor=factors
    )
    assert search.fit(X, y, offset=offset).best_score_ == pytest.approx(expected)


def test_several_columns_must_hold_zeros_and_ones():
    with pytest.raises(ValueError, match="row 1, column 0 holds 2"):
        sl.RidgeClassifier().fit([[0], [1]], [[0, 1], [2, 0]])


def test_a_multilabel_model_is_scored_by_the_mean_over_its_labels():
    from sklearn import metrics

    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(80, 2)), rng.uniform(1, 2, 80)
    Y = 1 * (X + rng.normal(size=X.shape) > 0)
    model = sl.RidgeClassifier().fit(X, Y)
    found, how = (
        model.evaluate(X, Y, weights),
        {"sample_weight": weights, "average": "macro"},
    )
    assert found["accuracy"] == model.score(X, Y, weights)
    assert found["f1"] == pytest.approx(metrics.f1_score(Y, model.predict(X), **how))
    area = metrics.roc_auc_score(Y, model.decision_function(X), **how)
    assert found["roc_auc"] == pytest.approx(area)
    with pytest.raises(ValueError, match="each of the model's 2 labels"):
        model.evaluate(X, Y[:, 0])
    with pytest.raises(ValueError, match="multilabel model's summary takes no rows"):
        model.summary(X, Y)


def test_many_classes_of_wide_sparse_rows_get_the_closed_form():
    from scipy import sparse

    X, y = (
        sparse.random_array((200, 600), density=0.05, rng=0).tocsr(),
        np.arange(200) % 40,
    )
    model = sl.RidgeClassifier(fit_intercept=False).fit(X, y)
    duals = np.linalg.solve((X @ X.T).toarray() + np.eye(200), 2 * np.eye(40)[y] - 1)
    np.testing.assert_allclose(model.coef_, duals.T @ X, atol=1e-7)
