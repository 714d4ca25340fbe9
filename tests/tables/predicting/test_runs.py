import errno
import json
import os
import signal
import subprocess
import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import snapline as sl
from snapline.models.scores import totals
from snapline.models.scores.predictions import Predictions


@pytest.fixture
def new(loans):
    """Sorted by the target, with whole pieces unlabelled and surprises at both ends."""
    frame = pd.concat([loans] * 8).sort_values("status", ignore_index=True)
    frame["income"] += np.arange(len(frame))
    frame["share"] = np.linspace(0, 3.5, len(frame))
    frame.loc[1000:2199, ["status", "amount"]] = None
    frame.loc[[1, len(frame) - 1], "home"] = ["van", "boat"]
    return frame


@pytest.fixture
def model(loans):
    return sl.fit(loans.assign(share=1.0), "status", drop="amount", weight="share")


def said(function, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return function(*arguments), [str(each.message) for each in caught]


def test_streamed_scores_and_warnings_are_those_of_all_rows(model, new, tmp_path):
    new.to_csv(tmp_path / "new.csv", index=False)
    known = new[new["status"].notna()]
    chance = said(model.predict_proba, known)[0][:, 1]
    y, weights = known["status"] == model.classes[1], {"sample_weight": known["share"]}
    with sl.memory_budget("1MB"):
        result, notes = said(model.evaluate, tmp_path / "new.csv")
    assert result["rows"] == len(known) - 1
    expected = {
        "roc_auc": metrics.roc_auc_score(y, chance, **weights),
        "log_loss": metrics.log_loss(y, chance, **weights),
        "f1": metrics.f1_score(y, chance >= model.threshold, **weights),
    }
    assert {name: result["scores"][name] for name in expected} == pytest.approx(
        expected
    )
    assert notes[:2] == [
        "1,200 rows without a value of `status` left out.",
        "1 row with a `share` of 0 left out.",
    ]
    assert "`home` has 2 rows with an unseen level (`boat` and `van`)" in notes[2]


def test_streamed_regression_scores_far_from_zero(loans, new):
    model = sl.fit(loans.assign(amount=loans["amount"] + 1e11), "amount", drop="status")
    new["amount"] += 1e11
    known = new[new["amount"].notna()]
    with sl.memory_budget("1MB"):
        r2 = said(model.evaluate, new)[0]["scores"]["r2"]
    assert r2 == pytest.approx(
        metrics.r2_score(known["amount"], said(model.predict, known)[0])
    )


def test_roc_auc_in_bounded_memory_does_not_depend_on_the_pieces(monkeypatch):
    monkeypatch.setattr(totals, "MOST_RANKS", 2000)
    rng = np.random.default_rng(0)
    chance = 1 / (1 + np.exp(-rng.normal(6, 3, 50_000)))
    y, both = (rng.random(50_000) < chance).astype(int), np.c_[1 - chance, chance]

    def auc(n_pieces):
        first, *others = (
            Predictions.of(y[rows], np.ones(len(rows)), both[rows], 0.5).totals()
            for rows in np.array_split(np.arange(len(y)), n_pieces)
        )
        total = sum(others, first)
        assert len(total.ranking.keys) <= 2000
        return totals.final_scores(total, None)["roc_auc"]

    assert auc(1) == auc(7) == auc(60)
    assert auc(7) == pytest.approx(metrics.roc_auc_score(y, chance), abs=1e-4)


@pytest.mark.parametrize("name", ["o.csv", "o.tsv.gz", "o.parquet"])
def test_streamed_predictions_keep_every_row_in_order(model, new, tmp_path, name):
    new.to_parquet(tmp_path / "new.parquet")
    with sl.memory_budget("1MB"):
        said(model.write_predictions, tmp_path / "new.parquet", out := tmp_path / name)
    separator = "\t" if "tsv" in name else ","
    written = pd.read_parquet(out) if "par" in name else pd.read_csv(out, sep=separator)
    pd.testing.assert_frame_equal(written[new.columns], new)
    chances = said(model.predict_proba, new)[0]
    np.testing.assert_allclose(
        written[f"probability_{model.classes[1]}"], chances[:, 1]
    )


@pytest.mark.filterwarnings("ignore:.*(unseen|left out)")
def test_a_dask_frame_is_predicted_lazily(model, new, tmp_path):
    import dask.dataframe as dd

    calls = []
    partitions = [new[900:2000], new[:0], new[2000:]]
    frame = dd.from_map(
        lambda i: calls.append(i) or partitions[i], range(3), meta=new[:0]
    )
    labels, chances = model.predict(frame), model.predict_proba(frame)
    assert not calls
    np.testing.assert_array_equal(labels.compute(), model.predict(new[900:]))
    np.testing.assert_allclose(chances.compute(), model.predict_proba(new[900:]))
    assert model.write_predictions(frame, tmp_path / "o.csv") == len(new) - 900
    with pytest.raises(ValueError, match="needs `home`"):
        model.predict(frame.drop(columns="home"))


def test_free_text_is_counted_a_few_rows_at_a_time():
    rng = np.random.default_rng(0)
    texts = [" ".join(row) for row in rng.choice(["good", "bad", "so", "it"], (300, 9))]
    frame = pd.DataFrame({"text": texts, "y": [t.count("good") / 2 for t in texts]})
    model = sl.fit(frame, "y", ngrams="text")
    frame.loc[250, "text"] = None
    with sl.memory_budget("1MB"):
        predicted, notes = said(model.predict, frame)
    np.testing.assert_allclose(predicted, said(model.predict, frame)[0])
    assert notes[0].endswith("row 251 of the dataframe.")


def test_a_reader_that_leaves_early_is_no_error(folder):
    line = command("predict", "m.json", "new.csv", "--out", "/dev/stdout")
    with subprocess.Popen(
        line, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline().startswith(b"income,")
        process.stdout.close()
        assert not process.stderr.read()


def command(*arguments):
    return [sys.executable, "-m", "snapline", *map(str, arguments)]


@pytest.fixture
def folder(model, new, tmp_path, monkeypatch):
    model.save(tmp_path / "m.json")
    new.to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "scratch").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    return tmp_path


def test_the_commands_run_on_a_scheduler(folder, model, new, cluster):
    where = ["--scheduler", cluster.scheduler_address, "--memory", "2MB"]
    printed = subprocess.check_output(
        command("evaluate", "m.json", "new.csv", "--json", *where)
    )
    scores = said(model.evaluate, new)[0]["scores"]
    assert json.loads(printed)["scores"] == pytest.approx(scores)
    subprocess.check_call(
        command("predict", "m.json", "new.csv", "--out=o.csv", *where)
    )
    assert list(pd.read_csv("o.csv")["prediction"]) == list(said(model.predict, new)[0])


@pytest.mark.parametrize("name", ["o.csv", "o.parquet"])
def test_a_full_disk_leaves_the_old_output(folder, name):
    resource = pytest.importorskip("resource")
    (folder / name).write_text("old")
    ended = subprocess.run(
        command("predict", "m.json", "new.csv", "--out", name, "--memory", "1MB"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (70_000, 70_000)),
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 2
    assert ended.stderr.startswith("Error: Cannot write")
    assert f": {os.strerror(errno.EFBIG)}." in ended.stderr
    assert (folder / name).read_text() == "old"
    assert sorted(os.listdir()) == ["m.json", "new.csv", name, "scratch"]
    assert not os.listdir("scratch")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_ctrl_c_or_kill_leaves_nothing(folder, new, stop):
    pd.concat([new] * 20).to_csv("new.csv.gz", index=False)
    line = command("predict", "m.json", "new.csv.gz", "--out=o.csv", "--memory=1MB")
    # A shell's background job ignores Ctrl-C, and hands that on to its children.
    heed = partial(signal.signal, stop, signal.SIG_DFL)
    with subprocess.Popen(line, stderr=subprocess.PIPE, preexec_fn=heed) as process:
        while process.poll() is None and not any(folder.glob(".draft*")):
            time.sleep(0.005)
        process.send_signal(stop)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 128 + stop
    assert sorted(os.listdir()) == ["m.json", "new.csv", "new.csv.gz", "scratch"]
    assert not os.listdir("scratch")


def test_an_output_may_not_be_one_of_a_folders_inputs(folder):
    line = command("predict", "m.json", ".", "--out", "new.csv")
    assert "overwritten" in subprocess.run(line, capture_output=True, text=True).stderr


def test_a_row_of_totals_is_not_scored(loans):
    frame = loans[["income", "amount"]]
    model, totalled = (
        sl.fit(frame, "amount"),
        pd.concat([frame, frame.sum().to_frame().T]),
    )
    with pytest.warns(UserWarning) as said:
        assert model.evaluate(totalled) == model.evaluate(frame)
    assert "totals" in (note := str(said[0].message)) and "row 401" in note
