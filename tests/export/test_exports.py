"""Exports run on the real engines, in one file so that they share one server."""

import ast
import datetime
import runpy
import sqlite3
import subprocess
import sys
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
import sqlglot
from sqlglot import exp

import snapline as sl
from snapline.export.sql import DIALECTS, TESTED
from tests.export.engines import assert_matches, run_sql
from tests.policies import EVERY, awkward_rows, fitted, policies

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
REFUSALS = ValueError, duckdb.Error, sqlite3.Error, psycopg.Error


@pytest.mark.parametrize("name", EVERY)
def test_every_family_and_term(exported, name):
    model, rows = fitted(name), awkward_rows()
    assert_matches(exported(model, rows), model, rows)


@cache
def real(path, target):
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    return sl.fit(frame[:350], target), frame[:: len(frame) // 150]


@pytest.mark.parametrize(
    ("name", "target"),
    [("penguins_raw.csv", "Species"), ("telco_churn.csv", "Churn")],
)
def test_real_tables_loaded_as_text(exported, shared, name, target):
    model, rows = real(shared / "data/tables" / name, target)
    assert_matches(exported(model, rows), model, rows)


def test_no_exposure_has_a_mean_of_zero_and_a_bad_one_has_none(exported):
    rows = awkward_rows()[:3].assign(years=[0, -1, np.nan])
    assert exported(fitted("poisson"), rows).prediction.tolist() == [0, None, None]


def test_a_calculation_without_a_result_gives_no_prediction(exported):
    rows = policies()[4:8].assign(
        years=[0, -2, 1, 1], shift=[0, 0, 800, -800], size="S"
    )
    found = exported(fitted("arithmetic"), rows.assign(start=pd.Timestamp(0)))
    assert found.prediction.isna().tolist() == [True, True, True, False]


def test_dates_as_text_keep_their_own_clock(exported):
    starts = ["1970-03-01", "1970-03-01T23:30:00+09:00", "1971-01-02 03:04:05.678901Z"]
    model, rows = fitted("huber"), policies()[4:8].assign(start=[*starts, "NA"])
    assert_matches(exported(model, rows), model, rows)


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("age", "$1,200"),
        ("age", "12 years"),
        ("start", "01/02/1970"),
        ("start", "1970-01-02 08:00:00 PM"),
        ("start", "1970-02-30"),
        ("start", "1970-W18-1"),
    ],
)
def test_text_that_an_engine_would_misread_is_refused(exported, column, cell):
    with pytest.raises(REFUSALS, match=cell.replace("$", r"\$")):
        exported(fitted("huber"), policies()[:2].assign(**{column: cell}))


@cache
def spelt():
    """It is exactly sum / 1000 + 10 mood + 1000 rate."""
    frame = pd.DataFrame({"sum": [f"{k}00,5" for k in range(1, 25)]})
    frame["mood"], frame["rate"] = ["-1", "+1", "+2"] * 8, [0.1, 0.25] * 12
    frame["y"] = np.arange(1, 25) / 10 + 0.0005 + 10 * frame.mood.map(int)
    frame["y"] += 1000 * frame.rate
    return sl.fit(frame, "y", penalty="none", categorical=["mood", "rate"])


def test_numbers_as_levels_match_with_a_sign_or_as_decimals(exported, language):
    rate = "0.1" if language == "python" else "0.1000"  # as SQL spells a DECIMAL
    rows = pd.DataFrame({"sum": 1.125, "mood": ["+1", "2.00", "-1.0"], "rate": rate})
    found = exported(spelt(), rows).prediction.tolist()
    assert found == pytest.approx([110.001125, 120.001125, 90.001125])


def test_under_decimal_commas_only_a_doubtful_point_is_refused(exported):
    row = pd.DataFrame({"sum": ["1200.5"], "mood": 1, "rate": 0.1})
    assert exported(spelt(), row).prediction[0] == pytest.approx(111.2005)
    with pytest.raises(REFUSALS, match=r"sum.*1\.200"):
        exported(spelt(), row.assign(sum="1.200"))


def test_booleans_are_numbers_to_an_estimator_and_infinity_is_none(exported):
    model = sl.Ridge.from_parameters([2.0], 1, feature_names=["x"])
    found = exported(model, pd.DataFrame({"x": [True, False]}))
    assert found.prediction.tolist() == [3, 1]
    with pytest.raises(REFUSALS, match=r"(?i)inf"):
        exported(model, pd.DataFrame({"x": [-np.inf]}))


def test_nan_of_either_sign_is_missing_in_duckdb(tmp_path):
    model = sl.fit(pd.DataFrame({"x": range(21), "y": range(21)}), "y")
    model.export(path := tmp_path / "model.sql")
    with duckdb.connect() as connection:
        connection.execute("CREATE TABLE data (x DOUBLE)")
        connection.execute("INSERT INTO data VALUES ('nan'), (-'nan'::DOUBLE)")
        found = connection.execute(path.read_text()).fetchall()
    assert found == [pytest.approx((10,))] * 2


def test_an_absent_column_is_refused_by_name(exported):
    with pytest.raises(REFUSALS, match="region"):
        exported(fitted("huber"), policies()[:2].drop(columns="region"))


@cache
def coded():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=90), "owns": rng.integers(0, 2, 90)})
    frame["area"] = rng.choice(["NA", "EU", "AS", "void"], 90)
    frame["grade"] = rng.choice(["AA", "Aa", "B"], 90)
    frame["pet"] = rng.choice(["Yes", "No"], 90)
    frame["y"] = frame.x + frame.owns + rng.normal(size=90)
    frame.loc[:5, "x"] = -999
    return sl.fit(frame, "y", missing="void", categorical="grade"), frame


def test_codes_synonyms_and_case_are_read_as_in_training(exported):
    model, frame = coded()
    rows = frame[:12].assign(
        pet=[True, False] * 6, owns=[False, True] * 6, grade=["AA", "Aa", "aa"] * 4
    )
    assert_matches(exported(model, rows), model, rows)


@cache
def many_levels():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=3000), "id": rng.integers(0, 500, 3000)})
    frame["shop"] = [f"shop {k}" for k in rng.integers(0, 300, 3000)]
    frame["y"] = frame.x + rng.normal(size=3000)
    return sl.fit(frame[:1500], formula="y ~ x | id + shop"), frame[1500:2000]


def test_hundreds_of_levels(exported):
    model, rows = many_levels()
    assert_matches(exported(model, rows), model, rows)


HOSTILE = [
    "it's",
    'say "hi"',
    "back\\",
    "\\'; DROP TABLE data; --",
    '"; DROP TABLE data; --',
    "two\nlines",
    "*/ /* :x {0} %s $1",
    '""" + __import__("os").abort() + """',
    "`tick`]",
]


@cache
def hostile(kind):
    rng = np.random.default_rng(0)
    names = HOSTILE if kind == "estimator" else [" ".join(n.split()) for n in HOSTILE]
    frame = pd.DataFrame(rng.normal(size=(200, len(names))), columns=names)
    frame[names[0]] = pd.Categorical(rng.choice(HOSTILE, 200))
    frame["score"], frame["record"] = rng.normal(size=(2, 200))
    y = rng.choice(HOSTILE[2:6], 200)
    if kind == "estimator":
        return sl.LogisticRegression().fit(frame, y), frame
    return sl.fit(frame.assign(y=y), "y", penalty="ridge"), frame


@pytest.mark.parametrize("kind", ["table", "estimator"])
def test_names_and_levels_stay_text(exported, language, kind):
    model, rows = hostile(kind)
    plain = rows.astype({rows.columns[0]: str})
    options = {} if language == "python" else {"table": HOSTILE[4]}
    assert_matches(exported(model, plain, **options), model, rows)


@pytest.mark.parametrize("dialect", ["bigquery", "mysql", "snowflake", "tsql"])
def test_other_dialects_are_marked_and_keep_text_as_text(dialect, tmp_path):
    assert dialect in {*DIALECTS} - {*TESTED}
    model = sl.Ridge.from_parameters(
        [1, 2, 3], feature_names=HOSTILE[:2] + HOSTILE[-1:]
    )
    with pytest.warns(UserWarning, match=f"{dialect} is untested"):
        model.export(path := tmp_path / "model.sql", dialect=dialect)
    assert "untested" in path.read_text().splitlines()[1]
    (query,) = sqlglot.parse(path.read_text(), dialect)
    read = {each.name for each in query.find_all(exp.Column) if each.table}
    assert read == {*model.feature_names_in_}


ESTIMATORS = {
    "ridge": (sl.Ridge(), "cost"),
    "two targets": (sl.LinearRegression(fit_intercept=False), ["cost", "paid"]),
    "threshold": (sl.LogisticRegression(threshold=0.3), "smoker"),
    "softmax": (sl.LogisticRegression(), "rating"),
    "ordinal": (sl.OrdinalRegression(alpha=0.01), "rating"),
    "no probabilities": (sl.RidgeClassifier(), "plan"),
    "multilabel": (sl.RidgeClassifier(), ["smoker", "is_old"]),
    "poisson": (sl.PoissonRegressor(), "claims"),
    "one against the rest": (sl.SGDClassifier(loss="log_loss", random_state=0), "plan"),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimators(exported, name):
    model, target = ESTIMATORS[name]
    frame = policies().eval("is_old = age > 50")
    X = frame[["years", "shift", "region", "zone"]]
    X = X.astype({"region": "category", "zone": "category"})
    X = X[["years", "shift"]] if name == "one against the rest" else X
    if not hasattr(model, "coef_"):
        model.fit(X, frame[target])
    rows = X[:50].assign(shift=X["shift"][:50] * np.geomspace(1, 300, 50))
    plain = rows.astype({"region": object, "zone": float} if "zone" in X else float)
    assert_matches(exported(model, plain), model, rows)


def test_an_array_has_numbered_columns_and_an_offset(exported):
    X, y = policies()[["age", "shift"]].to_numpy(), policies().claims
    model = sl.PoissonRegressor().fit(X, y, offset=(offset := np.log(policies().years)))
    rows = pd.DataFrame({"x0": X[:, 0], "x1": X[:, 1], "offset": offset})
    assert_matches(exported(model, rows), model, X, offset=offset)


def test_a_wide_estimator_by_hand(exported):
    model = sl.Ridge.from_parameters(np.arange(50.0), 0.5)
    rows = pd.DataFrame([[1.0] * 50], columns=[f"x{j}" for j in range(50)])
    assert exported(model, rows).prediction.tolist() == [50 * 49 / 2 + 0.5]


def test_kept_columns_come_first(tmp_path):
    model = sl.Ridge.from_parameters([2.0], 1, feature_names=["x"])
    model.export(path := tmp_path / "model.sql", keep=["score", "x"])
    found = run_sql(
        path.read_text(), pd.DataFrame({"x": [3], "score": ["a"]}), "duckdb"
    )
    assert found.to_dict("records") == [{"score": "a", "x": 3, "prediction": 7}]


def test_the_module_needs_only_the_standard_library(tmp_path):
    fitted("logistic").export(path := tmp_path / "scorer.py")
    record = dict(age=30, income=None, region="north", size="M", smoker=1, zone=2)
    record |= {"start": "1970-05-01", "shift": 0}
    code = f"import runpy; print(runpy.run_path('scorer.py')['predict']({record}))"
    command = [sys.executable, "-I", "-S", "-c", code]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    expected = fitted("logistic").predict_proba(record)[0, 1]
    assert ast.literal_eval(printed)["probability_yes"] == pytest.approx(expected)

    predict = runpy.run_path(str(path))["predict"]
    today = datetime.date.today()
    for key, value in [("age", [1]), ("age", today), ("age", np.inf), ("region", {})]:
        with pytest.raises(ValueError, match=f"'{key}' must be"):
            predict(record | {key: value})


def test_text_is_refused_by_name_and_leaves_the_old_file(tmp_path):
    notes = [f"the {pet} is {k}" for k in range(20) for pet in ("cat", "dog")]
    frame = pd.DataFrame({"note": notes, "y": [0, 1] * 20})
    (path := tmp_path / "model.sql").write_text("old")
    with pytest.raises(ValueError, match=r"`note` cannot be exported.*n-grams"):
        sl.fit(frame, "y", ngrams="note").export(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("model.txt", {}, r"End it in \.sql or \.py"),
        ("model.sql", {"dialect": "postgress"}, "no dialect `postgress`"),
        ("model.sql", {"table": "a..b"}, "no table's name"),
        ("model.sql", {"keep": "prediction"}, "would have one name"),
        ("model.py", {"dialect": "sqlite"}, "are for SQL"),
    ],
)
def test_bad_arguments(tmp_path, name, options, message):
    with pytest.raises(ValueError, match=message):
        fitted("huber").export(tmp_path / name, **options)
    assert not [*tmp_path.iterdir()]
