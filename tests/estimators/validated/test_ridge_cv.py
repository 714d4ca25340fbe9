import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut

import snapline as sl

ALPHAS = [30.0, 0.01, 3.0, 300.0]


def data(n_rows=50, n_columns=6, n_targets=None):
    rng = np.random.default_rng(0)
    X = rng.normal(1, 1, (n_rows, n_columns))
    Y = X[:, :2].sum(1)[:, None] + rng.normal(size=(n_rows, 3)) * [2, 0.01, 20]
    return X, Y[:, :n_targets] if n_targets else Y[:, 0], rng.uniform(0.5, 3, n_rows)


def assert_same(ours, theirs, *names):
    for name in ("alpha_", "best_score_", "coef_", "intercept_", *names):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-6, err_msg=name)


@pytest.mark.parametrize("n_columns", [6, 80])
@pytest.mark.parametrize("n_targets", [None, 1, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fit_intercept": False},
        {"alpha_per_target": True},
        {"scoring": "neg_mean_squared_error"},
        {"scoring": "neg_mean_absolute_error", "alpha_per_target": True},
        {"scoring": "r2"},
    ],
    ids=str,
)
def test_leave_one_out_matches_scikit_learn(options, n_targets, n_columns):
    if n_targets != 3:
        options = options | {"alpha_per_target": False}
    X, y, weights = data(50, n_columns, n_targets)
    ours, theirs = (
        library.RidgeCV(ALPHAS, store_cv_results=True, **options).fit(X, y, weights)
        for library in (sl, linear_model)
    )
    assert_same(ours, theirs, "cv_results_")


@pytest.mark.parametrize("n_targets", [None, 3])
@pytest.mark.parametrize(
    "scoring", [None, "neg_mean_squared_error", "neg_median_absolute_error"]
)
@pytest.mark.parametrize("cv", [4, KFold(3, shuffle=True, random_state=0)], ids=str)
def test_folds_match_scikit_learn(cv, scoring, n_targets):
    X, y, weights = data(n_targets=n_targets)
    ours, theirs = (
        library.RidgeCV([*ALPHAS, 0.0], cv=cv, scoring=scoring).fit(X, y, weights)
        for library in (sl, linear_model)
    )
    assert_same(ours, theirs)


def test_leave_one_out_errors_are_exact_in_any_units(hard_cases):
    X, y, _ = data()
    X = X * np.logspace(-5, 10, 6) + [0, 0, 1e7, 0, 0, 1.7e12]
    alphas = np.logspace(-10, 20, 7)
    model = sl.RidgeCV(alphas).fit(X, y)
    exact = hard_cases.exact_leave_one_out(X, y, alphas)
    assert_allclose(model.path_.errors[:, 0], exact, rtol=1e-8)


@pytest.mark.parametrize("largest", [1, 1e2, 1e8])
def test_a_wide_fit_is_exact_in_any_units(hard_cases, largest):
    X, y, weights = data(10, 25)
    X = (X + 50) * np.geomspace(1, largest, 25)
    model = sl.RidgeCV([0.5, 5.0]).fit(X, y, weights)
    exact = hard_cases.exact_ridge(X, y, model.alpha_, weights).astype(float)
    assert_allclose(np.append(model.coef_, model.intercept_), exact, rtol=1e-6)


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("n_columns", [6, 120])
@pytest.mark.parametrize("store", [np.asarray, sparse.csc_matrix, pd.DataFrame])
def test_the_path_holds_each_alphas_fit(store, n_columns, cv):
    X, y, _ = data(40, n_columns)
    model = sl.RidgeCV(ALPHAS, cv=cv).fit(store(X), y)
    path = model.path_
    assert (path.parameter, path.best) == ("alpha", model.alpha_)
    assert path.errors.shape == (4, cv or 1)
    assert path.values[path.errors.mean(1).argmin()] == model.alpha_
    expected = [linear_model.Ridge(alpha).fit(X, y).coef_ for alpha in ALPHAS]
    assert_allclose(path.coefs, expected, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("cv", [None, 5])
@pytest.mark.parametrize("unit", [1e-4, 1e5])
def test_the_default_grid_follows_the_units(unit, cv):
    X, y, _ = data()
    plain, scaled = (sl.RidgeCV(cv=cv).fit(X * u, y) for u in (1, unit))
    assert scaled.alpha_ == pytest.approx(plain.alpha_ * unit**2)
    assert scaled.alphas_[0] < scaled.alpha_ < scaled.alphas_[-1]
    listed = sl.RidgeCV([0.1, 1.0, 10.0], cv=cv).fit(X * unit, y)
    assert_array_equal(listed.alphas_, [0.1, 1, 10])


@pytest.mark.parametrize("cv", [None, 4])
def test_a_row_without_weight_is_no_row(cv):
    X, y, weights = data()
    weights[:17] = 0
    model = sl.RidgeCV(ALPHAS, cv=cv, store_cv_results=cv is None).fit(X, y, weights)
    assert_same(model, sl.RidgeCV(ALPHAS, cv=cv).fit(X[17:], y[17:], weights[17:]))
    if cv is None:
        assert not model.cv_results_[:17].any() and model.cv_results_[17:].all()


def test_groups_stay_together_however_they_are_given():
    X, y, _ = data()
    groups = np.arange(50) % 7
    splits = list(GroupKFold(3).split(X, y, groups))
    theirs = linear_model.RidgeCV(ALPHAS, cv=splits).fit(X, y)
    assert_same(sl.RidgeCV(ALPHAS, cv=iter(splits)).fit(X, y), theirs)
    for cv in (3, GroupKFold(3)):
        assert_same(sl.RidgeCV(ALPHAS, cv=cv).fit(X, y, groups=groups), theirs)
    with pytest.raises(ValueError, match="cannot keep groups together"):
        sl.RidgeCV().fit(X, y, groups=groups)
    with pytest.raises(ValueError, match="one entry for each of the 50 rows"):
        sl.RidgeCV(cv=3).fit(X, y, groups=groups[1:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alphas": [1, -2]}, r"alphas\[1\] == -2"),
        ({"alphas": [0.0]}, "above 0"),
        ({"alphas": [np.nan], "cv": 3}, r"alphas\[0\] == nan"),
        ({"alphas": []}, "must be a list"),
        ({"cv": 51}, r"cv=51 asks for more folds than there are rows \(n_samples=50"),
        ({"cv": 1}, "2 or more folds"),
        ({"cv": []}, "no split"),
        ({"cv": [([], [1, 2])]}, "Split 1 of cv has no training row"),
        ({"cv": [([0, 1], [2, 77])]}, "does not name rows of X.*77"),
        ({"cv": LeaveOneOut()}, "fold of one row"),
        ({"cv": 3, "alpha_per_target": True}, "incompatible"),
        ({"scoring": "r3"}, "'scoring' parameter.*r3"),
        ({"scoring": lambda *_: np.nan}, "gave NaN"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        sl.RidgeCV(**options).fit(*data()[:2])


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("shape", [(3000, 4), (20, 150)], ids=str)
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_missing_value_is_named(store, shape, cv):
    X, y, _ = data(*shape)
    X[7, 2] = np.nan
    with pytest.raises(ValueError, match="NaN in row 7, column `x2`"):
        sl.RidgeCV(cv=cv).fit(store(X), y)
