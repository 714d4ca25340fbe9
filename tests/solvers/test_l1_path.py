import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from benchmarks.data import Dense
from snapline.data import MemorySource
from snapline.losses import Logistic, Softmax, Squared
from snapline.objective import Objective
from snapline.penalties import Penalty
from snapline.solvers import solve
from snapline.solvers.kinked.paths.gram_path import gram_path
from snapline.solvers.l1_path import l1_path, largest_l1


@pytest.fixture(params=["least squares", "sparse", "logistic", "softmax"])
def objective(request):
    classes = {"logistic": 2, "softmax": 3}.get(request.param, 0)
    X, y = Dense(3000, 150, classes, 5, correlation=0.7, mixed_units=True)()
    X = sparse.csr_array(X) if request.param == "sparse" else X
    loss = {0: Squared(), 2: Logistic(), 3: Softmax(3)}[classes]
    y = {0: y[:, None], 2: 2.0 * y - 1, 3: y}[classes]
    return Objective(MemorySource(X, y, np.linspace(1, 2, len(y))), loss, Penalty())


def test_the_largest_strength_is_where_the_first_coefficient_appears(objective):
    largest = largest_l1(objective)
    above, below = (
        solve(objective.replace(penalty=Penalty(l1=share * largest))).parameters.coef
        for share in (1 + 1e-6, 1 - 1e-6)
    )
    assert (np.count_nonzero(above), np.count_nonzero(below)) == (0, 1)


@pytest.mark.parametrize("ridge", [0, 1])
def test_a_path_gives_what_separate_fits_do(objective, ridge):
    strengths = largest_l1(objective) * np.logspace(0.1, -4, 5)
    penalties = [Penalty(ridge * l1, l1) for l1 in strengths]
    for penalty, solution in zip(penalties, l1_path(objective, penalties), strict=True):
        expected = solve(objective.replace(penalty=penalty)).parameters
        assert solution.converged
        assert_allclose(solution.parameters.coef, expected.coef, rtol=1e-6)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("ridge", [0, 1])
@pytest.mark.parametrize("n_rows", [25, 400])
def test_a_gram_matrix_alone_gives_the_optimum(n_rows, ridge, positive):
    X, y = Dense(n_rows, 40, informative=8, correlation=0.9, mixed_units=True)()
    X[:, 1], X[:, 2] = X[:, 0], 0
    X, y = X - X.mean(0), y - y.mean()
    strengths = abs(X.T @ y).max() * np.logspace(0, -7, 30)
    penalties = [Penalty(ridge * l1, l1, positive) for l1 in strengths]
    coefs = gram_path(X.T @ X, X.T @ y, penalties)
    for (l2, l1, _), coef in zip(penalties, coefs, strict=True):
        pull = X.T @ (y - X @ coef) - l2 * coef
        assert_allclose(pull[coef != 0], l1 * np.sign(coef[coef != 0]), rtol=1e-6)
        assert ((pull if positive else abs(pull)) <= l1 * (1 + 1e-6)).all()
        assert not positive or coef.min() >= 0
