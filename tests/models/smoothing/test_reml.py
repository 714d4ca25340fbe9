"""Additive fits against the textbook's formulas, on dense matrices."""

import numpy as np
import pytest
from scipy import optimize
from scipy.special import softmax

from snapline.data import Rows
from snapline.data.parts import LocalParts
from snapline.families import Gaussian, Multinomial
from snapline.models.smoothing import entries, reml
from snapline.models.smoothing.entries import Entries
from snapline.models.smoothing.likelihood import Likelihood
from snapline.models.smoothing.pairs import evidence
from snapline.models.smoothing.priors import FREE, Prior, Priors, bending


def levels(codes, width):
    return Entries(codes[None], np.ones((1, len(codes))), width)


def random_effects(codes, y, family):
    """Fit an intercept, and an effect with a normal prior for each level."""
    width = codes.max() + 1
    X = Entries.beside([levels(0 * codes, 1), levels(codes, width)])
    priors = Priors([Prior.of(np.eye(1), FREE), Prior.of(np.eye(width), "levels")])
    likelihood = Likelihood(LocalParts([lambda: Rows(X, y, np.ones(len(y)))]), priors)
    start = np.zeros((family.n_scores, 1 + width))
    return reml.fit_additive(likelihood, family, start, len(y))


@pytest.mark.parametrize("seed", range(3))
def test_the_gram_matrix_is_the_dense_one_whether_compiled_or_not(seed):
    rng = np.random.default_rng(seed)
    columns = np.array([rng.permutation(9)[:4] for _ in range(9000)]).T.copy()
    X, weights = Entries(columns, rng.normal(size=columns.shape), 9), rng.random(9000)
    dense = X.matrix.toarray()
    np.testing.assert_allclose(X.gram(weights), dense.T * weights @ dense, atol=1e-10)
    plain, compiled = np.zeros((2, 9, 9))
    entries._cross_tabs.plain(plain, X.columns, X.values, weights)
    entries._cross_tabs.in_order(1e9, compiled, X.columns, X.values, weights)
    np.testing.assert_array_equal(plain, compiled)


def test_balanced_groups_get_the_variances_of_the_analysis_of_variance(monkeypatch):
    """In a balanced one-way design, REML has that closed form."""
    monkeypatch.setattr(reml, "_SETTLED", 1e-12)
    monkeypatch.setattr(reml, "_ROUGH", 1e-12)
    rng, codes = np.random.default_rng(0), np.repeat(np.arange(30), 8)
    y = 5 + rng.normal(size=30)[codes] + rng.normal(size=240)
    within = y.reshape(30, 8).var(1, ddof=1).mean()
    between = y.reshape(30, 8).mean(1).var(ddof=1) - within / 8
    found = random_effects(codes, y[:, None], Gaussian())
    assert found.dispersion == pytest.approx(within, 1e-5)
    assert found.strengths["levels"] == pytest.approx(within / between, 1e-5)


def test_several_classes_reach_the_optimum_under_their_penalty():
    rng, codes = np.random.default_rng(0), np.arange(600) % 10
    y = (rng.normal(size=(10, 3))[codes] + rng.gumbel(size=(600, 3))).argmax(1)
    found = random_effects(codes, y, Multinomial(3))
    intercept, effects = found.u[:, 0], found.u[:, 1:].T
    slopes = softmax(intercept + effects[codes], 1) - np.eye(3)[y]
    gradient = np.eye(10)[codes].T @ slopes + found.strengths["levels"] * effects
    assert found.converged and np.abs([*gradient, slopes.sum(0)]).max() < 1e-4


def test_evidence_is_the_best_marginal_likelihood_ratio():
    from scipy.stats import norm

    means, sizes = np.array([0.9, -1.4, 0.2, 0.6]), np.array([10.0, 20, 5, 40])

    def ratio(log_variance):
        deviations = np.sqrt(np.exp(log_variance) + 1 / sizes), sizes**-0.5
        return np.subtract(*(norm.logpdf(means, 0, sd).sum() for sd in deviations))

    best = -optimize.minimize_scalar(lambda v: -ratio(v)).fun
    assert evidence(means * sizes, sizes)[0] == pytest.approx(best, abs=0.1)


def test_bending_penalises_the_integral_of_the_squared_second_derivative():
    knots = np.sort(np.random.default_rng(0).uniform(-1, 1, 200))
    prior = bending(knots, np.full(200, 1 / 200), "x")
    design = np.column_stack([knots**0, knots, prior.basis])

    def penalty(heights):
        return np.sum(np.linalg.solve(design, heights)[2:] ** 2)

    # From -1 to 1, the squares of 6x integrate to 24, and those of 2 to 8.
    assert penalty(knots**3) / penalty(knots**2) == pytest.approx(3, 0.05)
