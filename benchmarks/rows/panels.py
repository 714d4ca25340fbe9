"""Fixed effects, from a dataframe to clustered errors, against fixest and pyfixest."""

from dataclasses import dataclass
from functools import partial

import numpy as np

import snapline as sl
from benchmarks import specialists
from benchmarks.race import Row

YEARS, CLUSTER = 10, "firm"
TERMS = "x1 + x2 + x3 + x4 + x5"
FORMULAS = {
    "gaussian": f"wage ~ {TERMS} | worker + firm + year",
    "poisson": f"count ~ {TERMS} | worker + firm",
}
# In standard errors. The peers keep some separated rows, which changes their counts.
SAME_ANSWER = 2e-3


@dataclass(frozen=True)
class Panel:
    """Workers at firms, year by year.

    Each year they draw a firm at random or, with `low_mobility`, one in 50 moves to a
    firm near their own on a ring.
    """

    low_mobility: bool
    workers: int = 100_000
    firms: int = 5000

    def __call__(self):
        import pandas as pd

        rng, shape = np.random.default_rng(0), (self.workers, YEARS)
        firm = rng.integers(self.firms, size=shape)
        if self.low_mobility:
            moves = np.rint(rng.normal(0, 25, shape)) * (rng.random(shape) < 0.02)
            firm = (firm[:, :1] + moves.cumsum(1).astype(int)) % self.firms
        worker, year = np.indices(shape).reshape(2, -1)
        firm, n = firm.ravel(), firm.size
        effects = rng.normal(size=self.workers)[worker]
        effects += rng.normal(size=self.firms)[firm]
        X = rng.normal(size=(5, n)) + 0.3 * effects
        scores = np.array([1, -0.5, 0.25, 0.1, 0]) @ X
        wage = scores + effects + rng.normal(size=YEARS)[year] + rng.normal(size=n)
        count = rng.poisson(np.exp(0.5 + 0.2 * scores + 0.4 * effects))
        frame = pd.DataFrame(dict(zip(TERMS.split(" + "), X, strict=True)))
        others = {"worker": worker, "firm": firm, "year": year, "count": count}
        return frame.assign(wage=wage, **others), wage


def ours(frame, formula, loss, cluster):
    terms = sl.fit(frame, formula=formula, loss=loss, cluster=cluster).terms
    return np.array(
        [[term[key] for term in terms] for key in ("estimate", "std_error")]
    )


def pyfixest(demeaner):
    import pyfixest as pf

    def run(frame, formula, loss, cluster):
        fit = pf.fepois if loss == "poisson" else pf.feols
        options = {"demeaner": getattr(pf, demeaner)(), "copy_data": False}
        model = fit(formula, frame, {"CRV1": cluster}, **options)
        return np.array([model.coef(), model.se()])

    # The race warms peers up on scattered rows. All are singletons, and it would abort.
    run(Panel(False, 200, 10)()[0], FORMULAS["poisson"], "poisson", CLUSTER)
    run.is_a_program = True
    return run


PEERS = {
    "fixest": lambda: specialists.fixest,
    "pyfixest, LSMR": partial(pyfixest, "LsmrDemeaner"),
    "pyfixest": partial(pyfixest, "MapDemeaner"),
}


def race(name, goal, data, loss, expected):
    """`expected` has pyfixest's estimates and errors, at tight tolerances."""

    def task(run, frame, _):
        return partial(run, frame, FORMULAS[loss], loss, CLUSTER)

    def distance(answer, *_):
        return 1 + np.abs((answer - np.array(expected)) / expected[1]).max()

    first = "pyfixest, LSMR" if data.low_mobility else "fixest"
    peers = {first: PEERS[first]} | PEERS
    return Row(name, goal, data, lambda: ours, peers, distance, task, SAME_ANSWER)


ROWS = [
    race(
        "Fixed effects, 1M rows, easy",
        2,
        Panel(False),
        "gaussian",
        [
            [1.000673058, -0.500384054, 0.250399808, 0.09925423, -4.949e-05],
            [0.001048599, 0.001061511, 0.001066394, 0.001042752, 0.001056901],
        ],
    ),
    race(
        "Fixed effects, 1M rows, low mobility",
        3,
        Panel(True),
        "gaussian",
        [
            [1.001128615, -0.500044467, 0.250527218, 0.10186125, 0.000286781],
            [0.001111674, 0.001114959, 0.001094389, 0.00111646, 0.001104836],
        ],
    ),
    race(
        "Poisson with fixed effects, easy",
        2,
        Panel(False),
        "poisson",
        [
            [0.20076449, -0.099186274, 0.049709354, 0.021257447, 0.000516805],
            [0.000747098, 0.000728239, 0.000728559, 0.000749143, 0.00073966],
        ],
    ),
    race(
        "Poisson with fixed effects, low mobility",
        6,
        Panel(True),
        "poisson",
        [
            [0.200170812, -0.100373024, 0.050213473, 0.020315015, 0.000308158],
            [0.000794779, 0.000771794, 0.000793465, 0.000773682, 0.000785295],
        ],
    ),
]
