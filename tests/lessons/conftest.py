import importlib

import matplotlib.pyplot as plt
import pytest

from benchmarks import browser as tools
from snapline.lessons.catalogue import LESSONS


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(params=LESSONS, ids=lambda lesson: lesson.name)
def lesson(request):
    return request.param


@pytest.fixture
def exercises(lesson):
    """The lesson's exercises, by the names that its notebook uses."""
    module = importlib.import_module(f"snapline.lessons.exercises.{lesson.path.stem}")
    return {
        name: each
        for name, each in vars(module).items()
        if name.isupper() and hasattr(each, "solution")
    }


@pytest.fixture(scope="module")
def address():
    """Where `snapline lessons` serves. It must also end cleanly on Ctrl-C."""
    with tools.served() as address:
        yield address
