from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from snapline.data import MemorySource, storage
from snapline.families import Binomial, Gaussian, Multinomial
from snapline.objective import Objective, Parameters
from snapline.objective.compensated import precise_gradient
from snapline.penalties import Penalty
from snapline.solvers.conditioning.cholesky import Cholesky
from tests.problems import as_level_codes

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 4)) * [1, 1e-14, 30, 1] + [0, 0, 20, 5000]
X[::3, :2] = 0
weights = rng.uniform(0.5, 2, 60)
codes = rng.integers(0, 3, 60)
TASKS = {
    "squared": (Gaussian(), codes[:, None] * 1.0),
    "logistic": (Binomial(), np.where(codes, 1.0, -1.0)),
    "softmax": (Multinomial(3), codes),
}


def textbook_value(task, coef, intercept):
    scores, y = X @ coef.T + intercept, TASKS[task][1]
    if task == "squared":
        losses = (scores - y)[:, 0] ** 2 / 2
    elif task == "logistic":
        losses = np.log1p(np.exp(-y * scores[:, 0]))
    else:
        losses = np.log(np.exp(scores).sum(1)) - scores[np.arange(60), y]
    return weights @ losses + 1e-28 * (coef**2).sum() / 2


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, as_level_codes])
@pytest.mark.parametrize("block_entries", [100, 2**19])
def test_value_gradient_and_hessian_are_the_textbooks(
    task, store, block_entries, monkeypatch
):
    monkeypatch.setattr(storage, "BLOCK_ENTRIES", block_entries)
    loss, y = TASKS[task]
    objective = Objective(MemorySource(store(X), y, weights), loss, Penalty(1e-28))
    shape = loss.n_scores, objective.width
    theta, move = np.random.default_rng(1).normal(size=(2, *shape)) / objective.units
    move = objective.balance(move) * 1e-4
    point = objective.expand(theta)
    low, middle, high = (
        textbook_value(task, *objective.to_user(theta + sign * move))
        for sign in (-1, 0, 1)
    )
    assert point.value == pytest.approx(middle, 1e-11)
    assert np.vdot(point.gradient, move) == pytest.approx((high - low) / 2, 1e-6)
    bend = (
        objective.evaluate(theta + move).gradient
        - objective.evaluate(theta - move).gradient
    )
    step = Cholesky(point.hessian).solve(bend / 2)
    np.testing.assert_allclose(objective.balance(step), move, 1e-5)


def test_the_precise_gradient_survives_complete_cancellation():
    x = np.random.default_rng(2).uniform(1, 2, (9000, 1)) ** np.arange(1, 4)
    y = np.random.default_rng(3).normal(size=(9000, 1)) * 1e3
    coef = np.linalg.lstsq(x, y)[0].T
    objective = Objective(
        MemorySource(x, y), Gaussian(), Penalty(), fit_intercept=False
    )
    exact = np.frompyfunc(Fraction, 1, 1)
    expected = ((exact(x) @ exact(coef.T) - exact(y)).T @ exact(x)).astype(float)
    got = precise_gradient(objective, Parameters(coef, np.zeros(1)))
    np.testing.assert_allclose(got, expected, 1e-9)
    assert not np.allclose((x @ coef.T - y).T @ x, expected, 1e-6, 0)
