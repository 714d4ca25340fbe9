"""Ctrl-C stops a long fit early, and leaves the process ready for the next one.

All is measured in processor time against a whole fit, so load does not matter.
"""

import signal
import threading
import time

import pytest
import threadpoolctl
from sklearn.base import clone

import snapline as sl
from benchmarks.data import Dense
from snapline.data.threads import serial_blas


@pytest.fixture
def ctrl_c_after():
    """Return a function that schedules Ctrl-C's handler, in processor seconds."""
    previous = signal.signal(signal.SIGPROF, signal.default_int_handler)
    yield lambda seconds: signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, previous)


def threads_of_their_own():
    """The shared pool starts its threads as it needs them, and keeps them."""
    return set(threading.enumerate()) - serial_blas.pool._threads


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (sl.LogisticRegression(), Dense(60_000, 200, classes=20, correlation=0.9)),
        (sl.LinearRegression(), Dense(80_000, 600, correlation=0.9)),
    ],
    ids=["softmax", "least squares"],
)
@pytest.mark.slow
def test_ctrl_c_stops_a_long_fit(ctrl_c_after, model, data):
    X, y = data()
    clone(model).fit(X, y)  # so that no import or compilation is counted
    threads, pools = threads_of_their_own(), threadpoolctl.threadpool_info()
    start = time.process_time()
    clone(model).fit(X, y)
    whole = time.process_time() - start

    start = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        ctrl_c_after(whole / 5)
        model.fit(X, y)
    assert time.process_time() - start < whole / 2
    assert threads_of_their_own() <= threads
    assert threadpoolctl.threadpool_info() == pools
    assert not hasattr(model, "coef_")
    assert model.fit(X[:1000, :2], y[:1000]).predict(X[:3, :2]).shape == (3,)
