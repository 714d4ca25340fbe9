"""However a table is cut, and wherever it lies, it gives one model."""

import os
import signal
import threading

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import snapline as sl
from snapline.cli import app
from snapline.tables.learning.dataset import Dataset
from snapline.tables.reading import read_by_workers

COLUMNS = ["id", "price", "year", "home", "size", "hour", "day"]


def assert_same(found, expected):
    assert found.encoding == expected.encoding
    assert found.classes == expected.classes
    ours, theirs = found.record, expected.record
    assert ours.penalty.kind == theirs.penalty.kind
    assert ours.penalty.alpha == pytest.approx(theirs.penalty.alpha)
    np.testing.assert_allclose(found.coef, expected.coef, 1e-6, 1e-9)
    np.testing.assert_allclose(found.intercept, expected.intercept, 1e-6)
    assert found.threshold == pytest.approx(expected.threshold)
    assert found.scores == pytest.approx(expected.scores, rel=2e-3)
    assert (ours.columns, ours.leaks) == (theirs.columns, theirs.leaks)
    assert (ours.rows_used, ours.class_rows) == (theirs.rows_used, theirs.class_rows)
    terms = (pd.DataFrame(each.terms) for each in (found, expected))
    pd.testing.assert_frame_equal(*terms, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("amount", {}),
        ("amount", {"penalty": "none", "weight": "copies"}),
        ("amount", {"penalty": "ridge", "weight": "share", "group": "shop"}),
        ("amount", {"penalty": "lasso", "degree": 3, "time": "day"}),
        ("amount", {"penalty": "elasticnet", "interact": [("home", "price")]}),
        ("amount", {"keep": "shop", "ordinal": {"size": ["small", "medium", "large"]}}),
        ("status", {"threshold": "f1"}),
        ("status", {"penalty": "none", "weight": "copies", "time": "day"}),
        ("status", {"penalty": "ridge", "group": "hour", "degree": 2}),
        ("status", {"penalty": "lasso", "threshold": "recall=0.9"}),
        ("grade", {}),
        ("grade", {"penalty": "elasticnet", "weight": "share"}),
    ],
)
def test_files_sorted_by_the_target_give_the_model_of_the_frame(
    sales, write_files, target, options
):
    named = [options[key] for key in ("weight", "group", "keep") if key in options]
    frame = sales[[*dict.fromkeys([*COLUMNS, *named, target])]]
    frame = frame.sort_values(target, na_position="first", ignore_index=True)
    frame["id"] = frame.index
    frame.loc[len(frame) - 9 :, "home"] = "boat"  # only the last file has it
    if target != "amount":
        frame.loc[[3000, 12_000], "home"] = "boat"  # so that it separates nothing
    expected = sl.fit(frame, target, **options)
    with sl.memory_budget("4MB"):
        assert_same(sl.fit(write_files(frame), target, **options), expected)
    assert "home=boat" in expected.term_names
    assert "id" not in expected.term_names


def test_csv_files_give_the_model_of_the_frame(sales, write_files):
    frame = sales[[*COLUMNS, "grade"]].copy()
    frame.loc[len(frame) - 12 :, "grade"] = "d"  # a class of the last file alone
    expected = sl.fit(frame, "grade")
    with sl.memory_budget("4MB"):
        assert_same(sl.fit(f"{write_files(frame, 'csv')}/*.csv", "grade"), expected)
    assert expected.record.class_rows[-1] == 12


def unevenly(frame):
    import dask.dataframe as dd

    edges = (np.array([0, 0, 0.001, 0.5, 0.5, 0.6, 1]) * len(frame)).astype(int)
    parts = [frame[edges[i] : edges[i + 1]] for i in range(len(edges) - 1)]
    return dd.from_map(lambda part: part, parts, meta=frame[:0])


@pytest.mark.parametrize("rows", [300, 24_000])
@pytest.mark.parametrize("target", ["amount", "status"])
def test_a_dask_frame_gives_the_model_of_the_pandas_frame(sales, target, rows):
    frame = sales[[*COLUMNS, target]][:rows]
    assert_same(sl.fit(unevenly(frame), target), sl.fit(frame, target))


@pytest.mark.parametrize("target", ["amount", "status"])
def test_a_cluster_gives_the_model_of_the_frame(sales, write_files, cluster, target):
    from distributed import Client

    frame = sales[[*COLUMNS, target]]
    expected = sl.fit(frame, target)
    with Client(cluster):
        assert_same(sl.fit(unevenly(frame), target), expected)
        with read_by_workers():
            assert_same(sl.fit(write_files(frame), target), expected)


@pytest.mark.slow
def test_a_worker_killed_in_mid_fit_changes_nothing(sales, cluster, monkeypatch):
    from distributed import Client

    frame = sales[[*COLUMNS, "status"]]
    expected, training, killed = sl.fit(frame, "status"), Dataset.training, []
    once = threading.Lock()  # folds are prepared side by side

    def kill_and_go_on(*arguments):
        if once.acquire(blocking=False):
            holder = max(held := client.has_what(), key=lambda each: len(held[each]))
            assert held[holder]
            killed.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[0], signal.SIGKILL)
        return training(*arguments)

    monkeypatch.setattr(Dataset, "training", kill_and_go_on)
    with Client(cluster) as client:
        assert_same(sl.fit(unevenly(frame), "status"), expected)
        client.wait_for_workers(2)
    assert killed


def test_the_command_streams_within_a_budget_or_on_a_cluster(
    sales, write_files, cluster, tmp_path
):
    frame = sales[[*COLUMNS, "status"]]
    expected, folder = sl.fit(frame, "status"), write_files(frame)
    saved, page = tmp_path / "model.json", tmp_path / "report.html"
    for where in ["--memory", "4MB"], ["--scheduler", cluster.scheduler_address]:
        arguments = ["fit", folder, "--target", "status", "--save", saved, *where]
        arguments += ["--report", page] * ("--memory" in where)
        result = CliRunner().invoke(app, [*map(str, arguments)])
        assert result.exit_code == 0, result.output
        assert_same(sl.load(saved), expected)
        saved.unlink()
    assert "a sample of" in page.read_text()


def test_a_scheduler_that_goes_away_is_named(sales, write_files, monkeypatch):
    from distributed import LocalCluster

    doomed = LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    address, measure = doomed.scheduler_address, Dataset._measure_pieces

    def close_and_go_on(*arguments):
        doomed.close()
        return measure(*arguments)

    monkeypatch.setattr(Dataset, "_measure_pieces", close_and_go_on)
    arguments = [str(write_files(sales)), "--target", "amount", "--scheduler", address]
    result = CliRunner().invoke(app, ["fit", *arguments])
    assert result.exit_code == 2
    assert f"`{address}` went away" in result.output


def test_a_lasso_with_many_optima_takes_the_same_one(sales, write_files):
    frame = sales[["price", "year", "home", "day"]].assign(signed=sales["day"])
    signal = sales["amount"] + 5 * (sales["day"].dt.day_of_week == 4)
    frame["band"] = np.digitize(signal, [85, 100, 115])
    expected = sl.fit(frame, "band", penalty="lasso")
    with sl.memory_budget("2MB"):
        assert_same(sl.fit(write_files(frame), "band", penalty="lasso"), expected)
    used = {term["term"] for term in expected.terms if term["estimate"]}
    assert "day on Friday" in used
    assert not any(name.startswith("signed") for name in used)
