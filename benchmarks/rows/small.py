"""Small inputs, which loops and searches repeat. Their goal is little overhead."""

from dataclasses import replace
from functools import partial

from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.preprocessing import scale

from benchmarks.data import Dense, Real, digits
from benchmarks.models import l1_logistic, lasso, logistic, ridge, scikit, snapline
from benchmarks.race import Row
from benchmarks.rows.prediction import predicting
from benchmarks.rows.steps import five_epochs
from benchmarks.rows.summaries import summarising


def _cancer():
    X, y = load_breast_cancer(return_X_y=True)
    return scale(X), y


def lasso_cv(name, data):
    def held_out_error(model, X, y):
        return model.mse_path_.mean(-1).min()

    ours, peers = snapline("LassoCV"), {"scikit-learn": scikit("LassoCV")}
    # Under a weak penalty scikit-learn's fits stop early, which shifts their errors.
    return Row(name, 2, data, ours, peers, held_out_error, tolerance=0.01)


diabetes = Real(442, 10, 0, partial(load_diabetes, return_X_y=True))
sgd = five_epochs("SGDRegressor, 1,000 x 20", 2, Dense(1000, 20), "SGDRegressor")

ROWS = [
    ridge("Ridge, 100 x 2", 2, Dense(100, 2)),
    logistic("Logistic, 100 x 2", 2, Dense(100, 2, classes=2)),
    logistic("Softmax, digits", 2, digits),
    lasso("Lasso, diabetes", 2, diabetes, alpha=0.1),
    lasso_cv("LassoCV, diabetes", diabetes),
    lasso_cv("LassoCV, 100 x 2,000", Dense(100, 2000, informative=10)),
    l1_logistic("L1 logistic, breast cancer", 2, Real(569, 30, 2, _cancer), C=1.0),
    replace(sgd, runs=150),  # by then a loop has outlasted the wait for Numba
    summarising("Logistic and summary, 200 x 5", Dense(200, 5, 2)),
    predicting("Predict a probability, 1 x 20", Dense(2000, 20, classes=2), rows=1),
]
