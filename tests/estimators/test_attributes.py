"""The lesser attributes and methods that scikit-learn's users reach for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone, is_classifier

import snapline as sl
from tests.problems import draw


@pytest.mark.filterwarnings("ignore::snapline.RedundantColumnsWarning")
@pytest.mark.parametrize("shape", [(20, 4), (5, 9), (30, 200), (3000, 9)])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("repeats", [False, True])
def test_rank(shape, fit_intercept, repeats):
    X, y = draw(0, *shape, awkward=False)
    if repeats:
        X[:, 0], X[:, 2] = X[:, 1], 3
        X[0] = X[1]
    model = sl.LinearRegression(fit_intercept=fit_intercept).fit(X, y)
    assert model.rank_ == np.linalg.matrix_rank(X - X.mean(0) * fit_intercept)
    assert not hasattr(model.set_params(positive=True).fit(X, y), "rank_")


@pytest.mark.parametrize(
    "model",
    [
        sl.Lasso(0.1, warm_start=True),
        sl.LogisticRegression(C=0.1, l1_ratio=1, warm_start=True),
        sl.SGDRegressor(penalty="l1", random_state=0, warm_start=True),
        sl.SGDClassifier(penalty="l1", random_state=0, warm_start=True),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_sparsified_model_is_the_same_model(model, tmp_path):
    X, y = draw(0, 200, 6, 3 * is_classifier(model), awkward=False)
    dense, thin = clone(model).fit(X, y), clone(model).fit(X, y).sparsify()
    thin.save(tmp_path / "model.json")
    assert sparse.issparse(thin.coef_)
    assert_array_equal(thin.predict(X), dense.predict(X))
    assert str(thin.summary(X, y)) == str(dense.summary(X, y))
    assert_array_equal(sl.load(tmp_path / "model.json").coef_, dense.coef_)
    assert_array_equal(thin.fit(X, y).coef_, dense.fit(X, y).coef_)
    assert_array_equal(thin.sparsify().densify().coef_, dense.coef_)


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet", "LassoCV", "ElasticNetCV"])
@pytest.mark.parametrize(
    "options", [{"alphas": 8}, {"alphas": [0.1, 1], "positive": True}]
)
def test_path_is_scikit_learns_once_that_has_converged(name, options):
    X, y = draw(1, 60, 5, awkward=False)
    options = options | {"tol": 1e-14, "max_iter": 10**5}
    ours, theirs = (
        getattr(at, name).path(X, y, **options) for at in (sl, linear_model)
    )
    for found, expected in zip(ours, theirs, strict=True):
        assert_allclose(found, expected, 1e-6, 1e-10, strict=True)


def test_path_refuses_what_would_change_the_model():
    X, y = draw(1, 60, 5, awkward=False)
    with pytest.raises(TypeError, match="fit_intercept"):
        sl.Lasso.path(X, y, fit_intercept=True)
    with pytest.raises(ValueError, match="one target"):
        sl.Lasso.path(X, np.column_stack([y, y]))
