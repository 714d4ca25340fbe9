"""L1 logistic regression on real words, against LIBLINEAR run to the same gap."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks import objectives
from benchmarks.models import UNLIMITED, scikit, snapline
from benchmarks.race import Row
from benchmarks.rows.probes import BANKING77

SAME_GAP = 2e-7
# LIBLINEAR penalises its intercept, so neither side has one.
PLAIN = {"name": "LogisticRegression", "l1_ratio": 1.0, "fit_intercept": False}


def _about_cards(longest):
    """Whether a customer's question is about a card, from its words."""
    table = pd.read_csv(BANKING77)
    counter = CountVectorizer(ngram_range=(1, longest), dtype=np.float64)
    y = table["category"].str.contains("card").to_numpy(int)
    return counter.fit_transform(table["text"]), y


def row(name, longest, C):
    peer = scikit(**PLAIN, C=C, solver="liblinear", max_iter=UNLIMITED, random_state=0)
    objective = partial(objectives.logistic, C=C, l1_ratio=1.0)
    data, ours = partial(_about_cards, longest), snapline(**PLAIN, C=C)
    return Row(name, 1, data, ours, {"LIBLINEAR": peer}, objective, tolerance=SAME_GAP)


ROWS = []
if BANKING77.exists():
    ROWS += [
        row("L1 logistic, Banking77 words, C=1", 1, 1.0),
        row("L1 logistic, Banking77 words and pairs, C=10", 2, 10.0),
    ]
