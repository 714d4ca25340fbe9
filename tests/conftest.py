"""Fixtures for data kept outside the repository. In CI, a skipped test fails."""

import importlib.util
import os
from pathlib import Path

import pytest

from snapline import datasets
from snapline.datasets.fashion import DEBIAN_FOLDER

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data and cases that lies beside the repository."""
    if not (SHARED / "hard_cases.py").is_file():
        pytest.skip(f"the reference material is not in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def hard_cases(shared):
    """The module of hard cases, with its 100-digit reference solvers."""
    return imported(shared / "hard_cases.py")


@pytest.fixture(scope="session")
def table_cases(shared):
    """The module of everyday tables and calls on which a fit can go wrong."""
    return imported(shared / "table_cases.py")


def imported(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="session")
def fashion_mnist():
    """(X, y), (X_test, y_test), with rows of 784 float32 pixels in [0, 1]."""
    if not DEBIAN_FOLDER.is_dir():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")
    return datasets.fashion_mnist(DEBIAN_FOLDER)


def fail_if_skipped_in_ci(report):
    # An expected failure also counts as skipped.
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))


@pytest.fixture
def encoders(tmp_path, monkeypatch):
    """The default encoders, fetched, with an empty cache of embeddings."""
    from snapline.tables.embedding import pretrained

    try:
        names = pretrained.DEFAULTS.items()
        found = {kind: pretrained.find_encoder(name) for kind, name in names}
    except ValueError as error:
        pytest.skip(str(error))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return found


@pytest.fixture(scope="session")
def cluster():
    """A real Dask cluster of two worker processes, which no test uses unasked."""
    import dask
    from distributed import LocalCluster

    # It idles through most of the tests, where its monitors would slow them.
    quiet = {
        "distributed.worker.profile.enabled": False,
        "distributed.admin.tick.interval": "1s",
        "distributed.admin.system-monitor.interval": "10s",
        "distributed.admin.system-monitor.gil.enabled": False,
        "distributed.worker.memory.monitor-interval": "2s",
    }
    with (
        dask.config.set(quiet),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as running,
    ):
        yield running


@pytest.fixture
def client(cluster):
    """Sends Dask's work to the cluster, for one test."""
    from distributed import Client

    with Client(cluster) as connected:
        yield connected
