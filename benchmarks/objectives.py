"""The objectives in float64, from a model's `coef_` and `intercept_` alone.

They share no code with snapline or with a peer, so they judge all alike.
"""

import numpy as np
from scipy import sparse
from scipy.special import logsumexp


def _coef(model):
    return np.atleast_2d(np.asarray(model.coef_, dtype=np.float64))


def _scores(model, X):
    X = X if sparse.issparse(X) else np.asarray(X)
    return X @ _coef(model).T + np.asarray(model.intercept_, dtype=np.float64)


def _squared_error(model, X, y):
    return np.sum((_scores(model, X)[:, 0] - np.asarray(y)) ** 2)


def ridge(model, X, y, alpha):
    return _squared_error(model, X, y) + alpha * np.sum(_coef(model) ** 2)


def lasso(model, X, y, alpha):
    penalty = alpha * np.abs(_coef(model)).sum()
    return _squared_error(model, X, y) / (2 * len(y)) + penalty


def logistic(model, X, y, C, l1_ratio=0.0):
    """Summed log loss + penalty / C, for labels 0, 1, ..."""
    scores, coef = _scores(model, X), _coef(model)
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(y)), scores])
    losses = logsumexp(scores, axis=1) - scores[np.arange(len(y)), np.asarray(y)]
    penalty = l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) * np.sum(coef**2) / 2
    return losses.sum() + penalty / C


def _slack(model, X, y):
    """1 - margin, for labels 0, 1, ... and each class against the rest."""
    scores = _scores(model, X)
    positive = [1] if scores.shape[1] == 1 else np.arange(scores.shape[1])
    return 1 - np.where(np.asarray(y)[:, None] == positive, scores, -scores)


def squared_hinge(model, X, y):
    return np.sum(_slack(model, X, y).clip(0) ** 2) + np.sum(_coef(model) ** 2) / 2


def ridge_on_signs(model, X, y):
    return np.sum(_slack(model, X, y) ** 2) + np.sum(_coef(model) ** 2)
