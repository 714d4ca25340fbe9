import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import snapline as sl
from snapline.data import budget
from snapline.tables.predicting import reasons
from snapline.tables.predicting.output import Output
from tests.policies import EVERY, fitted, policies

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
OLD = Path(__file__).parents[2] / "model_file/version_3/table.json"


@pytest.fixture(scope="module")
def flats():
    """Rent is exactly 100 + 10 area + 50 in Oslo. The means are 50 and a quarter."""
    frame = pd.DataFrame({"area": [20, 40, 60, 80] * 4})
    frame["city"] = ["Oslo"] * 4 + ["=Rome"] * 12
    frame["rent"] = 100 + 10 * frame.area + 50 * (frame.city == "Oslo")
    return sl.fit(frame, formula="rent ~ area + city")


def test_contributions_are_measured_from_the_average_row(flats):
    (found,) = flats.reasons({"area": 48, "city": "Oslo"}, k=None)
    assert found == {
        "prediction": pytest.approx(630),
        "score": pytest.approx(630),
        "baseline": pytest.approx(612.5),
        "reasons": [
            {"column": "city", "value": "Oslo", "contribution": pytest.approx(37.5)},
            {"column": "area", "value": 48, "contribution": pytest.approx(-20)},
        ],
        "other": 0,
    }
    (first,) = flats.reasons({"area": 48, "city": "Oslo"}, k=1)
    assert first["reasons"] == found["reasons"][:1]
    assert first["other"] == pytest.approx(-20)


def test_the_baseline_includes_fixed_effects_that_were_weighted():
    rows = policies()[4:].eval("w = zone ** 3")
    model = sl.fit(rows, formula="cost ~ age | zone", weight="w")
    (found,) = model.reasons(rows[:1])
    assert found["baseline"] == pytest.approx(model.predict(rows).mean())


def scores_of(model, rows):
    """Undo the link."""
    if not model.classes:
        mean, target = model.predict(rows), model.target
        if target.log_shift is not None:
            return np.log((mean + target.log_shift) / target.smearing)
        return np.log(mean) if target.has_log_link else mean
    chances = model.predict_proba(rows)
    if len(model.coef) == 1:
        return logit(chances[:, 1:].sum(axis=1))
    return np.log(chances).max(axis=1) - np.log(chances).mean(axis=1)


@pytest.mark.parametrize("name", EVERY)
def test_all_contributions_add_up_to_the_score(name):
    model, rows = fitted(name), policies(60, 1)[4:]
    found = model.reasons(rows, k=2)
    sums = [
        row["baseline"] + row["other"] + sum(r["contribution"] for r in row["reasons"])
        for row in found
    ]
    np.testing.assert_allclose(sums, scores_of(model, rows), rtol=1e-10, atol=1e-11)
    np.testing.assert_allclose(sums, [row["score"] for row in found], atol=1e-12)


@pytest.mark.parametrize("name", ["least squares", "logistic", "poisson", "curves"])
def test_each_column_contributes_nothing_on_average(name):
    found = fitted(name).reasons(policies(), k=None)
    every = pd.DataFrame([reason for row in found for reason in row["reasons"]])
    means = every.groupby("column").contribution.mean()
    np.testing.assert_allclose(means, 0, atol=1e-9)
    assert {*fitted(name).needed_columns} <= {*means.index}
    json.dumps(found, allow_nan=False)


def test_a_product_is_one_reason_with_both_values():
    row = policies().iloc[10]
    (found,) = fitted("softmax").reasons(row, k=None)
    values = {each["column"]: each["value"] for each in found["reasons"]}
    assert values["age & region"] == [row.age, row.region]


def test_a_text_is_one_reason():
    notes = [f"the {pet} is {k}" for k in range(20) for pet in ("cat", "dog")]
    model = sl.fit(pd.DataFrame({"note": notes, "y": [0, 1] * 20}), "y", ngrams="note")
    (found,) = model.reasons(["a dog"])
    assert found["score"] == pytest.approx(logit(model.predict_proba(["a dog"])[0, 1]))
    assert [each["value"] for each in found["reasons"]] == ["a dog"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_gets_columns_of_reasons(flats, tmp_path, suffix):
    rows = pd.DataFrame({"area": [50.5, 80, np.nan], "city": ["=Rome", "Oslo", "Oslo"]})
    flats.write_predictions(rows, out := tmp_path / f"scored.{suffix}", reasons=1)
    found = getattr(pd, f"read_{suffix}")(out)
    assert found.reason_1[:2].tolist() == ["city", "area"]
    assert found.reason_1_value[:2].tolist() == [
        "'" * (suffix == "csv") + "=Rome",
        "80",
    ]
    np.testing.assert_allclose(found.reason_1_contribution, [-12.5, 300, np.nan])
    np.testing.assert_allclose(found.other_contributions, [5, 37.5, np.nan])
    assert found.loc[2, ["reason_1", "reason_1_value", "score"]].isna().all()


def test_reasons_go_a_block_at_a_time(tmp_path, monkeypatch):
    model, rows = fitted("logged"), policies()
    expected = pd.DataFrame(model.reasons(rows))
    monkeypatch.setattr(reasons, "BLOCK_CELLS", 500)
    out = tmp_path / "scored.csv"
    model.write_predictions(rows, out, reasons=3, interval="mean")
    found = pd.read_csv(out)
    np.testing.assert_allclose(found.other_contributions, expected.other, atol=1e-12)
    np.testing.assert_allclose(found.score, expected.score)


def test_reasons_shrink_the_pieces_that_they_swell(flats, tmp_path, monkeypatch):
    sizes, encode = [], Output.encode

    def measured(*arguments):
        sizes.append(len((encoded := encode(*arguments)).content))
        return encoded

    monkeypatch.setattr(Output, "encode", measured)
    rows = pd.DataFrame({"area": np.linspace(20, 80, 8000), "city": "Oslo"})
    with sl.memory_budget("10MB"):
        flats.write_predictions(rows, tmp_path / "scored.csv", reasons=2)
        assert max(sizes) < budget.piece_bytes() < sum(sizes)


def test_refusals(flats):
    with pytest.raises(ValueError, match="must be 1 or more, not 0"):
        flats.reasons({"area": 1, "city": "Oslo"}, k=0)
    with pytest.raises(ValueError, match="saved without the averages"):
        sl.load(OLD).reasons(policies())
