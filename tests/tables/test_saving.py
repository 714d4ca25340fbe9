import json
import pickle

import numpy as np
import pandas as pd
import pytest

import snapline as sl


@pytest.fixture
def saved(loans, tmp_path):
    sl.fit(loans, target="status").save(tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.mark.parametrize("target", ["status", "amount", "home"])
def test_a_loaded_model_is_the_same_to_the_last_bit(loans, tmp_path, target):
    loans["signed"] = pd.date_range("2020-01-01", periods=len(loans), freq="31h")
    loans["größe"] = np.resize(["S", "M", None, "L"], len(loans))
    loans.loc[::9, "income"] = np.nan
    options = {
        "degree": 2,
        "ordinal": {"größe": "SML"},
        "interact": [("größe", "signed")],
    }
    model = sl.fit(loans, target=target, **options)
    model.save(tmp_path / "model.json")
    loaded = sl.load(tmp_path / "model.json")
    method = "predict_proba" if model.classes else "predict"
    for rows in (loans, loans[:1]):
        np.testing.assert_array_equal(
            getattr(loaded, method)(rows), getattr(model, method)(rows)
        )
    assert (str(loaded), loaded.terms) == (str(model), model.terms)


def test_a_file_cut_off_anywhere_is_refused(saved):
    whole = saved.read_bytes().rstrip()
    for length in [0, 1, *range(20, len(whole), 97), len(whole) - 1]:
        saved.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cut off"):
            sl.load(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 4}, "version 4, which is newer"),
        ({"version": None}, "no valid version"),
        ({"format": "other"}, "not a snapline model"),
        ({"kind": "forest"}, "`forest`, is unknown"),
        ({"coef": [[1.0]]}, "coefficients do not match"),
        ({"coef": [["1"]]}, r"damaged.*coef"),
        ({"columns": []}, "terms are not those"),
        ({"threshold": None}, "needs a threshold"),
        ({"threshold": 30}, "threshold"),
        ({"layout": {}}, "damaged"),
    ],
)
def test_an_edited_file_is_refused(saved, change, message):
    saved.write_text(json.dumps(json.loads(saved.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        sl.load(saved)


def test_a_pickle_is_not_loaded(saved):
    saved.write_bytes(pickle.dumps({"format": "snapline model"}))
    with pytest.raises(ValueError, match="not a snapline model"):
        sl.load(saved)


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [
        ("layout", "names", None),
        ("layout", "missing", 7),
        ("summary", "class_rows", []),
    ],
)
def test_a_damaged_part_is_refused_on_loading(saved, part, key, value):
    content = json.loads(saved.read_text())
    content[part][key] = value
    saved.write_text(json.dumps(content))
    with pytest.raises(ValueError, match="damaged"):
        sl.load(saved)


@pytest.mark.parametrize("target", ["status", "amount", "home"])
def test_a_row_has_one_answer_whatever_rows_come_with_it(loans, target):
    loans[[*"abcdef"]] = np.random.default_rng(0).normal(size=(len(loans), 6))
    model = sl.fit(loans, target=target)
    predict = model.predict_proba if model.classes else model.predict
    alone = np.concatenate([predict(loans[i : i + 1]) for i in range(8)])
    np.testing.assert_array_equal(alone, predict(loans)[:8])


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["columns", 2, "fill"], 3),
        (["columns", 2, "fill"], -1),
        (["columns", 3, "fill"], 1e300),
        (["summary", "effects", "uncertainty", "low", 1], None),
        (["summary", "effects", "uncertainty", "high", 0], None),
        (["summary", "effects", "baseline"], 0),
        (["summary", "effects", "spreads"], [1.0] * 99),
        (["target", "offset"], "absent"),
        (["layout", "columns", "home", "not_missing"], 7),
    ],
)
def test_an_impossible_value_is_refused_on_loading(loans, tmp_path, path, value):
    loans["signed"] = pd.date_range("2020-01-01", periods=len(loans), freq="31h")
    order, file = {"home": ["rent", "family", "own"]}, tmp_path / "model.json"
    sl.fit(loans, "status", drop="amount", ordinal=order, penalty="none").save(file)
    part = content = json.loads(file.read_text())
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    file.write_text(json.dumps(content))
    with pytest.raises(ValueError, match="damaged"):
        sl.load(file)
