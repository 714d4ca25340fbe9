"""Columns in large units that others make up exactly share their weight by the norm."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import snapline as sl
from tests import oracles
from tests.problems import draw

pytestmark = pytest.mark.filterwarnings(
    "error", "ignore::snapline.errors.RedundantColumnsWarning"
)
# Each makes a third column of two others.
DEPENDENCIES = {
    "copy": lambda a, b: a,
    "multiple": lambda a, b: -60 * a,
    "shifted": lambda a, b: a + 2.0**48,
    "sum": lambda a, b: a + b,
}


def with_dependency(name, shape, awkward=False):
    X, y = draw(shape, *shape, awkward=awkward)
    X[:, :2] = np.random.default_rng(0).integers(-999, 999, (len(X), 2)) * 2.0**28
    X[:, 2] = DEPENDENCIES[name](X[:, 0], X[:, 1])
    return X, y


@pytest.mark.parametrize("name", DEPENDENCIES)
@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("awkward", [False, True])
@pytest.mark.parametrize(
    ("shape", "store"),
    [((8, 14), np.asarray), ((8, 110), np.asarray), ((8, 110), sparse.csr_array)],
)
def test_wide_data_matches_exact_arithmetic(name, alpha, awkward, shape, store):
    X, y = with_dependency(name, shape, awkward)
    model = sl.Ridge(alpha).fit(store(X), y)
    oracles.assert_digits(model, *oracles.ridge(X, y, alpha), X)


@pytest.mark.parametrize("alpha", [0, 1])
def test_copies_that_are_constant_within_the_levels_of_a_factor(alpha):
    X, y = with_dependency("multiple", (60, 10))
    level = np.arange(60) % 6
    X[:, :3], X[:, 3:9] = X[level, :3], np.eye(6)[level]
    model = sl.Ridge(alpha).fit(X, y)
    oracles.assert_digits(model, *oracles.ridge(X, y, alpha), X)


@pytest.mark.parametrize("shape", [(8, 14), (30, 200)], ids=str)
@pytest.mark.parametrize(
    "model", [sl.RidgeCV([1, 10]), sl.RidgeCV(cv=2), sl.LogisticRegression()], ids=repr
)
def test_any_l2_penalty_splits_in_proportion(model, shape):
    X, y = with_dependency("multiple", shape)
    coef = model.fit(X, y > np.median(y)).coef_.ravel()
    assert coef[0]
    assert_allclose(coef[2], -60 * coef[0], 1e-6)


def test_two_valued_columns_far_from_zero():
    X, y = draw(0, 8, 110, awkward=False)
    X[:, :2] = [3.8920191e14, 2e5]
    X[::3, :2] += [1e11, 2.1e6]
    oracles.assert_digits(sl.Ridge().fit(X, y), *oracles.ridge(X, y, 1), X)


def test_favour_for_large_units_does_not_lower_the_rank():
    x = np.linspace(0, 100, 400)
    X, y = x[:, None] ** np.arange(1, 25), np.sin(x / 11)
    assert_allclose(sl.LinearRegression().fit(X, y).predict(X), y, atol=1e-3)


def test_a_small_sum_of_rounded_columns_names_only_its_ingredients():
    X, y = draw(0, 300, 6, awkward=False)
    X[:, 0] = (X[:, 0] + 2000) * 1e9
    X[:, 5] = X[:, 0] / 1e9 - 2000 + X[:, 3]
    model = sl.LinearRegression().fit(X.astype(np.float32), y)
    assert model.redundant_columns_ == [["x0", "x3", "x5"]]
