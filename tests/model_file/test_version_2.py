"""Every release must load these files. Never edit them."""

from pathlib import Path

import numpy as np

import snapline as sl

FOLDER = Path(__file__).parent / "version_2"


def test_a_poisson_table_model(tmp_path):
    # It was fitted to counts of exactly 2 * 2**lanes, and thrice that in a storm.
    (tmp_path / "new.csv").write_text("weather,lanes\ncalm,1\nstorm,3\n")
    model = sl.load(FOLDER / "table.json")
    np.testing.assert_allclose(model.predict(tmp_path / "new.csv"), [4, 48], rtol=1e-6)
    assert "rate ratio" in str(model)


def test_a_poisson_estimator():
    model = sl.load(FOLDER / "estimator.json")
    np.testing.assert_allclose(model.predict([[2, 0], [0, 1]]), np.exp([1.25, -0.75]))
    assert model.alpha == 0
