"""Every release must load these files. Never edit them."""

import base64
import json
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import snapline as sl
from snapline.models import document

FOLDER = Path(__file__).parent / "version_2"


def test_a_poisson_table_model(tmp_path):
    # It was fitted to counts of exactly 2 * 2**lanes, and thrice that in a storm.
    (tmp_path / "new.csv").write_text("weather,lanes\ncalm,1\nstorm,3\n")
    model = sl.load(FOLDER / "table.json")
    np.testing.assert_allclose(model.predict(tmp_path / "new.csv"), [4, 48], rtol=1e-6)
    assert "rate ratio" in str(model)


@pytest.mark.filterwarnings("ignore:.*unseen level")
def test_powers_products_and_dates_predict_as_in_the_release_that_wrote_them(tmp_path):
    (new := tmp_path / "new.csv").write_text(
        "sold,year,size,shop\n2021-03-06 07:00:00,1995,S,east\n,,,west\n"
        "2023-01-02 18:30:00,2018,L,north\n2022-08-10 00:00:00,2001,M,south\n"
    )
    then = [2.805837711823597, 2.903718257237344, 4.982300220938099, 2.621858811180844]
    sl.load(FOLDER / "products.json").save(upgraded := tmp_path / "model.json")
    for path in FOLDER / "products.json", upgraded:
        np.testing.assert_allclose(sl.load(path).predict(new), then, 1e-12)


def test_a_poisson_estimator():
    model = sl.load(FOLDER / "estimator.json")
    np.testing.assert_allclose(model.predict([[2, 0], [0, 1]]), np.exp([1.25, -0.75]))
    assert model.alpha == 0


def with_packed(path, shape, *values):
    content = json.loads((FOLDER / "estimator.json").read_text())
    data = base64.b64encode(struct.pack(f"<{len(values)}d", *values)).decode()
    path.write_text(json.dumps(content | {"coef": {"shape": shape, "float64": data}}))
    return path


def test_packed_coefficients(tmp_path):
    model = sl.load(with_packed(tmp_path / "m.json", [2], 0.1, -3))
    assert model.coef_.tolist() == [0.1, -3]


@pytest.mark.parametrize(
    ("shape", "last"),
    [([3], 1), ([-1], 1), ([], 1), ([10**30], 1), ([1, 1, 2], 1), ([2], np.nan)],
)
def test_damaged_packed_coefficients(tmp_path, shape, last):
    with pytest.raises(ValueError, match=r"m\.json"):
        sl.load(with_packed(tmp_path / "m.json", shape, 0.1, last))


def test_large_models_are_packed_and_keep_every_bit(tmp_path, monkeypatch):
    monkeypatch.setattr(document, "MOST_DECIMALS", 1)
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(60, 2)), columns=["a", "b"]), [*"pqr"] * 20
    for model in (sl.LogisticRegression().fit(X, y), sl.fit(X.assign(y=y), "y")):
        model.save(path := tmp_path / "m.json")
        content = json.loads(path.read_text())
        assert content["version"] >= 2 and content["coef"]["shape"] == [3, 2]
        found = sl.load(path).predict_proba(X)
        np.testing.assert_array_equal(found, model.predict_proba(X))
