"""Poisson regression, against scikit-learn's two solvers and glum."""

from functools import partial

import numpy as np
from scipy import special

from benchmarks.data import Dense
from benchmarks.models import SMALL_HESSIAN, glum, scikit_solvers, snapline
from benchmarks.race import Row


def _counts(data):
    """Turn a regression's targets into log means with a standard deviation of 0.7."""
    X, y = data()
    scores = 0.7 * (y - y.mean()) / y.std()
    return X, np.random.default_rng(0).poisson(2 * np.exp(scores)).astype(float)


def _objective(model, X, y, alpha):
    coef = np.asarray(model.coef_, float)
    means = np.exp(X @ coef + float(model.intercept_))
    return special.kl_div(y, means).mean() + alpha / 2 * coef @ coef


def poisson(name, data, alpha=1e-3):
    solvers = partial(scikit_solvers, "PoissonRegressor", alpha=alpha)
    peers = solvers(["lbfgs"])
    if data.columns <= SMALL_HESSIAN:
        peers = solvers(["newton-cholesky"]) | peers
        peers["glum"] = glum(family="poisson", alpha=alpha, l1_ratio=0)
    ours = snapline("PoissonRegressor", alpha=alpha)
    objective = partial(_objective, alpha=alpha)
    return Row(name, 2, partial(_counts, data), ours, peers, objective)


tall = Dense(400_000, 60, correlation=0.5, mixed_units=True)

ROWS = [
    poisson("Poisson, 400k x 60, mixed units", tall),
    poisson("Poisson, 2M x 8", Dense(2_000_000, 8, correlation=0.5)),
]
