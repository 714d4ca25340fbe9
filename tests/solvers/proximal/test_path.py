"""`path` has six digits, whether or not a Gram matrix has them."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import snapline as sl
from benchmarks.data import Dense, Words
from snapline.data import MemorySource
from snapline.estimators.arguments.inputs import as_matrix
from snapline.families import Binomial, Gaussian, Multinomial
from snapline.models.selection import solve_path
from snapline.models.selection.grid import largest_l1
from snapline.objective import Objective
from snapline.penalties import Penalty
from snapline.solvers import solve
from tests import oracles

pytestmark = pytest.mark.filterwarnings("error")


def nearly_repeated():
    X, y = Dense(300, 12)()
    X[:, 1] = X[:, 0] + 1e-5 * (y + np.sin(np.arange(300)))
    return X, y


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.5}, {"positive": True}])
@pytest.mark.parametrize(
    ("data", "storage", "eps"),
    [
        (Dense(400, 30, informative=8, correlation=0.9), np.asarray, 1e-3),
        (Dense(400, 30, mixed_units=True), sparse.csr_array, 1e-6),
        (Dense(40, 300, informative=8), np.asarray, 1e-3),
        (nearly_repeated, np.asarray, 1e-8),
    ],
)
def test_each_fit_is_the_optimum(data, storage, eps, options):
    (X, y), options = data(), {"l1_ratio": 1.0} | options
    alphas, coefs, gaps = sl.Lasso.path(storage(X), y, alphas=25, eps=eps, **options)
    assert not coefs[:, 0].any()
    assert ((gaps >= 0) & (gaps < 1e-5 * y.var())).all()
    for strength, coef in zip(len(y) * alphas[1:], coefs.T[1:], strict=True):
        model = SimpleNamespace(
            coef_=coef, intercept_=0.0, fit_intercept=False, **options
        )
        l1 = strength * options["l1_ratio"]
        oracles.assert_digits(
            model, *oracles.optimum_near(model, X, y, strength - l1, None, l1), X
        )


@pytest.mark.parametrize(("ridge", "positive"), [(0, False), (0, True), (1, False)])
@pytest.mark.parametrize(
    "data",
    [Dense(40, 900, informative=20, correlation=0.9), Words(150, 600, words_per_row=9)],
    ids=["dense", "sparse"],
)
def test_every_fit_on_the_path_is_optimal(data, ridge, positive):
    X, y = data()
    weights = np.linspace(0.5, 2, len(y))
    source = MemorySource(as_matrix(X)[0], y[:, None], weights)
    objective = Objective(source, Gaussian(), Penalty())
    strengths = largest_l1(objective) * np.logspace(0, -4, 40)
    penalties = [Penalty(ridge * l1, l1, positive) for l1 in strengths]
    path = solve_path(objective, penalties)
    for penalty, solution in zip(penalties, path, strict=True):
        ((coef,), intercept), l2, l1 = solution.parameters, penalty.l2, penalty.l1
        assert solution.converged
        residuals = weights * (y - X @ coef - intercept)
        slopes = residuals @ X - l2 * coef
        assert abs(residuals.sum()) < 1e-9
        assert_allclose(slopes[coef != 0], l1 * np.sign(coef[coef != 0]), rtol=1e-7)
        assert ((slopes if positive else abs(slopes)) <= l1 * (1 + 1e-7)).all()
        assert not positive or coef.min() >= 0


@pytest.fixture(params=["least squares", "sparse", "logistic", "softmax"])
def objective(request):
    classes = {"logistic": 2, "softmax": 3}.get(request.param, 0)
    X, y = Dense(3000, 150, classes, 5, correlation=0.7, mixed_units=True)()
    X = sparse.csr_array(X) if request.param == "sparse" else X
    loss = {0: Gaussian(), 2: Binomial(), 3: Multinomial(3)}[classes]
    y = {0: y[:, None], 2: 2.0 * y - 1, 3: y}[classes]
    return Objective(MemorySource(X, y, np.linspace(1, 2, len(y))), loss, Penalty())


def test_the_largest_alpha_is_where_the_first_coefficient_appears(objective):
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
    for penalty, solution in zip(
        penalties, solve_path(objective, penalties), strict=True
    ):
        expected = solve(objective.replace(penalty=penalty)).parameters
        assert solution.converged
        assert_allclose(solution.parameters.coef, expected.coef, rtol=1e-6)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("ridge", [0, 1])
@pytest.mark.parametrize("n_rows", [25, 400])
def test_a_path_with_a_copy_and_a_column_of_zeros(n_rows, ridge, positive):
    X, y = Dense(n_rows, 40, informative=8, correlation=0.9, mixed_units=True)()
    X[:, 1], X[:, 2] = X[:, 0], 0
    X, y = X - X.mean(0), y - y.mean()
    strengths = abs(X.T @ y).max() * np.logspace(0, -7, 30)
    penalties = [Penalty(ridge * l1, l1, positive) for l1 in strengths]
    objective = Objective(MemorySource(X, y[:, None]), Gaussian(), Penalty(), False)
    for penalty, found in zip(penalties, solve_path(objective, penalties), strict=True):
        coef, l2, l1 = found.parameters.coef[0], penalty.l2, penalty.l1
        slopes = X.T @ (y - X @ coef) - l2 * coef
        assert_allclose(slopes[coef != 0], l1 * np.sign(coef[coef != 0]), rtol=1e-6)
        assert ((slopes if positive else abs(slopes)) <= l1 * (1 + 1e-6)).all()
        assert not positive or coef.min() >= 0
