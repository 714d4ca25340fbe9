"""Every release must load these files. Never edit them.

The expected values are worked out from docs/model-file.md.
"""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, softmax

import snapline as sl

FOLDER = Path(__file__).parent / "version_1"


def test_a_table_model(tmp_path):
    (tmp_path / "new.csv").write_text(
        "signed,grade,home,age\n"
        "02/01/2020 06:00,A,rent ,30\n"
        "01/01/2021 00:00,C,unknown,\n"
        ",B,tent,50\n"
    )

    def cycles(days):
        year, day = 2 * np.pi * days / 365.25, 2 * np.pi * days
        waves = np.sin(year), np.cos(year), np.sin(day), np.cos(day)
        return 0.25 * (days - 18262) / 365.25 + np.dot([0.11, 0.13, 0.17, 0.19], waves)

    thursday, friday, wednesday = 0.03, 0.04, 0.02
    scores = [
        -0.02 * 30 + 0.7 - 0.5 * 2 + cycles(18263.25) + thursday + 0.4 + 0.07 * 2,
        -0.02 * 40 + 0.3 + 0.2 + cycles(18628) + friday + 0.1,
        -0.02 * 50 + 1.1 - 0.5 + cycles(18500) + wednesday + 0.09,
    ]
    chances = expit(np.array(scores) - 0.4)
    model = sl.load(FOLDER / "table.json")
    with pytest.warns(UserWarning, match="`tent`|missing value"):
        found = (
            model.predict_proba(tmp_path / "new.csv"),
            model.predict(tmp_path / "new.csv"),
        )
    np.testing.assert_allclose(found[0][:, 1], chances, rtol=1e-9)
    assert list(found[1]) == ["bad" if chance >= 0.3 else "good" for chance in chances]
    assert "1,003 read from loans.csv" in str(model)


def test_three_classes_from_a_file_with_no_header(tmp_path):
    (tmp_path / "new.csv").write_text("-95,500;1,0\n-104;3\n")
    scores = [[-0.955 + 0.5, 0, 0.955 - 0.5], [-1.04 + 1.1, 0, 1.04 - 2.3]]
    model = sl.load(FOLDER / "classes.json")
    found = model.predict_proba(tmp_path / "new.csv")
    np.testing.assert_allclose(found, softmax(scores, axis=1))
    assert list(model.predict(tmp_path / "new.csv")) == [2, 0]


def test_a_regression_on_a_libsvm_file(tmp_path):
    (tmp_path / "new.txt").write_text("0 1:1 3:4\n0 2:3\n")
    assert list(sl.load(FOLDER / "libsvm.json").predict(tmp_path / "new.txt")) == [
        14,
        7,
    ]


def test_an_estimator():
    model, X = sl.load(FOLDER / "estimator.json"), [[2, 0], [4, 0]]
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], expit([2, 3]))
    assert list(model.predict(X)) == ["no", "yes"]
    assert (model.C, model.solver.epochs) == (np.inf, 1000)
