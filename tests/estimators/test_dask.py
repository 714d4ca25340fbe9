"""What is particular to Dask: laziness, traffic, lost workers and refusals."""

import os
import signal
import socket
import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import snapline as sl
from snapline.data import cluster as dask_parts
from snapline.data.cluster import DaskParts
from snapline.data.part_source import PartSource
from snapline.data.scheduler import connect


def examples(n_rows=200_000, n_columns=10):
    rng = da.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns), chunks=(n_rows // 8, -1))
    noise = rng.logistic(size=n_rows, chunks=n_rows // 8)
    return X, X @ np.linspace(-1, 1, n_columns) + noise > 0


def counted(X, calls):
    return X.map_blocks(lambda block: calls.append(1) or block, meta=X._meta)


def test_each_block_is_computed_once_for_x_and_y_and_predictions_wait():
    calls = []
    X = counted(examples()[0], calls)
    model = sl.LogisticRegression().fit(X, X[:, 0] + X[:, 1] ** 2 > 1)
    assert len(calls) == 8
    results = model.predict(X), model.predict_proba(X), model.predict_top_k(X, 2)
    assert len(calls) == 8
    results[1][:5].compute()
    assert len(calls) == 9


def test_lazy_predictions_stay_those_of_the_model_as_it_was():
    X = da.from_array(np.array([[-1.0], [1.0]]), 1)
    model = sl.LogisticRegression().fit(X, ["a", "b"])
    before = model.predict(X)
    model.fit(X, ["d", "c"])
    assert before.compute().tolist() == ["a", "b"]


def test_a_gap_in_new_rows_is_named_when_they_are_computed():
    X = np.ones((10, 2))
    X[7, 1] = np.nan
    model = sl.Ridge.from_parameters([1, 2], feature_names=["a", "b"])
    with pytest.raises(ValueError, match="NaN in row 7, column `b`"):
        model.predict(da.from_array(X, 3)).compute()
    frame = dd.from_pandas(pd.DataFrame(X, columns=["a", "b"]), npartitions=2)
    with pytest.raises(ValueError, match=r"partition 1: .* row 2, column `b`"):
        model.predict(frame).compute()
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["b", "a"]])


def test_a_frame_keeps_its_names_and_a_text_column_is_named():
    frame = pd.DataFrame({"a": [1, 2, 3, 5], "b": ["1", "2", "0", "x"]})
    frame = dd.from_pandas(frame, npartitions=2)
    assert sl.Ridge().fit(frame[["a"]], frame.a).feature_names_in_.tolist() == ["a"]
    with pytest.raises(ValueError, match="`b` is not numeric: row 3 holds 'x'"):
        sl.Ridge().fit(frame, frame.a)


@pytest.mark.parametrize(
    "model",
    [
        sl.SGDRegressor(),
        sl.Perceptron(),
        sl.LinearRegression(solver=sl.Adam()),
        sl.RidgeCV(store_cv_results=True),
        sl.RidgeCV(cv=2, scoring="neg_mean_absolute_error"),
    ],
)
def test_what_would_need_all_the_rows_here_is_refused(model):
    X, y = examples(800)
    with pytest.raises((TypeError, ValueError), match="Dask"):
        model.fit(X, y)


@pytest.mark.parametrize(
    "model", [sl.Ridge(), sl.Lasso(0.01), sl.LogisticRegression()], ids=type
)
def test_far_less_than_x_travels(client, model, monkeypatch):
    import cloudpickle

    X, y = client.persist([*examples(1_000_000)])
    sizes, get = [], client.get

    def measured(graph, keys, **options):
        results = get(graph, keys, **options)
        sizes.append(len(cloudpickle.dumps((graph, results))))
        return results

    monkeypatch.setattr(type(client), "get", lambda _, *a, **k: measured(*a, **k))
    model.fit(X, y)
    # A classifier starts from a fit to a sample of 2**20 entries, whatever X's size.
    sample = 8 * 2**20 * hasattr(model, "classes_")
    assert 0 < sum(sizes) < sample + X.nbytes / 20


@pytest.mark.slow
def test_a_worker_killed_in_mid_fit_does_not_change_the_answer(client, monkeypatch):
    X, y = examples()
    expected = sl.LogisticRegression().fit(X, y)
    victim, calls, reduce = min(client.run(os.getpid).values()), [], PartSource.reduce

    def deadly(source, visit, block_rows):
        calls.append(is_second := len(calls) == 1)

        def visit_or_die(rows):
            if is_second and os.getpid() == victim:
                os.kill(victim, signal.SIGKILL)
            return visit(rows)

        return reduce(source, visit_or_die, block_rows)

    monkeypatch.setattr(PartSource, "reduce", deadly)
    found = sl.LogisticRegression().fit(X, y)
    client.wait_for_workers(2, timeout=60)
    assert victim not in client.run(os.getpid).values()
    np.testing.assert_array_equal(found.coef_, expected.coef_)


@pytest.mark.parametrize("connected", [False, True])
def test_many_parts_add_up_in_order(connected, request):
    if connected:
        request.getfixturevalue("client")
    assert (dask_parts._client() is not None) == connected
    parts = DaskParts.from_loaders(lambda i=i: [i] for i in range(70))
    assert parts.total() == parts.keep().total() == list(range(70))
    assert list(parts.pick([3, 3, 1])) == [[3], [3], [1]]


def test_connect_uses_the_scheduler_for_a_while(cluster):
    with connect(cluster.scheduler_address):
        assert os.getpid() not in DaskParts.from_loaders([os.getpid]).gather()
    assert dask_parts._client() is None


@pytest.mark.parametrize("listens", [False, True])
def test_an_unreachable_scheduler_is_named_within_seconds(listens, monkeypatch):
    monkeypatch.setattr("snapline.data.scheduler._CONNECT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        address, began = f"127.0.0.1:{silent.getsockname()[1]}", time.monotonic()
        with pytest.raises(ConnectionError, match=address), connect(address):
            pass
    assert time.monotonic() - began < 20


def test_a_cluster_without_snapline_gets_one_message(client, monkeypatch):
    monkeypatch.setattr(client, "run", lambda _: {"tcp://127.0.0.1:1": False})
    with pytest.raises(ImportError, match="not installed on the worker tcp:"):
        sl.Ridge().fit(da.ones((8, 2), chunks=4), np.arange(8.0))
