"""Dask arrays on a local cluster, against each of dask-ml's solvers.

Every contender gets a cluster of the same two one-thread worker processes, which hold
the data before the clock starts. A cluster cannot be forked, so each starts its own.
"""

import logging
import os
from functools import cache, partial
from multiprocessing.util import Finalize

import numpy as np

from benchmarks import objectives
from benchmarks.data import Dense
from benchmarks.models import lazy, snapline
from benchmarks.race import Row

WORKERS, CHUNKS = 2, 8
# Likely winners first. `newton` and `gradient_descent` leave out any penalty, which on
# so many rows keeps them within the tolerance.
SOLVERS = ("newton", "lbfgs", "admm", "proximal_grad", "gradient_descent")


@cache
def _client():
    from distributed import Client

    os.environ["PYTHONWARNINGS"] = "ignore"  # for the workers, as for the contender

    client = Client(
        n_workers=WORKERS,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )
    # A forked process skips `atexit`, and would end with its workers being restarted.
    Finalize(None, client.close, exitpriority=100)
    return client


def _spread(values):
    import dask.array as da
    from distributed import wait

    client, pieces = _client(), np.array_split(values, CHUNKS)
    workers = sorted(client.nthreads())
    chunks = [
        da.from_delayed(
            client.scatter(piece, workers[i % WORKERS], hash=False),
            piece.shape,
            piece.dtype,
        )
        for i, piece in enumerate(pieces)
    ]
    wait(array := da.concatenate(chunks).persist())
    return array


def on_cluster(model, X, y):
    return partial(model.fit, _spread(X), _spread(y))


def row(name, data, ours, objective, theirs, C):
    peers = {
        f"dask-ml {solver}": lazy("dask_ml.linear_model", theirs, solver=solver, C=C)
        for solver in SOLVERS
    }
    return Row(name, 3, data, snapline(ours), peers, objective, on_cluster)


shape = partial(Dense, 1_000_000, 50, correlation=0.8)
ROWS = [
    row(
        "Dask, ridge, 1M x 50, mixed units",
        shape(mixed_units=True),
        "Ridge",
        partial(objectives.ridge, alpha=1.0),
        "LinearRegression",
        C=0.5,
    ),
    row(
        "Dask, logistic, 1M x 50",
        shape(classes=2),
        "LogisticRegression",
        partial(objectives.logistic, C=1.0),
        "LogisticRegression",
        C=1.0,
    ),
]
