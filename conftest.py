"""Make every test and doctest repeatable."""

import numpy as np
import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """`random_state=None` draws from NumPy's global generator."""
    np.random.seed(0)
