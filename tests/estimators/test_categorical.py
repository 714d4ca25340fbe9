"""Dataframes with categorical columns, against the same fits to one-hot matrices."""

import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import snapline as sl
from snapline.data import storage
from snapline.data.level_codes import LevelCodes

REGIONS = ["west", "east", "north"]


def policies(n_rows=4000, n_makes=70, seed=0):
    """Return a frame too large to be made dense by a solver, and its true scores."""
    rng = np.random.default_rng(seed)
    region, make = rng.integers(0, 3, n_rows), rng.integers(0, n_makes, n_rows)
    frame = pd.DataFrame(
        {
            "region": pd.Categorical.from_codes(region, REGIONS),
            "year": rng.normal(2000, 10, n_rows),
            "make": pd.Categorical([f"m{k:04}" for k in make]),
            "doors": rng.integers(2, 6, n_rows),
        }
    )
    effects = rng.normal(0, 0.3, n_makes)
    return frame, (frame["year"].to_numpy() - 2000) / 30 + region / 4 + effects[make]


def one_hot(frame, has_reference=False):
    parts = [
        pd.get_dummies(frame[[name]], prefix_sep="=", drop_first=has_reference)
        for name in frame
    ]
    return pd.concat(parts, axis=1).astype(float)


FRAME, SCORES = policies()
rng = np.random.default_rng(1)
NOISY = SCORES + rng.logistic(size=len(SCORES))
WEIGHTS = rng.choice([0, 0.5, 1, 2], len(SCORES), p=[0.1, 0.3, 0.3, 0.3])
TARGETS = {
    "number": NOISY,
    "two numbers": np.column_stack([NOISY, SCORES**2]),
    "truth": NOISY > 0,
    "class": np.digitize(NOISY, [-0.5, 1]),
    "count": rng.poisson(np.exp(SCORES) * rng.gamma(2, 0.5, len(SCORES))),
    "cost": rng.gamma(2, np.exp(SCORES)),
}
UNPENALISED = [
    (sl.LinearRegression(), "number"),
    (sl.LogisticRegression(C=np.inf), "truth"),
    (sl.LogisticRegression(C=np.inf), "class"),
    (sl.LogisticRegression(firth=True), "truth"),
    (sl.PoissonRegressor(alpha=0), "count"),
    (sl.GammaRegressor(alpha=0), "cost"),
    (sl.NegativeBinomialRegressor(alpha=0), "count"),
    (sl.OrdinalRegression(), "class"),
    (sl.HuberRegressor(alpha=0), "number"),
    (sl.QuantileRegressor(quantile=0.7, alpha=0), "number"),
]
PENALISED = [
    (sl.Ridge(), "two numbers"),
    (sl.Ridge(positive=True, fit_intercept=False), "number"),
    (sl.ElasticNet(0.002), "number"),
    (sl.LogisticRegression(), "truth"),
    (sl.LogisticRegression(), "class"),
    (sl.LogisticRegression(l1_ratio=0.5), "truth"),
    (sl.LogisticRegression(l1_ratio=0.5, C=0.1), "class"),
    (sl.PoissonRegressor(alpha=1e-3), "count"),
    (sl.TweedieRegressor(power=1.5, alpha=1e-3), "count"),
    (sl.OrdinalRegression(alpha=1e-3), "class"),
    (sl.HuberRegressor(alpha=1), "number"),
    (sl.HuberRegressor(alpha=10, l1_ratio=0.5), "number"),
    (sl.QuantileRegressor(quantile=0.7, alpha=1e-3, l1_ratio=0.9), "number"),
    (sl.RidgeClassifier(), "class"),
    (sl.RidgeClassifierCV(), "truth"),
    (sl.LinearSVC(), "class"),
    (sl.RidgeCV(), "number"),
    (sl.RidgeCV(cv=3, scoring="neg_mean_absolute_error"), "number"),
    (sl.ElasticNetCV(alphas=5, cv=3), "number"),
    (sl.LogisticRegressionCV(Cs=[0.01, 0.3], cv=3, scoring="roc_auc"), "truth"),
]


@pytest.fixture
def coded(monkeypatch):
    """Keep even a small frame as level codes, and in several blocks."""
    monkeypatch.setattr(storage, "BLOCK_ENTRIES", 2**14)
    assert type(sl.Ridge()._training_matrix(FRAME)[0]) is LevelCodes


def assert_same_fit(model, frame, y, has_reference=False, weights=None):
    matrix = one_hot(frame, has_reference)
    ours, theirs = clone(model).fit(frame, y, weights), clone(model)
    theirs.fit(matrix, y, weights)
    assert ours.term_names_.tolist() == matrix.columns.tolist()
    assert_allclose(ours.coef_, theirs.coef_, 1e-5, 1e-7)
    assert_allclose(ours.intercept_, theirs.intercept_, 1e-5, 1e-7)
    assert ours.score(frame, y) == pytest.approx(theirs.score(matrix, y))
    return ours, theirs, matrix


@pytest.mark.parametrize(("model", "target"), PENALISED, ids=str)
def test_under_a_penalty_each_level_has_a_term(coded, model, target):
    assert_same_fit(model, FRAME, TARGETS[target], weights=WEIGHTS)


@pytest.mark.parametrize(("model", "target"), UNPENALISED, ids=str)
def test_without_one_the_first_level_is_the_reference(coded, model, target):
    y = TARGETS[target]
    ours, theirs, matrix = assert_same_fit(model, FRAME, y, has_reference=True)
    asked = [{}, {"errors": "HC1"}, {"cluster": np.arange(len(y)) % 300}]
    for options in asked[: 1 if getattr(model, "firth", False) else 3]:
        found = ours.summary(FRAME, y, **options)
        expected = theirs.summary(matrix, y, **options)
        assert found.names == expected.names
        assert np.isfinite(found.figures["std_error"]).any()
        assert_allclose(found.figures["std_error"], expected.figures["std_error"], 1e-5)


def test_a_summary_is_that_of_statsmodels(coded):
    y = TARGETS["number"]
    summary = sl.LinearRegression().fit(FRAME, y).summary(FRAME, y)
    peer = smf.ols("y ~ region + year + make + doors", FRAME.assign(y=y)).fit()
    [north] = [term for term in summary.terms if term["term"] == "region=north"]
    assert north["estimate"] == pytest.approx(peer.params["region[T.north]"])
    assert north["std_error"] == pytest.approx(peer.bse["region[T.north]"])
    assert any("from `region=west` and `make=m0000`" in note for note in summary.notes)
    ends = peer.get_prediction(FRAME[:900]).conf_int(obs=True)
    assert_allclose(summary.prediction_interval(FRAME[:900]), ends.T)


@pytest.mark.parametrize("kind", [sl.Lasso, sl.LogisticRegression])
def test_paths(coded, kind):
    found, expected = (
        kind.path(X, TARGETS["truth"], l1_ratio=0.8, alphas=[0.01, 0.001])[1]
        for X in (FRAME, one_hot(FRAME))
    )
    assert_allclose(found, expected, 1e-5, 1e-7)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (sl.Ridge(), "number"),
        (sl.RidgeCV([1.0, 10.0]), "number"),
        (sl.ElasticNet(3e-3), "number"),
        (sl.PoissonRegressor(alpha=1e-2), "count"),
    ],
    ids=str,
)
def test_nearly_a_level_for_each_row(coded, model, target):
    frame = policies(400, 3000)[0].assign(shop=pd.Categorical(np.arange(400) // 2))
    assert_same_fit(model, frame, TARGETS[target][:400])


def test_a_tall_fit_meets_the_conditions_for_an_optimum():
    frame, scores = policies(150_000, 40)
    y = np.random.default_rng(2).poisson(np.exp(scores))
    model = sl.PoissonRegressor(alpha=1e-4).fit(frame, y)
    residuals = pd.Series(y - model.predict(frame)) / len(y)
    assert_allclose(
        residuals.groupby(frame["make"]).sum(), 1e-4 * model.coef_[4:-1], 1e-4
    )


def test_a_penalty_factor_is_for_a_whole_column():
    y = TARGETS["number"]
    model = sl.Ridge(50.0, penalty_factor=[0, 1, 2, 1]).fit(FRAME, y)
    matrix = one_hot(FRAME).drop(columns="region=west")
    peer = sl.Ridge(50.0, penalty_factor=[0, 0, 1, *[2] * 70, 1]).fit(matrix, y)
    assert_allclose(model.coef_, peer.coef_, 1e-6)
    with pytest.raises(ValueError, match="4 numbers, one for each column"):
        sl.Ridge(penalty_factor=np.ones(75)).fit(FRAME, y)


def test_without_an_intercept_the_first_column_keeps_every_level():
    frame, y = FRAME[["region", "make"]], TARGETS["number"]
    model = sl.LinearRegression(fit_intercept=False).fit(frame, y)
    assert model.term_names_[:4].tolist() == [
        *(f"region={name}" for name in REGIONS),
        "make=m0001",
    ]
    assert_allclose(
        model.predict(frame), sl.LinearRegression().fit(frame, y).predict(frame)
    )


def test_separation_and_redundancy_name_the_level(coded):
    y = TARGETS["count"] * (FRAME["make"] != "m0007")
    with pytest.raises(sl.SeparationError, match="`make=m0007` sets apart"):
        sl.PoissonRegressor(alpha=0).fit(FRAME, y)
    frame = FRAME.assign(cold=pd.Categorical(FRAME["region"] == "north"))
    with pytest.warns(sl.RedundantColumnsWarning):
        model = sl.LinearRegression().fit(frame, y)
    assert model.redundant_columns_ == [["region=north", "cold=True"]]


SMALL = pd.DataFrame(
    {
        "size": pd.Categorical(["s", "l", None, "s", "l", None], ["xs", "s", "l"]),
        "x": [0.0, 0, 0, 1, 1, 1],
    }
)
Y = np.array([1.0, 3, 7, 2, 4, 8])
SIZES = ["s", "l", None] * 2


@pytest.mark.parametrize(
    ("frame", "levels"),
    [
        (SMALL, ["s", "l", None]),
        (pl.DataFrame({"size": SIZES, "x": SMALL["x"].tolist()}), ["l", "s", None]),
        (pl.DataFrame({"size": SIZES, "x": SMALL["x"].tolist()}), ["s", "l", None]),
    ],
    ids=["pandas", "Categorical", "Enum"],
)
def test_levels_that_occur_keep_their_order_and_missing_is_last(frame, levels):
    if isinstance(frame, pl.DataFrame):
        kind = pl.Categorical if levels[0] == "l" else pl.Enum(["xs", "s", "l"])
        frame = frame.with_columns(pl.col("size").cast(kind))
    model = sl.LinearRegression().fit(frame, Y)
    assert model.levels_ == {"size": levels}
    assert model.term_names_.tolist() == [f"size={levels[1]}", "size=(missing)", "x"]
    assert (model.feature_names_in_.tolist(), model.n_features_in_) == (
        ["size", "x"],
        2,
    )
    assert_allclose(model.predict(frame), Y)


@pytest.mark.parametrize(
    "rows",
    [
        pd.DataFrame({"size": pd.Categorical(["l", None], ["q", "l"]), "x": [1, 0]}),
        pd.DataFrame({"size": ["l", None], "x": [1, 0]}),
        pl.DataFrame({"size": ["l", None], "x": [1, 0]}),
        [["l", 1], [None, 0]],
        np.array([["l", 1], [np.nan, 0]], object),
    ],
)
def test_levels_are_matched_by_name(rows):
    assert_allclose(sl.LinearRegression().fit(SMALL, Y).predict(rows), [4, 7])


def test_numbered_levels_match_as_integers_floats_or_text():
    frame = pd.DataFrame(pd.Categorical([10, 2, 10, 2]))
    model = sl.LinearRegression().fit(frame, [5, 1, 5, 1])
    assert model.term_names_.tolist() == ["x0=10"]
    for values in ([2.0, 10.0], ["2", "10"], [2, 10]):
        assert_allclose(model.predict(pd.DataFrame(values)), [1, 5])
        assert_allclose(model.predict(pl.DataFrame({"a": values})), [1, 5])


def test_an_unseen_level_adds_nothing_under_a_penalty_and_is_refused_without():
    rows = pd.DataFrame({"size": ["s", "xs", None], "x": [0.0, 2, 2]})
    seen = SMALL["size"].notna()
    model = sl.Ridge().fit(SMALL[seen], Y[seen])
    with pytest.warns(UserWarning, match=r"`size` has 2 rows .* `xs` in row 1"):
        assert_allclose(model.predict(rows)[1:], model.intercept_ + 2 * model.coef_[2])
    with pytest.raises(ValueError, match=r"`xs` in row 1. Without a penalty"):
        sl.LinearRegression().fit(SMALL, Y).predict(rows)


def test_bad_frames_are_named(coded):
    model = sl.Ridge().fit(FRAME, SCORES)
    with pytest.raises(ValueError, match="now missing:\n- make"):
        model.predict(FRAME.drop(columns="make"))
    with pytest.raises(ValueError, match="75 features, but Ridge is expecting 4"):
        model.predict(one_hot(FRAME).to_numpy())
    with pytest.raises(ValueError, match="at least 1 row"):
        model.predict(FRAME[:0])
    broken = FRAME.assign(year=FRAME["year"].mask(FRAME.index == 3001))
    for call in (model.predict, lambda X: sl.Ridge().fit(X, SCORES)):
        with pytest.raises(ValueError, match="NaN in row 3001, column `year`"):
            call(broken)
    with pytest.raises(ValueError, match="`size` must have a second level"):
        sl.LinearRegression().fit(SMALL[["size"]][::3], [1, 2])


@pytest.mark.parametrize(
    "fit",
    [
        sl.SGDRegressor().fit,
        sl.SGDRegressor().partial_fit,
        sl.Perceptron().fit,
        sl.Ridge().partial_fit,
        sl.Ridge(solver=sl.Adam()).fit,
        sl.LogisticRegression(solver=sl.GradientDescent()).fit,
        lambda X, y: sl.Ridge().fit(dd.from_pandas(X, 2), y),
    ],
)
def test_what_takes_only_numbers_says_so(fit):
    with pytest.raises(ValueError, match=r"`size` is categorical, and .* only numbers"):
        fit(SMALL, Y)


def test_a_refit_forgets_the_levels():
    model = sl.Ridge().fit(SMALL, Y).fit(np.eye(6), Y)
    assert (model.levels_, model.n_features_in_) == ({}, 6)


def test_scikit_learns_tools_take_the_frame():
    found, expected = (
        cross_val_score(sl.Ridge(), X, NOISY, cv=2) for X in (FRAME, one_hot(FRAME))
    )
    assert_allclose(found, expected)


@pytest.mark.parametrize("labels", [["size", "x"], [0, 1]])
@pytest.mark.parametrize("model", [sl.Ridge(), sl.PoissonRegressor(alpha=0)], ids=str)
def test_the_model_file_keeps_the_levels(tmp_path, model, labels):
    frame = SMALL.set_axis(labels, axis=1)
    model.fit(frame, Y).save(tmp_path / "model.json")
    for copy in (sl.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert (copy.levels_, copy.n_features_in_) == (model.levels_, 2)
        assert_array_equal(copy.term_names_, model.term_names_)
        assert_array_equal(copy.predict(frame), model.predict(frame))


@pytest.mark.parametrize(
    "change",
    [{"position": 2}, {"position": -1}, {"names": ["s", "s", "l"]}, {"names": ["s"]}],
)
def test_a_file_whose_levels_do_not_fit_is_refused(tmp_path, change):
    sl.Ridge().fit(SMALL, Y).save(path := tmp_path / "model.json")
    content = json.loads(path.read_text())
    content["levels"][0] |= change
    path.write_text(json.dumps(content))
    with pytest.raises(ValueError, match=r"levels|feature_names"):
        sl.load(path)
