"""Levels that differ by case are merged only where they are plainly one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import snapline as sl


def table_of(counts):
    """Each spelling has its own mean, so that a merge shows in the predictions."""
    levels = np.repeat([*counts], [*counts.values()])
    y = np.repeat(np.arange(len(counts)) + 0.5, [*counts.values()])
    return pd.DataFrame({"level": levels, "y": y}).sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    ("counts", "options", "n_levels"),
    [
        ({"AA": 81, "Aa": 18, "aa": 3}, {}, 3),
        ({"AA": 200, "Aa": 6}, {}, 2),
        ({"AABB": 30, "AaBb": 30, "aaBB": 30, "aabb": 30}, {}, 4),
        ({"CO": 40, "Co": 40, "Fe": 40}, {}, 3),
        ({"Rent": 40, "rent": 40, "RENT": 40, "Own": 40}, {}, 2),
        ({"iPhone": 40, "iphone": 20, "Pixel": 40}, {}, 2),
        ({"MIT Press": 40, "MIT press": 2, "Elsevier": 40}, {}, 2),
        ({"Aa BB cc": 40, "aa Bb CC": 40}, {}, 2),
        ({"Y": 40, "y": 40, "N": 40, "n": 40}, {}, 2),
        ({"M": 80, "m": 3, "F": 80}, {}, 2),
        ({"Rent": 80, "rent": 3, "Own": 40}, {"categorical": "level"}, 3),
        ({"AA": 40, "Aa": 40, "aa": 40}, {"reference": {"level": "Aa"}}, 3),
    ],
)
def test_levels(counts, options, n_levels):
    table = table_of(counts)
    model = sl.fit(table, "y", task="regression", penalty="none", **options)
    assert len(model.terms) == n_levels
    if n_levels == len(counts):
        assert_allclose(model.predict(table), table.y)


def test_an_order_may_turn_on_case():
    table = table_of({"aa": 40, "Aa": 40, "AA": 2})
    model = sl.fit(table, "y", ordinal={"level": ["aa", "Aa", "AA"]}, penalty="none")
    assert_allclose(model.predict(table), table.y)


@pytest.mark.parametrize(
    ("counts", "classes"),
    [
        ({"a": 50, "A": 50, "b": 50, "B": 50}, ["A", "B", "a", "b"]),
        ({"Polish": 50, "polish": 40, "wax": 50}, ["Polish", "polish", "wax"]),
        ({"Rent": 80, "rent": 4, "Own": 50}, ["Rent", "Own"]),
        ({"Yes": 50, "yes": 40, "No": 50, "NO": 40}, ["No", "Yes"]),
    ],
)
def test_classes(counts, classes):
    table = table_of(counts)
    model = sl.fit(table, "level")
    assert model.classes == classes
    assert model.evaluate(table)["scores"]["accuracy"] == 1
