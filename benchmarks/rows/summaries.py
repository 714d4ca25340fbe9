"""A fit and its standard errors, against statsmodels.

The objective is the distance from standard errors worked out here by the textbook
formulas, so that a fit is right only if its errors are.
"""

from functools import partial

import numpy as np
from scipy import special

from benchmarks.data import Dense
from benchmarks.race import Row


def _snapline(X, y, errors):
    import snapline as sl

    is_classes = y.dtype.kind == "i"
    model = sl.LogisticRegression(C=np.inf) if is_classes else sl.LinearRegression()
    summary = model.fit(X, y).summary(X, y, errors=errors)
    str(summary)
    return np.array([[term["estimate"], term["std_error"]] for term in summary.terms]).T


def _statsmodels(name, options, X, y, errors):
    import statsmodels.api as sm

    model = getattr(sm, name)(y, sm.add_constant(X))
    result = model.fit(cov_type=errors.replace("classical", "nonrobust"), **options)
    str(result.summary())
    return result.params, result.bse, result.pvalues, result.conf_int(), result.aic


def _distance(errors, answer, X, y):
    """Return 1 + the largest relative error of a standard error."""
    A = np.insert(X, 0, 1, axis=1)
    scores = A @ answer[0]
    if y.dtype.kind == "i":
        p = special.expit(scores)
        variances = np.linalg.inv(A.T * (p * (1 - p)) @ A).diagonal()
    elif errors == "HC3":
        influence = A @ np.linalg.inv(A.T @ A)
        left_out = (y - scores) / (1 - np.einsum("ij,ij->i", influence, A))
        variances = left_out**2 @ influence**2
    else:
        noise = np.sum((y - scores) ** 2) / (len(A) - A.shape[1])
        variances = noise * np.linalg.inv(A.T @ A).diagonal()
    return 1 + np.abs(answer[1] / np.sqrt(variances) - 1).max()


def summarising(name, data, errors="classical"):
    def task(run, X, y):
        return partial(run, X, y, errors)

    def peer(model, **options):
        return lambda: partial(_statsmodels, model, options)

    peers = {
        "statsmodels pinv": peer("OLS"),
        "statsmodels qr": peer("OLS", method="qr"),
    }
    if data.classes:
        peers = {
            "statsmodels newton": peer("Logit", disp=0),
            "statsmodels lbfgs": peer("Logit", disp=0, method="lbfgs", maxiter=1000),
        }
    return Row(
        name, 2, data, lambda: _snapline, peers, partial(_distance, errors), task
    )


ROWS = [
    summarising("Least squares and HC3 summary, 300k x 50", Dense(300_000, 50), "HC3"),
    summarising("Logistic and summary, 300k x 50", Dense(300_000, 50, 2)),
]
