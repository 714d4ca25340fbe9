"""Penalties that the data all but drown, and the reverse, against mpmath."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import snapline as sl
from snapline.data import MemorySource
from snapline.families import Binomial, Multinomial
from snapline.objective import Objective, Point
from snapline.penalties import Penalty
from snapline.solvers.newton.loop import newton
from snapline.solvers.newton.schedule import Schedule
from snapline.solvers.newton.steps import LbfgsSteps
from snapline.solvers.newton.stopping import Stopping
from tests.oracles import mp
from tests.problems import draw

pytestmark = pytest.mark.filterwarnings("error")
exact, exp = np.frompyfunc(mp.mpf, 1, 1), np.frompyfunc(mp.exp, 1, 1)


def assert_six_digits(model, X, y):
    """One exact Newton step must leave every coefficient as it is."""
    Z = exact(np.column_stack([X, np.ones(len(X))]))
    theta = exact(np.column_stack([model.coef_, model.intercept_]))
    (k, width), odds = theta.shape, exp(Z @ theta.T)
    p = odds / (odds.sum(1, keepdims=True) + (k == 1))
    ridge = np.append(np.full(width - 1, 1 / model.C), 0)
    gradient = (p - (y[:, None] == model.classes_[-k:])).T @ Z + ridge * theta
    blocks = [
        [Z.T * (p[:, a] * ((a == b) - p[:, b])) @ Z for b in range(k)] for a in range(k)
    ]
    hessian = np.block(blocks) + np.diag(np.tile(ridge, k))
    hessian[width - 1 :: width, width - 1 :: width] += k > 1  # the intercepts' sum
    step = mp.lu_solve(mp.matrix(hessian.tolist()), gradient.ravel().tolist())
    optimum = theta - np.reshape(list(step), theta.shape)
    assert_allclose(model.coef_, optimum[:, :-1].astype(float), 1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_that_only_a_faint_penalty_holds(seed):
    X, y = draw(seed, 60, 3, 2, awkward=False)
    X[0], y[0] = X[0] + 9, 2
    X *= 1e4
    assert_six_digits(sl.LogisticRegression(C=1e6).fit(X, y), X, y)


def test_the_penalty_keeps_its_digits_where_a_basis_mixes_the_columns():
    basis = np.array([[1, 1], [1, 1 + 2.0**-20]]) / 3
    rows = MemorySource(np.eye(2), np.array([-1.0, 1]))
    objective = Objective(rows, Binomial(), Penalty(1.0), False).replace(basis=basis)
    theta = np.array([[1e7, -1e7]])
    coef = exact(basis) @ exact(theta[0])
    penalty = objective.penalised(theta, 0.0, 0 * theta).value
    assert penalty == pytest.approx(float(coef @ coef / 2), rel=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_a_huge_cell_where_the_penalty_leaves_next_to_no_effect(seed):
    X, y = draw(seed, 100, 3, 2, awkward=False)
    X *= 1e-9
    X[5, 1] = 1e5
    assert_six_digits(sl.LogisticRegression().fit(X, y), X, y)


@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1])
def test_coefficients_that_are_truly_zero_settle(unit):
    X = unit * np.tile(draw(0, 30, 3, awkward=False)[0], (3, 1))
    model = sl.LogisticRegression().fit(X, np.arange(90) // 30)
    assert np.abs(model.coef_).max() < 1e-12 * unit


def three_classes(l2):
    rows = MemorySource(*draw(0, 300, 4, 3, awkward=False))
    return Objective(rows, Multinomial(3), Penalty(l2))


@pytest.mark.parametrize("shrink", [1, 1e-3])
def test_a_falling_decrement_settles_only_steps_that_shrink_too(shrink):
    objective = three_classes(1.0)
    stopping, theta = Stopping(objective, None, 2), np.ones((3, 5))
    for k in range(2):
        step, decrement = 2e-6 * shrink**k * theta, 1e-15 * 1e-8**k
        settled = stopping.is_settled(Point(theta, 1.0, step), step, decrement)
    assert settled == (shrink < 1)


def test_quasi_newton_steps_leave_no_drift_common_to_the_classes():
    objective = three_classes(1e-8)
    start = objective.start() + 1e-6
    found = newton(
        objective, start, LbfgsSteps(objective, Schedule(objective, np.inf), 200)
    )
    assert np.abs(found.parameters.coef.sum(0)).max() < 1e-12
