import itertools
import multiprocessing
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from snapline.data import threads
from snapline.data.threads import serial_blas, sum_over_ranges


def counts():
    return {
        own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"
    }


def limited():
    with threadpool_limits(1, "blas"):
        return counts()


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
    assert elsewhere(limited) == {1}


@pytest.mark.parametrize("call", range(2))
def test_ctrl_c_amid_a_change_of_limit_restores_it(monkeypatch, elsewhere, call):
    library, calls = threads._blas().lib_controllers[0], itertools.count()
    set_threads = library.set_num_threads

    def interrupted(count):
        if next(calls) == call:
            raise KeyboardInterrupt
        set_threads(count)

    before = counts()
    monkeypatch.setattr(library, "set_num_threads", interrupted)
    with pytest.raises(KeyboardInterrupt), serial_blas:
        pass
    assert (counts(), serial_blas.holders) == (before, 0)
    assert elsewhere(limited) == {1}


@pytest.mark.parametrize("end", [threads.Background.result, threads.Background.abandon])
def test_a_task_that_is_still_queued_lets_go_of_its_data(monkeypatch, end):
    def function(value):
        return value

    free, kept = threading.Event(), weakref.ref(function)
    with ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(serial_blas, "pool", pool)
        pool.submit(free.wait)
        end(threads.Background(function, 1))
        del function
        left = kept()
        free.set()
    assert left is None


def add_up_nested():
    def inner(start, stop):
        return sum_over_ranges(lambda a, b: (b - a) * (stop - start), 10, 2)

    assert sum_over_ranges(inner, 100, 10) == 1000


def test_passes_can_nest_and_a_forked_child_gets_threads_of_its_own():
    add_up_nested()
    child = multiprocessing.get_context("fork").Process(
        target=add_up_nested, daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_pass_can_outlive_the_main_thread():
    program = """
import atexit
from snapline.data import threads
from snapline.data.threads import Background, sum_over_ranges
atexit.register(lambda: print(sum_over_ranges(min, 4, 1), Background(abs, -7).result()))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert done.stdout.split() == [b"6", b"7"], done.stderr


@pytest.mark.parametrize("n_rows", [1, 10**6, 10**9])
def test_columns_come_back_in_order_however_they_are_shared(n_rows):
    assert threads.map_columns(str, range(7), n_rows) == [*"0123456"]
