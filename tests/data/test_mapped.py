import subprocess
import sys

import numpy as np
import pytest

import snapline as sl
from snapline.data import mapped

X = np.random.default_rng(0).integers(-99, 99, (9000, 40))


@pytest.fixture(autouse=True)
def small_budget():
    with sl.memory_budget("1MB"):
        yield


def opened(folder, values, mode="r"):
    np.save(folder / "X.npy", values)
    return np.load(folder / "X.npy", mmap_mode=mode)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f8", "f4", "i2", ">f8"])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[500::2, 1:-1], np.s_[::-1, ::-1]])
def test_rows_and_columns_are_those_of_the_array(tmp_path, order, dtype, part):
    view = mapped.streamed(opened(tmp_path, X.astype(dtype, order))[part])
    assert isinstance(view, mapped.Mapped)
    columns = np.array([30, 2, 2, 9])
    for rows in (np.s_[5:20], np.s_[100:4000], np.array([4000, 3, 3, 900]), np.s_[:0]):
        np.testing.assert_array_equal(view[rows], X[part][rows])
        np.testing.assert_array_equal(
            view.select(columns).select(slice(1, 4))[rows], X[part][rows][:, [2, 2, 9]]
        )
    assert view[:5].dtype.isnative


@pytest.mark.parametrize("mode", ["r+", "c"])
def test_changes_that_were_not_saved_survive_a_fit(tmp_path, mode):
    changed = opened(tmp_path, X, mode)
    changed[:, 0] = X[:, 1] + X[:, 2] ** 2
    expected = np.array(changed)
    sl.Ridge().fit(changed, X[:, 3])
    np.testing.assert_array_equal(changed, expected)


@pytest.mark.parametrize(
    "model", [sl.Ridge(), sl.Lasso(), sl.SGDRegressor(shuffle=False)]
)
def test_wide_rows_give_the_answer_in_memory(tmp_path, model):
    wide = X.T[:, :1500] / 50
    expected = model.fit(wide, X[0]).coef_
    found = model.fit(opened(tmp_path, wide), X[0]).coef_
    np.testing.assert_allclose(found, expected, 1e-6, 1e-10)


PEAK = """
import re, sys, numpy as np, snapline as sl

def memory(field):
    status = open("/proc/self/status").read()
    return 1024 * int(re.search(field + r":\\s*(\\d+)", status)[1])

X, y, labels = (np.load(f"{sys.argv[1]}/{n}.npy", mmap_mode="r") for n in "Xyl")
ridge, logistic = sl.Ridge(), sl.LogisticRegression()
for rows in (slice(2000), slice(None)):  # the first loads the libraries
    open("/proc/self/clear_refs", "w").write("5")
    before = memory("VmRSS")
    with sl.memory_budget("80MB"):
        ridge.fit(X[rows], y[rows]).score(X[rows], y[rows])
        logistic.fit(X[rows], labels[rows])
print(memory("VmHWM") - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "shape, dtype, order", [((800_000, 40), "f4", "F"), ((12_000_000, 2), "i4", "C")]
)
@pytest.mark.slow
def test_the_peak_stays_within_the_budget(tmp_path, shape, dtype, order):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 9, shape, np.int8)
    y = values[:, 0] + rng.integers(0, 9, len(values), np.int8)
    np.save(tmp_path / "X.npy", values.astype(dtype, order))
    np.save(tmp_path / "y.npy", y)
    np.save(tmp_path / "l.npy", y > 8)
    peak = subprocess.check_output([sys.executable, "-c", PEAK, tmp_path])
    (tmp_path / "X.npy").unlink()
    assert int(peak) < 80e6
