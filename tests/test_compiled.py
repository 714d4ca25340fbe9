import os
import subprocess
import sys

import numpy as np
import pytest

from snapline.compiled import SMALL_JOB, Kernel, compiled_as, each, summed


def double(value):
    return 2 * value


def halve(value):
    return value / 2


def _count_in_a_loop(values):
    count = 0
    for _ in values:
        count += 1
    return count


@compiled_as(_count_in_a_loop)
def count(values):
    return len(values.tolist())


@Kernel
def mean_of(function, values):
    total = 0.0
    for value in values:
        total += function(value)
    return total / count(values)


@pytest.mark.parametrize("steps", [1, SMALL_JOB + 1])
def test_both_forms_take_functions_and_call_helpers(steps):
    run = mean_of.for_job(steps)
    assert run(double, np.arange(5.0)) == 4
    assert run(halve, np.arange(5.0)) == 1
    assert np.isnan(run(double, np.array([1, np.nan])))


@Kernel
def sum_of_squares(values, start, stop):
    total = 0.0
    for j in each(start, stop):
        total += summed(values[j] * values[j])
    return total


@pytest.mark.parametrize("stop", [3, 4, 7, 8, 300])
def test_a_loop_by_slices_rounds_as_a_loop_by_entries(stop):
    values, expected = np.random.default_rng(0).lognormal(0, 3, 300), 0.0
    for value in values[3:stop]:
        expected += value * value
    assert sum_of_squares.plain(values, 3, stop) == expected
    assert sum_of_squares.in_order(1e9, values, 3, stop) == expected


KERNEL = """
import sys
from formula import formula, same
from snapline import compiled
from snapline.compiled import Kernel

@Kernel
def apply(inner, value):
    return formula(inner(value))

if (steps := float(sys.argv[1])) < 0:
    apply.in_order(1e9, same, 3.0)
elif steps:
    print(apply.for_job(steps)(same, 3.0), "numba" in sys.modules)
else:
    job = 0.8 * compiled.SMALL_JOB, (same, 3.0)
    print(apply._pays(*job), "numba" in sys.modules)
    print(1 + sum(not apply._pays(*job) for _ in range(20)), "jobs in Python")
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "main.py").write_text(KERNEL)

    def run(formula, steps, **environment):
        source = f"def same(x): return x\ndef formula(x): return {formula}\n"
        (tmp_path / "formula.py").write_text(source)
        command = [sys.executable, "-B", tmp_path / "main.py", str(steps)]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)} | environment
        return subprocess.check_output(command, env=environment, text=True).strip()

    return run


def test_a_small_job_never_loads_numba(run):
    assert run("x + 1", 10) == "4.0 False"


def test_the_cache_is_used_until_a_callee_in_another_file_changes(run):
    assert run("x + 1", 1e9) == "4.0 True"
    assert "data loaded" in run("x + 1", 1e9, NUMBA_DEBUG_CACHE="1")
    assert run("x + 2", 1e9) == "5.0 True"


def test_jobs_stay_in_python_until_they_outlast_the_wait_for_numba(run):
    assert run("x + 1", 0) == "False False\n7 jobs in Python"
    run("x + 1", -1)  # loading takes a sixth as long as compiling
    assert run("x + 1", 0) == "False False\n1 jobs in Python"


def test_a_small_job_of_another_type_does_not_wait_for_its_own_compilation():
    values = np.ones(9)
    sum_of_squares.in_order(1e9, values, 0, 9)
    assert sum_of_squares._pays(1, (values, 0, 9))
    assert not sum_of_squares._pays(1, (values.astype(np.float32), 0, 9))


def test_a_kernel_runs_where_no_cache_can_be_written(run, tmp_path):
    nowhere = {
        "NUMBA_CACHE_DIR": str(tmp_path / "main.py" / "cache"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    assert run("x + 1", 1e9, **nowhere) == "4.0 True"
