"""In simulation, 95% intervals hold the true effect 93% to 97% of the time.

Each table has 40 independent columns, so 40 tables give 1,600 intervals, and chance
moves their coverage by about half a point. The predictor plays no part, so none is
chosen.
"""

import numpy as np
import pandas as pd
import pytest

import snapline as sl

ROWS, COLUMNS = 1500, 40
TRUTH = np.linspace(-0.1, 0.1, COLUMNS)


def sampling_weights(rng, X):
    weights = rng.lognormal(5, 0.8, ROWS).round()
    y = X @ TRUTH + rng.normal(size=ROWS) * np.sqrt(weights / 100)
    return {"y": y, "w": weights}, {"weight": "w"}


def fifty_clusters(rng, X):
    ids = np.arange(ROWS) % 50
    X[:, :3] += rng.normal(size=(50, 3))[ids]
    y = X @ TRUTH + rng.normal(size=50)[ids] + rng.normal(size=ROWS)
    return {"y": y, "school": ids}, {"cluster": "school"}


def overdispersed_counts(rng, X):
    y = rng.poisson(np.exp(1 + X @ TRUTH) * rng.gamma(1, 1, ROWS))
    return {"y": y}, {"loss": "poisson"}


def missing_at_random(rng, X):
    X[:, 20:] += X[:, :20]
    y = X @ TRUTH + rng.normal(0, 0.05, ROWS)
    X[:, :5][rng.random((ROWS, 5)) < 0.1] = np.nan
    return {"y": y}, {}


@pytest.mark.parametrize(
    "draw", [sampling_weights, fifty_clusters, overdispersed_counts, missing_at_random]
)
@pytest.mark.slow
def test_intervals_cover(draw):
    rng, hits = np.random.default_rng(0), []
    for _ in range(40):
        X = rng.normal(size=(ROWS, COLUMNS))
        others, options = draw(rng, X)
        table = pd.DataFrame(X).add_prefix("x").assign(**others)
        terms = sl.fit(table, "y", penalty="none", **options).terms[1:]
        hits += [t["low"] < b < t["high"] for t, b in zip(terms, TRUTH, strict=True)]
    assert 0.93 <= np.mean(hits) <= 0.97
