"""LinearSVC against LIBLINEAR, and the ridge classifiers against scikit-learn's."""

from dataclasses import replace
from functools import partial

import pandas as pd
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer

from benchmarks import objectives
from benchmarks.data import Dense, Words, digits
from benchmarks.models import UNLIMITED, lazy, scikit, snapline
from benchmarks.race import Row
from benchmarks.rows.probes import BANKING77

liblinear = partial(
    lazy, "sklearn.svm", "LinearSVC", max_iter=UNLIMITED, random_state=0
)


def _tf_idf():
    X, y = Words(200_000, 100_000, classes=2, words_per_row=50)()
    return TfidfTransformer().fit_transform(X), y


def _intents():
    table = pd.read_csv(BANKING77)
    X = TfidfVectorizer(ngram_range=(1, 2)).fit_transform(table["text"])
    return X, pd.factorize(table["category"])[0]


def hinge(name, goal, data, first="primal"):
    """LIBLINEAR penalises the intercept, unless its column is made large."""
    peers = {
        f"LIBLINEAR {side}{note}": liblinear(
            dual=side == "dual", intercept_scaling=size
        )
        for note, size in [("", 1), (", large intercept", 10)]
        for side in sorted(["primal", "dual"], key=first.__ne__)
    }
    return Row(name, goal, data, snapline("LinearSVC"), peers, objectives.squared_hinge)


def ridge(name, data, kind="RidgeClassifier"):
    """The search has one grid on both sides, and is judged by its held-out error."""
    if kind == "RidgeClassifier":
        peers = {"scikit-learn": scikit(kind)}
        return Row(name, 2, data, snapline(kind), peers, objectives.ridge_on_signs)
    ours, peer = (make(kind, alphas=[0.1, 10.0, 1000.0]) for make in (snapline, scikit))
    return Row(
        name, 2, data, ours, {"scikit-learn": peer}, lambda m, *_: -m.best_score_
    )


tall = Dense(200_000, 100, classes=2, correlation=0.5)

ROWS = [
    hinge("LinearSVC, 200k x 100", 5, tall),
    hinge("LinearSVC, 20k x 100, 20 classes", 2, Dense(20_000, 100, classes=20)),
    hinge("LinearSVC, sparse 200k x 100k", 2, _tf_idf, first="dual"),
    hinge("LinearSVC, digits", 2, digits),
    hinge("LinearSVC, 100 x 2", 2, Dense(100, 2, classes=2)),
    ridge("RidgeClassifier, 200k x 100, 10 classes", replace(tall, classes=10)),
    ridge("RidgeClassifier, sparse 50k x 20k, 20 classes", Words(50_000, 20_000, 20)),
    ridge(
        "RidgeClassifierCV, 50k x 100, 10 classes",
        Dense(50_000, 100, 10),
        "RidgeClassifierCV",
    ),
]
if BANKING77.exists():
    ROWS.append(hinge("LinearSVC, Banking77 words, 77 classes", 2, _intents, "dual"))
