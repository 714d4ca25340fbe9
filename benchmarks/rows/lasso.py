"""L1 penalties and positive coefficients on small and mid-sized data.

A cross-validated fit is judged by its least held-out error.
"""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import scale

from benchmarks import objectives
from benchmarks.data import Dense, Real, Words
from benchmarks.models import UNLIMITED, glum, scikit, skglm, snapline, warm
from benchmarks.race import Row
from benchmarks.rows.probes import BANKING77


def _cancer():
    X, y = load_breast_cancer(return_X_y=True)
    return scale(X), y


def _banking77(vectoriser):
    """Whether a customer's question is about a card, from its words."""
    table = pd.read_csv(BANKING77)
    X = vectoriser(dtype=np.float64).fit_transform(table["text"])
    return X, table["category"].str.contains("card").to_numpy(int)


word_counts = Real(10_003, 2320, 2, partial(_banking77, CountVectorizer))
tf_idf = Real(10_003, 2320, 2, partial(_banking77, TfidfVectorizer))
diabetes = Real(442, 10, 0, partial(load_diabetes, return_X_y=True))
cancer = Real(569, 30, 2, _cancer)


def _objective(model, X, y, alpha=0.0, l1_ratio=1.0):
    ridge = alpha * (1 - l1_ratio) * (model.coef_**2).sum() / 2
    return objectives.lasso(model, X, y, alpha * l1_ratio) + ridge


def net(name, data, **penalty):
    estimator = "ElasticNet" if "l1_ratio" in penalty else "Lasso"
    descent = partial(scikit, estimator, max_iter=UNLIMITED, **penalty)
    peers = {"scikit-learn": descent(), "skglm": skglm(estimator, **penalty)}
    if data.rows > data.columns:
        peers["scikit-learn precompute"] = descent(precompute=True)
        peers["glum"] = glum(**{"l1_ratio": 1} | penalty)
    ours = snapline(estimator, **penalty)
    return Row(name, 2, data, ours, peers, partial(_objective, **penalty))


def _held_out_error(model, X, y):
    return model.mse_path_.mean(-1).min()


def net_cv(name, data, estimator):
    peers = {"scikit-learn": scikit(estimator)}
    # Under a weak penalty scikit-learn's fits stop early, which shifts their errors.
    return Row(name, 2, data, warm(estimator), peers, _held_out_error, tolerance=0.01)


def _path_objective(path, X, y):
    alphas, coefs, _ = path
    errors = ((y[:, None] - X @ coefs) ** 2).mean(0)
    return (errors / 2 + alphas * abs(coefs).sum(0)).sum()


def path(name, data):
    def task(model, X, y):
        return partial(model.path, X, y, l1_ratio=1.0, tol=model.tol)

    peers = {"scikit-learn": scikit("Lasso")}
    return Row(name, 2, data, warm("Lasso"), peers, _path_objective, task)


def _unexplained(model, X, y):
    """Offset, so that two exact fits do not differ by their rounding."""
    return 2 - model.score(X, y)


def positive(name, data):
    model = {"name": "LinearRegression", "positive": True}
    peers = {"scikit-learn": scikit(**model)}
    return Row(name, 2, data, snapline(**model), peers, _unexplained)


def l1_logistic(name, data, C):
    penalty = {"C": C, "l1_ratio": 1.0}
    # LIBLINEAR penalises the intercept, unless its column is made large.
    options = {"solver": "liblinear", "intercept_scaling": 100, "max_iter": UNLIMITED}
    peers = {
        "scikit-learn liblinear": scikit("LogisticRegression", **penalty, **options)
    }
    alpha = 1 / (C * data.rows)
    peers["skglm"] = skglm("SparseLogisticRegression", alpha=alpha)
    if data.rows > data.columns:
        peers["glum"] = glum(family="binomial", alpha=alpha, l1_ratio=1)
    ours = snapline("LogisticRegression", **penalty)
    return Row(name, 2, data, ours, peers, partial(objectives.logistic, **penalty))


small = partial(Dense, 1000, 50, informative=10)
tall = partial(Dense, 10_000, 100, informative=20)
wide = partial(Dense, 100, 2000, informative=10)

ROWS = [
    net("Lasso, 100 x 2", Dense(100, 2), alpha=0.1),
    net("Lasso, diabetes", diabetes, alpha=0.1),
    net("Lasso, 1,000 x 50, independent", small(), alpha=0.05),
    net("Lasso, 1,000 x 50, correlated", small(correlation=0.95), alpha=0.01),
    net("Lasso, 10k x 100, independent", tall(), alpha=0.02),
    net("Lasso, 2,000 x 1,000, independent", Dense(2000, 1000, 0, 300), alpha=0.02),
    net("Lasso, sparse 2,000 x 5,000", Words(2000, 5000), alpha=0.005),
    net("Lasso, 100 x 2,000", wide(), alpha=0.1),
    net("Elastic net, 100 x 2,000", wide(), alpha=0.1, l1_ratio=0.5),
    net("Lasso, 10k x 100, float32", tall(dtype=np.float32), alpha=0.02),
    path("Lasso path, 1,000 x 50", small()),
    path("Lasso path, 10k x 100", tall()),
    path("Lasso path, 3,000 x 400", Dense(3000, 400, informative=50, correlation=0.5)),
    path("Lasso path, 100 x 2,000", wide()),
    net_cv("LassoCV, diabetes", diabetes, "LassoCV"),
    net_cv("LassoCV, 1,000 x 50", small(), "LassoCV"),
    net_cv("LassoCV, 100 x 2,000", wide(), "LassoCV"),
    net_cv("LassoCV, sparse 500 x 2,000", Words(500, 2000), "LassoCV"),
    net_cv("ElasticNetCV, 50 x 200", Dense(50, 200, informative=10), "ElasticNetCV"),
    net_cv("ElasticNetCV, 100 x 2,000", wide(), "ElasticNetCV"),
    positive("Positive least squares, 1,000 x 50", small()),
    positive("Positive least squares, 100 x 150", Dense(100, 150)),
    positive("Positive least squares, 200 x 380", Dense(200, 380)),
    positive("Positive least squares, 100 x 500", Dense(100, 500)),
    l1_logistic("L1 logistic, 100 x 2", Dense(100, 2, 2), C=1.0),
    l1_logistic("L1 logistic, breast cancer", cancer, C=1.0),
    l1_logistic("L1 logistic, 5,000 x 500", Dense(5000, 500, 2, 50), C=0.05),
    l1_logistic("L1 logistic, 100 x 2,000", wide(classes=2), C=1.0),
    l1_logistic("L1 logistic, sparse 2,000 x 5,000", Words(2000, 5000, 2), C=1.0),
]
if BANKING77.exists():
    ROWS += [
        l1_logistic("L1 logistic, Banking77 TF-IDF, C=1", tf_idf, C=1.0),
        l1_logistic("L1 logistic, Banking77 word counts, C=10", word_counts, C=10.0),
    ]
