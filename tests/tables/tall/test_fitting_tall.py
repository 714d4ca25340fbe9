"""A tall table's model is the optimum for all its rows, found in few passes."""

import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from threadpoolctl import threadpool_limits

import snapline as sl
from snapline.data.parts import LocalParts
from snapline.tables import limits
from snapline.tables.columns import text_column
from snapline.tables.inputs.contents import counted_ngrams
from snapline.tables.learning import problem

N = 24_000


def numbers(width=5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N, width)) * np.logspace(-2, 3, width) + 7
    scores = (X - 7) @ (rng.normal(size=width) / np.logspace(-2, 3, width))
    return rng, X, scores, pd.DataFrame(X).add_prefix("v")


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def sample_of(frame, **options):
    """Return the rows that validate, and their folds."""
    data = problem.Problem.of(frame, problem.Options(**{"target": "y"} | options)).data
    return data.sample, data.fold


def column(model, name):
    return np.array([term[name] for term in model.terms])


@pytest.mark.parametrize("noise", [1, 1e-6])
@pytest.mark.parametrize("closeness", [1, 1e-5])
def test_least_squares_and_its_errors_follow_the_formulas(noise, closeness):
    rng, X, scores, frame = numbers()
    frame["near"] = frame["v2"] + closeness * rng.normal(size=N)
    X, weights = with_ones(frame), rng.integers(1, 4, N)
    y = scores + frame["near"] + noise * rng.normal(size=N)
    model = sl.fit(frame.assign(y=y, w=weights), "y", frequency="w", penalty="none")

    Q, R = np.linalg.qr(X * np.sqrt(weights)[:, None])
    expected = np.linalg.solve(R, Q.T @ (y * np.sqrt(weights)))
    variance = weights @ (y - X @ expected) ** 2 / (weights.sum() - X.shape[1])
    errors = np.sqrt(variance) * np.linalg.norm(np.linalg.inv(R), axis=1)
    np.testing.assert_allclose(column(model, "estimate"), expected, 1e-7)
    np.testing.assert_allclose(column(model, "std_error"), errors, 1e-6)


def test_ridge_acts_on_columns_standardised_over_all_rows():
    rng, X, scores, frame = numbers()
    y = scores + 20 * rng.normal(size=N)
    model = sl.fit(frame.assign(y=y), "y", penalty="ridge")
    Z = (X - X.mean(0)) / X.std(0)
    ridge = model.record.penalty.alpha * np.eye(5)
    expected = np.linalg.solve(Z.T @ Z + ridge, Z.T @ y) / X.std(0)
    np.testing.assert_allclose(model.coef[0], expected, 1e-8)
    np.testing.assert_allclose(model.record.term_spreads, X.std(0), 1e-9)


@pytest.mark.parametrize("penalty", ["none", "ridge", "lasso"])
def test_a_classifier_is_the_optimum_for_all_rows(penalty):
    rng, X, scores, frame = numbers()
    y = rng.logistic(size=N) < scores
    model = sl.fit(frame.assign(y=y), "y", penalty=penalty)
    Z, coef = (X - X.mean(0)) / X.std(0), model.coef[0] * X.std(0)
    slopes = y - expit(X @ model.coef[0] + model.intercept)
    gradient = np.sign(coef) if penalty == "lasso" else coef
    assert coef.all() and abs(slopes.sum()) < 1e-4
    np.testing.assert_allclose(
        slopes @ Z, model.record.penalty.alpha * gradient, atol=1e-3
    )


def test_columns_that_follow_from_others_are_named():
    rng, _, scores, frame = numbers()
    frame = frame.assign(sum=frame["v1"] + frame["v2"], y=scores + rng.normal(size=N))
    penalty = sl.fit(frame, "y").record.penalty
    assert penalty.kind == "ridge"
    assert "`v1`, `v2` and `sum`" in penalty.reason


@pytest.fixture
def passes(monkeypatch):
    """Count each piece that is loaded after the table is opened, as a share of all.

    So a pass is any reading of the rows, whether for counts, a sample, a solver's
    step or standard errors. The one parsing of the source is not counted.
    """
    opened, shares = problem.training_table, []

    def counting(*arguments):
        table, options = opened(*arguments)
        parts = table.parts
        assert table.is_large and len(parts) > 10

        def load(position):
            shares.append(1 / len(parts))
            return parts[position]

        loaders = [lambda i=i: load(i) for i in range(len(parts))]
        object.__setattr__(table, "parts", LocalParts(loaders))
        return table, options

    monkeypatch.setattr(problem, "training_table", counting)
    with sl.memory_budget("2MB"):
        yield lambda: round(sum(shares), 6)


@pytest.mark.parametrize("penalty", ["auto", "ridge", "lasso"])
def test_regression_takes_two_passes(passes, write_files, penalty):
    rng, _, scores, frame = numbers()
    files = write_files(frame.assign(y=scores + rng.normal(size=N)))
    sl.fit(files, "y", penalty=penalty)
    assert passes() == 2


@pytest.mark.parametrize("gap", [1, 1e-5])
def test_levels_between_numbers_give_weighted_least_squares(gap):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": rng.integers(30, size=N), "x": rng.normal(size=N)})
    frame["aisle"], frame["till"] = rng.integers([[12], [3]], size=(2, N))
    frame["z"] = frame["x"] + gap * rng.normal(size=N)
    levels = ["shop", "aisle", "till"]
    X = pd.get_dummies(frame, columns=levels, prefix_sep="=", drop_first=True)
    y, w = X.to_numpy(float) @ rng.normal(size=X.shape[1]), rng.uniform(1, 3, N)
    frame = frame.assign(y=y + rng.normal(size=N), w=w)
    model = sl.fit(frame, "y", categorical=levels, weight="w", penalty="none")
    rows = np.sqrt(w)[:, None] * X[model.term_names].assign(one=1).to_numpy(float)
    right = np.linalg.lstsq(rows, np.sqrt(w) * frame["y"])[0]
    np.testing.assert_allclose(model.coef[0], right[:-1], 1e-6)


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.slow
def test_many_levels_give_the_ridge_optimum(passes, write_files, is_nested):
    rng, X, scores, frame = numbers()
    town = rng.integers(0, 1500, N)
    y = scores + rng.normal(size=1500)[town] + rng.normal(size=N)
    if is_nested:  # it barely varies within a town, which sums by town cannot measure
        frame["v0"] = X[:, 0] = np.sin(town) + 1e-6 * rng.normal(size=N)
    frame.insert(2, "town", np.char.add("t", town.astype(str)))
    frame = frame.assign(y=y, w=rng.integers(1, 4, N))
    model = sl.fit(write_files(frame), "y", weight="w", penalty="ridge")
    assert passes() == 2 or is_nested

    slopes, alpha = (
        frame["w"] / frame["w"].mean() * (y - model.predict(frame)),
        model.record.penalty.alpha,
    )
    gradients = slopes.groupby("town=" + frame["town"]).sum().to_dict()
    gradients |= {f"v{j}": slopes @ (x - x.mean()) / x.var() for j, x in enumerate(X.T)}
    expected = [gradients[term] / alpha for term in model.term_names]
    np.testing.assert_allclose(model.coef[0], expected, 1e-6, 1e-6)


@pytest.mark.parametrize("penalty", ["auto", "ridge"])
@pytest.mark.parametrize("offset", [0, 4])
def test_two_classes_take_at_most_ten_passes(passes, write_files, penalty, offset):
    rng, _, scores, frame = numbers()
    files = write_files(frame.assign(y=rng.logistic(size=N) < scores - offset))
    sl.fit(files, "y", penalty=penalty)
    assert 3 < passes() <= 10


def test_what_one_row_shows_is_seen_though_the_sample_lacks_it():
    rng, _, scores, frame = numbers(2)
    frame = frame.assign(
        y=scores + rng.normal(size=N), once=0.0, whole=rng.integers(0, 9, N) * 1.0
    )
    frame = frame.assign(store_id=rng.integers(0, 3, N), same="x", blank=np.nan)
    row = 17
    frame.loc[row, ["v0", "v1", "once", "whole"]] = np.nan, 1e9, 1, 0.5
    frame.loc[row, "store_id"] = 77
    assert row not in sample_of(frame)[0].positions

    model = sl.fit(frame, "y", pool_below=1)
    uses = {use.name: (use.role, use.missing) for use in model.record.columns}
    assert uses["v0"] == ("continuous", 1)
    assert uses["whole"] == ("continuous", 0)
    assert uses["same"] == uses["blank"] == ("left out", 0)
    assert {"v0 is missing", "once", "store_id=77"} <= {*model.term_names}
    assert model.encoding.columns[1].high == 1e9


def test_identifiers_are_left_out_without_listing_them(monkeypatch):
    monkeypatch.setattr(limits, "LEVELS", 100)
    rng, _, scores, frame = numbers(2)
    frame = frame.assign(y=scores, key=[f"k{i:x}" for i in rng.permutation(N)])
    frame = frame.assign(user_id=7 * rng.permutation(N), line=np.arange(N))
    uses = {use.name: use.detail for use in sl.fit(frame, "y").record.columns}
    assert [uses[name] for name in ("key", "user_id", "line")] == [
        "identifier",
        "identifier",
        "row number",
    ]
    frame["town"] = "common"
    frame.loc[:150, "town"] = frame["key"][:151]
    with pytest.raises(ValueError, match="`town` has too many levels"):
        sl.fit(frame, "y")


def test_scores_are_of_rows_that_the_model_did_not_see():
    """A level for every six rows can be learnt by heart, but predicts nothing."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"town": rng.integers(0, N // 6, N), "y": rng.normal(size=N)})
    assert sl.fit(frame, "y", categorical="town").scores["r2"] < 0.01


@pytest.mark.parametrize("levels", [400, 1500])
def test_scores_are_those_of_a_model_of_all_training_rows(levels):
    """The sample has too few rows to a level to learn it, and the table has enough."""
    rng = np.random.default_rng(0)
    town = rng.integers(0, levels, N)
    y = rng.normal(size=levels)[town] + 0.3 * rng.normal(size=N)
    model = sl.fit(pd.DataFrame({"town": town, "y": y}), "y", categorical="town")
    assert model.scores["rmse"] == pytest.approx(0.3, rel=0.12)


@pytest.mark.parametrize("groups", [30, 3000])
def test_groups_are_held_out_whole(groups):
    rng = np.random.default_rng(0)
    shop = rng.integers(0, groups, N)
    frame = pd.DataFrame({"shop": shop, "x": rng.normal(size=N), "y": shop * 1.5})
    sample, fold = sample_of(frame, group="shop")
    folds = pd.Series(fold).groupby(shop[sample.positions])
    assert (folds.nunique() == 1).all()
    assert np.mean(fold == fold.max()) == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("option", ["group", "time"])
def test_a_group_or_time_too_small_to_be_sampled_makes_no_fold(option):
    rng, _, scores, frame = numbers(2)
    frame = frame.assign(y=scores + rng.normal(size=N), site=rng.integers(0, 2, N))
    assert 17 not in sample_of(frame)[0].positions
    frame.loc[17, "site"] = 2
    with pytest.raises(ValueError, match=r"site. has 2 .*s in a sample of .* needs 3"):
        sl.fit(frame, "y", **{option: "site"})


def test_classes_are_not_counted_in_the_sample(monkeypatch):
    monkeypatch.setattr(limits, "CLASSES", 20)
    _, _, _, frame = numbers(2)
    frame["label"] = np.arange(N) % 15
    drawn = sample_of(frame, target="v0")[0].positions
    frame.loc[np.setdiff1d(range(N), drawn)[:30], "label"] = np.arange(30) % 14 + 15
    assert sl.fit(frame, "label").task == "regression"
    with pytest.raises(ValueError, match="has 29 classes, and the limit is 20"):
        sl.fit(frame, "label", task="classification")
    monkeypatch.setattr(limits, "LEVELS", 25)
    with pytest.raises(ValueError, match="has too many classes, and the limit is 20"):
        sl.fit(frame, "label", task="classification")


def test_later_rows_are_scored_by_a_model_of_earlier_ones():
    rng, _, _, frame = numbers(2)
    frame["t"] = rng.permutation(N)
    frame["y"] = 10.0 * (frame["t"] > 0.82 * N) + rng.normal(size=N)
    assert sl.fit(frame, "y", time="t", drop="t").scores["rmse"] > 9


def test_a_rare_class_is_scored_on_more_of_its_rows_and_keeps_its_share():
    rng, _, scores, frame = numbers()
    y = rng.logistic(size=N) < scores - 7
    model = sl.fit(frame.assign(y=y), "y")
    assert y[sample_of(frame.assign(y=y))[0].positions].sum() == y.sum() < 500
    baseline = model.record.scores["accuracy"].baseline
    assert baseline == pytest.approx(1 - y.mean(), abs=1e-3)
    assert model.held_out.y.mean() == pytest.approx(y.mean(), rel=0.4)


def test_a_tall_table_with_few_labels_is_fitted_as_those_rows_are():
    rng, _, scores, frame = numbers()
    frame["y"] = np.where(rng.random(N) < 0.005, scores + rng.normal(size=N), np.nan)
    model, expected = sl.fit(frame, "y"), sl.fit(frame.dropna(), "y")
    np.testing.assert_allclose(model.coef, expected.coef, 1e-9)
    assert model.scores == pytest.approx(expected.scores)


def test_leaks_are_found():
    _, _, scores, frame = numbers()
    frame = frame.assign(y=scores, later=np.exp(scores / 3))
    assert sl.fit(frame, "y").record.leaks[0].columns == ["later"]


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        (-1, {"weight": "v"}, "weight `v` is negative on row 9,?001 .*3.parquet"),
        (np.nan, {"time": "v"}, "time `v` is missing on row 9,?001 .*3.parquet"),
        (1e120, {}, r"`v` reaches 1.0e\+120"),
    ],
)
def test_one_bad_row_is_named(write_files, value, options, message):
    rng, _, scores, frame = numbers(2)
    frame = frame.assign(y=scores, v=rng.random(N))
    frame.loc[int(0.6 * N) + 9_000, "v"] = value
    with sl.memory_budget("2MB"), pytest.raises(ValueError, match=message):
        sl.fit(write_files(frame), "y", **options)


@pytest.mark.parametrize("offset", [0, 4])
@pytest.mark.slow
def test_free_text_is_streamed_and_gives_the_optimum(write_files, offset):
    rng = np.random.default_rng(0)
    words = rng.integers(0, 30, (N // 3, 4))
    scores = rng.normal(size=30)[words].sum(1)
    frame = pd.DataFrame({"note": [" ".join(f"w{i}" for i in row) for row in words]})
    frame["y"] = y = rng.logistic(size=len(frame)) < scores - scores.mean() - offset
    frame.loc[::50, "note"] = None
    with sl.memory_budget("2MB"):
        model = sl.fit(write_files(frame), "y")
    np.testing.assert_allclose(model.coef, sl.fit(frame, "y").coef, 1e-5, 1e-7)
    assert model.scores["roc_auc"] > 0.8
    assert any("`note` is free text" in note for note in model.record.notes)
    (empty,) = (note for note in model.record.notes if "is empty in" in note)
    assert f"{len(frame[::50]):,} rows" in empty
    # The first file holds 80 rows.
    assert re.findall(r"row (\d+)", empty) == ["1", "51", "21", "71", "121"]

    # At a ridge's optimum, the rows' gradient is one multiple of all the coefficients.
    texts = counted_ngrams(text_column([*frame["note"].fillna("")]))
    X = model.encoding.features({"note": texts})[0].values
    gradient = (y - expit(X @ model.coef[0] + model.intercept)) @ X
    assert np.corrcoef(gradient, model.coef[0])[0, 1] > 1 - 1e-6
    wrong = {mistake.content for mistake in model.mistakes} - {""}
    assert wrong and wrong <= {*frame["note"]}


def test_embedding_beyond_the_budget_is_refused(write_files):
    _, _, scores, frame = numbers()
    files = write_files(frame.assign(y=scores, note="some words"))
    with (
        sl.memory_budget("2MB"),
        pytest.raises(ValueError, match=r"larger .*memory_budget"),
    ):
        sl.fit(files, "y", embed="note")


def test_a_level_with_one_class_is_found_without_chasing_it(passes, write_files):
    rng, _, scores, frame = numbers()
    frame = frame.assign(y=rng.logistic(size=N) < scores, kind="usual")
    frame.loc[N - 5 :, ["kind", "y"]] = "odd", True
    penalty = sl.fit(write_files(frame), "y").record.penalty
    assert "`kind=odd` separates the classes (5 rows, all `true`)" in penalty.reason
    assert passes() <= 10


def test_rare_terms_with_large_effects_reach_their_optimum(write_files):
    rng, _, scores, frame = numbers()
    frame = frame.assign(y=rng.logistic(size=N) < scores, kind="usual", flag=0)
    surest = np.argsort(scores)[-18:]
    frame.loc[surest, "y"] = np.arange(18) % 3 == 0
    frame.loc[surest[:6], "kind"] = "odd"
    frame.loc[surest[6:12], "flag"] = 1
    frame.loc[surest[12:], "v0"] = np.nan
    with sl.memory_budget("2MB"):
        model = sl.fit(write_files(frame), "y", penalty="none")
    errors = frame["y"] - model.predict_proba(frame)[:, 1]
    for rows in np.split(surest, 3):  # each has a term to itself
        assert abs(errors[rows].sum()) < 1e-6


def test_the_sample_shrinks_where_terms_outnumber_columns(monkeypatch):
    monkeypatch.setattr(limits, "SAMPLE_CELLS", 50_000)
    _, _, scores, frame = numbers()
    frame["y"] = scores
    plain, wide = (len(sample_of(frame, degree=degree)[1]) for degree in (1, 4))
    assert plain == pytest.approx(4000, rel=0.1)
    assert wide == pytest.approx(1000, rel=0.1)


def test_copies_share_a_fold_where_they_could_be_learnt_by_heart():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"town": rng.integers(0, 500, N // 4)})
    frame = frame.assign(x=rng.normal(size=N // 4), y=rng.normal(size=N // 4))
    options = problem.Options(target="y", categorical="town")
    found = problem.Problem.of(pd.concat([frame] * 4), options)
    assert "in a sample of" in found.notes[-1]
    y = found.data.sample.columns["y"].values
    assert (pd.Series(found.data.fold).groupby(y).nunique() == 1).all()


@pytest.mark.slow
def test_memory_does_not_grow_with_the_rows(write_files):
    rng, _, scores, frame = numbers()
    frame["y"], peaks = rng.logistic(size=N) < scores, []
    # On two threads, the peak depends on how their work happens to overlap.
    with sl.memory_budget("16MB"), threadpool_limits(1):
        sl.fit(frame, "y")  # imports what it needs
        for times in (5, 30):
            files = write_files(pd.concat([frame] * times))
            tracemalloc.start()
            sl.fit(files, "y")
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    # One more byte for each row would be 0.6 MB, and one more number 5 MB.
    assert peaks[1] < peaks[0] + 2e6
