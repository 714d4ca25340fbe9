"""Peers that cannot share this process: R's packages, and adelie, which needs NumPy 1.

Each reads arrays of float64 from a folder, and writes `answer`, which begins with the
seconds that its fit took. A path reads `X` by columns, `y`, `alphas` and any `folds`,
and gives each alpha's coefficients or, with folds, its held-out deviance. fixest reads
a table's columns, and gives each term's estimate and standard error. quantreg reads `X`
and `y`, and gives the intercept and coefficients. mgcv reads a table's columns, and
gives each row's score.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.race import SelfTimed

HERE = Path(__file__).parent


def _run(command, environment, arrays, shape):
    with tempfile.TemporaryDirectory() as folder:
        for name, values in arrays.items():
            if values is not None:
                np.asarray(values, float).tofile(Path(folder, name))
        env = os.environ | environment
        done = subprocess.run([*command, folder], env=env, capture_output=True)
        if done.returncode:
            raise RuntimeError(done.stderr.decode()[-100:])
        answer = np.fromfile(Path(folder, "answer"))
    return SelfTimed(answer[0], answer[1:].reshape(shape).T)


def _path(command, environment, X, y, alphas, folds=None):
    arrays = {"X": X.T, "y": y, "alphas": alphas, "folds": folds}
    return _run(command, environment, arrays, (len(alphas), -1))


def fixest(frame, formula, loss, cluster):
    command = ["Rscript", HERE / "fixest.R", formula, loss, cluster]
    return _run(command, {}, frame, (-1, 2))


def quantreg(method, quantile):
    def fit(X, y):
        command = ["Rscript", HERE / "quantreg.R", method, str(quantile)]
        return _run(command, {}, {"X": X.T, "y": y}, -1)

    fit.is_a_program = True
    return fit


def mgcv(family):
    def fit(frame):
        return _run(["Rscript", HERE / "mgcv.R", family], {}, frame, -1)

    fit.is_a_program = True
    return fit


glmnet = partial(_path, ["Rscript", HERE / "glmnet.R"], {})
adelie = partial(
    _path,
    [sys.executable, "-P", HERE / "adelie_peer.py"],
    {"PYTHONPATH": str(Path(sys.prefix, "adelie"))},  # where `make bench` puts it
)
# So there is nothing to warm up.
glmnet.is_a_program = adelie.is_a_program = fixest.is_a_program = True
