"""A pytest plugin that puts snapline's estimators into scikit-learn's own tests.

It keeps the tests that name one of them, once for all of scikit-learn's solvers, and
once for SciPy's sparse matrices and arrays. Those in differences.py must fail, and the
others must pass.
"""

import inspect
import re
from contextlib import nullcontext

import numpy as np
import pytest
from sklearn import linear_model, svm

import snapline as sl
from tests.swapped.differences import BY_CHANCE, DIFFERENCES

HOMES = {
    name: home
    for home in (linear_model, svm)
    for name in sl.__all__
    if name in home.__all__
}
OURS = re.compile(rf"\b(Sparse)?({'|'.join(HOMES)})\b")


def pytest_configure():
    for name, home in HOMES.items():
        setattr(home, name, estimator := getattr(sl, name))
        # Only this way are the stepwise learners said to take scikit-learn's steps.
        if "standardize" in (defaults := estimator.__init__.__kwdefaults__):
            defaults["standardize"] = False


def pytest_runtest_setup():
    """Many of these tests leave `random_state` unset."""
    np.random.seed(0)


@pytest.fixture(autouse=True)
def in_any_words(monkeypatch):
    """Compare only the kinds of errors and warnings, and expect no deprecations."""
    raises, warns = pytest.raises, pytest.warns

    def warns_unless_deprecated(kind, match=None):
        return nullcontext() if kind is FutureWarning else warns(kind)

    monkeypatch.setattr(pytest, "raises", lambda *given, match=None: raises(*given))
    monkeypatch.setattr(pytest, "warns", warns_unless_deprecated)


def pytest_collection_modifyitems(items):
    kept = {}
    for item in items:
        given = dict(item.callspec.params) if hasattr(item, "callspec") else {}
        given.pop("solver", None)
        models = [value for value in given.values() if _makes_a_model(value)]
        # Fitted attributes stay in NumPy here, whatever the array API's tests pass in.
        is_wanted = "array_api" not in item.originalname
        if is_wanted and OURS.search(str(models or inspect.getsource(item.function))):
            case = re.sub(r"(csr|csc|coo|lil|dok)_matrix", r"\1_array", repr(given))
            kept.setdefault((item.function, case), item)
    items[:] = kept.values()
    for item in items:
        for reason, patterns in DIFFERENCES.items():
            if any(_matches(item, pattern) for pattern in patterns.split()):
                mark = pytest.mark.xfail(reason=reason, strict=reason != BY_CHANCE)
                item.add_marker(mark, append=False)


def _makes_a_model(value):
    return hasattr(value, "fit") or "SGD" in getattr(value, "__name__", "")


def _matches(item, pattern):
    """Match a test's name and, after a colon, a part of its parameters' names."""
    name, _, part = pattern.partition(":")
    return item.originalname == f"test_{name}" and part in item.name.partition("[")[2]
