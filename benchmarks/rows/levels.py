"""Insurance policies in a dataframe, whose categorical columns have 1,905 levels."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import mean_tweedie_deviance

from benchmarks.models import glum, snapline
from benchmarks.race import Row

LEVELS = (2, 6, 11, 14, 22, 50, 100, 200, 500, 1000)
ALPHA = 1e-4


def policies(power, n_rows=700_000):
    """Return a frame with skewed levels, and a column each of targets and exposures.

    The target is a claim rate, a pure premium or a claim's size, by the `power`.
    """
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(n_rows, 5))
    frame = pd.DataFrame(normal * [14, 5, 2, 15, 2] + [45, 7, 6, 60, 6]).add_prefix("x")
    risk = normal @ [-0.1, -0.05, 0.1, 0.3, 0.1]
    for count in LEVELS:
        popularity = 1 / (3 + np.arange(count))
        level = rng.choice(count, n_rows, p=popularity / popularity.sum())
        frame[f"of {count}"] = pd.Categorical.from_codes(level, range(count))
        risk += rng.normal(0, 0.15, count)[level]
    years = rng.uniform(0.05, 1, n_rows)
    claims = rng.poisson(years * np.exp(risk) / 10)
    if power == 2:
        y = rng.gamma(2, np.exp(risk) / 2)
    else:
        y = (
            claims if power == 1 else rng.gamma(2 * claims, np.exp(0.3 * risk))
        ) / years
    return frame, np.column_stack([y, years])


def _fitting(model, frame, columns):
    y, years = columns.T.copy()
    return partial(model.fit, frame, y, years)


def _objective(model, frame, columns, power):
    """Work the scores out here. Every level occurs, and has a coefficient in turn."""
    coef = np.asarray(model.coef_, float)
    scores = frame.iloc[:, :5].to_numpy() @ coef[:5] + model.intercept_
    tables = np.split(coef[5:], np.cumsum(LEVELS)[:-1])
    for table, count in zip(tables, LEVELS, strict=True):
        scores += table[frame[f"of {count}"].cat.codes]
    y, years = columns.T
    deviance = mean_tweedie_deviance(
        y, np.exp(scores), sample_weight=years, power=power
    )
    return deviance / 2 + ALPHA / 2 * coef @ coef


def insurance(name, power):
    ours = snapline("TweedieRegressor", power=power, alpha=ALPHA)
    if name != "Tweedie":
        ours = snapline(f"{name}Regressor", alpha=ALPHA)
    family = f"tweedie({power})" if name == "Tweedie" else name.lower()
    return Row(
        f"{name}, 700k policies with 1,900 levels",
        3,
        partial(policies, power),
        ours,
        {"glum": glum(family=family, link="log", alpha=ALPHA, l1_ratio=0)},
        partial(_objective, power=power),
        _fitting,
    )


ROWS = [insurance("Poisson", 1), insurance("Tweedie", 1.5), insurance("Gamma", 2)]
