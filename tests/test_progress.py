import sys

import pytest

import snapline as sl
from snapline import progress
from tests.problems import draw


@pytest.mark.parametrize("terminal", [True, False])
def test_a_long_fit_draws_only_in_a_terminal_and_cleans_up(
    terminal, monkeypatch, capsys
):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    sl.LogisticRegression().fit(*draw(0, 100, 2, 2, awkward=False))
    out, err = capsys.readouterr()
    assert not out
    assert ("LogisticRegression 0s step 1" in err) == terminal
    assert not terminal or err.split("\r")[-2].isspace()


def test_a_quick_job_draws_nothing(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 3600)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.Progress("job"):
        progress.report("working", 0.5)
    assert not capsys.readouterr().err
