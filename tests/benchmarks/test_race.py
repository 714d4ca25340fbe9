"""The harness must count only peers that are right, and must see a wrong answer."""

import sys
import time
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import objectives, page, race, report
from benchmarks.race import Race, Result, Row
from benchmarks.rows import all_rows

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")


class Fake:
    """A model whose objective is 1 + tol."""

    def __init__(self, tol=0.0, work=int):
        self.tol, self.work = tol, work

    def fit(self, X, y):
        if len(X) > race.WARM_UP_ROWS:
            self.work()
        return self


def data():
    return np.zeros((4000, 1)), np.zeros(4000)


def row(ours=Fake, **peers):
    return Row("row", 2, data, ours, peers, lambda model, X, y: 1 + model.tol)


@pytest.fixture(autouse=True)
def few_repeats(monkeypatch):
    monkeypatch.setattr(race, "REPEAT_SECONDS", 0)


@pytest.mark.parametrize(
    ("ours", "peers", "verdict"),
    [
        ((1, 5), [(1.5, 5.001), (3, 5.0001), (4, 5)], ("3.00x", "met")),
        ((1, 5), [(1.999, 5)], ("1.99x", "MISSED")),
        ((1, 5.001), [(9, 5)], ("-", "WRONG")),
        ((1, 5), [(9, 6)], ("-", "no right peer")),
    ],
)
def test_only_right_answers_count(ours, peers, verdict):
    finished = Race(row(), Result("ours", *ours), [Result("", *p) for p in peers])
    assert report.verdict(finished) == verdict


def test_a_peer_that_stops_short_tries_a_tighter_tolerance():
    finished = race.run(row(loose=partial(Fake, tol=5e-3)), limit=30)
    assert finished.rival.name == "loose, tol / 100"


def test_a_slow_peer_gives_a_lower_bound_and_a_broken_one_is_named():
    slow = partial(Fake, work=partial(time.sleep, 600))
    finished = race.run(row(slow=slow, broken=partial(Fake, work=lambda: 1 / 0)), 0.5)
    assert report.verdict(finished)[0].startswith(">")
    assert "> 0.5 s, slow" in report.summary([finished])
    assert "ZeroDivisionError" in report.details(finished)


def test_memory_that_is_freed_before_the_fit_ends_is_seen():
    greedy = partial(Fake, work=partial(np.ones, 10_000_000))
    ours = race.run(row(greedy), limit=30).ours
    assert ours.extra_bytes == pytest.approx(80e6, rel=0.1)
    assert "OVER" in report.memory(ours)


def test_the_objectives_match_sums_done_by_hand():
    model = SimpleNamespace(coef_=[2.0, -1.0], intercept_=1.0)
    X, y = np.array([[1.0, 0.0], [0.0, 1.0]]), np.array([1, 0])  # scores 3 and 0
    assert objectives.ridge(model, X, y, alpha=2) == 4 + 2 * 5
    assert objectives.lasso(model, X, y, alpha=2) == 4 / 4 + 2 * 3
    loss = np.log1p(np.exp(-3)) + np.log(2)
    assert objectives.logistic(model, X, y, C=2) == pytest.approx(loss + 5 / 4)
    assert objectives.logistic(model, X, y, 2, 1) == pytest.approx(loss + 3 / 2)


def test_every_row_has_its_own_name():
    names = [row.name for _, row in all_rows()]
    assert len(set(names)) == len(names) > 0


def test_recording_replaces_one_line_of_the_page(tmp_path):
    path = tmp_path / "speed.md"
    stale = "| gone | 1 s | 2 s, peer | 2.00x | 2x, met | - |\n"
    path.write_text(f"Before\n\n{page.HEADER}{stale}\nAfter\n")
    rows = [("engine", replace(row(), name=name)) for name in ("first", "second")]
    for position, seconds in [(1, 3.0), (0, 5.0), (0, 0.5)]:
        peers = [Result("peer", seconds, 1.0)]
        page.record(Race(rows[position][1], Result("us", 1.0, 1.0), peers), rows, path)
    assert path.read_text().endswith(
        "| first | 1 s | 0.5 s, peer | 0.50x | 2x, MISSED | - |\n"
        "| second | 1 s | 3 s, peer | 3.00x | 2x, met | - |\n\nAfter\n"
    )
    assert "gone" not in path.read_text()
    bars = [bar for ax in page.draw(path).axes for bar in ax.patches][:2]
    assert [1 + bar.get_width() for bar in bars] == [0.5, 3]


@pytest.mark.parametrize(
    ("ours", "peer", "outcome"),
    [(1.1, 0.2, "met"), (1.3, 0.2, "MISSED"), (29, 10, "met"), (31, 10, "MISSED")],
)
def test_a_small_job_may_be_a_millisecond_or_three_times_slower(ours, peer, outcome):
    finished = Race(row(), Result("", ours / 1000, 5), [Result("", peer / 1000, 5)])
    assert report.verdict(finished)[1] == outcome


def test_every_row_checks_its_answer():
    for topic, row in all_rows():  # smooths have no one optimum, and face the truth
        assert row.tolerance <= (0.1 if topic == "smooths" else 0.05)
