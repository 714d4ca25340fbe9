import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from snapline.data import MemorySource
from snapline.families import Binomial, Gaussian, Multinomial
from snapline.models.selection import held_out_losses, solve_path
from snapline.objective import Objective
from snapline.penalties import Penalty
from snapline.solvers import Status, solve


@pytest.mark.parametrize("shape", [(24, 5), (12, 30)], ids=str)
def test_a_ridge_path_is_exact(awkward, exact_predictions, shape):
    X, y = awkward(*shape)
    alphas, rows = [1.0, 1e12, 1e-4, 1.0, 1e3], np.arange(len(y))
    objective = Objective(MemorySource(X, y[:, None]), Gaussian(), Penalty())
    path = solve_path(objective, list(map(Penalty, alphas)))
    for alpha, solution in zip(alphas, path, strict=True):
        coef, intercept = solution.parameters
        expected = exact_predictions(X, y, None, alpha, rows, rows)
        assert solution.converged
        assert_allclose(X @ coef[0] + intercept, expected, rtol=1e-7)


@pytest.mark.parametrize("loss", [Gaussian(), Gaussian(2), Binomial(), Multinomial(3)])
@pytest.mark.parametrize("shape", [(200, 4), (20, 120)], ids=str)
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_path_is_its_separate_fits(loss, shape, store):
    rng = np.random.default_rng(0)
    X = rng.normal(2, 1, shape)
    y = {
        Gaussian: rng.normal(size=(len(X), loss.n_scores)),
        Binomial: rng.choice([-1.0, 1.0], len(X)),
        Multinomial: np.arange(len(X)) % 3,
    }[type(loss)]
    source = MemorySource(store(X), y, rng.uniform(1, 2, len(X)))
    objective = Objective(source, loss, Penalty())
    penalties = [Penalty(0.1), Penalty(1.0, 1.0), Penalty(30.0), Penalty(l1=2.0)]
    path = solve_path(objective, penalties)
    losses = held_out_losses(source, loss, [solution.parameters for solution in path])
    for penalty, solution, mean in zip(penalties, path, losses, strict=True):
        alone = solve(objective.replace(penalty=penalty)).parameters
        assert_allclose(solution.parameters.coef, alone.coef, rtol=1e-5, atol=1e-8)
        value = objective.evaluate(objective.start(alone)).value
        assert_allclose(mean * source.total_weight, value, rtol=1e-5)


def test_the_unpenalised_end_says_what_is_wrong_with_it():
    X = np.arange(6.0)[:, None] * [1, 2]
    penalties = [Penalty(1.0), Penalty()]
    source = MemorySource(X, np.repeat([-1.0, 1.0], 3))
    path = solve_path(Objective(source, Binomial(), Penalty()), penalties)
    assert [s.convergence.status for s in path] == [Status.CONVERGED, Status.SEPARATED]
    source = MemorySource(X, X[:, :1] ** 2)
    path = solve_path(Objective(source, Gaussian(), Penalty()), penalties)
    assert [solution.redundant for solution in path] == [(), ((0, 1),)]


def test_paths_do_not_import_scikit_learn():
    code = "import sys, snapline.models.selection; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
