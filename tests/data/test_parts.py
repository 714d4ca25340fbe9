import glob
import os
import subprocess
import sys
import tempfile
import tracemalloc

import numpy as np
import pytest

from snapline.data import budget
from snapline.data.parts import LocalParts

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def pieces(count=20):
    return (np.full((100, 500), float(i)) for i in range(count))


def open_files():
    """Count nameless files only: a cluster's sockets come and go meanwhile."""
    links = map(os.path.realpath, glob.glob("/proc/self/fd/*"))
    return sum(link.endswith(" (deleted)") for link in links)


def test_map_is_lazy_and_keep_computes_once():
    calls = []
    parts = LocalParts.kept(range(7)).map(
        lambda i, j: calls.append(i) or i * j, range(7)
    )
    assert not calls
    kept = parts.keep()
    assert kept.gather() == [i * i for i in range(7)]
    assert (kept.total(), kept[3], kept.pick([6, 1]).gather()) == (91, 9, [36, 1])
    assert sorted(calls) == list(range(7))


def test_pieces_past_the_budget_leave_memory_and_come_back_whole():
    with budget.memory_budget("4MB"):
        tracemalloc.start()
        kept = LocalParts.kept((p, p.T, p[::2], "text") for p in pieces())
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert held < 1.2e6
    for piece, expected in zip(kept, pieces(), strict=True):
        np.testing.assert_equal(piece, (expected, expected.T, expected[::2], "text"))


@on_linux
def test_the_file_has_no_name_and_goes_with_the_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = open_files()
    with budget.memory_budget("1MB"):
        sums = LocalParts.kept(pieces()).map(np.sum)
    assert open_files() == before + 1
    assert not list(tmp_path.iterdir())
    assert sums.total() == 50_000 * 190
    del sums
    assert open_files() == before


@on_linux
def test_ctrl_c_gives_the_space_back_at_once():
    def interrupted():
        yield from pieces()
        raise KeyboardInterrupt

    before = open_files()
    with budget.memory_budget("1MB"), pytest.raises(KeyboardInterrupt) as _traceback:
        LocalParts.kept(interrupted())
    assert open_files() == before


@on_linux
def test_a_full_disk_names_the_folder_and_leaves_nothing(tmp_path):
    script = """
import resource
from snapline.data import budget, parts
budget.memory_budget("1MB")
resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))
parts.LocalParts.kept(bytes(400_000) for _ in range(9))
"""
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert f"Cannot write temporary data to `{tmp_path}`" in run.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "size, count", [("500MB", 5e8), ("1.5 gb", 1.5e9), ("2G", 2e9), (3e6, 3e6)]
)
def test_sizes_are_read_as_people_type_them(size, count):
    assert budget.to_bytes(size) == count


@pytest.mark.parametrize("size", ["lots", "500", "-1GB", "", float("nan")])
def test_a_bad_size_is_refused(size):
    with pytest.raises(ValueError, match="500MB"):
        budget.memory_budget(size)
