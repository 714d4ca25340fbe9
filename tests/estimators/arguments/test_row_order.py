"""pandas arguments whose rows are those of X in another order."""

import inspect

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import snapline as sl

rng = np.random.default_rng(0)
X = pd.DataFrame({"area": rng.normal(size=40)}, index=np.arange(100, 140))
ARGUMENTS = {
    "y": pd.Series(np.arange(40) % 2, X.index),
    "sample_weight": pd.Series(rng.uniform(1, 2, 40), X.index),
    "groups": pd.Series(np.arange(40) // 2, X.index),
}
MODELS = [
    *(sl.LinearRegression(), sl.Ridge(), sl.Lasso(), sl.ElasticNet()),
    *(sl.RidgeCV(cv=2), sl.LassoCV(), sl.ElasticNetCV(), sl.PoissonRegressor()),
    *(sl.LogisticRegression(), sl.LogisticRegressionCV(Cs=[1], scoring="roc_auc")),
    *(sl.Perceptron(), sl.SGDClassifier(), sl.SGDRegressor()),
    sl.Ridge(solver=sl.GradientDescent()),
    sl.LogisticRegression(solver=sl.GradientDescent()),
]


def taking(argument, methods=("fit", "partial_fit", "score", "evaluate", "path")):
    return [
        pytest.param(model, method, argument, id=f"{model}.{method}({argument})")
        for model in MODELS
        for method in methods
        if hasattr(model, method)
        and argument in inspect.signature(getattr(model, method)).parameters
    ]


@pytest.mark.parametrize(
    ("model", "method", "name"), [case for name in ARGUMENTS for case in taking(name)]
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_every_method_refuses_another_order(model, method, name):
    model, given = clone(model), {"y": ARGUMENTS["y"], name: ARGUMENTS[name][::-1]}
    if method in ("score", "evaluate"):
        model.fit(X, ARGUMENTS["y"])
    if "classes" in inspect.signature(getattr(model, method)).parameters:
        given["classes"] = [0, 1]
    message = rf"row 0 is labelled `139` in {name} and `100` in X. Pass {name}\.loc"
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(X, **given)


@pytest.mark.parametrize("model", MODELS[-5:], ids=str)
def test_a_validation_set_is_checked(model):
    y = ARGUMENTS["y"]
    with pytest.raises(ValueError, match="validation set: y has the index of X in"):
        clone(model).fit(X, y, X_val=X, y_val=y[::-1])


def test_beside_an_array_the_weights_follow_y():
    y, weights = ARGUMENTS["y"], ARGUMENTS["sample_weight"]
    with pytest.raises(ValueError, match="sample_weight has the index of y in"):
        sl.Ridge().fit(X.to_numpy(), y, weights[::-1])


INDEXES = {
    "numbers": pd.Index([3, 1, 2, 7]),
    "text": pd.Index(["b", "a", None, "c"]),
    "mixed": pd.Index(["b", 1, 2.5, "c"]),
    "dates": pd.date_range("2024-01-01", periods=4, tz="UTC"),
    "categories": pd.CategoricalIndex(["b", "a", "d", "c"]),
    "levels": pd.MultiIndex.from_product([["a", "b"], [1, 2]]),
    "repeats": pd.Index([1, 1, 2, 3]),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=list(INDEXES))
@pytest.mark.filterwarnings("error")
def test_only_the_same_labels_in_another_order_are_refused(index):
    X = pd.DataFrame({"area": [1.0, 2, 4, 8]}, index)
    y = 12 * X["area"]
    for wrong in (y.iloc[::-1], y.iloc[::-1].to_frame()):
        with pytest.raises(ValueError, match=r"another order.*y\.to_numpy\(\)"):
            sl.LinearRegression().fit(X, wrong)
    others = [*INDEXES.values(), pd.RangeIndex(4), index.astype(object), [3, 2, 2, 1]]
    for other in others:
        assert sl.LinearRegression().fit(X, y.set_axis(other)).coef_ == pytest.approx(
            12
        )
