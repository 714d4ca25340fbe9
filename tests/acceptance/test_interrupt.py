"""Ctrl-C stops a long fit, and leaves the process fit for the next one."""

import os
import signal
import threading
import time

import pytest
import threadpoolctl

import snapline as sl
from benchmarks.data import Dense

PATIENCE = 2  # seconds; generous, as this checks for a hang and is not a timing


@pytest.fixture
def ctrl_c():
    """Return a timer that sends Ctrl-C, which a background job would else ignore."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
    yield timer
    timer.cancel()
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (sl.LogisticRegression(C=100), Dense(30_000, 500, classes=100)),
        (sl.LinearRegression(), Dense(20_000, 4000)),
    ],
    ids=["softmax", "least squares"],
)
def test_ctrl_c_stops_a_long_fit(ctrl_c, model, data):
    X, y = data()
    threads, pools = set(threading.enumerate()), threadpoolctl.threadpool_info()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        ctrl_c.start()
        model.fit(X, y)
    for thread in set(threading.enumerate()) - threads:
        thread.join(PATIENCE)
    assert time.monotonic() - start < ctrl_c.interval + PATIENCE
    assert not hasattr(model, "coef_")
    assert threadpoolctl.threadpool_info()[: len(pools)] == pools
    assert model.fit(X[:1000, :2], y[:1000]).predict(X[:3, :2]).shape == (3,)
