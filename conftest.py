"""Make every test and doctest repeatable."""

import gc

import numpy as np
import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """`random_state=None` draws from NumPy's global generator."""
    np.random.seed(0)


def pytest_collection_finish():
    """Spare each garbage collection a long walk over the imported libraries."""
    gc.freeze()
