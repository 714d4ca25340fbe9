import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog
from sklearn.datasets import load_breast_cancer, load_digits, load_iris

import snapline as sl
from tests import oracles
from tests.problems import draw, words

pytestmark = pytest.mark.filterwarnings("error")


def separation_error(X, y, weights=None):
    with pytest.raises(sl.SeparationError) as caught:
        sl.LogisticRegression(C=np.inf).fit(X, y, weights)
    return caught.value


@pytest.mark.parametrize("n_rows", [200, 20_000, 300_000])
@pytest.mark.parametrize("share", [0.5, 0.05])
def test_one_small_group_is_named_with_its_rows_and_class(n_rows, share):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, 6))).add_prefix("score")
    y = np.where(rng.random(n_rows) < share, "bad", "good")
    table["Job=other"] = 0.0
    table.loc[[7, 90], "Job=other"], y[[7, 90]] = 1, "bad"
    error = separation_error(table, y)
    assert "`Job=other` separates the classes (2 rows, all `bad`)" in str(error)
    assert pickle.loads(pickle.dumps(error)).columns == (6,)


@pytest.mark.parametrize("n_rows", [200, 100_000])
def test_a_separated_baseline_level_names_the_other_levels(n_rows):
    X, y = draw(1, n_rows, 4, 2)
    level = np.arange(n_rows) % 2 + 1
    level[:3], y[:3] = 0, 1
    error = separation_error(np.column_stack([X, level == 1, level == 2]), y)
    assert sorted(error.columns) == [4, 5]


@pytest.mark.parametrize("n_rows", [100, 50_000])
def test_complete_separation_names_only_the_columns_that_it_takes(n_rows):
    X = np.random.default_rng(2).normal(size=(n_rows, 8))
    units = 10.0 ** np.arange(-8, 8, 2)
    assert separation_error(X * units, X[:, 3] > 0.2).columns == (3,)
    assert sorted(separation_error(X * units, X[:, 1] > X[:, 5]).columns) == [1, 5]


def test_of_a_full_set_of_levels_only_the_separated_one_is_named():
    X, y = draw(5, 400, 2, 2)
    level = np.arange(400) % 6 + 1
    level[:2], y[:2] = 0, 1
    assert separation_error(np.column_stack([X, np.eye(7)[level]]), y).columns == (2,)


def test_ties_on_the_boundary_are_separation():
    error = separation_error([[0.1], [0.2], [0.3], [0.3], [0.4]], [0, 0, 0, 1, 1])
    assert error.columns == (0,)


@pytest.mark.parametrize("load", [load_iris, load_breast_cancer, load_digits])
def test_bundled_data_sets_are_separable(load):
    assert separation_error(*load(return_X_y=True)).columns


def test_more_columns_than_rows_are_separable():
    assert separation_error(*draw(3, 30, 200, 2, awkward=False)).columns


def test_rare_words_are_found_among_thousands():
    X, y = words(4, 3000, 2500, 2)
    word = sparse.csc_array(X)[:, [separation_error(X, y).columns[0]]]
    assert len(set(y[word.indices])) == 1


def test_a_row_without_weight_cannot_prevent_separation():
    separation_error([[0], [1], [2], [3]], [0, 1, 1, 0], [1, 1, 1, 0])


@pytest.mark.parametrize("overlap", [1e-2, 1e-5, 1e-8])
@pytest.mark.parametrize("n_rows", [20, 100_000])
def test_classes_that_barely_overlap_are_solved(overlap, n_rows):
    x = np.append(np.linspace(-1, 1, n_rows), [-overlap, overlap])
    y = np.append(x[:-2] > 0, [True, False])
    X = x[:, None] + 3
    model = sl.LogisticRegression(C=np.inf).fit(X, y)
    optimum = oracles.optimum_near(model, X, y, 0)
    oracles.assert_digits(model, *optimum, X)


@pytest.mark.parametrize("seed", range(60))
def test_the_verdict_agrees_with_a_linear_programme(seed):
    n_classes = 2 + seed % 4
    X, y = draw(seed, 25 + 10 * n_classes, 3 + seed % 10, n_classes)
    y = np.unique(y, return_inverse=True)[1]
    Z = np.linalg.qr(np.column_stack([X - X.mean(0), np.ones(len(X))]))[0]
    classes = np.eye(y.max() + 1)
    margins = np.vstack(
        [np.einsum("ik,ij->ikj", classes[y] - rival, Z) for rival in classes]
    ).reshape(len(classes) * len(y), -1)
    best = linprog(-margins.sum(0), -margins, np.zeros(len(margins)), bounds=(-1, 1))
    if -best.fun > 1e-6:
        separation_error(X, y)
    else:
        model = sl.LogisticRegression(C=np.inf).fit(X, y)
        oracles.assert_digits(model, *oracles.optimum_near(model, X, y, 0), X)
