"""One record at a time, as a web handler gets them. Every side has the same model."""

import runpy
import tempfile
from functools import partial

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import snapline as sl
from benchmarks.race import Row
from benchmarks.rows.tables import TARGET, Mixed

RECORDS = 200


def _data():
    """Return the training table, and the new rows."""
    table = Mixed(5000, classes=2)
    return table.frame(table.rows, 1), table.frame(RECORDS, 2)


class _Model:
    def scorer(self, table):
        model = sl.fit(table, TARGET, penalty="none", positive="class 1")
        return lambda record: model.predict_proba(record)[0, 1]

    def given(self, record):
        return record


class _Module(_Model):
    def scorer(self, table):
        model = sl.fit(table, TARGET, penalty="none", positive="class 1")
        with tempfile.TemporaryDirectory() as folder:
            model.export(path := f"{folder}/scorer.py")
            predict = runpy.run_path(path)["predict"]
        return lambda record: predict(record)["probability_class 1"]


class _Pipeline:
    """It is given each record as a dataframe, which is built off the clock."""

    is_a_program = True  # so that it is not warmed up on a few rows

    def scorer(self, table):
        numbers = SimpleImputer(strategy="median", add_indicator=True)
        columns = make_column_transformer(
            (numbers, make_column_selector(dtype_include="number")),
            (OneHotEncoder(drop="first"), make_column_selector(dtype_exclude="number")),
            sparse_threshold=0,
        )
        model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8)
        pipeline = make_pipeline(columns, model)
        pipeline.fit(table.drop(columns=TARGET), table[TARGET])
        return lambda frame: pipeline.predict_proba(frame)[0, 1]

    def given(self, record):
        return pd.DataFrame([record])


def _one_by_one(side, table, rows):
    score = side.scorer(table)
    records = [*map(side.given, rows.drop(columns=TARGET).to_dict("records"))]
    score(records[0])
    return lambda: [*map(score, records)]


def _log_loss(probabilities, table, rows):
    return log_loss(rows[TARGET], probabilities)


_row = partial(
    Row,
    goal=20,
    data=_data,
    peers={"scikit-learn pipeline": _Pipeline},
    objective=_log_loss,
    task=_one_by_one,
)
ROWS = [
    _row(f"{RECORDS} records one by one, 14 columns", ours=_Model),
    _row(f"{RECORDS} records one by one, exported module", ours=_Module),
]
