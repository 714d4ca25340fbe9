"""A record is read as a row of a file is, whichever way it is scored."""

import datetime
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import snapline as sl
from snapline.tables.predicting.scorer import quick_answers
from tests.policies import EVERY, awkward_rows, fitted, policies

RECORD = {
    "age": 41,
    "income": 30_000.5,
    "region": "North",
    "size": "M",
    "start": "1970-05-01 12:30:00",
    "smoker": True,
    "zone": 2,
}


def answers(model, rows):
    """Return the numbers or probabilities, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = (model.predict_proba if model.classes else model.predict)(rows)
    return found, [str(each.message) for each in caught]


@pytest.mark.parametrize("name", EVERY)
def test_a_record_is_a_row_of_a_table(name):
    model, rows = fitted(name), awkward_rows()[:32]
    records = rows.to_dict("records")
    expected, said = answers(model, rows)
    listed, also_said = answers(model, records)
    np.testing.assert_array_equal(listed, expected)
    assert also_said == said
    quick = {i: quick_answers(model, [each]) for i, each in enumerate(records)}
    ordinary = [i for i in quick if quick[i] is not None]
    assert len(ordinary) >= 10
    found = np.concatenate([quick[i] for i in ordinary])
    np.testing.assert_allclose(found, expected[ordinary], rtol=1e-11, atol=1e-300)
    assert not [w for w in answers(model, rows.loc[ordinary])[1] if "drift" not in w]


@pytest.mark.parametrize(
    ("key", "value", "cell"),
    [
        ("age", "41.5", "41.5"),
        ("age", Decimal("41.5"), "41.5"),
        ("age", np.float32(41.5), "41.5"),
        ("age", None, ""),
        ("age", 4100, "4100"),
        ("income", "$30,000.50", '"$30,000.50"'),
        ("income", pd.NA, "NA"),
        ("income", "n/a", "n/a"),
        ("region", " NORTH. ", " NORTH. "),
        ("region", "Mars", "Mars"),
        ("region", 7, "7"),
        ("smoker", "Yes", "Yes"),
        ("smoker", np.False_, "false"),
        ("smoker", 1, "1"),
        ("zone", "3.0", "3.0"),
        ("start", "25 May 1970", "25 May 1970"),
        ("start", datetime.date(1970, 5, 25), "1970-05-25"),
        ("start", np.datetime64("1970-05-25T10:00", "ns"), "1970-05-25 10:00"),
        ("start", pd.Timestamp("1970-05-25 23:00+09:00"), "1970-05-25T23:00+09:00"),
        ("start", pd.NaT, ""),
    ],
)
def test_values_are_read_as_a_file_s_are(tmp_path, key, value, cell):
    cells = ",".join(map(str, (RECORD | {key: cell}).values()))
    (path := tmp_path / "row.csv").write_text(f"{','.join(RECORD)}\n{cells}\n")
    expected, said = answers(fitted("huber"), path)
    found, also_said = answers(fitted("huber"), RECORD | {key: value})
    np.testing.assert_allclose(found, expected, rtol=1e-12)
    assert also_said == said


def test_plain_numbers_for_percentages_are_doubted():
    frame = pd.DataFrame({"rate": [f"{k}%" for k in range(30)], "y": np.arange(30.0)})
    model = sl.fit(frame, formula="y ~ rate")
    assert model.predict({"rate": 0.12}) == pytest.approx([12])
    assert model.predict({"rate": "12%"}) == pytest.approx([12])
    with pytest.warns(UserWarning, match="fitted on percentages"):
        model.predict({"rate": 0.4})


def test_a_float32_level_is_found_in_a_long_list_too():
    frame = pd.DataFrame({"rate": [0.1, 0.2] * 12, "y": [1.5, 2.5, 0.5, 3.5] * 6})
    model = sl.fit(frame, "y", categorical="rate", penalty="none")
    records = [{"rate": np.float32(rate)} for rate in frame.rate]
    assert model.predict(records) == pytest.approx([1, 3] * 12)


def test_every_method_takes_records(tmp_path):
    model, rows = fitted("softmax"), policies()[10:13]
    records, series = rows.to_dict("records"), rows.iloc[0]
    assert model.predict(series).tolist() == model.predict(rows)[:1].tolist()
    assert model.predict_proba([series, records[1]]).shape == (2, 3)
    assert (model.predict_top_k(records, 2) == model.predict_top_k(rows, 2)).all()
    assert model.evaluate(records) == model.evaluate(rows)
    assert model.write_predictions(records, out := tmp_path / "scored.csv") == 3
    assert {*pd.read_csv(out)} >= {*rows, "prediction"}
    ends = fitted("logged").prediction_interval
    np.testing.assert_array_equal(ends(records), ends(rows))


def test_keys_match_whatever_their_case_and_others_are_ignored():
    model = fitted("huber")
    shouted = {key.upper(): value for key, value in RECORD.items()} | {
        "": ["a"],
        1: 2,
        "1": 3,
    }
    assert model.predict(shouted) == model.predict(RECORD)
    assert model.predict([shouted] * 2, decimal=".") == pytest.approx(
        [*model.predict(RECORD)] * 2
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({k: v for k, v in RECORD.items() if k != "income"}, "key 'income' is absent"),
        ([RECORD, {"age": 3}], "In record 2: The key 'income' is absent"),
        ([], "no records"),
        ([RECORD, 5], "Record 2 is of type `int`"),
        (RECORD | {"age": "old"}, "`age`, `old` .* is not a number"),
        (RECORD | {"age": True}, "`age`, `true` .* is not a number"),
        (RECORD | {"age": np.inf}, "`age`, `inf` .* is not a finite number"),
        (RECORD | {"age": [41, 42]}, r"'age' must be .* not \[41, 42\]"),
        (RECORD | {"region": {"a": 1}}, "'region' must be"),
        (RECORD | {"region": b"North"}, "'region' must be"),
        (RECORD | {"start": 17}, "`start`, `17` .* is not a date"),
    ],
)
def test_a_bad_record_is_refused_by_its_key(data, message):
    with pytest.raises(ValueError, match=message):
        fitted("huber").predict(data)


def test_a_model_of_text_takes_a_record_or_a_series_of_texts():
    notes = [f"the {pet} is {k}" for k in range(20) for pet in ("cat", "dog")]
    frame = pd.DataFrame({"note": notes, "y": ["cat", "dog"] * 20})
    model = sl.fit(frame, "y", ngrams="note")
    assert model.predict(frame.note[:2]).tolist() == ["cat", "dog"]
    assert model.predict(frame.iloc[1]) == model.predict({"note": "a dog"}) == "dog"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_threads_share_a_model():
    rows = pd.concat([policies(), awkward_rows()]).sample(frac=1, random_state=0)
    fitted("huber").predict(RECORD)
    model = pickle.loads(pickle.dumps(fitted("huber")))  # which has scored nothing yet
    with ThreadPoolExecutor(8) as pool:
        found = [*pool.map(model.predict, rows.to_dict("records"))]
    np.testing.assert_allclose(np.concatenate(found), model.predict(rows), rtol=1e-11)
