import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax

import snapline as sl
from snapline.data import MemorySource, storage
from snapline.families import Multinomial
from snapline.objective import Objective
from snapline.objective.products import HessianProducts
from snapline.penalties import Penalty
from snapline.solvers.newton import minimise
from tests import oracles
from tests.problems import draw, words

pytestmark = pytest.mark.filterwarnings("error")


def near_copies(X, y, rng):
    # Any nearer, and the last bits of X would move the optimum's sixth digit.
    X[:, 1] = X[:, 0] + 10.0 ** rng.uniform(-7, -2) * rng.normal(size=len(X))
    X[:, :2] *= 10.0 ** rng.uniform(0, 3)


def every_level(X, y, rng):
    X[:, :8] = np.eye(8)[rng.integers(8, size=len(X))]


def separating_level(X, y, rng):
    X[:, 0] = 0
    X[np.flatnonzero(y == 0)[:3], 0] = 10.0 ** rng.uniform(0, 3)


def huge_cell(X, y, rng):
    X[5, 3] = 10.0 ** rng.uniform(2, 5)


def units(X, y, rng):
    X += rng.uniform(0, 100, X.shape[1])
    X *= 10.0 ** rng.uniform(-3, 2, X.shape[1])


def constant(X, y, rng):
    X[:, 2] = 7


TRAPS = [near_copies, every_level, separating_level, huge_cell, units, constant]


@pytest.mark.parametrize("seed", range(24))
def test_six_digits_where_products_could_miss_a_direction(seed):
    rng = np.random.default_rng([seed, 2])
    n_classes = rng.choice([0, 2, 3, 6])
    shape = rng.choice([700, 2500]), 90 // max(n_classes - 1, 1)
    X, y = draw(seed, *shape, n_classes, awkward=False, correlation=rng.random())
    strength = 10.0 ** rng.uniform(-3, 2)
    weights = rng.choice([0, 0.01, 1, 30], len(y)) if rng.random() < 0.4 else None
    model = sl.LogisticRegression(C=1 / strength)
    if not n_classes:
        y = rng.poisson(np.exp((y - 5) / 2))
        total = len(y) if weights is None else weights.sum()
        model = sl.PoissonRegressor(alpha=strength / total)
    TRAPS[seed % len(TRAPS)](X, y, rng)
    model.set_params(fit_intercept=rng.random() < 0.8).fit(X, y, weights)
    oracles.assert_digits(
        model, *oracles.optimum_near(model, X, y, strength, weights), X
    )


@pytest.mark.parametrize(
    "problem",
    [
        draw(0, 2000, 60, 2, awkward=False),
        draw(1, 1500, 35, 8, awkward=False),
        words(2, 2000, 150, 3),
    ],
)
def test_an_ordinary_fit_is_not_handed_on(problem, monkeypatch):
    monkeypatch.delattr(minimise, "_by_lbfgs")
    model = sl.LogisticRegression().fit(*problem)
    assert model.n_iter_[0] < 12
    optimum = oracles.optimum_near(model, *problem, 1.0)
    oracles.assert_digits(model, *optimum, problem[0])


@pytest.mark.parametrize("store", [np.asarray, np.float32, sparse.csr_array])
def test_a_product_is_the_change_in_the_gradient(store):
    rng = np.random.default_rng(3)
    X, y = draw(3, 200, 4, 3, awkward=False)
    weights = rng.random(200)
    rows = MemorySource(store(X), y, weights)
    objective = Objective(rows, Multinomial(3), Penalty(2.0), fit_intercept=False)
    theta, direction = rng.normal(size=(2, 3, 4))

    def gradient(coef):
        return ((softmax(X @ coef.T, 1) - np.eye(3)[y]).T * weights) @ X + 2 * coef

    products = HessianProducts(objective)
    product = products.times(products.evaluate(theta, True), direction)
    change = gradient(theta + 1e-6 * direction) - gradient(theta - 1e-6 * direction)
    np.testing.assert_allclose(product, change / 2e-6, atol=1e-3)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(5, 9001, 50), (20, 3000, 70), (2, 1024, 900)])
def test_products_by_short_stretches_of_rows(shape, order, monkeypatch):
    monkeypatch.setattr(storage, "multiplies_in_place", lambda: True)
    rng, (n_scores, n_rows, n_columns) = np.random.default_rng(4), shape
    X = np.asarray(rng.normal(size=(n_rows, n_columns)), order=order)
    coef = rng.normal(size=(n_scores, n_columns))
    scores = coef @ X.T
    np.testing.assert_allclose(storage.times(coef, X), scores, atol=1e-10)
    np.testing.assert_allclose(storage.weighted_sums(scores, X), scores @ X, atol=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_six_digits_where_the_intercepts_dwarf_the_coefficients(seed):
    X, y = draw(seed, 1000, 50, 4, awkward=False)
    X *= 10.0 ** -(3 + seed / 3)
    model = sl.LogisticRegression().fit(X, y)
    oracles.assert_digits(model, *oracles.optimum_near(model, X, y, 1.0), X)
