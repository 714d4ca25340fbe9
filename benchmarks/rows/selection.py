"""L1 penalties, and penalties that are chosen by cross-validation.

A cross-validated fit is judged by the objective at `best`, the penalty that
scikit-learn chooses with a tight tolerance, so a poor choice shows as a poor fit.
"""

from functools import partial

import numpy as np

from benchmarks import objectives
from benchmarks.data import Dense, Words
from benchmarks.models import (
    glum,
    l1_logistic,
    lasso,
    scikit,
    scikit_solvers,
    snapline,
)
from benchmarks.race import Row

glum_cv = partial(glum, "GeneralizedLinearRegressorCV", cv=5)


def ridge_cv(name, goal, data, best):
    model = {"name": "RidgeCV", "alphas": np.logspace(-2, 4, 20)}
    peers = {"scikit-learn": scikit(**model)}
    objective = partial(objectives.ridge, alpha=best)
    return Row(name, goal, data, snapline(**model), peers, objective)


def lasso_cv(name, goal, data, best):
    peers = {
        "scikit-learn, 2 jobs": scikit("LassoCV", n_jobs=2),
        "scikit-learn": scikit("LassoCV"),
        "glum": glum_cv(l1_ratio=1, n_alphas=100, min_alpha_ratio=1e-3),
    }
    objective = partial(objectives.lasso, alpha=best)
    return Row(name, goal, data, snapline("LassoCV"), peers, objective)


def logistic_cv(name, goal, data, best):
    grid = np.logspace(-4, 4, 10)
    model = {"name": "LogisticRegressionCV", "Cs": grid, "scoring": "neg_log_loss"}
    peers = scikit_solvers(solvers=["lbfgs", "newton-cholesky", "newton-cg"], **model)
    peers["glum"] = glum_cv(family="binomial", alphas=1 / (grid * data.rows))
    objective = partial(objectives.logistic, C=best)
    return Row(name, goal, data, snapline(**model), peers, objective)


tall = partial(Dense, 200_000, correlation=0.8)
text = partial(Words, 200_000, 100_000)

ROWS = [
    ridge_cv("RidgeCV, 200k x 100, 20 alphas", 18, tall(100), best=29.76),
    lasso("Lasso, 200k x 300", 3, tall(300, informative=30), alpha=0.01),
    lasso("Lasso, 1,000 x 50k", 2, Dense(1000, 50_000, informative=30), alpha=0.1),
    lasso_cv("LassoCV, 200k x 100", 12, tall(100, informative=20), best=0.00116),
    logistic_cv("LogisticRegressionCV, 200k x 50", 2, tall(50, classes=2), best=0.36),
    l1_logistic("L1 logistic, 200k x 100", 2, tall(100, 2, informative=20), C=0.01),
    l1_logistic("L1 logistic, sparse 200k x 100k", 2, text(classes=2), C=0.1),
]
