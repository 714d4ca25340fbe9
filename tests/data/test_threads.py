from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from snapline.data.threads import serial_blas


def counts():
    return {
        own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"
    }


@pytest.fixture
def elsewhere():
    """Call a function on one other thread, after this one has held the limit."""
    with serial_blas:
        pass
    with ThreadPoolExecutor(1) as pool:
        yield lambda function, *values: pool.submit(function, *values).result()


def test_any_thread_can_set_the_limit_and_another_restore_it(elsewhere):
    before = counts()
    elsewhere(serial_blas.__enter__)
    during = counts()
    serial_blas.__exit__()
    assert (during, counts()) == ({1}, before)


def test_the_users_other_threads_can_still_set_limits(elsewhere):
    def limited():
        with threadpool_limits(1, "blas"):
            return counts()

    assert elsewhere(limited) == {1}
