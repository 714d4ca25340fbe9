"""L1 paths and searches of 100 alphas, against glmnet and adelie on their defaults."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.model_selection import PredefinedSplit

import snapline as sl
from benchmarks import specialists
from benchmarks.race import Row

FOLDS = 10
# Their defaults stop up to 3e-4 above the optimum, which moves held-out errors more.
SAME_PATH, SAME_ERROR = 1e-3, 1e-2


@dataclass(frozen=True)
class Chained:
    """Standardised columns, each correlated with the last, of which a few matter."""

    rows: int
    columns: int
    correlation: float
    informative: int
    is_binary: bool = False

    def __call__(self):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(self.columns, self.rows)).T
        fresh = (1 - self.correlation**2) ** 0.5
        for j in range(1, self.columns):
            X[:, j] = self.correlation * X[:, j - 1] + fresh * X[:, j]
        X = (X - X.mean(0)) / X.std(0)
        used = rng.permutation(self.columns)[: self.informative]
        scores = X[:, used] @ rng.normal(size=len(used))
        scores *= 2 / scores.std()
        if self.is_binary:
            return X, 1.0 * (scores + rng.logistic(size=self.rows) > 0)
        return X, scores + rng.normal(size=self.rows)

    def alphas(self, X, y):
        """glmnet's default grid."""
        least = 1e-3 if self.rows > self.columns else 1e-2
        return np.geomspace(1, least, 100) * abs((y - y.mean()) @ X).max() / len(y)


def _path(model, X, y, alphas):
    return model.path(X, y, l1_ratio=1, alphas=alphas)[1]


def _summed_objectives(data, coefs, X, y):
    scores, y = X @ coefs, y[:, None]
    losses = (scores - y) ** 2 / 2
    if data.is_binary:
        losses = np.logaddexp(0, scores) - y * scores
    return losses.mean(0).sum() + data.alphas(X, y[:, 0]) @ abs(coefs).sum(0)


def path(name, goal, data):
    def task(run, X, y):
        return partial(run, X, y, data.alphas(X, y))

    ours = partial(_path, sl.LogisticRegression if data.is_binary else sl.Lasso)
    peers = {"adelie": lambda: specialists.adelie, "glmnet": lambda: specialists.glmnet}
    objective = partial(_summed_objectives, data)
    return Row(name, goal, data, lambda: ours, peers, objective, task, SAME_PATH)


def _lasso_search(X, y, alphas, folds):
    model = sl.LassoCV(alphas=alphas, cv=PredefinedSplit(folds))
    return model.fit(X, y).path_.errors.mean(1)


def _logistic_search(X, y, alphas, folds):
    Cs = 1 / (alphas * np.sum(folds > 0))
    model = sl.LogisticRegressionCV(Cs=Cs, l1_ratios=[1], cv=PredefinedSplit(folds))
    return 2 * model.fit(X, y).path_.errors.mean(1)


def _least_deviance(deviances, X, y):
    return deviances.min()


def search(name, goal, data):
    def task(run, X, y):
        return partial(run, X, y, data.alphas(X, y), np.arange(len(y)) % FOLDS)

    ours = _logistic_search if data.is_binary else _lasso_search
    peers = {"glmnet": lambda: specialists.glmnet}
    return Row(name, goal, data, lambda: ours, peers, _least_deviance, task, SAME_ERROR)


tall = partial(Chained, 10_000, 1000, 0.9, 50)
wide = partial(Chained, 500, 50_000, 0.5, 20)

ROWS = [
    path("Lasso path, 10k x 1,000", 2.5, tall()),
    path("Lasso path, 500 x 50k", 2, wide()),
    path("L1 logistic path, 10k x 1,000", 2, tall(is_binary=True)),
    path("L1 logistic path, 500 x 50k", 2, wide(is_binary=True)),
    search("LassoCV, 10 folds, 500 x 50k", 3, wide()),
    search("L1 LogisticRegressionCV, 10 folds, 500 x 50k", 2, wide(is_binary=True)),
]
