"""From a dataframe and a formula to standard errors, against statsmodels and pyfixest.

The objective is the distance from the textbook's estimates and errors.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

import snapline as sl
from benchmarks.race import Row

TERMS = "x1 + x2 + x3 + x4 + I(x4**2) + region + C(year) + x1:region"


@dataclass(frozen=True)
class Survey:
    """Four numbers, eight regions in text and ten years, which make 29 coefficients."""

    rows: int
    is_binary: bool = False

    def __call__(self):
        import pandas as pd

        rng, n = np.random.default_rng(0), self.rows
        frame = pd.DataFrame({f"x{j}": rng.normal(size=n) for j in range(1, 5)})
        frame["region"] = rng.choice([*"abcdefgh"], n)
        frame["year"] = rng.integers(2010, 2020, n)
        y = 0.3 * frame.x1 + 0.5 * (frame.region == "c") + rng.logistic(size=n)
        y = (y > 0).astype(int) if self.is_binary else y
        return frame.assign(y=y), y.to_numpy()


def ours(frame, formula, is_binary):
    terms = sl.fit(frame, formula=formula).terms
    return [[term[key] for term in terms] for key in ("estimate", "std_error")]


def statsmodels():
    import statsmodels.formula.api as smf

    def run(frame, formula, is_binary):
        if is_binary:
            result = smf.logit(formula, frame).fit(disp=0)
        else:
            result = smf.ols(formula, frame).fit()
        return result.params, result.bse

    return run


def pyfixest():
    import pyfixest as pf

    def run(frame, formula, is_binary):
        fit = partial(pf.feglm, family="logit") if is_binary else pf.feols
        model = fit(formula, frame, vcov="iid", copy_data=False)
        return model.coef(), model.se()

    return run


def distance(is_binary, answer, frame, y):
    """Return 1 + the largest error, in standard errors. Terms may come in any order."""
    x = frame[["x1", "x2", "x3", "x4"]].to_numpy().T
    regions = [(frame.region == each).to_numpy() for each in "bcdefgh"]
    years = [frame.year.to_numpy() == each for each in range(2011, 2020)]
    A = np.array([np.ones(len(y)), *x, x[3] ** 2, *regions, *years, *(x[0] * regions)])
    coef = np.zeros(len(A))
    for _ in range(6 if is_binary else 1):  # Newton's method
        means = special.expit(coef @ A) if is_binary else coef @ A
        inverse = np.linalg.inv((A * means * (1 - means) if is_binary else A) @ A.T)
        coef += inverse @ (A @ (y - means))
    noise = 1 if is_binary else np.sum((y - coef @ A) ** 2) / (len(y) - len(A))
    both = np.array([[coef, np.sqrt(noise * inverse.diagonal())], answer])
    expected, found = (each[:, each[0].argsort()] for each in both)
    return 1 + np.abs((found - expected) / expected[1]).max()


def race(name, data):
    def task(run, frame, _):
        return partial(run, frame, f"y ~ {TERMS}", data.is_binary)

    peers = {"pyfixest": pyfixest, "statsmodels": statsmodels}
    judge = partial(distance, data.is_binary)
    return Row(name, 2, data, lambda: ours, peers, judge, task, 1e-3)


ROWS = [
    race("Formula, least squares, 1,000 rows", Survey(1000)),
    race("Formula, least squares, 1M rows", Survey(10**6)),
    race("Formula, logistic, 1M rows", Survey(10**6, is_binary=True)),
]
