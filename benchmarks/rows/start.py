"""A new process imports a library and fits 100 x 2, with Numba's cache empty."""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from types import SimpleNamespace

from benchmarks.data import Dense
from benchmarks.objectives import logistic
from benchmarks.race import Row

SCRIPT = """
import json, sys
import numpy as np
from {module} import {name}
model = {name}().fit(*map(np.array, json.load(sys.stdin)))
print(json.dumps([model.coef_.tolist(), np.ravel(model.intercept_).tolist()]))
"""


def _in_new_process(script, X, y):
    def run():
        with tempfile.TemporaryDirectory() as empty:
            output = subprocess.check_output(
                [sys.executable, "-c", script],
                input=json.dumps([X.tolist(), y.tolist()]).encode(),
                # Python's bytecode may be kept, since installing a package writes it.
                env=os.environ
                | {"NUMBA_CACHE_DIR": empty, "PYTHONDONTWRITEBYTECODE": ""},
            )
        coef, intercept = json.loads(output)
        return SimpleNamespace(coef_=coef, intercept_=intercept)

    return run


def cold_start(name, data, objective):
    script = partial(partial, SCRIPT.format, name=name)
    ours = script(module="snapline")
    peers = {"scikit-learn": script(module="sklearn.linear_model")}
    title = f"Cold start, {name}"
    return Row(title, 1, data, ours, peers, objective, _in_new_process, runs=8)


ROWS = [cold_start("LogisticRegression", Dense(100, 2, 2), partial(logistic, C=1))]
