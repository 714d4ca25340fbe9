"""Formulas with s(x), against mgcv's bam. Each is judged against the true curves."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import logit

import snapline as sl
from benchmarks import specialists
from benchmarks.race import Row

AS_CLOSE = 0.1
CURVES = [
    lambda x: np.sin(2 * np.pi * x),
    lambda x: np.exp(2 * x) / 3,
    lambda x: 2 * np.exp(-80 * (x - 0.3) ** 2),
    lambda x: np.sin(6 * np.pi * x) / 2,
    lambda x: 2 * np.abs(x - 0.5),
    lambda x: np.tanh(10 * x - 5) / 2,
    lambda x: x,
    lambda x: 0 * x,
]


def _table(n_rows, is_binary):
    """Return columns that correlate a little with a target, and the true scores."""
    rng = np.random.default_rng(0)
    X = 0.8 * rng.random((len(CURVES), n_rows)) + 0.2 * rng.random(n_rows)
    truth = sum(curve(x) for curve, x in zip(CURVES, X, strict=True))
    truth -= truth.mean()
    y = truth + (rng.logistic if is_binary else rng.normal)(size=n_rows)
    frame = pd.DataFrame(X.T).add_prefix("x")
    return frame.assign(y=1.0 * (y > 0) if is_binary else y), truth


def _fit(frame):
    smooths = " + ".join(f"s({name})" for name in frame.columns.drop("y"))
    return sl.fit(frame, formula=f"y ~ {smooths}")


def _error(fitted, frame, truth):
    if not isinstance(scores := fitted, np.ndarray):
        has_classes = bool(fitted.classes)
        scores = fitted.predict_proba(frame) if has_classes else fitted.predict(frame)
        scores = logit(scores[:, 1]) if has_classes else scores
    return np.sqrt(np.mean((scores - truth) ** 2))


def smooths(name, n_rows, family):
    data = partial(_table, n_rows, family == "binomial")
    peers = {"mgcv bam": partial(specialists.mgcv, family)}
    return Row(
        name,
        5,
        data,
        lambda: _fit,
        peers,
        _error,
        lambda fit, frame, _: partial(fit, frame),
        AS_CLOSE,
        counts_every_peer=True,
    )


ROWS = [
    smooths("Eight smooth terms, 200k rows", 200_000, "gaussian"),
    smooths("Eight smooth terms, 200k rows, logistic", 200_000, "binomial"),
]
