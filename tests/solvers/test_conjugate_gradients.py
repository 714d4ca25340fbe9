import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse

from snapline.data import MemorySource
from snapline.families import Gaussian
from snapline.objective import Objective
from snapline.penalties import Penalty
from snapline.solvers.conjugate_gradients import conjugate_steps, row_dots
from snapline.solvers.least_squares.dual import by_duals


def test_each_row_takes_a_step_for_each_eigenvalue_that_it_meets():
    diagonal = np.array([1.0, 1, 5, 5, 40])
    right = np.array([[1.0, 2, 3, 4, 5], [1, 2, 0, 0, 0], [0, 0, 0, 0, 0]])
    with np.errstate(all="ignore"):
        steps = list(
            conjugate_steps(lambda d: d * diagonal, np.copy, right, 9, row_dots, 1e-18)
        )
    assert len(steps) == 3
    assert_allclose(steps[0].step[1], right[1])
    assert_allclose(steps[-1].step, right / diagonal)
    assert_allclose(steps[-1].decrement[:, 0], (right**2 / diagonal).sum(1))


def test_a_constant_target_does_not_hold_back_the_duals_of_the_others():
    rng = np.random.default_rng(0)
    X = sparse.random_array((300, 3000), density=0.01, format="csr", rng=rng)
    Y = np.column_stack([np.full(300, 0.7), rng.normal(size=300)])
    with np.errstate(all="ignore"):
        found = by_duals(Objective(MemorySource(X, Y), Gaussian(), Penalty(1)))
    assert not found.parameters.coef[0].any()
    assert found.parameters.intercept[0] == 0.7
