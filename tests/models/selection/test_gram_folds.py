import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

from snapline.data import MemorySource
from snapline.families import Gaussian
from snapline.models.selection.folds import Split
from snapline.models.selection.gram_folds import GramFolds
from snapline.objective import Objective
from snapline.penalties import Penalty
from snapline.solvers import solve


def trials_for(X, y, weights, splits, penalties):
    with np.errstate(all="ignore"):
        source = MemorySource(X, y[:, None], weights)
        objective = Objective(source, Gaussian(), penalties[0])
        return GramFolds(objective, [Split(*s, len(y)) for s in splits]).run(penalties)


def refitted_errors(X, y, splits, penalty):
    errors = []
    for train, test in splits:
        source = MemorySource(X[train], y[train, None])
        coef, intercept = solve(Objective(source, Gaussian(), penalty)).parameters
        errors.append(np.mean((X[test] @ coef[0] + intercept - y[test]) ** 2))
    return errors


@pytest.mark.parametrize("shape", [(24, 5), (12, 30)], ids=str)
def test_ridge_errors_are_those_of_exact_refits(awkward, exact_predictions, shape):
    X, y = awkward(*shape)
    weights, alphas = np.linspace(0.5, 3, len(y)), [3.0, 1e-3, 1e9]
    splits = list(KFold(3).split(X))
    expected = [
        [
            np.average(
                (exact_predictions(X, y, weights, alpha, train, test) - y[test]) ** 2,
                weights=weights[test],
            )
            for train, test in splits
        ]
        for alpha in alphas
    ]
    for matrix in (X, sparse.csr_array(X)):
        trials = trials_for(matrix, y, weights, splits, list(map(Penalty, alphas)))
        assert_allclose([trial.errors for trial in trials], expected, rtol=2e-6)


@pytest.mark.parametrize("shape", [(60, 6), (30, 50), (21, 1100)], ids=str)
def test_lasso_errors_are_those_of_refits(awkward, shape):
    X, y = awkward(*shape)
    splits = list(KFold(3).split(X))
    penalties = [Penalty(l1=10.0), Penalty(l1=0.5), Penalty(0.1, 0.1)]
    trials = trials_for(X, y, None, splits, penalties)
    for trial, penalty in zip(trials, penalties, strict=True):
        assert_allclose(trial.errors, refitted_errors(X, y, splits, penalty), rtol=1e-5)


@pytest.mark.parametrize("penalty", [Penalty(2.0), Penalty(l1=2.0), Penalty()])
@pytest.mark.parametrize("kind", ["time", "overlapping", "bootstrap"])
def test_splits_need_not_divide_the_rows(kind, penalty):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 3)), rng.normal(size=60)
    splits = {
        "time": list(TimeSeriesSplit(3).split(X)),
        "overlapping": list(ShuffleSplit(2, test_size=30, random_state=0).split(X)),
        "bootstrap": [(rng.integers(0, 40, 40), np.arange(40, 60))],
    }[kind]
    [trial] = trials_for(X, y, None, splits, [penalty])
    assert_allclose(trial.errors, refitted_errors(X, y, splits, penalty), rtol=1e-9)


def test_a_nearly_perfect_fit_keeps_the_digits_of_its_error():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 3))
    y = X @ [1e3, 2e3, 3e3] + 1e-5 * rng.normal(size=90)
    splits, penalty = list(KFold(3).split(X)), Penalty(1e-12)
    [trial] = trials_for(X, y, None, splits, [penalty])
    assert_allclose(trial.errors, refitted_errors(X, y, splits, penalty), rtol=1e-5)


@pytest.mark.parametrize("size", [1.0, 1e9])
def test_a_column_that_a_fold_lacks_changes_no_error(size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 40))
    X[:, 0] = size * (np.arange(60) == 7) + 1e-1 * (size > 1) * X[:, 0]
    y = 3 * np.sign(X[:, 0]) + X[:, 1] + rng.normal(size=60)
    splits, penalties = list(KFold(3).split(X)), [Penalty(l1=5.0), Penalty(l1=0.5)]
    trials = trials_for(X, y, None, splits, penalties)
    for trial, penalty in zip(trials, penalties, strict=True):
        assert_allclose(trial.errors, refitted_errors(X, y, splits, penalty), rtol=1e-6)
