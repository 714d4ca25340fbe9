"""One table with every kind of column and target, and models of every kind on it."""

from functools import cache

import numpy as np
import pandas as pd

import snapline as sl

INPUTS = ["age", "income", "region", "size", "start", "smoker", "zone"]
TARGETS = ["cost", "claims", "lapsed", "plan", "rating", "paid", "wave", "side"]
SIZES = {"size": ["S", "M", "L"]}
MODELS = {
    "least squares": ("cost", {"degree": 2, "interact": [("region", "smoker")]}),
    "lasso": ("cost", {"penalty": "lasso", "interact": [("start", "region")]}),
    "logistic": ("lapsed", {"threshold": 0.3, "offset": "shift"}),
    "softmax": ("plan", {"interact": [("age", "region")]}),
    "ordinal": ("rating", {"loss": "ordinal"}),
    "poisson": ("claims", {"loss": "poisson", "exposure": "years"}),
    "negative binomial": ("claims", {"loss": "negative-binomial"}),
    "gamma": ("cost", {"loss": "gamma"}),
    "tweedie": ("paid", {"loss": "tweedie"}),
    "huber": ("cost", {"loss": "huber"}),
    "curves": ("wave", {"curves": True}),
    "curves of classes": ("side", {"curves": True, "pairs": 1}),
    "quantile": ("cost", {"loss": "quantile", "quantile": 0.9}),
}
FORMULAS = {
    "logged": (
        "log(cost + 1) ~ poly(age, 3) + sqrt(abs(income)) + region*smoker",
        {},
    ),
    "arithmetic": (
        "cost ~ 0 + C(zone) + I(age / years) + I(age >= 40):size + log1p(years) "
        "+ I(years**1.5) + I(zone != 2):exp(shift) + start",
        {},
    ),
    "fixed effects": ("cost ~ age | person + region^zone + smoker", {}),
    "counts": ("claims ~ age + offset(log(years)) | person", {"loss": "poisson"}),
    "smooth": ("wave ~ s(age) + s(log(years)) + region", {}),
    "no terms": ("lapsed ~ 1", {}),
}
EVERY = [*MODELS, *FORMULAS]


@cache
def policies(n=400, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.uniform(18, 80, n).round(1),
            "income": rng.lognormal(10, 0.5, n).round(2),
            "region": rng.choice(["North", "south east", "ÉVORA", "Straße"], n),
            "size": rng.choice(SIZES["size"], n),
            "start": pd.Timestamp("1969-06-01")
            + pd.to_timedelta(rng.integers(0, 10**11, n), "ms"),
            "smoker": rng.random(n) < 0.3,
            "zone": rng.integers(1, 5, n),
            "person": rng.integers(0, 60, n),
            "years": rng.uniform(0.2, 3, n),
            "shift": rng.normal(0, 0.3, n),
        }
    )
    score = (frame.age - 50) / 30 + 0.6 * frame.smoker - 0.5 * (frame.region == "North")
    score += 0.3 * (frame["size"] == "L") + np.log(frame.income) / 2 - 5
    frame["cost"] = 100 * rng.gamma(8, np.exp(score) / 8)
    frame["claims"] = rng.poisson(frame.years * rng.gamma(2, np.exp(score) / 2))
    frame["lapsed"] = np.where(rng.logistic(size=n) < 2 * score, "yes", "no")
    frame["plan"] = np.digitize(2 * score + rng.logistic(size=n), [-1, 1])
    frame["rating"] = np.take(["low", "medium", "high"], frame.plan)
    frame["paid"] = frame.cost * (frame.claims > 0)
    hours = frame.start.dt.hour * np.pi / 12
    frame["wave"] = np.sin(frame.age / 8) * (1 + 2 * frame.smoker) + np.sin(2 * hours)
    frame["wave"] += (frame.age - 50) / 20 * np.cos(hours) + rng.normal(0, 0.1, n)
    frame["side"] = np.digitize(frame.wave + rng.logistic(0, 0.3, n), [-1, 1])
    frame.loc[:3, "region"] = ["isle", "moor", "fen", "heath"]
    for name in ("income", "region", "size", "start"):
        frame.loc[rng.random(n) < 0.05, name] = None
    return frame


@cache
def fitted(name):
    if name in FORMULAS:
        formula, options = FORMULAS[name]
        return sl.fit(policies()[4:], formula=formula, **options)
    target, options = MODELS[name]
    roles = [options[role] for role in ("exposure", "offset") if role in options]
    if "loss" in options and name not in ("huber", "poisson"):  # to spare time
        return sl.fit(policies()[["age", "region", target]], target, **options)
    options = {"ordinal": SIZES, "categorical": "zone"} | options
    return sl.fit(policies()[[*INPUTS, *roles, target]], target, **options)


@cache
def awkward_rows():
    """New rows, with missing values, other spellings, unseen levels and extremes."""
    frame = policies(60, 1).drop(columns=TARGETS)
    spellings = [" NORTH.", "South \t East", "évora", "E\u0301vora", "STRASSE", "Mars"]
    frame.loc[4:12, "region"] = [*spellings, "NA", "", "na"]
    frame.loc[23:24, "region"] = ["\ufeffNorth", "south\u3000\u2009east"]
    frame.loc[13:14, "size"] = ["l", "XXL"]
    frame.loc[15:21, "age"] = [np.nan, 1e3, -1e3, 3e4, -3e4, 1e7, -1e7]
    frame.loc[22, ["zone", "person"]] = 99
    return frame
