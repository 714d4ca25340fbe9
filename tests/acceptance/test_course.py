"""The course's figures for exact fits, which are given to ten decimals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.metrics import mean_squared_error, precision_score, recall_score
from sklearn.pipeline import make_pipeline

import snapline as sl
from snapline.datasets import noisy_sine

TRAIN, TEST = noisy_sine()
POOLED = tuple(map(np.concatenate, zip(TRAIN, TEST, strict=True)))


def fit_polynomial(degree, model, points):
    X, y = points
    return make_pipeline(sl.PolynomialFeatures(degree), model).fit(X, y[:, None])


def error(pipeline, points):
    return mean_squared_error(points[1], pipeline.predict(points[0]))


@pytest.mark.parametrize(
    ("degree", "model", "figures"),
    [
        (1, sl.LinearRegression(), [0.2850785367, 0.2900790866, 0.2126852715]),
        (9, sl.LinearRegression(), [0, 0.0871740568, 1.2910880573]),
        (9, sl.Ridge(alpha=1), [0.0241715588, 0.0842793337, 0.5283311915]),
        (9, sl.Ridge(alpha=10), [0.0892759319, 0.2865250596, 0.1856713682]),
    ],
)
def test_polynomials_on_ten_points(degree, model, figures):
    fit = fit_polynomial(degree, model, TRAIN)
    got = [error(fit, TRAIN), error(fit, TEST), np.linalg.norm(model.coef_)]
    assert_allclose(got, figures, rtol=0, atol=1e-10)


def test_polynomials_on_all_hundred_points():
    ninth = fit_polynomial(9, sl.LinearRegression(), POOLED)
    got = [error(ninth, POOLED), np.linalg.norm(ninth[-1].coef_)]
    assert_allclose(got, [0.0301568021, 1.1135462591], rtol=0, atol=1e-10)
    fifteenth = fit_polynomial(15, sl.LinearRegression(), POOLED)
    assert error(fifteenth, POOLED) == pytest.approx(0.0288, abs=5e-5)


def test_the_logistic_optimum_at_c_1_and_none_without_a_penalty():
    X, y = make_classification(100, 2, n_informative=2, n_redundant=0, random_state=42)
    model = sl.LogisticRegression(C=1).fit(X, y)
    got = np.append(model.coef_, model.intercept_)
    assert_allclose(got, [3.2321842028, -0.8460500571, 0.0515446076], rtol=0, atol=1e-9)
    assert model.score(X, y) == 0.99
    assert precision_score(y, model.predict(X)) == 1
    assert recall_score(y, model.predict(X)) == 0.98
    with pytest.raises(sl.SeparationError):
        sl.LogisticRegression(C=np.inf).fit(X, y)
