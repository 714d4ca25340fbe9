"""One cell far beyond the rest of its column, such as a code for a missing value."""

import warnings

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning

import snapline as sl
from snapline.data import MemorySource
from snapline.families import Binomial, Multinomial
from snapline.objective import Objective
from snapline.penalties import Penalty
from snapline.solvers.newton import minimise
from snapline.solvers.newton.loop import newton
from snapline.solvers.newton.schedule import Schedule
from snapline.solvers.newton.steps import CholeskySteps
from tests.problems import draw
from tests.solvers.newton.test_many_classes import clusters

pytestmark = pytest.mark.filterwarnings("error")


def value(coef, intercept, X, y):
    scores = log_softmax(X @ coef.T + intercept, 1)
    return (coef**2).sum() / 2 - scores[np.arange(len(y)), y].sum()


@pytest.mark.parametrize(
    ("seed", "n_classes", "n_columns", "cell", "is_mostly_zero"),
    [
        (2, 20, 40, 1e9, False),
        (0, 4, 505, 1e9, False),
        (0, 4, 505, 1e9, True),
        (0, 10, 202, 1e4, False),
        (0, 20, 101, 1e9, False),
        (0, 30, 68, 1e6, False),
    ],
)
def test_the_optimum_is_reached(seed, n_classes, n_columns, cell, is_mostly_zero):
    X, y = clusters(seed, 800, n_columns, n_classes, 0.4 * (68 / n_columns) ** 0.5)
    X[:, 3] *= X[:, 3] > 0.5 if is_mostly_zero else 1
    X[5, 3] = cell
    model = sl.LogisticRegression().fit(X, y)

    # The duality gap. Rounding blurs the huge row's slopes, so the dual point takes
    # those that cancel the gradient of its column, if they are probabilities.
    own = np.eye(n_classes)[y]
    shares = np.exp(log_softmax(X @ model.coef_.T + model.intercept_, 1))
    gradient = (shares - own).T @ X + model.coef_
    is_counted = shares[5] > 1e-300
    shares[5] = np.maximum(shares[5] - is_counted * gradient[:, 3] / cell, 0)
    shares[5] /= shares[5].sum()
    slopes = shares - own
    entropy = -(shares * np.log(shares + 1e-300)).sum()
    dual = entropy - ((slopes.T @ X) ** 2).sum() / 2 + slopes.sum(0) @ model.intercept_
    assert np.abs(slopes.sum(0)).max() < 1e-2  # so the intercepts add next to nothing
    assert value(model.coef_, model.intercept_, X, y) <= dual * (1 + 1e-7)


def test_a_fit_that_runs_out_of_steps_names_the_column(monkeypatch):
    monkeypatch.setattr(minimise, "_MAX_STEPS", 20)
    monkeypatch.setattr(minimise, "_suits_conjugate_gradients", lambda _: False)
    X, y = clusters(0, 800, 410, 10, 0.15)
    X[5, 3] = 1e9
    with pytest.warns(ConvergenceWarning, match="and `x3` had not settled"):
        sl.LogisticRegression().fit(X, y)


def test_newton_gives_up_soon_where_rounding_stops_it():
    X, y = clusters(0, 800, 20, 20, 0.4 * (68 / 20) ** 0.5)
    X[5, 3] = 1e9
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = sl.LogisticRegression().fit(X, y)
    assert model.n_iter_[0] < 300
    assert model.convergence_.status == "converged" or "`x3`" in str(caught[0].message)


def test_a_hessian_is_not_trusted_once_the_huge_row_has_moved():
    X, y = draw(0, 500, 5, 2, awkward=False)
    X[5, 3] = 1e9
    rows = MemorySource(X, 2.0 * y - 1)
    objective = Objective(rows, Binomial(), Penalty(1.0))
    schedule, theta = Schedule(objective, np.inf), objective.start()
    schedule.prepare(objective, objective.evaluate(theta))
    theta = theta.copy()
    theta[0, 3] = 1e-6 * rows.y[5]  # a margin of 1,000, which leaves the row flat
    point = objective.evaluate(theta)
    point.gradient[0, np.arange(6) != 3] = 0  # as if all else had settled
    step = schedule.solve(point.gradient)
    decrement = np.vdot(point.gradient, step)
    assert decrement < 1e-14 * point.value
    assert not schedule.agrees(point, step, decrement)
    schedule.prepare(objective, point, is_doubted=True)
    step = schedule.solve(point.gradient)
    assert schedule.agrees(point, step, decrement)


def test_weights_still_add_up_to_zero_under_a_faint_penalty():
    X, y = draw(0, 300, 4, 3, awkward=False)
    objective = Objective(MemorySource(X, y), Multinomial(3), Penalty(1e-8))
    coef = newton(
        objective, objective.start() + 1e-6, CholeskySteps(objective)
    ).parameters.coef
    assert np.abs(coef.sum(0)).max() < 1e-12
