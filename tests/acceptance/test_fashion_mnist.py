import pytest

import snapline as sl
from benchmarks import objectives

# From scikit-learn's newton-cg in float64, run until the gradient's norm was 0.006.
OPTIMUM = 20993.56827


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_softmax_reaches_the_optimum_and_the_published_accuracy(fashion_mnist):
    (X, y), (X_test, y_test) = fashion_mnist
    model = sl.LogisticRegression(C=1).fit(X, y)
    assert objectives.logistic(model, X, y, C=1) == pytest.approx(OPTIMUM, rel=1e-7)
    assert model.score(X_test, y_test) == pytest.approx(0.842, abs=0.005)
