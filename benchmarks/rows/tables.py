"""Whole processes: from a CSV file to a validated, saved model, and to predictions."""

import atexit
import pickle
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, mean_squared_error

import snapline as sl
from benchmarks import table_peer
from benchmarks.race import Row
from benchmarks.rows.probes import BANKING77

TARGET = "outcome"
OURS = [sys.executable, "-m", "snapline"]
PEER = [sys.executable, table_peer.__file__]


@cache
def _folder():
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


@dataclass(frozen=True)
class Mixed:
    """Numbers in mixed units, some missing, and six columns of levels."""

    rows: int
    classes: int = 0
    numbers: int = 8

    def frame(self, rows, seed):
        rule, rng = np.random.default_rng(0), np.random.default_rng(seed)
        table, scores = {}, np.zeros((rows, max(self.classes, 1)))
        shared = rng.normal(size=rows)
        for i in range(self.numbers):
            values = 0.8 * rng.normal(size=rows) + 0.6 * shared
            effects = rule.normal(0, 0.4 * (8 / self.numbers) ** 0.5, scores.shape[1])
            scores += np.outer(values, effects)
            values[rng.random(rows) < 0.03 * (i < 2)] = np.nan
            table[f"number_{i}"] = ((values + 4) * 10 ** (i % 5)).round(2)
        for i, count in enumerate([2, 3, 5, 8, 15, 40]):
            shares = 1 / np.arange(1, count + 1)
            codes = rng.choice(count, rows, p=shares / shares.sum())
            scores += rule.normal(0, 0.4, (count, scores.shape[1]))[codes]
            table[f"kind_{i}"] = np.char.add("level ", codes.astype(str))
        if self.classes:
            winner = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
            table[TARGET] = np.char.add("class ", winner.astype(str))
        else:
            table[TARGET] = (100 * rng.normal(scores[:, 0])).round(2)
        return pd.DataFrame(table)

    def __call__(self):
        """Return the table, and fresh rows to judge a model on."""
        for earlier in _folder().iterdir():
            earlier.unlink()
        return self.frame(self.rows, 1), self.frame(20_000, 2)


def _ten_intents():
    """Return the 1,357 texts of Banking77's first ten classes, and its test rows."""
    parts = map(pd.read_csv, [BANKING77, BANKING77.with_name("banking77_test.csv")])
    table, fresh = (part.rename(columns={"category": TARGET}) for part in parts)
    intents = table[TARGET].unique()[:10]
    return [part[part[TARGET].isin(intents)] for part in (table, fresh)]


def _as_file(table):
    if not (path := _folder() / f"{len(table)} rows.csv").exists():
        table.to_csv(path, index=False)
    return path


def _run(*command):
    subprocess.run(command, check=True, capture_output=True)


class Snapline:
    def __init__(self, *options):
        self.options = [*options, "--target", TARGET, "--save", _folder() / "ours"]

    def fit(self, data):
        _run(*OURS, "fit", data, *self.options)
        return partial(sl.load, _folder() / "ours")

    def predict(self, data, out):
        _run(*OURS, "predict", _folder() / "ours", data, "--out", out)
        return out


class Pipeline:
    def fit(self, data):
        _run(*PEER, "fit", data, TARGET, _folder() / "peer")
        return lambda: pickle.loads((_folder() / "peer").read_bytes())

    def predict(self, data, out):
        _run(*PEER, "predict", _folder() / "peer", data, out)
        return out


def _fitting(contender, table, fresh):
    return partial(contender.fit, _as_file(table))


def _loss_on_fresh_rows(load, table, fresh):
    model, y = load(), fresh[TARGET]
    if y.dtype.kind == "f":
        return mean_squared_error(y, model.predict(fresh))
    order = np.argsort(getattr(model, "classes", None) or model.classes_)
    return log_loss(y, model.predict_proba(fresh)[:, order])


def _less_accuracy(load, table, fresh):
    return -np.mean(load().predict(fresh) == fresh[TARGET])


def _predicting(contender, table, fresh):
    contender.fit(_as_file(fresh[:5000]))
    return partial(contender.predict, _as_file(table), _folder() / "predictions.csv")


def _error_rate(out, table, fresh):
    written = pd.read_csv(out, usecols=[TARGET, "prediction"])
    return np.mean(written[TARGET] != written["prediction"])


def _row(name, goal, data, task=_fitting, objective=_loss_on_fresh_rows):
    # Two good models differ by chance, and by more on fewer rows.
    tolerance = 0.05 if data.rows < 1000 else 0.005
    peers = {"pandas + scikit-learn": Pipeline}
    return Row(name, goal, data, Snapline, peers, objective, task, tolerance)


ROWS = [
    _row("File to model, 300 rows, 2 classes", 2, Mixed(300, 2)),
    _row("File to model, 5,000 rows, 100 columns", 2, Mixed(5000, 2, numbers=94)),
    _row("File to model, 5,000 rows, 300 columns", 2, Mixed(5000, 2, numbers=294)),
    _row("File to model, 5,000 rows, 1,000 columns", 2, Mixed(5000, 2, numbers=994)),
    _row("File to model, 5,000 x 100, regression", 2, Mixed(5000, numbers=94)),
    _row("File to model, 30k x 300, regression", 2, Mixed(30_000, numbers=294)),
    _row("File to model, 5,000 x 1,000, regression", 2, Mixed(5000, numbers=994)),
    _row("File to model, 150k rows, 2 classes", 3, Mixed(150_000, 2)),
    _row("File to model, 1M rows, regression", 3, Mixed(1_000_000)),
    _row("File to predictions, 1M rows", 2, Mixed(10**6, 2), _predicting, _error_rate),
]
if BANKING77.exists():
    ROWS.append(
        Row(
            "File to lasso model, 1,357 texts",
            0.2,  # at most five times the default's time
            _ten_intents,
            partial(Snapline, "--penalty", "lasso"),
            {"snapline's default penalty": Snapline},
            _less_accuracy,
            _fitting,
            tolerance=0.05,
        )
    )
