"""Families with parameters of their own, with their errors, against statsmodels.

An answer is the coefficients, then the intercept and dispersion or the thresholds.
"""

from functools import partial

import numpy as np
from scipy import special, stats

from benchmarks.data import Dense
from benchmarks.race import Row


def _data(draw):
    X, y = Dense(100_000, 20, correlation=0.5)()
    return X, draw(np.random.default_rng(0), (y - y.mean()) / y.std())


def _counts(rng, scores):
    return rng.poisson(rng.gamma(2, np.exp(0.7 * scores)))


def _ratings(rng, scores):
    return np.digitize(2 * scores + rng.logistic(size=len(scores)), [-3, -1, 0, 2])


def _snapline(name, X, y):
    import snapline as sl

    summary = getattr(sl, name)().fit(X, y).summary(X, y)
    terms = sorted(summary.terms, key=lambda term: term["term"] == "intercept")
    return np.array([term["estimate"] for term in terms + summary.ancillary])


def _negative_binomial(method, X, y):
    import statsmodels.api as sm

    model = sm.NegativeBinomial(y, sm.add_constant(X, prepend=False))
    result = model.fit(method=method, maxiter=1000, disp=0)
    assert result.bse.all()
    return result.params


def _ordered(method, X, y):
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    model = OrderedModel(y, X, distr="logit")
    result = model.fit(method=method, maxiter=1000, disp=0)
    assert result.bse.all()
    thresholds = model.transform_threshold_params(result.params)[1:-1]
    return np.append(result.params[: X.shape[1]], thresholds)


def _count_loss(answer, X, y):
    means, shape = np.exp(X @ answer[:-2] + answer[-2]), 1 / answer[-1]
    return -stats.nbinom.logpmf(y, shape, shape / (shape + means)).mean()


def _rating_loss(answer, X, y):
    coef, thresholds = np.split(answer, [X.shape[1]])
    edges = np.concatenate([[-np.inf], thresholds, [np.inf]])
    low, high = (special.expit(edges[k] - X @ coef) for k in (y, y + 1))
    return -np.log(high - low).mean()


def _row(name, draw, estimator, peer, methods, loss):
    peers = {f"statsmodels {each}": partial(partial, peer, each) for each in methods}
    ours = partial(partial, _snapline, estimator)
    return Row(name, 2, partial(_data, draw), ours, peers, loss, partial)


ROWS = [
    _row(
        "Negative binomial and errors, 100k x 20",
        _counts,
        "NegativeBinomialRegressor",
        _negative_binomial,
        ["bfgs", "newton"],
        _count_loss,
    ),
    _row(
        "Ordinal and errors, 100k x 20",
        _ratings,
        "OrdinalRegression",
        _ordered,
        ["lbfgs", "bfgs"],
        _rating_loss,
    ),
]
