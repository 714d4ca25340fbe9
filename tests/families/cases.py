"""Each family's estimator, targets drawn from it, and its loss as textbooks give it.

The losses are in torch, whose derivatives make an oracle that shares nothing with ours.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

import snapline as sl


class Case(NamedTuple):
    model: Callable
    draw: Callable  # targets, from a generator and scores
    loss: Callable | None  # of each row, from scores, targets and its own parameters
    own: Callable = lambda model: []
    power: float | None = None  # of the variance, where a dispersion scales it
    options: dict = {}  # for `snapline.fit`  # noqa: RUF012


def tweedie(power, scores, y, _):
    means = scores.exp()
    if power == 1:
        return means - y * scores
    if power == 2:
        return y / means + scores
    return means ** (2 - power) / (2 - power) - y * means ** (1 - power) / (1 - power)


def negative_binomial(scores, y, own):
    shape = 1 / own[0]
    return -torch.distributions.NegativeBinomial(
        shape, logits=scores - shape.log()
    ).log_prob(y)


def ordinal(scores, y, thresholds):
    below = torch.sigmoid(thresholds[:, None] - scores)
    below = torch.cat([0 * below[:1], below, 1 + 0 * below[:1]])
    return -below.diff(dim=0).gather(0, y.long()[None])[0].log()


def heavy_tails(rng, scores):
    return 20 + 2 * scores + rng.standard_t(3, len(scores))


CASES = {
    "poisson": Case(
        sl.PoissonRegressor,
        lambda rng, s: rng.poisson(np.exp(s)),
        partial(tweedie, 1),
    ),
    "gamma": Case(
        sl.GammaRegressor,
        lambda rng, s: rng.gamma(2, np.exp(s)),
        partial(tweedie, 2),
        power=2,
    ),
    "tweedie": Case(
        partial(sl.TweedieRegressor, power=1.3),
        lambda rng, s: rng.gamma(2 * rng.poisson(np.exp(s - 1))),
        partial(tweedie, 1.3),
        power=1.3,
        options={"power": 1.3},
    ),
    "negative-binomial": Case(
        sl.NegativeBinomialRegressor,
        lambda rng, s: rng.poisson(rng.gamma(1.5, np.exp(s))),
        negative_binomial,
        lambda model: [model.dispersion_],
    ),
    "ordinal": Case(
        sl.OrdinalRegression,
        lambda rng, s: np.digitize(2 * s + rng.logistic(size=len(s)), [0, 1, 3, 4]),
        ordinal,
        lambda model: model.thresholds_,
    ),
    "huber": Case(sl.HuberRegressor, heavy_tails, None),
    "quantile": Case(
        partial(sl.QuantileRegressor, quantile=0.7),
        heavy_tails,
        None,
        options={"quantile": 0.7},
    ),
}
LIKELIHOODS = [name for name, case in CASES.items() if case.loss]


def problem(name, seed=0, n_rows=400):
    """Return columns in mixed units, targets, weights and an offset."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n_rows, 4)) + rng.normal(size=(n_rows, 1))
    Z[:, 1] = Z[:, 1] > 0.5
    offset = rng.normal(0, 0.3, n_rows)
    y = CASES[name].draw(rng, 1 + Z @ [0.4, -0.5, 0, 0.1] + offset)
    X = Z * [1, 1, 0.01, 50] + [0, 0, 0, 200]
    return X, y, rng.integers(1, 4, n_rows).astype(float), offset


class Oracle:
    """Derivatives at a model's parameters: any intercept, the columns', its own."""

    def __init__(self, name, model, X, y, offset=0.0):
        case, self.has_intercept = CASES[name], name != "ordinal"
        first = [model.intercept_] * self.has_intercept
        self.values = np.concatenate([first, model.coef_.ravel(), case.own(model)])
        self.Z = np.column_stack([np.ones(len(X))] * self.has_intercept + [X])
        self.width = self.Z.shape[1]
        self.is_coef = np.isin(range(len(self.values)), range(len(first), self.width))
        self.scores = self.Z @ self.values[: self.width] + offset
        Z, y, offset = (torch.tensor(each, dtype=float) for each in (self.Z, y, offset))
        self.losses = lambda v: case.loss(
            Z @ v[: self.width] + offset, y, v[self.width :]
        )

    def slopes(self):
        """Return each row's gradient."""
        at = torch.tensor(self.values)
        along = partial(torch.autograd.functional.jvp, self.losses, at)
        return np.transpose([along(unit)[1].numpy() for unit in torch.eye(len(at))])

    def hessian(self, weights):
        def total(values):
            return self.losses(values) @ torch.tensor(weights)

        return torch.autograd.functional.hessian(
            total, torch.tensor(self.values)
        ).numpy()
