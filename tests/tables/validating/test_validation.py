import numpy as np
import pandas as pd
import pytest

import snapline as sl
from snapline.tables.rows import folds
from snapline.tables.rows.folds import FOLDS
from snapline.tables.validating import validation


@pytest.mark.parametrize(
    ("target", "options"),
    [("status", {"threshold": "f1"}), ("amount", {}), ("amount", {"penalty": "lasso"})],
)
@pytest.mark.parametrize("is_large", [False, True])
def test_a_row_is_scored_by_a_model_that_never_saw_its_fold(
    loans, monkeypatch, target, options, is_large
):
    """Spoil the first fold, all but one row: that row's prediction must not move."""
    turn = np.arange(len(loans))
    monkeypatch.setattr(folds, "_turns", lambda *_: turn)
    if is_large:
        monkeypatch.setattr(validation, "MANY_CELLS", 0)
    loans.loc[0, "income"] = np.nan  # so that the fill value counts too
    spoilt, others = loans.copy(), turn[FOLDS::FOLDS]
    spoilt.loc[others, ["income", "home", "status", "amount"]] = [
        9e5,
        "rent",
        "bad",
        0.0,
    ]
    options |= {"positive": "bad"} if target == "status" else {}

    before, after = (
        sl.fit(t, target=target, **options).held_out for t in (loans, spoilt)
    )
    assert before.predicted[0] == pytest.approx(after.predicted[0], 1e-7)
    if target == "status":
        assert before.probability[0, 1] == pytest.approx(after.probability[0, 1], 1e-7)
        assert before.probability[-1, 1] != after.probability[-1, 1]


def test_the_threshold_is_not_tuned_on_the_rows_that_it_scores(monkeypatch):
    """Swapping a fold's labels must change none of the decisions made about it."""
    rng, turn = np.random.default_rng(0), np.arange(200)
    monkeypatch.setattr(folds, "_turns", lambda *_: turn)
    x = rng.normal(size=200)
    y = x + rng.normal(size=200) > 0.5
    first, second = (
        sl.fit(pd.DataFrame({"x": x, "y": labels}), target="y", threshold="f1").held_out
        for labels in (y, y ^ (turn % FOLDS == 0))
    )
    assert 0 < first.predicted[:40].sum() < 40
    np.testing.assert_array_equal(first.predicted[:40], second.predicted[:40])


def test_noise_gets_a_penalty_and_no_credit():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 41))).add_prefix("c")
    model = sl.fit(frame, target="c0")
    assert model.record.penalty.alpha > 10
    assert model.scores["r2"] < 0.05


def test_groups_stop_a_model_from_recognising_the_patient():
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(30), 10)
    frame = pd.DataFrame(rng.normal(size=(30, 40))[patient]).add_prefix("c")
    frame = frame.assign(patient=patient, y=rng.normal(size=30)[patient])
    frame["pulse"] = rng.normal(size=300)  # so that the visits are not copies
    assert sl.fit(frame, target="y", drop="patient", shuffle=True).scores["r2"] > 0.99
    grouped = sl.fit(frame, target="y", group="patient")
    assert grouped.scores["r2"] < 0.3
    assert "patient" not in grouped.term_names


def test_time_order_shows_a_rule_that_has_changed():
    rng = np.random.default_rng(0)
    day, x = rng.permutation(500), rng.normal(size=500)
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
    frame = pd.DataFrame({"when": when, "x": x, "y": np.where(day < 400, x, -x)})
    assert sl.fit(frame, target="y", shuffle=True).scores["r2"] > 0.25
    ordered = sl.fit(frame, target="y", time="when", drop="When")
    assert ordered.scores["r2"] < 0
    assert "last 300 rows by `when`" in ordered.record.validation


def test_large_data_has_one_hold_out_and_the_right_spread():
    x, noise = np.random.default_rng(0).normal(size=(2, 25_000))
    summary = sl.fit(pd.DataFrame({"x": x, "y": x + noise}), target="y").record
    assert summary.validation == "5,000 rows held out"
    rmse = summary.scores["rmse"]
    assert rmse.value == pytest.approx(1, abs=0.03)
    assert rmse.std_error == pytest.approx(1 / np.sqrt(2 * 5000), rel=0.4)
    assert rmse.baseline == pytest.approx(np.sqrt(2), abs=0.05)


def test_a_recall_is_reached_on_rows_that_did_not_choose_it(loans):
    model = sl.fit(loans, target="status", threshold="recall=0.9")
    assert model.threshold < 0.3
    assert model.scores["recall"] == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("labels", [["a", "b"], ["a"]])
def test_a_class_with_one_row_is_noted_and_does_no_harm(labels):
    y = ["lone", *labels * (60 // len(labels))]
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=61), "y": y})
    model = sl.fit(frame, target="y")
    assert "lone" in model.classes
    assert model.scores["log_loss"] < 1
    assert "`lone`" in " ".join(model.record.notes)


def test_copied_rows_do_not_make_noise_look_predictable():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(40, 51))).add_prefix("v")
    model = sl.fit(pd.concat([noise] * 3), target="v0")
    assert model.scores["r2"] < 0.1
    assert model.record.leaks == []
    assert "80 rows equal to another" in " ".join(model.record.notes)


def test_rows_that_repeat_by_chance_are_not_copies(loans):
    model = sl.fit(loans[["children", "home", "status"]][:200], target="status")
    assert "equal to another" not in " ".join(model.record.notes)


def test_a_large_classifier_stops_once_weaker_penalties_do_worse():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(300, 70))).add_prefix("v")
    model = sl.fit(noise.assign(y=rng.choice([*"abc"], 300)), target="y")
    assert min(alpha for alpha, _ in model.record.penalty.tried) > 1
    assert "no penalty" not in model.record.penalty.reason


def test_folds_without_positives_do_not_turn_the_roc_auc_upside_down():
    day = np.arange(200)
    # Only the third fifth has events, and the model that scores it has seen none.
    frame = pd.DataFrame({"day": day, "y": (day // 40 == 2) & (day % 4 == 0)})
    frame["x"] = np.random.default_rng(0).normal(size=200)
    model = sl.fit(frame, target="y", time="day")
    assert model.scores["roc_auc"] == pytest.approx(0.5, abs=0.2)
