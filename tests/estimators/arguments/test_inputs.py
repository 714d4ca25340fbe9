import datetime
import enum

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

import snapline as sl
from tests import oracles
from tests.problems import draw

MODELS = [sl.LinearRegression, sl.Ridge, sl.LogisticRegression]
X, y = draw(0, 60, 3, 2, awkward=False)
table = pd.DataFrame(X, columns=["age", "income", "debt"])


def with_entry(values, where, value):
    values = np.array(values, float)
    values[where] = value
    return values


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("shape", [(60, 3), (30_000, 60), (50, 300)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, np.float32])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_bad_entry_is_named_at_fit_and_predict(model, shape, store, value, word):
    X = np.random.default_rng(1).random(shape)
    X[:, 2] = 0  # a coefficient of zero must not hide it
    y, row = np.arange(len(X)) % 2, len(X) - 7
    message = f"{word} in row {row}, column `x2`"
    with pytest.raises(ValueError, match=message):
        model().fit(store(with_entry(X, (row, 2), value)), y)
    fitted = model.from_parameters(np.arange(shape[1]) != 2, 0.0)
    with pytest.raises(ValueError, match=message):
        fitted.predict(store(with_entry(X, (row, 2), value)))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((table.where(table != X[4, 1]), y), "NaN in row 4, column `income`"),
        (
            (table.astype("Float64").where(table != X[4, 1]), y),
            "row 4, column `income`",
        ),
        ((pl.DataFrame({"a": [1, None, 3]}), [0, 1, 0]), "row 1, column `a`"),
        ((pl.DataFrame({"a": [True, None, False]}), [0, 1, 0]), "row 1, column `a`"),
        ((table.assign(job="clerk"), y), "`job` is not numeric: row 0 holds 'clerk'"),
        ((table.assign(day=pd.Timestamp("2020-01-01")), y), "`day` is not numeric"),
        (([[1, 2], [3, "n/a"]], [0, 1]), "`x1` is not numeric: row 1 holds 'n/a'"),
        ((np.ma.masked_equal(X, X[5, 2]), y), "masked entry in row 5, column `x2`"),
        (
            (X, np.ma.masked_where(np.arange(60) == 8, y)),
            "y has a masked entry in row 8",
        ),
        ((X, with_entry(y, 9, np.nan)), "y contains NaN in row 9"),
        ((X[:0], y[:0]), "0 sample"),
        ((table[:0], y[:0]), "0 sample"),
        ((X, y[1:]), "X has 60 rows, but y has 59"),
        ((X, y, np.ones(61)), "X has 60 rows, but sample_weight has 61"),
        ((X, y, with_entry(y + 1, 3, -2)), "negative in row 3"),
        (
            (X, y, with_entry(y + 1, 3, np.inf)),
            "sample_weight contains infinity in row 3",
        ),
        ((with_entry(X, (3, 0), np.nan), y, np.arange(60) != 3), "NaN in row 3"),
    ],
)
def test_bad_input_is_named(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model().fit(*arguments)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_missing_or_reordered_columns_are_named(model, frame):
    data = frame(table.to_dict("list"))
    fitted = model().fit(data, y)
    with pytest.raises(ValueError, match="`debt` stands where `income` was"):
        fitted.predict(data[["age", "debt", "income"]])
    with pytest.raises(ValueError, match="now missing:\n- income"):
        fitted.predict(data[["age", "debt"]])
    with pytest.raises(ValueError, match=r"2 features.*`age`, `income` and `debt`"):
        fitted.predict(X[:, :2])


def test_columns_labelled_by_number_cannot_be_reordered_in_silence():
    numbered = pd.DataFrame(X, columns=[2021, 2022, 2023])
    model = sl.Ridge().fit(numbered, y)
    with pytest.raises(ValueError, match="`2022` stands where `2021` was"):
        model.predict(numbered[[2022, 2021, 2023]])


def test_default_column_labels_cannot_be_reordered_in_silence():
    plain = pd.DataFrame(X)
    for fitted, given in [(plain, plain[[1, 0, 2]]), (plain[[1, 0, 2]], plain)]:
        with pytest.raises(ValueError, match="stands where"):
            sl.Ridge().fit(fitted, y).predict(given)
    model = sl.Ridge().fit(table, y)
    np.testing.assert_allclose(model.predict(plain), model.predict(table))


@pytest.mark.parametrize(
    "target", [pd.to_timedelta([1, None, 3], "D"), np.array(["1", "two", "3"])]
)
def test_a_target_of_dates_or_text_is_refused(target):
    with pytest.raises(ValueError, match="`y` is not numeric: row"):
        sl.Ridge().fit([[0], [1], [2]], target)


def test_a_failed_fit_leaves_the_model_as_it_was():
    model = sl.LogisticRegression(C=np.inf).fit(table, y)
    before = model.predict(table)
    with pytest.raises(sl.SeparationError):
        model.fit([[0], [1]], ["a", "b"])
    np.testing.assert_array_equal(model.predict(table), before)


class Colour(enum.Enum):
    RED, BLUE = 1, 2


@pytest.mark.parametrize(
    "labels",
    [
        [-1, 1],
        [False, True],
        [3.0, 1e9],
        [2**62, 2**62 + 1],
        ["no", "yes"],
        [b"no", b"yes"],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        [Colour.BLUE, Colour.RED],
    ],
)
@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical])
def test_labels_of_any_type_give_the_same_model(labels, container):
    reference = sl.LogisticRegression().fit(X, y)
    model = sl.LogisticRegression().fit(X, container([labels[k] for k in y]))
    assert model.classes_.tolist() == labels
    np.testing.assert_array_equal(model.coef_, reference.coef_)
    assert model.predict(X).tolist() == [labels[k] for k in reference.predict(X)]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "a", "a"], "only one class: 'a'"),
        (["a", None, "b"], "missing label .None. in row 1"),
        (["a", np.nan, "b"], "missing label .nan. in row 1"),
        (pd.array(["a", "b", None], "string"), "missing label .<NA>. in row 2"),
        (["a", 1, "b"], "mixes int and str"),
        ([0, 0.5, 1], "Row 1 of y holds 0.5"),
    ],
)
def test_bad_labels_are_named(labels, message):
    with pytest.raises(ValueError, match=message):
        sl.LogisticRegression().fit([[0], [1], [2]], labels)


def test_shapes_follow_the_target():
    assert sl.LinearRegression().fit(X, y[:, None]).predict(X).shape == (60, 1)
    assert sl.Ridge().fit(X, np.column_stack([y, y])).coef_.shape == (2, 3)
    with pytest.warns(DataConversionWarning):
        assert sl.LogisticRegression().fit(X, y[:, None]).predict(X).shape == (60,)


@pytest.mark.parametrize("class_weight", [{0: 5.0}, "balanced"])
def test_class_weights_multiply_sample_weights(class_weight):
    weights = np.arange(60) % 4.0
    totals = np.bincount(y, weights)
    by_class = (
        totals.sum() / 2 / totals if class_weight == "balanced" else np.array([5, 1])
    )
    model = sl.LogisticRegression(class_weight=class_weight).fit(X, y, weights)
    oracles.assert_digits(
        model, *oracles.optimum_near(model, X, y, 1, weights * by_class[y]), X
    )


def test_a_class_without_weight_is_as_if_absent():
    labels = np.where(np.arange(60) < 5, -1, y)
    model = sl.LogisticRegression().fit(X, labels, labels >= 0)
    assert model.classes_.tolist() == [0, 1]
    oracles.assert_digits(model, *oracles.optimum_near(model, X[5:], y[5:], 1), X)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sl.Ridge(alpha=-1), "'alpha'"),
        (sl.Ridge(alpha=np.nan), "'alpha'"),
        (sl.Ridge(alpha=[1, 2]), "'alpha'"),
        (sl.Ridge(solver="magic"), "'solver'"),
        (sl.LinearRegression(fit_intercept="no"), "'fit_intercept'"),
        (sl.LogisticRegression(C=0), "'C'"),
        (sl.LogisticRegression(penalty="l3"), "'penalty'"),
        (sl.LogisticRegression(penalty="l2", l1_ratio=0.5), "'l1_ratio'"),
        (sl.LogisticRegression(class_weight={"a": 2}), r"names \['a'\]"),
        (sl.LogisticRegression(class_weight={0: -2}), "class_weight for 0"),
    ],
)
def test_bad_arguments_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@pytest.mark.parametrize("n_rows", [60, 200_000])
def test_a_frame_of_mixed_types_is_read_as_its_numbers(n_rows):
    values = np.random.default_rng(0).integers(2, size=(n_rows, 3))
    # pandas has an accessor of the last column's name.
    kinds = {"flag": bool, "count": np.int16, "sparse": np.float32}
    frame = pd.DataFrame(values, columns=list(kinds)).astype(kinds)
    model = sl.LinearRegression().fit(frame, pd.Series(values @ [1, 2, 3]))
    np.testing.assert_allclose(model.coef_, [1, 2, 3])
    assert model.feature_names_in_.tolist() == list(kinds)


@pytest.mark.parametrize("fill", [0.0, 1.0, np.nan])
@pytest.mark.parametrize("width", [1, 3])
def test_sparse_columns_may_leave_out_any_value(fill, width):
    values = np.random.default_rng(0).integers(3, size=(30, width))
    frame = pd.DataFrame(values).astype(pd.SparseDtype(float, fill))
    model = sl.LinearRegression().fit(frame, 2 * values.sum(1))
    np.testing.assert_allclose(model.coef_, np.full(width, 2))
