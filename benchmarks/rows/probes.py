"""Softmax at the scale of linear probes: many classes on float32 embeddings."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import snapline as sl
from benchmarks import objectives
from benchmarks.models import logistic, scikit_solvers, snapline
from benchmarks.race import Row

BANKING77 = Path(__file__).parents[3] / "shared/data/text/banking77_train.csv"
NEWTON = "scikit-learn newton-cg"


@dataclass(frozen=True)
class Embeddings:
    """Rows of length one around class centres, which come in families of ten.

    As in real embeddings, the variance falls off steeply and the mean is not zero.
    """

    rows: int
    columns: int
    classes: int

    def __call__(self):
        rng = np.random.default_rng(0)

        def normal(count):
            return rng.standard_normal((count, self.columns), np.float32)

        families = normal(self.classes // 10 + 1)[np.arange(self.classes) // 10]
        centres = 0.5 * normal(1) + 0.7 * families + 0.3 * normal(self.classes)
        y = rng.integers(self.classes, size=self.rows)
        spectrum = np.arange(5, self.columns + 5, dtype=np.float32) ** -0.5
        mixing = spectrum[:, None] * np.linalg.qr(normal(self.columns))[0]
        X = (centres[y] + normal(self.rows)) @ mixing
        return X / np.linalg.norm(X, axis=1, keepdims=True), y


@dataclass(frozen=True)
class Banking77:
    """The training texts in ../shared, embedded by all-MiniLM-L6-v2."""

    rows, columns, classes = 10_003, 384, 77

    def __call__(self):
        # In a process apart, or torch's threads would be forked into the race.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_embed_banking77).result()


def _embed_banking77():
    table = pd.read_csv(BANKING77)
    embedder = sl.Embedder("sentence-transformers/all-MiniLM-L6-v2")
    X = embedder.fit_transform(table["text"].tolist())
    return X, pd.factorize(table["category"], sort=True)[0]


def sweep(name, goal, data, best):
    grid = np.logspace(-4, 4, 10)
    model = {"name": "LogisticRegressionCV", "Cs": grid, "scoring": "neg_log_loss"}
    peers = scikit_solvers(solvers=["newton-cg", "lbfgs"], **model)
    objective = partial(objectives.logistic, C=grid[best])
    return Row(name, goal, data, snapline(**model), peers, objective, runs=1)


ROWS = [
    logistic("Softmax, 30k x 512, 300 classes", 9, Embeddings(30_000, 512, 300), C=10)
]
if BANKING77.exists():
    ROWS += [
        logistic("Softmax, Banking77 embeddings", 2, Banking77(), 10, NEWTON),
        sweep("Penalty sweep, Banking77 embeddings", 2, Banking77(), best=6),
    ]
