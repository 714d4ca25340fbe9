"""Every release must load this file. Never edit it.

The expected values are worked out from docs/model-file.md.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import snapline as sl

PINNED = Path(__file__).parent / "version_3/table.json"
AGE, AREA = ({"op": "value", "column": name} for name in ("age", "area"))


def test_every_operation(tmp_path):
    (new := tmp_path / "new.csv").write_text(
        "age,area,start,size,years\n"
        "30,town,2020-01-02 08:00,L,2\n"
        ",isle,2021-01-04 00:00,M,0.5\n"
    )

    def calendar(days):
        waves = np.sin(2 * np.pi * days / 365.25), np.cos(2 * np.pi * days)
        return 0.1 * (days - 18262) / 365.25 + np.dot([0.07, 0.09], waves)

    thursday = 0.03
    scores = [
        -0.01 * 30 + 0.5 + calendar(18263 + 1 / 3) + thursday + 0.001 * 400 + 0.11 * 2,
        -0.01 * 40 + 0.3 - 0.2 + calendar(18631) + 0.001 * 100 + 0.13,
    ]
    model = sl.load(PINNED)
    np.testing.assert_allclose(model.predict(new), np.exp(scores) / np.e * [2, 0.5])
    assert model.terms[1]["std_error"] == 0.004


def holds(whole, part):
    """Whether `whole` has all of `part`. It may have more keys, at any depth."""
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return all(holds(*pair) for pair in zip(whole, part, strict=True))
    return whole == part


def test_all_that_was_read_is_written(tmp_path):
    sl.load(PINNED).save(again := tmp_path / "again.json")
    assert holds(json.loads(again.read_text()), json.loads(PINNED.read_text()))


def nested(term, depth):
    for _ in range(depth):
        term = {"op": "product", "of": [term, AREA]}
    return term


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ({"op": "eval", "of": AGE}, "Invalid value 'eval'"),
        ({"op": "value", "column": "absent"}, "terms are not those"),
        ({"op": "is_missing", "column": "area"}, "no value of `area` is filled"),
        ({"op": "power", "of": AREA, "exponent": 2}, "`power` needs one number"),
        ({"op": "power", "of": AGE, "exponent": 10**6}, "exponent"),
        ({"op": "product", "of": []}, "length >= 2"),
        (nested(AREA, 50), "terms are not those"),
        (nested(AGE, 400), "damaged"),
    ],
)
def test_an_impossible_term_is_refused(tmp_path, term, message):
    content = json.loads(PINNED.read_text())
    content["terms"][0] = term
    (path := tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(ValueError, match=message):
        sl.load(path)
