import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

import snapline as sl
from tests import hinge_oracle
from tests.problems import STORAGES, draw, words

pytestmark = pytest.mark.filterwarnings("error")
penalties = pytest.mark.parametrize("penalty", ["l1", "l2"])


def objective(model, X, y):
    signs = np.where(y[:, None] == model.classes_[-len(model.coef_) :], 1, -1)
    slack = np.maximum(1 - signs * (X @ model.coef_.T + model.intercept_), 0)
    sizes = np.abs(model.coef_) if model.penalty == "l1" else model.coef_**2 / 2
    return model.C * (slack**2).sum(0) + sizes.sum(1)


@penalties
@pytest.mark.parametrize("seed", range(12))
def test_the_optimum_in_raw_units_with_weights_offsets_and_factors(seed, penalty):
    rng, count = np.random.default_rng(seed), 2 + seed % 2
    X, y = draw(seed, 60, 4, count)
    X[:, 1] /= X[:, 1].std()  # a level of one class, in huge units, would be left open
    weights, factors = rng.uniform(0.2, 3, 60), rng.uniform(0.2, 3, 4)
    offset = rng.normal(0, 0.3, (60, 3) if count == 3 else 60)
    model = sl.LinearSVC(penalty, C=10 ** rng.uniform(-2, 3), penalty_factor=factors)
    model.set_params(fit_intercept=seed % 5 > 0)
    model.fit([*STORAGES.values()][seed % 9](X), y, weights, offset=offset)
    assert hinge_oracle.error(model, X, y, weights, offset) < 1e-6


@penalties
@pytest.mark.parametrize("C", [1, 1e6, 1e12, 1e30])
@pytest.mark.parametrize("shape", [(80, 2), (60, 6), (8, 12)])
def test_the_optimum_on_separable_rows(shape, C, penalty):
    X, _ = draw(0, *shape, awkward=False)
    y = X.sum(1) > np.median(X.sum(1))
    assert hinge_oracle.error(sl.LinearSVC(penalty, C=C).fit(X, y), X, y) < 1e-6


@penalties
@pytest.mark.parametrize("C", [1e4, 1e12])
def test_a_huge_C_gives_the_hard_margin_of_many_rows(C, penalty):
    X = np.random.default_rng(0).normal(size=(30_000, 12))
    X[:, 0] += np.sign(X[:, 0])
    X[:24] = np.kron(np.eye(12), [[0.2], [-0.2]])
    X[:24, 0], X[:2, 1] = np.resize([0.5, 0.5, -0.5, -0.5], 24), [0.1, -0.1]
    X[24:48] = X[:24] * np.append(-1, np.ones(11))  # so that the margin is x0 = ±0.5
    model = sl.LinearSVC(penalty, C=C).fit(X, X[:, 0] > 0)
    # 48 rows have the slack 1 - w / 2, and pull w up by 48 C times that.
    w = 2 - 1 / (24 * C) if penalty == "l1" else 48 * C / (1 + 24 * C)
    assert_allclose(model.coef_[0], np.append(w, np.zeros(11)), atol=1e-6)


@pytest.mark.parametrize("C", [1, 1e8])
def test_the_gradient_vanishes_on_a_real_table_in_raw_units(C):
    X, y = load_breast_cancer(return_X_y=True)
    model = sl.LinearSVC(C=C).fit(X, y)
    slack = 1 - (2 * y - 1) * model.decision_function(X)
    # Least squares on the rows inside the margin must give the same plane.
    rows = np.column_stack([X, np.ones(len(y))])[slack > 0]
    stacked = np.vstack([rows, np.eye(30, 31) / np.sqrt(2 * C)])
    right = np.append((2 * y - 1)[slack > 0], np.zeros(30))
    expected = np.linalg.lstsq(stacked, right, rcond=0)[0]
    assert_allclose(np.append(model.coef_, model.intercept_), expected, rtol=2e-6)


def test_a_column_that_only_a_faint_penalty_holds_is_named():
    X = np.array([[-1, 0], [1, 0], [-1, 0], [1, 0], [3, 1e12], [9, -1e12]])
    with pytest.warns(ConvergenceWarning, match="x1"):
        sl.LinearSVC(C=1e6).fit(X[:5], [0, 1, 1, 1, 1])


@penalties
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3, 2: 0.5}])
@pytest.mark.parametrize("count", [2, 3])
def test_without_an_intercept_it_is_liblinear(count, class_weight, penalty):
    X, y = draw(1, 200, 5, count, awkward=False)
    y, weights = y * (4 - count), np.linspace(0.5, 2, 200)
    options = {"fit_intercept": False, "class_weight": class_weight, "dual": False}
    ours, theirs = (
        kind(penalty, tol=1e-9, **options).fit(X, y, weights)
        for kind in (sl.LinearSVC, svm.LinearSVC)
    )
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6, strict=True)
    assert ours.intercept_ == theirs.intercept_


@pytest.mark.parametrize(("penalty", "count"), [("l1", 2), ("l2", 2), ("l2", 40)])
def test_many_words_reach_liblinears_objective(penalty, count):
    X, y = words(0, 4000, 5000, count)
    X = sparse.csr_matrix(normalize(X).toarray())
    options = {"fit_intercept": False, "max_iter": 10_000, "random_state": 0}
    ours = sl.LinearSVC(penalty, **options).fit(X, y)
    theirs = svm.LinearSVC(penalty, tol=1e-4, **options).fit(X, y)
    assert (objective(ours, X, y) < (1 + 2e-7) * objective(theirs, X, y)).all()


@pytest.mark.parametrize("C", [1e3, 1e8])
def test_words_under_a_weak_penalty_reach_liblinears_objective(C):
    X, y = words(0, 1000, 5000, 2)
    X, options = sparse.csr_matrix(X.toarray()), {"C": C, "fit_intercept": False}
    ours = sl.LinearSVC(**options).fit(X, y)
    theirs = svm.LinearSVC(tol=1e-8, max_iter=10**5, random_state=0, **options).fit(
        X, y
    )
    assert objective(ours, X, y) < (1 + 2e-7) * objective(theirs, X, y)
    assert sl.LinearSVC(C=C).fit(X, y).convergence_.status == "converged"


def test_many_sparse_classes_equal_their_separate_fits():
    X, y = words(1, 4000, 5000, 40)
    X, rng = normalize(X), np.random.default_rng(0)
    weights, offset = rng.uniform(0.5, 2, 4000), rng.normal(0, 0.1, (4000, 40))
    model = sl.LinearSVC(tol=1e-12, class_weight={1: 3})
    model.fit(X, y, weights, offset=offset)
    for k in range(3):
        alone = sl.LinearSVC(tol=1e-12, class_weight={True: 3 if k == 1 else 1})
        alone.fit(X, y == k, weights, offset=offset[:, k])
        assert_allclose(model.coef_[k], alone.coef_[0], atol=1e-4)
        assert_allclose(model.intercept_[k], alone.intercept_[0], atol=1e-4)


@penalties
@pytest.mark.parametrize("count", [2, 3])
def test_streamed_rows_and_tensors_give_the_same_fit(count, penalty, tmp_path):
    import array_api_strict as strict

    X, y = draw(2, 3000, 5, count, awkward=False)
    offset = np.random.default_rng(0).normal(size=(3000, 3) if count == 3 else 3000)
    model = sl.LinearSVC(
        penalty, class_weight="balanced", penalty_factor=[0, 1, 1, 2, 9]
    )
    expected = model.fit(X, y, offset=offset).coef_
    np.save(tmp_path / "X.npy", X)
    for given in (
        da.from_array(X, (1700, 5)),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        strict.asarray(X, device=strict.Device("device1")),
    ):
        assert_allclose(model.fit(given, y, offset=offset).coef_, expected, atol=1e-7)


def test_an_unpenalised_column_that_separates_is_named():
    X, y = load_iris(return_X_y=True, as_frame=True)
    with pytest.raises(sl.SeparationError, match=r"petal length.* rows of `0`"):
        sl.LinearSVC(penalty_factor=[1, 1, 0, 1]).fit(X, y)


@pytest.mark.parametrize(
    "argument",
    [
        {"loss": "hinge"},
        {"multi_class": "crammer_singer"},
        {"intercept_scaling": 10},
        {"penalty": "elasticnet"},
        {"C": 0},
        {"C": np.inf},
    ],
)
def test_another_model_is_refused_before_the_data_is_read(argument):
    with pytest.raises(ValueError, match=f"'{next(iter(argument))}' parameter"):
        sl.LinearSVC(**argument).fit(None, None)


@pytest.mark.parametrize(
    "kind", [sl.LinearSVC, sl.RidgeClassifier, sl.RidgeClassifierCV]
)
@pytest.mark.parametrize("count", [2, 3])
def test_summaries_given_parameters_and_plots(kind, count):
    import matplotlib.pyplot as plt

    X, y = draw(3, 100, 2, count, awkward=False)
    model = kind().fit(X, y)
    summary = model.summary(X, y)
    assert "not fitted by maximum likelihood" in summary.withheld
    assert ("against the rest" in summary.objective) == (count == 3)
    assert summary.statistics == {"accuracy": np.mean(model.predict(X) == y)}
    given = kind.from_parameters(model.coef_, model.intercept_)
    assert_array_equal(given.decision_function(X), model.decision_function(X))
    for plot in (sl.plot.decision_boundary, sl.plot.confusion, sl.plot.roc):
        assert plot(model, X, y).has_data()
    assert sl.plot.coefficients(model)
    plt.close("all")


def test_a_weak_l1_penalty_on_many_sparse_columns_reaches_the_optimum():
    from scipy import sparse

    X = sparse.random_array((400, 2100), density=0.005, rng=0).tocsr()
    signs = np.random.default_rng(0).choice([-1, 1], 400)
    model = sl.LinearSVC(penalty="l1", C=100).fit(X, signs)
    slack = np.maximum(1 - signs * model.decision_function(X), 0)
    coef, pull = model.coef_[0], 200 * X.T @ (signs * slack)
    assert np.where(coef, abs(pull - np.sign(coef)), abs(pull) - 1).max() < 0.01
