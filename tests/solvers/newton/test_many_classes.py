from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import snapline as sl
from snapline.data import MemorySource
from snapline.families import Multinomial
from snapline.objective import Objective
from snapline.penalties import Penalty
from snapline.solvers.newton.start import discriminant
from snapline.solvers.newton.steps import ConjugateSteps
from snapline.solvers.preconditioners import shared_axes
from tests import oracles

pytestmark = pytest.mark.filterwarnings("error")


def clusters(seed, n_rows=3000, n_columns=55, n_classes=40, apart=0.5, skew=0.0):
    rng = np.random.default_rng(seed)
    shares = np.arange(1.0, n_classes + 1) ** -skew
    y = rng.choice(n_classes, n_rows, p=shares / shares.sum())
    y[:n_classes] = np.arange(n_classes)
    centres = apart * rng.normal(size=(n_classes, n_columns))
    return centres[y] + rng.normal(size=(n_rows, n_columns)), y


def value_and_gap(model, X, y, weights):
    """Return the objective, and bound its relative gap by the penalty's curvature."""
    X, own = np.asarray(X, float), (np.arange(len(y)), y)
    slopes = softmax(X @ model.coef_.T + model.intercept_, 1)
    value = -weights @ np.log(slopes[own]) + (model.coef_**2).sum() / 2 / model.C
    curvatures = weights @ (slopes * (1 - slopes))
    slopes[own] -= 1
    slopes *= weights[:, None]
    gradient = slopes.T @ (X - X.mean(0) * model.fit_intercept) + model.coef_ / model.C
    of_intercepts = (slopes.sum(0) ** 2 / curvatures).sum() * model.fit_intercept
    return value, (model.C * (gradient**2).sum() / 2 + of_intercepts) / value


def rare_levels(X):
    X[:, :8] = np.arange(len(X))[:, None] % 1000 == np.arange(8)
    return X


CASES = {
    "plain": ({}, 1, np.asarray),
    "nearly separable": ({"apart": 0.8}, 100, np.asarray),
    "diffuse": ({"apart": 0.05}, 1e-3, np.asarray),
    "rare classes": ({"skew": 2}, 1, np.asarray),
    "rare levels": ({"n_rows": 6000, "apart": 0.3}, 10, rare_levels),
    "mixed units": ({}, 1, lambda X: (X + 5) * np.logspace(-3, 1, X.shape[1])),
    "far from zero": ({}, 1, lambda X: X + 1e5),
    "float32, far from zero": ({"n_rows": 20_000}, 0.1, lambda X: np.float32(X + 300)),
    "no intercept": ({}, 10, lambda X: X + 1),
    "constant column": ({}, 1, lambda X: np.column_stack([X, np.ones(len(X))])),
    "float32": ({"n_rows": 20_000}, 0.1, np.float32),
    "dataframe": ({}, 1, pd.DataFrame),
}


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_many_classes_stop_within_the_stated_gap(case, is_weighted):
    shape, C, change = CASES[case]
    X, y = clusters(len(case), **shape)
    X, rng = change(X), np.random.default_rng(0)
    weights = rng.choice([0.1, 1, 5], len(y)) if is_weighted else np.ones(len(y))
    fit = {"X": X, "y": y, "sample_weight": weights if is_weighted else None}
    options = {"C": C, "fit_intercept": case != "no intercept"}
    model, tight = (
        sl.LogisticRegression(**options, tol=tol).fit(**fit) for tol in (1e-4, 1e-14)
    )
    best, gap = value_and_gap(tight, X, y, weights)
    assert gap < 1e-8
    assert value_and_gap(model, X, y, weights)[0] <= best * (1 + 1e-7)


def heavy_tails(X, rng):
    return np.exp(1.5 * X)


def uneven_rows(X, rng):
    return X * np.exp(1.5 * rng.normal(size=(len(X), 1)))


@pytest.mark.parametrize("spoil", [heavy_tails, uneven_rows])
def test_a_slow_fit_does_not_stop_early(spoil):
    X, y = clusters(5, 2000, 68, 30)
    X, weights = spoil(X, np.random.default_rng(0)), np.ones(len(y))
    model, tight = (sl.LogisticRegression(tol=t).fit(X, y) for t in (1e-4, 1e-14))
    best, gap = value_and_gap(tight, X, y, weights)
    assert gap < 1e-8
    assert value_and_gap(model, X, y, weights)[0] <= best * (1 + 1e-7)


def test_fits_in_threads_give_the_same_bits():
    X, y = clusters(5, 20_000)

    def fit(_):
        return sl.LogisticRegression().fit(np.float32(X), y).coef_

    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(fit, range(3)))
    np.testing.assert_array_equal(together, [fit(None)] * 3)


def test_a_fit_that_stalls_is_finished_by_quasi_newton_steps(monkeypatch):
    X, y = clusters(1, 500, 110, 20)
    monkeypatch.setattr(ConjugateSteps, "limit", 1)
    model = sl.LogisticRegression(tol=1e-14).fit(X, y)
    assert value_and_gap(model, X, y, np.ones(len(y)))[1] < 1e-8


def test_the_first_guess_is_near_the_optimum_for_gaussian_classes():
    X, y = clusters(3, 20_000, 20, 10, skew=1)
    X = X @ np.random.default_rng(3).normal(size=(20, 20)) + 7
    objective = Objective(MemorySource(X, y), Multinomial(10), Penalty(1.0))
    guess = objective.evaluate(discriminant(objective, shared_axes(objective))).value
    best = oracles.cross_entropy_objective(sl.LogisticRegression().fit(X, y), X, y)
    assert best < guess < 1.25 * best < objective.evaluate(objective.start()).value
