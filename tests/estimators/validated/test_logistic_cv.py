import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.metrics import get_scorer, log_loss
from sklearn.model_selection import KFold, StratifiedKFold

import snapline as sl
from tests import oracles

CS = [1.0, 0.01, 0.1, 100.0]
LOG_LOSS = {"scoring": "neg_log_loss"}


def data(n_classes=2, n_rows=90, n_columns=4):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    codes = (X[:, :n_classes] + rng.gumbel(size=(n_rows, n_classes))).argmax(1)
    return X + 1, np.array(["a", "b", "c"])[codes], rng.uniform(0.5, 3, n_rows)


def assert_same(got, expected, **tolerances):
    if isinstance(expected, dict):
        assert list(got) == list(expected)
        got, expected = list(got.values()), list(expected.values())
    assert np.shape(got) == np.shape(expected)
    assert_allclose(got, expected, **tolerances)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "accuracy"},
        LOG_LOSS | {"use_legacy_attributes": False},
        LOG_LOSS | {"fit_intercept": False, "l1_ratios": (0.0,)},
        LOG_LOSS | {"class_weight": "balanced"},
        LOG_LOSS | {"class_weight": {"a": 4}, "refit": False},
        {"scoring": "balanced_accuracy"},
        {"scoring": "neg_brier_score"},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_it_matches_scikit_learn_run_to_the_end(options, n_classes):
    X, y, weights = data(n_classes)
    ours, theirs = (
        library.LogisticRegressionCV(
            Cs=CS, cv=3, solver="newton-cg", tol=1e-11, **options
        ).fit(X, y, weights)
        for library in (sl, linear_model)
    )
    for name in ("Cs_", "scores_", "coefs_paths_", "C_", "coef_", "intercept_"):
        got, expected = getattr(ours, name), getattr(theirs, name)
        assert_same(got, expected, rtol=1e-5, atol=1e-7, err_msg=name)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    if options.get("scoring") != "neg_brier_score":  # which refuses two text labels
        assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("ratios", [[0.0], [0.0, 0.5, 1.0]], ids=str)
@pytest.mark.parametrize("shape", [(2, 60, 4), (3, 30, 120), (2, 6000, 40)], ids=str)
def test_scores_and_path_are_those_of_refits(shape, ratios, store):
    X, y, _ = data(*shape)
    model = sl.LogisticRegressionCV(
        Cs=CS[:3], l1_ratios=ratios, cv=3, use_legacy_attributes=False, **LOG_LOSS
    ).fit(store(X), y)
    for fold, (train, test) in enumerate(StratifiedKFold(3).split(X, y)):
        for which, step in np.ndindex(len(ratios), 3):
            alone = sl.LogisticRegression(C=CS[step], l1_ratio=ratios[which])
            chances = alone.fit(X[train], y[train]).predict_proba(X[test])
            score = model.scores_[fold, which, step]
            assert score == pytest.approx(-log_loss(y[test], chances), rel=1e-6)
    assert model.path_.best == model.C_ == CS[model.path_.errors.mean(1).argmin()]
    for C, coef in zip(CS, model.path_.coefs, strict=False):
        alone = sl.LogisticRegression(C=C, l1_ratio=model.l1_ratio_).fit(X, y)
        assert_allclose(coef, alone.coef_, rtol=1e-5, atol=1e-6)


def test_folds_of_a_large_softmax_reach_their_own_optima():
    rng = np.random.default_rng(0)
    y = np.arange(900) % 30
    X = rng.normal(size=(30, 80))[y] + 3 * rng.normal(size=(900, 80))
    model = sl.LogisticRegressionCV(Cs=[0.001, 0.01, 0.1], cv=3, **LOG_LOSS).fit(X, y)
    train, test = next(StratifiedKFold(3).split(X, y))
    for C, error in zip(model.Cs_, model.path_.errors[:, 0], strict=True):
        alone = linear_model.LogisticRegression(C=C, solver="newton-cg", tol=1e-9)
        chances = alone.fit(X[train], y[train]).predict_proba(X[test])
        assert error == pytest.approx(log_loss(y[test], chances), rel=1e-3)


@pytest.mark.parametrize("options", [{}, {"scoring": None}], ids=str)
def test_by_default_log_loss_chooses_and_score_is_accuracy(options):
    """With 2% of events, every C has the same accuracy."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 3))
    y = rng.logistic(size=6000) < X[:, 0] - 4.5
    model = sl.LogisticRegressionCV(**options).fit(X, y)
    assert_allclose(model.coef_[0], [1, 0, 0], atol=0.3)  # three standard errors
    assert model.path_.error_name == "log loss"
    share = y.mean()  # the strongest penalty leaves only the intercept
    entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
    assert model.path_.errors[0].mean() == pytest.approx(entropy, rel=0.01)
    assert model.score(X, y) == np.mean(model.predict(X) == y)


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_the_default_grid_widens_to_follow_the_units(unit):
    X, y, _ = data()
    plain, scaled = (
        sl.LogisticRegressionCV(Cs=9, **LOG_LOSS).fit(X * u, y) for u in (1, unit)
    )
    assert_array_equal(plain.Cs_, np.logspace(-4, 4, 9))
    assert pytest.approx(plain.C_ / unit**2) == scaled.C_
    assert scaled.Cs_[0] < scaled.C_[0] < scaled.Cs_[-1]


def test_separated_classes_are_fitted_unless_C_is_infinite():
    X = np.r_[-20:-10, 10:20][:, None]
    y = X[:, 0] > 0
    assert_array_equal(sl.LogisticRegressionCV(**LOG_LOSS).fit(X, y).predict(X), y)
    with pytest.raises(sl.SeparationError, match="`x0` separates"):
        sl.LogisticRegressionCV(Cs=[1, np.inf]).fit(X, y)


def test_a_class_without_weight_is_no_class():
    X, y, _ = data(3)
    kept = y != "b"
    model = sl.LogisticRegressionCV(Cs=CS, class_weight={"b": 0}, **LOG_LOSS).fit(X, y)
    alone = sl.LogisticRegressionCV(Cs=CS, **LOG_LOSS).fit(X[kept], y[kept])
    assert_same(model.scores_, alone.scores_)


def test_a_class_too_rare_for_the_folds_is_named():
    X, y, _ = data()
    y[:2] = "z"
    with pytest.raises(ValueError, match="class 'z' has only 2 rows, too few for 5"):
        sl.LogisticRegressionCV(cv=5).fit(X, y)
    with pytest.raises(ValueError, match="class 'z' has only 2 rows, too few for 3"):
        sl.LogisticRegressionCV().fit(X, y)
    with pytest.raises(ValueError, match=r"Split 1 of cv has no training row of.*'z'"):
        sl.LogisticRegressionCV(cv=KFold(3)).fit(X, y)
    y[:4] = "z"
    assert sl.LogisticRegressionCV().fit(X, y).path_.errors.shape[1] == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Cs": [1, -2]}, r"Cs\[1\] == -2"),
        ({"Cs": 0}, "'Cs' parameter"),
        ({"l1_ratios": [1.5]}, r"l1_ratios\[0\] == 1.5"),
        ({"penalty": "elasticnet"}, "given when penalty='elasticnet'"),
        ({"penalty": "l2", "l1_ratios": [0.5]}, "left out when penalty='l2'"),
        ({"solver": "liblinear", "intercept_scaling": 3}, "intercept_scaling"),
        ({"cv": 91}, "more folds than there are rows"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        sl.LogisticRegressionCV(**options).fit(*data()[:2])


def test_the_threshold_sets_predictions_and_held_out_scores():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = X[:, 0] + rng.logistic(size=200) > 0
    model = sl.LogisticRegressionCV(
        Cs=[1.0], cv=[(np.arange(150), np.arange(150, 200))], scoring="accuracy"
    )
    model.set_params(threshold=0.2).fit(X, y)
    assert (model.predict(X) == (model.predict_proba(X)[:, 1] >= 0.2)).all()
    chances = sl.LogisticRegression().fit(X[:150], y[:150]).predict_proba(X[150:])[:, 1]
    assert model.path_.errors.item() == pytest.approx(
        np.mean((chances >= 0.2) != y[150:])
    )
    with pytest.raises(ValueError, match="threshold"):
        model.fit(X, np.arange(200) % 3)


@pytest.mark.parametrize("scoring", ["f1", "average_precision", "neg_brier_score"])
@pytest.mark.parametrize("names", [["a", "b"], [1, 2]])
def test_score_takes_the_second_class_as_positive(scoring, names):
    X, y, weights = data()
    codes = (y == "b").astype(int)
    model = sl.LogisticRegressionCV(Cs=[1.0], scoring=scoring)
    plain = sl.LogisticRegression().fit(X, codes)
    expected = get_scorer(scoring)(plain, X, codes, sample_weight=weights)
    labels = np.take(names, codes)
    found = model.fit(X, labels).score(X, labels, weights)
    assert found == pytest.approx(expected, abs=1e-4)
    assert model.classes_.tolist() == names


@pytest.mark.parametrize("unit", [1e-7, 1.0])
@pytest.mark.parametrize("refit", [True, False])
def test_every_fold_has_six_digits(unit, refit):
    X, y, _ = data(3, 450, 50)
    X, options = unit * X, {"refit": refit, "use_legacy_attributes": False}
    model = sl.LogisticRegressionCV(Cs=CS, cv=3, **options, **LOG_LOSS).fit(X, y)
    train, test = next(StratifiedKFold(3).split(X, y))
    for C, path, score in zip(
        CS, model.coefs_paths_[0, 0], model.scores_[0, 0], strict=True
    ):
        alone = sl.LogisticRegression(C=C).fit(X[train], y[train])
        coef, _ = oracles.optimum_near(alone, X[train], y[train], 1 / C)
        assert np.abs(path[:, :-1] - coef).max() < 5e-7 * np.abs(coef).max()
        loss = log_loss(y[test], alone.predict_proba(X[test]))
        assert score == pytest.approx(-loss, rel=1e-6)


@pytest.mark.parametrize(
    "scoring", ["neg_brier_score", "d2_log_loss_score", "top_k_accuracy"]
)
def test_a_held_out_fold_may_lack_a_class(scoring):
    X = np.random.default_rng(0).normal(size=(90, 2))
    y = np.where(np.arange(90) < 6, 2, X[:, 0] > 0)
    split = [(np.arange(60), np.arange(60, 90))]
    model = sl.LogisticRegressionCV(cv=split, scoring=scoring).fit(X, y)
    assert np.mean(model.predict(X) == y) > 0.85  # the rare class is only noise
