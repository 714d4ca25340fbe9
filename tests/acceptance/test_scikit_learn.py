"""Every estimator works wherever a scikit-learn estimator does."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import snapline as sl
from benchmarks.data import Dense

# Add each new estimator here.
ESTIMATORS = [
    sl.LinearRegression(),
    sl.Ridge(),
    sl.RidgeCV(),
    sl.LassoCV(alphas=10),
    sl.ElasticNetCV(alphas=10),
    sl.LogisticRegressionCV(Cs=3),
    sl.LogisticRegression(),
    sl.PoissonRegressor(),
    sl.HuberRegressor(),
    sl.QuantileRegressor(alpha=0.01),
    sl.GammaRegressor(alpha=0.1),
    sl.TweedieRegressor(power=1.5),
    sl.NegativeBinomialRegressor(alpha=0.1),
    sl.OrdinalRegression(alpha=0.01),
    sl.RidgeClassifier(),
    sl.RidgeClassifierCV(),
    sl.LinearSVC(),
    sl.LinearSVC("l1"),
    sl.Lasso(0.1),
    sl.ElasticNet(0.1),
    sl.LogisticRegression(l1_ratio=1),
    sl.Ridge(solver=sl.Adam(0.05, 20), random_state=0),
    sl.LogisticRegression(solver=sl.GradientDescent()),
    sl.Perceptron(max_iter=20),
    sl.SGDRegressor(),
    sl.SGDClassifier(),
    sl.SGDClassifier("log_loss"),
]
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)


def expected_failures(estimator):
    """Return {check: reason} for the checks that an estimator fails by design.

    Adam passes them, since their rows fit in one batch.
    """
    if isinstance(estimator, sl.OrdinalRegression):
        return {"check_classifiers_classes": "its labels have no known order"}
    if not hasattr(estimator, "standardize"):
        return {}
    reason = "a weight scales a step, where a copy of the row would add one"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason
        for kind in ("dense", "sparse")
    }


def data_for(estimator, rows=300):
    X, y = Dense(rows, 20, classes=2 if is_classifier(estimator) else 0)()
    is_positive = estimator.__sklearn_tags__().target_tags.positive_only
    return X, np.exp(y / 2) if is_positive else y


def seeded(estimator):
    names = [name for name in estimator.get_params() if name.endswith("random_state")]
    return clone(estimator).set_params(**dict.fromkeys(names, 0))


@parametrize_with_checks(
    ESTIMATORS, expected_failed_checks=expected_failures, xfail_strict=True
)
def test_estimator_check(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or the array API check skips itself
    if check.func.__name__.endswith("multilabel_output_format_predict_proba"):
        # The check skips itself without that method, which no ridge classifier has.
        assert not hasattr(estimator, "predict_proba")
        return
    check(estimator)


@every_estimator
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@every_estimator
def test_a_pickle_is_the_same_model_and_a_clone_is_unfitted(estimator):
    X, y = data_for(estimator, rows=20_000)
    model = clone(estimator).fit(X, y)
    pickled = pickle.dumps(model)
    assert_array_equal(pickle.loads(pickled).predict(X), model.predict(X))
    assert len(pickled) < X.nbytes / 4  # it holds no rows
    assert not hasattr(clone(model), "coef_")


@every_estimator
@pytest.mark.slow
def test_a_pipeline_search_gives_the_same_scores_in_worker_processes(estimator):
    X, y = data_for(estimator)
    pipeline = make_pipeline(StandardScaler(), seeded(estimator))
    option = (
        "fit_intercept" if "fit_intercept" in estimator.get_params() else "l1_ratio"
    )
    grid = {f"{pipeline.steps[-1][0]}__{option}": [True, False]}
    here, there = (
        GridSearchCV(pipeline, grid, n_jobs=jobs, error_score="raise").fit(X, y)
        for jobs in (None, 2)
    )
    assert here.best_score_ > 0.6
    assert_allclose(
        *(search.cv_results_["mean_test_score"] for search in (here, there))
    )


@every_estimator
@pytest.mark.parametrize("order", "CF")
def test_the_callers_arrays_are_left_alone(estimator, order):
    X, y = data_for(estimator)
    originals = X + 5, y.astype(float), np.linspace(1, 4, len(y))
    given = [array.copy(order) for array in originals]
    clone(estimator).fit(given[0], given[1], sample_weight=given[2])
    assert all(map(np.array_equal, given, originals))


def fit_on_many_blocks(estimator):
    X, y = data_for(estimator, rows=50_000)
    model = seeded(estimator)
    if "solver__epochs" in model.get_params():
        model.set_params(solver__epochs=5)
    model.fit(X, y)
    return np.append(model.coef_, model.predict(X)[-5:])


@every_estimator
@pytest.mark.slow
def test_fits_on_several_threads_agree_and_restore_the_blas_threads(estimator):
    def blas_threads():
        return [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]

    before = blas_threads()
    expected = fit_on_many_blocks(estimator)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(fit_on_many_blocks, [estimator] * 3))
    assert_allclose(results, [expected] * 3, rtol=1e-9)
    assert blas_threads()[: len(before)] == before


@every_estimator
@pytest.mark.slow
def test_a_forked_process_can_fit_after_its_parent_has(estimator):
    expected = fit_on_many_blocks(estimator)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        result = pool.apply_async(fit_on_many_blocks, [estimator]).get(timeout=60)
    assert_allclose(result, expected, rtol=1e-9)
