"""Peers that cannot share this process: glmnet is R, and adelie needs NumPy 1.

Each reads `X` by columns, `y`, `alphas` and any `folds` from a folder, as float64. It
writes `answer`: the seconds that its fit took, and then each alpha's coefficients or,
with folds, its held-out deviance.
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


def _run(command, environment, X, y, alphas, folds=None):
    with tempfile.TemporaryDirectory() as folder:
        for name, values in {
            "X": X.T,
            "y": y,
            "alphas": alphas,
            "folds": folds,
        }.items():
            if values is not None:
                np.asarray(values, float).tofile(Path(folder, name))
        env = os.environ | environment
        done = subprocess.run([*command, folder], env=env, capture_output=True)
        if done.returncode:
            raise RuntimeError(done.stderr.decode()[-100:])
        answer = np.fromfile(Path(folder, "answer"))
    return SelfTimed(answer[0], answer[1:].reshape(len(alphas), -1).T)


glmnet = partial(_run, ["Rscript", HERE / "glmnet.R"], {})
adelie = partial(
    _run,
    [sys.executable, "-P", HERE / "adelie_peer.py"],
    {"PYTHONPATH": str(Path(sys.prefix, "adelie"))},  # where `make bench` puts it
)
glmnet.is_a_program = adelie.is_a_program = True  # so there is nothing to warm up
