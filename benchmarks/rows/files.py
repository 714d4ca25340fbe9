"""Saving and loading a model, against pickle, joblib and skops.

The first two can run code when they load, and none waits for the disk as `save` does.
The objective is the largest change in a coefficient.
"""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.race import Row

FOLDER = tempfile.TemporaryDirectory()
PATH = Path(FOLDER.name) / "model"


def _weights(classes, columns):
    rng = np.random.default_rng(0)
    return rng.normal(size=(classes, columns)), rng.normal(size=classes)


def _ours():
    import snapline as sl

    return (lambda model: model.save(PATH)), partial(sl.load, PATH)


def _pickle():
    return (
        lambda model: PATH.write_bytes(pickle.dumps(model, 5)),
        lambda: pickle.loads(PATH.read_bytes()),
    )


def _joblib():
    import joblib

    return partial(joblib.dump, filename=PATH), partial(joblib.load, PATH)


def _skops():
    from skops import io

    return partial(io.dump, file=PATH), partial(io.load, PATH)


def _model(functions, coef, intercept):
    from sklearn.linear_model import LogisticRegression

    import snapline as sl

    model = sl.LogisticRegression.from_parameters(coef, intercept)
    if getattr(functions[1], "func", None) is sl.load:
        return model
    peer = LogisticRegression()
    vars(peer).update({k: v for k, v in vars(model).items() if k.endswith("_")})
    return peer


def _saving(functions, coef, intercept):
    (save, load), model = functions, _model(functions, coef, intercept)
    return lambda: (save(model), load)[1]


def _loading(functions, coef, intercept):
    save, load = functions
    save(_model(functions, coef, intercept))
    return lambda: partial(lambda model: model, load())


def _change(fetch, coef, intercept):
    return 1 + np.abs(fetch().coef_ - coef).max()


PEERS = {
    "": {"pickle": _pickle, "joblib": _joblib, "skops": _skops},
    ", without pickles": {"skops": _skops},
}
ROWS = [
    Row(f"{verb} {size}{kind}", 2, data, _ours, peers, _change, task, 0)
    for size, data in [
        ("20 coefficients", partial(_weights, 1, 20)),
        ("768k coefficients", partial(_weights, 1000, 768)),
    ]
    for verb, task in [("Save", _saving), ("Load", _loading)]
    for kind, peers in PEERS.items()
]
